"""RFI: undispersed pulse trains, lines and bursts, put into channels and samples and searched.

Nothing here draws what a fold looks like. Slanted and broken tracks, sinusoids in a few sub-bands
and bows across the band all come from the search's choice of harmonic, F0, F1 and DM.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from psrvet.candidate import FloatArray
from psrvet.folds.harmonics import phasors, power
from psrvet.folds.snr import FWHM_PER_SIGMA, gaussian_harmonics
from psrvet.physics.dispersion import dispersion_delay
from psrvet.simulate.canvas import Canvas, Signal
from psrvet.simulate.draws import (
    chance,
    complex_noise,
    log_uniform,
    pick,
    smooth_noise,
    some_of,
    stretch_of,
)
from psrvet.simulate.pulsar import BROAD_DUTY, pulse_shape
from psrvet.simulate.receiver import add_flicker, zap_brightest, zero_dm_filtered
from psrvet.simulate.search import found_dm, found_ratio, found_track
from psrvet.simulate.telescope import HIGHEST_DM, UNMEASURABLE_DM, Telescope

WAVEFORMS = {"pulse train": 52, "square wave": 15, "line": 28, "bursts": 5}
IMPOSTOR = "impostor"
"""RFI of any waveform that is as steady and broadband as a pulsar."""

_FEWEST_SAMPLES = 64
_FEWEST_CHANNELS = 32
# The least shares of the time and of the band in which most pulsars show.
STEADY, BROADBAND = 0.3, 0.42
_FEW_CHANNELS = 0.07
LOW_DM = 10
_MOST_LUCK, _BRIGHTEST_LUCKY_SNR = 4.0, 14


@dataclass(frozen=True)
class Source:
    """A transmitter, or several on one clock. Phases are in turns of the fold's period."""

    waveform: str
    shape: np.ndarray
    """Harmonics of the fold's period."""
    brightness: FloatArray
    """Of each sample, as are the next two."""
    turns: FloatArray
    jitter: FloatArray
    freqs: FloatArray
    """MHz of each channel, as are the next two."""
    spectrum: FloatArray
    lags: FloatArray


def add_found_interference(canvas: Canvas, telescope: Telescope, rng: Generator, snr: float) -> str:
    """Add RFI that the search chose, move the fold to the DM that it chose, and name the kind."""
    typical_dm = canvas.dm
    # Sources are drawn until there is one that this fold could tell from a pulsar.
    while True:
        source = _random_source(canvas, telescope, rng)
        harmonic = float(np.average(canvas.harmonics, weights=power(source.shape) + 1e-30))
        track = found_track(source.brightness, source.turns + source.jitter, harmonic, rng)
        canvas.dm = found_dm(
            source.spectrum * phasors(-harmonic * source.lags),
            harmonic * dispersion_delay(1.0, source.freqs) / canvas.period,
            _lowest_trial_dm(source, canvas.period / harmonic, typical_dm, rng),
            snr,
            rng,
        )
        signal = _folded(replace(source, turns=source.turns - track), canvas)
        strongest = int(np.abs(source.shape).argmax())
        is_steady = _share_in_phase(signal.time[:, strongest]) > STEADY
        is_impostor = is_steady and _share_in_phase(signal.band[:, strongest]) > BROADBAND
        if not (is_impostor and _could_be_a_pulsar(source, canvas, harmonic, snr, rng)):
            break
    if len(canvas.band) > 1 and not is_impostor and chance(rng, 0.15):
        signal.band = zero_dm_filtered(canvas, signal.band)
    if chance(rng, 0.1):
        zap_brightest(canvas, signal)
    if chance(rng, 0.15 if is_impostor else 0.5):
        # A transmitter is noisy too, so its channels are loud and count for little in the panel.
        add_flicker(canvas, rng, signal.band, 1.5 * rng.random() ** 2, log_uniform(rng, 1, 40))
    # Of the many trials that find a faint source, the best is one in which the noise helps.
    luck = min(rng.uniform(0, _MOST_LUCK), 0.6 * snr) * (snr < _BRIGHTEST_LUCKY_SNR)
    canvas.add_at_snr(signal, snr - luck)
    found = canvas.signals[-1].panels()[0].sum(axis=0)
    canvas.set_profile(canvas.profile() + found * luck / (snr - luck))
    return IMPOSTOR if is_impostor else source.waveform


def add_passing_interference(
    canvas: Canvas, telescope: Telescope, rng: Generator, snr: float
) -> None:
    """Add RFI that lies under whatever the search chose. `snr` is what it would have lined up."""
    source = _random_source(canvas, telescope, rng, {**WAVEFORMS, "bursts": 55})
    slope = rng.normal(0, log_uniform(rng, 0.5, 20))
    turns = source.turns + slope * np.linspace(0, 1, len(source.turns))
    canvas.add_at_power(_folded(replace(source, turns=turns), canvas), snr)


def _random_source(
    canvas: Canvas, telescope: Telescope, rng: Generator, waveforms: dict[str, int] = WAVEFORMS
) -> Source:
    rows, bands = len(canvas.time), len(canvas.band)
    samples = rows * -(-_FEWEST_SAMPLES // rows)
    channels = bands * -(-_FEWEST_CHANNELS * pick(rng, {1: 1, 2: 2, 4: 1}) // bands)
    waveform = pick(rng, waveforms)
    if waveform == "bursts":
        brightness = some_of(rng, samples, int(log_uniform(rng, 1, samples)))
        brightness *= power(complex_noise(rng, samples)) + 0.05
        turns: FloatArray = np.zeros(samples)
        jitter = rng.random(samples)
    else:
        brightness, turns = _brightness(rng, samples), _wander(rng, samples)
        jitter = np.full(samples, rng.random())
    freqs = replace(telescope, nsubband=channels).freqs
    shape = _shape(waveform, canvas, rng)
    return Source(waveform, shape, brightness, turns, jitter, freqs, *_spectrum(rng, channels))


def _shape(waveform: str, canvas: Canvas, rng: Generator) -> np.ndarray:
    peaks, overlaid = (1, 1) if waveform == "bursts" else found_ratio(rng, canvas.nbin, 0.2)
    overtones = canvas.harmonics * overlaid / peaks
    duty = min(log_uniform(rng, 0.008, 0.5), 0.7 / overlaid)
    if waveform == "line":
        shape = complex_noise(rng, len(overtones)) * (overtones / overlaid) ** -rng.uniform(1, 7)
    elif waveform == "square wave":
        # A sudden change of gain folds into a sawtooth.
        shape = np.sinc(overtones * rng.uniform(0.05, 0.6)) if chance(rng, 0.8) else 1j / overtones
    elif chance(rng, 0.5):
        shape = pulse_shape(rng, overtones, canvas.period, duty)
    else:
        shape = gaussian_harmonics(duty, overtones)
    sign = -1 if chance(rng, 0.5 if waveform == "square wave" else 0.08) else 1
    return (sign * shape * (canvas.harmonics % peaks == 0)).astype(np.complex64)


def _brightness(rng: Generator, samples: int) -> FloatArray:
    swell = smooth_noise(rng, samples, log_uniform(rng, 0.01, 0.3)).real
    brightness = np.exp(2.5 * rng.random() ** 3 * swell)
    if chance(rng, 0.3):
        floor = 0.05 * chance(rng, 0.4)
        brightness *= stretch_of(rng, samples, 0.02 + 0.85 * rng.random() ** 1.5) + floor
    return brightness


def _wander(rng: Generator, samples: int) -> FloatArray:
    """Turns, of a clock that is steady or whose frequency wanders."""
    if chance(rng, 0.5):
        return np.zeros(samples)
    frequency = smooth_noise(rng, samples, log_uniform(rng, 0.02, 0.6)).real
    return 0.2 * 150 ** rng.random() ** 1.5 * np.cumsum(frequency) / samples


def _spectrum(rng: Generator, channels: int) -> tuple[FloatArray, FloatArray]:
    """Each channel's brightness and phase: the whole band, or those of a few transmitters."""
    ripple = smooth_noise(rng, channels, log_uniform(rng, 0.01, 0.3))
    spectrum, lags = np.exp(2 * rng.random() ** 2 * ripple.real), np.zeros(channels)
    if chance(rng, 0.4):
        return spectrum, lags + 2 * ripple.imag * chance(rng, 0.1)
    # Under the transmitters there may be a glow over the whole band.
    lit = np.full(channels, log_uniform(rng, 0.01, 0.4) * chance(rng, 0.35))
    count = pick(rng, {1: 8, 2: 3, 3: 3, 4: 2, 6: 1, 12: 0.5})
    widest = 0.37 / count**0.7 if chance(rng, 0.8 / count**0.7) else 0.015
    spread = pick(rng, {0.0: 5, 0.05: 3, 0.2: 2})
    for _ in range(count):
        band = stretch_of(rng, channels, widest * rng.random() ** 1.3)
        lit += band * rng.uniform(0.3, 1)
        lags += band * rng.normal(0, spread)
    return spectrum * lit, lags


def _lowest_trial_dm(source: Source, period: float, typical_dm: float, rng: Generator) -> float:
    """Where the run of trial DMs starts. Broadband RFI is mostly found near 0."""
    width = _share_in_phase(source.spectrum)
    if chance(rng, 0.1 + 0.6 * width):
        return pick(rng, {0.0: 6, log_uniform(rng, 0.5, 12): 3, -rng.random(): 1})
    dm_per_turn = period / dispersion_delay(1.0, source.freqs)[0]
    # A delay of one turn from each channel to the next lines a signal up again.
    alias = len(source.freqs) * dm_per_turn
    if alias < HIGHEST_DM and chance(rng, 0.1 + 0.5 * width):
        return alias * rng.uniform(0.8, 1.1)
    # Only bright RFI is found at a DM that smears it within its own band.
    is_any = width < _FEW_CHANNELS or chance(rng, 0.2)
    return typical_dm if is_any else min(typical_dm, rng.random() * dm_per_turn / width)


def _folded(source: Source, canvas: Canvas) -> Signal:
    """The samples and the dedispersed channels, summed into the canvas's rows."""
    samples = canvas.track(source.turns)
    samples *= phasors(-source.jitter[:, None].astype(np.float32) * canvas.harmonics)
    samples *= source.brightness[:, None].astype(np.float32)
    delays = dispersion_delay(canvas.dm, source.freqs) / canvas.period
    channels = phasors(((delays - source.lags) % 1).astype(np.float32)[:, None] * canvas.harmonics)
    channels *= source.spectrum[:, None].astype(np.float32)
    time = samples.reshape(len(canvas.time), -1, len(source.shape)).sum(axis=1)
    band = channels.reshape(len(canvas.band), -1, len(source.shape)).sum(axis=1)
    return Signal(time * source.shape, band)


def _share_in_phase(rows: np.ndarray) -> float:
    """1 if all rows are alike, and 1 / rows if one holds the signal or their phases are random."""
    return float(power(rows.sum()) / (len(rows) * power(rows).sum() + 1e-30))


def _could_be_a_pulsar(
    source: Source, canvas: Canvas, harmonic: float, snr: float, rng: Generator
) -> bool:
    """Whether only other beams could tell an impostor. To teach those would lose pulsars."""
    # The FWHM of a Gaussian pulse whose power centres on this harmonic.
    duty = min(FWHM_PER_SIGMA / (2 * np.pi**1.5 * max(harmonic - 0.5, 0.5)), 0.5)
    # A bright pulse is placed to a small part of its width.
    measurable = UNMEASURABLE_DM * min(max(snr / 16, 1), 3) * rng.uniform(0.6, 1)
    if canvas.dm_sweeping(duty) < measurable:
        return False
    if canvas.dm < LOW_DM:
        return source.waveform == "pulse train" and duty < BROAD_DUTY
    return source.waveform == "pulse train" or chance(rng, 0.88)
