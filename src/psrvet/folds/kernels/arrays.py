"""What every kernel imports: the types and the smallest sums. Harmonics are counted from 1."""

import math

import cython
import numpy as np
from cython.cimports.libc.math import asinh, cos, exp, fabs, floor, log, log1p, pi, sin, sqrt

Index = cython.typedef(cython.Py_ssize_t)
Vector = cython.typedef(cython.float[::1])
Matrix = cython.typedef(cython.float[:, ::1])
Doubles = cython.typedef(cython.double[:, ::1])
Profile = cython.typedef(cython.floatcomplex[::1])
Rows = cython.typedef(cython.floatcomplex[:, ::1])
Spectrum = cython.fused_type(cython.floatcomplex, cython.doublecomplex)

# Asking numpy for an array costs more than most loops over one, so they are cut from a long row.
_BLOCK_SIZE = cython.declare(Index, 8192)
_reals = cython.declare(Matrix, np.zeros((1, 1), np.float32))
_harmonics = cython.declare(Rows, np.zeros((1, 1), np.complex64))


@cython.cfunc
def new_matrix(nrow: Index, size: Index) -> Matrix:
    """Of zeros, as are the next three. Only compiled code can give a slice another shape."""
    global _reals
    if not cython.compiled:
        return np.zeros((nrow, size), np.float32)
    if _reals.shape[1] <= nrow * size:
        _reals = np.zeros((1, nrow * size + _BLOCK_SIZE), np.float32)
    matrix: Matrix = _reals[:, : nrow * size]
    _reals = _reals[:, nrow * size :]
    matrix.shape[0], matrix.shape[1], matrix.strides[0] = nrow, size, size * matrix.strides[1]
    return matrix


@cython.cfunc
def new_rows(nrow: Index, size: Index) -> Rows:
    global _harmonics
    if not cython.compiled:
        return np.zeros((nrow, size), np.complex64)
    if _harmonics.shape[1] <= nrow * size:
        _harmonics = np.zeros((1, nrow * size + _BLOCK_SIZE), np.complex64)
    rows: Rows = _harmonics[:, : nrow * size]
    _harmonics = _harmonics[:, nrow * size :]
    rows.shape[0], rows.shape[1], rows.strides[0] = nrow, size, size * rows.strides[1]
    return rows


@cython.cfunc
def new_vector(size: Index) -> Vector:
    return new_matrix(1, size)[0]


@cython.cfunc
def new_profile(size: Index) -> Profile:
    return new_rows(1, size)[0]


@cython.cfunc
@cython.exceptval(check=False)
def power(value: cython.floatcomplex) -> cython.float:
    return value.real * value.real + value.imag * value.imag


@cython.cfunc
def clip(value: float, low: float, high: float) -> float:
    """NaN becomes `low`, so that the result is safe as an index."""
    return min(value, high) if value > low else low


@cython.cfunc
def total(values: Vector) -> float:
    found: cython.float = 0
    for index in range(len(values)):
        found += values[index]
    return found


@cython.cfunc
def dot(values: Vector, others: Vector) -> float:
    found: cython.float = 0
    for index in range(len(values)):
        found += values[index] * others[index]
    return found


@cython.cfunc
def energy(profile: Profile) -> float:
    found: cython.float = 0
    for harmonic in range(len(profile)):
        found += power(profile[harmonic])
    return found


@cython.cfunc
def filtered(profile: Profile, weights: Vector) -> cython.floatcomplex:
    found: cython.floatcomplex = 0
    for harmonic in range(len(profile)):
        found += profile[harmonic] * weights[harmonic]
    return found


@cython.cfunc
def ranked(values: Vector, place: Index) -> float:
    """The value that sorting would put at this place. Quicker than sorting for a few."""
    found: float = -3e38
    for index in range(len(values)):
        below: cython.int = 0
        for other in range(len(values)):
            below += values[other] < values[index]
        found = max(found, values[index] if below <= place else found)
    return found


@cython.cfunc
def sort_descending(values: Vector) -> cython.void:
    for index in range(1, len(values)):
        value, place = values[index], index
        while place and values[place - 1] < value:
            values[place] = values[place - 1]
            place -= 1
        values[place] = value


@cython.cfunc
def live_quantile(values: Vector, quantile: float) -> float:
    """Of the values above zero."""
    nlive = count_above(values, 0)
    return ranked(values, len(values) - nlive + cython.cast(Index, nlive * quantile))


@cython.cfunc
def smoothed(values: Vector, index: Index) -> float:
    """The mean of a value and its two neighbours."""
    return (values[max(index - 1, 0)] + values[index] + values[min(index + 1, len(values) - 1)]) / 3


@cython.cfunc
def count_above(values: Vector, least: float) -> Index:
    count: Index = 0
    for index in range(len(values)):
        count += values[index] > least
    return count


@cython.cfunc
def scale_by(profile: Profile, factor: cython.float) -> cython.void:
    for harmonic in range(len(profile)):
        profile[harmonic] *= factor


@cython.cfunc
def add_to(sums: Profile, profile: Profile, weight: cython.float) -> cython.void:
    for harmonic in range(len(sums)):
        sums[harmonic] += profile[harmonic] * weight


@cython.cfunc
def summed(rows: Rows, weight: cython.float) -> Profile:
    sums = new_profile(rows.shape[1])
    for row in range(len(rows)):
        add_to(sums, rows[row], weight)
    return sums


@cython.cfunc
def multiply(product: Profile, profile: Profile, factors: Profile) -> cython.void:
    for harmonic in range(len(product)):
        product[harmonic] = profile[harmonic] * factors[harmonic]


@cython.cfunc
@cython.exceptval(check=False)
def phasor(turns: float) -> cython.doublecomplex:
    angle: float = 2 * pi * (turns - floor(turns + 0.5))
    return cos(angle) + 1j * sin(angle)


@cython.cfunc
def advancing(factors: Profile, turns: float) -> Profile:
    """`factors`, filled with those that move a profile earlier by these turns."""
    first = factor = phasor(turns)
    known: Index = min(len(factors), 8)
    for harmonic in range(known):
        factors[harmonic] = factor
        factor *= first
    while known < len(factors):
        # Each pass doubles the harmonics that are known.
        last = factors[known - 1]
        for harmonic in range(min(known, len(factors) - known)):
            factors[known + harmonic] = factors[harmonic] * last
        known *= 2
    return factors


def advance_spectra(spectra: Spectrum[:, ::1], turns: cython.double[::1], harmonics: Index) -> None:
    """Move each row of an FFT earlier by its turns, up to this harmonic, and drop its baseline."""
    factors = new_profile(max(harmonics, 1))
    for row in range(len(spectra)):
        advancing(factors, turns[row])
        spectra[row, 0] = 0
        for harmonic in range(harmonics):
            spectra[row, harmonic + 1] *= factors[harmonic]


@cython.cfunc
def summed_along(rows: Rows, lags: Vector, sweep: float) -> Profile:
    """The sum of the rows, each moved earlier by its lag times the sweep."""
    sums, moved = new_profile(rows.shape[1]), new_profile(rows.shape[1])
    for row in range(len(rows)):
        multiply(moved, rows[row], advancing(moved, sweep * lags[row]))
        add_to(sums, moved, 1)
    return sums


def dm_trials(rows: Rows, lags: Vector, sweeps: cython.double[::1]) -> np.ndarray:
    """Sweep x harmonic: the rows `summed_along` each."""
    result = np.empty((len(sweeps), rows.shape[1]), np.complex64)
    profiles: Rows = result
    for trial in range(len(sweeps)):
        profiles[trial, :] = summed_along(rows, lags, sweeps[trial])
    return result
