"""A profile's shape: the width of its pulse, and how many equal peaks it has."""

from psrvet.folds.kernels.arrays import *
from psrvet.folds.kernels.pulse import Panel
from psrvet.folds.snr import FWHM_PER_SIGMA, resolved_duties

_WIDEST_DUTY = 0.6
_MOST_PEAKS = cython.declare(Index, 32)
# Natural logarithms of the odds: of a pulse over noise, and of one count over any other.
_SEEN, _SURE = 12, 3
# The share by which the peaks of one pulsar may differ through binning and single bright pulses.
_PEAK_TOLERANCE = 0.05
_UNEQUAL_SIGMAS = 3


def fitted_duty(panel: Panel, start: float) -> float:
    """The FWHM in turns of the Gaussian that gives the best S/N, by a compass search."""
    narrowest: float = min(resolved_duties(panel.nbin).item(-1), start)
    factors = new_profile(len(panel.profile))
    duty, phase, step, best = start, 0.0, 0.2, _gaussian_snr(panel, factors, start, 0)
    while step > 0.005:
        before = best
        for wider, later in ((1, 0), (-1, 0), (0, 0.5), (0, -0.5)):
            trial_duty = clip(duty * (1 + wider * step), narrowest, _WIDEST_DUTY)
            trial_phase: float = phase + later * step * duty
            if (snr := _gaussian_snr(panel, factors, trial_duty, trial_phase)) > best:
                best, duty, phase = snr, trial_duty, trial_phase
        if not best > before:
            step /= 3
    return duty


@cython.cfunc
def _gaussian_snr(panel: Panel, factors: Profile, duty: float, phase: float) -> float:
    fall = exp(-2 * (pi * duty / cython.cast(float, FWHM_PER_SIGMA)) ** 2)
    advancing(factors, phase)
    shape = ratio = fall
    signal = norm = 0.0
    for harmonic in range(len(factors)):
        whitened: float = shape / max(panel.noise[harmonic], 1)
        height: float = (panel.profile[harmonic] * factors[harmonic]).real
        signal += whitened * height / panel.noise[harmonic]
        norm += whitened**2
        # Harmonic n of a Gaussian is `fall` to the power of n squared.
        ratio *= fall**2
        shape *= ratio
        if shape < 1e-4:
            break
    return signal / sqrt(norm / 2)


def count_peaks(panel: Panel) -> float:
    """A fold at k times the period has k, and power only in every k-th harmonic. NaN if faint."""
    best = next_best = -1e300
    count: Index = 1
    for peaks in range(1, _MOST_PEAKS + 1):
        odds: float = _comb_odds(panel, peaks) - log(peaks)
        next_best = max(next_best, min(odds, best))
        if odds > best:
            best, count = odds, peaks
    if best < _SEEN or best - next_best < _SURE:
        return math.nan
    for peaks in range(count, 1, -1):
        if count % peaks == 0 and _are_equal(panel, peaks):
            return peaks
    return 1


@cython.cfunc
def _comb_odds(panel: Panel, peaks: Index) -> float:
    """That the first few of the harmonics of so many peaks have a higher mean power than noise."""
    strength = best = 0.0
    for terms in range(1, len(panel.profile) // peaks + 1):
        strength += power(panel.profile[terms * peaks - 1]) / panel.noise[terms * peaks - 1] ** 2
        if strength - terms > best:
            best = max(best, strength - terms - terms * log(strength / terms))
    return best


@cython.cfunc
def _are_equal(panel: Panel, peaks: Index) -> cython.bint:
    moved = new_profile(len(panel.profile))
    mean = squares = 0.0
    for peak in range(peaks):
        multiply(moved, panel.profile, advancing(moved, float(peak) / peaks))
        snr: float = filtered(moved, panel.filter).real
        mean += snr / peaks
        squares += snr**2
    variance: float = max(squares - peaks * mean**2, 0) / (peaks - 1)
    variance /= 1 + (_PEAK_TOLERANCE * mean) ** 2
    # Wilson and Hilferty's normal approximation to chi-squared.
    spread: float = 2.0 / (9 * (peaks - 1))
    return variance < (1 - spread + _UNEQUAL_SIGMAS * sqrt(spread)) ** 3
