"""The path of a misfolded pulse through time and frequency, and the grids that it is sought on.

A track is four numbers in turns: slope, curve, jerk and sweep, as `Refinement` describes them.
They are the fold's errors in F0, F1, F2 and DM. An axis has a column for each row of a panel: its
turns of delay for a turn of each term, and last its slip, by which it is known to be late.
"""

from typing import NamedTuple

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


class Grid(NamedTuple):
    """Trial tracks in steps to either side of a start, judged by their first harmonics."""

    harmonics: int
    rows: int
    step: float
    slopes: int
    curves: int
    jerks: int
    sweeps: int
    peaks: int = 1
    """Only every such harmonic counts, as in a fold at a multiple of the period."""


_MIDDLE = Grid(harmonics=5, rows=32, step=0.08, slopes=2, curves=2, jerks=0, sweeps=3)
_FINE = Grid(harmonics=14, rows=32, step=0.035, slopes=2, curves=2, jerks=0, sweeps=2)
# Each search goes from coarse to fine. Small errors are the likelier, so they get more harmonics.
NEAR = Grid(harmonics=6, rows=16, step=0.1, slopes=10, curves=5, jerks=0, sweeps=3), _FINE
FAR = Grid(harmonics=3, rows=16, step=0.2, slopes=10, curves=5, jerks=0, sweeps=2), _MIDDLE, _FINE
ONE_AXIS = Grid(harmonics=8, rows=32, step=0.08, slopes=14, curves=7, jerks=0, sweeps=7), _FINE
# For a bright track that none of those straightens, such as a tight binary's.
_WIDE = Grid(harmonics=2, rows=48, step=0.3, slopes=30, curves=13, jerks=3, sweeps=0)
WIDE = _WIDE, _MIDDLE._replace(rows=48, jerks=2, sweeps=6), _FINE


def comb(peaks: int) -> tuple[Grid, Grid]:
    return Grid(1, 48, 0.5 / peaks, slopes=16, curves=8, jerks=0, sweeps=6, peaks=peaks), _FINE


def tracks_of(grid: Grid, times: int) -> FloatArray:
    """Those without a curve. The first is straight, and none is another's opposite."""
    # A track needs more rows than it has terms. The cubic moves a pulse half as far as the others.
    slopes, jerks = _steps(grid, grid.slopes * (times >= 3)), 2 * _steps(grid, grid.jerks)
    tracks = np.array([(slope, 0, jerk) for slope in slopes for jerk in jerks])
    return tracks[len(tracks) // 2 :]


def waves_of(grid: Grid, times: int) -> FloatArray:
    """(Harmonic, cosine or sine, track) x pair of rows: the weights that sum those along it."""
    waves = np.moveaxis(advance(tracks_of(grid, times) @ _basis(grid, times), grid.harmonics), 2, 0)
    return np.hstack([waves.real, waves.imag]).reshape(-1, waves.shape[2])


def bends_of(grid: Grid, times: int) -> FloatArray:
    """(Harmonic, sum or difference, pair of rows) x curve: the parts of what straightens those."""
    turns = np.outer([_basis(grid, times)[1]] * 2, _steps(grid, grid.curves * (times >= 6)))
    factors = np.moveaxis(advance(turns, grid.harmonics), 2, 0).copy()
    return factors.reshape(-1, turns.shape[1]).view(np.float32)


def _steps(grid: Grid, most: int) -> FloatArray:
    return np.arange(-most, most + 1) * grid.step


def _basis(grid: Grid, times: int) -> FloatArray:
    """Term x the first half of the grid's rows."""
    rows = min(grid.rows, times)
    return time_axis(rows)[:3, : (rows + 1) // 2] * grid.peaks
