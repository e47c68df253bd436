"""Pulse profiles, as harmonics."""

import json
from functools import cache
from pathlib import Path

import numpy as np
from numpy.random import Generator

from psrvet.candidate import MILLISECOND_PERIOD, FloatArray
from psrvet.folds.harmonics import phasors
from psrvet.folds.snr import gaussian_harmonics
from psrvet.simulate.draws import chance, log_normal, log_uniform

BROAD_DUTY = 0.12


@cache
def fitted_shapes() -> list[FloatArray]:
    """Fits to real profiles: each component's phase and FWHM, in profile widths, and height."""
    shapes = json.loads(Path(__file__).with_name("shapes.json").read_text())
    return [np.array(shape) for shape in shapes]


def random_duty(rng: Generator, period: float) -> float:
    """FWHM in turns. The faster a pulsar spins, the wider its beam."""
    # Broad pulses are rare among slow pulsars, and are those that are most easily taken for hum.
    if chance(rng, 0.34 if period > 1 else 0.11):
        return rng.uniform(0.1, 0.5)
    typical = min(0.028 * period**-0.3, 0.15)
    return min(max(log_normal(rng, typical, 0.65), 0.002), 0.5)


def pulse_shape(rng: Generator, harmonics: FloatArray, period: float, duty: float) -> np.ndarray:
    """A real pulsar's shape at this width, at times with outriders or an interpulse."""
    library = fitted_shapes()
    components = list(library[rng.integers(len(library))] * [duty, duty, 1])
    recycled = period < MILLISECOND_PERIOD
    while chance(rng, 0.4 if recycled else 0.15):
        components.append(_component(rng, rng.normal(0, 1.6 * duty), duty))
    if chance(rng, 0.3 if recycled else 0.05):
        components.append(_component(rng, rng.normal(0.5, 0.08), duty))
    phase, fwhm, height = np.array(components).T[..., None]
    parts = height * fwhm * gaussian_harmonics(fwhm, harmonics) * phasors(-phase * harmonics)
    return parts.sum(axis=0)


def _component(rng: Generator, phase: float, duty: float) -> FloatArray:
    return np.array([phase, duty * log_uniform(rng, 0.4, 1.4), rng.uniform(0.15, 1)])
