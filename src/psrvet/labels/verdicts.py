"""Everybody's stored labels, joined to the rows of one table and to its signals."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from psrvet.labels.contents import Contents
from psrvet.labels.events import LABELS, Event, Fold, Label, Role
from psrvet.labels.history import History, Labelled, Opinion, in_force
from psrvet.labels.store import LabelStore
from psrvet.tables.ranked import Ranked

_BIT = {label: (1 << number) >> 1 for number, label in enumerate(LABELS)}


class Verdicts:
    """Thread-safe. Each whole array that it gives includes what other processes have stored."""

    def __init__(self, table: Ranked, store: LabelStore) -> None:
        self.table, self.store = table, store
        self.signal_of = np.full(len(table), -1)
        self.contents, self.history = Contents(table, store.folder), History()
        self._of_signal: defaultdict[int, list[Labelled]] = defaultdict(list)
        self._lock = threading.RLock()
        self._mine, self._theirs = np.zeros((2, len(table)), np.uint8)
        self._in_events = np.zeros(len(table), bool)
        self._changed_in = np.zeros(len(table), np.int32)
        self._version = self._last_event = 0
        self.catch_up()

    def sifted(self, table: Ranked, signal_of: np.ndarray) -> None:
        """The same rows, and each one's signal or -1. Labels then reach folds that joined later."""
        with self._lock:
            self.table, self.signal_of = table, signal_of
            self._apply(self.history.events.values())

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
        return self.history.labellings(keys) + (self.of_signal(rows[0]) if rows else [])

    def rows_of(self, folds: Iterable[Fold]) -> list[int]:
        return [*dict.fromkeys(row for fold in folds for row in self.contents.rows_of(fold.key))]

    def in_events(self, rows: np.ndarray) -> list[int]:
        """Those that an event lists. The others can have no label but their signal's."""
        return rows[self._in_events[rows]].tolist()

    def changes(self, since: int) -> dict:
        """The `rows` that have changed since a version, as they stand at this `version`.

        `mine` are positions in LABELS. `theirs` have a bit for each label but NONE, lowest first.
        """
        with self._lock:
            rows = np.flatnonzero(self._changed_in > since)
            mine, theirs = self._mine[rows].tolist(), self._theirs[rows].tolist()
            return {"version": self._version, "rows": rows.tolist(), "mine": mine, "theirs": theirs}

    def elsewhere(self) -> int:
        """How many labelled folds the table does not list."""
        absent = (key for key in self.history.of_fold if not self.contents.rows_of(key))
        return sum(bool(self.history.opinions([key])) for key in absent)

    def read(self, rows: Iterable[int]) -> None:
        """See what these rows' files hold now. A row has the labels of the fold that is there."""
        for row in rows:
            with self._lock:
                if self.contents.read(row):
                    self._work_out([row], [])

    def catch_up(self) -> None:
        with self._lock:
            if not (log := self.store.events(self._last_event)):
                return
            earlier = []
            if self._last_event and any(e.batch or e.kind == "withdraw" for e in log.values()):
                # An import may rename or withdraw what is here, so all is worked out again.
                log, earlier = self.store.events(), np.flatnonzero(self._in_events).tolist()
                self.history, self._of_signal = History(), defaultdict(list)
            self._last_event, added = max(log), in_force(log.values())
            for event in added:
                self.history.add(event)
                for fold in event.folds:
                    self.read(self.contents.find(fold, event.folder))
            self._apply(added, earlier)

    def _apply(self, events: Collection[Event], others: Sequence[int] = ()) -> None:
        """Work out the rows that these events bear on, and some others with their signals."""
        rows, of_signals = set(others), list(others)
        for event in events:
            folds = self.history.folds_of(event)
            rows.update(self.rows_of(folds))
            of_signals += self.rows_of(fold for fold in folds if fold.role != Role.OWN)
            for start, fold in enumerate(event.folds):
                if fold.role == Role.LEAD:
                    # A label follows the fold that was seen, or failing that the signal's others.
                    part = (event.folds[at] for at in event.part(start))
                    seen = self.rows_of([fold]) or self.rows_of(part)
                    for signal in set(self.signal_of[seen].tolist()) - {-1}:
                        self._of_signal[signal].append((event, start))
        self._work_out(rows, of_signals)

    def _everybody(self) -> np.ndarray:
        with self._lock:
            self.catch_up()
            return (np.uint8(1) << self._mine) >> 1 | self._theirs

    def _work_out(self, rows: Collection[int], of_signals: list[int]) -> None:
        """These rows, and every fold of the signals of those."""
        self._version += 1
        self._in_events[list(rows)] = True
        signals = np.setdiff1d(self.signal_of[of_signals], [-1])
        members = np.flatnonzero(np.isin(self.signal_of, signals))
        for row in {*rows, *self.in_events(members)}:
            self._set(row, row)
        joined = members[~self._in_events[members]]
        joined = joined[np.argsort(self.signal_of[joined])]
        for alike in np.split(joined, np.unique(self.signal_of[joined], return_index=True)[1])[1:]:
            self._set(alike, alike[0])

    def _set(self, rows: int | np.ndarray, like: int) -> None:
        labels = {each.user: each.label for each in self.opinions(like)}
        self._mine[rows] = LABELS.index(labels.pop(self.store.user, Label.NONE))
        self._theirs[rows] = sum(_BIT[label] for label in set(labels.values()))
        self._changed_in[rows] = self._version
