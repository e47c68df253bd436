"""Joining the sightings that different observations made of one signal.

Between epochs the Earth moves a period by 2e-4 and an orbit by ten times that, so a link is made
only where an unrelated signal is unlikely to fit as well. Convincing sightings are linked first,
since the many faint ones are no rivals of theirs.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.sifting.arrays import (
    best_of,
    crowding,
    hashed,
    key_steps,
    period_keys,
    roots,
    spans,
    starts,
)
from psrvet.sifting.beams import UNDATED
from psrvet.sifting.detections import EARTH_DOPPLER, ratios
from psrvet.sifting.findings import Rfi
from psrvet.sifting.folds import dm_cells
from psrvet.sifting.sightings import Sightings

NEARLY_PASSES = 0.2

_ORBIT = 2.2e-3
_CHANCE, _CHANCE_OF_FAINT, _CHANCE_WORTH_NOTING = 4e-3, 2e-3, 0.25
_CONVINCING_SNR = 9
_HARMONICS = np.log([2, 1 / 2, 3, 1 / 3, 4, 1 / 4, 3 / 2, 2 / 3])
_BEST_FIT = 1e-5
"""No closer match counts for more."""
_SMALLEST_CELL = np.radians(5 / 3600)
_NEIGHBOURS, _ROUNDS, _ASKED_AT_ONCE = 6, 8, 1 << 15


class _Links(NamedTuple):
    row: np.ndarray
    head: np.ndarray
    miss: np.ndarray
    rank: np.ndarray
    apart: np.ndarray
    is_safe: np.ndarray

    def where(self, keep: np.ndarray) -> "_Links":
        return _Links(*(values[keep] for values in self))


class Epochs:
    """`parent` points from each sighting to a brighter one of its signal, or to itself."""

    def __init__(self, seen: Sightings, faint_pairs: bool) -> None:
        self.seen, size = seen, len(seen)
        self.parent = np.arange(size, dtype=np.int32)
        self.chance = np.full(size, np.nan, np.float32)
        """That an unrelated sighting would have fitted its link as well."""
        self.maybe = np.full(size, -1, np.int32)
        """A brighter sighting that it may repeat."""
        self._twin = np.full(size, np.inf, np.float32)
        """How near in period another signal of its own pointing is."""
        if not size or seen.pointing.min() == seen.pointing.max() != UNDATED:
            return
        usable = (seen.rfi <= Rfi.FLAT) & ~seen.is_rounded
        significant = usable & seen.is_significant
        convincing = significant & (seen.score >= PASS_SCORE)
        convincing &= (seen.snr >= _CONVINCING_SNR) | seen.is_adjacent
        self._find_twins(np.flatnonzero(convincing & (seen.maybe < 0)))
        for level, side_lobes in ((convincing, True), (significant, False)):
            self._link(level, level, level, np.zeros(1), _CHANCE, side_lobes)
            self._link(level, level, level, _HARMONICS, _CHANCE)
        near = significant | (usable & (seen.score >= NEARLY_PASSES))
        self._link(near & ~significant, near, near, np.zeros(1), _CHANCE_OF_FAINT)
        heads = usable if faint_pairs else significant
        self._link(usable & ~near, heads, usable, np.zeros(1), _CHANCE_OF_FAINT)

    def _find_twins(self, rows: np.ndarray) -> None:
        seen = self.seen
        rows = rows[seen.pointing[rows] != UNDATED]
        rows = rows[np.lexsort((seen.log_period[rows], seen.pointing[rows]))]
        for step in (1, 2, 3):
            one, other = rows[:-step], rows[step:]
            twins = (seen.pointing[one] == seen.pointing[other]) & self._dms_agree(one, other)
            twins &= seen.apart(one, other) <= seen.reach[one] + seen.reach[other]
            one, other = one[twins], other[twins]
            for each in (one, other):
                gap = seen.log_period[other] - seen.log_period[one]
                self._twin[each] = np.minimum(self._twin[each], gap)

    def _link(
        self,
        asking: np.ndarray,
        offered: np.ndarray,
        rivals: np.ndarray,
        log_ratios: np.ndarray,
        limit: float,
        side_lobes: bool = False,
    ) -> None:
        """Each of the first three is a mask of sightings."""
        rows = np.flatnonzero(asking)
        for _ in range(_ROUNDS):
            is_root = self.parent == np.arange(len(self.parent), dtype=np.int32)
            rows, heads = rows[is_root[rows]], np.flatnonzero(offered & is_root)
            if not len(rows) or not len(heads):
                return
            found = list(self._candidates(rows, heads, log_ratios, side_lobes))
            links = _Links(*map(np.concatenate, zip(*found, strict=True)))
            if not len(links.row):
                return
            links = links.where(~self._share_a_pointing(links.row, links.head))
            chance = self._chance(links, np.flatnonzero(rivals & is_root))
            # Two folds without dates may well be of one observation, which told them apart.
            undated = self.seen.pointing[links.row] + self.seen.pointing[links.head] == 2 * UNDATED
            joins = links.is_safe & (chance <= np.where(undated, limit / 4, limit))
            noted = ~joins & (chance <= _CHANCE_WORTH_NOTING) & self.seen.is_significant[links.row]
            noted &= ~(self.chance[links.row] <= chance)
            self.maybe[links.row[noted]] = links.head[noted]
            self.chance[links.row[noted | joins]] = chance[noted | joins]
            if not self._join(links.row[joins], links.head[joins]):
                return
            rows = np.union1d(links.row, links.head[asking[links.head]])

    def _candidates(
        self, rows: np.ndarray, heads: np.ndarray, log_ratios: np.ndarray, side_lobes: bool
    ) -> Iterator[_Links]:
        """The best brighter match of each row, among its neighbours on the sky and in period."""
        seen = self.seen
        size = 4 * float(seen.radius.max()) * (3 if side_lobes else 1)
        cell = np.floor(seen.direction[heads] / size).astype(np.int16)
        keys = period_keys(hashed(*cell.T), seen.log_period[heads])
        order = np.argsort(keys, kind="stable")
        keys, heads = keys[order], heads[order]
        # In this order, successive searches land close together.
        corner = np.floor(seen.direction[rows] / size - 0.5).astype(np.int16)
        order = np.argsort(period_keys(hashed(*corner.T), seen.log_period[rows]))
        for start in range(0, len(rows), _ASKED_AT_ONCE):
            some = order[start : start + _ASKED_AT_ONCE]
            asked, found = rows[some], []
            orbit = _ORBIT * seen.is_significant[asked]
            window = key_steps(orbit + 2 * EARTH_DOPPLER + 4 * seen.slack[asked].astype(float))
            for step in product((0, 1), repeat=3):
                key = period_keys(hashed(*(corner[some] + step).T), seen.log_period[asked])
                for log_ratio in log_ratios:
                    centre = key + key_steps(log_ratio)
                    low, high = keys.searchsorted([centre - window, centre + window])
                    many = np.flatnonzero(high - low > 2 * _NEIGHBOURS)
                    middle = keys.searchsorted(centre[many])
                    low[many] = np.maximum(low[many], middle - _NEIGHBOURS)
                    high[many] = np.minimum(high[many], middle + _NEIGHBOURS)
                    row, head = spans(low, high)
                    row, head = asked[row], heads[head]
                    fit = np.flatnonzero(head < row)
                    fit = fit[self._dms_agree(row[fit], head[fit])]
                    found.append((row[fit], head[fit], np.full(len(fit), log_ratio)))
            row, head, log_ratio = map(np.concatenate, zip(*found, strict=True))
            links = self._measured(row, head, log_ratio, side_lobes)
            fit = links.miss * links.rank**2
            yield links.where(best_of(links.row, ~links.is_safe, fit, links.head))

    def _measured(
        self, row: np.ndarray, head: np.ndarray, log_ratio: np.ndarray, side_lobes: bool
    ) -> _Links:
        seen = self.seen
        offset = seen.log_period[row] + log_ratio - seen.log_period[head]
        # Not every file says whether its period was barycentred.
        miss = np.minimum(np.abs(offset), np.abs(offset + seen.doppler[row] - seen.doppler[head]))
        slack = seen.slack[row] + seen.slack[head]
        is_tight = miss <= 2 * EARTH_DOPPLER + 2 * slack
        # The brighter epoch may be the one that found only a harmonic.
        rank, apart = ratios().rank[ratios().nearest(-np.abs(log_ratio))[0]], seen.apart(row, head)
        is_plain = is_tight & (rank == 1)
        same_place = apart <= seen.reach[row] + seen.reach[head]
        far_lobe = side_lobes & is_plain & (3 * seen.snr[row] <= seen.snr[head])
        in_view = apart <= 2 * seen.radius[row] * np.where(far_lobe, 3, 1)

        dated = (seen.pointing[row] != UNDATED) & (seen.pointing[head] != UNDATED)
        possible = np.where(dated, seen.pointing[row] != seen.pointing[head], is_plain) & in_view
        possible &= np.where(
            seen.is_significant[row], miss <= _ORBIT + slack, is_tight & same_place
        )
        is_pulsar = (seen.source[row] >= 0) & (seen.source[head] >= 0)
        possible &= ~is_pulsar | (seen.source[row] == seen.source[head])
        # Where one observation resolved two signals, a sighting must be much nearer to one.
        is_safe = 3 * miss <= np.minimum(self._twin[row], self._twin[head])
        is_safe &= is_plain | (same_place & seen.direction[row].any(axis=1))
        miss = np.maximum(miss, np.maximum(slack / 4, _BEST_FIT))
        return _Links(row, head, miss, rank, apart, is_safe).where(np.flatnonzero(possible))

    def _dms_agree(self, row: np.ndarray, head: np.ndarray) -> np.ndarray:
        dm, slack = self.seen.dm, self.seen.dm_slack
        return ~((dm[row] - dm[head]) ** 2 > slack[row] ** 2 + slack[head] ** 2)

    def _chance(self, links: _Links, rivals: np.ndarray) -> np.ndarray:
        """From how many other signals lie as near on the sky, and near in DM and period."""
        seen = self.seen
        scale = np.ceil(np.log(np.maximum(3 * links.apart / _SMALLEST_CELL, 1)) / np.log(6))
        field = np.ceil(np.log(2 * seen.radius.min() / _SMALLEST_CELL) / np.log(6))
        crowd = np.zeros(len(scale))
        # Beams arcseconds apart tell a cluster's pulsars apart, but never wholly.
        counts = [(each, np.flatnonzero(scale == each), 1.0) for each in np.unique(scale)]
        counts.append((field, np.flatnonzero(links.miss > 4 * EARTH_DOPPLER), 0.2))
        for (each, some, weight), shift in product(counts, (0.25, 0.75)):
            if not len(some):
                continue
            keys = [
                period_keys(
                    hashed(
                        *np.floor(seen.direction[rows].T / (_SMALLEST_CELL * 6**each) + shift),
                        dm_cells(seen.dm[rows], shift, 0.3),
                    ),
                    seen.log_period[rows],
                )
                for rows in (rivals, links.row[some])
            ]
            own = _ORBIT + 4 * seen.slack[links.row[some]]
            found = weight * crowding(keys[0], keys[1], own, alike=2 * EARTH_DOPPLER)
            crowd[some] = np.maximum(crowd[some], found)
        return np.minimum(2 * links.miss * links.rank**2 * crowd, 1)

    def _visits(self, root: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return root[rows].astype(np.int64) << 32 | self.seen.pointing[rows]

    def _members(self, root: np.ndarray, of: np.ndarray) -> np.ndarray:
        wanted = np.zeros(len(root), bool)
        wanted[of] = True
        return np.flatnonzero(wanted[root] & (self.seen.pointing != UNDATED))

    def _share_a_pointing(self, row: np.ndarray, head: np.ndarray) -> np.ndarray:
        root = roots(self.parent)
        visits = np.sort(self._visits(root, self._members(root, np.append(row, head))))
        link, visit = spans(*visits.searchsorted([row << 32, row + 1 << 32]))
        wanted = head[link] << 32 | visits[visit] & 0xFFFFFFFF
        shared = (
            visits.take(visits.searchsorted(wanted), mode="clip") == wanted if len(link) else []
        )
        return np.bincount(link, shared, len(row)) > 0

    def _join(self, row: np.ndarray, head: np.ndarray) -> bool:
        """Make these links, but for any that would unite what one observation kept apart."""
        before = roots(self.parent)
        members = self._members(before, np.append(row, head))
        # The likelier link stands. A signal that stayed where it was is never moved.
        doubt = np.full(len(before), -1.0, np.float32)
        doubt[row] = self.chance[row]
        self.parent[row] = head
        while True:
            visits = self._visits(roots(self.parent), members)
            order = np.lexsort((before[members], doubt[before[members]], visits))
            undone = before[members[order[~starts(visits[order])]]]
            if not len(undone):
                break
            self.parent[undone], self.chance[undone], doubt[undone] = undone, np.nan, -1
        row = row[self.parent[row] != row]
        self.maybe[row] = -1
        np.minimum.at(self._twin, roots(self.parent)[row], self._twin[row])
        return bool(len(row))
