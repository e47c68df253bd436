"""The path of a misfolded pulse through time and frequency.

A track is four numbers in turns: slope, curve, jerk and sweep, as `Refinement` describes them.
They are the fold's errors in F0, F1, F2 and DM.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from psrvet.candidate import Candidate, FloatArray
from psrvet.folds.harmonics import MAX_ROWS, merge_rows
from psrvet.folds.kernels.arrays import advance_spectra
from psrvet.folds.kernels.cells import time_basis
from psrvet.physics.dispersion import dispersion_delay, sweep_per_dm

SLOPE, CURVE, JERK, SWEEP = range(4)
Track = list[float]


class Axis(NamedTuple):
    """Where a panel's rows lie."""

    places: FloatArray
    """In time, from -1 at the start to 1 at the end. In frequency, the share of the dispersion
    sweep, from 0.5 at the bottom of the band to -0.5 at the top."""
    basis: FloatArray
    """Row x term: turns of delay for each turn of slope, curve and jerk, or of sweep."""
    slips: FloatArray
    """Turns by which each row is known to be late."""

    @classmethod
    def in_time(cls, fold: Candidate) -> "Axis":
        _, _, seconds, slips, _ = fold.cube or (None,) * 5
        known = b"" if seconds is None else seconds.astype(np.float64, copy=False).tobytes()
        axis = _time_axis(len(fold.subints), known)
        return axis if slips is None else axis.late_by(slips)

    @classmethod
    def in_band(cls, fold: Candidate) -> "Axis":
        axis = _band_axis((np.ones(1) if fold.freqs is None else fold.freqs).tobytes())
        slips = fold.cube and fold.cube.band_slips
        return axis if slips is None else axis.late_by(slips)

    def delays(self, terms: Track) -> FloatArray:
        """Turns by which each row is late on this track, slips included."""
        return self.basis.dot(np.array(terms, np.float32)) + self.slips

    def late_by(self, slips: FloatArray) -> "Axis":
        return Axis(self.places, self.basis, slips.astype(np.float32))

    def merged(self) -> "Axis":
        """Of the rows of the panel's `Spectra`."""
        return self if len(self.places) <= MAX_ROWS else Axis(*map(merge_rows, self))


def delay_per_dm(fold: Candidate) -> float:
    """Seconds across the band."""
    return 0.0 if fold.freqs is None else sweep_per_dm(fold.freqs.item(0), fold.freqs.item(-1))


# The folds of a beam share their axes.
@lru_cache(maxsize=64)
def _time_axis(rows: int, middles: bytes) -> Axis:
    times, seconds = even_times(rows), np.frombuffer(middles)
    if middles and rows > 1:
        first, last = seconds.item(0), seconds.item(-1)
        times = (seconds - (first + last) / 2) * ((2 - 2 / rows) / (last - first))
    times = times.astype(np.float32)
    return Axis(times, time_basis(times), 0 * times)


@lru_cache(maxsize=64)
def _band_axis(freqs: bytes) -> Axis:
    delays = dispersion_delay(1.0, np.frombuffer(freqs))
    lags = (delays / (delays[0] + 1e-30) - 0.5).astype(np.float32)
    return Axis(lags, lags.reshape(-1, 1), np.zeros_like(lags))


@lru_cache(maxsize=256)
def even_times(rows: int) -> FloatArray:
    """The middles of equal rows, with the start at -1 and the end at 1."""
    return ((2 * np.arange(rows) + 1) / rows - 1).astype(np.float32)


def advanced(profiles: FloatArray, turns: FloatArray, *, keep_nyquist: bool = False) -> FloatArray:
    """Profiles (last axis) each moved earlier by its turns. No baseline may dwarf the noise."""
    nbin = profiles.shape[-1]
    spectra = np.fft.rfft(np.ascontiguousarray(profiles).reshape(-1, nbin), norm="ortho")
    turns = turns + np.zeros(profiles.shape[:-1])
    advance_spectra(spectra, turns.ravel(), (nbin - keep_nyquist) // 2)
    return np.fft.irfft(spectra, nbin, norm="ortho").reshape(profiles.shape)
