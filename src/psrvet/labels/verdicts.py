"""Everybody's stored labels, joined to the rows of one table."""

import threading
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from psrvet.labels.contents import Contents, complete_fingerprints, read_if_possible
from psrvet.labels.events import LABELS, Event, FoldKey, Label, Opinion
from psrvet.labels.history import History
from psrvet.labels.store import LabelStore
from psrvet.tables.ranked import Ranked

_BIT = {label: (1 << number) >> 1 for number, label in enumerate(LABELS)}


class Changes(NamedTuple):
    """The rows that have changed, as they stand at `version`."""

    version: int
    rows: list[int]
    mine: list[int]
    """Positions in LABELS."""
    theirs: list[int]
    """A bit for each label but NONE that somebody else has given, lowest first."""


class Verdicts:
    """Thread-safe. Each whole array that it gives includes what other processes have stored."""

    def __init__(self, table: Ranked, store: LabelStore) -> None:
        self.table, self.store = table, store
        self.contents, self.history = Contents(table, store.folder), History()
        self._lock = threading.RLock()
        self._mine, self._theirs = np.zeros((2, len(table)), np.uint8)
        self._changed_in = np.zeros(len(table), np.int32)
        self._version = self._last_event = 0
        complete_fingerprints(store)
        self._catch_up()

    def mine(self) -> np.ndarray:
        """The label that the store's user has given each row, as a position in LABELS."""
        with self._lock:
            self._catch_up()
            return self._mine.copy()

    def given(self, label: Label) -> np.ndarray:
        """For each row, whether anybody has given it this label. NONE means that nobody has."""
        everybody = self._everybody()
        return everybody == 0 if label == Label.NONE else everybody & _BIT[label] > 0

    def disputed(self) -> np.ndarray:
        """For each row, whether two people's labels differ."""
        return np.bitwise_count(self._everybody()) > 1

    def opinions(self, row: int) -> list[Opinion]:
        with self._lock:
            return self.history.opinions(self.contents.keys(row))

    def labellings(self, row: int) -> list[Event]:
        """All that was ever said of a row, but for what was undone."""
        with self._lock:
            return list(self.history.labellings(self.contents.keys(row)))

    def changes(self, since: int, *, catch_up: bool = True) -> Changes:
        with self._lock:
            if catch_up:
                self._catch_up()
            rows = np.flatnonzero(self._changed_in > since)
            cells = (rows, self._mine[rows], self._theirs[rows])
            return Changes(self._version, *(values.tolist() for values in cells))

    def elsewhere(self) -> int:
        """How many labelled folds the table does not list."""
        with self._lock:
            absent = (key for key in self.history.folds() if not self.contents.rows_of(key))
            return sum(bool(self.history.opinions([key])) for key in absent)

    def showed(self, row: int, fingerprint: str) -> None:
        """A row's plot was drawn, from a file with this fingerprint or from none."""
        if fingerprint not in ("", self.contents.fingerprint(row)):
            self.read([row])

    def read(self, rows: Iterable[int]) -> None:
        """See what these rows' files hold now. A row has the labels of the fold that is there."""
        for row in rows:
            if candidate := read_if_possible(self.table.location[row]):
                with self._lock:
                    before = self.contents.keys(row)
                    self.contents.saw(row, candidate)
                    if self.contents.keys(row) != before:
                        self._work_out([row])

    def _everybody(self) -> np.ndarray:
        with self._lock:
            self._catch_up()
            return (np.uint8(1) << self._mine) >> 1 | self._theirs

    def _catch_up(self) -> None:
        touched: set[FoldKey] = set()
        doubtful: set[int] = set()
        for self._last_event, event in self.store.events(self._last_event).items():  # noqa: B020
            self.history.add(event)
            touched.update(fold.key for fold in self.history.folds_of(event))
            for fold in event.folds:
                doubtful.update(self.contents.find(fold, event.folder))
        self.read(doubtful)
        if touched:
            self._work_out({row for key in touched for row in self.contents.rows_of(key)})

    def _work_out(self, rows: Iterable[int]) -> None:
        self._version += 1
        for row in rows:
            labels = {each.user: each.label for each in self.opinions(row)}
            self._mine[row] = LABELS.index(labels.pop(self.store.user, Label.NONE))
            self._theirs[row] = sum(_BIT[label] for label in set(labels.values()))
            self._changed_in[row] = self._version
