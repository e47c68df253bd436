"""The label database's format, and the way to it from the first."""

import sqlite3

from psrvet.errors import TableError

FORMAT_VERSION = 2

_APPLICATION_ID = int.from_bytes(b"psrv")
_TABLES = (
    """CREATE TABLE events (
        id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, kind TEXT NOT NULL,
        user TEXT NOT NULL, tab TEXT NOT NULL DEFAULT '', time REAL NOT NULL,
        label TEXT, note TEXT, folder BLOB NOT NULL,
        target TEXT NOT NULL DEFAULT '', places TEXT NOT NULL DEFAULT '[]')""",
    """CREATE TABLE folds (
        event INTEGER NOT NULL REFERENCES events, place INTEGER NOT NULL,
        fingerprint TEXT NOT NULL DEFAULT '', location BLOB NOT NULL, period REAL, dm REAL,
        PRIMARY KEY (event, place))""",
    "CREATE INDEX events_by_user ON events (user, time)",
    "CREATE INDEX unread_folds ON folds (location) WHERE fingerprint = ''",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
# Format 1 went by the order of its actions, so a clock that was set back must not change it.
# Copies of one database get the same keys, and so merge without repeats.
_EVENTS_OF_FORMAT_1 = """
    INSERT INTO events (id, key, kind, user, time, label, folder)
    SELECT id, printf('%d@%.6f', id, time), 'label', ?, max(time) OVER (ORDER BY id),
        (SELECT label FROM labels WHERE action = id), folder
    FROM actions"""
_FOLDS_OF_FORMAT_1 = """
    INSERT INTO folds (event, place, location, period)
    SELECT action, row_number() OVER (PARTITION BY action ORDER BY rowid) - 1, location, period
    FROM labels"""


def format_of(db: sqlite3.Connection) -> int:
    """0 for an empty file."""
    if db.execute("SELECT 1 FROM sqlite_master").fetchone() is None:
        return 0
    if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise TableError("it belongs to another program")
    if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
        raise TableError(f"written in label format {version}; upgrade psrvet")
    return version


def upgrade(db: sqlite3.Connection, user: str) -> None:
    """To be run in a transaction. Format 1 names nobody, so its labels become `user`'s."""
    if (version := format_of(db)) == FORMAT_VERSION:
        return
    for statement in _TABLES:
        db.execute(statement)
    if version:
        db.execute(_EVENTS_OF_FORMAT_1, (user,))
        db.execute(_FOLDS_OF_FORMAT_1)
        db.execute("DROP TABLE labels")
        db.execute("DROP TABLE actions")
