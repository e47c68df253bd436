"""Gathering detections around heads, within their epochs or across them.

A row joins one stronger row, and only one, so a faint fold can never bridge two pulsars. Heads are
taken in turn, and what they explain heads nothing: so the pairs grow only as the rows do.
"""

from collections.abc import Iterator

import numpy as np

from psrvet.physics import budget
from psrvet.sifting import arrays
from psrvet.sifting import parameters as model
from psrvet.sifting.arrays import best_of, greatest, hashed, places_in_runs, roots, take, view
from psrvet.sifting.detections import Grade, Measured
from psrvet.sifting.fundamental import absorb
from psrvet.sifting.observations import cells_in_view, sky_cell
from psrvet.sifting.odds import WIDEST_MISS, Links, dm_e_folds, log_odds, period_room
from psrvet.sifting.ratios import RATIOS

_MOST_CROWDED = 1000
"""The density beyond which a harmonic could not be linked safely, and is not looked for."""
_FULLEST_WINDOW = 16
"""Nor is a duplicate of a head that is not significant, where so many rows share its period."""
_RAREST_ACROSS = 10
"""Nor is a rarer ratio between epochs."""
_NO_LINKS = Links._make([*np.empty((3, 0), int), np.empty(0)])


class Linking:
    """`seen` comes strongest first, and its heads are updated. Only the `rows` take part."""

    def __init__(self, seen: Measured, rows: np.ndarray, *, across_epochs: bool) -> None:
        self._seen, self._across_epochs = seen, across_epochs
        self.parent = np.arange(len(seen.snr))
        """A stronger row of the same source, or the row itself."""
        self._field = model.FIELD / 3 * seen.widest_beam.max(initial=1)
        self._group = sky_cell(seen.direction, self._field) if across_epochs else seen.epoch
        self._rows = rows[np.argsort(arrays.keys(self._group[rows], seen.log_period[rows]))]
        each, group, size = view(seen, rows), self._group[rows], self._group.max(initial=0) + 1
        self._vaguest_hertz = greatest(group, each.tolerance / np.exp(each.log_period), size)
        days = greatest(group, each.middle, size, np.nan)[group] - each.middle
        frames = 4 * budget.EARTH_DOPPLER * (across_epochs | np.isnan(days))
        self._most_room = greatest(group, period_room(each, each, days) + frames, size)

        place = np.floor(np.transpose([each.log_period, dm_e_folds(each.dm)]) / model.CROWD_CELL)
        self._cells = []
        for cell in (hashed(each.epoch, *place.T), each.epoch):
            order = np.argsort(cell, kind="stable")
            self._cells.append((rows[order], cell[order]))

    def join(self, may_head: np.ndarray, *, harmonics: bool) -> np.ndarray:
        """One pass over the rows that are still free. Returns the heads that gained any."""
        seen, is_free = self._seen, self.parent == np.arange(len(self.parent))
        self._crowd = self._crowding(is_free)
        if harmonics:
            is_free &= self._crowd < _MOST_CROWDED
            is_free &= seen.grade >= Grade.PROMISING * self._across_epochs
        rows = self._rows[is_free[self._rows]]
        keys = arrays.keys(self._group[rows], seen.log_period[rows])
        order = np.argsort(keys, kind="stable")
        rows, keys, waits = rows[order], keys[order], may_head[rows[order]]
        # Heads that could explain each other take turns.
        rivalry = self._group[rows[waits]] if harmonics else keys[waits] // budget.WIDE_ORBIT
        order = np.lexsort((rows[waits], rivalry))
        waiting, rivalry = rows[waits][order], rivalry[order]

        found, is_taken, turns = [_NO_LINKS], np.zeros(len(is_free), bool), 1
        while len(waiting):
            is_head = places_in_runs(rivalry) < turns
            links = arrays.stacked([*self._links(waiting[is_head], rows, keys, harmonics)])
            is_linked = is_taken.copy()
            is_linked[links.row[links.log_odds >= model.MERGE]] = True
            found.append(take(links, ~is_linked[links.head]))
            is_taken[self._safe(found[-1]).row] = True
            stays = ~is_head & ~is_taken[waiting]
            waiting, rivalry, turns = waiting[stays], rivalry[stays], 2 * turns

        links = arrays.stacked(found)
        best = self._allowed(links.best())
        best = take(best, best.log_odds > seen.maybe_odds[best.row])
        seen.maybe[best.row], seen.maybe_odds[best.row] = seen.lead[best.head], best.log_odds
        safe = self._safe(links)
        if self._across_epochs:
            np.maximum.at(seen.epoch_odds, safe.row, safe.log_odds)
        return self.unite(safe.row, safe.head)

    def unite(self, rows: np.ndarray, heads: np.ndarray) -> np.ndarray:
        """Give these free rows to these heads, and return the heads."""
        self.parent[rows] = heads
        self.parent = roots(self.parent)
        heads = np.unique(self.parent[rows])
        members = np.union1d(rows, heads)
        absorb(self._seen, members, self.parent[members])
        return heads

    def _crowding(self, is_free: np.ndarray) -> np.ndarray:
        """The density of stronger rows in each row's cell, or in its epoch if that is more."""
        crowd = np.zeros(len(is_free))
        for (rows, cell), sides in zip(self._cells, (model.CROWD_CELL, model.E_FOLDS), strict=True):
            rows, count = rows[is_free[rows]], places_in_runs(cell[is_free[rows]])
            if self._across_epochs:
                # S/N changes between epochs, so all that are significant are rivals.
                run, grade = np.cumsum(count == 0), self._seen.grade[rows]
                count = np.maximum(count, np.bincount(run, grade == Grade.SIGNIFICANT)[run])
            # One of them is the head, or the row itself.
            crowd[rows] = np.maximum(crowd[rows], (count - 1) / np.prod(sides))
        return crowd

    def _links(
        self, heads: np.ndarray, rows: np.ndarray, keys: np.ndarray, harmonics: bool
    ) -> Iterator[Links]:
        """All that are likelier than not, from these heads to the weaker `rows`. `keys` ascend."""
        seen, across, groups = self._seen, self._across_epochs, self._group[heads]
        if across:
            which, groups = cells_in_view(seen.direction[heads], self._field)
            heads = heads[which]
        # A bright head, and one that has shown many harmonics, may show rare ones.
        rarest = np.maximum(seen.snr[heads] / 2, 2.0 * seen.harmonics[heads]) ** 2 * harmonics
        rarest = rarest.clip(1, _RAREST_ACROSS if across else None)
        for asked, ratio in arrays.spans(0 * heads, RATIOS.rarity.searchsorted(rarest, "right")):
            log_period = seen.log_period[heads[asked]] + RATIOS.log[ratio]
            centre = arrays.keys(groups[asked], log_period)
            order = np.argsort(centre)  # Searches in order are several times faster.
            head, ratio, centre = heads[asked[order]], ratio[order], centre[order]
            group, period = self._group[head], np.exp(log_period[order])
            may_move = across | (seen.grade[head] >= Grade.PROMISING)
            reach = seen.tolerance[head] + self._most_room[group] * may_move
            half = np.minimum(reach + self._vaguest_hertz[group] * period, WIDEST_MISS)
            low, high = keys.searchsorted([centre - half, centre + half])
            is_worth = (seen.grade[head] == Grade.SIGNIFICANT) | (high - low <= _FULLEST_WINDOW)
            # A window that is far fuller than those beside it holds one signal many times.
            full, repeats = np.flatnonzero(is_worth & (high - low > 2)), np.ones(len(head))
            inside = (high - low)[full]
            beside = (arrays.count_within(keys, centre[full], 3 * half[full]) - inside) / 2
            repeats[full] = np.maximum(inside - 1 - beside - budget.SIGMAS * np.sqrt(beside), 1)
            for window, at in arrays.spans(low, np.where(is_worth, high, low)):
                one, row = head[window], rows[at]
                is_pair = np.abs(keys[at] - centre[window]) <= reach[window] + seen.tolerance[row]
                is_pair &= (row > one) & ((seen.epoch[row] != seen.epoch[one]) == across)
                if across or harmonics:  # Only a duplicate may be at quite another DM.
                    farthest = 2 * budget.SIGMAS * (seen.dm_error[row] + seen.dm_error[one])
                    is_pair &= ~(np.abs(seen.dm[row] - seen.dm[one]) > farthest)
                window, one, row = window[is_pair], one[is_pair], row[is_pair]
                others = (self._crowd[row] + self._crowd[one]) / repeats[window]
                odds = log_odds(view(seen, one), view(seen, row), ratio[window], across, others)
                yield take(Links(row, one, ratio[window], odds), odds >= model.MAYBE)

    def _safe(self, links: Links) -> Links:
        """Each row's best link, if it may be made."""
        if self._across_epochs:
            # A head takes one row from each epoch.
            visit = hashed(links.head, self._seen.epoch[links.row])
            links = take(links, best_of(visit, -links.log_odds, links.row))
        best = links.best()
        is_safe = best.log_odds >= model.MERGE
        if self._across_epochs:
            # An epoch that fits either of two signals joins neither.
            of_row = best.row.searchsorted(links.row)
            rivals = np.bincount(of_row, np.exp(links.log_odds - best.log_odds[of_row])) - 1
            is_safe &= rivals < np.exp(-model.MERGE / 2)
        return self._allowed(take(best, is_safe))

    def _allowed(self, links: Links) -> Links:
        """But for those that would unite what one epoch resolved. The likelier link stands."""
        if not (self._across_epochs and len(links.row)):
            return links
        before, parent, doubt = self.parent, self.parent.copy(), np.full(len(self.parent), -np.inf)
        parent[links.row], doubt[links.row] = links.head, -links.log_odds
        after = roots(parent)
        members = np.flatnonzero(np.isin(after, after[links.row]))
        visit = hashed(after[members], self._seen.epoch[members])
        losers = np.delete(members, best_of(visit, doubt[before[members]], before[members]))
        return take(links, ~np.isin(links.row, before[losers]))
