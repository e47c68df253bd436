"""The label database's format, and the way to it from the earlier ones."""

import sqlite3

from psrvet.errors import TableError

FORMAT_VERSION = 3

_APPLICATION_ID = int.from_bytes(b"psrv")
_EVENTS = (
    """CREATE TABLE events (
        id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, kind TEXT NOT NULL,
        user TEXT NOT NULL, tab TEXT NOT NULL DEFAULT '', time REAL NOT NULL,
        label TEXT, note TEXT, folder BLOB NOT NULL,
        target TEXT NOT NULL DEFAULT '', places TEXT NOT NULL DEFAULT '[]',
        batch TEXT NOT NULL DEFAULT '', UNIQUE (key, batch))""",
    "CREATE INDEX events_by_user ON events (user, time)",
)
_ROLE = "role TEXT NOT NULL DEFAULT 'own'"
_FOLDS = (
    f"""CREATE TABLE folds (
        event INTEGER NOT NULL REFERENCES events, place INTEGER NOT NULL,
        fingerprint TEXT NOT NULL DEFAULT '', location BLOB NOT NULL, period REAL, dm REAL,
        {_ROLE}, PRIMARY KEY (event, place))""",
    "CREATE INDEX unread_folds ON folds (location) WHERE fingerprint = ''",
)
# Format 1 went by the order of its actions, so a clock that was set back must not change it.
# Copies of one database get the same keys, and so merge without repeats.
_EVENTS_OF_FORMAT_1 = """
    INSERT INTO events (id, key, kind, user, time, label, folder)
    SELECT id, printf('%d@%.6f', id, time), 'label', :user, max(time) OVER (ORDER BY id),
        (SELECT label FROM labels WHERE action = id), folder
    FROM actions"""
_FOLDS_OF_FORMAT_1 = """
    INSERT INTO folds (event, place, location, period)
    SELECT action, row_number() OVER (PARTITION BY action ORDER BY rowid) - 1, location, period
    FROM labels"""
_STEPS_FROM = {
    0: [*_EVENTS, *_FOLDS],
    1: [
        *_EVENTS, *_FOLDS, _EVENTS_OF_FORMAT_1, _FOLDS_OF_FORMAT_1,
        "DROP TABLE labels", "DROP TABLE actions",
    ],
    2: [
        "CREATE TEMP TABLE earlier AS SELECT * FROM events", "DROP TABLE events", *_EVENTS,
        "INSERT INTO events SELECT *, '' FROM earlier", f"ALTER TABLE folds ADD COLUMN {_ROLE}",
    ],
}  # fmt: skip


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
    for statement in _STEPS_FROM.get(format_of(db), ()):
        db.execute(statement, {"user": user})
    db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
