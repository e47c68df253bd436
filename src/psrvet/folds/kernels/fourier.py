"""Profiles as harmonics: there and back, and how they are moved, filtered and summed."""

import cython
from cython.cimports.libc.math import floor, pi

from psrvet.folds.harmonics import harmonics_by_fft, profiles_by_fft, to_bins, to_harmonics

from .arrays import Matrix, Profile, Rows, Single, Vector
from .matrices import product
from .memory import as_parts, as_rows, blank, table, vector, zeros
from .sums import add_to, clip, dot

# Past this many bins times harmonics, an FFT is quicker than a product.
_LARGEST_TABLE = 20_000


def harmonics_of(profiles: Matrix, count: int) -> Rows:
    """The complex amplitudes of each row's first harmonics."""
    if profiles.shape[1] * count > _LARGEST_TABLE:
        return as_rows(harmonics_by_fft(profiles, count))
    return as_rows(product(profiles, table((to_harmonics, profiles.shape[1], count))))


@cython.ccall
def profiles_of(parts: Matrix, nbin: int) -> Matrix:
    if nbin * parts.shape[1] > 2 * _LARGEST_TABLE:
        return profiles_by_fft(parts, nbin)
    return product(parts, table((to_bins, nbin, parts.shape[1] // 2)))


def moved(rows: Rows, in_time: Vector, in_band: Vector) -> Rows:
    """Each row earlier by the turns of its time plus those of its band, which changes faster."""
    result = as_rows(blank(len(rows), 2 * rows.shape[1]))
    harmonic: cython.int
    for row in range(len(rows)):
        turn: Single = in_turn(in_time[row // len(in_band)] + in_band[row % len(in_band)])
        for harmonic in range(rows.shape[1]):
            result[row, harmonic] = rows[row, harmonic] * phasor(turn * (harmonic + 1))
    return result


def advanced(rows: Rows, turns: Vector) -> Rows:
    return moved(rows, turns, vector(1))


@cython.exceptval(check=False)
def in_turn(turns: float) -> float:
    """From 0 to 1, whatever number a file gave."""
    return clip(turns - floor(turns), 0, 1) if abs(turns) < 1e15 else 0


@cython.exceptval(check=False)
def phasor(turns: Single) -> cython.floatcomplex:
    """exp(2 pi i turns) to 1e-5, for turns above -0.5. Unlike libm's, these sines vectorise."""
    i: cython.floatcomplex = 1j
    whole: cython.int = cython.cast(cython.int, turns + cython.cast(Single, 0.5))
    quarter: Single = (turns - whole) * cython.cast(Single, pi / 2)
    cosine: Single = _series(quarter * quarter, -1.0 / 2, 1.0 / 24, -1.0 / 720)
    sine: Single = _series(quarter * quarter, -1.0 / 6, 1.0 / 120, -1.0 / 5040) * quarter
    root: cython.floatcomplex = cosine + i * sine
    return (root * root) * (root * root)


@cython.exceptval(check=False)
def _series(x: Single, first: Single, second: Single, third: Single) -> Single:
    return cython.cast(Single, 1) + x * (first + x * (second + x * third))


@cython.exceptval(check=False)
def power(value: cython.floatcomplex) -> Single:
    return value.real * value.real + value.imag * value.imag


def powers_of(rows: Rows) -> Matrix:
    powers = blank(len(rows), rows.shape[1])
    for row in range(len(rows)):
        for harmonic in range(rows.shape[1]):
            powers[row, harmonic] = power(rows[row, harmonic])
    return powers


def energies(rows: Rows) -> Vector:
    """Each row's total power."""
    parts, found = as_parts(rows), vector(len(rows))
    for row in range(len(rows)):
        found[row] = dot(parts[row], parts[row])
    return found


def summed(rows: Rows, divisor: float) -> Rows:
    """As one row."""
    parts, sums = as_parts(rows), zeros(1, 2 * rows.shape[1])
    for row in range(len(rows)):
        add_to(sums[0], parts[row], 1 / divisor)
    return as_rows(sums)


def about_mean(rows: Rows) -> Rows:
    """Each harmonic less its mean over the rows."""
    mean, result = summed(rows, len(rows)), as_rows(blank(len(rows), 2 * rows.shape[1]))
    for row in range(len(rows)):
        for harmonic in range(rows.shape[1]):
            result[row, harmonic] = rows[row, harmonic] - mean[0, harmonic]
    return result


def weighted(rows: Rows, gains: Matrix) -> Rows:
    """(Each row of gains, each of the rows) x harmonic: their product."""
    result = as_rows(blank(len(gains) * len(rows), 2 * gains.shape[1]))
    for trial in range(len(gains)):
        for row in range(len(rows)):
            for harmonic in range(gains.shape[1]):
                value = rows[row, harmonic] * gains[trial, harmonic]
                result[trial * len(rows) + row, harmonic] = value
    return result


def filtered(rows: Rows, gains: Vector) -> Profile:
    """Each row's sum of its harmonics times their gains: the filter's output at phase 0."""
    outputs = as_rows(blank(1, 2 * len(rows)))[0]
    for row in range(len(rows)):
        output: cython.floatcomplex = 0
        for harmonic in range(len(gains)):
            output += rows[row, harmonic] * gains[harmonic]
        outputs[row] = output
    return outputs
