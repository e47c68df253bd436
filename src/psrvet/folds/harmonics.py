"""A fold's panels as Fourier harmonics in units of their noise."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from psrvet.candidate import Candidate, FloatArray
from psrvet.folds.kernels.spectra import advance, even_out, scatter, to_unit_noise, unit_panel

MAX_ROWS = 64
MAX_HARMONICS = 256
MATRIX_BINS = 256
"""Up to this many bins, a product with a matrix is quicker than an FFT."""
TINY = np.float32(1e-20)
SIGMA_PER_MAD = 1.4826


class Spectra(NamedTuple):
    """One panel. A typical harmonic's noise is 1 in every live row."""

    rows: np.ndarray
    """Row x harmonic (from 1), complex; zero in dead rows."""
    weights: FloatArray
    """What each row was multiplied by to even them out; 0 if it is dead."""
    nlive: int
    """Live rows, at least 1."""
    profile: np.ndarray
    """The sum of the rows, scaled to have the noise of one row."""
    noise: FloatArray
    """Each harmonic's scatter between rows."""
    rough_snr: float
    """Of the profile, whatever its shape."""
    nbin: int

    @classmethod
    def of(cls, panel: FloatArray) -> "Spectra":
        """Whatever the panel's offsets, scale and rows' gains."""
        nbin = panel.shape[1]
        rows = harmonics_of(merge_rows(unit_panel(panel)), MAX_HARMONICS)
        weights = even_out(rows)
        nlive = max(int(np.count_nonzero(weights)), 1)
        profile, variance = scatter(rows, nlive)
        if nlive == 1:
            variance = np.maximum(variance, _lone_row_variance(profile, nbin))
        noise, rough_snr = to_unit_noise(rows, profile, variance)
        return cls(rows, weights, nlive, profile, noise, rough_snr, nbin)

    def shares(self, size: int) -> FloatArray:
        """Size x row: weights that spread the live rows evenly over `size` new ones."""
        return _shares((self.weights > 0).tobytes(), size)


class FoldSpectra(NamedTuple):
    """Both panels. One sub-band counts as none."""

    time: Spectra
    band: Spectra | None

    @classmethod
    def of(cls, fold: Candidate) -> "FoldSpectra":
        if fold.subbands is None or len(fold.subbands) == 1:
            return cls(Spectra.of(fold.subints), None)
        return cls(Spectra.of(fold.subints), Spectra.of(fold.subbands))


def harmonics_of(profiles: FloatArray, most: int) -> np.ndarray:
    """The first harmonics of single-precision rows, short of the Nyquist term: it has no phase."""
    nbin = profiles.shape[1]
    count = min(max((nbin - 1) // 2, 1), most)
    if nbin * count <= MATRIX_BINS**2 / 4:
        return (profiles @ fourier_matrix(nbin, count)).view(np.complex64)
    # The default norm would be computed in double precision, several times slower.
    return np.fft.rfft(profiles, norm="ortho")[:, 1 : count + 1].copy()


@lru_cache(maxsize=64)
def fourier_matrix(nbin: int, harmonics: int) -> FloatArray:
    """From bins to interleaved real and imaginary parts."""
    return advance(-np.arange(nbin) / nbin, harmonics).view(np.float32)


def phasors(turns: FloatArray) -> np.ndarray:
    """exp(2 pi i turns); single-precision sines are many times quicker than a complex exp."""
    angles = (turns - np.rint(turns)).astype(np.float32, copy=False) * np.float32(2 * np.pi)
    result = np.empty(angles.shape, np.complex64)
    result.real, result.imag = np.cos(angles), np.sin(angles)
    return result


def power(values: np.ndarray) -> FloatArray:
    return np.square(np.abs(values))


def combine(weights: FloatArray, rows: np.ndarray) -> np.ndarray:
    """`weights @ rows` for real weights and complex rows, without making the weights complex."""
    return (weights @ rows.view(np.float32)).view(np.complex64)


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
    merged = panel[:whole].reshape(-1, factor, *panel.shape[1:]).mean(axis=1)
    if whole == len(panel):
        return merged
    return np.concatenate([merged, panel[whole:].mean(axis=0, keepdims=True)])


@lru_cache(maxsize=256)
def _shares(live_rows: bytes, size: int) -> FloatArray:
    live = np.frombuffer(live_rows, bool).astype(np.float32)
    heights = live * (size / max(live.sum(), 1))
    ends = np.cumsum(heights)
    edges = np.arange(size, dtype=np.float32)[:, None]
    return np.maximum(np.minimum(ends, edges + 1) - np.maximum(ends - heights, edges), 0)


def _lone_row_variance(profile: np.ndarray, nbin: int) -> FloatArray:
    """With no scatter to go by: broad pulses spare most harmonics, and narrow ones most bins."""
    size = min(nbin, 2 * len(profile) + 2)
    bins = np.fft.irfft(np.concatenate([np.zeros(1, np.complex64), profile]), size)
    from_bins = size * np.square(SIGMA_PER_MAD * middle(np.abs(bins - middle(bins))))
    return np.minimum(middle(power(profile)) / np.float32(np.log(2)), 1.3 * from_bins)
