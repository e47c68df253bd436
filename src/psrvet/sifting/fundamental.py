"""What a head learns from the rows that join it: above all, its true period."""

import numpy as np

from psrvet.sifting import parameters as model
from psrvet.sifting.arrays import batches, best_of, greatest, hashed, starts, view
from psrvet.sifting.detections import Failing, Grade, Measured
from psrvet.sifting.ratios import RATIOS, nearest_ratio

_TRIED = RATIOS.log[(RATIOS.rarity <= model.SUMMED_HARMONICS) | (RATIOS.b == 1)]
"""The logs of the periods that a head may truly have, over its own."""


def absorb(seen: Measured, rows: np.ndarray, joined: np.ndarray) -> None:
    """Update the heads that these rows have `joined`, and whose own rows are among them."""
    order = np.lexsort((rows, seen.epoch[rows], joined))
    rows, joined = rows[order], joined[order]
    heads, of, each = joined[starts(joined)], np.cumsum(starts(joined)) - 1, view(seen, rows)
    size, log_period = len(heads), seen.log_period[heads]
    log_ratio = RATIOS.log[nearest_ratio(each.log_period - log_period[of])]
    firmness, rival = greatest(of, each.firmness, size), greatest(of, each.rival, size)
    shift, undecided = np.zeros(size), np.unique(of[(log_ratio != 0) | (each.peaks > 1)])
    for some in batches(np.bincount(of)[undecided] * len(_TRIED)) if len(undecided) else ():
        head = undecided[some]
        own = np.flatnonzero(np.isin(of, head))
        cost = _cost(view(seen, rows[own]), of[own], log_ratio[own], log_period[head])
        best, second = cost.argsort(axis=1, kind="stable")[:, :2].T
        shift[head], rival[head] = _TRIED[best], np.exp(_TRIED[second] - _TRIED[best])
        firmness[head] = np.diff(np.sort(cost, axis=1)[:, :2])[:, 0]
    log_period += shift

    of_lead = nearest_ratio(np.log(each.lead_period) - log_period[of])
    lead = best_of(of, each.failings // Failing.FAINT, of_lead, each.failings, rows)
    # A name holds only at the fundamental: in a cluster, some harmonic will fit a stranger.
    source = np.where(nearest_ratio(log_ratio - shift[of]) == 0, each.source, -1)
    finest = np.where(each.lit > 1, np.floor(np.log(each.spacing)), np.inf)
    is_counted = (each.grade >= Grade.DETECTED) | (rows == joined)
    shown = best_of(hashed(of, of_lead), ~is_counted, -each.harmonics)
    # A search's scores count only where nothing was folded.
    is_scored = each.failings // Failing.NO_FOLD == (each.failings[lead] // Failing.NO_FOLD)[of]
    learnt = {
        "log_period": log_period,
        "firmness": firmness,
        "rival": rival,
        "peaks": np.where(of_lead[lead] == 0, each.peaks[lead], np.nan),
        "source": source[best_of(of, source < 0, -each.firmness, rows)],
        "direction": each.direction[best_of(of, (each.direction**2).sum(1) == 0, finest, rows)],
        "harmonics": np.bincount(of[shown], (each.harmonics * is_counted)[shown], size),
        "score": greatest(of, each.score * is_scored, size),
        **{name: greatest(of, getattr(each, name), size) for name in ("power", "is_unusual")},
        "epoch_odds": greatest(of, each.epoch_odds, size, -np.inf),
        **{name: getattr(each, name)[lead] for name in ("lead", "lead_period", "failings")},
        **{name: np.bincount(of, getattr(each, name), size) for name in ("beam_odds", "dm_odds")},
    }
    for name, values in learnt.items():
        getattr(seen, name)[heads] = values


def _cost(
    each: Measured, of: np.ndarray, log_ratio: np.ndarray, log_period: np.ndarray
) -> np.ndarray:
    """Minus the log-probability, for heads x `_TRIED`. Members come by head and then by epoch."""
    ratio = nearest_ratio(log_ratio[:, None] - _TRIED)
    ratio[np.abs(log_ratio[:, None] - _TRIED - RATIOS.log[ratio]) > model.WANDER] = -1
    a, b, peaks = RATIOS.a[ratio], RATIOS.b[ratio], each.peaks[:, None]
    is_fold = each.failings < Failing.NO_FOLD
    # RFI or red noise has often raised the S/N of a significant fold that fails.
    snr = (each.power / np.exp(model.SNR_SCATTER * (each.failings == Failing.SCORE)))[:, None]
    # A search that sums harmonics finds twice the period at nearly the full S/N.
    is_summed = ~is_fold[:, None] & (a == 2) & (b == 1)
    cost = np.log(np.where(is_summed, np.sqrt(2), RATIOS.rarity[ratio]))
    cost += (ratio != 0) * each.firmness[:, None]
    # A fold at a/b of the period shows a equal peaks.
    certainty = np.maximum(peaks - 1, 1) * each.snr[:, None] / model.PEAKS_SNR
    cost += np.where((peaks > 0) & (a != peaks), certainty.clip(max=2 * model.MERGE), 0)

    # In one epoch every period implies the same S/N at the fundamental. Faint ones say little.
    is_first = starts(of) | starts(each.epoch)
    first, epoch = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    weight = snr / np.maximum.reduceat(snr, first)[epoch]
    implied = np.log(snr) + model.DIMMING * np.log(a * b) / (1 + is_summed)
    mean = np.add.reduceat(weight * implied, first) / np.add.reduceat(weight, first)
    variance = model.SNR_SCATTER**2 + (2 / snr) ** 2
    cost = weight * (cost + np.log1p((implied - mean[epoch]) ** 2 / variance / 4) * 5 / 2)
    # No fold is much brighter than the best at the fundamental, where its epoch has one.
    is_as_folded = is_fold & (nearest_ratio(np.log(each.lead_period) - each.log_period) == 0)
    own = np.maximum.reduceat(weight * (ratio == 0) * is_as_folded[:, None], first)
    cost[first] += np.minimum(np.log(own + (own == 0)) ** 2 / variance[first], model.MERGE)

    # Each period that was found makes it odder that this one was not.
    first, (fast, slow) = np.flatnonzero(starts(of)), model.FUNDAMENTAL_MISSED
    for_each = np.where(log_period[:, None] + _TRIED > np.log(model.SLOW_PERIOD), slow, fast)
    missed = np.logical_and.reduceat(ratio != 0, first) * np.add.reduceat(weight, first)
    return np.add.reduceat(cost, first) + for_each * missed
