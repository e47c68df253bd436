"""Where an image's cells lie among its pixels.

The edges of the cells make a comb in the mean step from one pixel to the next. Its frequency gives
their width and its phase their place. How far the noise stays alike gives a rough width, which
tells that frequency from its aliases, and stands in for it where blur has wiped the comb out.
"""

from typing import NamedTuple

import numpy as np

from psrvet.candidate import FloatArray

# A comb must stand this far above the other frequencies, or hold this share of all the steps.
_SIGNIFICANT, _IN_STEP = 5, 0.55
_JPEG_BLOCK = 8
_MOST_LINES = 160


class Comb(NamedTuple):
    start: float
    """A cell's edge, in pixels."""
    pitch: float

    def from_near(self, place: float) -> "Comb":
        return Comb(self.start + round((place - self.start) / self.pitch) * self.pitch, self.pitch)


def rough_pitch(values: FloatArray) -> float:
    """The width over which noise stays alike along the second axis: a cell's, or more."""
    # Differences take out the pulse, and anything else that runs across the cells.
    step = max(len(values) - 3, 0) // _MOST_LINES + 1
    noise = np.ascontiguousarray(values[3::step] - values[:-3:step])
    noise -= noise.mean(axis=1, keepdims=True)
    before = whole = np.einsum("ij,ij", noise, noise)
    for lag in range(1, noise.shape[1]):
        alike = np.einsum("ij,ij", noise[:, lag:], noise[:, :-lag])
        if alike < whole / 2:
            return 2 * float(lag - (whole / 2 - alike) / (before - alike))
        before = alike
    return float(values.shape[1])


def find_comb(values: FloatArray, rough: float, *, exact: bool = False) -> Comb | None:
    """The cells along the second axis. With `exact`, `rough` is their known width."""
    every_step = np.abs(np.diff(values[:: len(values) // _MOST_LINES + 1], axis=1))
    steps = every_step.mean(axis=0)
    if len(steps) < 2 * _JPEG_BLOCK or not steps.any():
        return None
    if not exact and (counted := _counted_pitch(every_step)):
        return find_comb(values, counted, exact=True)
    steps = np.minimum(steps, 3 * np.percentile(steps[steps > 0], 90))
    size = 1 << (8 * len(steps)).bit_length()
    # The upper half holds the cells narrower than two pixels, whose comb shows at an alias.
    spectrum = np.fft.fft(steps - steps.mean(), size)
    strength, frequency = np.abs(spectrum), np.arange(size) / size
    wanted = (strength >= np.roll(strength, 1)) & (strength > np.roll(strength, -1))
    excess = np.maximum(steps - np.percentile(steps, 25), 0).sum()
    wanted &= strength > min(_SIGNIFICANT * np.median(strength), _IN_STEP * excess)
    if exact:
        wanted &= np.abs(frequency - 1 / rough) * len(steps) < 1
    else:
        off_blocks = np.abs((frequency * _JPEG_BLOCK + 0.5) % 1 - 0.5) / _JPEG_BLOCK * len(steps)
        fit = frequency * rough
        # Of a frequency and its alias, the one nearer to the rough width.
        nearer = np.abs(fit - 1) <= np.abs(rough - fit - 1)
        # Such narrow cells survive only where pixels were copied, and not blended.
        copied = np.mean(every_step == 0) > 0.6 * (1 - frequency)
        likely = np.where(frequency <= 0.5, fit > 0.72, copied & (np.abs(fit - 1) < 0.12))
        likely &= off_blocks > 0.3
        sharp = (strength > 0.45 * steps.sum()) & (frequency < 0.3) & (fit > 0.3)
        wanted &= sharp | (likely & nearer)
    peaks = np.flatnonzero(wanted)
    if not len(peaks):
        return None
    # The edges of wide cells have harmonics as strong as their fundamental.
    peak = peaks[strength[peaks] > 0.75 * strength[peaks].max()][0]
    pitch = 1 / frequency[peak]
    return Comb(float(1 - np.angle(spectrum[peak]) / (2 * np.pi) * pitch), float(pitch))


def _counted_pitch(every_step: FloatArray) -> float | None:
    """Where cells were copied into pixels, nothing changes inside one, however alike they are."""
    changed = np.mean(every_step > 0, axis=0)
    edges, inside = changed > 0.4, changed < 0.1
    if np.mean(edges | inside) < 0.98 or inside.mean() < 0.05 or edges.sum() < 8:
        return None
    places = np.flatnonzero(edges)
    gaps = np.diff(places)
    return float(gaps.mean()) if np.ptp(gaps) <= 1 else None
