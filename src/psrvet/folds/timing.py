"""The last small step of a track, and its errors, by least squares on a panel's rows."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.folds.harmonics import FoldSpectra, Spectra
from psrvet.folds.kernels.spectra import advance, row_phases
from psrvet.folds.kernels.tracks import least_squares
from psrvet.folds.tracks import JERK, SWEEP, Axes, Axis

TEMPLATE_NOISE = (1.2, 25.0)
"""A profile's own noise multiplies the variances by a + b / S/N^2. `benchmarks/refinement.py`
fits a and b."""

_MOST_HARMONICS = 64
_STEPS = 3
_WORTH_FITTING = 6
# The error given to a fold with no pulse to fit.
_UNSEEN_TURNS = 0.25
_ROWS_FOR_TERMS = (3, 6, 12)
# Chi-squared that chance passes about once in 300 for the three terms, and in 3,000 for the jerk.
_SIGNIFICANT_CHANGE = 14
_SIGNIFICANT_JERK = 13
_VAGUE_SWEEP = 0.2


class Fit(NamedTuple):
    terms: FloatArray
    """In turns."""
    covariance: FloatArray
    snr: float
    """Roughly, of the straightened profile."""


def last_step(
    spectra: FoldSpectra, axes: Axes, searched: FloatArray, *, on_cube: bool
) -> tuple[FloatArray, FloatArray]:
    """What to add to the `searched` track, and its covariance: NaN for what cannot be known."""
    time, band = spectra
    count = bisect_right(_ROWS_FOR_TERMS, len(time.rows))
    has_band = band is not None and len(band.rows) >= _ROWS_FOR_TERMS[0]
    is_known = count > 0, count > 1, False, has_band
    step, covariance = np.zeros(4), np.diag([_UNSEEN_TURNS**2 if k else np.nan for k in is_known])
    moved_in_time, moved_in_band = any(searched[:SWEEP].tolist()), bool(searched[SWEEP])
    snr = max(panel.rough_snr for panel in spectra if panel is not None)
    if not (moved_in_time or moved_in_band or snr > _WORTH_FITTING - 1):
        return step, covariance

    in_time = in_band = 0.0
    takes_time = takes_band = False
    if count:
        fit = _fit(time, axes.time.merged(), count)
        step[:count], covariance[:count, :count], in_time = _without_idle_jerk(fit)
        takes_time = fit.snr > _WORTH_FITTING
    if band is not None and has_band:
        fit = _fit(band, axes.band.merged(), 1)
        step[SWEEP], covariance[SWEEP, SWEEP] = fit.terms.item(), fit.covariance.item()
        in_band = step[SWEEP] ** 2 / covariance[SWEEP, SWEEP]
        # A signal in a sliver of the band fits any DM.
        takes_band = fit.snr > _WORTH_FITTING and covariance[SWEEP, SWEEP] < _VAGUE_SWEEP**2
    is_wrong = in_time * takes_time + in_band * takes_band > _SIGNIFICANT_CHANGE
    # Without a cube each panel keeps the smearing of the other's error, so must speak for itself.
    if not on_cube and moved_in_band and not moved_in_time:
        takes_time = takes_time and in_time > _SIGNIFICANT_CHANGE
    if not on_cube and moved_in_time and not moved_in_band:
        takes_band = takes_band and in_band > _SIGNIFICANT_CHANGE
    taken = np.zeros(4)
    if (moved_in_time or moved_in_band or is_wrong) and np.isfinite(step).all():
        taken = step * [takes_time, takes_time, takes_time, takes_band]
    # A change that is not made is still an error in the numbers that are kept.
    left = step - taken
    return taken, covariance + left * left[:, None]


def _without_idle_jerk(fit: Fit) -> tuple[FloatArray, FloatArray, float]:
    """The terms and covariance with the jerk at 0 unless it is significant, and chi-squared."""
    terms, covariance, _ = fit
    chi_squared = terms @ np.linalg.solve(covariance, terms)
    if (
        len(terms) <= JERK
        or (of_jerk := terms[JERK] ** 2 / covariance[JERK, JERK]) >= _SIGNIFICANT_JERK
    ):
        return terms, covariance, chi_squared
    pull = covariance[JERK] / covariance[JERK, JERK]
    return (
        terms - pull * terms[JERK],
        covariance - pull[:, None] * covariance[JERK],
        chi_squared - of_jerk,
    )


def _fit(spectra: Spectra, axis: Axis, count: int) -> Fit:
    """The first `count` terms of the axis's basis that best line up the rows."""
    rows = np.ascontiguousarray(spectra.rows[:, :_MOST_HARMONICS])
    basis = np.ascontiguousarray(axis.basis[:, :count])
    if axis.slips is not None:
        rows = rows * advance(axis.slips, rows.shape[1])
    step = _step(rows, spectra, basis)
    terms = step.terms
    for _ in range(_STEPS):
        # Most folds are straight already, and one step shows it.
        if (
            step.snr <= _WORTH_FITTING
            or not (step.terms**2 > 1.5**2 * step.covariance.diagonal()).any()
        ):
            break
        step = _step(rows * advance(basis @ terms, rows.shape[1]), spectra, basis)
        terms = terms + step.terms
    return step._replace(terms=terms)


def _step(rows: np.ndarray, spectra: Spectra, basis: FloatArray) -> Fit:
    """One Newton step, with the fold's own profile as the template."""
    nlive = max(spectra.nlive, 2)
    pulls, stiffness, variance, snr = row_phases(rows, spectra.weights, nlive)
    terms, inverse, levers, squares = least_squares(basis, spectra.weights, pulls, stiffness)
    if nlive >= 12:
        # Jitter moves all the harmonics together, which only the rows' own scatter shows.
        variance = max(squares / (nlive - 1 - len(terms)), 0.8 * variance)
    variance *= TEMPLATE_NOISE[0] + TEMPLATE_NOISE[1] / max(snr * snr, 10)
    response = levers @ inverse
    return Fit(terms, variance * (response.T @ response) + inverse @ inverse, snr)
