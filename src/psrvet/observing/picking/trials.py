"""A search reports one signal at many trials of DM and acceleration. Keep the best of each beam."""

import numpy as np

from psrvet.formats.searches.search import Beam
from psrvet.physics.budget import SIGMAS, dm_smear

_SAME_FREQUENCY = 0.75
"""Fourier bins between two trials that found the same signal."""
_USUAL = Beam(tobs=300, low_mhz=1200, high_mhz=1550)
_NOISE_ODDS = 10.0
"""The log-odds on noise besides those of the trials in frequency: DMs, accelerations, beams."""
_RFI_ODDS = -1.0
"""The log-odds on RFI for a real signal that was seen at only one DM."""


def best_trials(candidates: np.ndarray, beam: Beam) -> dict[str, np.ndarray]:
    """The brightest candidate at each frequency, and the brightest that it does not explain.

    The second may be a pulsar that shares its frequency with RFI. Gives the `row`, `score` and
    `dm_err` of each.
    """
    beam = beam.completed(_USUAL)
    f0, snr = candidates["f0"], candidates["snr"]
    smear = dm_smear(1 / f0, candidates["duty"], beam.low_mhz, beam.high_mhz)
    remaining, peaks, shapes = np.argsort(f0, kind="stable"), [], []
    for _ in range(2):
        peak_of = remaining[_peak_of(f0[remaining], snr[remaining], _SAME_FREQUENCY / beam.tobs)]
        widths_out = (candidates["dm"][remaining] - candidates["dm"][peak_of]) / smear[peak_of]
        # Smearing adds to the pulse's width in quadrature, and S/N falls as the width's root.
        is_too_bright = snr[remaining] > snr[peak_of] / (1 + widths_out**2) ** 0.25 + SIGMAS
        rows, peak = np.unique(peak_of, return_inverse=True)
        agreeing = np.bincount(peak, ~is_too_bright & (widths_out != 0))
        peaks.append(rows)
        shapes.append(np.log((1 + agreeing) / (1 + np.bincount(peak, is_too_bright))))
        remaining = remaining[is_too_bright]
    rows, shape = np.concatenate(peaks), np.concatenate(shapes)
    # Noise is even in frequency and pulsars in its logarithm, so a fast one needs more S/N.
    trials = np.maximum(f0[rows] * beam.tobs, 1)
    over_noise = np.maximum(snr[rows], 0) ** 2 / 2 - np.log(trials) - _NOISE_ODDS + shape
    score = _probability(over_noise) * _probability(shape - _RFI_ODDS)
    return {"row": rows, "score": score, "dm_err": 2 * smear[rows] / np.maximum(snr[rows], 1)}


def _probability(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-log_odds))


def _peak_of(frequency: np.ndarray, snr: np.ndarray, tolerance: float) -> np.ndarray:
    """For each of the ascending frequencies, the peak that steps to brighter neighbours reach."""
    start = np.searchsorted(frequency, frequency - tolerance)
    stop = np.searchsorted(frequency, frequency + tolerance, side="right")
    by_snr = np.argsort(-snr, kind="stable")
    # The best rank in each run of `width` rows. Two such runs cover a window, however long.
    of_run, width = np.argsort(by_snr), 1
    best = of_run.copy()
    while (fits := stop - start >= width).any():
        best[fits] = np.minimum(of_run[start[fits]], of_run[stop[fits] - width])
        of_run, width = np.minimum(of_run[:-width], of_run[width:]), 2 * width
    peak_of = by_snr[best]
    while (peak_of != peak_of[peak_of]).any():
        peak_of = peak_of[peak_of]
    return peak_of
