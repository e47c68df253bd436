"""The track of a pulsar that is on for only a few rows.

Where it is off, a track is free to gather noise, which then seems to hold it in place. So only the
lit rows may speak, each by its own time of arrival.
"""

import math
from typing import NamedTuple

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.folds.harmonics import TINY, advance, middle, power
from psrvet.folds.kernels.pulse import matched_weights
from psrvet.folds.kernels.spectra import Spectra
from psrvet.folds.snr import FWHM_PER_SIGMA, resolved_duties, snr_by_phase, templates
from psrvet.folds.tracks import JERK, SWEEP, Axis, Track

# Rows are timed only if one of these is passed: the variance of their S/N, and the loudest row's
# level and broad power over the usual.
_FLICKER, _LOUDNESS, _BROAD_LOUDNESS = 1.4, 1.5, 2.8
_TRIALS = slice(1, None, 2)
_MEDIAN_POWER = math.log(2)
# A row is lit from this S/N in line with the others, and at any phase from the second.
_LIT_SNR, _ALONE_SNR = 3, 5
# The pulse is off in the other rows if they are most, and this share as bright.
_BRIGHTEST_OFF = 0.25
# By how many standard deviations the rows must vary more than those of a steady pulse.
_VARYING_SIGMAS = 3
_STEADY_SNR = 6
# A row's pulse jitters, so that its time is never better than at this S/N.
_JITTER_SNR = 8
# With fewer lit rows, a track that bridges the gaps between them may have lost whole turns.
_ROWS_TO_COUNT_TURNS = 8


class Arrivals(NamedTuple):
    rows: np.ndarray
    phases: FloatArray
    """Turns, as are the errors."""
    errors: FloatArray


def arrivals(panel: Spectra, time: Axis, flicker: float) -> Arrivals | None:
    """Of the lit rows, if the pulse is off in most. `flicker` is that of the panel's `Fit`."""
    is_loud = panel.loudness(0.5) > _LOUDNESS or panel.broad_loudness() > _BROAD_LOUDNESS
    if not (is_loud or flicker > _FLICKER):
        return None
    planes = _row_snrs(panel, time)
    strong = np.square(np.maximum(planes - 1, 0)).sum(axis=1)
    trial, common = np.unravel_index(strong.argmax(), strong.shape)
    plane = planes[trial]
    places = np.where(plane.max(axis=1) > _ALONE_SNR, plane.argmax(axis=1), common)
    snrs = plane[np.arange(len(plane)), places]
    lit = snrs > max(_LIT_SNR, _BRIGHTEST_OFF * snrs.max())
    off = ~lit & (snrs != 0)
    if not 0 < lit.sum() <= off.sum() or snrs[off].mean() > _BRIGHTEST_OFF * snrs[lit].mean():
        return None
    if snrs[lit | off].var() < 1 + _VARYING_SIGMAS * (2 / len(snrs)) ** 0.5:
        return None
    # Bursts of interference are lit rows too, beside a steady pulse in the rest.
    if planes[:, off].sum(axis=1).max() > _STEADY_SNR * off.sum() ** 0.5:
        return None
    width = resolved_duties(panel.nbin)[_TRIALS][trial] / FWHM_PER_SIGMA
    reach = round(2 * width * plane.shape[1])
    errors = width * np.sqrt(2 / snrs[lit] ** 2 + 2 / _JITTER_SNR**2)
    # The sum's phase is too coarse a time for a row that is lit only in line with the others.
    around = (places[lit, None] + np.arange(-reach, reach + 1)) % plane.shape[1]
    best = np.take_along_axis(plane[lit], around, axis=1).argmax(axis=1) - reach
    return Arrivals(np.flatnonzero(lit), (places[lit] + best) / plane.shape[1], errors)


def _row_snrs(panel: Spectra, time: Axis) -> FloatArray:
    """Trial width x row x phase."""
    rows = panel.values * advance(time.slips, panel.values.shape[1])
    # The median harmonic gives a row's noise even beside a bright pulse.
    rows /= np.sqrt(middle(power(rows)) / _MEDIAN_POWER) + TINY
    # Likewise the median row gives a harmonic's, with the mean taken out if the pulse is steady.
    usual = np.minimum(*(middle(power(part).T)[:, 0] for part in (rows, rows - rows.mean(axis=0))))
    shapes = templates(panel.nbin, len(usual))[_TRIALS].copy()
    filters = np.asarray(matched_weights(shapes, np.sqrt(np.maximum(usual / _MEDIAN_POWER, 1))))
    planes = snr_by_phase((filters[:, None] * rows).reshape(-1, len(usual)), panel.nbin)
    return planes.reshape(len(filters), len(rows), -1)


def checked(
    track: Track, lit: Arrivals, time: Axis, searched: Track, least_change: float
) -> tuple[FloatArray, FloatArray]:
    """The track in time, or zeros if the lit rows ask for none; and its covariance by those rows.

    Their phases are as they lie after the `searched` track was taken out.
    """
    basis, weights = time.basis[lit.rows].astype(np.float64), lit.errors**-2.0
    levers = basis[:, :JERK] - weights @ basis[:, :JERK] / weights.sum()
    covariance = np.linalg.inv(levers.T * weights @ levers + np.eye(JERK))

    def misses(terms: FloatArray) -> FloatArray:
        left = lit.phases + basis @ (searched[:SWEEP] - terms)
        left -= np.rint(left - left[weights.argmax()])
        return left - weights @ left / weights.sum()

    terms = np.array(track[:SWEEP])
    if weights @ misses(0 * terms) ** 2 < len(basis) + least_change:
        terms[:] = 0
    left = misses(terms)
    has_gaps = lit.rows[-1] - lit.rows[0] >= len(basis)
    is_lost = weights @ left**2 > len(basis) + least_change
    if is_lost or (terms.any() and has_gaps and len(basis) < _ROWS_TO_COUNT_TURNS):
        return terms, np.eye(JERK) + np.outer(terms[:JERK], terms[:JERK])
    # What the lit rows and the prior would change is an error in the terms that are kept.
    change = covariance @ (weights * left @ levers - terms[:JERK])
    return terms, covariance + np.outer(change, change)
