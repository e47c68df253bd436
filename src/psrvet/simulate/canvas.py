"""A fold held as harmonics, to which signals are added in both panels consistently."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from psrvet.candidate import Candidate, FloatArray
from psrvet.folds.harmonics import middle, phasors, power
from psrvet.folds.kernels.pulse import matched_weights
from psrvet.folds.kernels.spectra import row_weights, unit_panel
from psrvet.folds.snr import snr_by_phase, templates
from psrvet.physics.dispersion import dispersion_delay
from psrvet.simulate.draws import complex_noise


@dataclass
class Signal:
    """Its harmonic k in sub-integration t and sub-band f is time[t, k] * band[f, k]."""

    time: np.ndarray
    band: np.ndarray

    def panels(self) -> tuple[np.ndarray, np.ndarray]:
        return self.time * self.band.sum(axis=0), self.band * self.time.sum(axis=0)


@dataclass
class Canvas:
    """Rows x harmonics (from 1) of both panels, scaled so that they sum to one profile."""

    time: np.ndarray
    band: np.ndarray
    time_gains: FloatArray
    """Rows x 1: what each row is multiplied by on the way out; 0 if it is zapped."""
    band_gains: FloatArray
    freqs: FloatArray
    nbin: int
    period: float
    dm: float
    """NaN where a real fold does not know it."""
    signals: list[Signal] = field(default_factory=list)
    """What has been added, which the panels alone do not tell."""

    @classmethod
    def of_candidate(cls, candidate: Candidate) -> "Canvas":
        nbin = candidate.subints.shape[1]
        time, time_gains = _levelled(candidate.subints, nbin)
        band, band_gains = time.sum(axis=0, keepdims=True), np.ones_like(time_gains[:1], float)
        if candidate.subbands is not None:
            band, band_gains = _levelled(candidate.subbands, nbin)
        ratio = (np.abs(time.sum(axis=0)).sum() + 1e-9) / (np.abs(band.sum(axis=0)).sum() + 1e-9)
        freqs = np.array([1400.0]) if candidate.freqs is None else candidate.freqs
        dm = np.nan if candidate.dm is None else candidate.dm
        return cls(time, band * ratio, time_gains, band_gains, freqs, nbin, candidate.period, dm)

    def panels(self) -> tuple[FloatArray, FloatArray | None]:
        """Sub-integrations, and sub-bands if there are several."""
        subints = self._bins(self.time * self.time_gains)
        return subints, self._bins(self.band * self.band_gains) if len(self.band) > 1 else None

    def fold(self, **header: Any) -> Candidate:
        subints, subbands = self.panels()
        header |= {"freqs": self.freqs, "period": self.period, "dm": self.dm}
        return Candidate(subints=subints, subbands=subbands, **header)

    def cube(self, rng: Generator) -> FloatArray:
        """Time x frequency x phase, for a canvas that began as white noise."""
        live = (self.time_gains > 0)[:, None] & (self.band_gains > 0)
        rows, bands = live.any(axis=1).sum(), live.any(axis=0).sum()
        cells = complex_noise(rng, len(self.time), *self.band.shape)
        noise = self.noise()
        cells *= np.minimum(1.2 * noise / middle(noise), 1) * np.float32(bands**-0.5)
        for signal in self.signals:
            cells += signal.time[:, None] * signal.band
        cells *= live
        # The panels hold noise of their own, and whatever was done to the profile.
        cells += (self.time - cells.sum(axis=1))[:, None] * (live / np.float32(bands))
        cells += (self.band - cells.sum(axis=0)) * (live / np.float32(rows))
        cells *= (self.time_gains[:, None] * self.band_gains).astype(np.float32)
        return self._bins(cells.reshape(-1, cells.shape[-1])).reshape(*cells.shape[:2], -1)

    @cached_property
    def harmonics(self) -> FloatArray:
        return np.arange(1, self.time.shape[1] + 1, dtype=np.float32)

    @cached_property
    def times(self) -> FloatArray:
        """Of each sub-integration, from -1 to 1."""
        return (2 * np.arange(len(self.time)) + 1) / len(self.time) - 1

    @cached_property
    def delays(self) -> FloatArray:
        """Seconds behind the top of the band, for each unit of DM."""
        return dispersion_delay(1.0, self.freqs)

    def dm_sweeping(self, turns: float) -> float:
        """The DM that moves a pulse by this much across the band; huge if there is no band."""
        return turns * self.period / max(float(self.delays[0]), 1e-12)

    def track(self, turns: FloatArray) -> np.ndarray:
        """Rows x harmonics of a pulse at these phases, smeared by its motion within each row."""
        moved = phasors((-turns % 1).astype(np.float32)[:, None] * self.harmonics)
        if len(turns) < 2:
            return moved
        steps = (turns[1:] - turns[:-1]).astype(np.float32)
        motion = np.concatenate([steps[:1], (steps[:-1] + steps[1:]) / 2, steps[-1:]])
        angles = np.abs(np.pi * motion[:, None]) * self.harmonics + np.float32(1e-6)
        return moved * (np.sin(angles) / angles)

    def track_at_dm(self, dm: float) -> np.ndarray:
        """How a signal of this DM crosses the sub-bands, dedispersed as they are at the fold's."""
        return self.track((dm - self.dm) * (self.delays - self.delays.mean()) / self.period)

    def profile(self) -> np.ndarray:
        """The sum of the sub-integrations, with loud ones turned down as the S/N has them."""
        return _evened(self.time[self.time_gains[:, 0] > 0]).sum(axis=0)

    def noise(self) -> FloatArray:
        """Each harmonic's noise in the profile, from the scatter between rows."""
        rows = self.time[self.time_gains[:, 0] > 0]
        if len(rows) < 4:
            rows = max(rows, self.band[self.band_gains[:, 0] > 0], key=len)
        if len(rows) < 4:
            level = middle(power(self.time.sum(axis=0))) / np.log(2)
            return np.sqrt(level + 1e-12) * np.ones_like(self.harmonics)
        rows = _evened(rows)
        scatter = power(rows - rows.mean(axis=0)).sum(axis=0)
        return np.sqrt(scatter * len(rows) / (len(rows) - 1) + 1e-12)

    def snr_of(self, profile: np.ndarray, noise: FloatArray) -> float:
        """The S/N that psrvet would report for this profile, were the noise to leave it alone."""
        typical = middle(noise)
        relative = np.maximum(noise / typical, 0.3)
        weights = matched_weights(templates(self.nbin, len(profile)), relative.astype(np.float32))
        return float(snr_by_phase(weights * profile / typical, self.nbin).max())

    def add_at_snr(self, signal: Signal, snr: float) -> None:
        """Add a signal whose summed profile has this S/N against the noise already there."""
        noise = self.noise()
        # Where bins share samples, a pulse is smoothed just as the noise is.
        live = self._live_part(signal, np.minimum(1.2 * noise / middle(noise), 1))
        profile = live.time.sum(axis=0) * live.band.sum(axis=0)
        self._add(live, snr / (self.snr_of(profile, noise) + 1e-6))

    def add_at_power(self, signal: Signal, snr: float) -> None:
        """Add a signal that would have this S/N in unit noise, were all its rows lined up."""
        live = self._live_part(signal, 1.0)
        time, band = live.panels()
        in_time = 2 * power(time).sum()
        in_band = 2 * power(band).sum() * len(band) / len(time)
        self._add(live, snr / np.sqrt(max(in_time, in_band) + 1e-9))

    def set_profile(self, profile: np.ndarray) -> None:
        """Give the fold another profile, and keep how its rows differ."""
        change = profile - self.profile()
        _spread(change, self.time, self.time_gains)
        _spread(change, self.band, self.band_gains)

    def reconcile(self) -> None:
        """Make the sub-bands sum to what the sub-integrations do."""
        _spread(self.time.sum(axis=0) - self.band.sum(axis=0), self.band, self.band_gains)

    def forget_profile(self, rng: Generator) -> None:
        """Replace whatever the search found by the plain noise of these rows."""
        self.set_profile(complex_noise(rng, len(self.harmonics)) * self.noise())

    def _live_part(self, signal: Signal, smoothing: float | FloatArray) -> Signal:
        time = (signal.time * (self.time_gains > 0) * smoothing).astype(np.complex64)
        band = (signal.band * (self.band_gains > 0)).astype(np.complex64) / len(self.band)
        return Signal(time, band)

    def _add(self, signal: Signal, scale: float) -> None:
        self.signals.append(Signal(float(scale) * signal.time, signal.band))
        time, band = self.signals[-1].panels()
        self.time += time
        self.band += band

    def _bins(self, rows: np.ndarray) -> FloatArray:
        padded = np.zeros((len(rows), rows.shape[1] + 1), np.complex64)
        padded[:, 1:] = rows
        if self.nbin % 2 == 0:
            # The Nyquist term is real, so half of its power would be dropped.
            padded[:, -1] *= 2**0.5
        return np.fft.irfft(padded, self.nbin, norm="ortho")


def _spread(change: np.ndarray, rows: np.ndarray, gains: FloatArray) -> None:
    live = gains > 0
    rows += live * (change / max(live.sum(), 1)).astype(np.complex64)


def _evened(rows: np.ndarray) -> np.ndarray:
    if len(rows) < 4:
        return rows
    levels = np.abs(rows).mean(axis=1, dtype=np.float32)
    weights = np.asarray(row_weights(levels, rows.shape[1]))[:, None]
    return rows * (weights / (weights.mean() + 1e-20))


def _levelled(panel: FloatArray, nbin: int) -> tuple[np.ndarray, FloatArray]:
    """A real panel's harmonics with its rows' gains divided out, and those gains."""
    spectrum = np.fft.rfft(unit_panel(panel))[:, 1 : nbin // 2 + 1]
    rows = np.zeros((len(panel), nbin // 2), np.complex64)
    rows[:, : spectrum.shape[1]] = spectrum
    if nbin % 2 == 0:
        rows[:, -1] /= 2**0.5
    # The median ignores a burst of interference, which is no change of gain.
    levels = middle(np.abs(spectrum))[:, 0].copy()
    weights = np.asarray(row_weights(levels, max(spectrum.shape[1] // 8, 1)))[:, None]
    return rows * weights, np.divide(1, weights, out=np.zeros_like(weights), where=weights > 0)
