"""Gathering detections around heads. Rows come strongest first.

A row joins one stronger row, and only one, so a faint fold can never bridge two pulsars. Heads are
taken in turn, and what they explain heads nothing: so the pairs grow as the rows do.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from psrvet.physics import budget
from psrvet.sifting import parameters as model
from psrvet.sifting.arrays import (
    batches,
    best_of,
    greatest,
    hashed,
    places_in_runs,
    roots,
    spans,
    stacked,
    starts,
    take,
)
from psrvet.sifting.detections import Grade, Measured
from psrvet.sifting.odds import WIDEST_MISS, dm_e_folds, log_odds, period_room
from psrvet.sifting.ratios import LONGEST_MULTIPLE, ratios

MOST_CROWDED_HEAD, MOST_CROWDED_HARMONIC = 300, 3000
"""Densities beyond which a link could hardly be safe, and is not looked for."""
MOST_IN_FAINT_WINDOW = 16
"""Nor is one from a head that is not significant, where so many rows share its period."""
FIELD = 4
"""Widest beams. No source is seen in two directions farther apart."""
_GROUP_STRIDE = 128.0
"""More than any range of log period, so that one sorted key holds a group and a period."""


class Links(NamedTuple):
    row: np.ndarray
    head: np.ndarray
    log_odds: np.ndarray


NO_LINKS = Links(np.empty(0, int), np.empty(0, int), np.empty(0))


class Linking:
    """Joins rows within their epochs, or across them, in as many passes as are asked for."""

    def __init__(self, size: int, *, across_epochs: bool) -> None:
        self.across_epochs = across_epochs
        self.parent = np.arange(size, dtype=np.int32)
        """A stronger row of the same source, or the row itself."""
        self.maybe = np.full(size, -1, np.int32)
        """For a row that joined nothing, one that it probably repeats."""
        self.log_odds = np.full(size, -np.inf, np.float32)
        """Of its link to either."""

    def join(
        self, seen: Measured, may_head: np.ndarray, may_join: np.ndarray, *, harmonics: bool
    ) -> None:
        """One pass over the rows that are still free. The masks say which take part."""
        rows = np.flatnonzero(may_join & (self.parent == np.arange(len(self.parent))))
        search = Search(seen, rows, harmonics=harmonics, across_epochs=self.across_epochs)
        is_open = (search.crowd < MOST_CROWDED_HEAD) | (not harmonics)
        waiting = rows[(may_head & is_open)[rows]]
        cell = hashed(search.group[waiting])
        if not harmonics:
            cell = hashed(cell, np.floor(seen.log_period[waiting] / budget.WIDE_ORBIT))
        order = np.argsort(cell, kind="stable")
        waiting, cell = waiting[order], cell[order]

        found, is_taken, turns = [NO_LINKS], np.zeros(len(self.parent), bool), 1
        while len(waiting):
            is_head = places_in_runs(cell) < turns
            links = search.links(waiting[is_head])
            is_linked = is_taken.copy()
            is_linked[links.row[links.log_odds >= model.MERGE]] = True
            links = take(links, ~is_linked[links.head])
            found.append(links)
            is_taken[self._safe(seen, links).row] = True
            stays = ~is_head & ~is_taken[waiting]
            waiting, cell, turns = waiting[stays], cell[stays], 2 * turns
        links = stacked(found)
        best = self._allowed(seen, take(links, best_of(links.row, -links.log_odds, links.head)))
        best = take(best, best.log_odds > self.log_odds[best.row])
        self.maybe[best.row], self.log_odds[best.row] = best.head, best.log_odds
        safe = self._safe(seen, links)
        self.parent[safe.row], self.log_odds[safe.row] = safe.head, safe.log_odds

    def _safe(self, seen: Measured, links: Links) -> Links:
        """Each row's best link, if it may be made."""
        if self.across_epochs:
            # A head takes one row from each epoch.
            visit = hashed(links.head, seen.epoch[links.row])
            links = take(links, best_of(visit, -links.log_odds, links.row))
        best = take(links, best_of(links.row, -links.log_odds, links.head))
        is_safe = best.log_odds >= model.MERGE
        if not self.across_epochs:
            return take(best, is_safe)
        # An epoch that fits either of two signals joins neither.
        of_row = best.row.searchsorted(links.row)
        rivals = np.bincount(of_row, np.exp(links.log_odds - best.log_odds[of_row])) - 1
        return self._allowed(seen, take(best, is_safe & (rivals < np.exp(-model.MERGE / 2))))

    def _allowed(self, seen: Measured, links: Links) -> Links:
        """But for those that would unite what one epoch resolved. The likelier link stands."""
        if not (self.across_epochs and len(links.row)):
            return links
        before, parent = roots(self.parent), self.parent.copy()
        parent[links.row] = links.head
        after, doubt = roots(parent), np.full(len(parent), -np.inf)
        doubt[links.row] = -links.log_odds
        members = np.flatnonzero(np.isin(after, after[links.row]))
        visit = hashed(after[members], seen.epoch[members])
        order = np.lexsort((before[members], doubt[before[members]], visit))
        return take(links, ~np.isin(links.row, before[members[order[~starts(visit[order])]]]))


class Search:
    """The `rows`, sorted by group and period. A group is an epoch, or across epochs a sky cell."""

    def __init__(
        self, seen: Measured, rows: np.ndarray, *, harmonics: bool, across_epochs: bool
    ) -> None:
        self._seen, self._harmonics, self._across_epochs = seen, harmonics, across_epochs
        self._field = FIELD * np.radians(seen.widest_beam.max(initial=0))
        self.group = self._sky_cell(seen.direction) if across_epochs else seen.epoch
        self.crowd = np.zeros(len(seen.epoch), np.float32)
        """The density of its epoch's stronger rows around each, in period and DM."""
        self.crowd[rows] = _crowd(seen, rows)
        if harmonics:
            rows = rows[self.crowd[rows] < MOST_CROWDED_HARMONIC]
        keys = _GROUP_STRIDE * self.group[rows] + seen.log_period[rows]
        order = np.argsort(keys)
        self._rows, self._keys = rows[order], keys[order]
        group, size = self.group[rows], self.group.max(initial=0) + 1
        in_hertz = seen.tolerance[rows] * np.exp(-seen.log_period[rows])
        self._vaguest_hertz = greatest(group, in_hertz, size)
        latest = greatest(group, seen.middle[rows], size, np.nan)[group]
        some = take(seen, rows)
        room = period_room(some._replace(middle=latest), some, across_epochs=False)
        self._most_room = greatest(group, room, size)

    def links(self, heads: np.ndarray) -> Links:
        """All from these heads to weaker rows that are likelier than not."""
        found = [NO_LINKS]
        for head, row, ratio, repeats in self._pairs(heads):
            crowd = self.crowd[row]
            pair = take(self._seen, head), take(self._seen, row)
            odds = log_odds(*pair, ratio, across_epochs=self._across_epochs, crowd=crowd / repeats)
            found.append(take(Links(row, head, odds), odds >= model.MAYBE))
        return stacked(found)

    def _pairs(self, heads: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """Heads, rows and ratios, and by how many rows each window exceeds those beside it."""
        seen, table = self._seen, ratios()
        heads, groups = self._groups_in_view(heads)
        rarest = np.maximum((seen.snr[heads] / 2) ** 2, (2 * seen.highest[heads].astype(int)) ** 2)
        rarest = rarest.clip(max=LONGEST_MULTIPLE) if self._across_epochs else rarest
        rarest = rarest if self._harmonics else 1
        tried = np.broadcast_to(table.rarity.searchsorted(rarest, "right"), len(heads))
        for some in batches(tried):
            asked, ratio = spans(np.zeros_like(tried[some]), tried[some])
            head, group = heads[some][asked], groups[some][asked]
            log_period = seen.log_period[head] + table.log[ratio]
            width = self._window(head, log_period)
            centre = _GROUP_STRIDE * group + log_period
            low, high = self._keys.searchsorted([centre - width, centre + width])
            is_hopeless = (high - low > MOST_IN_FAINT_WINDOW) & (
                seen.grade[head] < Grade.SIGNIFICANT
            )
            full = np.flatnonzero((high - low > (ratio == 0)) & ~is_hopeless)
            head, ratio, low, high = head[full], ratio[full], low[full], high[full]
            wide = self._keys.searchsorted(centre[full] + np.array([[-3], [3]]) * width[full])
            beside = (wide[1] - wide[0] - (high - low)) / 2
            repeats = np.maximum(high - low - 1 - beside - budget.SIGMAS * np.sqrt(beside), 1)
            for part in batches(high - low):
                asked, at = spans(low[part], high[part])
                asked, row = asked + part.start, self._rows[at]
                is_pair = row > head[asked]
                if self._across_epochs:
                    is_pair &= seen.epoch[row] != seen.epoch[head[asked]]
                asked = asked[is_pair]
                yield head[asked], row[is_pair], ratio[asked], repeats[asked]

    def _window(self, head: np.ndarray, log_period: np.ndarray) -> np.ndarray:
        """Holds every row that the odds could link to the head, at this period."""
        seen, group = self._seen, self.group[head]
        tolerance = seen.tolerance[head] + self._vaguest_hertz[group] * np.exp(log_period)
        if self._across_epochs:
            moved = budget.WIDE_ORBIT + 4 * budget.EARTH_DOPPLER
        else:
            moved = self._most_room[group] + 2 * seen.doppler_tolerance[head] * np.isnan(
                seen.middle[head]
            )
            moved *= seen.grade[head] >= Grade.PROMISING
        return np.minimum((2 - self._harmonics) * tolerance + moved + model.WANDER, WIDEST_MISS)

    def _groups_in_view(self, heads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The heads, each as often as its field touches a group, and those groups."""
        if not self._across_epochs:
            return heads, self.group[heads]
        corners = np.array([*product((-self._field, self._field), repeat=3)], np.float32)
        cells = np.sort(self._sky_cell(self._seen.direction[heads, None] + corners), axis=1)
        head, corner = np.nonzero(np.diff(cells, prepend=-1))
        return heads[head], cells[head, corner]

    def _sky_cell(self, direction: np.ndarray) -> np.ndarray:
        size = FIELD * self._field or 1
        side = int(2 / size) + 3
        cell = np.floor((direction + 1) / size).astype(np.int32) + 1
        return (cell[..., 0] * side + cell[..., 1]) * side + cell[..., 2]


def _crowd(seen: Measured, rows: np.ndarray) -> np.ndarray:
    """Counted in each row's cell, or over the whole search if that gives more."""
    epoch, (period_step, dm_step) = seen.epoch[rows], model.CROWD_CELL
    period, dm = seen.log_period[rows] / period_step, dm_e_folds(seen.dm[rows]) / dm_step
    cells = {model.CROWD_CELL: hashed(epoch, np.floor(period), np.floor(dm)), model.E_FOLDS: epoch}
    crowd = np.zeros(len(rows))
    for sides, cell in cells.items():
        order = np.argsort(cell, kind="stable")
        # One of the stronger rows may be the head itself.
        crowd[order] = np.maximum(crowd[order], (places_in_runs(cell[order]) - 1) / np.prod(sides))
    return crowd
