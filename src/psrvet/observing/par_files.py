"""Ephemerides that TEMPO, TEMPO2, PINT, dspsr and PSRCHIVE read."""

import math
from collections.abc import Sequence

from psrvet.candidate import SECONDS_A_DAY
from psrvet.observing.observations import Observation
from psrvet.physics.sky import j_name, sexagesimal
from psrvet.physics.spin import Spin

MARK = "# psrvet followup"
"""Stands near the top of every text file that `followup` writes."""


def refold_par(observation: Observation) -> str | None:
    """The phase of one observation. None if it cannot be brought to the barycentre."""
    if (spin := observation.barycentric) is None:
        return None
    half = observation.duration / 2 / SECONDS_A_DAY
    when = f"MJD {spin.epoch - half:.5f} to {spin.epoch + half:.5f}" if half else "it"
    comments = [
        "to refold one observation, and no other.",
        f"F1 and F2 are orbit or noise, and hold only within {when}.",
        "The position is the beam's, for which the spin was barycentred: keep it.",
    ]
    if not observation.is_exact:
        comments.append("The spin is not known well enough to trust: search about it.")
    return par_text(comments, (observation.fold.ra, observation.fold.dec), spin, observation.dm)


def par_text(comments: Sequence[str], position: tuple[float, float], spin: Spin, dm: float) -> str:
    values = {
        # Under a known pulsar's name, this could be taken for its timing solution.
        "PSRJ": j_name(*position),
        "RAJ": sexagesimal(position[0], hours=True),
        "DECJ": sexagesimal(position[1]),
        "F0": f"{spin.f0:.15g}",
        **({"F1": f"{spin.f1:.9e}", "F2": f"{spin.f2:.6e}"} if spin.f1 or spin.f2 else {}),
        "PEPOCH": f"{spin.epoch:.10f}",
        **({"DM": f"{dm:.7g}"} if math.isfinite(dm) else {}),
        "UNITS": "TDB",
    }
    heading = f"{MARK}: " + "\n# ".join(comments)
    return "\n".join([heading, *(f"{key:8}{value}" for key, value in values.items()), ""])
