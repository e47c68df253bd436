"""The search for a pulse's track, from coarse to fine."""

from cython.cimports.libc.math import sqrt

from psrvet.folds.snr import templates
from psrvet.folds.tracks import FAR, NEAR, ONE_AXIS, WIDE, comb

from .arrays import SWEEP, Matrix, Vector
from .cells import Cells, cells_of, straightened
from .cubes import Profiles
from .fourier import harmonics_of
from .memory import as_rows, table, vector, zeros
from .spectra import Spectra, merged
from .sums import dot, highest, largest, total

_SEARCHED_HARMONICS, _SEARCHED_BANDS = 16, 8
# Searched noise reaches this once in a thousand folds.
_SIGNIFICANT_SNR = 6.0
_LEAST_GAIN = 16.0
_PROMISE = 4.5
_DRIFTING = 14.0
_CLEAR_SNR = 11.0


def is_clear_and_straight(panel: Spectra) -> bool:
    """Whether a panel shows a pulse so well that only a fit can improve on it."""
    nrow = len(panel.rows)
    if not panel.rough_snr > _CLEAR_SNR or 3 <= nrow < 8:
        return False
    cells = cells_of(panel.rows[:, :_SEARCHED_HARMONICS], zeros(4, nrow), zeros(4, 1))
    return nrow < 3 or _drifting_harmonic(cells, 0.2) == 0


def search_cube(cube: Profiles, time: Matrix, band: Matrix) -> Vector:
    """The best track, or zeros where none is significantly better than the fold's own."""
    nchan, nband = band.shape[1], min(_SEARCHED_BANDS, band.shape[1])
    count = min(max((cube.nbin - 1) // 2, 1), _SEARCHED_HARMONICS)
    sums = cube.scrunched(time.shape[1], nband, 2 * count if cube.in_harmonics else cube.nbin)
    values = as_rows(sums) if cube.in_harmonics else harmonics_of(sums, count)
    bands, sizes = zeros(4, nband), vector(nband)
    for channel in range(nchan):
        group = channel * nband // nchan
        sizes[group] += 1
        bands[SWEEP, group] += (band[SWEEP, channel] - bands[SWEEP, group]) / sizes[group]
    return Search(cells_of(values, time, bands), cube.nbin).best


def search_panels(subints: Spectra, subbands: Spectra | None, time: Matrix, band: Matrix) -> Vector:
    """Without a cube, time and frequency are searched apart."""
    cells = cells_of(subints.rows[:, :_SEARCHED_HARMONICS], merged(time), zeros(4, 1))
    track = Search(cells, subints.nbin).best
    if subbands is not None:
        cells = cells_of(subbands.rows[:, :_SEARCHED_HARMONICS], zeros(4, 1), merged(band))
        track[SWEEP] = Search(cells, subbands.nbin).best[SWEEP]
    return track


class Search:
    """`to_beat` is the squared S/N that a track needs to become the `best`."""

    cells: Cells
    nbin: int
    best: Vector
    to_beat: float

    def __init__(self, cells: Cells, nbin: int) -> None:
        cells.whiten()
        self.cells, self.nbin, self.best, self.to_beat = cells, nbin, vector(4), 0
        self._follow(ONE_AXIS if min(cells.ntime, cells.nband) == 1 else NEAR, 0)
        if cells.ntime >= 3:
            self._follow(FAR, 3)
        if cells.ntime >= 16:
            cells = straightened(cells, self.best) if dot(self.best, self.best) else cells
            if (peaks := _drifting_harmonic(cells, 1.5)) == 1:
                self._follow(WIDE, 2 * _LEAST_GAIN)
            elif peaks:
                self._follow(comb(peaks), _LEAST_GAIN)

    def _follow(self, grids: tuple, margin: float) -> None:
        """Search each grid round the last one's best, if the first beats noise and the start."""
        cells, track, size = self.cells, vector(4), self.cells.values.shape[1]
        found, at_start = cells.add_best_trial(track, grids[0])
        harmonics: float = min(grids[0].harmonics, size)
        if not found > max(harmonics + 3 * sqrt(harmonics) + _PROMISE, at_start + 3):
            return
        for grid in grids[1:]:
            straightened(cells, track).add_best_trial(track, grid)
        shapes: Matrix = table((templates, self.nbin, size))[:7]
        if not self.to_beat:
            self.to_beat = max(cells.snr(shapes) ** 2 + _LEAST_GAIN, _SIGNIFICANT_SNR**2)
        if (found := straightened(cells, track).snr(shapes) ** 2) > self.to_beat + margin:
            self.best, self.to_beat = track, found


def _drifting_harmonic(cells: Cells, least: float) -> int:
    """The harmonic that most clearly drifts from row to row, with `least` times its steady power.

    0 if there is none, and 1 for either of the first two.
    """
    strengths = cells.drift_strengths(least)
    if total(strengths[:2]) > 1.3 * _DRIFTING:
        return 1
    return highest(strengths) + 1 if largest(strengths) > _DRIFTING else 0
