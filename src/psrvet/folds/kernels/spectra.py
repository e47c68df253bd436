"""A panel's rows as Fourier harmonics in units of their noise."""

import cython
import numpy as np
from cython.cimports.libc.math import exp, fabs, log, sqrt

from psrvet.folds.harmonics import lone_row_variance, merge_rows
from psrvet.folds.snr import trial_phases

from .arrays import Matrix, Rows, Single, Vector
from .fourier import about_mean, advanced, energies, harmonics_of, powers_of, profiles_of, summed
from .matrices import in_groups, scaled
from .memory import as_parts, as_rows, blank, vector
from .sums import clip, count_above, largest, live_quantile, median, plus, ranked, smoothed

_MAX_ROWS, _MAX_HARMONICS, _BROAD_HARMONICS = 64, 256, 12
# A row this far below the typical one holds only the rounding ripple of a zapped constant.
_DEAD_LEVEL = 1e-4
# Neighbouring harmonics count as this many rows towards a harmonic's noise.
_NEIGHBOUR_ROWS = 12.0


class Spectra:
    """A panel, whatever its offsets, scale and rows' gains. Its harmonics are `raw` times `size`.

    A typical harmonic's noise is 1 in each of the `nlive` live `rows`; the dead are zero. `weights`
    are what evened the rows out. `profile` is their sum, with the noise of one row, `noise` each
    harmonic's scatter between rows, and `strengths` the profile's powers over the noise's.
    `rough_snr` holds for a profile of any shape. A pulse is looked for at so many `phases`.
    """

    rough_snr = cython.declare(cython.double, visibility="readonly")
    raw: Rows
    size: float
    nbin: int
    phases: int
    rows: Rows
    weights: Vector
    nlive: int
    profile: Rows
    noise: Vector
    strengths: Vector

    def __init__(self, panel: object, may_advance: bool = False) -> None:
        unit: Matrix = self.in_units(np.ascontiguousarray(panel, np.float64))
        if len(unit) > _MAX_ROWS and not may_advance:
            unit = merge_rows(np.asarray(unit))  # Which spares most of the transform.
        self.nbin, self.phases = unit.shape[1], trial_phases(unit.shape[1])
        self.raw = harmonics_of(unit, self.nbin // 2)
        self._measure()

    def advance(self, turns: Vector) -> object:
        """Move each of the panel's rows earlier by its turns. Returns it, without its baselines."""
        self.raw = advanced(self.raw, turns)
        self._measure()
        return np.multiply(profiles_of(as_parts(self.raw), self.nbin), self.size, dtype=np.float64)

    def _measure(self) -> None:
        count = min(max((self.nbin - 1) // 2, 1), _MAX_HARMONICS)
        parts: Matrix = as_parts(self.raw[:, :count])
        if len(parts) > _MAX_ROWS:
            parts = merge_rows(np.asarray(parts))
        rows = as_rows(parts)
        self.weights = row_weights(_levels(powers_of(rows)), count)
        self.nlive = max(count_above(self.weights, 0), 1)
        variance = self._variance(as_rows(scaled(parts, self.weights)))
        typical = median(variance)
        self.rows = as_rows(scaled(parts, plus(self.weights, 0, 1 / sqrt(typical))))
        self.profile = summed(self.rows, sqrt(self.nlive))
        self.noise, self.strengths, self.rough_snr = vector(count), powers_of(self.profile)[0], 0
        excess: float = 0
        for harmonic in range(count):
            # Harmonics far quieter than the rest hold interpolation artefacts rather than sky.
            self.noise[harmonic] = sqrt(max(variance[harmonic] / typical, 0.1))
            self.strengths[harmonic] /= self.noise[harmonic] ** 2
            excess += self.strengths[harmonic] - 1.3
            self.rough_snr = max(self.rough_snr, sqrt(2 * max(excess, 0)))

    def in_units(self, panel: cython.const[cython.double][:, ::1]) -> Matrix:
        # Baselines can dwarf the signal, so go before precision is dropped. A power of two keeps
        # the differences exact, and their sum from overflowing.
        unit, small, size = blank(len(panel), panel.shape[1]), 1.0 / 65536 / 65536, 1e-300
        for row in range(len(panel)):
            for phase in range(panel.shape[1]):
                size += fabs(panel[row, phase] * small - panel[row, 0] * small)
        scale: float = len(panel) * panel.shape[1] / size
        for row in range(len(panel)):
            first: float = panel[row, 0] * small
            for phase in range(panel.shape[1]):
                unit[row, phase] = (panel[row, phase] * small - first) * scale
        self.size = 1 / scale / small
        return unit

    def _variance(self, rows: Rows) -> Vector:
        """Each harmonic's variance between these rows, steadied by that of its neighbours."""
        variance, profile = in_groups(powers_of(rows), 1)[0], summed(rows, sqrt(self.nlive))
        steady, logs = powers_of(profile)[0], vector(len(variance))
        freedom: float = max(self.nlive - 1, 1)
        alone: float = lone_row_variance(as_parts(profile), self.nbin) if self.nlive == 1 else 0
        for harmonic in range(len(variance)):
            scatter: float = (variance[harmonic] - steady[harmonic]) / freedom
            # The floor is where single precision ends; it keeps noiseless folds finite.
            variance[harmonic] = max(scatter, alone, 1e-5 * variance[harmonic] / self.nlive + 1e-8)
            logs[harmonic] = log(variance[harmonic])
        for harmonic in range(len(variance) if self.nlive > 1 else 0):
            # The last term undoes the downward bias of a geometric mean.
            neighbours = exp(smoothed(logs, harmonic) + 1 / (3 * freedom))
            pooled: float = freedom * variance[harmonic] + _NEIGHBOUR_ROWS * neighbours
            variance[harmonic] = pooled / (freedom + _NEIGHBOUR_ROWS)
        return variance

    def loudness(self, quantile: float) -> float:
        """The loudest row's level over that of the live row at this quantile, loudest first."""
        usual = live_quantile(self.weights, quantile if len(self.rows) >= 4 else 0)
        return usual / (live_quantile(self.weights, 0) + 1e-30)

    def broadly(self) -> float:
        """The most power that a row has beside the mean in the first harmonics, over the usual."""
        powers = energies(about_mean(self.rows[:, :_BROAD_HARMONICS]))
        return largest(powers) / (median(powers) + 1e-30)


def spectra_of(subints: object, subbands: object, may_advance: bool) -> tuple:
    """Of both panels. One sub-band counts as none."""
    has_band: bool = subbands is not None and len(subbands) > 1
    return Spectra(subints, may_advance), Spectra(subbands, may_advance) if has_band else None


@cython.ccall
def unit_panel(panel: object) -> object:
    """In single precision, with values of about 1. A constant row is exactly zero."""
    spectra: Spectra = Spectra.__new__(Spectra)
    return np.array(spectra.in_units(np.ascontiguousarray(panel, np.float64)))


def merged(axis: Matrix) -> Matrix:
    """For the rows that a `Spectra` has."""
    if axis.shape[1] <= _MAX_ROWS:
        return axis
    return merge_rows(np.transpose(axis)).T.copy()


def variance_across(rows: Rows, profile: Rows, nlive: int) -> Vector:
    """The rows' variance across each harmonic's phase, which flickering does not raise."""
    squares, variance, steady = vector(rows.shape[1]), vector(rows.shape[1]), powers_of(profile)[0]
    for row in range(len(rows)):
        for harmonic in range(len(squares)):
            across: Single = (rows[row, harmonic] * profile[0, harmonic].conjugate()).imag
            squares[harmonic] += across * across
    for harmonic in range(len(squares)):
        squares[harmonic] /= max(nlive - 1, 1) * steady[harmonic] + 1e-30
    for harmonic in range(len(squares)):
        variance[harmonic] = smoothed(squares, harmonic) + 1e-8
    return variance


def _levels(powers: Matrix) -> Vector:
    levels = vector(len(powers))
    for row in range(len(powers)):
        level: Single = 0
        for harmonic in range(powers.shape[1]):
            level += cython.cast(Single, sqrt(powers[row, harmonic]))
        levels[row] = level / powers.shape[1]
    return levels


@cython.ccall
def row_weights(levels: Vector, harmonics: int) -> Vector:
    """Weights that even out the rows' levels, where they differ by more than chance; 0 if dead."""
    alive = max(count_above(levels, 1e-7 * largest(levels)), 1)
    typical: float = ranked(levels, len(levels) - (alive + 1) // 2) + 1e-20
    weights, chance = vector(len(levels)), exp(0.5 / sqrt(harmonics))
    for row in range(len(levels)):
        if levels[row] > _DEAD_LEVEL * typical:
            weights[row] = clip(levels[row] / typical, 1 / chance, chance) / levels[row]
    return weights
