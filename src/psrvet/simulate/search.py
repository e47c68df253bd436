"""A simple search: the harmonic, F0, F1 and DM at which it would fold a source, or mere noise.

It does not know what the source is, so it folds RFI wherever that looks most like a pulsar.
"""

import math

import numpy as np
from numpy.random import Generator

from psrvet.candidate import FloatArray
from psrvet.folds.harmonics import phasors, power
from psrvet.folds.snr import gaussian_harmonics
from psrvet.simulate.canvas import Canvas
from psrvet.simulate.draws import chance, complex_noise, log_uniform, pick

_PEAKS = {2: 10, 3: 5, 4: 2, 5: 2, 6: 1, 7: 1, 8: 1} | dict.fromkeys(range(9, 17), 0.9)
_HIGHEST_HARMONIC = 32
_ACCELERATIONS = np.arange(-6, 7, dtype=np.float32)[:, None]
_INTERPOLATION = 4
_DM_TRIALS = np.arange(20)
_BRIGHTEST_NOISE = 7.6


def found_ratio(rng: Generator, nbin: int, share: float) -> tuple[int, int]:
    """The fold's period over the source's, as (peaks in a turn, turns laid over each other).

    Each of the two is above 1 in about this share of the folds.
    """
    peaks = pick(rng, _PEAKS) if chance(rng, share) else 1
    overlaid = round(log_uniform(rng, 1.6, _HIGHEST_HARMONIC)) if chance(rng, share) else 1
    if 4 * peaks > nbin or math.gcd(peaks, overlaid) > 1:
        return 1, 1
    return peaks, overlaid


def found_track(
    brightness: FloatArray, turns: FloatArray, harmonic: float, rng: Generator
) -> FloatArray:
    """The phase in each sample of the trial F0 and F1 that give this harmonic the most power."""
    size = _INTERPOLATION * len(turns)
    times = np.arange(len(turns)) / len(turns) - 0.5
    step = pick(rng, {0.0: 2, 1.0: 1, 2.0: 2})
    curves = step * (_ACCELERATIONS if step else _ACCELERATIONS[:1]) * times**2
    samples = brightness.astype(np.float32) * phasors(harmonic * turns - curves)
    curve, bin_ = divmod(int(np.abs(np.fft.fft(samples, size, norm="ortho")).argmax()), size)
    cycles = ((bin_ + size // 2) % size - size // 2) / _INTERPOLATION
    return (curves[curve] + cycles * times) / harmonic


def found_dm(
    channels: np.ndarray,
    turns_per_dm: FloatArray,
    lowest: float,
    snr: float,
    rng: Generator,
) -> float:
    """Of a run of trial DMs from `lowest`, the one that gives one harmonic the most power.

    `channels` has that harmonic's amplitudes, and `turns_per_dm` its dispersion delays.
    """
    step = min(log_uniform(rng, 0.01, 0.25) / turns_per_dm[0], log_uniform(rng, 0.1, 12))
    trials = lowest + step * _DM_TRIALS
    dedispersion = phasors(trials[:, None] * turns_per_dm)
    noise_level = np.abs(dedispersion @ channels).max() / snr * (2 / len(channels)) ** 0.5
    noisy = channels + noise_level * complex_noise(rng, len(channels))
    return float(trials[power(dedispersion @ noisy).argmax()])


def tuning_gain(canvas: Canvas, rng: Generator) -> float:
    """By how much a folder raises the noise, when it tunes period and DM for chi-squared."""
    return rng.uniform(1, 1 + 1.4 / np.sqrt(len(canvas.harmonics) + 4))


def add_search_selection(canvas: Canvas, rng: Generator) -> None:
    """Make this the best of very many trials: noise, given that one filter came out high."""
    noise = canvas.noise()
    whitened = canvas.profile() / noise
    # The shorter the period, the more trials of DM and acceleration a search makes.
    typical = np.interp(np.log10(canvas.period), [-2.5, -0.5], [5.6, 4.7])
    found = rng.normal(typical, 0.8) if chance(rng, 0.93) else rng.uniform(2, 5)
    if chance(rng, 0.5):
        filter_ = gaussian_harmonics(log_uniform(rng, 1 / canvas.nbin, 0.5), canvas.harmonics)
    else:
        # A sum of harmonic powers.
        summed = canvas.harmonics <= 2 ** rng.integers(5)
        filter_ = complex_noise(rng, len(summed)) * summed
        found += 0.15 * summed.sum()
        whitened *= tuning_gain(canvas, rng)
    filter_ = filter_ * phasors(-rng.random() * canvas.harmonics) / np.sqrt(power(filter_).sum())
    whitened += (found / 2**0.5 - (whitened * filter_.conj()).real.sum()) * filter_
    excess = canvas.snr_of(whitened * noise, noise) / _BRIGHTEST_NOISE
    canvas.set_profile(whitened * noise / max(excess, 1))
