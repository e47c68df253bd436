"""Bringing in a colleague's database or export, and undoing that."""

import secrets
import time
from collections import defaultdict
from itertools import count
from pathlib import Path

from psrvet.drawing.facts import counted, printable
from psrvet.errors import TableError, UsageError, cannot_read
from psrvet.labels.attribution import Author, by_author
from psrvet.labels.events import Event, FoldKey, Label
from psrvet.labels.export_reading import UNNAMED, Export
from psrvet.labels.history import in_force
from psrvet.labels.store import SQLITE_MAGIC, events_of_database
from psrvet.labels.verdicts import Verdicts
from psrvet.output import head

_Words = dict[tuple[FoldKey, str], tuple[Label, str]]
"""Each person's label and note of each fold."""


def bring_in(verdicts: Verdicts, path: Path, user: str | None = None) -> str:
    """Says what it changed, which the second time is nothing. `user` is whose the labels are."""
    try:
        is_database = head(path, len(SQLITE_MAGIC)) == SQLITE_MAGIC
    except OSError as error:
        raise TableError(f"{path}: {cannot_read(error)}") from None
    log = events_of_database(path, UNNAMED) if is_database else Export(path, verdicts).events()
    authors = by_author(in_force(log))
    if user and len(authors) > 1 and verdicts.store.user not in authors:
        raise UsageError(f"{path}: names {' and '.join(authors)}; import it without --import-as")
    source, batch = printable("/".join(path.resolve().parts[-2:])), str(time.time_ns())
    before, news, hint = _words(verdicts), [], ""
    for author, events in authors.items():
        names = (f"{author} ({source}{f', {n}' * (n > 1)})" for n in count(1))
        other_name = next(name for name in names if name not in verdicts.history.of_user)
        # Among several people, the one in doubt is the one who shares our name.
        given = user if len(authors) == 1 or author == verdicts.store.user else None
        news += Author(verdicts, events, given).news(other_name)
        if any(event.user == other_name for event in news):
            hint = "; not surely the same person's, so they have another name: see --import-as"
    verdicts.store.merge(e._replace(batch=batch, time=min(e.time, time.time())) for e in news)
    return f"{path}: {_changes(before, _words(verdicts))}{hint}"


def withdraw(verdicts: Verdicts) -> str:
    """Undo the last import that still stands, and say what that changed."""
    before = _words(verdicts)
    if not (batch := max((each.batch for each in verdicts.history.events.values()), default="")):
        raise UsageError(f"{verdicts.store.path}: has no import to undo")
    verdicts.store.record(Event(secrets.token_hex(), "withdraw", verdicts.store.user, target=batch))
    return f"the last import is undone: {_changes(before, _words(verdicts))}"


def _words(verdicts: Verdicts) -> _Words:
    verdicts.catch_up()
    opinions = {key: verdicts.history.opinions([key]) for key in verdicts.history.of_fold}
    return {(key, e.user): (e.label, e.note) for key, each in opinions.items() for e in each}


def _changes(before: _Words, after: _Words) -> str:
    people, nothing = defaultdict(list), (Label.NONE, "")
    for fold, user in before | after:
        old, old_note = before.get((fold, user), nothing)
        new, new_note = after.get((fold, user), nothing)
        if old != new:
            change = "new" if old == Label.NONE else "removed" if new == Label.NONE else "replaced"
            people[f"{change} label"].append(user)
        if old_note != new_note:
            people["changed note"].append(user)
    words = [
        f"{counted(len(users), change)} ({', '.join(dict.fromkeys(users))})"
        for change, users in people.items()
    ]
    return "; ".join(words) or "nothing changed"
