"""What a head learns from those that join it, in one epoch or across them.

Above all that is its true period: the hypothesis that best explains all of their periods.
"""

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.folds.evidence import SIGNIFICANT_SNR
from psrvet.sifting import parameters as model
from psrvet.sifting.arrays import batches, best_of, greatest, hashed, starts, view
from psrvet.sifting.detections import Failing, Grade, Measured, has_direction
from psrvet.sifting.ratios import LONGEST_MULTIPLE, nearest_ratio, ratios, snapped


def absorb(seen: Measured, rows: np.ndarray, joined: np.ndarray) -> None:
    """Update the heads that these rows have `joined`, and whose own rows are among them."""
    order = np.lexsort((rows, seen.epoch[rows], joined))
    rows, joined = rows[order], joined[order]
    heads, of, each = joined[starts(joined)], np.cumsum(starts(joined)) - 1, view(seen, rows)
    size, log_period = len(heads), seen.log_period[heads]
    log_ratio = snapped(each.log_period - log_period[of])
    shift, firmness, rival = _fundamentals(seen, rows, of, log_ratio, log_period)
    log_period += shift
    ratio = nearest_ratio(log_ratio - shift[of])

    of_lead = nearest_ratio(np.log(each.lead_period) - log_period[of])
    lead = best_of(of, each.standing // Failing.FAINT, of_lead, each.standing, -each.lead_snr, rows)
    # A name holds only at the fundamental: in a cluster, some harmonic will fit a stranger.
    lender = best_of(of, (ratio > 0) | (each.source < 0), -each.firmness, rows)
    finest = np.where(each.lit > 1, np.floor(np.log(each.spacing)), np.inf)
    located = best_of(of, ~has_direction(each.direction), finest, rows)
    is_counted = (each.grade >= Grade.DETECTED) | (rows == joined)
    shown = best_of(hashed(of, of_lead), ~is_counted, -each.harmonics)
    # A search's scores count only where nothing was folded.
    is_scored = each.standing // Failing.NO_FOLD == (each.standing[lead] // Failing.NO_FOLD)[of]
    learnt = {
        "log_period": log_period,
        "firmness": firmness,
        "rival": rival,
        "peaks": np.where(of_lead[lead] == 0, each.peaks[lead], np.nan),
        "source": np.where(ratio[lender] == 0, each.source[lender], -1),
        "direction": each.direction[located],
        "harmonics": np.bincount(of[shown], (each.harmonics * is_counted)[shown], size),
        "highest": greatest(
            of, is_counted * each.highest * ratios().b[ratio] // ratios().a[ratio], size, 1
        ),
        "score": greatest(of, each.score * is_scored, size),
    }
    for name in ("lead", "lead_period", "lead_doppler", "lead_snr", "standing"):
        learnt[name] = getattr(each, name)[lead]
    for name in ("power", "is_unusual", "epoch_odds"):
        learnt[name] = greatest(of, getattr(each, name), size, getattr(seen, name)[heads])
    for name in ("beam_odds", "dm_odds"):
        learnt[name] = np.bincount(of, getattr(each, name), size)
    for name, values in learnt.items():
        getattr(seen, name)[heads] = values


def _fundamentals(
    seen: Measured, rows: np.ndarray, of: np.ndarray, log_ratio: np.ndarray, log_period: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each head: the log of its best period over `log_period`, the log-odds of that over the
    next best, and the ratio of that to it."""
    table, size = ratios(), len(log_period)
    tried = table.log[(table.rarity <= LONGEST_MULTIPLE) | (table.b == 1)]
    firmness = greatest(of, seen.firmness[rows], size)
    shift, rival = np.zeros(size), greatest(of, seen.rival[rows], size)
    is_open = np.bincount(of, (log_ratio != 0) | (seen.peaks[rows] > 1), size) > 0
    heads, members = np.flatnonzero(is_open), np.flatnonzero(is_open[of])
    for some in batches(np.bincount(of)[heads] * len(tried)) if len(heads) else ():
        head = heads[some]
        part = members[slice(*of[members].searchsorted([head[0], head[-1] + 1]))]
        ratio = log_ratio[part, None] - tried
        cost = _cost(view(seen, rows[part]), of[part], ratio, log_period[head, None] + tried)
        best, second = cost.argsort(axis=1, kind="stable")[:, :2].T
        shift[head], rival[head] = tried[best], np.exp(tried[second] - tried[best])
        firmness[head] = np.diff(np.sort(cost, axis=1)[:, :2])[:, 0]
    return shift, firmness, rival


def _cost(each: Measured, of: np.ndarray, log_ratio: np.ndarray, tried: np.ndarray) -> np.ndarray:
    """Minus the log-probability, for heads x `tried` periods. Members come by head and epoch."""
    table, ratio = ratios(), nearest_ratio(log_ratio)
    ratio[np.abs(log_ratio - table.log[ratio]) > model.WANDER] = -1
    a, b = table.a[ratio], table.b[ratio]
    # What a member knew of its own period counts by its share of the brightest's power.
    firmness = each.firmness * (each.power / greatest(of, each.power, of[-1] + 1)[of])
    # A search that sums harmonics finds twice the period at nearly the full S/N.
    is_summed = (each.standing >= Failing.NO_FOLD)[:, None] & (a == 2) & (b == 1)
    cost = np.log(np.where(is_summed, np.sqrt(2), table.rarity[ratio]))
    cost += (ratio != 0) * firmness[:, None]

    # In one epoch every period implies the same S/N at the fundamental. Faint ones say little.
    failing = np.maximum(model.FAILING_SNR * each.power, np.minimum(each.power, SIGNIFICANT_SNR))
    snr = np.where(each.score >= PASS_SCORE, each.power, failing)
    is_first = starts(of) | starts(each.epoch)
    first, epoch = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    weight = (snr / np.maximum.reduceat(snr, first)[epoch])[:, None]
    implied = np.log(snr)[:, None] + model.DIMMING * np.log(a * b) / (1 + is_summed)
    mean = np.add.reduceat(weight * implied, first) / np.add.reduceat(weight, first)
    variance = model.DIMMING_SCATTER**2 + (2 / snr[:, None]) ** 2
    cost += np.log1p((implied - mean[epoch]) ** 2 / variance / 4) * 5 / 2

    # A fold at a/b of the period shows a equal peaks.
    peaks = each.peaks[:, None]
    certainty = np.maximum(peaks - 1, 1) * each.lead_snr[:, None] / model.PEAKS_SNR
    cost += np.where((peaks > 0) & (a != peaks), certainty.clip(max=2 * model.MERGE), 0)

    # No fold is much brighter than the best at the fundamental, where its epoch has one.
    is_as_folded = nearest_ratio(np.log(each.lead_period) - each.log_period) == 0
    is_as_folded &= each.standing < Failing.NO_FOLD
    own = np.maximum.reduceat(weight * (ratio == 0) * is_as_folded[:, None], first)
    cost *= weight
    cost[first] += np.minimum(np.log(own + (own == 0)) ** 2 / variance[first], model.MERGE)

    # Each period that was found, and above all a longer one, makes it odder that this was not.
    first, (fast, slow) = np.flatnonzero(starts(of)), model.FUNDAMENTAL_MISSED
    for_each = np.where(tried > np.log(model.SLOW_PERIOD), slow, fast)
    has_longer = np.logical_or.reduceat((a > b) & (a != peaks), first)
    missed = for_each * np.bincount(of)[of[first], None] + has_longer * model.MERGE / 2
    is_missed = np.logical_and.reduceat(ratio != 0, first)
    return np.add.reduceat(cost, first) + missed * is_missed
