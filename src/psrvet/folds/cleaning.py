"""Cutting bursts and bad channels out of a cube, while sparing whatever could be the pulsar."""

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.folds.align import roll_left, whole_bins
from psrvet.folds.harmonics import SIGMA_PER_MAD, TINY, middle
from psrvet.folds.kernels.cubes import remove_baselines, scrunched
from psrvet.folds.kernels.spectra import Spectra
from psrvet.folds.kernels.weights import loud_rows

# Of a sub-integration over a quiet one, and of a sub-band over a middling one, since a bandpass
# is never flat. Each has the quantile of the rows' weights that it is compared with.
_MOST_LOUDNESS = ((1.25, 0.75), (1.45, 0.5))
_MOST_BROAD_POWER = 2.8
_VOTE = 4
_CLEARLY = 1.2
_SPIKE_SIGMAS = 5
_SPIKE_EDGE_SIGMAS = 2
_MOST_SPIKES = 0.08


def looks_dirty(subints: Spectra, subbands: Spectra | None) -> bool:
    """Whether a row of either panel stands out. What shows in neither does no harm."""
    return subints.broad_loudness() > _MOST_BROAD_POWER or any(
        panel and panel.nrow >= 4 and panel.loudness(quantile) > most
        for panel, (most, quantile) in zip((subints, subbands), _MOST_LOUDNESS, strict=True)
    )


def cleaned(
    values: FloatArray, powers: FloatArray, weights: FloatArray, dm_turns: FloatArray
) -> tuple[FloatArray, FloatArray, float]:
    """A straightened cube without its bursts, its profiles' weights, and the share that was cut.

    It starts from the `profile_powers` and `profile_weights`, and each channel's dispersion delay.
    """
    undispersed = bursts = 0.0
    if weights.min() < 1:
        weights = _sparing_the_pulse(values, powers, weights)
    sweep = abs(dm_turns[0] - dm_turns[-1]) * values.shape[2]
    if not sweep < 1e9:
        dm_turns = np.zeros_like(dm_turns)
    elif sweep > 2 and (rows := loud_rows(powers, values.shape[2])):
        values, undispersed = _cut_undispersed(values, weights, np.array(rows), dm_turns)
    if _has_spikes(subints := _subints(values, weights)):
        values, bursts = _cut_bursts(values, weights, subints, dm_turns)
    return values, weights, 1 - float(weights.mean()) + undispersed + bursts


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
    shifts = whole_bins(-dm_turns * values.shape[2])
    return roll_left(values, -shifts if back else shifts)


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
