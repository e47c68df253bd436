"""Bringing in a colleague's database or export. Doing so twice changes nothing.

A name is no proof of a person, since logins are shared. A label replaces another only if it is
surely the same person's and later. Otherwise it comes in under another name, as a disagreement.
"""

import secrets
import time
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from psrvet.drawing.facts import counted, printable
from psrvet.errors import TableError, UsageError, cannot_read
from psrvet.labels.events import Event, FoldKey, Label, Opinion
from psrvet.labels.export_reading import SAME_TIME, UNDATED, UNNAMED, Export
from psrvet.labels.history import in_force
from psrvet.labels.reading import events_of_database
from psrvet.labels.store import SQLITE_MAGIC, TICK
from psrvet.labels.verdicts import Verdicts
from psrvet.output import head


def bring_in(verdicts: Verdicts, path: Path, user: str | None = None) -> str:
    """Says what it changed, in words. `user` says whose the labels surely are."""
    try:
        is_database = head(path, len(SQLITE_MAGIC)) == SQLITE_MAGIC
    except OSError as error:
        raise TableError(f"{path}: {cannot_read(error)}") from None
    events = (
        in_force(events_of_database(path, UNNAMED))
        if is_database
        else Export(path, verdicts).events()
    )
    source, batch = printable("/".join(path.resolve().parts[-2:])), str(time.time_ns())
    authors = _by_author(events)
    before = _opinions(verdicts)
    for author, theirs in authors.items():
        # Among several people, those who are known here by name keep it.
        is_known = author != verdicts.store.user and author in verdicts.history.of_user
        given = user if len(authors) == 1 or not is_known else None
        news = _Author(verdicts, theirs, given, is_sure=bool(user) and len(authors) == 1).news(
            source
        )
        verdicts.store.merge(e._replace(batch=batch, time=min(e.time, time.time())) for e in news)
        verdicts.catch_up()
    return f"{path}: {_changes(before, _opinions(verdicts))}"


def withdraw(verdicts: Verdicts) -> str:
    """Undo the last import that still stands, and say what that changed."""
    if not (batch := max((each.batch for each in verdicts.history.events.values()), default="")):
        raise UsageError(f"{verdicts.store.path}: has no import to undo")
    before = _opinions(verdicts)
    verdicts.store.record(Event(secrets.token_hex(), "withdraw", verdicts.store.user, target=batch))
    verdicts.catch_up()
    return f"the last import is undone: {_changes(before, _opinions(verdicts))}"


def is_held(export: Export, verdicts: Verdicts) -> bool:
    """Whether the database has all that an export says, if only among its earlier labels."""
    return not any(_Author(verdicts, each).unheard for each in _by_author(export.events()).values())


class _Author:
    """The events that a file has under one name."""

    def __init__(
        self,
        verdicts: Verdicts,
        events: list[Event],
        given: str | None = None,
        is_sure: bool = False,
    ) -> None:
        self._verdicts, self._held, self._is_sure = verdicts, verdicts.history.events, is_sure
        self._theirs, self._author = {event.key: event for event in events}, events[0].user
        self._copies = {event.key: self._copies_of(event) for event in events}
        # To share an event with an earlier import is to be the person of that import.
        earlier = [copy for copies in self._copies.values() for copy in copies if copy.batch]
        self._is_known = bool(earlier) and self._author != UNNAMED
        self._name = given or (earlier[-1].user if self._is_known else self._author)
        self._given = given
        new = [event for event in events if event.key not in self._held]
        self.unheard = [event for event in new if not self._is_repeat(event, only_standing=False)]
        if self.unheard and self._name == UNNAMED:
            # This is no old export, so what it says against today's labels is somebody's opinion.
            self.unheard = [e for e in new if not self._is_repeat(e, only_standing=True)]

    def news(self, source: str) -> list[Event]:
        """What to store, each event under the name that it gets."""
        imported = [held for key in self._theirs if (held := self._held.get(key)) and held.batch]
        events = [*map(self._after_its_copies, self.unheard), *(imported if self._given else ())]
        doubted = {event.key for event in events if not self._may_stand(event)}
        if any(self._theirs[key].tab != UNDATED for key in doubted):
            events = [*{event.key: event for event in (*events, *imported)}.values()]
            doubted = {event.key for event in events}
        names = (f"{self._author} ({source}{f', {n}' * (n > 1)})" for n in count(1))
        other = next(name for name in names if name not in self._verdicts.history.of_user)
        named = {e.key: e._replace(user=other if e.key in doubted else self._name) for e in events}
        stored = self._held | named
        return [
            event
            for key, event in named.items()
            if event != self._held.get(key)
            # Nobody undoes another's label.
            and (not event.target or stored.get(event.target, event).user == event.user)
        ]

    def _labellings(self, event: Event) -> list[tuple[Event, int]]:
        """All that is stored of the folds that it bears on."""
        target = self._theirs.get(event.target, event)
        find = self._verdicts.labellings_of
        return [each for fold in target.folds for each in find(fold, target.folder)]

    def _copies_of(self, event: Event) -> list[Event]:
        """The events here that it was made from. Its time tells, though its words be edited."""
        if event.key in self._held:
            return [self._held[event.key]]
        stored = self._labellings(event) if event.kind == "label" and event.tab != UNDATED else []
        return [*{e.key: e for e, _ in stored if abs(e.time - event.time) < SAME_TIME}.values()]

    def _is_repeat(self, event: Event, *, only_standing: bool) -> bool:
        if not (copies := self._copies[event.key]) and event.tab != UNDATED:
            return False
        stored = self._labellings(event)
        if only_standing:
            stored = [
                *{e.user: (e, at) for e, at in self._verdicts.history.standing(stored)}.values()
            ]
        people = {self._name, self._given or self._author, *(copy.user for copy in copies)}
        said = [each for each, _ in stored if each.user in people or self._name == UNNAMED]
        labels = {each.label for each in (copies if any(c.label for c in copies) else said)}
        return event.label in {None, *labels} and event.note in {None, *(e.note for e in said)}

    def _after_its_copies(self, event: Event) -> Event:
        times = [copy.time + TICK for copy in self._copies[event.key]]
        return event._replace(time=max(times, default=event.time))

    def _may_stand(self, event: Event) -> bool:
        """Whether under this name it would hide no label, and be hidden by none, unless rightly."""
        stored = self._verdicts.history.standing(self._labellings(event))
        others = [each for each, _ in stored] + [*filter(None, [self._held.get(event.target)])]
        others = [each for each in others if each.user == self._name and each.key != event.key]
        if not others:
            return True
        store, latest = self._verdicts.store, others[-1]
        if event.tab == UNDATED:
            return self._is_sure and latest.tab == UNDATED
        if latest in self._copies[event.key]:  # It was edited in an export.
            return bool(latest.batch) or latest.user == store.user
        made_here = (
            e.user == store.user or e.folder == store.folder for e in others if not e.batch
        )
        return self._is_sure or (self._is_known and not any(made_here))


def _by_author(events: Iterable[Event]) -> dict[str, list[Event]]:
    authors = defaultdict(list)
    for event in events:
        authors[event.user].append(event)
    return authors


def _opinions(verdicts: Verdicts) -> dict[tuple[FoldKey, str], Opinion]:
    history = verdicts.history
    return {(key, each.user): each for key in history.of_fold for each in history.opinions([key])}


def _changes(
    before: dict[tuple[FoldKey, str], Opinion], after: dict[tuple[FoldKey, str], Opinion]
) -> str:
    people = defaultdict(list)
    for key, user in before | after:
        both = [side.get((key, user)) for side in (before, after)]
        old, new = (each.label if each else Label.NONE for each in both)
        if old != new:
            change = (
                "new label"
                if old == Label.NONE
                else "removed label"
                if new == Label.NONE
                else "replaced label"
            )
            people[change].append(user)
        if len({each.note if each else "" for each in both}) > 1:
            people["changed note"].append(user)
    words = [
        f"{counted(len(each), change)} ({', '.join(sorted(set(each)))})"
        for change, each in people.items()
    ]
    return "; ".join(words) or "nothing changed"
