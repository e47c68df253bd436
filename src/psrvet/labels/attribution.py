"""Whose the labels in an imported file are, and which of them are new.

A name is no proof of a person, since logins are shared. A label replaces another only if it is
surely the same person's and later. Otherwise it comes in under another name, as a disagreement.
"""

from collections import defaultdict

from psrvet.labels.events import Event
from psrvet.labels.export_reading import UNDATED, UNNAMED, precision
from psrvet.labels.history import Labelled
from psrvet.labels.store import TICK
from psrvet.labels.verdicts import Verdicts


def by_author(events: list[Event]) -> dict[str, list[Event]]:
    authors = defaultdict(list)
    for event in events:
        authors[event.user].append(event)
    return authors


class Author:
    """The events that a file has under one name. `given` is the name that the user gives them."""

    def __init__(self, verdicts: Verdicts, events: list[Event], given: str | None = None) -> None:
        self._verdicts, self._held, self._given = verdicts, verdicts.history.events, given
        self._theirs, self._author = {event.key: event for event in events}, events[0].user
        self._copies = {event.key: self._copies_of(event) for event in events}
        # To share an event with an earlier import is to be the person of that import.
        earlier = [copy for copies in self._copies.values() for copy in copies if copy.batch]
        self._is_known = bool(earlier) and self._author != UNNAMED
        self._name = given or (earlier[-1].user if self._is_known else self._author)
        new = [event for event in events if event.key not in self._held]
        self.unheard = [event for event in new if not self._repeats(event, self._stored(event))]
        if self.unheard and self._name == UNNAMED:
            # This is no old export, so what it says against today's labels is somebody's opinion.
            self.unheard = [event for event in new if not self._repeats(event, self._latest(event))]

    def news(self, other_name: str) -> list[Event]:
        """What to store. It has `other_name` where it may be another person's."""
        imported = [held for key in self._theirs if (held := self._held.get(key)) and held.batch]
        unheard = [self._after_its_copies(event) for event in self.unheard]
        events = unheard + imported if self._given else unheard
        doubted = [event for event in events if not self._may_stand(event)]
        # Without a time, only that label is in doubt. With one, the person is.
        if any(event.tab != UNDATED for event in doubted):
            events = doubted = unheard + imported
        named = {event.key: event._replace(user=self._name) for event in events}
        named |= {event.key: event._replace(user=other_name) for event in doubted}
        stored = self._held | named
        changed = (event for key, event in named.items() if event != self._held.get(key))
        # Nobody undoes another's label.
        return [event for event in changed if stored.get(event.target, event).user == event.user]

    def _stored(self, event: Event) -> list[Labelled]:
        """All that was said here of the folds that it bears on."""
        target, find = self._theirs.get(event.target, event), self._verdicts.labellings_of
        return [each for fold in target.folds for each in find(fold, target.folder)]

    def _latest(self, event: Event) -> list[Labelled]:
        standing = self._verdicts.history.standing(self._stored(event))
        return [*{each.user: (each, place) for each, place in standing if each.label}.values()]

    def _copies_of(self, event: Event) -> list[Event]:
        """The events here that it was made from. Its time tells, though its words be edited."""
        if event.key in self._held:
            return [self._held[event.key]]
        stored = self._stored(event) if event.kind == "label" and event.tab != UNDATED else []
        return [each for each, _ in stored if abs(each.time - event.time) < precision(event.time)]

    def _repeats(self, event: Event, stored: list[Labelled]) -> bool:
        if not (copies := self._copies[event.key]) and event.tab != UNDATED:
            return False
        people = {self._name, self._given or self._author, *(copy.user for copy in copies)}
        said = [each for each, _ in stored if each.user in people or self._name == UNNAMED]
        labels = [each.label for each in [copy for copy in copies if copy.label] or said]
        return event.label in [None, *labels] and event.note in [None, *(e.note for e in said)]

    def _after_its_copies(self, event: Event) -> Event:
        times = [copy.time + TICK for copy in self._copies[event.key]]
        return event._replace(time=max(times, default=event.time))

    def _may_stand(self, event: Event) -> bool:
        """Whether under this name it would hide no label, and be hidden by none, unless rightly."""
        met = [each for each, _ in self._verdicts.history.standing(self._stored(event))]
        met += filter(None, [self._held.get(event.target)])
        store, is_sure = self._verdicts.store, bool(self._given) or self._is_known
        if not (met := [each for each in met if each.user == self._name and each.key != event.key]):
            # A colleague's label would pass for one that was given here, and nobody would look.
            ours = self._verdicts.history.of_user.get(store.user, ())
            is_taken = self._name == store.user and any(not each.batch for each in ours)
            return is_sure or event.tab == UNDATED or not is_taken
        if event.tab == UNDATED:
            return bool(self._given) and met[-1].tab == UNDATED
        if met[-1] in self._copies[event.key]:  # It was edited in an export.
            return bool(met[-1].batch) or met[-1].user == store.user
        local = [each for each in met if not each.batch]
        is_ours = any(each.user == store.user or each.folder == store.folder for each in local)
        return bool(self._given) or (self._is_known and not is_ours)
