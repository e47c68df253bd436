"""Measures of a pulse that has been turned to phase 0. Profiles and rows are harmonics, from 1."""

import cython
import numpy as np
from cython.cimports.libc.math import asinh, cos, exp, log, pi, sin, sqrt

from psrvet.folds.kernels.spectra import ranked

Index = cython.typedef(cython.Py_ssize_t)
Vector = cython.typedef(cython.float[::1])
Matrix = cython.typedef(cython.float[:, ::1])
Profile = cython.typedef(cython.floatcomplex[::1])
Rows = cython.typedef(cython.floatcomplex[:, ::1])


def row_snrs(rows: Rows, shapes: Matrix, weights: Vector) -> tuple:
    """Each row through the last of these shapes, and through that in quadrature, over the noise
    that none of them takes from the row. `weights` are those that evened the rows out."""
    nrow, harmonics = rows.shape[0], rows.shape[1]
    pulse: Vector = np.empty(nrow, np.float32)
    quadrature: Vector = np.empty(nrow, np.float32)
    rest: Vector = np.empty(nrow, np.float32)
    for row in range(nrow):
        most = 0.0
        for shape in range(len(shapes)):
            filtered: cython.floatcomplex = 0
            norm: cython.float = 0
            total: cython.float = 0
            for harmonic in range(harmonics):
                filtered += rows[row, harmonic] * shapes[shape, harmonic]
                norm += shapes[shape, harmonic] ** 2
                total += _power(rows[row, harmonic])
            pulse[row], quadrature[row] = filtered.real / sqrt(norm), filtered.imag / sqrt(norm)
            most = max(most, pulse[row] ** 2)
        rest[row] = max(total - most - quadrature[row] ** 2, 1e-4 * total) + 1e-20
    # With few harmonics a bright pulse passes for its row's noise, so the usual row counts too.
    usual_rest: float = ranked(rest, nrow // 2)
    usual_weight: float = ranked(weights, nrow // 2) + 1e-20
    for row in range(nrow):
        usual = usual_rest * min(weights[row] / usual_weight, 1.0) ** 2
        pull = log(min(max(usual / rest[row], 0.05), 2.0)) * 10 / (10 + harmonics)
        scale = sqrt(max(2 * harmonics - 2.5, 1.0) / (rest[row] * exp(pull)))
        pulse[row] *= scale
        quadrature[row] *= scale
    return pulse, quadrature


def row_statistics(pulse: Vector, quadrature: Vector, count: Index) -> tuple:
    """Of `count` live rows: the variance of their noise, the sums of the pulse and of its squares,
    and the rows' S/N from the best to the worst."""
    nrow = len(pulse)
    squares: Vector = np.empty(nrow, np.float32)
    for row in range(nrow):
        squares[row] = quadrature[row] ** 2
    # A bright pulse that is a little out of place leaks into the quadrature of its own rows.
    most: float = 3 * max(ranked(squares, nrow // 2) / 0.6, 1)
    result = np.empty(nrow, np.float32)
    snrs: Vector = result
    noise = total = power = 0.0
    for row in range(nrow):
        noise += min(squares[row], most)
        total += pulse[row]
        power += pulse[row] ** 2
        leaked = max(squares[row] - most, 0.0)
        snrs[row] = sqrt(pulse[row] ** 2 + leaked) if pulse[row] > 3 else pulse[row]
    result.sort()
    return max(1.1 * noise / count, 0.9), total, power, result[::-1]


def best_patch(snrs: cython.float[:], count: Index, noise: float, handicap: float) -> tuple:
    """The S/N of the best few rows, less what chance gives for choosing them, and their number."""
    total, best = -handicap, -1e300
    size: Index = 1
    for taken in range(1, len(snrs) + 1):
        total += snrs[taken - 1]
        choices = 2 * taken * max(1 + log(cython.cast(float, count) / taken), 0.0)
        gain = max(total, 0.0) ** 2 / (taken * noise) - choices
        if gain > best:
            best, size = gain, taken
    return sqrt(max(best, 0.0)), size


def sweep_left(
    rows: Rows, profile: Profile, noise: Vector, template: Vector, lags: Vector
) -> tuple:
    """The sweep in turns that is left in rows of unit noise, and its error, by least squares."""
    edges: Profile = np.empty(len(profile), np.complex64)
    stiffness = 0.0
    for harmonic in range(len(profile)):
        radians = 2 * pi * (harmonic + 1)
        strength = _power(profile[harmonic]) / noise[harmonic] ** 2
        # Harmonics that are mostly noise would blur the pulse's edges.
        weight = radians * max(strength / (strength + 9), template[harmonic])
        edges[harmonic] = profile[harmonic].conjugate() * (weight / noise[harmonic] ** 2)
        stiffness += radians * weight * strength
    centre = moment = information = 0.0
    for row in range(len(rows)):
        centre += lags[row] / len(rows)
    for row in range(len(rows)):
        pull: cython.float = 0
        for harmonic in range(len(profile)):
            pull -= (rows[row, harmonic] * edges[harmonic]).imag
        moment += pull * (lags[row] - centre) / sqrt(len(rows))
        information += stiffness * (lags[row] - centre) ** 2 / len(rows)
    return moment / (information + 1e-3), 1 / sqrt(2 * (information + 1e-3))


def comb_odds(profile: Profile, noise: Vector, most_peaks: Index) -> list:
    """For 1, 2, ... peaks: the log odds that the first few of the harmonics that so many equal
    peaks would fill have a higher mean power than noise."""
    odds = []
    for peaks in range(1, min(most_peaks, len(profile)) + 1):
        total = best = 0.0
        for terms in range(1, len(profile) // peaks + 1):
            total += _power(profile[terms * peaks - 1]) / noise[terms * peaks - 1] ** 2
            if total - terms > best:
                best = max(best, total - terms - terms * log(total / terms))
        odds.append(best - log(peaks))
    return odds


def fitted_width(profile: Profile, noise: Vector, start: float, least: float, most: float) -> float:
    """The standard deviation in turns of the Gaussian that fits best, by a compass search."""
    width, phase, step = start, 0.0, 0.25
    best = _gaussian_snr(profile, noise, width, phase)
    for attempt in range(200):
        direction, sign = attempt % 4 // 2, 1 - 2 * (attempt % 2)
        if attempt % 4 == 0:
            before = best
        trial_width = min(max(width * (1 + sign * step * direction), least), most)
        trial_phase = phase + sign * step * width * (1 - direction)
        snr = _gaussian_snr(profile, noise, trial_width, trial_phase)
        if snr > best:
            best, width, phase = snr, trial_width, trial_phase
        if attempt % 4 == 3 and best == before:
            step /= 3
            if step < 0.003:
                break
    return width


@cython.cfunc
def _gaussian_snr(profile: Profile, noise: Vector, width: float, phase: float) -> float:
    fall = exp(-2 * (pi * width) ** 2)
    turn: cython.doublecomplex = cos(2 * pi * phase) + 1j * sin(2 * pi * phase)
    factor, shape, ratio = turn, fall, fall
    signal = norm = 0.0
    for harmonic in range(len(profile)):
        whitened = shape / max(noise[harmonic], 1)
        signal += whitened * (profile[harmonic] * factor).real / noise[harmonic]
        norm += whitened * whitened
        # Harmonic n of a Gaussian is `fall` to the power of n squared.
        ratio *= fall * fall
        shape *= ratio
        factor *= turn
        if shape < 1e-4:
            break
    return signal / sqrt(norm / 2)


def profile_numbers(profile: Profile, noise: Vector, template: Vector, listed: Index) -> list:
    """For the net: the first harmonics' strength and noise, the S/N were the noise white, and the
    power over the noise's."""
    strengths, noises = [0.0] * listed, [0.0] * listed
    signal = norm = excess = 0.0
    for harmonic in range(len(profile)):
        strength = _power(profile[harmonic]) / noise[harmonic] ** 2
        if harmonic < listed:
            strengths[harmonic], noises[harmonic] = asinh(sqrt(strength)), log(noise[harmonic])
        signal += profile[harmonic].real * template[harmonic]
        norm += template[harmonic] ** 2
        excess += strength - 1
    return [*strengths, *noises, asinh(signal * sqrt(2 / norm)), asinh(excess / sqrt(len(profile)))]


def coverage(snrs: Vector, nblock: Index) -> float:
    """The fraction of the rows over which the pulse is seen."""
    size = len(snrs) // nblock
    mean = mean_square = 0.0
    for block in range(nblock):
        level = 0.0
        for row in range(block * size, (block + 1) * size):
            level += snrs[row] / size
        mean += level / nblock
        mean_square += level * level / nblock
    excess = max(mean_square - mean * mean - 0.5 / size, 0.0)
    return max(mean, 0.0) ** 2 / (max(mean, 0.0) ** 2 + excess + 1e-20)


def loudness(weights: Vector, count: Index) -> np.ndarray:
    """How loud each row was before these weights evened `count` live ones out; 0 if it is dead."""
    usual = 0.0
    for row in range(len(weights)):
        usual += weights[row] / count
    levels: Vector = np.empty(len(weights), np.float32)
    for row in range(len(weights)):
        levels[row] = min(usual / weights[row], 30.0) if weights[row] else 0
    return np.asarray(levels)


def drift_numbers(rows: Rows, profile: Profile, harmonics: Index) -> list:
    """For the net: how alike neighbouring rows are without the profile, as drifting interference
    leaves them, in phase and in quadrature; and the loudest row's share of the power."""
    share: cython.float = 1 / sqrt(len(rows))
    likeness: cython.doublecomplex = 0
    total = loudest = 0.0
    for row in range(len(rows)):
        power = 1e-6
        for harmonic in range(min(harmonics, len(profile))):
            rest = rows[row, harmonic] - profile[harmonic] * share
            power += _power(rest)
            if row:
                likeness += (rows[row - 1, harmonic] - profile[harmonic] * share).conjugate() * rest
        total += power
        loudest = max(loudest, power)
    return [likeness.real / total, abs(likeness.imag) / total, log(loudest / total)]


def compress(image: Matrix, saturation: cython.float) -> None:
    """In place: linear through the noise, and level far above it."""
    for row in range(image.shape[0]):
        for column in range(image.shape[1]):
            image[row, column] /= 2 + 2 * abs(image[row, column]) / saturation


@cython.cfunc
@cython.exceptval(check=False)
def _power(value: cython.floatcomplex) -> cython.float:
    return value.real * value.real + value.imag * value.imag
