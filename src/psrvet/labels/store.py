"""The label database: an SQLite log of events, each on disk before it is acknowledged."""

import errno
import fcntl
import json
import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from psrvet.errors import OutputError, TableError, cannot_read
from psrvet.labels.contents import fingerprint_of
from psrvet.labels.events import Event, Fold, Label, Role
from psrvet.labels.schema import FORMAT_VERSION, format_of, upgrade
from psrvet.output import PathLike

DEFAULT_NAME = "psrvet-labels.sqlite"
SQLITE_MAGIC = b"SQLite format 3\0"
PATIENCE_SECONDS = 5.0
"""For a lock that another process holds."""
TICK = 1e-6

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


class LabelStore:
    """Not for use by two threads at once. Other processes may share the file.

    A `copy` is held in memory, and leaves the file as it is. Without a path it starts empty.
    """

    def __init__(self, path: PathLike | None, user: str, *, copy: bool = False) -> None:
        self.path, self.user = Path(path or DEFAULT_NAME).absolute(), user
        self.folder = os.path.realpath(self.path.parent)
        inode = None if path is None else _checked_file(path, copy)
        self._inode, self._last_read = None if copy else inode, ()
        try:
            self._db = _connect(":memory:" if self._inode is None else self.path)
            if copy and path is not None:
                # Not read-only: a writer that was killed leaves a journal to be rolled back.
                with closing(_connect(path)) as original:
                    original.execute("BEGIN")  # `backup` would wait for ever on a lock.
                    format_of(original)
                    original.backup(self._db)
            # SQLite's default rollback journal stays: a write-ahead log is unsafe on NFS.
            self._db.execute("PRAGMA synchronous = EXTRA")
            if format_of(self._db) < FORMAT_VERSION:
                with self._writing():
                    upgrade(self._db, user)
            self._complete_fingerprints()
        except (sqlite3.Error, TableError) as error:
            raise TableError(f"{path}: cannot be opened as a label database ({error})") from None

    def close(self) -> None:
        self._db.close()

    def events(self, after: int = 0) -> dict[int, Event]:
        """By number, in the order in which they were added."""
        text = os.fsdecode  # Paths are kept as bytes, since a file's name need not be UTF-8.
        folds, events = defaultdict(list), {}
        with self._using("the labels cannot be read"):
            query = "SELECT * FROM events WHERE id > ? ORDER BY id"
            rows = self._db.execute(query, [after]).fetchall()
            query = "SELECT * FROM folds WHERE event > ? ORDER BY event, place"
            for number, _, content, location, period, dm, role in self._db.execute(query, [after]):
                folds[number].append(Fold(content, text(location), period, dm, Role(role)))
            for number, *who, when, label, note, folder, target, places, batch in rows:
                what = (label and Label(label), note, tuple(folds[number]), text(folder))
                reversal = (target, tuple(json.loads(places)))
                events[number] = Event._make([*who, float(when), *what, *reversal, batch])
        self._last_read = rows[-1][:2] if rows else self._last_read
        return events

    def record(self, event: Event) -> None:
        """Add what a person does now. It comes after all that they did, whatever the clocks say."""
        with self._writing():
            query = "SELECT coalesce(max(time), 0) FROM events WHERE user = ?"
            (latest,) = self._db.execute(query, (event.user,)).fetchone()
            self._insert(event._replace(time=max(time.time(), latest + TICK), folder=self.folder))

    def merge(self, events: Iterable[Event]) -> list[Event]:
        """Add events from elsewhere, all or none. Returns those that were new."""
        with self._writing():
            return [event for event in events if self._insert(event)]

    def _complete_fingerprints(self) -> None:
        """Tie labels that know only a place, as all in format 1 do, to the fold that is there."""
        query = """SELECT DISTINCT location, period, dm, folder FROM folds JOIN events ON event = id
            WHERE fingerprint = '' AND period IS NOT NULL"""
        found = []
        for location, period, dm, folder in self._db.execute(query).fetchall():
            fold = Fold("", os.fsdecode(location), period, dm)
            if fingerprint := fingerprint_of(fold, os.fsdecode(folder), self.folder):
                found.append((fingerprint, location, period))
        if found:
            with self._writing():
                self._db.executemany(
                    "UPDATE folds SET fingerprint = ? "
                    "WHERE fingerprint = '' AND location = ? AND period = ?",
                    found,
                )

    def _insert(self, event: Event) -> bool:
        cells = event._asdict()
        cells |= {"folder": os.fsencode(event.folder), "places": json.dumps(event.places)}
        added = self._db.execute(
            "INSERT INTO events VALUES (NULL, :key, :kind, :user, :tab, :time, :label, :note, "
            ":folder, :target, :places, :batch) ON CONFLICT DO NOTHING",
            cells,
        )
        folds = [
            (added.lastrowid, place, content, os.fsencode(location), *rest)
            for place, (content, location, *rest) in enumerate(event.folds)
        ]
        if added.rowcount:
            self._db.executemany("INSERT INTO folds VALUES (?, ?, ?, ?, ?, ?, ?)", folds)
        return bool(added.rowcount)

    def _check_in_place(self) -> None:
        """SQLite would go on reading a file that has lost its name, and call it read-only."""
        self._db.execute("PRAGMA shrink_memory")  # Cached pages would hide a file copied over it.
        query = "SELECT 1 FROM events WHERE id = ? AND key = ?"
        if not self.path.exists():
            change = "moved or deleted"
        elif self.path.stat().st_ino != self._inode or (
            self._last_read and not self._db.execute(query, self._last_read).fetchall()
        ):
            change = "replaced"
        else:
            return
        raise TableError(
            f"{self.path}: was {change} while the app ran; put it back, or start the app again"
        )

    @contextmanager
    def _using(self, failure: str) -> Iterator[None]:
        try:
            if self._inode is not None:
                self._check_in_place()
            yield
        except TableError:
            raise
        except (sqlite3.Error, ValueError, TypeError) as error:
            raise TableError(f"{self.path}: {failure} ({error})") from None

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._using("nothing was saved"), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield


def events_of_database(path: Path, nameless: str) -> list[Event]:
    """Labels that name nobody, as those of format 1, are given to `nameless`."""
    with closing(LabelStore(path, nameless, copy=True)) as other:
        return list(other.events().values())


def _connect(path: PathLike) -> sqlite3.Connection:
    return sqlite3.connect(path, PATIENCE_SECONDS, isolation_level=None, check_same_thread=False)


def _checked_file(path: PathLike, only_read: bool) -> int:
    """Its inode. SQLite would report a missing right or missing locks late, and misleadingly."""
    try:
        # Unpublished discoveries are nobody else's business on a shared node.
        descriptor = os.open(path, os.O_RDONLY if only_read else os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        if only_read:
            raise TableError(f"{path}: {cannot_read(error)}") from None
        raise OutputError(
            f"{path}: labels cannot be kept here ({error.strerror}); choose a place with --database"
        ) from None
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB, 1)
    except OSError as error:
        if error.errno in _NO_LOCKS:
            raise OutputError(
                f"{path}: this file system has no locks, which labels need; "
                "keep them on another, such as your home folder, with --database"
            ) from None
    finally:
        os.close(descriptor)
    return Path(path).stat().st_ino
