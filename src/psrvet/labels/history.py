"""What follows from the events: each person's labels, and what can be undone."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

from psrvet.labels.events import Event, Fold, FoldKey, Label, Opinion

_TIME = attrgetter("time")


class History:
    """Events may come in any order, as they do when databases are merged."""

    def __init__(self) -> None:
        self.events: dict[str, Event] = {}
        self.of_user: defaultdict[str, list[Event]] = defaultdict(list)
        """Oldest first."""
        self._given: dict[FoldKey, list[tuple[Event, int]]] = {}
        self._reversals: dict[tuple[str, int], Event] = {}

    def add(self, event: Event) -> None:
        self.events[event.key] = event
        insort(self.of_user[event.user], event, key=_TIME)
        for place, fold in enumerate(event.folds):
            self._given.setdefault(fold.key, []).append((event, place))
        for place in event.places:
            earlier = self._reversals.get((event.target, place), event)
            self._reversals[event.target, place] = max(event, earlier, key=_TIME)

    def labelling_of(self, event: Event) -> Event:
        """The event itself, or the one that it undoes or redoes."""
        return self.events.get(event.target, event)

    def folds_of(self, event: Event) -> Sequence[Fold]:
        folds = self.labelling_of(event).folds
        return [folds[at] for at in event.places if at < len(folds)] if event.target else folds

    def is_undone(self, key: str, place: int) -> bool:
        reversal = self._reversals.get((key, place))
        return reversal is not None and reversal.kind == "undo"

    def labellings(self, folds: Iterable[FoldKey]) -> Iterator[Event]:
        """Those of these folds that stand, though later ones may override them."""
        for fold in folds:
            for event, place in self._given.get(fold, ()):
                if not self.is_undone(event.key, place):
                    yield event

    def opinions(self, folds: Iterable[FoldKey]) -> list[Opinion]:
        """Of each person who has given a label or a note. The keys all stand for one fold."""
        latest: dict[str, Opinion] = {}
        for event in sorted(self.labellings(folds), key=_TIME):
            was = latest.get(event.user) or Opinion(event.user, Label.NONE, 0, "")
            note = was.note if event.note is None else event.note
            latest[event.user] = Opinion(event.user, event.label or was.label, event.time, note)
        return [each for each in latest.values() if each.label != Label.NONE or each.note]

    def folds(self) -> Iterable[FoldKey]:
        return self._given.keys()
