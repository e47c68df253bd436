"""The reviewer's labels: an SQLite log of key presses, each on disk before it returns."""

import math
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from psrvet.errors import OutputError, TableError

DEFAULT_NAME = "psrvet-labels.sqlite"
FORMAT_VERSION = 1

_APPLICATION_ID = int.from_bytes(b"psrv")
_SCHEMA = (
    "CREATE TABLE actions (id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL, folder BLOB)",
    "CREATE TABLE labels (action INTEGER, location BLOB, period REAL, label TEXT)",
    "CREATE INDEX labels_by_action ON labels (action)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class Label(StrEnum):
    """Spelled as in CandyJar."""

    NONE = "UNCAT"
    KNOWN = "KNOWN_PSR"
    STRONG = "T1_CAND"
    WEAK = "T2_CAND"
    RFI = "RFI"
    NOISE = "NOISE"


class Entry(NamedTuple):
    action: int
    """Rises with time. The folds that one key press labelled share it."""
    label: Label
    location: str
    period: float
    """Tells the labelled fold from another that is later written under its name."""
    folder: str
    """Where the database lay, so that labels can follow a survey that is moved with it."""


class LabelStore:
    """Not for use by two threads at once. Other processes may share the file."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self.folder = os.path.realpath(self.path.parent)
        try:
            if not self.path.exists():
                # Unpublished discoveries are nobody else's business on a shared node.
                self.path.touch(mode=0o600)
            self._db = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", error)
            raise OutputError(
                f"{path}: labels cannot be kept here ({cause}); choose a place with --database"
            ) from None
        try:
            self._prepare()
        except (sqlite3.Error, TableError) as error:
            self.close()
            raise TableError(f"{path}: cannot be opened as a label database ({error})") from None

    def close(self) -> None:
        self._db.close()

    def entries(self) -> list[Entry]:
        """Every label that was not undone, oldest first."""
        query = """SELECT action, label, location, period, folder
            FROM labels JOIN actions ON action = id ORDER BY labels.rowid"""
        text = os.fsdecode  # Paths are kept as bytes, since a file's name need not be UTF-8.
        try:
            return [
                Entry(action, Label(label), text(location), period or math.nan, text(folder))
                for action, label, location, period, folder in self._db.execute(query).fetchall()
            ]
        except (sqlite3.Error, ValueError, TypeError) as error:
            raise TableError(f"{self.path}: the labels cannot be read ({error})") from None

    def outside_changes(self) -> int:
        """A number that changes when another process writes to the file."""
        with self._explaining():
            return self._db.execute("PRAGMA data_version").fetchone()[0]

    def add(self, label: Label, folds: Iterable[tuple[str, float]]) -> int:
        """Label each (location, period) in one step. Returns the action."""
        with self._explaining(), self._transaction():
            action = self._db.execute(
                "INSERT INTO actions (time, folder) VALUES (?, ?)",
                (time.time(), os.fsencode(self.folder)),
            ).lastrowid
            self._db.executemany(
                "INSERT INTO labels VALUES (?, ?, ?, ?)",
                [(action, os.fsencode(location), period, label) for location, period in folds],
            )
        assert action is not None
        return action

    def remove(self, action: int) -> None:
        with self._explaining(), self._transaction():
            self._db.execute("DELETE FROM labels WHERE action = ?", (action,))
            self._db.execute("DELETE FROM actions WHERE id = ?", (action,))

    def _prepare(self) -> None:
        # SQLite's default rollback journal stays: a write-ahead log is unsafe on NFS and Lustre.
        self._db.execute("PRAGMA synchronous = EXTRA")
        if self._is_empty():
            with self._transaction():
                for statement in _SCHEMA if self._is_empty() else ():
                    self._db.execute(statement)
        if self._db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise TableError("it belongs to another program")
        if (version := self._db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
            raise TableError(f"written in label format {version}; upgrade psrvet")

    def _is_empty(self) -> bool:
        return self._db.execute("SELECT 1 FROM sqlite_master").fetchone() is None

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise OutputError(f"{self.path}: nothing was saved ({error})") from None
