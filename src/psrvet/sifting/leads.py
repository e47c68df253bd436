"""Which of a signal's periods is its fundamental, and which fold leads it."""

import numpy as np

from psrvet.sifting.arrays import best_of, greatest, spans
from psrvet.sifting.detections import ratios
from psrvet.sifting.folds import Folds

_SATURATED = 30
# In log S/N. A pulse narrower than a bin is as bright at half its period, and never at twice it.
_FOR_LONGER, _FOR_SHORTER = 0.04, -0.15
_FOR_SIMPLER, _MOST_FOR_SIMPLER = 0.07, 0.18


def multiples_found(folds: Folds, root: np.ndarray, lead: np.ndarray) -> np.ndarray:
    """For each group, by its root: bit n is set if a fold passes at n times its lead's period."""
    rows, bits = np.flatnonzero(folds.passes), np.zeros(len(folds), np.int8)
    log_ratio = folds.log_period[rows] - folds.log_period[lead[root[rows]]]
    np.bitwise_or.at(bits, root[rows], _multiple_bit(log_ratio))
    return bits


def _multiple_bit(log_ratio: np.ndarray) -> np.ndarray:
    index = ratios().nearest(log_ratio)[0]
    a, b = ratios().a[index], ratios().b[index]
    return np.where((b == 1) & (a > 1) & (a <= 4), 1 << a, 0).astype(np.int8)


def lead_folds(folds: Folds, beam: np.ndarray, root: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lead of each group of one pointing, and how many other ratios it shows, by its root.

    That is its brightest passing fold, unless the beams that found both periods prefer the other.
    """
    table, size, lead = ratios(), len(folds), folds.rows.copy()
    rows = np.flatnonzero(np.bincount(root)[root] > 1)
    best = rows[best_of(root[rows], ~folds.passes[rows])]
    lead[root[best]] = best
    rows = rows[folds.is_significant[rows]]
    ratio = table.nearest(folds.log_period[rows] - folds.log_period[lead[root[rows]]])[0]
    family = root[rows] * len(table.log) + ratio
    every = np.unique(family)
    shown = np.bincount(every // len(table.log), minlength=size)
    rarity = _rarity(every, np.ones(len(every)))

    # The brightest fold at each simple multiple or fraction, in each beam.
    simple = (np.minimum(table.a, table.b) == 1) & (table.a * table.b <= 4)
    keep = np.flatnonzero(simple[ratio] & (folds.passes[rows] == folds.passes[lead[root[rows]]]))
    keep = keep[best_of(family[keep] * size + beam[rows[keep]])]
    rows, ratio = rows[keep], ratio[keep]
    families, family = np.unique(family[keep], return_inverse=True)
    spots, spot = np.unique(root[rows] * size + beam[rows], return_inverse=True)
    at_one = table.rank[ratio] == 1
    rival = greatest(spot[at_one], folds.snr[rows[at_one]], len(spots))[spot]
    weight = np.minimum(rival, _SATURATED) ** 2
    compared = np.bincount(family, weight)
    gain = np.bincount(family, weight * np.log(folds.snr[rows] / np.maximum(rival, 1)))
    group, log_ratio = families // len(table.log), table.log[families % len(table.log)]
    prior = np.select([log_ratio > 0, log_ratio < 0], [_FOR_LONGER, _FOR_SHORTER])
    as_led = every.searchsorted(group * len(table.log) + table.rank.argmin())
    simpler = rarity[as_led] - rarity[every.searchsorted(families)]
    prior += np.clip(_FOR_SIMPLER * simpler, -_MOST_FOR_SIMPLER, _MOST_FOR_SIMPLER)
    beams = np.bincount(family)
    outnumbers = (log_ratio > 0) & (beams > np.bincount(root[rows], at_one, size)[group])
    merit = np.where(compared > 0, gain / np.maximum(compared, 1) + prior, outnumbers - 0.99)
    chosen = best_of(group, -merit)
    chosen = chosen[merit[chosen] > 0]
    lead[group[chosen]] = rows[best_of(family, rows)][chosen]
    return lead, np.maximum(shown - 1, 0)


def lead_sightings(
    log_period: np.ndarray,
    passes: np.ndarray,
    weight: np.ndarray,
    multiples: np.ndarray,
    root: np.ndarray,
) -> np.ndarray:
    """The lead of each signal, by its root, from its sightings, which come brightest first.

    S/N says little between epochs, so take the period of which the others are the likeliest
    harmonics. An epoch that found a multiple too, and preferred its own period, rules it out for
    any fainter epoch.
    """
    table, lead = ratios(), np.arange(len(root), dtype=root.dtype)
    rows = np.flatnonzero(np.bincount(root)[root] > 1)
    ratio = table.nearest(log_period[rows] - log_period[root[rows]])[0]
    families, family = np.unique(root[rows] * np.int64(len(table.log)) + ratio, return_inverse=True)
    signal = families // len(table.log)
    first = rows[best_of(family, ~passes[rows])]
    # A search that misses the fundamental once is apt to do so again.
    cost = _rarity(families, np.sqrt(np.bincount(family, weight[rows] ** 2)))
    choice, other = spans(signal.searchsorted(signal), signal.searchsorted(signal, side="right"))
    bit = _multiple_bit(log_period[first[choice]] - log_period[first[other]])
    found = np.zeros(len(families), np.int8)
    np.bitwise_or.at(found, family, multiples[rows])
    against = (found[other] & bit > 0) & (first[other] < first[choice])
    ruled_out = np.bincount(choice, against, len(families)) > 0
    chosen = best_of(signal, ~passes[first], ruled_out, cost.round(6), first)
    lead[signal[chosen]] = first[chosen]
    return lead


def _rarity(families: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """How unlikely a signal's other ratios would be, were each in turn its fundamental.

    `families` ascend, and each is signal x (the number of ratios) + ratio.
    """
    table = ratios()
    signal, log_ratio = families // len(table.log), table.log[families % len(table.log)]
    choice, other = spans(signal.searchsorted(signal), signal.searchsorted(signal, side="right"))
    rank = table.rank[table.nearest(log_ratio[other] - log_ratio[choice])[0]]
    return np.bincount(choice, weight[other] * np.log(rank), len(families))
