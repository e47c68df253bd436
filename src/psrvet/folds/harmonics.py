"""Profiles as Fourier harmonics, counted from 1, and other small array maths."""

from functools import lru_cache

import numpy as np

from psrvet.candidate import FloatArray

MAX_ROWS = 64
MATRIX_BINS = 256
"""Up to this many bins, a product with a matrix is quicker than an FFT."""
TINY = np.float32(1e-20)
SIGMA_PER_MAD = 1.4826


def harmonics_of(profiles: FloatArray, most: int) -> np.ndarray:
    """The first harmonics of single-precision rows, short of the Nyquist term: it has no phase."""
    nbin = profiles.shape[1]
    count = min(max((nbin - 1) // 2, 1), most)
    if nbin * count <= MATRIX_BINS**2 / 4:
        return profiles.dot(fourier_matrix(nbin, count)).view(np.complex64)
    # The default norm would be computed in double precision, several times slower.
    return np.fft.rfft(profiles, norm="ortho")[:, 1 : count + 1].copy()


@lru_cache(maxsize=64)
def fourier_matrix(nbin: int, harmonics: int) -> FloatArray:
    """From bins to interleaved real and imaginary parts. Each part's bins lie together."""
    return np.asfortranarray(advance(-np.arange(nbin) / nbin, harmonics).view(np.float32))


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


def merge_rows(panel: FloatArray, most: int = MAX_ROWS) -> FloatArray:
    """Average neighbouring rows until there are at most `most`."""
    if len(panel) <= most:
        return panel
    factor = -(-len(panel) // most)
    whole = len(panel) - len(panel) % factor
    merged = panel[:whole].reshape(-1, factor, *panel.shape[1:]).sum(axis=1) / factor
    if whole == len(panel):
        return merged
    return np.concatenate([merged, panel[whole:].mean(axis=0, keepdims=True)])


def lone_row_variance(profile: np.ndarray, nbin: int) -> float:
    """With no scatter to go by: broad pulses spare most harmonics, and narrow ones most bins."""
    size = min(nbin, 2 * len(profile) + 2)
    bins = np.fft.irfft(np.concatenate([np.zeros(1, np.complex64), profile]), size)
    from_bins = size * np.square(SIGMA_PER_MAD * middle(np.abs(bins - middle(bins))))
    return min(middle(power(profile)).item() / np.log(2), 1.3 * from_bins.item())
