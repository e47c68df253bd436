"""A panel's rows as Fourier harmonics in units of their noise."""

from psrvet.folds.harmonics import harmonics_of, lone_row_variance, merge_rows
from psrvet.folds.kernels.arrays import *

_MAX_HARMONICS = 256
_BROAD_HARMONICS = cython.declare(Index, 12)
# A row this far below the typical one holds only the rounding ripple of a zapped constant.
_DEAD_LEVEL = cython.declare(cython.double, 1e-4)
# Neighbouring harmonics count as this many rows towards a harmonic's noise.
_NEIGHBOUR_ROWS = cython.declare(cython.double, 12)


@cython.cclass
class Spectra:
    """A panel, whatever its offsets, scale and rows' gains.

    A typical harmonic's noise is 1 in each of the `nlive` live rows of `values`; the dead are zero.
    `weights` are what evened the rows out. `profile` is their sum, with the noise of one row, and
    `noise` each harmonic's scatter between rows. `rough_snr` holds for a profile of any shape.
    """

    values = cython.declare(object, visibility="readonly")
    rough_snr = cython.declare(cython.double, visibility="readonly")
    nrow = cython.declare(Index, visibility="readonly")
    nbin = cython.declare(Index, visibility="readonly")
    rows: Rows
    weights: Vector
    nlive: Index
    profile: Profile
    noise: Vector

    def __init__(self, panel: np.ndarray) -> None:
        self.values = harmonics_of(merge_rows(unit_panel(panel)), _MAX_HARMONICS)
        rows: Rows = self.values
        self.rows, self.nrow, self.nbin = rows, len(rows), panel.shape[1]
        self.weights = row_weights(_levels(rows), rows.shape[1])
        self.nlive = max(count_above(self.weights, 0), 1)
        for row in range(len(rows)):
            scale_by(rows[row], self.weights[row])
        self.profile = summed(rows, 1 / sqrt(self.nlive))
        variance = self._variance()
        typical = ranked(variance, len(variance) // 2)
        for row in range(len(rows)):
            scale_by(rows[row], 1 / sqrt(typical))
        scale_by(self.profile, 1 / sqrt(typical))
        self.noise = new_vector(len(variance))
        excess: float = 0
        for harmonic in range(len(variance)):
            # Harmonics far quieter than the rest hold interpolation artefacts rather than sky.
            self.noise[harmonic] = sqrt(max(variance[harmonic] / typical, 0.1))
            excess += power(self.profile[harmonic]) / self.noise[harmonic] ** 2 - 1.3
            self.rough_snr = max(self.rough_snr if harmonic else 0, sqrt(2 * max(excess, 0)))

    @cython.cfunc
    def _variance(self) -> Vector:
        """Each harmonic's variance between rows, steadied by that of its neighbours."""
        rows, harmonics = self.rows, len(self.profile)
        variance = new_vector(harmonics)
        logs = new_vector(harmonics)
        for row in range(len(rows)):
            for harmonic in range(harmonics):
                variance[harmonic] += power(rows[row, harmonic])
        freedom: float = max(self.nlive - 1, 1)
        alone: float = lone_row_variance(self.profile, self.nbin) if self.nlive == 1 else 0
        for harmonic in range(harmonics):
            scatter: float = (variance[harmonic] - power(self.profile[harmonic])) / freedom
            # The floor is where single precision ends; it keeps noiseless folds finite.
            variance[harmonic] = max(scatter, alone, 1e-5 * variance[harmonic] / self.nlive + 1e-8)
            logs[harmonic] = log(variance[harmonic])
        for harmonic in range(harmonics if self.nlive > 1 else 0):
            # The last term undoes the downward bias of a geometric mean.
            neighbours = exp(smoothed(logs, harmonic) + 1 / (3 * freedom))
            pooled: float = freedom * variance[harmonic] + _NEIGHBOUR_ROWS * neighbours
            variance[harmonic] = pooled / (freedom + _NEIGHBOUR_ROWS)
        return variance

    def loudness(self, quantile: float) -> float:
        """The loudest row's level over that of the live row at this quantile, loudest first."""
        return live_quantile(self.weights, quantile) / (live_quantile(self.weights, 0) + 1e-30)

    def broad_loudness(self) -> float:
        """The most power that a row has beside the mean in the first harmonics, over the usual."""
        rows, mean = self.rows, summed(self.rows, 1.0 / len(self.rows))
        powers = new_vector(len(rows))
        for row in range(len(rows)):
            for harmonic in range(min(_BROAD_HARMONICS, len(mean))):
                powers[row] += power(rows[row, harmonic] - mean[harmonic])
        return ranked(powers, len(rows) - 1) / (ranked(powers, len(rows) // 2) + 1e-30)


@cython.ccall
def unit_panel(panel: np.ndarray) -> np.ndarray:
    """In single precision, with values of about 1. A constant row is exactly zero."""
    values: cython.const[cython.double][:, ::1] = np.ascontiguousarray(panel, np.float64)
    result = np.empty(panel.shape, np.float32)
    unit: Matrix = result
    # Baselines can dwarf the signal, so go before precision is dropped. A power of two keeps the
    # differences exact, and their sum from overflowing.
    small: float = 2.0**-32
    size: float = 1e-300
    for row in range(len(values)):
        for phase in range(values.shape[1]):
            size += fabs(values[row, phase] * small - values[row, 0] * small)
    scale: float = len(values) * values.shape[1] / size
    for row in range(len(values)):
        for phase in range(values.shape[1]):
            unit[row, phase] = (values[row, phase] * small - values[row, 0] * small) * scale
    return result


@cython.ccall
def row_weights(levels: Vector, harmonics: Index) -> np.ndarray:
    """Weights that even out the rows' levels, where they differ by more than chance; 0 if dead."""
    alive = max(count_above(levels, 1e-7 * ranked(levels, len(levels) - 1)), 1)
    typical: float = ranked(levels, len(levels) - (alive + 1) // 2) + 1e-20
    chance = exp(0.5 / sqrt(harmonics))
    result = np.zeros(len(levels), np.float32)
    weights: Vector = result
    for row in range(len(levels)):
        if levels[row] > _DEAD_LEVEL * typical:
            weights[row] = clip(levels[row] / typical, 1 / chance, chance) / levels[row]
    return result


@cython.cfunc
def variance_across(rows: Rows, profile: Profile, nlive: Index) -> Vector:
    """The rows' variance across each harmonic's phase, which flickering does not raise."""
    squares = new_vector(len(profile))
    variance = new_vector(len(profile))
    for row in range(len(rows)):
        for harmonic in range(len(profile)):
            squares[harmonic] += (rows[row, harmonic] * profile[harmonic].conjugate()).imag ** 2
    for harmonic in range(len(profile)):
        squares[harmonic] /= max(nlive - 1, 1) * power(profile[harmonic]) + 1e-30
    for harmonic in range(len(profile)):
        variance[harmonic] = smoothed(squares, harmonic) + 1e-8
    return variance


@cython.cfunc
def _levels(rows: Rows) -> Vector:
    levels = new_vector(len(rows))
    for row in range(len(rows)):
        level: cython.float = 0
        for harmonic in range(rows.shape[1]):
            level += cython.cast(cython.float, sqrt(power(rows[row, harmonic])))
        levels[row] = level / rows.shape[1]
    return levels
