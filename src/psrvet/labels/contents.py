"""Which fold each row of a table stands for, and so which stored labels are its own."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, cached_property

import numpy as np

from psrvet.candidate import same_period
from psrvet.drawing.scored import FINGERPRINT
from psrvet.errors import PsrvetError
from psrvet.files.locations import MEMBER_SEPARATOR, base_name, load, split
from psrvet.labels.events import Fold, FoldKey
from psrvet.tables.ranked import Ranked


class Contents:
    """A row stands for the fold that was scored, until its file is read and found to hold another.

    Files are read only where the table cannot say, as those of the first release cannot.
    """

    def __init__(self, table: Ranked, folder: str) -> None:
        self.table, self._folder = table, folder
        self.replaced: set[int] = set()
        """Rows whose files were found to hold another fold than the one that was scored."""
        self._seen: dict[int, Fold] = {}
        self._placed: defaultdict[int, set[Fold]] = defaultdict(set)
        self._rows: defaultdict[FoldKey, set[int]] = defaultdict(set)
        """Rows that may hold a fold, though their fingerprints in the table do not say so."""
        self._real_folder = cache(os.path.realpath)
        self._namesakes = cache(self._rows_by_location)

    def real(self, location: str) -> str:
        """One spelling for a file, whichever links or `..` led to its folder."""
        file, _ = split(location)
        folder, name = os.path.split(file)
        return f"{self._real_folder(folder).rstrip('/')}/{name}{location.removeprefix(file)}"

    def location(self, row: int) -> str:
        return self.real(self.table.location[row])

    def fingerprint(self, row: int) -> str:
        text = self._seen[row].fingerprint if row in self._seen else self.table.fingerprint[row]
        return text if FINGERPRINT.fullmatch(text) else ""

    def fold(self, row: int) -> Fold:
        numbers = (float(self.table.file_period[row]), float(self.table.file_dm[row]))
        period, dm = (None if math.isnan(value) else value for value in numbers)
        return self._seen.get(row) or Fold(self.fingerprint(row), self.location(row), period, dm)

    def is_unreadable(self, row: int) -> bool:
        return bool(self.table.error[row]) and row not in self._seen

    def read(self, row: int) -> bool:
        """See what its file holds now. Returns whether the row has other labels for it."""
        before = self.keys(row)
        if fold := read_fold(self.location(row)):
            self._seen.pop(row, None)
            (self.replaced.discard if self._holds(row, fold) else self.replaced.add)(row)
            self._seen[row] = fold
            self._rows[fold.key].add(row)
        return self.keys(row) != before

    def rows_of(self, key: FoldKey) -> list[int]:
        rows = {*self._scored(key), *self._rows.get(key, ())}
        return sorted(row for row in rows if key in self.keys(row))

    def keys(self, row: int) -> set[FoldKey]:
        """All that labels of this row may be stored under."""
        placed = (fold.key for fold in self._placed.get(row, ()) if self._holds(row, fold))
        return {self.fingerprint(row), *placed} - {""}

    def find(self, fold: Fold, folder: str) -> list[int]:
        """Look for a stored fold by its place. Returns rows that only reading can settle."""
        if self._scored(fold.key):
            return []
        places = _places(fold, folder, self._folder)
        rows = [row for place in places for row in self._namesakes(base_name(place))[place]]
        for row in rows:
            self._placed[row].add(fold)
            self._rows[fold.key].add(row)
        if not fold.fingerprint or self.rows_of(fold.key):
            return []
        return [row for row in rows if row not in self._seen]

    def _holds(self, row: int, stored: Fold) -> bool:
        if stored.fingerprint and self.fingerprint(row):
            return stored.fingerprint == self.fingerprint(row)
        present = self.fold(row)
        if present.period is None and stored.period is not None:
            return not self.is_unreadable(row)  # A table needs only its paths and scores.
        return _alike(stored, present)

    def _rows_by_location(self, name: str) -> dict[str, list[int]]:
        # Names are compared first, since resolving a million paths on a network disk is slow.
        rows = defaultdict(list)
        for row in self._names.rows(name):
            rows[self.location(row)].append(row)
        return rows

    @cached_property
    def _scored(self) -> Callable[[FoldKey], list[int]]:
        return cache(_Index(self.table.fingerprint).rows)

    @cached_property
    def _names(self) -> "_Index":
        table = self.table
        # Only a name that is not UTF-8 is spelled otherwise in its location.
        paths = (table.location[n] if "\\x" in path else path for n, path in enumerate(table.path))
        return _Index(map(base_name, paths))


class _Index:
    """Finds rows by a text. A dict of a million would take twice as long, and 100 MB."""

    def __init__(self, texts: Iterable[str]) -> None:
        hashes = np.fromiter(map(hash, texts), np.int64)
        self._order = np.argsort(hashes)
        self._sorted = hashes[self._order]

    def rows(self, text: FoldKey) -> list[int]:
        first, last = self._sorted.searchsorted([hash(text), hash(text) + 1])
        return self._order[first:last].tolist()


def read_fold(location: str) -> Fold | None:
    with suppress(PsrvetError):
        found = load(location, recipe="default")
        return Fold(found.fingerprint, location, found.period, found.dm)
    return None


def fingerprint_of(fold: Fold, then: str, now: str) -> str:
    """Of the file at a stored fold's place, if it is like that fold."""
    found = filter(None, map(read_fold, _places(fold, then, now)))
    return next((each.fingerprint for each in found if _alike(fold, each)), "")


def _places(fold: Fold, then: str, now: str) -> Iterable[str]:
    """Where a file is if it went along with a database from `then` to `now`, and where it was."""
    if then == now:
        return [fold.location]
    file, separator, member = fold.location.partition(MEMBER_SEPARATOR)
    moved = os.path.normpath(f"{now}/{os.path.relpath(file, then)}")
    return dict.fromkeys([moved + separator + member, fold.location])


def _alike(one: Fold, other: Fold) -> bool:
    if one.period is None or other.period is None:
        return one.period == other.period
    dms = (one.dm, other.dm)
    same_dm = dms[0] is None or dms[1] is None or math.isclose(dms[0], dms[1], abs_tol=0.51)
    return same_dm and same_period(one.period, other.period)
