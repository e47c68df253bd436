"""The track of a pulsar that is on for only a few rows.

Where it is off, a track is free to gather noise, which then seems to hold it in place. So only the
lit rows may speak, each by its own time of arrival.
"""

from typing import Any

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.folds.snr import FWHM_PER_SIGMA, resolved_duties, templates

_TRIALS = slice(1, None, 2)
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


def row_templates(nbin: int, harmonics: int) -> FloatArray:
    """The pulses that single rows are searched for."""
    return templates(nbin, harmonics)[_TRIALS]


def _arrivals(planes: FloatArray, nbin: int) -> tuple[np.ndarray, FloatArray, FloatArray] | None:
    """The lit rows if the pulse is off in most, and their phases and errors in turns."""
    strong = np.square(np.maximum(planes - 1, 0)).sum(axis=1)
    trial, common = divmod(int(strong.argmax()), strong.shape[1])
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
    width = resolved_duties(nbin)[_TRIALS][trial] / FWHM_PER_SIGMA
    reach = round(2 * width * plane.shape[1])
    errors = width * np.sqrt(2 / snrs[lit] ** 2 + 2 / _JITTER_SNR**2)
    # The sum's phase is too coarse a time for a row that is lit only in line with the others.
    around = (places[lit, None] + np.arange(-reach, reach + 1)) % plane.shape[1]
    best = np.take_along_axis(plane[lit], around, axis=1).argmax(axis=1) - reach
    return np.flatnonzero(lit), (places[lit] + best) / plane.shape[1], errors


def retime(
    snrs: Any, nbin: int, axis: Any, searched: Any, step: Any, covariance: Any, least_change: float
) -> None:
    """Where only a few rows are lit, rewrite the step in time and its covariance by those rows.

    `snrs` is from `row_snrs`, after the `searched` track was taken out. The whole track in time
    becomes zero if the lit rows ask for none.
    """
    planes = np.reshape(snrs, (-1, axis.shape[1], snrs.shape[1]))
    if (arrivals := _arrivals(planes, nbin)) is None:
        return
    (rows, phases, errors), searched = arrivals, np.array(searched[:3], float)
    basis, weights = np.array(axis, float)[:3, rows].T, errors**-2.0
    levers = basis[:, :2] - weights @ basis[:, :2] / weights.sum()
    of_lit = np.linalg.inv(levers.T * weights @ levers + np.eye(2))

    def misses(terms: FloatArray) -> FloatArray:
        left = phases + basis @ (searched - terms)
        left -= np.rint(left - left[weights.argmax()])
        return left - weights @ left / weights.sum()

    terms = searched + step[:3]
    if weights @ misses(0 * terms) ** 2 < len(rows) + least_change:
        terms[:] = 0
    left = misses(terms)
    # What the lit rows and the prior would change is an error in the terms that are kept.
    change = of_lit @ (weights * left @ levers - terms[:2])
    has_gaps = rows[-1] - rows[0] >= len(rows)
    is_lost = weights @ left**2 > len(rows) + least_change
    if is_lost or (terms.any() and has_gaps and len(rows) < _ROWS_TO_COUNT_TURNS):
        of_lit, change = np.eye(2), terms[:2]
    np.asarray(step)[:3] = terms - searched
    covariance[:3, :3] = np.pad(of_lit + np.outer(change, change), (0, 1))
