"""Random draws that the simulator's parts share."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from psrvet.candidate import FloatArray

Option = TypeVar("Option")


def chance(rng: Generator, probability: float) -> bool:
    return rng.random() < probability


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def log_normal(rng: Generator, median: float, sigma: float) -> float:
    return median * math.exp(sigma * rng.standard_normal())


def pick(rng: Generator, weights: Mapping[Option, float]) -> Option:
    left = rng.random() * sum(weights.values())
    for option, weight in weights.items():
        left -= weight
        if left < 0:
            return option
    return next(iter(weights))


def complex_noise(rng: Generator, *shape: int) -> np.ndarray:
    """Complex Gaussian values of unit power."""
    parts = rng.standard_normal((*shape, 2), dtype=np.float32)
    return parts.view(np.complex64)[..., 0] * np.float32(0.5**0.5)


def smooth_noise(rng: Generator, size: int, scale: float) -> np.ndarray:
    """Complex noise of unit power that stays alike over `scale` of its length."""
    taper = 1 / (1 + _squared_frequencies(size) * (np.pi * scale) ** 2)
    return np.fft.fft(complex_noise(rng, 2 * size) * taper)[:size] / math.sqrt(taper @ taper)


@lru_cache(maxsize=64)
def _squared_frequencies(size: int) -> FloatArray:
    return np.square(np.fft.fftfreq(2 * size, 1 / (2 * size)))


def stretch_of(rng: Generator, size: int, fraction: float) -> FloatArray:
    """1 over one unbroken stretch of about `fraction` of the rows, and 0 elsewhere."""
    length = min(max(round(size * fraction), 1), size)
    start = min(max(int(rng.integers(-length // 2, size)), 0), size - length)
    rows = np.zeros(size)
    rows[start : start + length] = 1
    return rows


def some_of(rng: Generator, size: int, count: int) -> FloatArray:
    """1 in `count` scattered rows, and 0 elsewhere."""
    return (rng.permutation(size) < count).astype(float)
