"""The grids of trial tracks on which a pulse is searched for."""

from typing import NamedTuple

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.folds.harmonics import advance
from psrvet.folds.tracks import time_axis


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
    return np.vstack(np.hstack([waves.real, waves.imag]))


def bends_of(grid: Grid, times: int) -> FloatArray:
    """(Harmonic, sum or difference, pair of rows) x curve: the parts of what straightens those."""
    turns = np.outer([_basis(grid, times)[1]] * 2, _steps(grid, grid.curves * (times >= 6)))
    return np.vstack(np.moveaxis(advance(turns, grid.harmonics), 2, 0)).copy().view(np.float32)


def _steps(grid: Grid, most: int) -> FloatArray:
    return np.arange(-most, most + 1) * grid.step


def _basis(grid: Grid, times: int) -> FloatArray:
    """Term x the first half of the grid's rows."""
    rows = min(grid.rows, times)
    return time_axis(rows)[:3, : (rows + 1) // 2] * grid.peaks
