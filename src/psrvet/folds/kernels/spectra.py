"""A panel's rows as Fourier harmonics in units of their noise. Harmonics are counted from 1."""

import cython
import numpy as np
from cython.cimports.libc.math import cos, exp, floor, log, pi, sin, sqrt

Index = cython.typedef(cython.Py_ssize_t)
Vector = cython.typedef(cython.float[::1])
Matrix = cython.typedef(cython.float[:, ::1])
Profile = cython.typedef(cython.floatcomplex[::1])
Rows = cython.typedef(cython.floatcomplex[:, ::1])

# A row this far below the typical one holds only the rounding ripple of a zapped constant.
_DEAD_LEVEL = cython.declare(cython.double, 1e-4)
# Neighbouring harmonics count as this many rows towards a harmonic's noise.
_NEIGHBOUR_ROWS = cython.declare(cython.double, 12)


def unit_panel(panel: np.ndarray) -> np.ndarray:
    """In single precision and within -1..1. A constant row is exactly zero."""
    values: cython.const[cython.double][:, ::1] = np.ascontiguousarray(panel, np.float64)
    unit: Matrix = np.empty(panel.shape, np.float32)
    # Baselines can dwarf the signal, so go before precision is dropped. Halves cannot overflow.
    peak: float = 1e-300
    for row in range(len(values)):
        for phase in range(values.shape[1]):
            peak = max(peak, abs(values[row, phase] / 2 - values[row, 0] / 2))
    scale: float = 1 / peak
    for row in range(len(values)):
        for phase in range(values.shape[1]):
            unit[row, phase] = (values[row, phase] / 2 - values[row, 0] / 2) * scale
    return np.asarray(unit)


def advance(turns: np.ndarray, harmonics: Index) -> np.ndarray:
    """... x harmonic: the factors that move a profile earlier by these turns."""
    shifts: cython.const[cython.double][::1] = np.ravel(turns).astype(np.float64, copy=False)
    result = np.empty((*np.shape(turns), harmonics), np.complex64)
    factors: Rows = result.reshape(len(shifts), harmonics)
    for row in range(len(shifts) if harmonics else 0):
        _fill_factors(factors[row], shifts[row])
    return result


def summed_along(rows: Rows, turns: cython.double[:, ::1]) -> np.ndarray:
    """Trial x harmonic: the sum of the rows, each moved earlier by `turns[trial, row]`."""
    profiles: Rows = np.zeros((len(turns), rows.shape[1]), np.complex64)
    factors: Profile = np.empty(rows.shape[1], np.complex64)
    for trial in range(len(turns)):
        for row in range(len(rows)):
            _fill_factors(factors, turns[trial, row])
            for harmonic in range(rows.shape[1]):
                profiles[trial, harmonic] += rows[row, harmonic] * factors[harmonic]
    return np.asarray(profiles)


@cython.cfunc
def _fill_factors(factors: Profile, turns: float) -> cython.void:
    angle = 2 * pi * (turns - floor(turns + 0.5))
    factors[0] = cos(angle) + 1j * sin(angle)
    # Each pass doubles the harmonics that are known.
    known: Index = 1
    while known < len(factors):
        last = factors[known - 1]
        for harmonic in range(min(known, len(factors) - known)):
            factors[known + harmonic] = factors[harmonic] * last
        known *= 2


@cython.ccall
def ranked(values: Vector, place: Index) -> float:
    """The value that sorting would put at this place. Quicker than sorting for a few."""
    found = -3e38
    for index in range(len(values)):
        below: cython.int = 0
        for other in range(len(values)):
            below += values[other] < values[index]
        found = max(found, values[index] if below <= place else found)
    return found


@cython.ccall
def row_weights(levels: Vector, harmonics: Index) -> np.ndarray:
    """Weights that even out the rows' levels, where they differ by more than chance; 0 if dead."""
    nrow = len(levels)
    faintest = 1e-7 * ranked(levels, nrow - 1)
    alive: Index = 0
    for row in range(nrow):
        alive += levels[row] > faintest
    typical = ranked(levels, nrow - (max(alive, 1) + 1) // 2) + 1e-20
    chance = exp(0.5 / sqrt(harmonics))
    weights: Vector = np.zeros(nrow, np.float32)
    for row in range(nrow):
        if levels[row] > _DEAD_LEVEL * typical:
            weights[row] = min(max(levels[row] / typical, 1 / chance), chance) / levels[row]
    return np.asarray(weights)


def even_out(rows: Rows) -> np.ndarray:
    """Multiply the rows by their `row_weights`, and return those."""
    levels: Vector = np.empty(len(rows), np.float32)
    for row in range(len(rows)):
        total: cython.float = 0
        for harmonic in range(rows.shape[1]):
            total += cython.cast(cython.float, sqrt(_power(rows[row, harmonic])))
        levels[row] = total / rows.shape[1]
    result = row_weights(levels, rows.shape[1])
    weights: Vector = result
    for row in range(len(rows)):
        _scale(rows[row], weights[row])
    return result


def scatter(rows: Rows, count: Index) -> tuple:
    """The profile of `count` live rows, with the noise of one, and each harmonic's variance.

    That is the scatter between rows, steadied by that of the harmonic's neighbours.
    """
    harmonics = rows.shape[1]
    profile: Profile = np.zeros(harmonics, np.complex64)
    variance: Vector = np.zeros(harmonics, np.float32)
    logs: Vector = np.empty(harmonics, np.float32)
    for row in range(len(rows)):
        for harmonic in range(harmonics):
            profile[harmonic] += rows[row, harmonic]
            variance[harmonic] += _power(rows[row, harmonic])
    _scale(profile, 1 / sqrt(count))
    freedom: float = max(count - 1, 1)
    for harmonic in range(harmonics):
        # Where single precision ends; it keeps noiseless folds finite.
        least = 1e-5 * variance[harmonic] / count + 1e-8
        variance[harmonic] = max((variance[harmonic] - _power(profile[harmonic])) / freedom, least)
        logs[harmonic] = log(variance[harmonic])
    for harmonic in range(harmonics if count > 1 else 0):
        # The last term undoes the downward bias of a geometric mean.
        neighbours = exp(_smoothed(logs, harmonic) + 1 / (3 * freedom))
        pooled = freedom * variance[harmonic] + _NEIGHBOUR_ROWS * neighbours
        variance[harmonic] = pooled / (freedom + _NEIGHBOUR_ROWS)
    return np.asarray(profile), np.asarray(variance)


def to_unit_noise(rows: Rows, profile: Profile, variance: Vector) -> tuple:
    """Scale the rows and profile to a typical harmonic's noise. Returns each harmonic's noise, and
    the profile's rough S/N whatever its shape, from the power that its first harmonics add."""
    typical = ranked(variance, len(variance) // 2)
    for row in range(len(rows)):
        _scale(rows[row], 1 / sqrt(typical))
    _scale(profile, 1 / sqrt(typical))
    noise: Vector = np.empty(len(variance), np.float32)
    excess = most = 0.0
    for harmonic in range(len(variance)):
        # Harmonics far quieter than the rest hold interpolation artefacts rather than sky.
        noise[harmonic] = sqrt(max(variance[harmonic] / typical, 0.1))
        excess += _power(profile[harmonic]) / noise[harmonic] ** 2 - 1.3
        most = max(most, excess)
    return np.asarray(noise), sqrt(2 * most)


def matched_weights(shapes: Matrix, noise: Vector) -> np.ndarray:
    """For each shape, weights w for which Re(sum(w * harmonics)) is its S/N at phase 0."""
    weights: Matrix = np.empty((len(shapes), len(noise)), np.float32)
    for shape in range(len(shapes)):
        total: float = 0.0
        for harmonic in range(len(noise)):
            # Whatever makes a harmonic quieter than most has weakened the pulse there too.
            weights[shape, harmonic] = shapes[shape, harmonic] / max(noise[harmonic], 1)
            total += weights[shape, harmonic] ** 2
        scale: cython.float = sqrt(2 / total)
        for harmonic in range(len(noise)):
            weights[shape, harmonic] *= scale / noise[harmonic]
    return np.asarray(weights)


def row_phases(rows: Rows, live: Vector, count: Index) -> tuple:
    """Each row's offset from the profile of `count` live rows: a pull and a stiffness, where
    pull = stiffness x turns + noise. Then that noise's variance, and the profile's rough S/N."""
    harmonics = rows.shape[1]
    template: Profile = np.zeros(harmonics, np.complex64)
    across: Vector = np.zeros(harmonics, np.float32)
    strength: Vector = np.empty(harmonics, np.float32)
    for row in range(len(rows)):
        for harmonic in range(harmonics):
            template[harmonic] += rows[row, harmonic].conjugate()
    _scale(template, 1.0 / count)
    # A pulsar that only brightens and fades adds nothing across its own phase.
    for row in range(len(rows)):
        for harmonic in range(harmonics):
            across[harmonic] += (rows[row, harmonic] * template[harmonic]).imag ** 2
    for harmonic in range(harmonics):
        across[harmonic] /= (count - 1) * _power(template[harmonic]) + 1e-30
    excess = most = 0.0
    for harmonic in range(harmonics):
        variance = _smoothed(across, harmonic) + 1e-8
        strength[harmonic] = count * _power(template[harmonic]) / (2 * variance)
        excess += strength[harmonic] - 1.5
        most = max(most, excess)

    radians: Vector = np.empty(harmonics, np.float32)
    pull_variance = stiffness_variance = own_stiffness = 0.0
    is_in_pulse: cython.bint = False
    for harmonic in range(harmonics - 1, -1, -1):
        # Harmonics that are mostly noise would only blur the pulse's edges.
        nearby = _smoothed(strength, harmonic)
        trust = min(max((max(nearby, strength[harmonic] / 2) - 2) / (nearby + 1), 1e-3), 1.0)
        is_in_pulse = is_in_pulse or trust > 0.5
        trust *= is_in_pulse + 0.02
        radians[harmonic] = 2 * pi * (harmonic + 1)
        variance = _smoothed(across, harmonic) + 1e-8
        template[harmonic] *= trust * radians[harmonic] / variance
        pull_variance += _power(template[harmonic]) * variance
        stiffness_variance += _power(template[harmonic]) * variance * radians[harmonic] ** 2
        # The noise in the template lines up with the row that it came from, and is no stiffness.
        own_stiffness += 2 * trust * radians[harmonic] ** 2 / count

    pulls: Vector = np.zeros(len(rows), np.float32)
    stiffness: Vector = np.zeros(len(rows), np.float32)
    for row in range(len(rows)):
        for harmonic in range(harmonics):
            weighted = rows[row, harmonic] * template[harmonic]
            pulls[row] -= weighted.imag
            stiffness[row] += weighted.real * radians[harmonic]
    _shrink(stiffness, live, count, stiffness_variance, own_stiffness)
    return pulls, stiffness, pull_variance, sqrt(2 * most)


@cython.cfunc
def _shrink(
    stiffness: Vector, live: Vector, count: Index, variance: float, bias: float
) -> cython.void:
    """Towards their mean, by as much of their spread as noise of this variance explains."""
    usual = spread = 0.0
    for row in range(len(live)):
        usual += stiffness[row] / count
    for row in range(len(live)):
        spread += (stiffness[row] - usual) ** 2 / (count - 1) if live[row] else 0
    real = max(1 - variance / (spread + 1e-20), 0.0)
    for row in range(len(live)):
        shrunk = usual + real * (stiffness[row] - usual) - bias
        stiffness[row] = max(shrunk, 0.1 * usual) if live[row] else 0


@cython.cfunc
@cython.exceptval(check=False)
def _power(value: cython.floatcomplex) -> cython.float:
    return value.real * value.real + value.imag * value.imag


@cython.cfunc
def _scale(profile: Profile, factor: cython.float) -> cython.void:
    for harmonic in range(len(profile)):
        profile[harmonic] *= factor


@cython.cfunc
def _smoothed(values: Vector, index: Index) -> float:
    """The mean of a value and its two neighbours."""
    before, after = max(index - 1, 0), min(index + 1, len(values) - 1)
    return (values[before] + values[index] + values[after]) / 3
