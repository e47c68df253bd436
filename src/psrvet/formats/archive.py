"""What PSRCHIVE's two formats, PSRFITS and Timer, have in common once they are unpacked."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psrvet.candidate import TOPOCENTRIC, Candidate, FloatArray
from psrvet.folds.align import is_timeline
from psrvet.folds.dedisperse import dedisperse
from psrvet.formats.checks import Refusal, positive, telescope_name
from psrvet.physics.dispersion import DISPERSION_CONSTANT

_UNUSABLE_BAND = "damaged: its DM or channel frequencies are not usable numbers"


def archive_candidate(
    counts: NDArray[np.number],
    gains: FloatArray,
    *,
    freqs: FloatArray,
    periods: FloatArray,
    durations: FloatArray,
    times: FloatArray | None = None,
    keep_cube: bool,
    dm: float | None,
    dedispersed: bool,
    reference_mhz: float | None,
    telescope: str,
    **description: Any,
) -> Candidate:
    """`counts` is time x polarisation x channel x phase, of the planes that sum to intensity.

    `gains` are its profiles' scales times their weights, `freqs` is time x channel in MHz, and
    `periods`, `durations` and `times` (seconds to each middle) have one value for each time. The
    reference only sets phase zero.
    """
    if not all(0 < period < math.inf for period in periods.tolist()):
        raise Refusal("has no folding period; fold it again, or score the file it was made from")
    band = _Band(freqs.tobytes(), len(freqs), reference_mhz)
    turns = band.delays * (0 if dedispersed else dm or 0) / periods[:, None]
    if not math.isfinite(np.vdot(turns, turns)):
        raise Refusal(_UNUSABLE_BAND)
    gains = gains[:, :, band.order]
    gains = np.where(np.isfinite(gains) & band.tuned, gains, 0).astype(np.float32)
    sums = dedisperse(counts[:, :, band.order], gains, turns, keep_cube=keep_cube)

    if times is None or not is_timeline(times):
        times = np.cumsum(durations) - durations / 2
    subbands = sums.subbands if len(band.known) == len(band.centres) else sums.subbands[band.known]
    tobs = positive(sum(durations.tolist()))
    candidate = Candidate(
        **_spin(periods, times, tobs),
        subints=sums.subints,
        subbands=subbands if len(subbands) > 1 else None,
        freqs=band.centres[band.known],
        frame=TOPOCENTRIC,
        dm=dm,
        telescope=telescope_name(telescope),
        tobs=tobs,
        **description,
    )
    return candidate.changed(cube=sums.cube(band.centres, times))


@lru_cache(maxsize=4)  # The folds of a beam share their band.
class _Band:
    """The channels, put in ascending `order`. A zapped one may have lost its frequency."""

    def __init__(self, values: bytes, nsubint: int, reference_mhz: float | None) -> None:
        freqs = np.frombuffer(values).reshape(nsubint, -1)
        tuned = (freqs > 0) & (freqs < np.inf)
        centres = np.where(tuned, freqs, 0).sum(axis=0) / tuned.sum(axis=0)
        self.order = slice(None, None, -1 if centres[0] > centres[-1] else 1)
        freqs, tuned, centres = freqs[:, self.order], tuned[:, self.order], centres[self.order]
        self.known = np.flatnonzero(centres > 0)
        if not len(self.known) and len(centres) > 1:
            raise Refusal(_UNUSABLE_BAND)
        reference = positive(reference_mhz) or np.nansum(centres) / len(self.known)
        self.delays = DISPERSION_CONSTANT * np.where(tuned, freqs**-2 - reference**-2, 0)
        """Seconds for each unit of DM, time x channel."""
        self.tuned, self.centres = np.ones(1, bool), np.ones(1)
        if len(self.known):
            self.tuned = tuned[:, None]
            self.centres = np.interp(np.arange(len(centres)), self.known, centres[self.known])


def _spin(periods: FloatArray, times: FloatArray, tobs: float | None) -> dict[str, Any]:
    """The middle row's period, and the derivatives that lead to the first row's and the last's."""
    middle = len(periods) // 2
    if not (tobs and is_timeline(times)):
        return {"period": periods[middle]}
    before, at, after = map(times.item, (0, middle, -1))
    first, period, last = map(periods.item, (0, middle, -1))
    spin = {"period": period, "epoch_fraction": at / tobs}
    if len(periods) < 3:
        return spin | {"pdot": (last - first) / (after - before) if middle else None}
    early, late = (period - first) / (at - before), (last - period) / (after - at)
    pddot = 2 * (late - early) / (after - before)
    return spin | {"pdot": early + pddot * (at - before) / 2, "pddot": pddot}
