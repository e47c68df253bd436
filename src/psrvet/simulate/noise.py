"""Receiver noise, red noise, and the pulse that a search finds in noise alone."""

import numpy as np
from numpy.random import Generator

from psrvet.folds.harmonics import phasors, power
from psrvet.folds.snr import gaussian_harmonics
from psrvet.simulate.canvas import Canvas, Signal
from psrvet.simulate.draws import (
    chance,
    complex_noise,
    log_uniform,
    smooth_noise,
    some_of,
    stretch_of,
)
from psrvet.simulate.telescope import Telescope

_BRIGHTEST_NOISE = 7.6


def white_canvas(telescope: Telescope, rng: Generator, period: float, dm: float) -> Canvas:
    """Unit noise in each sub-integration, with some rows zapped."""
    time_live, band_live = _live(rng, telescope.nsubint, 0.15), _live(rng, telescope.nsubband, 0.4)
    time = complex_noise(rng, telescope.nsubint, telescope.nbin // 2) * time_live
    band = complex_noise(rng, telescope.nsubband, telescope.nbin // 2) * band_live
    band *= np.sqrt(time_live.sum() / band_live.sum())
    canvas = Canvas(time, band, time_live, band_live, telescope.freqs, telescope.nbin, period, dm)
    canvas.reconcile()
    return canvas


def _live(rng: Generator, rows: int, probability: float) -> np.ndarray:
    zapped: np.ndarray = np.zeros(rows)
    if rows >= 4 and chance(rng, probability):
        fraction = log_uniform(rng, 0.02, 0.4)
        if chance(rng, 0.5):
            zapped = some_of(rng, rows, int(rows * fraction) + 1)
        else:
            zapped = stretch_of(rng, rows, fraction)
    return (1 - zapped).astype(np.float32)[:, None]


def add_red_noise(canvas: Canvas, rng: Generator, strength: float) -> None:
    """Undispersed wander of the baseline, `strength` times the white noise at its worst."""
    bandpass = np.exp(rng.uniform(0, 2) * smooth_noise(rng, len(canvas.band), 0.05).real)
    band = bandpass[:, None] * canvas.track_at_dm(0)
    if chance(rng, 0.3):
        band = bandpass[:, None] * complex_noise(rng, *canvas.band.shape)
    add_flicker(canvas, rng, band, rng.uniform(0.3, 2), strength)


def add_flicker(
    canvas: Canvas, rng: Generator, band: np.ndarray, redness: float, strength: float
) -> None:
    """Noise that comes and goes in the sub-bands of `band`, and falls as harmonic ** -redness."""
    subints = len(canvas.time)
    envelope = np.exp(rng.uniform(0, 2.5) * smooth_noise(rng, subints, 0.05).real)
    time = complex_noise(rng, *canvas.time.shape) * canvas.harmonics**-redness * envelope[:, None]
    canvas.add_at_power(Signal(time, band), strength * np.sqrt(2 * subints))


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
