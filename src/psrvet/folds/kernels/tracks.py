"""The loops of the search for a track, and of its fit. Cells are time x band x harmonic."""

import cython
import numpy as np
from cython.cimports.libc.math import hypot, log1p, sqrt

Index = cython.typedef(cython.Py_ssize_t)
Vector = cython.typedef(cython.float[::1])
Matrix = cython.typedef(cython.float[:, ::1])
Doubles = cython.typedef(cython.double[:, ::1])
Profile = cython.typedef(cython.floatcomplex[::1])
Rows = cython.typedef(cython.floatcomplex[:, ::1])
Cells = cython.typedef(cython.floatcomplex[:, :, ::1])


def whiten(cells: Cells, loudest: float) -> None:
    """Give each harmonic of the sum unit noise, with no row over `loudest` times the usual."""
    ntime, harmonics = cells.shape[0], cells.shape[2]
    powers: Doubles = np.zeros((ntime, harmonics))
    live: Index = 0
    for time in range(ntime):
        for band in range(cells.shape[1]):
            for harmonic in range(harmonics):
                powers[time, harmonic] += _power(cells[time, band, harmonic])
        live += powers[time, 0] > 0
    live = max(live, 1)
    scales: Matrix = np.empty((ntime, harmonics), np.float32)
    for harmonic in range(harmonics):
        total: float = 1e300
        for _ in range(3):
            most: float = loudest * total / live
            total = 1e-60
            for time in range(ntime):
                total += min(powers[time, harmonic], most)
        for time in range(ntime):
            scales[time, harmonic] = sqrt(most / max(powers[time, harmonic], most) / total)
    for time in range(ntime):
        for band in range(cells.shape[1]):
            for harmonic in range(harmonics):
                cells[time, band, harmonic] *= scales[time, harmonic]


def trial_powers(
    cells: Cells,
    peaks: Index,
    dedisperse: Cells,
    cosines: cython.float[:, :, ::1],
    sines: cython.float[:, :, ::1],
) -> np.ndarray:
    """Sweep x track: the power of the cells' sum along each, in every `peaks`-th harmonic.

    `dedisperse` is sweep x band x harmonic, and the tracks' factors are harmonic x time x track.
    """
    ntrack = cosines.shape[2]
    powers: Matrix = np.zeros((len(dedisperse), ntrack), np.float32)
    real: Vector = np.zeros(ntrack, np.float32)
    imag: Vector = np.zeros(ntrack, np.float32)
    for harmonic in range(len(cosines)):
        for sweep in range(len(dedisperse)):
            for time in range(len(cells)):
                row: cython.floatcomplex = 0
                for band in range(cells.shape[1]):
                    cell = cells[time, band, (harmonic + 1) * peaks - 1]
                    row += cell * dedisperse[sweep, band, harmonic]
                for track in range(ntrack):
                    cosine, sine = cosines[harmonic, time, track], sines[harmonic, time, track]
                    real[track] += row.real * cosine - row.imag * sine
                    imag[track] += row.real * sine + row.imag * cosine
            for track in range(ntrack):
                powers[sweep, track] += real[track] ** 2 + imag[track] ** 2
                real[track] = imag[track] = 0
    return np.asarray(powers)


def summed_profile(cells: Cells) -> tuple:
    """The sum of whitened cells in units of its noise, and its S/N whatever its shape."""
    rows = _summed_bands(cells)
    profile: Profile = np.zeros(rows.shape[1], np.complex64)
    excess = most = 0.0
    for harmonic in range(len(profile)):
        total = 0.0
        for time in range(len(rows)):
            profile[harmonic] += rows[time, harmonic]
            total += _power(rows[time, harmonic])
        # Whitening counted a bright pulse as noise. This gives back its likelihood ratio.
        share = min(_power(profile[harmonic]) / (len(rows) * max(total, 1.0)), 0.999)
        strength = -max(len(rows) - 1, 1) * log1p(-share)
        profile[harmonic] *= sqrt(strength / (_power(profile[harmonic]) + 1e-20))
        excess += strength - 2
        most = max(most, excess)
    return np.asarray(profile), sqrt(2 * most)


def drift_strengths(cells: Cells, harmonics: Index, least: float) -> list:
    """How clearly each harmonic turns from row to row; 0 below `least` times its steady power."""
    rows, nstep = _summed_bands(cells), len(cells) - 1
    strengths = []
    for harmonic in range(min(harmonics, cells.shape[2])):
        mean: cython.floatcomplex = 0
        for time in range(len(rows)):
            mean += rows[time, harmonic]
        mean *= cython.cast(cython.float, 1.0 / len(rows))
        size = squares = chance = 0.0
        # The track may run one way and then the other, so each quarter has its own direction.
        for quarter in range(4):
            drift: cython.floatcomplex = 0
            for time in range((quarter * nstep + 3) // 4, ((quarter + 1) * nstep + 3) // 4):
                step: cython.floatcomplex = (rows[time, harmonic] - mean).conjugate() * (
                    rows[time + 1, harmonic] - mean
                )
                # A high harmonic at the wrong DM cancels out in the sum over the band.
                if harmonic >= 2 and cells.shape[1] > 1:
                    step = 0
                    for band in range(cells.shape[1]):
                        before = cells[time, band, harmonic]
                        step += before.conjugate() * cells[time + 1, band, harmonic]
                drift += step
                chance += _power(step) / 4
            size += hypot(drift.real, drift.imag)
            squares += _power(drift)
        # A pulse that stands still and varies in brightness is alike from row to row too.
        is_drifting = size > least * len(rows) * _power(mean)
        strengths.append(squares / (chance + 1e-20) if is_drifting else 0.0)
    return strengths


def least_squares(basis: Matrix, live: Vector, pulls: Vector, stiffness: Vector) -> tuple:
    """Fit pull = stiffness x (basis @ terms + a constant), with a prior of a turn on each term.

    Returns the terms, the inverse of the normal matrix, the live rows' levers (row x term), and the
    sum of the squares of the pulls that are left.
    """
    nrow, nterm = basis.shape[0], basis.shape[1]
    levers: Doubles = np.zeros((nrow, nterm))
    for term in range(nterm):
        moment: float = 0.0
        total: float = 1e-20
        for row in range(nrow):
            moment += stiffness[row] * basis[row, term]
            total += stiffness[row]
        for row in range(nrow):
            levers[row, term] = basis[row, term] - moment / total if live[row] else 0
    inverse: Doubles = np.zeros((nterm, nterm))
    for term in range(nterm):
        inverse[term, term] = 1
        for other in range(nterm):
            for row in range(nrow):
                inverse[term, other] += stiffness[row] * levers[row, term] * levers[row, other]
    _invert(inverse)
    terms: cython.double[::1] = np.zeros(nterm)
    for term in range(nterm):
        for other in range(nterm):
            for row in range(nrow):
                terms[term] += inverse[term, other] * levers[row, other] * pulls[row]
    squares = 0.0
    for row in range(nrow):
        left: float = pulls[row]
        for term in range(nterm):
            left -= stiffness[row] * levers[row, term] * terms[term]
        squares += left * left
    return np.asarray(terms), np.asarray(inverse), np.asarray(levers), squares


@cython.cfunc
def _invert(matrix: Doubles) -> cython.void:
    """In place, by Gauss and Jordan. It is positive definite, so needs no pivoting."""
    for pivot in range(len(matrix)):
        scale, matrix[pivot, pivot] = 1 / matrix[pivot, pivot], 1
        for column in range(len(matrix)):
            matrix[pivot, column] *= scale
        for row in range(len(matrix)):
            if row != pivot:
                factor, matrix[row, pivot] = matrix[row, pivot], 0
                for column in range(len(matrix)):
                    matrix[row, column] -= factor * matrix[pivot, column]


@cython.cfunc
def _summed_bands(cells: Cells) -> Rows:
    rows: Rows = np.zeros((cells.shape[0], cells.shape[2]), np.complex64)
    for time in range(cells.shape[0]):
        for band in range(cells.shape[1]):
            for harmonic in range(cells.shape[2]):
                rows[time, harmonic] += cells[time, band, harmonic]
    return rows


@cython.cfunc
@cython.exceptval(check=False)
def _power(value: cython.floatcomplex) -> float:
    real: float = value.real
    imag: float = value.imag
    return real * real + imag * imag
