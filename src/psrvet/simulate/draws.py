"""Random draws that the simulator's parts share."""

import math
from bisect import bisect
from collections.abc import Mapping
from itertools import accumulate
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
    totals = list(accumulate(weights.values()))
    return list(weights)[bisect(totals, rng.random() * totals[-1])]


def complex_noise(rng: Generator, *shape: int) -> np.ndarray:
    """Complex Gaussian values of unit power."""
    parts = rng.standard_normal((*shape, 2), dtype=np.float32)
    return parts.view(np.complex64)[..., 0] * np.float32(0.5**0.5)


def smooth_noise(rng: Generator, size: int, scale: float) -> np.ndarray:
    """Complex noise of unit power that stays alike over `scale` of its length."""
    taper = 1 / (1 + np.fft.fftfreq(2 * size, 1 / (2 * size * np.pi * scale)) ** 2)
    return np.fft.fft(complex_noise(rng, 2 * size) * taper)[:size] / math.sqrt(taper @ taper)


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
