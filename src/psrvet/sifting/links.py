"""Gathering detections around heads, within their epochs or across them.

A row joins one stronger row, and only one, so a faint fold can never bridge two pulsars. Heads are
taken in turn, and what they explain heads nothing: so the pairs grow only as the rows do.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from psrvet.physics import budget
from psrvet.sifting import parameters as model
from psrvet.sifting.arrays import (
    best_of,
    greatest,
    hashed,
    places_in_runs,
    roots,
    spans,
    stacked,
    starts,
    take,
    view,
)
from psrvet.sifting.detections import Grade, Measured
from psrvet.sifting.fundamental import absorb
from psrvet.sifting.odds import WIDEST_MISS, dm_e_folds, dm_width, log_odds, period_room
from psrvet.sifting.ratios import LONGEST_MULTIPLE, ratios

MOST_CROWDED_HEAD, MOST_CROWDED_HARMONIC = 300, 3000
"""Densities beyond which a harmonic could hardly be linked safely, and is not looked for."""
MOST_IN_FAINT_WINDOW = 16
"""Nor is a duplicate of a head that is not significant, where so many rows share its period."""
FARTHEST_DM = 12
"""Nor is another epoch, beyond so many standard errors."""
FIELD = 4
"""Widest beams. No source is seen in two directions that are farther apart."""
GROUP_STRIDE = 128.0
"""More than any range of log period, so that one sorted key holds a group and a period."""


class Links(NamedTuple):
    row: np.ndarray
    head: np.ndarray
    log_odds: np.ndarray


NO_LINKS = Links(np.empty(0, int), np.empty(0, int), np.empty(0))


class _Index(NamedTuple):
    """What one pass searches. The `rows` are in the order of their `keys`."""

    rows: np.ndarray
    keys: np.ndarray
    crowd: np.ndarray
    harmonics: bool


class Linking:
    """`seen` comes strongest first, and its heads are updated. Only the `rows` take part."""

    def __init__(self, seen: Measured, rows: np.ndarray, *, across_epochs: bool) -> None:
        self._seen, self._across_epochs = seen, across_epochs
        self.parent = np.arange(len(seen.snr))
        """A stronger row of the same source, or the row itself."""
        self._field = FIELD * np.radians(seen.widest_beam.max(initial=1))
        self._group = self._sky_cell(seen.direction) if across_epochs else seen.epoch
        self._rows = rows[np.argsort(GROUP_STRIDE * self._group[rows] + seen.log_period[rows])]
        each, group, size = view(seen, rows), self._group[rows], self._group.max(initial=0) + 1
        self._vaguest_hertz = greatest(group, each.tolerance / np.exp(each.log_period), size)
        days = greatest(group, each.middle, size, np.nan)[group] - each.middle
        self._most_room = greatest(group, period_room(each, each, days), size)

        period_step, dm_step = model.CROWD_CELL
        period, dm = (
            np.floor(each.log_period / period_step),
            np.floor(dm_e_folds(each.dm) / dm_step),
        )
        self._cells = []
        for cell, sides in (
            (hashed(each.epoch, period, dm), model.CROWD_CELL),
            (each.epoch, model.E_FOLDS),
        ):
            order = np.argsort(cell, kind="stable")
            self._cells.append((rows[order], cell[order], np.prod(sides)))

    def join(self, may_head: np.ndarray, *, harmonics: bool) -> np.ndarray:
        """One pass over the rows that are still free. Returns the heads that gained any."""
        seen, is_free = self._seen, self.parent == np.arange(len(self.parent))
        crowd, rows = self._crowd(is_free), self._rows[is_free[self._rows]]
        if harmonics:
            rows = rows[crowd[rows] < MOST_CROWDED_HARMONIC]
            rows = rows[seen.grade[rows] >= Grade.PROMISING * self._across_epochs]
            may_head = may_head & (crowd < MOST_CROWDED_HEAD)
        keys = GROUP_STRIDE * self._group[rows] + seen.log_period[rows]
        order = np.argsort(keys, kind="stable")
        rows, keys = rows[order], keys[order]
        waits = may_head[rows]
        if not (harmonics or self._across_epochs):
            # Most rows are faint, and have nothing near their own period.
            gap = np.diff(keys, prepend=-np.inf, append=np.inf)
            waits = np.minimum(gap[1:], gap[:-1]) < 2 * seen.tolerance[rows] + model.WANDER
            waits |= seen.grade[rows] >= Grade.PROMISING
        cell = self._group[rows[waits]] if harmonics else keys[waits] // budget.WIDE_ORBIT
        order = np.lexsort((rows[waits], cell))
        waiting, cell, index = rows[waits][order], cell[order], _Index(rows, keys, crowd, harmonics)

        found, is_taken, turns = [NO_LINKS], np.zeros(len(is_free), bool), 1
        while len(waiting):
            is_head = places_in_runs(cell) < turns
            links = stacked([NO_LINKS, *self._links(waiting[is_head], index)])
            is_linked = is_taken.copy()
            is_linked[links.row[links.log_odds >= model.MERGE]] = True
            found.append(take(links, ~is_linked[links.head]))
            is_taken[self._safe(found[-1]).row] = True
            stays = ~is_head & ~is_taken[waiting]
            waiting, cell, turns = waiting[stays], cell[stays], 2 * turns

        links = stacked(found)
        best = self._allowed(take(links, best_of(links.row, -links.log_odds, links.head)))
        best = take(best, best.log_odds > seen.maybe_odds[best.row])
        seen.maybe[best.row], seen.maybe_odds[best.row] = seen.lead[best.head], best.log_odds
        safe = self._safe(links)
        if self._across_epochs:
            seen.epoch_odds[safe.row] = np.maximum(seen.epoch_odds[safe.row], safe.log_odds)
        return self.unite(safe.row, safe.head)

    def unite(self, rows: np.ndarray, heads: np.ndarray) -> np.ndarray:
        """Give these free rows to these heads, and return the heads."""
        self.parent[rows] = heads
        self.parent = roots(self.parent)
        heads = np.unique(self.parent[rows])
        members = np.union1d(rows, heads)
        absorb(self._seen, members, self.parent[members])
        return heads

    def _crowd(self, is_free: np.ndarray) -> np.ndarray:
        """The density of stronger rows in each row's cell, or in its epoch if that is more."""
        crowd = np.zeros(len(is_free))
        for rows, cell, area in self._cells:
            rows, count = rows[is_free[rows]], places_in_runs(cell[is_free[rows]])
            if self._across_epochs:
                # S/N changes between epochs, so all that are significant are rivals.
                run = np.cumsum(count == 0)
                is_significant = self._seen.grade[rows] == Grade.SIGNIFICANT
                count = np.maximum(count, np.bincount(run, is_significant)[run])
            # One of them is the head, or the row itself.
            crowd[rows] = np.maximum(crowd[rows], (count - 1) / area)
        return crowd

    def _links(self, heads: np.ndarray, index: _Index) -> Iterator[Links]:
        """All from these heads to weaker rows that are likelier than not."""
        seen, table, across = self._seen, ratios(), self._across_epochs
        heads, groups = self._groups_in_view(heads)
        rarest = np.maximum(seen.snr[heads] / 2, 2.0 * seen.highest[heads]) ** 2 * index.harmonics
        rarest = rarest.clip(1, LONGEST_MULTIPLE if across else None)
        for asked, ratio in spans(np.zeros_like(heads), table.rarity.searchsorted(rarest, "right")):
            head = heads[asked]
            log_period = seen.log_period[head] + table.log[ratio]
            centre = GROUP_STRIDE * groups[asked] + log_period
            reach, errors = self._reach(head, ratio == 0), 1 + (ratio == 0)
            vaguest = self._vaguest_hertz[self._group[head]] * np.exp(log_period)
            width = np.minimum(reach + errors * vaguest, WIDEST_MISS)
            low, high = index.keys.searchsorted([centre - width, centre + width])
            is_worth = seen.grade[head] == Grade.SIGNIFICANT
            is_worth |= high - low <= MOST_IN_FAINT_WINDOW
            high = np.where(is_worth, high, low)
            # A window that is far fuller than those beside it holds one signal many times.
            full, repeats = np.flatnonzero(high - low > 2), np.ones(len(head))
            wide = index.keys.searchsorted(centre[full] + np.array([[-3], [3]]) * width[full])
            beside = (wide[1] - wide[0] - (high - low)[full]) / 2
            repeats[full] = (high - low)[full] - 1 - beside - budget.SIGMAS * np.sqrt(beside)
            for window, at in spans(low, high):
                one, row = head[window], index.rows[at]
                beyond = np.abs(index.keys[at] - centre[window]) - reach[window]
                is_pair = (row > one) & (beyond <= errors[window] * seen.tolerance[row])
                if across:
                    widths = np.abs(seen.dm[row] - seen.dm[one]) / dm_width(view(seen, row))
                    is_pair &= (seen.epoch[row] != seen.epoch[one]) & ~(widths > FARTHEST_DM)
                window, one, row = window[is_pair], one[is_pair], row[is_pair]
                crowd = (index.crowd[row] + index.crowd[one]) / repeats[window].clip(min=1)
                pair = view(seen, one), view(seen, row), ratio[window]
                odds = log_odds(*pair, across_epochs=across, crowd=crowd)
                yield take(Links(row, one, odds), odds >= model.MAYBE)

    def _reach(self, head: np.ndarray, is_duplicate: np.ndarray) -> np.ndarray:
        """How far from the head's period, or a harmonic's, the odds could link an exact row."""
        seen, group = view(self._seen, head), self._group[head]
        room = self._most_room[group] * ((seen.grade >= Grade.PROMISING) | self._across_epochs)
        has_frames = self._across_epochs | (is_duplicate & np.isnan(seen.middle))
        room += seen.tolerance + 4 * budget.EARTH_DOPPLER * has_frames
        return room + is_duplicate * (seen.tolerance + model.WANDER)

    def _groups_in_view(self, heads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The heads, each as often as its field touches a group, and those groups."""
        if not self._across_epochs:
            return heads, self._group[heads]
        corners = np.array([*product((-self._field, self._field), repeat=3)], np.float32)
        cells = np.sort(self._sky_cell(self._seen.direction[heads, None] + corners), axis=1)
        head, corner = np.nonzero(np.diff(cells, prepend=-1))
        return heads[head], cells[head, corner]

    def _sky_cell(self, direction: np.ndarray) -> np.ndarray:
        size = FIELD * self._field
        cell, side = np.floor((direction + 1) / size).astype(np.int32) + 1, int(2 / size) + 3
        return (cell[..., 0] * side + cell[..., 1]) * side + cell[..., 2]

    def _safe(self, links: Links) -> Links:
        """Each row's best link, if it may be made."""
        if self._across_epochs:
            # A head takes one row from each epoch.
            visit = hashed(links.head, self._seen.epoch[links.row])
            links = take(links, best_of(visit, -links.log_odds, links.row))
        best = take(links, best_of(links.row, -links.log_odds, links.head))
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
        order = np.lexsort((before[members], doubt[before[members]], visit))
        return take(links, ~np.isin(links.row, before[members[order[~starts(visit[order])]]]))
