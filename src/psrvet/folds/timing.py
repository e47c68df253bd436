"""The last small step of a track, and its errors, by least squares on a panel's rows."""

import math
from bisect import bisect_right
from operator import add

import numpy as np

from psrvet.folds.intermittent import arrivals, checked
from psrvet.folds.kernels.fit import WORTH_FITTING, Fit
from psrvet.folds.kernels.spectra import Spectra
from psrvet.folds.tracks import JERK, SWEEP, Axis, Track

TEMPLATE_NOISE = (1.2, 25.0)
"""A profile's own noise multiplies the variances by a + b / S/N^2. `benchmarks/refinement.py`
fits a and b."""

# The error given to a fold with no pulse to fit.
_UNSEEN_TURNS = 0.25
_ROWS_FOR_TERMS = (3, 6, 12)
# Chi-squared that chance passes about once in 300 for the three terms, and in 3,000 for the jerk.
_SIGNIFICANT_CHANGE = 14
_SIGNIFICANT_JERK = 13
_VAGUE_SWEEP = 0.2
_FLICKERING = 1.4


def last_step(
    subints: Spectra,
    subbands: Spectra | None,
    time: Axis,
    band: Axis,
    searched: Track,
    on_cube: bool,
) -> tuple[Track, list[list[float]]]:
    """What to add to the `searched` track, and its covariance: NaN for what cannot be known."""
    count = bisect_right(_ROWS_FOR_TERMS, len(subints.rows))
    has_band = subbands is not None and len(subbands.rows) >= _ROWS_FOR_TERMS[0]
    step, covariance = [0.0] * 4, [[0.0] * 4 for _ in range(4)]
    for term, is_known in enumerate((count > 0, count > 1, False, has_band)):
        covariance[term][term] = _UNSEEN_TURNS**2 if is_known else math.nan
    snr = max(subints.rough_snr, subbands.rough_snr if subbands else 0)
    if not (any(searched) or snr > WORTH_FITTING - 1):
        return step, covariance

    in_time = in_band = 0.0
    takes_time = takes_band = is_uneven = False
    if count:
        fit = _fit(subints, time, count)
        step[:count], of_terms, in_time = fit.solution(_SIGNIFICANT_JERK)
        takes_time = fit.snr > WORTH_FITTING
        is_uneven = (
            fit.flicker > _FLICKERING
            or subints.broad_loudness(12) > 2.8
            or subints.loudness(0.5) > 1.5
        )
        for term, row in enumerate(of_terms):
            covariance[term][:count] = row
    if subbands and has_band:
        fit = _fit(subbands, band, 1)
        [step[SWEEP]], [[covariance[SWEEP][SWEEP]]], in_band = fit.solution(0)
        # A signal in a sliver of the band fits any DM.
        takes_band = fit.snr > WORTH_FITTING and covariance[SWEEP][SWEEP] < _VAGUE_SWEEP**2
    is_wrong = any(searched) or in_time * takes_time + in_band * takes_band > _SIGNIFICANT_CHANGE
    if not (is_wrong and math.isfinite(sum(step))):
        takes_time = takes_band = False
    # Without a cube each panel keeps the smearing of the other's error, so must speak for itself.
    if not on_cube and searched[SWEEP] and not any(searched[:SWEEP]):
        takes_time = takes_time and in_time > _SIGNIFICANT_CHANGE
    if not on_cube and any(searched[:SWEEP]) and not searched[SWEEP]:
        takes_band = takes_band and in_band > _SIGNIFICANT_CHANGE
    # A change that is not made is still an error in the numbers that are kept.
    left = [term for term in range(4) if not (takes_band if term == SWEEP else takes_time)]
    for term in left:
        for other in left:
            covariance[term][other] += step[term] * step[other]
    step = [0.0 if term in left else step[term] for term in range(4)]
    if count > JERK and is_uneven and (lit := arrivals(subints, time := time.merged())):
        track = list(map(add, searched, step))
        terms, of_terms = checked(track, lit, time, searched, _SIGNIFICANT_CHANGE)
        step[:SWEEP] = (terms - searched[:SWEEP]).tolist()
        covariance[:SWEEP] = np.pad(of_terms, ((0, 1), (0, 2))).tolist()
    return step, covariance


def _fit(panel: Spectra, axis: Axis, count: int) -> Fit:
    _, basis, slips = axis.merged()
    return Fit(panel, basis, count, slips, TEMPLATE_NOISE)
