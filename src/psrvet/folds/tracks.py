"""The path of a misfolded pulse through time and frequency.

A track is four numbers in turns: slope, curve, jerk and sweep, as `Refinement` describes them.
They are the fold's errors in F0, F1, F2 and DM. An axis has a column for each row of a panel: its
turns of delay for a turn of each term, and last its slip, by which it is known to be late.
"""

import numpy as np

from psrvet.candidate import Candidate, FloatArray
from psrvet.folds.harmonics import advance
from psrvet.physics.dispersion import dispersion_delay, sweep_per_dm

LINE_IN_CUBIC = 0.6
"""Less this much of a straight line, the cubic is independent of the slope."""


def key_of(values: FloatArray | None) -> bytes:
    """The folds of a beam share their axes, which are kept by their times or frequencies."""
    return b"" if values is None else values.astype(np.float64, copy=False).tobytes()


def time_axis(rows: int, seconds_key: bytes = b"") -> FloatArray:
    times, seconds = even_times(rows).astype(np.float64), np.frombuffer(seconds_key)
    if len(seconds) == rows > 1:
        first, last = seconds[[0, -1]]
        times = (seconds - (first + last) / 2) * ((2 - 2 / rows) / (last - first))
    cubic = times * (times**2 - LINE_IN_CUBIC)
    return np.array([times / 2, times**2 - 1 / 3, cubic, 0 * times, 0 * times])


def band_axis(freqs_key: bytes) -> FloatArray:
    """A sweep delays the bottom of the band by half a turn, and the top by minus a half."""
    delays = dispersion_delay(1.0, np.frombuffer(freqs_key) if freqs_key else np.ones(1))
    return np.outer([0, 0, 0, 1, 0], delays / (delays[0] + 1e-30) - 0.5)


def delay_per_dm(fold: Candidate) -> float:
    """Seconds across the band."""
    return 0.0 if fold.freqs is None else sweep_per_dm(fold.freqs.item(0), fold.freqs.item(-1))


def even_times(rows: int) -> FloatArray:
    """The middles of equal rows, with the start at -1 and the end at 1."""
    return ((2 * np.arange(rows) + 1) / rows - 1).astype(np.float32)


def advanced(profiles: FloatArray, turns: FloatArray) -> FloatArray:
    """Profiles (last axis) without their baselines, each moved earlier by its turns."""
    spectra = np.fft.rfft(profiles, norm="ortho")
    spectra[..., 0] = 0
    spectra[..., 1:] *= advance(turns, spectra.shape[-1] - 1)
    return np.fft.irfft(spectra, profiles.shape[-1], norm="ortho")
