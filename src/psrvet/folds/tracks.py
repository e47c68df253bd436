"""The path of a misfolded pulse through time and frequency.

A track is four numbers in turns: slope, curve, jerk and sweep, as `Refinement` describes them.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from psrvet.candidate import Candidate, FloatArray
from psrvet.folds.harmonics import phasors
from psrvet.physics.dispersion import dispersion_delay

SLOPE, CURVE, JERK, SWEEP = range(4)
# Less this much of a straight line, the cubic is independent of the slope. Searches use it so.
LINE_IN_CUBIC = 0.6


class Axes(NamedTuple):
    """Where the rows of equally shaped folds lie. Each array is fold x row."""

    times: FloatArray
    """From -1 at the start to 1 at the end."""
    time_slips: FloatArray
    """Turns by which each row is known to be late."""
    lags: FloatArray
    """The share of the dispersion sweep, from 0.5 at the bottom of the band to -0.5 at the top."""
    band_slips: FloatArray
    delay_per_dm: FloatArray
    """Seconds behind the top of the band."""

    @classmethod
    def of(cls, folds: list[Candidate]) -> "Axes":
        freqs = np.array([(1.0,) if fold.freqs is None else fold.freqs for fold in folds])
        per_dm = dispersion_delay(1.0, freqs)
        lags = (per_dm / (per_dm[:, :1] + 1e-30) - 0.5).astype(np.float32)
        rows = len(folds[0].subints)
        seconds = np.tile(np.arange(rows, dtype=np.float64), (len(folds), 1))
        time_slips, band_slips = np.zeros(seconds.shape, np.float32), np.zeros_like(lags)
        for index, fold in enumerate(folds):
            if fold.cube and fold.cube.times is not None:
                seconds[index] = fold.cube.times
            if fold.cube and fold.cube.time_slips is not None:
                time_slips[index], band_slips[index] = fold.cube.time_slips, fold.cube.band_slips
        first, last = seconds[:, :1], seconds[:, -1:]
        times = (2 * seconds - first - last) * ((1 - 1 / rows) / (last - first + 1e-30))
        return cls(times.astype(np.float32), time_slips, lags, band_slips, per_dm)

    def subset(self, folds: Any) -> "Axes":
        return Axes(*(values[folds] for values in self))


@lru_cache(maxsize=256)
def even_times(rows: int) -> FloatArray:
    """The middles of equal rows, with the start at -1 and the end at 1."""
    return ((2 * np.arange(rows) + 1) / rows - 1).astype(np.float32)


def time_basis(times: FloatArray) -> FloatArray:
    """... x row x 3: turns of delay for each turn of slope, curve and jerk."""
    squares = times * times
    return np.stack([times / 2, squares - 1 / 3, times * (squares - LINE_IN_CUBIC)], axis=-1)


def delays(basis: FloatArray, terms: FloatArray) -> FloatArray:
    """Fold x row, from fold x row x term and fold x term."""
    return (basis @ terms[..., None].astype(np.float32))[..., 0]


def advance(turns: FloatArray, harmonics: int) -> np.ndarray:
    """... x harmonic (from 1): the factors that move a profile earlier by these turns."""
    return phasors(turns[..., None] * np.arange(1, harmonics + 1, dtype=np.float32))


def advanced(profiles: FloatArray, turns: FloatArray) -> FloatArray:
    """Profiles (last axis) moved earlier by any fraction of a bin, without their baselines."""
    nbin = profiles.shape[-1]
    spectra = np.fft.rfft(profiles - profiles[..., :1], norm="ortho")
    spectra[..., 0] = 0
    spectra[..., 1:] *= advance(turns, nbin // 2)
    return np.fft.irfft(spectra, nbin, norm="ortho")


@lru_cache(maxsize=64)
def fourier_matrix(nbin: int, harmonics: int) -> FloatArray:
    """From bins to interleaved real and imaginary parts: quicker than an FFT for a few."""
    return advance(-np.arange(nbin) / nbin, harmonics).view(np.float32)
