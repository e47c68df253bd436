"""A profile's shape: the width of its pulse, and how many equal peaks it has."""

import math

import numpy as np

from psrvet.folds.kernels.pulse import comb_odds, fitted_width
from psrvet.folds.kernels.spectra import advance
from psrvet.folds.pulse import Panel
from psrvet.folds.snr import FWHM_PER_SIGMA, resolved_duties

_WIDEST_DUTY = 0.6
_MOST_PEAKS = 32
# Natural logarithms of the odds: of a pulse over noise, and of one count over any other.
_SEEN, _SURE = 12, 3
# The share by which the peaks of one pulsar may differ through binning and single bright pulses.
_TOLERANCE = 0.05
_UNEQUAL_SIGMAS = 3


def fitted_duty(panel: Panel, start: float) -> float:
    """The FWHM in turns of the Gaussian that gives the best S/N."""
    narrowest = resolved_duties(panel.spectra.nbin).item(-1)
    sigmas = [duty / FWHM_PER_SIGMA for duty in (start, narrowest, _WIDEST_DUTY)]
    return FWHM_PER_SIGMA * fitted_width(panel.profile, panel.spectra.noise, *sigmas)


def count_peaks(panel: Panel) -> float:
    """A fold at k times the period has k, and power only in every k-th harmonic. NaN if faint."""
    odds = comb_odds(panel.profile, panel.spectra.noise, _MOST_PEAKS)
    best, next_best, *_ = sorted([*odds, -math.inf], reverse=True)
    if best < _SEEN or best - next_best < _SURE:
        return math.nan
    count = odds.index(best) + 1
    divisors = (peaks for peaks in range(count, 1, -1) if count % peaks == 0)
    return float(next((peaks for peaks in divisors if _are_equal(panel, peaks)), 1))


def _are_equal(panel: Panel, peaks: int) -> bool:
    factors = advance(np.arange(peaks) / peaks, len(panel.profile))
    snrs = (factors @ (panel.profile * panel.filter)).real
    variance = snrs.var(ddof=1) / (1 + (_TOLERANCE * snrs.mean()) ** 2)
    # Wilson and Hilferty's normal approximation to chi-squared.
    spread = 2 / (9 * (peaks - 1))
    return variance ** (1 / 3) < 1 - spread + _UNEQUAL_SIGMAS * spread**0.5
