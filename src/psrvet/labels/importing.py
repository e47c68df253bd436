"""Bringing in a colleague's database or export. Doing so twice changes nothing."""

import math
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from hashlib import blake2b
from pathlib import Path

from psrvet.drawing.scored import FINGERPRINT
from psrvet.errors import TableError, UsageError, cannot_read
from psrvet.labels.contents import complete_fingerprints, read_if_possible
from psrvet.labels.events import (
    MAX_NOTE_CHARACTERS,
    NAMES,
    Event,
    Fold,
    Label,
    user_name,
)
from psrvet.labels.history import History
from psrvet.labels.store import SQLITE_MAGIC, LabelStore
from psrvet.output import head
from psrvet.tables.delimited import Row, Table, cell, read_table
from psrvet.tables.label_files import FileFinder

_EXPORTED_PRECISION = 2e-3
_LABEL_OF_WORD = {
    **{word.casefold(): label for label, name in NAMES.items() for word in (label, name)},
    "nb_psr": Label.KNOWN,
    "": Label.NONE,
}


def bring_in(store: LabelStore, path: Path, user: str | None = None) -> list[Event]:
    """Returns the events that were new.

    With `user` they all become that person's. Else they stay their authors', and a file that names
    nobody lends its own name: its labels must not pass for ours, and replace them.
    """
    try:
        is_database = head(path, len(SQLITE_MAGIC)) == SQLITE_MAGIC
    except OSError as error:
        raise TableError(f"{path}: {cannot_read(error)}") from None
    nameless = "/".join(path.resolve().parts[-2:]).encode(errors="replace").decode()
    read = events_of_database if is_database else _events_of_export
    now = time.time()
    events = [
        event._replace(user=user or event.user, time=min(event.time, now))
        for event in read(path, nameless)
    ]
    return store.merge(events if is_database else list(_news(store, events)))


def events_of_database(path: Path, nameless: str) -> list[Event]:
    with closing(LabelStore(path, nameless, copy=True)) as other:
        complete_fingerprints(other)
        return list(other.events().values())


def _news(store: LabelStore, events: list[Event]) -> Iterator[Event]:
    """An export repeats what may be here already, as events of its own."""
    complete_fingerprints(store)
    history = History()
    for event in store.events().values():
        history.add(event)
    for event in events:
        said = (event.user, event.time, event.label, event.note, fold := event.folds[0].key)
        event = event._replace(key=blake2b(ascii(said).encode(), digest_size=16).hexdigest())
        held = next((each for each in history.opinions([fold]) if each.user == event.user), None)
        if held is None:
            yield event
            continue
        differs = event.label != held.label or event.note not in (None, held.note)
        # Of the same time but in other words, it was edited in the export, and so is later.
        if differs and event.time > held.time - _EXPORTED_PRECISION:
            yield event._replace(time=max(event.time, math.nextafter(held.time, math.inf)))


def _events_of_export(path: Path, nameless: str) -> Iterator[Event]:
    table = read_table(path, lambda names: "classification" in names)
    if (name_column := table.column("path", "png")) is None:
        raise TableError(f"{path}: is neither a label database nor an export of psrvet or CandyJar")
    columns = {name: table.column(name) for name in ("classification", "user", "time", "note")}
    rows, folder = list(table.rows), str(path.resolve().parent)
    finder = FileFinder(folder, (cell(row, name_column) for row in rows))
    saved = path.stat().st_mtime
    for row in rows:
        word, user, when, note = (cell(row, column) for column in columns.values())
        if (label := _LABEL_OF_WORD.get(word.casefold())) is None:
            raise table.error(row, f"unknown classification {word[:40]!r}")
        if len(note) > MAX_NOTE_CHARACTERS:
            raise table.error(row, f"a note may have {MAX_NOTE_CHARACTERS:,} characters")
        if label != Label.NONE:
            try:
                user = user_name(user) if user else nameless
                fold = _fold(table, row, finder, cell(row, name_column))
            except (LookupError, UsageError) as error:
                raise table.error(row, str(error)) from None
            moment = _moment(when, saved)
            yield Event("", "label", user, "", moment, label, note or None, (fold,), folder)


def _fold(table: Table, row: Row, finder: FileFinder, written: str) -> Fold:
    fingerprint = cell(row, table.column("fingerprint"))
    if FINGERPRINT.fullmatch(fingerprint):
        column = table.column("file_period")
        period = math.nan if column is None else table.number(row, column)
        return Fold(fingerprint, str(Path(finder.folder, written)), period if period > 0 else None)
    location = finder.locate(written, search=True)
    if candidate := read_if_possible(location):
        return Fold(candidate.fingerprint, location, candidate.period, candidate.dm)
    return Fold("", location, None)


def _moment(text: str, otherwise: float) -> float:
    """A spreadsheet may have respelled it past reading."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return otherwise
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
