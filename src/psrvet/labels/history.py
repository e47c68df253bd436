"""What follows from the events: each person's labels, and what can be undone."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from psrvet.labels.events import Event, Fold, FoldKey, Label, Role

Labelled = tuple[Event, int]
"""A labelling, and the place of one of its folds."""


class Opinion(NamedTuple):
    """One person's word on one fold."""

    user: str
    label: Label
    time: float
    note: str
    role: Role
    event: Event
    """The one that gave the label, or else the note."""
    of_signal: Label

    @property
    def is_own(self) -> bool:
        """Whether the fold has a label of its own, which differs from any of its signal."""
        return self.role == Role.OWN and self.label not in (Label.NONE, self.of_signal)


def in_force(log: Collection[Event]) -> list[Event]:
    """Without the imports that were withdrawn. A later import may give an event another name."""
    withdrawn = {event.target for event in log if event.kind == "withdraw"}
    kept = (each for each in log if each.kind != "withdraw" and each.batch not in withdrawn)
    return [*{event.key: event for event in sorted(kept, key=attrgetter("batch"))}.values()]


class History:
    """Events may come in any order, as they do when databases are merged."""

    def __init__(self) -> None:
        self.events: dict[str, Event] = {}
        self.of_user: defaultdict[str, list[Event]] = defaultdict(list)
        self.of_fold: dict[FoldKey, list[Labelled]] = {}
        self._reversals: dict[tuple[str, int], Event] = {}

    def add(self, event: Event) -> None:
        self.events[event.key] = event
        self.of_user[event.user].append(event)
        for place, fold in enumerate(event.folds):
            self.of_fold.setdefault(fold.key, []).append((event, place))
        for place in event.places:
            earlier = self._reversals.get((event.target, place), event)
            self._reversals[event.target, place] = max(event, earlier, key=attrgetter("time"))

    def labelling_of(self, event: Event) -> Event:
        """The event itself, or the one that it undoes or redoes."""
        return self.events.get(event.target, event)

    def folds_of(self, event: Event) -> Sequence[Fold]:
        folds = self.labelling_of(event).folds
        return [folds[at] for at in event.places if at < len(folds)] if event.target else folds

    def is_undone(self, event: Event, place: int) -> bool:
        reversal = self._reversals.get((event.key, place))
        return reversal is not None and reversal.kind == "undo"

    def labellings(self, folds: Iterable[FoldKey]) -> list[Labelled]:
        """All that these folds were ever given."""
        return [each for fold in folds for each in self.of_fold.get(fold, ())]

    def standing(self, labellings: Iterable[Labelled]) -> list[Labelled]:
        """Those that were not undone, oldest first. Later ones may override them."""
        kept = [each for each in labellings if not self.is_undone(*each)]
        return sorted(kept, key=lambda each: each[0].time)

    def opinions(self, folds: Iterable[FoldKey], joined: Iterable[Labelled] = ()) -> list[Opinion]:
        """Of each person who has given a label or a note. The keys all stand for one fold.

        Its own label comes first, then the one that it was given with its signal, and last that of
        a signal which it has `joined`. So two signals that merge each keep their label.
        """
        of_signal = {event.user: (event, Role.JOINED) for event, _ in self.standing(joined)}
        own: dict[str, tuple[Event, Role]] = {}
        notes: dict[str, Event] = {}
        for event, place in self.standing(self.labellings(folds)):
            role = event.folds[place].role
            if event.note is not None:
                notes[event.user] = event
            if role in (Role.LEAD, Role.MEMBER):
                of_signal[event.user] = event, role
            elif role == Role.CLEARED or event.label == Label.NONE:
                own.pop(event.user, None)
            elif event.label:
                own[event.user] = event, role
        found = []
        deciding = {user: (event, Role.OWN) for user, event in notes.items()} | of_signal | own
        for user, (event, role) in deciding.items():
            label, noted = event.label or Label.NONE, notes.get(user, event)
            time, note = max(event.time, noted.time), noted.note or ""
            signal = of_signal[user][0].label if user in of_signal else None
            if label != Label.NONE or note:
                found.append(Opinion(user, label, time, note, role, event, signal or Label.NONE))
        return found
