"""The error budget: how far apart two measurements of one pulsar may be.

Sifting links nothing farther apart than this, and follow-up searches at least as far. Allowances
in period are fractions of it. Arguments are numbers or arrays, with NaN for what is not known.
"""

import numpy as np

from psrvet.physics.dispersion import sweep_per_dm
from psrvet.physics.spin import acceleration_of

Values = np.ndarray | float

SIGMAS = 3
"""How many standard errors a measurement may be out."""

EARTH_DOPPLER = 1.05e-4
"""The Earth's orbit and spin move a period by at most this, either way."""
EARTH_SPIN = 2e-6
"""What is left of that after barycentring without a site."""
EARTH_ACCELERATION = 0.05
"""m/s^2, at most, of a telescope."""
LIGHT_TIME = 580.0
"""Seconds, at most, between a time at the telescope and the same pulse's at the barycentre."""

WIDE_ORBIT = 2.3e-3
"""From one side of a tight orbit to the other. The Double Pulsar swings by 2.0e-3."""
NARROW_ORBIT = 2e-4
"""For a slow pulsar: a wide orbit, a glitch, or four years of Vela's spin-down."""
RECYCLED_PERIOD = 0.1
"""Seconds. Most faster pulsars were spun up by a companion, and few slower ones have any."""
USUAL_ACCELERATION = 50.0
"""m/s^2: what most binaries stay within."""

_TYPICAL_DURATION, _TYPICAL_DUTY = 300.0, 0.1
_MOST_DIGITS = 13


def orbit_allowance(period: Values, is_accelerated: np.ndarray | bool = False) -> np.ndarray:
    """How far a barycentric period may move between any two epochs."""
    return np.where((period < RECYCLED_PERIOD) | is_accelerated, WIDE_ORBIT, NARROW_ORBIT)


def is_accelerated(period: Values, pdot: Values, pdot_err: Values) -> np.ndarray:
    """Whether a derivative stands out from its error and from the telescope's own motion."""
    beyond_error = np.abs(pdot) - SIGMAS * np.asarray(pdot_err)
    return acceleration_of(np.asarray(period), beyond_error) > EARTH_ACCELERATION


def period_tolerance(
    period: Values, period_err: Values, duration: Values, duty: Values
) -> np.ndarray:
    """How far one measured period may be from the truth, rounding apart."""
    # It is no less than the error at which the pulse drifts by its own width.
    width = np.clip(_or_typical(duty, _TYPICAL_DUTY), 0.05, 0.3)
    smear = width * period / _or_typical(duration, _TYPICAL_DURATION)
    return np.fmax(SIGMAS * period_err / period, smear)


def dm_smear(period: Values, duty: Values, low_mhz: Values, high_mhz: Values) -> np.ndarray:
    """The error in DM that smears the pulse by its own width; NaN without a band."""
    sweep = sweep_per_dm(_or_typical(low_mhz, np.nan), _or_typical(high_mhz, np.nan))
    return _or_typical(duty, _TYPICAL_DUTY) * period / _or_typical(sweep, np.nan)


def dm_tolerance(dm: Values, dm_err: Values, smear: Values) -> np.ndarray:
    """How far one measured DM may be from the truth, given its `dm_smear`."""
    size = np.abs(dm)
    smear = np.where(np.isnan(smear), 2 + 0.1 * size, smear)
    # A search's grid of DMs is never finer than the lower bound, nor coarser than the upper.
    return np.fmax(SIGMAS * dm_err, np.clip(smear, 1 + 0.03 * size, 10 + 0.25 * size))


def rounding(values: Values, fewest_digits: int = 3) -> np.ndarray:
    """A unit of each number's last digit, as a fraction of it; 0 if it was written in full.

    A number such as 0.5 is taken to have had `fewest_digits`, and to have lost their zeros.
    """
    size = _or_typical(np.abs(values), np.nan)
    mantissa = size / 10 ** np.floor(np.log10(size))
    unit = np.zeros(np.shape(size))
    for decimals in range(_MOST_DIGITS - 2, fewest_digits - 2, -1):
        is_round = np.abs(mantissa - np.round(mantissa, decimals)) < 1e-14
        if not is_round.any():
            break
        unit = np.where(is_round, 10.0**-decimals / mantissa, unit)
    return unit


def _or_typical(values: Values, typical: float) -> np.ndarray:
    return np.where(np.greater(values, 0), values, typical)
