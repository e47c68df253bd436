"""What recording and storing do to a fold. Both classes get the same treatment."""

import numpy as np
from numpy.random import Generator

from psrvet.candidate import FloatArray
from psrvet.simulate.canvas import Canvas, Signal
from psrvet.simulate.draws import chance, log_uniform, smooth_noise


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


def in_eight_bits(panel: FloatArray, rng: Generator, stretched: bool) -> FloatArray:
    """Each row `stretched` over 0..255, or all on one colour scale that may saturate."""
    rows = panel - panel.min(axis=1 if stretched or chance(rng, 0.5) else None, keepdims=True)
    top = rows.max(axis=1 if stretched else None, keepdims=True) + 1e-20
    if not stretched and chance(rng, 0.3):
        top *= rng.uniform(0.7, 1)
    return np.rint(np.minimum(rows * (255 / top), 255))
