"""A search reports one signal at many trials of DM and acceleration. Keep the best of each beam."""

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.physics.beam import Beam
from psrvet.physics.budget import SIGMAS, dm_smear, dm_tolerance
from psrvet.sifting.arrays import roots
from psrvet.sifting.parameters import LOWEST_DM

USUAL_BEAM = Beam(tobs=300, low_mhz=1200, high_mhz=1550)
_SAME_FREQUENCY = 0.75
"""Fourier bins between two trials that found the same signal."""
_LONG_LIST, _MOST_REAL = 50, 500
"""Noise is the faintest tenth of a long list of signals, and all but its 500 brightest."""
_NOISE_SNR = 5.0
_NOISE_ODDS = 10.0
"""The log-odds on noise besides those of the trials in frequency: DMs, accelerations, beams."""
_USUAL_DM = 50.0
"""pc/cm^3. The share of pulsars that are below a smaller DM grows as its square."""


def best_trials(candidates: np.ndarray, beam: Beam) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The row of each signal's best trial, and their `score`, `unusual` and `dm_err`."""
    beam = Beam.of(vars(beam), vars(USUAL_BEAM))
    smear = dm_smear(1 / candidates["f0"], candidates["duty"], beam.low_mhz, beam.high_mhz)
    step = _dm_step(candidates["dm"])
    rows, shape = _peaks(candidates, smear, step, _SAME_FREQUENCY / beam.tobs)
    best = candidates[rows]
    # Most of a long list is noise, however bright its program says that it is.
    faintest = max(len(rows) // 10, len(rows) - _MOST_REAL)
    noise = np.sort(best["snr"])[faintest] if len(rows) >= _LONG_LIST else 0
    snr = np.maximum(best["snr"], 1) * _NOISE_SNR / max(noise, _NOISE_SNR)
    dm_err = np.maximum(2 * smear[rows] / snr, step[rows] / 2)

    # Noise is even in frequency and pulsars in its logarithm, so a fast one needs more S/N.
    trials = np.maximum(best["f0"] * beam.tobs, 1)
    is_real = 1 / (1 + trials / shape * np.exp(_NOISE_ODDS - snr**2 / 2))
    undispersed = (best["dm"] < LOWEST_DM) * (_USUAL_DM / dm_err) ** 2
    score = is_real / (1 + 1 / (shape * snr) + undispersed)
    unusual = (score < PASS_SCORE) & (is_real >= PASS_SCORE)
    return rows, {"score": score, "unusual": unusual, "dm_err": dm_err}


def _peaks(
    candidates: np.ndarray, smear: np.ndarray, step: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """The brightest row at each frequency, and the odds that its S/N against DM is a pulse's.

    The brightest row that it does not explain is kept too: a pulsar may share RFI's frequency.
    """
    f0, dm, snr = candidates["f0"], candidates["dm"], candidates["snr"]
    remaining, peaks, shapes = np.argsort(f0, kind="stable"), [], []
    for _ in range(2):
        peak_of = remaining[roots(_brightest_near(f0[remaining], snr[remaining], tolerance))]
        apart = np.abs(dm[remaining] - dm[peak_of])
        # The true DM may lie between two trials.
        widths_out = np.maximum(apart - step[peak_of], 0) / smear[peak_of]
        # Smearing adds to the pulse's width in quadrature, and S/N falls as the width's root.
        disagrees = snr[remaining] > snr[peak_of] / (1 + widths_out**2) ** 0.25 + SIGMAS
        rows, peak = np.unique(peak_of, return_inverse=True)
        agreeing = np.bincount(peak, ~disagrees & (apart > 0))
        peaks.append(rows)
        shapes.append((1 + agreeing) / (1 + np.bincount(peak, disagrees)))
        remaining = remaining[disagrees]
    return np.concatenate(peaks), np.concatenate(shapes)


def _brightest_near(frequency: np.ndarray, snr: np.ndarray, tolerance: float) -> np.ndarray:
    """For each of the ascending frequencies, the position of the brightest within `tolerance`."""
    start = np.searchsorted(frequency, frequency - tolerance)
    stop = np.searchsorted(frequency, frequency + tolerance, side="right")
    by_snr = np.argsort(-snr, kind="stable")
    # The best rank in each run of `width` rows. Two such runs cover a window, however long.
    of_run, width = np.argsort(by_snr), 1
    best = of_run.copy()
    while (fits := stop - start >= width).any():
        best[fits] = np.minimum(of_run[start[fits]], of_run[stop[fits] - width])
        of_run, width = np.minimum(of_run[:-width], of_run[width:]), 2 * width
    return by_snr[best]


def _dm_step(dm: np.ndarray) -> np.ndarray:
    """The search's grid at each DM. A short list shows too little of it, so there is a limit."""
    trials, trial = np.unique(dm, return_inverse=True)
    gaps = np.diff(trials, prepend=-np.inf, append=np.inf)
    return np.minimum(np.minimum(gaps[:-1], gaps[1:])[trial], dm_tolerance(dm, 0, 0))
