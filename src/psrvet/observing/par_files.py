"""Ephemerides that TEMPO, TEMPO2, PINT, dspsr and PSRCHIVE read."""

from math import isfinite
from typing import Any

from psrvet.candidate import SECONDS_A_DAY
from psrvet.observing.observations import Observation
from psrvet.physics.sky import j_name, sexagesimal
from psrvet.physics.spin import Spin


def refold_par(seen: Observation) -> str | None:
    """The phase of one observation. None if it cannot be brought to the barycentre."""
    if (spin := seen.barycentric) is None:
        return None
    half = seen.duration / 2 / SECONDS_A_DAY
    when = f"MJD {spin.epoch - half:.5f} to {spin.epoch + half:.5f}" if half else "it"
    comments = [
        "psrvet: to refold one observation, and no other.",
        f"F1 and F2 are orbit or noise, and hold only within {when}.",
        "The position is the beam's, for which the spin was barycentred: keep it.",
    ]
    if not seen.is_exact:
        comments.append("The spin is not known well enough to trust: search about it.")
    return _par_text(comments, seen.ra, seen.dec, spin, seen.folding_dm)


def observe_par(cells: dict[str, Any]) -> str | None:
    """From a shortlist's row: a constant period, and the ranges, which `--catalogue` reads back."""
    if not isfinite(cells["ra"] + cells["pepoch"]):
        return None
    comments = [
        "psrvet followup: to observe again. Search these ranges:",
        "period {period_min:.10g} to {period_max:.10g} s at the barycentre",
        "  ({period_topo_min:.10g} to {period_topo_max:.10g} s at the telescope)",
        "acceleration within {acceleration_max:.3g} m/s^2 of zero",
        "  ({orbit})",
    ]
    if isfinite(cells["dm"]):
        comments.append("DM {dm_min:.2f} to {dm_max:.2f}")
    comments.append("The position is from the beams that show it, and good to part of a beam.")
    if "known_ra" in cells:
        comments.append("The catalogue has it at RA {known_ra:.5f}, Dec {known_dec:.5f} degrees.")
    comments = [line.format_map(cells) for line in comments]
    spin = Spin(cells["pepoch"], 1 / cells["period"])
    return _par_text(comments, cells["ra"], cells["dec"], spin, cells["dm"])


def _par_text(comments: list[str], ra: float, dec: float, spin: Spin, dm: float) -> str:
    values = {
        # Under a known pulsar's name, this could be taken for its timing solution.
        "PSRJ": j_name(ra, dec),
        "RAJ": sexagesimal(ra, hours=True),
        "DECJ": sexagesimal(dec),
        "F0": f"{spin.f0:.15g}",
        **({"F1": f"{spin.f1:.9e}", "F2": f"{spin.f2:.6e}"} if spin.f1 or spin.f2 else {}),
        "PEPOCH": f"{spin.epoch:.10f}",
        **({"DM": f"{dm:.7g}"} if isfinite(dm) else {}),
        "UNITS": "TDB",
    }
    heading = "".join(f"# {line}\n" for line in comments)
    return heading + "".join(f"{key:8}{value}\n" for key, value in values.items())
