"""The fractions a/b by which the period of a harmonic differs from its source's."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from psrvet.sifting.arrays import take
from psrvet.sifting.parameters import LONGER_PERIOD, SUMMED_HARMONICS

_RAREST = SUMMED_HARMONICS**2 // 2
"""The largest a x b that is listed. Rarer ratios lie closer together than an orbit allows."""


class Ratios(NamedTuple):
    log: np.ndarray
    a: np.ndarray
    b: np.ndarray
    rarity: np.ndarray
    """How much less often than its fundamental a bright source is found at the ratio."""


_A, _B = np.mgrid[1 : SUMMED_HARMONICS + 1, 1 : _RAREST + 1].reshape(2, -1)
_ALL = Ratios(np.log(_A / _B), _A, _B, _A**LONGER_PERIOD * _B)
_LISTED = take(_ALL, (np.gcd(_A, _B) == 1) & (_A * _B <= _RAREST))
RATIOS = take(_LISTED, np.argsort(_LISTED.rarity, kind="stable"))
"""The commonest first, so that index 0 is the ratio 1."""
_ASCENDING = np.argsort(RATIOS.log)
_MIDPOINTS = (RATIOS.log[_ASCENDING[1:]] + RATIOS.log[_ASCENDING[:-1]]) / 2


def nearest_ratio(log_ratio: np.ndarray) -> np.ndarray:
    """As an index into `RATIOS`."""
    return _ASCENDING[_MIDPOINTS.searchsorted(log_ratio)]


def fractions(ratio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numerator and denominator of each measured ratio of two periods."""
    index = nearest_ratio(np.log(ratio))
    a, b = RATIOS.a[index], RATIOS.b[index]
    # A harmonic of a harmonic may be rarer than any that is listed.
    for row in np.flatnonzero(np.abs(ratio * b / a - 1) > 0.01):
        simple = Fraction(max(ratio[row], 1 / ratio[row])).limit_denominator(SUMMED_HARMONICS)
        a[row], b[row] = (simple if ratio[row] > 1 else 1 / simple).as_integer_ratio()
    return a, b


def ratio_texts(ratio: np.ndarray) -> list[str]:
    """Such as `1`, `1/2` or `3/2`."""
    a, b = (values.tolist() for values in fractions(ratio))
    return [f"{a}" if b == 1 else f"{a}/{b}" for a, b in zip(a, b, strict=True)]
