"""What one person does to the labels of a table: label, note, undo and redo."""

import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np

from psrvet.drawing.facts import counted, file_name
from psrvet.errors import UsageError
from psrvet.labels.events import NAMES, Event, Fold, Label, Role
from psrvet.labels.history import Opinion
from psrvet.labels.store import LabelStore
from psrvet.labels.verdicts import Verdicts
from psrvet.tables.ranked import Ranked


class Asker(NamedTuple):
    """An action is done once for its `key`, however often it is asked for."""

    tab: str = ""
    key: str = ""
    deadline: float | None = None
    """Unix time. An undo that comes much later than its key would take the person by surprise."""


class Done(NamedTuple):
    row: int | None
    """The first that was touched."""
    message: str


MOST_LISTED = 2000
"""Of a signal's folds in its label, and of files read for one key. RFI may have a million."""

_NOBODY = Asker()


class Labelling(Verdicts):
    """Each method returns once its event is on disk."""

    def __init__(self, table: Ranked, store: LabelStore) -> None:
        super().__init__(table, store)
        self._inherited = {key for key, event in self.history.events.items() if not event.batch}
        self._idle: dict[str, Done] = {}

    def label(
        self,
        rows: Sequence[int],
        label: Label | None,
        asker: Asker = _NOBODY,
        *,
        note: str | None = None,
        members: Callable[[int], np.ndarray] | None = None,
        shown: Mapping[int, str] | None = None,
    ) -> Done:
        """Label these folds or, given their `members`, the signals that they show.

        `shown` has the fingerprints of the plots that were seen, and by default those are what the
        files of `rows` hold now. For any other row the label is for the fold that was scored.
        """

        def event() -> Event:
            signals = {row: members(row)[:MOST_LISTED] for row in rows} if members else {}
            self._settle_contents(rows, set(rows).union(*signals.values()), shown)
            folds = []
            for row in rows:
                if row in signals and (len(signals[row]) > 1 or self.signal_of[row] >= 0):
                    folds += self._signal(row, signals[row])
                else:
                    folds.append(self.contents.fold(row))
            return Event("", "label", "", label=label, note=note, folds=tuple(folds))

        return self._once(asker, event)

    def undo(self, asker: Asker = _NOBODY) -> Done:
        """Take back the tab's last labelling, for the folds and signals that this table lists."""
        return self._once(asker, lambda: self._undoing(asker.tab))

    def redo(self, asker: Asker = _NOBODY) -> Done:
        """Put back what the tab last undid, unless it has labelled since."""
        return self._once(asker, lambda: self._redoing(asker.tab))

    def opinion(self, row: int) -> Opinion | None:
        return next((each for each in self.opinions(row) if each.user == self.store.user), None)

    def _signal(self, row: int, members: np.ndarray) -> list[Fold]:
        """It replaces the label that the signal showed, in other tables too."""
        fold_of, held = self.contents.fold, self.opinion(row)
        folds = [fold_of(each) for each in (row, *members.tolist())]
        for earlier, start in self.history.standing(self.of_signal(row)):
            listed = (earlier.folds[at] for at in earlier.part(start))
            folds += (fold for fold in listed if self._last_with_signal(fold) is earlier)
        lead, *others = {fold.key: fold._replace(role=Role.MEMBER) for fold in folds}.values()
        folds = [lead._replace(role=Role.LEAD), *others]
        if held and held.role == Role.OWN and held.of_signal == Label.NONE != held.label:
            # The fold's own label passed for the signal's, with any that the same key gave.
            for each in self.in_events(members):
                if (other := self.opinion(each)) and other.event is held.event:
                    folds.append(fold_of(each)._replace(role=Role.CLEARED))
        return folds

    def _last_with_signal(self, fold: Fold) -> Event | None:
        """The person's last labelling of a signal that lists this fold."""
        for event, place in reversed(self.history.standing(self.history.labellings([fold.key]))):
            if event.user == self.store.user and event.folds[place].role != Role.OWN:
                return event
        return None

    def _settle_contents(
        self, rows: Sequence[int], listed: set[int], shown: Mapping[int, str] | None
    ) -> None:
        if shown is None:
            self.read(rows)
        unseen = listed.difference(rows if shown is None else shown)
        # The next start reads the rest.
        self.read(islice((n for n in unseen if not self.contents.fingerprint(n)), MOST_LISTED))
        for row, fingerprint in (shown or {}).items():
            is_other = row in listed and fingerprint != self.contents.fingerprint(row)
            # No fingerprint is that of an error in place of a plot.
            if is_other and (fingerprint or self.table.error[row]):
                name = file_name(self.table.path[row])
                raise UsageError(f"{name} has changed since it was drawn; look at it again.")

    def _once(self, asker: Asker, make: Callable[[], Event | str]) -> Done:
        """`make` gives the event, or why there is none."""
        key = asker.key or secrets.token_hex(16)
        with self._lock:
            self.catch_up()
            if key not in self.history.events and key not in self._idle:
                is_late = asker.deadline is not None and time.time() > asker.deadline
                made = "Nothing changed: the key came too late" if is_late else make()
                if isinstance(made, str):
                    self._idle[key] = Done(None, made)
                else:
                    self.store.record(made._replace(key=key, user=self.store.user, tab=asker.tab))
                    self.catch_up()
            return self._idle.get(key) or self._describe(self.history.events[key])

    def _own_events(self, tab: str) -> list[Event]:
        """Newest first: the tab's, and the person's from before the app was started."""
        events = self.history.of_user[self.store.user]
        own = (each for each in events if each.tab == tab or each.key in self._inherited)
        return sorted(own, key=lambda each: each.time)[::-1]

    def _undoing(self, tab: str) -> Event | str:
        for earlier in self._own_events(tab):
            if places := self._listed(earlier, range(len(earlier.folds)), undone=False):
                return Event("", "undo", "", target=earlier.key, places=places)
        return "Nothing to undo in this tab"

    def _redoing(self, tab: str) -> Event | str:
        for earlier in takewhile(lambda each: each.kind != "label", self._own_events(tab)):
            places = self._listed(self.history.labelling_of(earlier), earlier.places, undone=True)
            if earlier.kind == "undo" and places:
                redo = Event("", "redo", "", target=earlier.target, places=places)
                if self._relabelled(redo) == self.rows_of(self.history.folds_of(redo)):
                    return "Not redone: you have labelled it since, in another tab"
                return redo
        return "Nothing to redo in this tab"

    def _listed(self, event: Event, among: Sequence[int], *, undone: bool) -> tuple[int, ...]:
        """The places of its signals and single folds that this table lists."""
        places: list[int] = []
        for start in among:
            if event.folds[start].is_first and self.history.is_undone(event, start) == undone:
                part = event.part(start)
                places += part if self.rows_of(event.folds[at] for at in part) else ()
        return tuple(places)

    def _relabelled(self, event: Event) -> list[int]:
        """Its rows that the person has given a later label, which stands."""
        labelling = self.history.labelling_of(event)
        rows = self.rows_of(self.history.folds_of(event))
        held = {row: self.opinion(row) for row in rows if labelling.label}
        return [row for row, each in held.items() if each and each.event.time > labelling.time]

    def _describe(self, event: Event) -> Done:
        label, folds = self.history.labelling_of(event).label, self.history.folds_of(event)
        if event.target:
            what = "note" if label is None else "removal" if label == Label.NONE else NAMES[label]
            words = f"{event.kind}ne ({what})"
        elif label is None:
            words = "with its note saved"
        else:
            words = "cleared" if label == Label.NONE else f"saved as {NAMES[label]}"
        if not (rows := self.rows_of(folds)):
            return Done(None, f"0 folds {words}")
        roles = [fold.role for fold in folds]
        sizes = {"signal": roles.count(Role.LEAD), "fold": roles.count(Role.OWN)}
        count = " and ".join(counted(size, noun) for noun, size in sizes.items() if size)
        # Copies of a fold share its label; the one that was pointed at is named.
        copies = self.contents.rows_of(folds[0].key)
        row = next((n for n in copies if self.contents.location(n) == folds[0].location), rows[0])
        name = file_name(self.table.path[row]) + " and others" * (sum(sizes.values()) > 1)
        kept = len(self._relabelled(event)) if event.target else 0
        later = f"; your later label stands on {counted(kept, 'fold')}" * bool(kept)
        return Done(row, f"{count} {words}: {name}{later}")
