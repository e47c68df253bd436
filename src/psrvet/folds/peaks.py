"""How many equal peaks a profile has. A fold at k times the period has k."""

import math

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.folds.harmonics import phasors, power

MOST_PEAKS = 32

# Natural logarithms of the odds: of a pulse over noise, and of one count over any other.
_SEEN, _SURE = 12, 3
# The share by which the peaks of one pulsar may differ through binning and single bright pulses.
_TOLERANCE = 0.05
_UNEQUAL_SIGMAS = 3


def count_peaks(harmonics: np.ndarray, weights: FloatArray, noise: FloatArray) -> float:
    """From a profile with a peak at phase 0, and that peak's matched filter. NaN if too faint.

    With k equal peaks, only every k-th harmonic holds power.
    """
    powers = power(harmonics / noise)
    counts = range(1, min(MOST_PEAKS, len(powers)) + 1)
    odds = np.array([_log_odds(powers[peaks - 1 :: peaks]) - math.log(peaks) for peaks in counts])
    best = int(odds.argmax()) + 1
    if odds.max() < _SEEN or np.count_nonzero(odds > odds.max() - _SURE) > 1:
        return math.nan
    divisors = (peaks for peaks in range(best, 1, -1) if best % peaks == 0)
    return float(next((k for k in divisors if _are_equal(harmonics * weights, k)), 1))


def _log_odds(powers: FloatArray) -> float:
    """That the first few of these powers have a higher mean than the noise's 1."""
    counts = np.arange(1, len(powers) + 1)
    means = np.maximum(np.cumsum(powers) / counts, 1)
    return float((counts * (means - 1 - np.log(means))).max())


def _are_equal(filtered: np.ndarray, peaks: int) -> bool:
    orders = np.arange(1, len(filtered) + 1)
    snrs = (phasors(np.arange(peaks)[:, None] / peaks * orders) @ filtered).real
    variance = snrs.var(ddof=1) / (1 + (_TOLERANCE * snrs.mean()) ** 2)
    # Wilson and Hilferty's normal approximation to chi-squared.
    spread = 2 / (9 * (peaks - 1))
    return variance ** (1 / 3) < 1 - spread + _UNEQUAL_SIGMAS * spread**0.5
