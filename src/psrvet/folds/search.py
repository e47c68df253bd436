"""The search for a pulse's track, from coarse to fine."""

from functools import lru_cache
from operator import add
from typing import Any, NamedTuple

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.folds.harmonics import advance, harmonics_of
from psrvet.folds.kernels.cells import Cells, time_basis
from psrvet.folds.kernels.cubes import scrunched
from psrvet.folds.kernels.spectra import Spectra
from psrvet.folds.snr import templates
from psrvet.folds.tracks import CURVE, SWEEP, Axis, Track, even_times

_HARMONICS = 16
_BANDS = 8
# Searched noise reaches this once in a thousand folds.
_SIGNIFICANT_SNR = 6.0
_LEAST_GAIN = 16
_PROMISE = 4.5
_DRIFTING = 14
_CLEAR_SNR = 11
_ONE_ROW = even_times(1)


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


# Small errors are the likelier, so they are searched with more harmonics than the whole reach.
_NEAR = Grid(harmonics=6, rows=16, step=0.1, slopes=10, curves=5, jerks=0, sweeps=3)
_FAR = Grid(harmonics=3, rows=16, step=0.2, slopes=10, curves=5, jerks=0, sweeps=2)
_ONE_AXIS = Grid(harmonics=8, rows=32, step=0.08, slopes=14, curves=7, jerks=0, sweeps=7)
# For a bright track that none of those straightens, such as a tight binary's.
_WIDE = Grid(harmonics=2, rows=48, step=0.3, slopes=30, curves=13, jerks=3, sweeps=0)
_COMB = Grid(harmonics=1, rows=48, step=0.5, slopes=16, curves=8, jerks=0, sweeps=6)
_MIDDLE = Grid(harmonics=5, rows=32, step=0.08, slopes=2, curves=2, jerks=0, sweeps=3)
_MIDDLE_WITH_JERK = _MIDDLE._replace(rows=48, jerks=2, sweeps=6)
_FINE = Grid(harmonics=14, rows=32, step=0.035, slopes=2, curves=2, jerks=0, sweeps=2)


def is_clear_and_straight(panel: Spectra) -> bool:
    """Whether a panel shows a pulse so well that only a fit can improve on it."""
    rows = panel.nrow
    if not panel.rough_snr > _CLEAR_SNR or 3 <= rows < 8:
        return False
    cells = Cells(panel.values[:, None, :_HARMONICS].copy(), _ONE_ROW, _ONE_ROW)
    return rows < 3 or _drifting_harmonic(cells, 0.2) == 0


def search_cube(cube: FloatArray, weights: FloatArray, time: Axis, band: Axis) -> Track:
    """The best track, or zeros where none is significantly better than the fold's own."""
    nsubint, nchan, nbin = cube.shape
    bands = min(_BANDS, nchan)
    profiles = scrunched(cube, weights, nsubint, bands).reshape(-1, nbin)
    values = harmonics_of(profiles, _HARMONICS).reshape(nsubint, bands, -1)
    lags = _averaging(nchan, bands).dot(band.places)
    return _Search(values, time.places, lags, nbin).best_track()


@lru_cache(maxsize=64)
def _averaging(nchan: int, bands: int) -> FloatArray:
    groups = np.arange(nchan) * bands // nchan == np.arange(bands)[:, None]
    return (groups / groups.sum(axis=1, keepdims=True)).astype(np.float32)


def search_panels(subints: Spectra, subbands: Spectra | None, time: Axis, band: Axis) -> Track:
    """Without a cube, time and frequency are searched apart."""
    rows = subints.values[:, None, :_HARMONICS].copy()
    track = _Search(rows, time.merged().places, _ONE_ROW, subints.nbin).best_track()
    if subbands is not None:
        rows = subbands.values[None, :, :_HARMONICS].copy()
        in_band = _Search(rows, _ONE_ROW, band.merged().places, subbands.nbin).best_track()
        track[SWEEP] = in_band[SWEEP]
    return track


class _Search:
    def __init__(self, values: np.ndarray, times: FloatArray, lags: FloatArray, nbin: int) -> None:
        self.cells = Cells(values, times, lags)
        self.cells.whiten()
        self.shape, self.nbin = values.shape, nbin
        self.best: Track = [0.0] * 4
        self.to_beat = 0.0

    def best_track(self) -> Track:
        times, bands, _ = self.shape
        self._follow(_ONE_AXIS if 1 in (times, bands) else _NEAR, _FINE)
        if times >= 3:
            self._follow(_FAR, _MIDDLE, _FINE, margin=3)
        if times >= 16:
            cells = self.cells.straightened(self.best) if any(self.best) else self.cells
            if (peaks := _drifting_harmonic(cells, 1.5)) == 1:
                self._follow(_WIDE, _MIDDLE_WITH_JERK, _FINE, margin=2 * _LEAST_GAIN)
            elif peaks:
                comb = _COMB._replace(peaks=peaks, step=_COMB.step / peaks)
                self._follow(comb, _FINE, margin=_LEAST_GAIN)
        return self.best

    def _follow(self, first: Grid, *finer: Grid, margin: float = 0) -> None:
        track, is_promising = self._best_trial(self.cells, first)
        if not is_promising:
            return
        for grid in finer:
            step, _ = self._best_trial(self.cells.straightened(track), grid)
            track = list(map(add, track, step))
        shapes = templates(self.nbin, self.shape[2])[:7]
        if not self.to_beat:
            self.to_beat = max(self.cells.snr(shapes) ** 2 + _LEAST_GAIN, _SIGNIFICANT_SNR**2)
        if (found := self.cells.straightened(track).snr(shapes) ** 2) > self.to_beat + margin:
            self.best, self.to_beat = track, found

    def _best_trial(self, cells: Cells, grid: Grid) -> tuple[Track, bool]:
        """The best track, and whether it beats noise and the start by enough to follow it."""
        trials, least = _trials(grid, *self.shape)
        track, found, at_start = cells.best_trial(*trials)
        return track, found > max(least, at_start + 3)


@lru_cache(maxsize=128)
def _trials(grid: Grid, times: int, bands: int, harmonics: int) -> tuple[tuple[Any, ...], float]:
    """The arguments of `best_trial`, and the power that is promising."""
    kept, rows = min(grid.harmonics, harmonics // grid.peaks), min(grid.rows, times)
    # A track needs more rows than it has terms.
    reach = grid.slopes * (times >= 3), grid.curves * (times >= 6), grid.jerks
    slopes, curves, jerks = (np.arange(-most, most + 1) * grid.step for most in reach)
    # The cubic moves a pulse half as far as the others do.
    tracks = np.array([(slope, 0, 2 * jerk) for slope in slopes for jerk in jerks], np.float32)
    tracks, basis = tracks[len(tracks) // 2 :], time_basis(even_times(rows)) * grid.peaks
    waves = advance(basis @ tracks.T, kept).transpose(2, 0, 1).copy().view(np.float32)
    bends = advance(np.outer(basis[:, CURVE], curves), kept).transpose(2, 0, 1).copy()
    trials = tracks, waves.mT.copy(), bends, grid.sweeps * (bands >= 3), grid.step, grid.peaks
    return trials, kept + 3 * kept**0.5 + _PROMISE


def _drifting_harmonic(cells: Cells, least: float) -> int:
    """The harmonic that most clearly drifts from row to row, with `least` times its steady power.

    0 if there is none, and 1 for either of the first two.
    """
    strengths = cells.drift_strengths(least)
    if sum(strengths[:2]) > 1.3 * _DRIFTING:
        return 1
    return strengths.index(max(strengths)) + 1 if max(strengths) > _DRIFTING else 0
