"""Matching detections to RFI of known period: the mains, a user's list, or what was flagged."""

from typing import NamedTuple

import numpy as np

from psrvet.physics.budget import EARTH_SPIN
from psrvet.sifting import parameters as model
from psrvet.sifting.arrays import best_of, spans, stacked, take
from psrvet.sifting.detections import Measured
from psrvet.sifting.odds import TINY, WIDEST_MISS, logit, period_density
from psrvet.sifting.ratios import ratios


class Matches(NamedTuple):
    row: np.ndarray
    source: np.ndarray
    ratio: np.ndarray
    """Index into `ratios()`."""
    log_odds: np.ndarray

    def best(self) -> "Matches":
        """For each row."""
        return take(self, best_of(self.row, -self.log_odds, self.source))


NO_MATCHES = Matches(np.empty(0, int), np.empty(0, int), np.empty(0, int), np.empty(0))


def match_birdies(seen: Measured, log_period: np.ndarray, room: np.ndarray) -> Matches:
    """Each birdie that a row may show, with how much likelier RFI is than a pulsar to lie there.

    `room` is the fraction by which each birdie's period may be off.
    """
    table, found = ratios(), [NO_MATCHES]
    share = model.BIRDIE_SHARE / (table.a**2 * table.b) / max(len(log_period), 1)
    tried = np.flatnonzero(share * model.E_FOLDS[0] > EARTH_SPIN * np.exp(model.MERGE))
    tried = np.union1d(0, tried)
    order = np.argsort(seen.log_period)
    ascending = seen.log_period[order]
    vaguest_hertz = np.max(seen.tolerance * np.exp(-seen.log_period), initial=0)
    source, ratio = np.repeat(np.arange(len(room)), len(tried)), np.tile(tried, len(room))
    centre = log_period[source] + table.log[ratio]
    width = room[source] + np.minimum(vaguest_hertz * np.exp(centre), WIDEST_MISS)
    low, high = ascending.searchsorted([centre - width, centre + width])
    for asked, at in spans(low, high):
        row = order[at]
        miss = seen.log_period[row] - centre[asked]
        density = period_density(miss, seen.tolerance[row], room[source[asked]])
        odds = np.log(density * share[ratio[asked]] * model.E_FOLDS[0] + TINY)
        found.append(take(Matches(row, source[asked], ratio[asked], odds), odds > -model.MERGE))
    return stacked(found)


def most_from_period(seen: Measured) -> np.ndarray:
    """The log-odds that a birdie may give. A dispersed pulsar may sit on one."""
    is_dispersed = seen.dm > np.maximum(2 * seen.dm_smear, model.LOWEST_DM)
    return np.where(is_dispersed, np.maximum(-2 * logit(seen.score), 0), np.inf)
