"""The true period is the hypothesis that best explains all of a signal's harmonics."""

from typing import NamedTuple

import numpy as np

from psrvet.sifting import parameters as model
from psrvet.sifting.arrays import batches, starts, take
from psrvet.sifting.ratios import LONGEST_MULTIPLE, nearest_ratio, ratios


class Lines(NamedTuple):
    """A line is one period of a signal in one epoch, with its duplicates in all beams."""

    sighting: np.ndarray
    log_ratio: np.ndarray
    """Of its period to its sighting's."""
    snr: np.ndarray
    """Of its beams together."""
    peaks: np.ndarray
    """How many equal peaks its lead's profile has; NaN if not measured."""


class Fundamentals(NamedTuple):
    """For each label. Ratios are to the period that the lines were measured against."""

    log_ratio: np.ndarray
    firmness: np.ndarray
    """The log-odds of that ratio over the next best."""
    log_rival: np.ndarray
    """The next best, over the best."""


def find_fundamentals(lines: Lines, label: np.ndarray, log_period: np.ndarray) -> Fundamentals:
    """Each line has a `label`, and a ratio to that label's `log_period`."""
    table, size = ratios(), len(log_period)
    is_tried = (table.rarity <= LONGEST_MULTIPLE) | (table.b == 1)
    tried = table.log[is_tried]
    is_slow = log_period + np.log(2) > np.log(model.SLOW_PERIOD)
    alone = np.log(2) + np.take(model.FUNDAMENTAL_MISSED, is_slow.astype(int))
    found = Fundamentals(np.zeros(size), alone, np.full(size, np.log(2)))

    in_doubt = np.bincount(label, (lines.log_ratio != 0) | (lines.peaks > 0), size) > 0
    rows = np.flatnonzero(in_doubt[label])
    rows = rows[np.lexsort((lines.sighting[rows], label[rows]))]
    first = np.flatnonzero(starts(label[rows]))
    counts = np.diff(first, append=len(rows))
    for some in batches(counts * len(tried)) if len(rows) else ():
        part = rows[first[some][0] :][: counts[some].sum()]
        labels = label[rows[first[some]]]
        cost = _cost(take(lines, part), label[part], log_period[labels, None] + tried, tried)
        best, rival = cost.argsort(axis=1, kind="stable")[:, :2].T
        found.log_ratio[labels], found.log_rival[labels] = tried[best], tried[rival] - tried[best]
        found.firmness[labels] = np.diff(np.sort(cost, axis=1)[:, :2])[:, 0]
    return found


def _cost(lines: Lines, label: np.ndarray, log_period: np.ndarray, tried: np.ndarray) -> np.ndarray:
    """Minus the log-probability, for labels x hypotheses."""
    table = ratios()
    log_ratio = lines.log_ratio[:, None] - tried
    ratio = nearest_ratio(log_ratio)
    is_listed = np.isclose(log_ratio, table.log[ratio], rtol=0, atol=model.WANDER)
    ratio = np.where(is_listed, ratio, -1)
    a, b = table.a[ratio], table.b[ratio]
    cost = np.log(table.rarity[ratio])

    # In one epoch, every line implies the same S/N at the fundamental.
    implied = np.log(lines.snr)[:, None] + model.DIMMING * np.log(a * b)
    begins, epoch = np.flatnonzero(starts(lines.sighting)), np.cumsum(starts(lines.sighting)) - 1
    mean = np.add.reduceat(implied, begins) / np.bincount(epoch)[:, None]
    cost += np.log1p(((implied - mean[epoch]) / model.DIMMING_SCATTER) ** 2 / 4) * 5 / 2

    # A fold at a/b of the period shows a equal peaks.
    peaks = lines.peaks[:, None]
    certainty = np.minimum(peaks * lines.snr[:, None] / model.PEAKS_SNR, 2 * model.MERGE)
    cost += np.where((peaks > 0) & (a != peaks), certainty, 0)

    # Faint lines are many, and some are there by chance.
    cost *= (lines.snr / np.maximum.reduceat(lines.snr, begins)[epoch])[:, None] ** 2
    first = np.flatnonzero(starts(label))
    is_missed = ~np.logical_or.reduceat(ratio == 0, first)
    fast, slow = model.FUNDAMENTAL_MISSED
    missed = np.where(log_period > np.log(model.SLOW_PERIOD), slow, fast)
    return np.add.reduceat(cost, first) + is_missed * missed
