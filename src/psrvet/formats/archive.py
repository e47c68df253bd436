"""What PSRCHIVE's two formats, PSRFITS and Timer, have in common once they are unpacked."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from psrvet.candidate import TOPOCENTRIC, Candidate, FloatArray
from psrvet.folds.align import is_timeline
from psrvet.folds.dedisperse import dedisperse
from psrvet.formats.checks import Refusal, telescope_name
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
    band = _Band.of(freqs.astype(np.float64, copy=False).tobytes(), len(freqs))
    gains = np.where(np.isfinite(gains) & band.tuned[:, None], gains, 0).astype(np.float32)
    turns = np.zeros(freqs.shape)
    if dm and not dedispersed and band.known.any():
        reference = max(0, reference_mhz or 0) or band.centres[band.known].mean()
        delays = DISPERSION_CONSTANT * dm * (band.inverse_squares - 1 / (reference * reference))
        turns = delays * (band.tuned / periods[:, None])
    if not math.isfinite(turns.sum()):
        raise Refusal(_UNUSABLE_BAND)

    # Low frequency first now, so that the panel need not be copied to sort it.
    order = band.order
    sums = dedisperse(counts[:, :, order], gains[:, :, order], turns[:, order], keep_cube=keep_cube)
    if times is None or not is_timeline(times):
        times = np.cumsum(durations, dtype=np.float64) - durations / 2
    centres = band.centres[band.known]
    has_band = len(centres) > 1
    subbands = sums.subbands if len(centres) == len(sums.subbands) else sums.subbands[band.known]
    tobs = durations.sum(dtype=np.float64)
    candidate = Candidate(
        **_spin(periods, times, tobs),
        subints=sums.subints,
        subbands=subbands if has_band else None,
        freqs=centres if has_band else None,
        frame=TOPOCENTRIC,
        dm=dm,
        telescope=telescope_name(telescope),
        tobs=tobs if tobs > 0 else None,
        **description,
    )
    return candidate.changed(cube=sums.cube(band.centres, times))


class _Band(NamedTuple):
    """What the channels' frequencies say. A zapped channel may have lost its own."""

    tuned: np.ndarray
    """Time x channel, as is the next, in the file's order."""
    inverse_squares: FloatArray
    order: slice
    """Puts the channels in ascending order, as the next two are."""
    known: np.ndarray
    centres: FloatArray
    """MHz, interpolated where not known."""

    @classmethod
    @lru_cache(maxsize=4)  # The folds of a beam share their band.
    def of(cls, values: bytes, nsubint: int) -> "_Band":
        freqs = np.frombuffer(values).reshape(nsubint, -1)
        tuned = (freqs > 0) & (freqs < np.inf)
        centres = np.where(tuned, freqs, 0).sum(axis=0) / tuned.sum(axis=0)
        order = slice(None, None, -1 if centres[0] > centres[-1] else 1)
        centres, channels = centres[order], np.arange(len(centres))
        if (known := centres > 0).any():
            centres = np.interp(channels, channels[known], centres[known])
            return cls(tuned, np.where(tuned, 1 / (freqs * freqs), 0), order, known, centres)
        if len(centres) > 1:
            raise Refusal(_UNUSABLE_BAND)
        return cls(~tuned, freqs, order, known, np.ones(1))


def _spin(periods: FloatArray, times: FloatArray, tobs: float) -> dict[str, Any]:
    """The middle row's period, and the derivatives that lead to the first row's and the last's."""
    middle = len(periods) // 2
    if not (tobs > 0 and is_timeline(times)):
        return {"period": periods[middle]}
    before, at, after = map(times.item, (0, middle, -1))
    first, period, last = map(periods.item, (0, middle, -1))
    spin = {"period": period, "epoch_fraction": at / float(tobs)}
    if len(periods) < 3:
        return spin | {"pdot": (last - first) / (after - before) if middle else None}
    early, late = (period - first) / (at - before), (last - period) / (after - at)
    pddot = 2 * (late - early) / (after - before)
    return spin | {"pdot": early + pddot * (at - before) / 2, "pddot": pddot}
