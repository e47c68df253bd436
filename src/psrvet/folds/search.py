"""The search for a pulse's track, from coarse to fine."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.folds.harmonics import FoldSpectra, combine, harmonics_of
from psrvet.folds.kernels.cubes import scrunched
from psrvet.folds.kernels.spectra import advance, matched_weights
from psrvet.folds.kernels.tracks import drift_strengths, summed_profile, trial_powers, whiten
from psrvet.folds.snr import snr_by_phase, templates
from psrvet.folds.tracks import SWEEP, Axes, Axis, even_times, time_basis

_HARMONICS = 16
_BANDS = 8
# Searched noise reaches this once in a thousand folds.
_SIGNIFICANT_SNR = 6.0
_LEAST_GAIN = 16
_LOUDEST_ROW = 2.5
_PRIOR = 0.7
_PROMISE = 4.5
_DRIFTING = 14
_CLEAR_SNR = 11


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


class Cells(NamedTuple):
    """A fold as its first harmonics in a few cells of time and frequency."""

    values: np.ndarray
    """Time x band x harmonic."""
    time: Axis
    lags: FloatArray
    """Each band's share of the dispersion sweep."""
    nbin: int

    def straightened(self, track: FloatArray) -> "Cells":
        turns = (self.time.basis @ track[:SWEEP])[:, None] + self.lags * track[SWEEP]
        return self._replace(values=self.values * advance(turns, self.values.shape[2]))

    def by_row(self) -> np.ndarray:
        """The values, with the bands in the place of time if they are all there is."""
        times, bands, harmonics = self.values.shape
        return self.values.reshape(bands, 1, harmonics) if times == 1 else self.values


def is_clear_and_straight(spectra: FoldSpectra) -> bool:
    """Whether a fold shows a pulse so well, in both panels, that only a fit can improve on it."""
    return all(
        panel.rough_snr > _CLEAR_SNR
        and not 3 <= len(panel.rows) < 8
        and (len(panel.rows) < 3 or _drifting_harmonic(panel.rows[:, None], 0.2) == 0)
        for panel in spectra
        if panel is not None
    )


def search_cube(cube: FloatArray, weights: FloatArray, axes: Axes) -> FloatArray:
    """The best track, or zeros where none is significantly better than the fold's own."""
    nsubint, nchan, nbin = cube.shape
    bands = min(_BANDS, nchan)
    profiles = scrunched(cube, weights, nsubint, bands).reshape(-1, nbin)
    values = harmonics_of(profiles, _HARMONICS).reshape(nsubint, bands, -1)
    groups = np.arange(nchan) * bands // nchan
    lags = np.bincount(groups, axes.band.places) / np.bincount(groups)
    return _find_track(Cells(values, axes.time, lags, nbin))


def search_panels(spectra: FoldSpectra, axes: Axes) -> FloatArray:
    """Without a cube, time and frequency are searched apart."""
    (time, band), nowhere = spectra, np.zeros(1, np.float32)
    rows = time.rows[:, None, :_HARMONICS].copy()
    track = _find_track(Cells(rows, axes.time.merged(), nowhere, time.nbin))
    if band is not None:
        rows, instant = band.rows[None, :, :_HARMONICS].copy(), Axis(nowhere, time_basis(nowhere))
        track += _find_track(Cells(rows, instant, axes.band.merged().places, band.nbin))
    return track


def _find_track(cells: Cells) -> FloatArray:
    times, bands, _ = cells.values.shape
    whiten(cells.by_row(), _LOUDEST_ROW)
    best, to_beat = np.zeros(4), 0.0

    def follow(first: Grid, *others: Grid, margin: float = 0) -> None:
        nonlocal best, to_beat
        track, is_promising = _best_trial(cells, first)
        if not is_promising:
            return
        for grid in others:
            track = track + _best_trial(cells.straightened(track), grid)[0]
        to_beat = to_beat or max(_significance(cells) ** 2 + _LEAST_GAIN, _SIGNIFICANT_SNR**2)
        found = _significance(cells.straightened(track)) ** 2
        if found > to_beat + margin:
            best, to_beat = track, found

    follow(_ONE_AXIS if 1 in (times, bands) else _NEAR, _FINE)
    if times >= 3:
        follow(_FAR, _MIDDLE, _FINE, margin=3)
    if times >= 16:
        peaks = _drifting_harmonic((cells.straightened(best) if best.any() else cells).values, 1.5)
        if peaks == 1:
            follow(_WIDE, _MIDDLE_WITH_JERK, _FINE, margin=2 * _LEAST_GAIN)
        elif peaks > 1:
            follow(_COMB._replace(peaks=peaks, step=_COMB.step / peaks), _FINE, margin=_LEAST_GAIN)
    return best


def _best_trial(cells: Cells, grid: Grid) -> tuple[FloatArray, bool]:
    """The best track, and whether it beats noise and the start by enough to follow it."""
    times, bands, harmonics = cells.values.shape
    tracks, prior, cosines, sines = _trials(grid, min(times, 48), min(bands, 3), harmonics)
    kept, rows, _ = cosines.shape
    shares = _shares(cells.time.places.tobytes(), rows)
    values = combine(shares, cells.values.reshape(times, -1)).reshape(rows, bands, harmonics)
    dedisperse = advance(tracks[:, 0, SWEEP:] * (grid.peaks * cells.lags), kept)
    powers = trial_powers(values, grid.peaks, dedisperse, cosines, sines)
    best = int((powers + prior).argmax())
    least = max(kept + 3 * kept**0.5 + _PROMISE, powers.item(powers.size // 2) + 3)
    return tracks[divmod(best, tracks.shape[1])], powers.item(best) > least


@lru_cache(maxsize=64)
def _trials(grid: Grid, times: int, bands: int, harmonics: int) -> tuple[FloatArray, ...]:
    """Sweep x trial: the tracks, and a log prior. Then the factors that sum rows along them."""
    # A track needs more rows than it has terms.
    reach = grid.sweeps * (bands >= 3), grid.slopes * (times >= 3), grid.curves * (times >= 6)
    axes = [np.arange(-steps, steps + 1) * grid.step for steps in (*reach, grid.jerks)]
    sweeps, slopes, curves, jerks = np.meshgrid(*axes, indexing="ij")
    # The cubic moves a pulse half as far as the others do.
    tracks = np.stack([slopes, curves, 2 * jerks, sweeps], axis=-1).reshape(len(sweeps), -1, 4)
    # Small errors are the likelier, so that noise far away does not beat a faint pulse near by.
    prior = -_PRIOR * np.log1p(np.square(tracks / grid.step).sum(axis=-1), dtype=np.float32)
    turns = time_basis(even_times(min(grid.rows, times))) @ tracks[0, :, :SWEEP].T
    factors = advance(turns * grid.peaks, min(grid.harmonics, harmonics // grid.peaks))
    factors = factors.transpose(2, 0, 1)
    return tracks, prior, factors.real.copy(), factors.imag.copy()


@lru_cache(maxsize=64)
def _shares(times: bytes, size: int) -> FloatArray:
    """Size x row: how each row is divided between the nearest two of `size` equal ones."""
    places = (np.frombuffer(times, np.float32).round(2) + 1) * (size / 2) - 0.5
    nearness = 1 - np.abs(np.clip(places, 0, size - 1) - np.arange(size, dtype=np.float32)[:, None])
    return np.clip(2 * nearness - 0.5, 0, 1)


def _significance(cells: Cells) -> float:
    """The S/N of the summed profile: that of one pulse or, less a penalty, of any shape."""
    profile, of_any_shape = summed_profile(cells.by_row())
    shapes = templates(cells.nbin, len(profile))[:7]
    filters = matched_weights(shapes, np.ones(len(profile), np.float32))
    return max(float(snr_by_phase(filters * profile, 64).max()), of_any_shape)


def _drifting_harmonic(cells: np.ndarray, least: float) -> int:
    """The harmonic that most clearly drifts from row to row, with `least` times its steady power.

    0 if there is none, and 1 for either of the first two.
    """
    strengths = drift_strengths(cells, _HARMONICS, least)
    if sum(strengths[:2]) > 1.3 * _DRIFTING:
        return 1
    return strengths.index(max(strengths)) + 1 if max(strengths) > _DRIFTING else 0
