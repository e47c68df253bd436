"""A receiver's noise, and what recording and storing do to a fold of either class."""

import numpy as np
from numpy.random import Generator

from psrvet.candidate import Candidate, FloatArray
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
    if rows < 4 or not chance(rng, probability):
        return np.ones((rows, 1), np.float32)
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


def share_samples(canvas: Canvas, bins_per_sample: float) -> None:
    """A sample wider than a bin is spread over its neighbours, noise and pulse alike."""
    response = np.sinc(canvas.harmonics * (bins_per_sample / canvas.nbin))
    canvas.time *= response
    canvas.band *= response
    for signal in canvas.signals:
        signal.time *= response


def zero_dm_filtered(canvas: Canvas, band: np.ndarray) -> np.ndarray:
    """Subtracting the band's mean from each sample leaves a signal in a dip."""
    undispersed = canvas.track_at_dm(0)
    return band - undispersed * (band * undispersed.conj()).mean(axis=0)


def zap_brightest(canvas: Canvas, signal: Signal) -> None:
    """Cleaners such as clfd cut the sub-band that stands out, whether RFI or a scintle."""
    strengths = np.abs(signal.band[:, 0]) * canvas.band_gains[:, 0]
    if len(strengths) >= 16 and np.count_nonzero(strengths) > 2:
        zapped = strengths.argmax()
        canvas.band_gains[zapped], canvas.band[zapped] = 0, 0
        canvas.reconcile()


def vary_gains(canvas: Canvas, rng: Generator) -> None:
    for name, spread in (("time_gains", 0.3), ("band_gains", 1.0)):
        gains = getattr(canvas, name)
        ripple = smooth_noise(rng, len(gains), log_uniform(rng, 0.01, 0.3)).real
        setattr(canvas, name, gains * np.exp(spread * rng.random() * ripple)[:, None])


def in_eight_bits(fold: Candidate, rng: Generator, stretched: bool) -> Candidate:
    """Each row `stretched` over 0..255, or each panel on one colour scale that may saturate."""
    subints = _levels(fold.subints, rng, stretched)
    subbands = None if fold.subbands is None else _levels(fold.subbands, rng, stretched)
    return fold.with_panels(subints, subbands)


def _levels(panel: FloatArray, rng: Generator, stretched: bool) -> FloatArray:
    rows = panel - panel.min(axis=1 if stretched or chance(rng, 0.5) else None, keepdims=True)
    top = rows.max(axis=1 if stretched else None, keepdims=True) + 1e-20
    if not stretched and chance(rng, 0.3):
        top *= rng.uniform(0.7, 1)
    return np.rint(np.minimum(rows * (255 / top), 255))
