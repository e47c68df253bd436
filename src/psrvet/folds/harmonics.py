"""Profiles as Fourier harmonics, counted from 1, and other small array maths."""

from functools import lru_cache

import numpy as np

from psrvet.candidate import FloatArray

SIGMA_PER_MAD = 1.4826


def harmonics_by_fft(profiles: FloatArray, count: int) -> FloatArray:
    """Single-precision rows' first complex amplitudes, as real and imaginary parts side by side."""
    # Without a norm it would be computed in double precision, several times slower.
    return 2 * np.fft.rfft(profiles, norm="forward").view(np.float32)[:, 2 : 2 * count + 2]


def profiles_by_fft(parts: FloatArray, nbin: int) -> FloatArray:
    """The reverse."""
    padded = np.zeros((len(parts), nbin // 2 * 2 + 2), np.float32)
    np.multiply(parts, nbin / 2, out=padded[:, 2 : 2 + parts.shape[1]])
    return np.fft.irfft(padded.view(np.complex64), nbin)


def to_harmonics(nbin: int, count: int) -> FloatArray:
    """The matrix that does what `harmonics_by_fft` does."""
    return advance(-np.arange(nbin) / nbin, count).view(np.float32) * (2 / nbin)


@lru_cache(maxsize=8)
def to_bins(nbin: int, count: int) -> FloatArray:
    return profiles_by_fft(np.eye(2 * count), nbin)


def advance(turns: FloatArray, harmonics: int) -> np.ndarray:
    """... x harmonic: the factors that move a profile earlier by these turns."""
    return phasors(turns[..., None] * np.arange(1, harmonics + 1))


def phasors(turns: FloatArray) -> np.ndarray:
    """exp(2 pi i turns); single-precision sines are many times quicker than a complex exp."""
    angles = (turns - np.rint(turns)).astype(np.float32, copy=False) * np.float32(2 * np.pi)
    result = np.empty(angles.shape, np.complex64)
    result.real, result.imag = np.cos(angles), np.sin(angles)
    return result


def power(values: np.ndarray) -> FloatArray:
    return np.square(np.abs(values))


def middle(values: FloatArray) -> FloatArray:
    """The upper median along the last axis, which is kept."""
    half = values.shape[-1] // 2
    return np.sort(values, axis=-1)[..., half : half + 1]


def merge_rows(panel: FloatArray, most: int = 64) -> FloatArray:
    """Average neighbouring rows until there are at most `most`."""
    if len(panel) <= most:
        return panel
    factor = -(-len(panel) // most)
    whole = len(panel) - len(panel) % factor
    merged = panel[:whole].reshape(-1, factor, *panel.shape[1:]).sum(axis=1) / factor
    if whole == len(panel):
        return merged
    return np.concatenate([merged, panel[whole:].mean(axis=0, keepdims=True)])


def lone_row_variance(parts: FloatArray, nbin: int) -> float:
    """With no scatter to go by: broad pulses spare most harmonics, and narrow ones most bins."""
    profile = np.asarray(parts)[0].view(np.complex64)
    size = min(nbin, 2 * len(profile) + 2)
    bins = np.fft.irfft(np.concatenate([np.zeros(1, np.complex64), profile]), size)
    from_bins = size * np.square(SIGMA_PER_MAD * middle(np.abs(bins - middle(bins))))
    return min(middle(power(profile)).item() / np.log(2), 1.3 * from_bins.item())
