"""The terms of a track that best line up a panel's rows, by Newton's method."""

import numpy as np
from cython.cimports.libc.math import log, pi, sqrt

from psrvet.folds.intermittent import row_templates

from .arrays import JERK, SLIP, Doubles, Matrix, Rows, Vector
from .fourier import about_mean, advanced, filtered, powers_of, profiles_of, summed, weighted
from .matrices import medians, row_dots, scaled, transposed, weighted_sum
from .memory import as_parts, as_rows, table, vector, zeros
from .pulse import matched_weights
from .spectra import Spectra, variance_across
from .sums import add_to, clip, dot, smoothed, total

_FIT_HARMONICS, _STEPS = 64, 4
# The S/N below which a profile is no template.
WORTH_FITTING = 6.0
# Chi-squared that chance passes about once in 3,000.
_SIGNIFICANT_JERK = 13.0


class Fit:
    """The fold's own profile is the template, and each term has a prior of one turn.

    A row's lateness is its pull over its stiffness, and a pull's noise has this `variance`. `snr`
    is roughly the straightened profile's, and `flicker` the variance of the rows' own S/N.
    """

    spectra: Spectra
    template_noise: tuple[float, float]
    nlive: int
    snr: float
    flicker: float
    variance: float
    pulls: Vector
    stiffness: Vector
    inverse: Doubles

    def __init__(self, spectra: Spectra, template_noise: tuple) -> None:
        self.spectra, self.template_noise = spectra, template_noise
        self.nlive, self.inverse = max(spectra.nlive, 2), np.empty((3, 3))
        self.pulls, self.stiffness = vector(len(spectra.rows)), vector(len(spectra.rows))

    def solve(self, axis: Matrix, first: int, last: int, step: Vector, errors: Doubles) -> float:
        """Fill in these terms of the step, and their covariance. Returns their chi-squared."""
        terms: Vector = step[first:last]
        covariance: Doubles = errors[first:last, first:last]
        nterm, self.inverse = len(terms), self.inverse[: len(terms), : len(terms)]
        for _ in range(_STEPS):
            self._compare(advanced(self.spectra.rows[:, :_FIT_HARMONICS], delays(axis, step)))
            # Most folds are straight already, and one step shows it.
            if not self._step(axis[first:last], terms, covariance) or not self.snr > WORTH_FITTING:
                break
        precision = self.inverse
        precision[:, :] = covariance
        _invert(precision)
        if nterm == 3 and terms[JERK] ** 2 < _SIGNIFICANT_JERK * covariance[JERK, JERK]:
            # The jerk is held at 0.
            for term in range(nterm):
                pull: float = covariance[term, JERK] / covariance[JERK, JERK]
                terms[term] -= pull * terms[JERK]
                for other in range(nterm):
                    covariance[term, other] -= pull * covariance[JERK, other]
        chi_squared: float = 0
        for term in range(nterm):
            for other in range(nterm):
                chi_squared += terms[term] * precision[term, other] * terms[other]
        return chi_squared if self.snr > WORTH_FITTING else 0

    def _compare(self, rows: Rows) -> None:
        """Each row with the mean of them all."""
        mean = summed(rows, self.nlive)
        variance, powers = variance_across(rows, mean, self.nlive), powers_of(mean)[0]
        strength = vector(len(powers))
        excess = most = 0.0
        for harmonic in range(len(powers)):
            strength[harmonic] = self.nlive * powers[harmonic] / (2 * variance[harmonic])
            excess += strength[harmonic] - 1.5
            most = max(most, excess)
        self.snr, self.variance, self.flicker = sqrt(2 * most), 0, 0
        # A pulse's filter, and its first and second derivatives in phase.
        filters = zeros(3, len(powers))
        of_height = of_stiffness = own = mean_snr = 0.0
        is_in_pulse: bool = False
        for harmonic in range(len(powers) - 1, -1, -1):
            # Harmonics that are mostly noise would only blur the pulse's edges.
            nearby = smoothed(strength, harmonic)
            trust: float = clip((max(nearby, strength[harmonic] / 2) - 2) / (nearby + 1), 1e-3, 1)
            is_in_pulse = is_in_pulse or trust > 0.5
            trust *= is_in_pulse + 0.02
            radians: float = 2 * pi * (harmonic + 1)
            filters[0, harmonic] = trust / variance[harmonic]
            filters[1, harmonic] = filters[0, harmonic] * radians
            filters[2, harmonic] = filters[1, harmonic] * radians
            noise: float = trust**2 * powers[harmonic] / variance[harmonic]
            of_height += noise
            self.variance += noise * radians**2
            of_stiffness += noise * radians**4
            # The template's noise lines up with the row that it came from, and is no stiffness.
            own += 2 * trust * radians**2 / self.nlive
        for row in range(len(rows)):
            for harmonic in range(len(powers)):
                rows[row, harmonic] *= mean[0, harmonic].conjugate()
        snrs, pulls = filtered(rows, filters[0]), filtered(rows, filters[1])
        stiffness = filtered(rows, filters[2])
        for row in range(len(rows)):
            snr: float = snrs[row].real / sqrt(of_height + 1e-30)
            mean_snr += snr / self.nlive
            self.flicker += snr**2 / self.nlive
            self.pulls[row], self.stiffness[row] = -pulls[row].imag, stiffness[row].real
        self.flicker -= mean_snr**2
        # Each stiffness is drawn towards the mean, by as much of their spread as noise explains.
        usual: float = total(self.stiffness) / self.nlive
        squares: float = dot(self.stiffness, self.stiffness) - self.nlive * usual**2
        spread: float = squares / (self.nlive - 1)
        real: float = max(1 - of_stiffness / max(spread, 1e-20), 0)
        for row in range(len(rows)):
            drawn: float = usual + real * (self.stiffness[row] - usual) - own
            self.stiffness[row] = max(drawn, 0.1 * usual) if self.spectra.weights[row] else 0

    def _step(self, basis: Matrix, terms: Vector, covariance: Doubles) -> bool:
        """Add the least-squares step to the terms, and say whether it passed its errors."""
        nterm, nrow, stiffness, inverse = len(terms), len(self.pulls), self.stiffness, self.inverse
        levers, responses = zeros(nterm, nrow), zeros(nterm, nrow)
        for term in range(nterm):
            centre: float = dot(stiffness, basis[term]) / (total(stiffness) + 1e-20)
            for row in range(nrow):
                levers[term, row] = basis[term, row] - centre if self.spectra.weights[row] else 0
        for term in range(nterm):
            for other in range(nterm):
                inverse[term, other] = term == other
                for row in range(nrow):
                    inverse[term, other] += stiffness[row] * levers[term, row] * levers[other, row]
        _invert(inverse)
        # How far each term moves for a unit of each row's pull.
        for term in range(nterm):
            for other in range(nterm):
                add_to(responses[term], levers[other], inverse[term, other])
        steps = row_dots(responses, self.pulls)
        add_to(terms, steps)
        turns = weighted_sum(steps, levers)
        for row in range(nrow):
            self.pulls[row] -= stiffness[row] * turns[row]
        variance = self.variance
        if self.nlive >= 12:
            # Jitter moves all the harmonics together, which only the rows' own scatter shows.
            variance = max(dot(self.pulls, self.pulls) / (self.nlive - 1 - nterm), 0.8 * variance)
        variance *= self.template_noise[0] + self.template_noise[1] / max(self.snr**2, 10)
        is_large: bool = False
        for term in range(nterm):
            for other in range(nterm):
                covariance[term, other] = variance * dot(responses[term], responses[other])
                for between in range(nterm):
                    covariance[term, other] += inverse[term, between] * inverse[between, other]
            is_large |= steps[term] ** 2 > 1.5**2 * covariance[term, term]
        return is_large


def delays(axis: Matrix, track: Vector) -> Vector:
    """Turns by which each row is late on this track, slips included."""
    turns = weighted_sum(track, axis)
    add_to(turns, axis[SLIP])
    return turns


def row_snrs(panel: Spectra, slips: Vector) -> Matrix:
    """(Each of the `row_templates`, row) x phase."""
    # The median harmonic gives a row's noise even beside a bright pulse.
    gains = medians(powers_of(panel.rows))
    for row in range(len(gains)):
        gains[row] = 1 / (sqrt(gains[row] / log(2)) + 1e-20)
    rows = advanced(as_rows(scaled(as_parts(panel.rows), gains)), slips)
    # Likewise the median row gives a harmonic's, with the mean taken out if the pulse is steady.
    noise = medians(transposed(powers_of(rows)))
    if_steady = medians(transposed(powers_of(about_mean(rows))))
    for harmonic in range(len(noise)):
        noise[harmonic] = sqrt(max(min(noise[harmonic], if_steady[harmonic]) / log(2), 1))
    filters = matched_weights(table((row_templates, panel.nbin, len(noise))), noise)
    return profiles_of(as_parts(weighted(rows, filters)), panel.phases)


def _invert(matrix: Doubles) -> None:
    """In place, by Gauss and Jordan. It is positive definite, so needs no pivoting."""
    for pivot in range(len(matrix)):
        scale: float = 1 / matrix[pivot, pivot]
        matrix[pivot, pivot] = 1
        for column in range(len(matrix)):
            matrix[pivot, column] *= scale
        for row in range(len(matrix)):
            if row != pivot:
                factor: float = matrix[row, pivot]
                matrix[row, pivot] = 0
                for column in range(len(matrix)):
                    matrix[row, column] -= factor * matrix[pivot, column]
