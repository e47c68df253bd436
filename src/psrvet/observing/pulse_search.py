"""Search a fold for a pulse that is expected, and say how often noise would do as well.

The matched filter's S/N is a smooth Gaussian field over phase, F0, F1 and DM. The chance that it
peaks above a level somewhere in a box is its expected Euler characteristic there (Worsley et al.
1996, Hum. Brain Mapp. 4, 58).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from psrvet.candidate import Candidate
from psrvet.folds.harmonics import advance, power, to_bins
from psrvet.folds.snr import gaussian_harmonics
from psrvet.physics.dispersion import dispersion_delay
from psrvet.physics.spin import Spin

_STEP = 0.5
"""Between trials, as the scatter that one step gives the pulse, in units of its width."""
_MOST_STEPS = np.array([40, 10, 8])
_WIDTHS = {1: 0.6, 0.5: 0.2, 2: 0.2}
"""The widths tried, as multiples of the signal's, each with its share of the chance."""
_USUAL_DUTY = 0.07
_ROWS_FOR_NOISE, _FEWEST_PROFILES = 8, 4
_LOUD = 1.5
"""A power this many times the median is more than noise, and is turned down."""
_LOW_HARMONICS, _MOST_HARMONICS = 32, 128
_TINY = 1e-20
_TRIALS_BETWEEN_BOXES = 20
_OVERCOUNT = 1.5
"""Widths share their peaks, and the grid misses some. Measured on simulated noise."""


class Pulse(NamedTuple):
    chance: float
    snr: float
    offset: np.ndarray
    """From the expected F0, F1 and DM."""
    duty: float


class PulseSearch:
    """`error` is the expected spin less the fold's, and `dm_error` likewise.

    A steady pulse is told from noise by its scatter in time, so that bursts count for little. An
    `intermittent` one is told by its scatter over the band.
    """

    def __init__(
        self, fold: Candidate, error: Spin, dm_error: float, *, intermittent: bool = False
    ) -> None:
        assert fold.tobs
        self._fold, self.intermittent = fold, intermittent
        self._errors = np.array([error.f0, error.f1, dm_error])
        values, seconds, self._per_dm, slips = _cube(fold, intermittent)
        late = -error.turns(seconds)[:, None] + dm_error * self._per_dm + slips
        self._cells = _advanced(_harmonics(values, intermittent), late)
        self._by_time = not intermittent and self._cells.any(axis=(1, 2)).sum() >= _ROWS_FOR_NOISE
        self._bases = -seconds, -np.square(seconds) / 2, self._per_dm
        # The scatter in turns that a unit of each gives the pulse, even if the rows were summed.
        self._spreads = np.array([fold.tobs / 12**0.5, fold.tobs**2 / 720**0.5, self._per_dm.std()])

    @property
    def can_measure_noise(self) -> bool:
        return len(self._profiles(self._cells)) >= _FEWEST_PROFILES

    def likeliest(self, steady: np.ndarray, widest: np.ndarray, duty: float) -> list[Pulse]:
        """The best pulse of each width in each box, the least likely by chance first.

        The boxes grow from `steady` to `widest`, which are half-widths in F0, F1 and DM. So a pulse
        that is where it was expected does not pay for the trials of a whole orbit.
        """
        is_at_other_dm = len(self._per_dm) == 1 and abs(self._errors[2]) > widest[2]
        if is_at_other_dm or not self.can_measure_noise:
            return []
        duty = duty if duty > 0 else _USUAL_DUTY
        widths = np.clip(duty * np.array([*_WIDTHS]), 0.3 / self._cells.shape[2], 0.4)
        cell = self._steps(widths[0])[0] / 4
        largest, smallest = widest + cell, steady + cell
        count = 1 + round(math.log(np.prod(largest / smallest), _TRIALS_BETWEEN_BOXES))
        boxes = np.maximum(np.geomspace(largest, smallest, count) - cell, 0)
        # The smaller a box, the more of the chance it gets: only there can a faint pulse be told.
        shares = 1 / np.arange(count, 0, -1)
        shares /= shares.sum() ** 0.5  # They share peaks too, and a fold seldom fills the largest.
        pulses = []
        for box, of_box in zip(boxes, shares, strict=True):
            for width, of_width in zip(widths, _WIDTHS.values(), strict=True):
                if (offset := self._best_offset(box, width)) is not None:
                    snr, sigma, roughness = _measured(self._profiles(self._aligned(offset)), width)
                    peaks = _noise_peaks(sigma, roughness, 2 * box * self._spreads)
                    chance = -math.expm1(-peaks / (of_box * of_width * _OVERCOUNT))
                    pulses.append(Pulse(chance, snr, offset, width))
        return sorted(pulses, key=lambda pulse: (pulse.chance, -pulse.snr))

    def share_reached(self, half_width: float, duty: float) -> float:
        """Of a range in F0."""
        _, low, high = self._steps(duty)
        return float(np.ptp(np.clip([low[0], high[0]], -half_width, half_width))) / (2 * half_width)

    def across_band(self, pulse: Pulse, dm: float) -> tuple[float, float]:
        """Its squared S/N at DM 0 less that at `dm`, and the most in a quarter of the band."""
        cells, per_dm = self._aligned(pulse.offset * [1, 1, 0]), self._per_dm
        if len(per_dm) == 1 and self._fold.subbands is not None:
            per_dm = _turns_per_dm(self._fold)
            cells = _advanced(_harmonics(self._fold.subbands[None]), self._errors[2] * per_dm[None])
        if len(per_dm) < _FEWEST_PROFILES or math.isnan(dm):
            return 0.0, 0.0
        weights = _filter(power(cells).sum(axis=(0, 1)), pulse.duty)
        bands = cells.sum(axis=0)[:, : len(weights)] * weights
        at_dm, at_zero = _by_phase(bands), _by_phase(_advanced(bands, -dm * per_dm)).sum(axis=0)
        shares = at_dm[:, at_dm.sum(axis=0).argmax()]
        brightest = np.convolve(shares, np.ones(len(shares) // 4)).max()
        return float(at_zero.max() ** 2 - shares.sum() ** 2), float(brightest / shares.sum())

    def _steps(self, duty: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """In F0, F1 and DM; and the offsets beyond which the pulse is smeared within each cell."""
        sizes = np.array(self._cells.shape)[[0, 0, 1]]
        count = np.maximum(sizes, (sizes > 1) / duty) * [0.6, 0.3, 0.6]
        step = _STEP * duty / np.maximum(self._spreads, _TINY)
        reach = step * np.minimum(count, _MOST_STEPS)
        return step, -self._errors - reach, -self._errors + reach

    def _best_offset(self, box: np.ndarray, duty: float) -> np.ndarray | None:
        """On a coarse grid and then a fine one. None if the fold reaches no part of the box."""
        step, low, high = self._steps(duty)
        low, high = np.maximum(low, -box), np.minimum(high, box)
        if (low > high).any():
            return None
        weights = _filter(power(self._profiles(self._cells)).sum(axis=0), duty)
        cells = self._cells[..., : len(weights)] * weights
        for size in (step, step / 3):
            f0s, f1s, dms = map(_trials, low, high, size)
            by_f0 = advance(np.outer(f0s, self._bases[0]), len(weights)).transpose(2, 0, 1)
            by_f1 = advance(np.outer(f1s, self._bases[1]), len(weights)).T
            peaks = []
            for dm in dms:
                rows = _advanced(cells, dm * self._per_dm).sum(axis=1).T
                plane = _by_phase((by_f0 @ (rows[..., None] * by_f1)).T)
                f1, f0, _ = np.unravel_index(plane.argmax(), plane.shape)
                peaks.append((plane.max(), f0s[f0], f1s[f1], dm))
            best = np.array(max(peaks)[1:])
            low, high = np.maximum(low, best - step / 2), np.minimum(high, best + step / 2)
        return best

    def _aligned(self, offset: np.ndarray) -> np.ndarray:
        f0, f1, dm = (basis * size for basis, size in zip(self._bases, offset, strict=True))
        return _advanced(self._cells, (f0 + f1)[:, None] + dm)

    def _profiles(self, cells: np.ndarray) -> np.ndarray:
        """The live ones whose scatter is the noise."""
        profiles = cells.sum(axis=1 if self._by_time else 0)
        return profiles[profiles.any(axis=1)]


def _trials(low: float, high: float, step: float) -> np.ndarray:
    count = max(math.ceil((high - low) / step - 1e-6), 1)
    return low + (np.arange(count) + 0.5) * (high - low) / count


def _cube(fold: Candidate, needs_bands: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray, Any]:
    """Time x band x phase; seconds from the middle; turns for each unit of DM; known delays."""
    cube, tobs = fold.cube, fold.tobs or 0
    values = fold.subints[:, None] if cube is None else cube.values
    if not cube and fold.subbands is not None and (needs_bands or len(values) < _ROWS_FOR_NOISE):
        values = fold.subbands[None]
    per_dm = _turns_per_dm(fold) if values.shape[1] > 1 else np.zeros(1)
    seconds: np.ndarray = (np.arange(len(values)) + 0.5) * tobs / len(values)
    slips: Any = 0.0
    if cube and cube.times is not None:
        seconds = cube.times
    if cube and cube.time_slips is not None and cube.band_slips is not None:
        slips = cube.time_slips[:, None] + cube.band_slips
    return values, seconds - tobs / 2, per_dm, slips


def _turns_per_dm(fold: Candidate) -> np.ndarray:
    return dispersion_delay(1.0, np.asarray(fold.freqs)) / fold.period


def _harmonics(values: np.ndarray, keeps_bursts: bool = False) -> np.ndarray:
    """Time x band x harmonic, with the bandpass flattened and loud cells and rows turned down."""
    values = values - values[..., :1]
    kept = min(max((values.shape[2] - 1) // 2, 1), _MOST_HARMONICS)
    cells = np.fft.rfft(values / (np.abs(values).max() or 1))[..., 1 : kept + 1]
    loudest = np.inf if keeps_bursts else _LOUD
    cells *= _weights(cells, loudest)
    cells *= _weights(cells.sum(axis=1, keepdims=True), loudest)
    return cells.astype(np.complex64)


def _weights(cells: np.ndarray, loudest: float) -> np.ndarray:
    """They bring each band's noise to 1, turn loud profiles down, and are 0 for zapped ones."""
    levels = power(cells[..., :_LOW_HARMONICS]).mean(axis=2, keepdims=True)
    is_live = levels > _TINY
    usual = np.ma.median(np.ma.array(levels, mask=~is_live), axis=0).filled(1)
    return is_live * np.minimum(loudest * usual / (levels + _TINY), 1) / np.sqrt(usual)


def _filter(powers: np.ndarray, duty: float) -> np.ndarray:
    """Weights for the harmonics that a pulse has, under which noise of this power sums to 1."""
    noise = np.maximum(powers / _LOUD, np.median(powers[:_LOW_HARMONICS])) + _TINY
    noise = noise[: math.ceil(0.75 / duty)]  # Higher ones hold under 1% of the pulse.
    weights = gaussian_harmonics(duty, np.arange(1.0, len(noise) + 1)) / noise
    return (weights / np.sqrt(weights**2 @ powers[: len(noise)] / 2 + _TINY)).astype(np.float32)


def _measured(profiles: np.ndarray, duty: float) -> tuple[float, float, float]:
    """The S/N, the Gaussian sigma that is as rare, and the field's roughness in radians a turn."""
    count, total = len(profiles), profiles.sum(axis=0)
    scatter = power(profiles - total / count).sum(axis=0) * count / (count - 1)
    scatter += 1e-8 * power(total).max()  # A fold without noise stays finite.
    weights = _filter(scatter, duty)
    snr = float(_by_phase(total[: len(weights)] * weights).max())
    shares = weights**2 * scatter[: len(weights)] / 2
    # The noise is itself measured, which gives the S/N the tails of Student's t.
    freedom = 2 * (count - 1) / (shares @ shares)
    sigma = math.sqrt((freedom - 0.5) * math.log1p(snr**2 / freedom))
    return snr, sigma, 2 * math.pi * math.sqrt(shares @ np.arange(1, len(shares) + 1) ** 2)


def _noise_peaks(sigma: float, roughness: float, sides: np.ndarray) -> float:
    """How many pass `sigma` at any phase, in a box whose sides are scatters in turns."""
    height = max(sigma, 1.0) / math.sqrt(2 * math.pi)
    peaks = roughness / (2 * math.pi) * np.prod(1 + sides * roughness * height)
    return float(peaks) * math.exp(-(sigma**2) / 2)


def _by_phase(harmonics: np.ndarray) -> np.ndarray:
    """The sum of the last axis, slid round the turn."""
    count = harmonics.shape[-1]
    parts = np.ascontiguousarray(harmonics, np.complex64).view(np.float32)
    return parts @ to_bins(8 * count, count)


def _advanced(harmonics: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Profiles that are late by these turns, moved back."""
    return harmonics * advance(turns, harmonics.shape[-1])
