"""The fractions a/b by which the period of a harmonic differs from its source's."""

from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np

from psrvet.sifting.parameters import LONGER_PERIOD, RAREST_RATIO

LONGEST_MULTIPLE = 32
"""Searches sum no more harmonics than this."""
_LISTED_WITHIN = 0.01


class Ratios(NamedTuple):
    log: np.ndarray
    a: np.ndarray
    b: np.ndarray
    rarity: np.ndarray
    """How much less often than its fundamental a bright source is found at the ratio."""


@cache
def ratios() -> Ratios:
    """The commonest first, so that index 0 is the ratio 1."""
    a, b = np.mgrid[1 : LONGEST_MULTIPLE + 1, 1 : RAREST_RATIO + 1].reshape(2, -1)
    rarity = a**LONGER_PERIOD * b
    kept = np.flatnonzero((np.gcd(a, b) == 1) & (a * b <= RAREST_RATIO))
    kept = kept[np.argsort(rarity[kept], kind="stable")]
    return Ratios(np.log(a / b)[kept], a[kept], b[kept], rarity[kept])


@cache
def _ascending() -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(ratios().log)
    logs = ratios().log[order]
    return order, (logs[1:] + logs[:-1]) / 2


def nearest_ratio(log_ratio: np.ndarray) -> np.ndarray:
    """As an index into `ratios()`."""
    order, midpoints = _ascending()
    return order[midpoints.searchsorted(log_ratio)]


def snapped(log_ratio: np.ndarray) -> np.ndarray:
    return ratios().log[nearest_ratio(log_ratio)]


def fractions(ratio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numerator and denominator of each measured ratio of two periods."""
    log_ratio = np.log(ratio)
    index = nearest_ratio(log_ratio)
    a, b = ratios().a[index], ratios().b[index]
    # A harmonic of a harmonic may be rarer than any that is listed.
    for row in np.flatnonzero(np.abs(log_ratio - ratios().log[index]) > _LISTED_WITHIN):
        simple = Fraction(max(ratio[row], 1 / ratio[row])).limit_denominator(LONGEST_MULTIPLE)
        a[row], b[row] = (simple if ratio[row] > 1 else 1 / simple).as_integer_ratio()
    return a, b


def ratio_texts(ratio: np.ndarray) -> list[str]:
    """Such as `1`, `1/2` or `3/2`."""
    a, b = (values.tolist() for values in fractions(ratio))
    return [f"{a}" if b == 1 else f"{a}/{b}" for a, b in zip(a, b, strict=True)]
