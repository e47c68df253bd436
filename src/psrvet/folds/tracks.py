"""The path of a misfolded pulse through time and frequency.

A track is four numbers in turns: slope, curve, jerk and sweep, as `Refinement` describes them.
They are the fold's errors in F0, F1, F2 and DM.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from psrvet.candidate import Candidate, FloatArray
from psrvet.folds.harmonics import MAX_ROWS, merge_rows
from psrvet.folds.kernels.spectra import advance
from psrvet.physics.dispersion import dispersion_delay

SLOPE, CURVE, JERK, SWEEP = range(4)
# Less this much of a straight line, the cubic is independent of the slope. Searches use it so.
LINE_IN_CUBIC = 0.6


class Axis(NamedTuple):
    """Where a panel's rows lie."""

    places: FloatArray
    """In time, from -1 at the start to 1 at the end. In frequency, the share of the dispersion
    sweep, from 0.5 at the bottom of the band to -0.5 at the top."""
    basis: FloatArray
    """Row x term: turns of delay for each turn of slope, curve and jerk, or of sweep."""
    slips: FloatArray | None = None
    """Turns by which each row is known to be late."""

    def delays(self, terms: FloatArray) -> FloatArray:
        """Turns by which each row is late on this track, slips included."""
        return self.basis @ terms if self.slips is None else self.basis @ terms + self.slips

    def merged(self) -> "Axis":
        """Of the rows of the panel's `Spectra`."""
        if len(self.places) <= MAX_ROWS:
            return self
        slips = None if self.slips is None else merge_rows(self.slips)
        return Axis(merge_rows(self.places), merge_rows(self.basis), slips)


class Axes(NamedTuple):
    time: Axis
    band: Axis
    delay_per_dm: FloatArray
    """Seconds behind the top of the band."""

    @classmethod
    def of(cls, fold: Candidate) -> "Axes":
        _, _, seconds, time_slips, band_slips = fold.cube or (None,) * 5
        time = _time_axis(len(fold.subints), None if seconds is None else seconds.tobytes())
        lags, delay_per_dm = dispersion_of(fold)
        return cls(Axis(*time, time_slips), Axis(lags, lags[:, None], band_slips), delay_per_dm)

    def slipped(self, in_time: FloatArray | None, in_band: FloatArray | None) -> "Axes":
        time, band = self.time._replace(slips=in_time), self.band._replace(slips=in_band)
        return Axes(time, band, self.delay_per_dm)


def dispersion_of(fold: Candidate) -> tuple[FloatArray, FloatArray]:
    """Each sub-band's `Axis.places`, and its seconds of delay for each unit of DM."""
    return _dispersion((np.ones(1) if fold.freqs is None else fold.freqs).tobytes())


# The folds of a beam share their axes.
@lru_cache(maxsize=64)
def _dispersion(freqs: bytes) -> tuple[FloatArray, FloatArray]:
    delays = dispersion_delay(1.0, np.frombuffer(freqs))
    return (delays / (delays[0] + 1e-30) - 0.5).astype(np.float32), delays


@lru_cache(maxsize=64)
def _time_axis(rows: int, middles: bytes | None) -> tuple[FloatArray, FloatArray]:
    seconds = np.arange(float(rows)) if middles is None else np.frombuffer(middles)
    first, last = seconds[0], seconds[-1]
    times = (2 * seconds - first - last) * ((1 - 1 / rows) / (last - first + 1e-30))
    return times.astype(np.float32), time_basis(times.astype(np.float32))


@lru_cache(maxsize=256)
def even_times(rows: int) -> FloatArray:
    """The middles of equal rows, with the start at -1 and the end at 1."""
    return ((2 * np.arange(rows) + 1) / rows - 1).astype(np.float32)


def time_basis(times: FloatArray) -> FloatArray:
    squares = times * times
    return np.stack([times / 2, squares - 1 / 3, times * (squares - LINE_IN_CUBIC)], axis=-1)


def advanced(profiles: FloatArray, turns: FloatArray, *, keep_nyquist: bool = False) -> FloatArray:
    """Profiles (last axis) moved earlier by any fraction of a bin, without their baselines."""
    nbin = profiles.shape[-1]
    moved = (nbin - keep_nyquist) // 2
    spectra = np.fft.rfft(profiles - profiles[..., :1], norm="ortho")
    spectra[..., 0] = 0
    spectra[..., 1 : moved + 1] *= advance(turns, moved)
    return np.fft.irfft(spectra, nbin, norm="ortho")
