"""Sums and ranks of a vector."""

import cython
import numpy as np

from .arrays import Single, Vector
from .memory import vector


@cython.exceptval(check=False)
def clip(value: float, low: float, high: float) -> float:
    """NaN becomes `low`, so that the result is safe as an index."""
    return min(value, high) if value > low else low


def total(values: Vector) -> float:
    found: Single = 0
    for index in range(len(values)):
        found += values[index]
    return found


def dot(values: Vector, others: Vector) -> float:
    found: Single = 0
    for index in range(len(values)):
        found += values[index] * others[index]
    return found


def add_to(sums: Vector, values: Vector, weight: Single = 1) -> None:
    for index in range(len(sums)):
        sums[index] += values[index] * weight


def plus(values: Vector, level: Single, weight: Single = 1) -> Vector:
    """The level plus the weighted values."""
    sums = vector(len(values), level)
    add_to(sums, values, weight)
    return sums


def centred(values: Vector) -> Vector:
    return plus(values, -total(values) / len(values))


def absolute(values: Vector) -> Vector:
    sizes = vector(len(values))
    for index in range(len(values)):
        sizes[index] = abs(values[index])
    return sizes


def count_above(values: Vector, least: Single) -> int:
    count: cython.int = 0
    for index in range(len(values)):
        count += values[index] > least
    return count


def highest(values: Vector) -> int:
    """The place of the largest."""
    place: int = 0
    most: Single = values[0]
    for index in range(len(values)):
        if values[index] > most:
            place, most = index, values[index]
    return place


def largest(values: Vector) -> float:
    return values[highest(values)]


def ranked(values: Vector, place: int) -> float:
    """The value that sorting would put at this place. For a few, counting is quicker."""
    if len(values) > 128:
        return np.sort(values)[place]
    found: Single = 3e38
    for index in range(len(values)):
        is_enough: bool = count_above(values, values[index]) < len(values) - place
        found = min(found, values[index] if is_enough else found)
    return found


def median(values: Vector) -> float:
    """The upper one."""
    return ranked(values, len(values) // 2)


def live_quantile(values: Vector, quantile: float) -> float:
    """Of the values above zero, or 0."""
    nlive = count_above(values, 0)
    return ranked(values, len(values) - nlive + int(nlive * quantile)) if nlive else 0


def sort_descending(values: Vector) -> None:
    for index in range(1, len(values)):
        value, place = values[index], index
        while place and values[place - 1] < value:
            values[place] = values[place - 1]
            place -= 1
        values[place] = value


def smoothed(values: Vector, index: int) -> float:
    """The mean of a value and its two neighbours."""
    return (values[max(index - 1, 0)] + values[index] + values[min(index + 1, len(values) - 1)]) / 3
