"""The last small step of a track, and its errors, by least squares on a panel's rows."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import product
from operator import add

from psrvet.folds.evidence import FoldSpectra
from psrvet.folds.intermittent import arrivals, checked
from psrvet.folds.kernels.fit import WORTH_FITTING, Fit
from psrvet.folds.tracks import CURVE, JERK, SLOPE, SWEEP, Axis, Track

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


def last_step(
    spectra: FoldSpectra, time: Axis, band: Axis, searched: Track, *, on_cube: bool
) -> tuple[Track, list[list[float]]]:
    """What to add to the `searched` track, and its covariance: NaN for what cannot be known."""
    subints, subbands = spectra
    count = bisect_right(_ROWS_FOR_TERMS, subints.nrow)
    has_band = subbands is not None and subbands.nrow >= _ROWS_FOR_TERMS[0]
    step, covariance = [0.0] * 4, [[0.0] * 4 for _ in range(4)]
    for term, is_known in enumerate((count > 0, count > 1, False, has_band)):
        covariance[term][term] = _UNSEEN_TURNS**2 if is_known else math.nan
    if not any(searched) and max(p.rough_snr for p in spectra if p) <= WORTH_FITTING - 1:
        return step, covariance

    time, band = time.merged(), band.merged()
    # For each panel that shows the pulse, the chi-squared of its step.
    in_time = in_band = 0.0
    if count:
        time_fit = Fit(subints, time.basis, count, time.slips, TEMPLATE_NOISE)
        step[:count], of_terms, chi_squared = time_fit.solution(_SIGNIFICANT_JERK)
        for term, row in enumerate(of_terms):
            covariance[term][:count] = row
        in_time = chi_squared if time_fit.snr > WORTH_FITTING else 0
    if subbands and has_band:
        band_fit = Fit(subbands, band.basis, 1, band.slips, TEMPLATE_NOISE)
        [step[SWEEP]], [[covariance[SWEEP][SWEEP]]], chi_squared = band_fit.solution(0)
        # A signal in a sliver of the band fits any DM.
        is_clear = band_fit.snr > WORTH_FITTING and covariance[SWEEP][SWEEP] < _VAGUE_SWEEP**2
        in_band = chi_squared if is_clear else 0
    left = (
        _terms_left(searched, in_time, in_band, on_cube) if math.isfinite(sum(step)) else range(4)
    )
    # A change that is not made is still an error in the numbers that are kept.
    for term, other in product(left, left):
        covariance[term][other] += step[term] * step[other]
    step = [0.0 if term in left else step[term] for term in range(4)]

    if count > JERK and (lit := arrivals(subints, time, time_fit.flicker)):
        track = list(map(add, searched, step))
        terms, of_lit = checked(track, lit, time, searched, _SIGNIFICANT_CHANGE)
        step[:SWEEP] = (terms - searched[:SWEEP]).tolist()
        covariance[:SWEEP] = [[*row, 0.0, 0.0] for row in of_lit.tolist()] + [[0.0] * 4]
    return step, covariance


def _terms_left(searched: Track, in_time: float, in_band: float, on_cube: bool) -> Sequence[int]:
    """Those whose step is not to be taken."""
    if not (any(searched) or in_time + in_band > _SIGNIFICANT_CHANGE):
        return range(4)
    left = []
    for terms, chi_squared in (([SLOPE, CURVE, JERK], in_time), ([SWEEP], in_band)):
        # Without a cube a panel keeps the smearing of the other's error, so must speak for itself.
        is_smeared = not on_cube and any(searched) and not any(searched[term] for term in terms)
        if not chi_squared > _SIGNIFICANT_CHANGE * is_smeared:
            left += terms
    return left
