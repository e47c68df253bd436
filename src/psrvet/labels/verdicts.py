"""Everybody's stored labels, joined to the rows of one table and to its signals."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from psrvet.labels.contents import Contents, complete_fingerprints, read_if_possible
from psrvet.labels.events import LABELS, Event, Fold, FoldKey, Label, Opinion, Role
from psrvet.labels.history import History, Labelled, in_force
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
    """Thread-safe. Each whole array that it gives includes what other processes have stored.

    `signal_of` has each row's signal, or -1. Without it no label reaches a fold that joined later.
    """

    def __init__(
        self, table: Ranked, store: LabelStore, signal_of: np.ndarray | None = None
    ) -> None:
        self.table, self.store = table, store
        self.signal_of = np.full(len(table), -1) if signal_of is None else signal_of
        self.contents, self.history = Contents(table, store.folder), History()
        self._of_signal: defaultdict[int, list[Labelled]] = defaultdict(list)
        self._lock = threading.RLock()
        self._mine, self._theirs = np.zeros((2, len(table)), np.uint8)
        self._in_events = np.zeros(len(table), bool)
        self._changed_in = np.zeros(len(table), np.int32)
        self._version = self._last_event = 0
        complete_fingerprints(store)
        self.catch_up()

    def given(self, label: Label) -> np.ndarray:
        """For each row, whether anybody has given it this label. NONE means that nobody has."""
        everybody = self._everybody()
        return everybody == 0 if label == Label.NONE else everybody & _BIT[label] > 0

    def disputed(self) -> np.ndarray:
        """For each row, whether two people's labels differ."""
        return np.bitwise_count(self._everybody()) > 1

    def opinions(self, row: int) -> list[Opinion]:
        with self._lock:
            return self.history.opinions(self.contents.keys(row), self.of_signal(row))

    def of_signal(self, row: int) -> list[Labelled]:
        """All that the signal of this row was ever given. A file that was replaced has left it."""
        return [] if row in self.contents.replaced else self._of_signal.get(self.signal_of[row], [])

    def labellings_of(self, fold: Fold, folder: str) -> list[Labelled]:
        """All that a fold or its signal was ever given. The table need not list it."""
        self.contents.find(fold, folder)
        rows = self.contents.rows_of(fold.key)
        keys = {fold.key}.union(*map(self.contents.keys, rows))
        return [*self.history.labellings(keys), *(self.of_signal(rows[0]) if rows else ())]

    def in_events(self, rows: np.ndarray) -> list[int]:
        """Those that an event lists. The others can have no label but their signal's."""
        return rows[self._in_events[rows]].tolist()

    def changes(self, since: int) -> Changes:
        with self._lock:
            rows = np.flatnonzero(self._changed_in > since)
            cells = (rows, self._mine[rows], self._theirs[rows])
            return Changes(self._version, *(values.tolist() for values in cells))

    def elsewhere(self) -> int:
        """How many labelled folds the table does not list."""
        with self._lock:
            absent = (key for key in self.history.of_fold if not self.contents.rows_of(key))
            return sum(bool(self.history.opinions([key])) for key in absent)

    def read(self, rows: Iterable[int]) -> None:
        """See what these rows' files hold now. A row has the labels of the fold that is there."""
        for row in rows:
            if candidate := read_if_possible(self.table.location[row]):
                with self._lock:
                    before = self.contents.keys(row)
                    self.contents.saw(row, candidate)
                    if self.contents.keys(row) != before:
                        self._work_out([row])

    def catch_up(self) -> None:
        with self._lock:
            if not (events := self.store.events(self._last_event)):
                return
            touched: set[FoldKey] = set()
            if any(event.batch or event.kind == "withdraw" for event in events.values()):
                # An import may rename or withdraw what is here, so all is worked out again.
                events = self.store.events() if self._last_event else events
                touched.update(self.history.of_fold)
                self.history, self._of_signal = History(), defaultdict(list)
            self._last_event, doubtful = max(events), set()
            for event in (added := in_force(events.values())):
                self.history.add(event)
                for fold in event.folds:
                    doubtful.update(self.contents.find(fold, event.folder))
            self.read(doubtful)
            for event in added:
                touched.update(fold.key for fold in self.history.folds_of(event))
                if Role.LEAD in event.roles:
                    self._attach(event)
            self._work_out({row for key in touched for row in self.contents.rows_of(key)})

    def _attach(self, event: Event) -> None:
        """A label follows the fold that was seen. Only in a table without it do the others tell."""
        for part in event.parts():
            if event.roles[part.start] == Role.LEAD:
                others = (row for at in part for row in self.contents.rows_of(event.folds[at].key))
                rows = self.contents.rows_of(event.folds[part.start].key) or list(others)
                for signal in set(self.signal_of[rows].tolist()) - {-1}:
                    self._of_signal[signal].append((event, part.start))

    def _everybody(self) -> np.ndarray:
        with self._lock:
            self.catch_up()
            return (np.uint8(1) << self._mine) >> 1 | self._theirs

    def _work_out(self, rows: Collection[int]) -> None:
        """These rows, and with them the folds of their signals that no event lists."""
        self._version += 1
        self._in_events[list(rows)] = True
        for row in rows:
            self._set(row, row)
        signals = np.setdiff1d(self.signal_of[list(rows)], [-1])
        joined = np.flatnonzero(np.isin(self.signal_of, signals) & ~self._in_events)
        joined = joined[np.argsort(self.signal_of[joined])]
        for alike in np.split(joined, np.unique(self.signal_of[joined], return_index=True)[1])[1:]:
            self._set(alike, alike[0])

    def _set(self, rows: int | np.ndarray, like: int) -> None:
        labels = {each.user: each.label for each in self.opinions(like)}
        self._mine[rows] = LABELS.index(labels.pop(self.store.user, Label.NONE))
        self._theirs[rows] = sum(_BIT[label] for label in set(labels.values()))
        self._changed_in[rows] = self._version
