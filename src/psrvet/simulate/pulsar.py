"""Pulsars: what the star, the interstellar medium and an imperfect fold each do to the pulse."""

import json
from functools import cache
from pathlib import Path

import numpy as np
from numpy.random import Generator

from psrvet.candidate import MILLISECOND_PERIOD, FloatArray
from psrvet.folds.harmonics import phasors, power
from psrvet.folds.snr import gaussian_harmonics
from psrvet.simulate.canvas import Canvas, Signal
from psrvet.simulate.draws import (
    chance,
    log_normal,
    log_uniform,
    pick,
    smooth_noise,
    some_of,
    stretch_of,
)
from psrvet.simulate.receiver import zero_dm_filtered
from psrvet.simulate.search import found_ratio, found_track
from psrvet.simulate.telescope import NEAREST_DM, UNMEASURABLE_DM

BROAD_DUTY = 0.12
_FASTEST_PERIOD = 1.3e-3
_SLOWEST_PERIOD = 30.0
_HIGHEST_DM_OF_WIDE_SCINTLES = 60


def random_snr(rng: Generator) -> float:
    """Most discoveries are faint; known pulsars reach the thousands."""
    spans = {(6.5, 10): 29, (10, 18): 35, (18, 60): 24, (60, 3000): 14}
    return log_uniform(rng, *pick(rng, spans))


def add_pulsar(
    canvas: Canvas, rng: Generator, snr: float, duty: float | None = None, nearby: bool = False
) -> None:
    """Add a pulsar of about the fold's DM. With `duty`, it is one Gaussian of that FWHM.

    A `nearby` one moves the fold to DM 0 or close to it, if the band could not tell better.
    """
    if duty is None:
        shape, width, peaks = _folded_shape(canvas, rng)
        # The search added up every peak, and the S/N is that of one.
        snr = max(snr * peaks**-0.3, min(snr, 5.5))
        nearby = nearby and peaks == 1
        spectrum = _spectrum(canvas, rng) * _scattering(canvas, rng, width)
    else:
        shape, width = gaussian_harmonics(duty, canvas.harmonics), duty
        spectrum = _spectrum(canvas, rng)
    width = max(width, 1 / canvas.nbin)
    if nearby and width < BROAD_DUTY and canvas.dm_sweeping(width) > UNMEASURABLE_DM:
        canvas.dm = 0.0 if chance(rng, 0.6) else rng.uniform(0, 4)
    band = spectrum * canvas.track_at_dm(_true_dm(canvas, rng, width, snr))
    if chance(rng, 0.2) and canvas.dm > canvas.dm_sweeping(2 * width):
        band = zero_dm_filtered(canvas, band)
    time = _brightness(canvas, rng) * canvas.track(_phase_residuals(canvas, rng, width, snr))
    canvas.add_at_snr(Signal(time * shape, band), snr)


def _folded_shape(canvas: Canvas, rng: Generator) -> tuple[np.ndarray, float, int]:
    """Harmonics, pulse width and peaks of a fold at the period, or a fraction or multiple of it."""
    peaks, overlaid = found_ratio(rng, canvas.nbin, 0.09)
    period = canvas.period * overlaid / peaks
    if not _FASTEST_PERIOD < period < _SLOWEST_PERIOD:
        peaks, overlaid, period = 1, 1, canvas.period
    duty = min(_random_duty(rng, period), 0.55 / overlaid)
    shape = pulse_shape(rng, canvas.harmonics * overlaid / peaks, period, duty)
    binned = np.sinc(canvas.harmonics / canvas.nbin)
    return shape * binned * (canvas.harmonics % peaks == 0), duty * overlaid / peaks, peaks


@cache
def _fitted_shapes() -> list[FloatArray]:
    """Fits to real profiles: each component's phase and FWHM, in profile widths, and height."""
    shapes = json.loads(Path(__file__).with_name("shapes.json").read_text())
    return [np.array(shape) for shape in shapes]


def _random_duty(rng: Generator, period: float) -> float:
    """FWHM in turns. The faster a pulsar spins, the wider its beam."""
    # Broad pulses are rare among slow pulsars, and are those that are most easily taken for hum.
    if chance(rng, 0.34 if period > 1 else 0.11):
        return rng.uniform(0.1, 0.5)
    typical = min(0.028 * period**-0.3, 0.15)
    return min(max(log_normal(rng, typical, 0.65), 0.002), 0.5)


def pulse_shape(rng: Generator, harmonics: FloatArray, period: float, duty: float) -> np.ndarray:
    """A real pulsar's shape at this width, at times with outriders or an interpulse."""
    library = _fitted_shapes()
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


def _spectrum(canvas: Canvas, rng: Generator) -> FloatArray:
    """Brightness of each sub-band: spectral index, the receiver's bandpass, and scintillation."""
    rows = len(canvas.freqs)
    flux = (canvas.freqs / canvas.freqs[0]) ** rng.normal(-1.2, 1.4)
    flux = flux * np.exp(rng.uniform(0, 0.6) * smooth_noise(rng, rows, 0.15).real)
    if canvas.dm < _HIGHEST_DM_OF_WIDE_SCINTLES and chance(rng, 0.06):
        # One scintle holds nearly all of the flux.
        offsets = (np.linspace(0, 1, rows) - rng.random()) / log_uniform(rng, 0.025, 0.12)
        flux = flux * (np.exp(-(offsets**2) / 2) + rng.uniform(0.001, 0.04))
    elif chance(rng, 0.3):
        scintles = power(smooth_noise(rng, rows, log_uniform(rng, 0.005, 0.15)))
        flux = flux * (scintles ** rng.uniform(1, 1.5) + rng.uniform(0, 0.5))
    if chance(rng, 0.06):
        # A pulsar off the beam's centre, or behind a filter, shows in only part of the band.
        flux = flux * (stretch_of(rng, rows, rng.uniform(0.35, 0.8)) + 0.05)
    return flux[:, None]


def _scattering(canvas: Canvas, rng: Generator, width: float) -> np.ndarray | float:
    if not chance(rng, 0.25):
        return 1.0
    tail = min(width * log_uniform(rng, 0.2, 4), 0.3)
    tails = tail * (canvas.freqs / np.median(canvas.freqs))[:, None] ** -4
    # The search's DM takes up most of the tail's delay.
    realigned = phasors(np.minimum(tails, width) * canvas.harmonics * 0.5)
    return realigned / (1 + 2j * np.pi * tails * canvas.harmonics)


def _true_dm(canvas: Canvas, rng: Generator, width: float, snr: float) -> float:
    if len(canvas.freqs) == 1:
        return canvas.dm
    error = rng.normal(0, 0.1 + 1.2 / snr)
    if snr > 12 and chance(rng, 0.15):
        error = rng.uniform(-1, 1) * min(snr / 12, 4)
    offset = canvas.dm_sweeping(min(max(error * width, -0.5), 0.5))
    if canvas.dm < NEAREST_DM and canvas.dm_sweeping(width) > UNMEASURABLE_DM:
        # A file may also say 0 of a fold that was dedispersed before.
        return rng.uniform(0, 6) if snr > 16 else canvas.dm + rng.uniform(-1, 4)
    # A fold's DM may be wrong, but not so wrong that the pulsar would have none.
    offset = min(max(offset, -0.5 * canvas.dm), canvas.dm + 8)
    return max(canvas.dm + offset, NEAREST_DM)


def _brightness(canvas: Canvas, rng: Generator) -> FloatArray:
    """Of each sub-integration: pulse-to-pulse changes, scintillation, nulls and eclipses."""
    rows = len(canvas.time)
    slow = canvas.period > 0.1
    flux = np.exp(log_normal(rng, 0.25 if slow else 0.08, 0.7) * rng.standard_normal(rows))
    flux = np.minimum(flux, 8)
    if chance(rng, 0.25):
        flux *= power(smooth_noise(rng, rows, log_uniform(rng, 0.03, 0.6))) + rng.uniform(0.1, 0.8)
    if chance(rng, 0.11):
        flux *= stretch_of(rng, rows, rng.uniform(0.25, 0.9)) + 0.01
    elif chance(rng, 0.06):
        flux *= 1.01 - stretch_of(rng, rows, rng.uniform(0.1, 0.6))
    elif slow and chance(rng, 0.22):
        flux *= some_of(rng, rows, max(round(rows * log_uniform(rng, 0.06, 0.8)), 3)) + 0.002
    return flux[:, None]


def _phase_residuals(canvas: Canvas, rng: Generator, width: float, snr: float) -> FloatArray:
    """Turns: jitter, an error in the period, and what the search left of an orbit."""
    times = canvas.times
    turns = rng.random() + width * rng.normal(0, 0.15) * times
    if chance(rng, 0.3 if canvas.period < MILLISECOND_PERIOD else 0.1):
        reach = min(width * log_uniform(rng, 0.3, min(snr / 7, 4)), 0.3)
        linear, square, cube = reach * rng.uniform(-1, 1, 3) * [0.6, 1.3, 1]
        turns += linear * times + square * times**2 + cube * (2.5 * times**3 - 1.5 * times)
    elif canvas.period < MILLISECOND_PERIOD and snr > 10 and chance(rng, 0.2):
        orbit = np.sin(np.pi * (log_uniform(rng, 0.15, 1.5) * times + 2 * rng.random()))
        orbit *= width * log_uniform(rng, 0.5, min(snr / 2, 30))
        turns += orbit - found_track(np.ones_like(times), orbit, max(0.2 / width, 1), rng)
    if canvas.period > 0.1 and chance(rng, 0.3):
        turns += width * rng.uniform(0, 0.3) * rng.standard_normal(len(times))
    return turns
