"""Ephemerides that TEMPO, TEMPO2, PINT, dspsr and PSRCHIVE read."""

import math

from psrvet.candidate import SECONDS_A_DAY
from psrvet.observing.observations import Observation
from psrvet.observing.targets import Target
from psrvet.physics.sky import sexagesimal
from psrvet.sifting.detections import EARTH_DOPPLER

MARK = "# psrvet followup"
"""Stands near the top of every text file that `followup` writes."""


def refold_par(target: Target, observation: Observation) -> str | None:
    """The phase of one observation. None if it cannot be brought to the barycentre."""
    if (spin := observation.barycentric) is None:
        return None
    half = observation.duration / 2 / SECONDS_A_DAY
    when = f"MJD {spin.epoch - half:.5f} to {spin.epoch + half:.5f}" if half else "it"
    comments = [
        f"{MARK}: to refold one observation, and no other.",
        f"# F1 and F2 are orbit or noise, and hold only within {when}.",
        "# The position is the beam's, for which the spin was barycentred: keep it.",
    ]
    spins = {"F0": f"{spin.f0:.15g}", "F1": f"{spin.f1:.9e}", "F2": f"{spin.f2:.6e}"}
    position = observation.fold.ra, observation.fold.dec
    return _par(comments, target, position, spins, spin.epoch)


def observe_par(target: Target) -> str | None:
    """A constant period, and the ranges to search about it. None without a position or a date."""
    if not (target.position and target.is_barycentric and target.lead.has_date):
        return None
    comments = [
        f"{MARK}: to observe again. Search these ranges:",
        "# period {:.10g} to {:.10g} s at the barycentre".format(*target.period_range),
        f"#   (and {EARTH_DOPPLER:.2e} of it more either way at the telescope)",
        f"# acceleration within {target.ranges.acceleration:.3g} m/s^2 of zero",
        f"#   ({target.ranges.why})",
    ]
    if math.isfinite(target.lead.dm):
        comments.append("# DM {:.2f} to {:.2f}".format(*target.dm_range))
    comments.append("# The position is from the beams that show it, and good to part of a beam.")
    return _par(
        comments, target, target.position, {"F0": f"{target.spin.f0:.15g}"}, target.spin.epoch
    )


def _par(
    comments: list[str],
    target: Target,
    position: tuple[float, float],
    spins: dict[str, str],
    epoch: float,
) -> str:
    values = {
        # Under a known pulsar's name, this could be taken for its timing solution.
        "PSRJ": target.j_name,
        "RAJ": sexagesimal(position[0], hours=True),
        "DECJ": sexagesimal(position[1]),
        **spins,
        "PEPOCH": f"{epoch:.10f}",
        **({"DM": f"{target.lead.dm:.7g}"} if math.isfinite(target.lead.dm) else {}),
        "UNITS": "TDB",
    }
    return "\n".join([*comments, *(f"{key:8}{value}" for key, value in values.items()), ""])
