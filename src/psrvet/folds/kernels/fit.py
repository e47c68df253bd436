"""The terms of a track that best line up a panel's rows, by Newton's method."""

from psrvet.folds.kernels.arrays import *
from psrvet.folds.kernels.spectra import Spectra, variance_across

_FIT_HARMONICS = 64
_STEPS = 4
WORTH_FITTING = 6
"""The S/N below which a profile is no template."""


@cython.cclass
class Fit:
    """The fold's own profile is the template, and each term has a prior of one turn.

    A row's lateness is its pull over its stiffness, and a pull's noise has this `variance`. `snr`
    is roughly the straightened profile's, and `flicker` the variance of the rows' own S/N.
    """

    snr = cython.declare(cython.double, visibility="readonly")
    flicker = cython.declare(cython.double, visibility="readonly")
    variance: float
    pulls: Vector
    stiffness: Vector
    live: Vector
    nlive: Index
    terms: Vector
    covariance: Doubles

    def __init__(
        self, spectra: Spectra, basis: Matrix, nterm: Index, slips: Vector, template_noise: tuple
    ) -> None:
        """`basis` is row x term, and the rows are known to be late by `slips`."""
        self.live, self.nlive = spectra.weights, max(spectra.nlive, 2)
        self.pulls = new_vector(len(slips))
        self.stiffness = new_vector(len(slips))
        self.terms, self.covariance = new_vector(nterm), np.empty((nterm, nterm))
        rows = new_rows(len(slips), min(len(spectra.profile), _FIT_HARMONICS))
        for _ in range(_STEPS):
            for row in range(len(slips)):
                factors = advancing(rows[row], slips[row] + dot(self.terms, basis[row]))
                multiply(rows[row], spectra.rows[row], factors)
            self._compare(rows)
            widening: float = template_noise[0] + template_noise[1] / max(self.snr**2, 10)
            # Most folds are straight already, and one step shows it.
            if not self._step(basis, widening) or not self.snr > WORTH_FITTING:
                break

    @cython.cfunc
    def _compare(self, rows: Rows) -> cython.void:
        """Each row with the mean of them all."""
        mean = summed(rows, 1.0 / self.nlive)
        variance = variance_across(rows, mean, self.nlive)
        strength = new_vector(len(mean))
        excess: float = 0
        self.snr = self.variance = self.flicker = 0
        for harmonic in range(len(mean)):
            strength[harmonic] = self.nlive * power(mean[harmonic]) / (2 * variance[harmonic])
            excess += strength[harmonic] - 1.5
            self.snr = max(self.snr, sqrt(2 * max(excess, 0)))
        # A pulse's filter, and its first and second derivatives in phase.
        heights, slopes, bends = new_vector(len(mean)), new_vector(len(mean)), new_vector(len(mean))
        of_height = of_stiffness = own = mean_snr = 0.0
        is_in_pulse: cython.bint = False
        for harmonic in range(len(mean) - 1, -1, -1):
            # Harmonics that are mostly noise would only blur the pulse's edges.
            nearby = smoothed(strength, harmonic)
            trust: float = clip((max(nearby, strength[harmonic] / 2) - 2) / (nearby + 1), 1e-3, 1)
            is_in_pulse = is_in_pulse or trust > 0.5
            trust *= is_in_pulse + 0.02
            radians: float = 2 * pi * (harmonic + 1)
            heights[harmonic] = trust / variance[harmonic]
            slopes[harmonic] = heights[harmonic] * radians
            bends[harmonic] = slopes[harmonic] * radians
            noise: float = trust**2 * power(mean[harmonic]) / variance[harmonic]
            of_height += noise
            self.variance += noise * radians**2
            of_stiffness += noise * radians**4
            # The template's noise lines up with the row that it came from, and is no stiffness.
            own += 2 * trust * radians**2 / self.nlive
            mean[harmonic] = mean[harmonic].conjugate()
        for row in range(len(rows)):
            products = rows[row]
            multiply(products, products, mean)
            snr: float = filtered(products, heights).real / sqrt(of_height + 1e-30)
            mean_snr += snr / self.nlive
            self.flicker += snr**2 / self.nlive
            self.pulls[row] = -filtered(products, slopes).imag
            self.stiffness[row] = filtered(products, bends).real
        self.flicker -= mean_snr**2
        # Each stiffness is drawn towards the mean, by as much of their spread as noise explains.
        usual: float = total(self.stiffness) / self.nlive
        squares: float = dot(self.stiffness, self.stiffness) - self.nlive * usual**2
        spread: float = squares / (self.nlive - 1)
        real: float = max(1 - of_stiffness / max(spread, 1e-20), 0)
        for row in range(len(rows)):
            drawn: float = usual + real * (self.stiffness[row] - usual) - own
            self.stiffness[row] = max(drawn, 0.1 * usual) if self.live[row] else 0

    @cython.cfunc
    def _step(self, basis: Matrix, widening: float) -> cython.bint:
        """Add the least-squares step to the terms, and say whether it passed its errors."""
        nterm, nrow, stiffness = len(self.terms), len(basis), self.stiffness
        levers = new_matrix(nterm, nrow)
        inverse: Doubles = np.zeros((nterm, nterm))
        for term in range(nterm):
            centre: float = 0
            for row in range(nrow):
                centre += stiffness[row] * basis[row, term]
            centre /= total(stiffness) + 1e-20
            for row in range(nrow):
                levers[term, row] = basis[row, term] - centre if self.live[row] else 0
        for term in range(nterm):
            inverse[term, term] = 1
            for other in range(nterm):
                for row in range(nrow):
                    inverse[term, other] += stiffness[row] * levers[term, row] * levers[other, row]
        _invert(inverse)
        # How far each term moves for a unit of each row's pull.
        responses, steps = new_matrix(nterm, nrow), new_vector(nterm)
        for term in range(nterm):
            for other in range(nterm):
                for row in range(nrow):
                    responses[term, row] += inverse[term, other] * levers[other, row]
            steps[term] = dot(responses[term], self.pulls)
            self.terms[term] += steps[term]
        for term in range(nterm):
            for row in range(nrow):
                self.pulls[row] -= stiffness[row] * levers[term, row] * steps[term]
        variance = self.variance
        if self.nlive >= 12:
            # Jitter moves all the harmonics together, which only the rows' own scatter shows.
            variance = max(dot(self.pulls, self.pulls) / (self.nlive - 1 - nterm), 0.8 * variance)
        is_large: cython.bint = False
        for term in range(nterm):
            for other in range(nterm):
                shared = dot(responses[term], responses[other])
                self.covariance[term, other] = widening * variance * shared
                for between in range(nterm):
                    self.covariance[term, other] += inverse[term, between] * inverse[between, other]
            is_large |= steps[term] ** 2 > 1.5**2 * self.covariance[term, term]
        return is_large

    def solution(self, least_for_jerk: float) -> tuple:
        """The terms, their covariance, and their chi-squared against zero.

        A third term is held at 0 unless its own chi-squared reaches `least_for_jerk`.
        """
        terms, covariance, nterm = self.terms, self.covariance, len(self.terms)
        precision: Doubles = np.empty((nterm, nterm))
        precision[:, :] = covariance
        _invert(precision)
        if nterm == 3 and terms[2] ** 2 < least_for_jerk * covariance[2, 2]:
            for term in range(nterm):
                pull: float = covariance[term, 2] / covariance[2, 2]
                terms[term] -= pull * terms[2]
                for other in range(nterm):
                    covariance[term, other] -= pull * covariance[2, other]
        chi_squared: float = 0
        for term in range(nterm):
            for other in range(nterm):
                chi_squared += terms[term] * precision[term, other] * terms[other]
        rows = [[covariance[term, other] for other in range(nterm)] for term in range(nterm)]
        return [terms[term] for term in range(nterm)], rows, chi_squared


@cython.cfunc
def _invert(matrix: Doubles) -> cython.void:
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
