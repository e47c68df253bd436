"""What PSRCHIVE's two formats, PSRFITS and Timer, have in common once they are unpacked."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from psrvet.candidate import TOPOCENTRIC, Candidate, FloatArray
from psrvet.folds.align import is_timeline
from psrvet.folds.dedisperse import dedisperse
from psrvet.formats.checks import Refusal, telescope_name
from psrvet.physics.dispersion import DISPERSION_CONSTANT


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
    if not ((periods > 0) & (periods < np.inf)).all():
        raise Refusal("has no folding period; fold it again, or score the file it was made from")
    # A zapped channel may have lost its frequency too.
    tuned = (freqs > 0) & (freqs < np.inf)
    has_band = np.count_nonzero(tuned.any(axis=0)) > 1
    usable = np.isfinite(gains) & tuned[:, None] if tuned.any() else np.isfinite(gains)
    gains = np.where(usable, gains, 0).astype(np.float32)
    freqs = np.where(tuned, freqs, 0).astype(np.float64)
    centres = freqs.sum(axis=0) / tuned.sum(axis=0)
    known = centres > 0

    turns = np.zeros(freqs.shape)
    if dm and not dedispersed and known.any():
        reference = reference_mhz if reference_mhz and reference_mhz > 0 else centres[known].mean()
        delays = DISPERSION_CONSTANT * dm * (1 / (freqs * freqs) - 1 / (reference * reference))
        turns = np.where(tuned, delays / periods[:, None], 0)
    if not np.isfinite(turns).all() or (len(centres) > 1 and not known.any()):
        raise Refusal("damaged: its DM or channel frequencies are not usable numbers")

    # Low frequency first now, so that the panel need not be copied to sort it.
    order = slice(None, None, -1 if centres[0] > centres[-1] else 1)
    sums = dedisperse(counts[:, :, order], gains[:, :, order], turns[:, order], keep_cube=keep_cube)
    centres, known = centres[order], known[order]
    if times is None or not is_timeline(times):
        times = np.cumsum(durations, dtype=np.float64) - durations / 2
    cube = sums.cube(_filled(centres, known), times)
    subbands = sums.subbands
    if not known.all():
        subbands, centres = subbands[known], centres[known]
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
    return candidate.changed(cube=cube)


def _filled(centres: FloatArray, known: np.ndarray) -> FloatArray:
    channels = np.arange(len(centres))
    return np.interp(channels, channels[known], centres[known]) if known.any() else channels + 1.0


def _spin(periods: FloatArray, times: FloatArray, tobs: float) -> dict[str, Any]:
    """The middle row's period, and the derivatives that lead to the first row's and the last's."""
    middle = len(periods) // 2
    if not (tobs > 0 and is_timeline(times)):
        return {"period": periods[middle]}
    before, at, after = times[[0, middle, -1]].tolist()
    first, period, last = periods[[0, middle, -1]].tolist()
    spin = {"period": period, "epoch_fraction": at / float(tobs)}
    if len(periods) < 3:
        return spin | {"pdot": (last - first) / (after - before) if middle else None}
    early, late = (period - first) / (at - before), (last - period) / (after - at)
    pddot = 2 * (late - early) / (after - before)
    return spin | {"pdot": early + pddot * (at - before) / 2, "pddot": pddot}
