"""Cutting bursts and bad channels out of a cube, while sparing whatever could be the pulsar.

Profiles are judged by their power and Tukey's rule, as in clfd (Morello et al. 2019).
"""

from typing import NamedTuple

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.folds.align import roll_left, whole_bins
from psrvet.folds.harmonics import SIGMA_PER_MAD, TINY, middle
from psrvet.folds.kernels.cubes import profile_powers, remove_baselines, scrunched
from psrvet.folds.kernels.spectra import Spectra

# Of a sub-integration over a quiet one, and of a sub-band over a middling one, since a bandpass
# is never flat. Each has the quantile of the rows' weights that it is compared with.
_MOST_LOUDNESS = ((1.25, 0.75), (1.45, 0.5))
_BROAD_HARMONICS, _MOST_BROAD_POWER = 12, 2.8
_TUKEY = 4
# A channel is turned down by as much as its power passes this many times the usual.
_LOUD_CHANNEL = 2.5
_VOTE = 4
_LOUD_ROW_SIGMAS = 8
_NEIGHBOURS = np.array([[-4], [-2], [-1], [1], [2], [4]])
_CLEARLY = 1.2
_SPIKE_SIGMAS = 5
_SPIKE_EDGE_SIGMAS = 2
_MOST_SPIKES = 0.08


class Weighing(NamedTuple):
    """What the power of each of a cube's profiles says, before the pulse is known."""

    power: FloatArray
    """Time x frequency, about each profile's mean; 0 if it is zapped."""
    weights: FloatArray
    loud_rows: np.ndarray


def looks_dirty(subints: Spectra, subbands: Spectra | None) -> bool:
    """Whether a row of either panel stands out. What shows in neither does no harm."""
    return subints.broad_loudness(_BROAD_HARMONICS) > _MOST_BROAD_POWER or any(
        panel and len(panel.rows) >= 4 and panel.loudness(quantile) > most
        for panel, (most, quantile) in zip((subints, subbands), _MOST_LOUDNESS, strict=True)
    )


def weigh(cube: FloatArray) -> Weighing:
    powers = profile_powers(cube)
    # A zapped profile may keep a rounding ripple.
    powers[powers < 1e-9 * _live_quantiles(powers.ravel(), 0.9)] = 0
    scaled = powers / (powers.max() or 1)
    return Weighing(powers, _profile_weights(scaled), _loud_rows(scaled, cube.shape[2]))


def cleaned(
    values: FloatArray, weighing: Weighing, dm_turns: FloatArray
) -> tuple[FloatArray, FloatArray, float]:
    """A straightened cube without its bursts, its profiles' weights, and the share that was cut.

    `dm_turns` is each channel's dispersion delay.
    """
    weights, undispersed, bursts = weighing.weights, 0.0, 0.0
    if weights.min() < 1:
        weights = _sparing_the_pulse(values, weighing.power, weights)
    sweep = abs(dm_turns[0] - dm_turns[-1]) * values.shape[2]
    if not sweep < 1e9:
        dm_turns = np.zeros_like(dm_turns)
    elif weighing.loud_rows.any() and sweep > 2:
        rows = np.flatnonzero(weighing.loud_rows)
        values, undispersed = _cut_undispersed(values, weights, rows, dm_turns)
    if _has_spikes(subints := _subints(values, weights)):
        values, bursts = _cut_bursts(values, weights, subints, dm_turns)
    return values, weights, 1 - float(weights.mean()) + undispersed + bursts


def _profile_weights(power: FloatArray) -> FloatArray:
    """Time x frequency: 1 for a good profile, less in a loud channel, 0 for an outlier."""
    times, channels = power.shape
    weights = np.ones(power.shape, np.float32)
    if channels < 4:
        return weights
    levels = _live_quantiles(power.T, 0.5)[:, 0]
    weights *= np.minimum(_LOUD_CHANNEL * _live_quantiles(levels, 0.6) / (levels + TINY), 1)
    if times >= 4:
        ratios = power / (levels + TINY)
        # A row that is bright across the band may be a giant pulse.
        ratios /= np.maximum(_live_quantiles(ratios, 0.5), 1)
        low, high = _live_quantiles(ratios.ravel(), 0.25, 0.75)
        weights *= ratios <= max(high + _TUKEY * (high - low), 1.5)
    weights[power == 0] = 1
    return weights


def _sparing_the_pulse(values: FloatArray, power: FloatArray, weights: FloatArray) -> FloatArray:
    """The weights, but 1 for profiles that are loud only because the pulse is bright there."""
    profile = scrunched(values, weights, 1, 1)[0]
    doubted = weights < 1
    loud = values[doubted]
    remove_baselines(profile)
    remove_baselines(loud)
    loud /= np.sqrt(np.vecdot(loud, loud))[:, None] + TINY
    # One scintle may hold all of the pulsar, so the loud profiles vouch for each other too.
    votes = loud * np.float32(_VOTE * np.median(power[power > 0]) ** 0.5)
    others = profile + votes.sum(axis=0) - votes
    likeness = np.vecdot(loud, others) / (np.sqrt(np.vecdot(others, others)) + TINY)
    spared = weights.copy()
    spared[doubted] = np.where(likeness > 0.55, 1, weights[doubted])
    return spared


def _subints(values: FloatArray, weights: FloatArray) -> FloatArray:
    return scrunched(values, weights, len(values), 1)[:, 0]


def _has_spikes(subints: FloatArray) -> bool:
    rest = subints - subints.mean(axis=1, keepdims=True)
    rest = np.abs(rest - rest.mean(axis=0))
    noise = 1.25 * middle(rest.mean(axis=1))[0]
    return rest.max() > _SPIKE_SIGMAS * noise and min(subints.shape) >= 8


def _cut_bursts(
    values: FloatArray, weights: FloatArray, subints: FloatArray, dm_turns: FloatArray
) -> tuple[FloatArray, float]:
    """The cube without its bursts, and the share cut.

    A burst is a spike in the time-phase panel that is off the pulse, comes at no recurring phase
    and is not dispersed.
    """
    rows = subints - middle(subints)
    steady = middle(rows.T).T
    rest = rows - steady
    sigmas = SIGMA_PER_MAD * middle(np.abs(rest))
    rest /= np.maximum(sigmas, middle(sigmas.T)) + TINY
    spikes = _spikes(rest)

    significance = steady[0] / (middle(sigmas.T)[0, 0] + TINY) * np.sqrt(len(rows)) / 1.25
    on_pulse = significance > max(4, 0.2 * significance.max())
    # Only a narrow pulse can hide in a spike. A burst on top of a broad one is still a burst.
    spared = _widened(on_pulse) if on_pulse.mean() < 0.15 or significance.max() > 10 else None
    repeats = (spikes & (rest > _SPIKE_EDGE_SIGMAS)).sum(axis=0)
    recurring = _widened(_widened(repeats >= max(2, 2 + 5 * repeats.mean(), 0.5 * repeats.max())))
    spikes &= ~recurring if spared is None else ~(recurring | spared)
    if not 0 < spikes.mean() < _MOST_SPIKES:
        return values, 0.0

    hit = np.flatnonzero(spikes.any(axis=1))
    at_zero = _undispersed(values[hit], dm_turns)
    hit = hit[_peaks(subints[hit]) <= _CLEARLY * _peaks(_subints(at_zero, weights[hit]))]
    cleaned = values.copy()
    cleaned[hit] = _patched(values[hit], spikes[hit], steady / len(dm_turns))
    return cleaned, float(spikes[hit].sum() / spikes.size)


def _loud_rows(power: FloatArray, nbin: int) -> np.ndarray:
    """Whether each row has more power across the band than one nearby, beyond chance."""
    times, channels = power.shape
    levels = (power / (power.mean(axis=0) + TINY)).sum(axis=1)
    neighbours = (np.arange(times) + _NEIGHBOURS) % times
    quieter = np.where(levels > 0, levels, np.inf)[neighbours].min(axis=0)
    is_loud = levels > quieter * (1 + _LOUD_ROW_SIGMAS * (2 / (nbin * channels)) ** 0.5)
    return is_loud & (channels >= 4 and nbin >= 16)


def _cut_undispersed(
    values: FloatArray, weights: FloatArray, rows: np.ndarray, dm_turns: FloatArray
) -> tuple[FloatArray, float]:
    """As `_cut_bursts`, for bursts in these rows that the fold's DM has spread over the turn."""
    at_zero = _undispersed(values[rows], dm_turns)
    profiles, at_dm = (_subints(part, weights[rows]) for part in (at_zero, values[rows]))
    rest = profiles - middle(profiles)
    spikes = _spikes(rest / (SIGMA_PER_MAD * middle(np.abs(rest)) + TINY))
    is_hit = spikes.any(axis=1) & (_peaks(profiles) > _CLEARLY * _peaks(at_dm))
    if not is_hit.any():
        return values, 0.0
    cleaned = values.copy()
    patched = _patched(at_zero[is_hit], spikes[is_hit], 0)
    cleaned[rows[is_hit]] = _undispersed(patched, dm_turns, back=True)
    return cleaned, float(spikes[is_hit].sum() / (len(values) * values.shape[2]))


def _undispersed(values: FloatArray, dm_turns: FloatArray, *, back: bool = False) -> FloatArray:
    nbin = values.shape[2]
    shifts = whole_bins(-dm_turns * nbin, nbin)
    return roll_left(values, -shifts % nbin if back else shifts)


def _spikes(sigmas: FloatArray) -> np.ndarray:
    """Outliers in rows of unit noise, with their skirts."""
    spikes, skirts = np.abs(sigmas) > _SPIKE_SIGMAS, np.abs(sigmas) > _SPIKE_EDGE_SIGMAS
    for _ in range(min(sigmas.shape[1] // 16, 8) * bool(spikes.any())):
        spikes |= _widened(spikes) & skirts
    return _widened(spikes)


def _peaks(profiles: FloatArray) -> FloatArray:
    return np.abs(profiles - middle(profiles)).max(axis=1)


def _patched(values: FloatArray, spikes: np.ndarray, steady: FloatArray | float) -> FloatArray:
    """Rows x channel x phase, with each profile's own baseline in the place of its row's spikes."""
    good = (~spikes).astype(np.float32)[..., None]
    baselines = values @ good / np.maximum(good.sum(axis=1, keepdims=True), 1)
    return np.where(spikes[:, None], baselines + steady, values)


def _widened(mask: np.ndarray) -> np.ndarray:
    padded = np.concatenate([mask[..., -1:], mask, mask[..., :1]], axis=-1)
    return padded[..., :-2] | mask | padded[..., 2:]


def _live_quantiles(values: FloatArray, *quantiles: float) -> FloatArray:
    """Along the last axis, of the values above zero."""
    ranked = np.sort(values, axis=-1)
    size = ranked.shape[-1]
    if ranked[..., 0].all():
        return ranked[..., [int(size * quantile) for quantile in quantiles]]
    dead = (ranked == 0).sum(axis=-1, keepdims=True)
    places = np.minimum(dead + ((size - dead) * np.array(quantiles)).astype(int), size - 1)
    return np.take_along_axis(ranked, places, axis=-1)
