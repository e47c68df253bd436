"""What one person does to the labels of a table: label, note, undo and redo."""

import secrets
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from psrvet.drawing.facts import counted, file_name
from psrvet.errors import UsageError
from psrvet.labels.events import NAMES, Event, Fold, Label, Opinion, Role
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

    def __init__(
        self, table: Ranked, store: LabelStore, signal_of: np.ndarray | None = None
    ) -> None:
        super().__init__(table, store, signal_of)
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
            signals = {row: members(row) for row in rows} if members else {}
            listed = (row for each in signals.values() for row in each[:MOST_LISTED].tolist())
            self._settle_contents(rows, {*rows, *listed}, shown)
            parts = []
            for row in rows:
                if row in signals and (len(signals[row]) > 1 or self.signal_of[row] >= 0):
                    parts += self._signal(row, signals[row])
                else:
                    parts.append((self.contents.fold(row), Role.OWN))
            folds, roles = zip(*parts, strict=True)
            return Event("", "label", "", label=label, note=note, folds=folds, roles=roles)

        return self._once(asker, event)

    def undo(self, asker: Asker = _NOBODY) -> Done:
        """Take back the tab's last labelling, for the folds and signals that this table lists."""

        def event() -> Event | str:
            for earlier in self._own_events(asker.tab):
                if found := self._reversal("undo", earlier, range(len(earlier.folds))):
                    return found
            return "Nothing to undo in this tab"

        return self._once(asker, event)

    def redo(self, asker: Asker = _NOBODY) -> Done:
        """Put back what the tab last undid, unless it has labelled since."""

        def event() -> Event | str:
            for earlier in self._own_events(asker.tab):
                if earlier.kind == "label":
                    break
                target = self.history.labelling_of(earlier)
                if earlier.kind == "undo" and (
                    found := self._reversal("redo", target, earlier.places)
                ):
                    if self._relabelled(found) == self._rows(found):
                        return "Not redone: you have labelled it since, in another tab"
                    return found
            return "Nothing to redo in this tab"

        return self._once(asker, event)

    def opinion(self, row: int) -> Opinion | None:
        return next((each for each in self.opinions(row) if each.user == self.store.user), None)

    def _signal(self, row: int, members: np.ndarray) -> list[tuple[Fold, Role]]:
        """It replaces the label that the signal showed, in other tables too."""
        contents, held = self.contents, self.opinion(row)
        folds = [contents.fold(each) for each in (row, *members[:MOST_LISTED].tolist())]
        for earlier, start in self.history.standing(self.of_signal(row)):
            if earlier.user == self.store.user:
                part = next(each for each in earlier.parts() if each.start == start)
                folds += (earlier.folds[at] for at in part if self._is_latest(earlier, at))
        lead, *others = {fold.key: fold for fold in folds}.values()
        parts = [(lead, Role.LEAD), *((fold, Role.MEMBER) for fold in others)]
        if held and held.role == Role.OWN and held.of_signal == Label.NONE != held.label:
            # The fold's own label passed for the signal's, with any that the same key gave.
            for each in self.in_events(members):
                if (other := self.opinion(each)) and other.event is held.event:
                    parts.append((contents.fold(each), Role.CLEARED))
        return parts

    def _is_latest(self, event: Event, place: int) -> bool:
        """Whether the person has given this fold no later label with a signal."""
        return not any(
            later.user == event.user and later.time > event.time and later.roles[at] != Role.OWN
            for later, at in self.history.standing(
                self.history.labellings([event.folds[place].key])
            )
        )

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

    def _own_events(self, tab: str) -> Iterator[Event]:
        """Newest first: the tab's, and the person's from before the app was started."""
        for event in reversed(self.history.of_user[self.store.user]):
            if event.tab == tab or event.key in self._inherited:
                yield event

    def _reversal(
        self, kind: Literal["undo", "redo"], target: Event, among: Sequence[int]
    ) -> Event | None:
        places, wanted = list[int](), set(among)
        for part in target.parts():
            is_due = self.history.is_undone(target.key, part.start) == (kind == "redo")
            is_listed = any(self.contents.rows_of(target.folds[at].key) for at in part)
            if part.start in wanted and is_due and is_listed:
                places += part
        return Event("", kind, "", target=target.key, places=tuple(places)) if places else None

    def _rows(self, event: Event) -> list[int]:
        folds = self.history.folds_of(event)
        return [*dict.fromkeys(row for fold in folds for row in self.contents.rows_of(fold.key))]

    def _relabelled(self, event: Event) -> list[int]:
        """Its rows that the person has given a later label, which stands."""
        labelling = self.history.labelling_of(event)
        held = {row: self.opinion(row) for row in self._rows(event) if labelling.label}
        return [row for row, each in held.items() if each and each.event.time > labelling.time]

    def _describe(self, event: Event) -> Done:
        labelling, rows = self.history.labelling_of(event), self._rows(event)
        label, folds = labelling.label, self.history.folds_of(event)
        if event.target:
            what = "note" if label is None else "removal" if label == Label.NONE else NAMES[label]
            words = f"{event.kind}ne ({what})"
        elif label is None:
            words = "with its note saved"
        else:
            words = "cleared" if label == Label.NONE else f"saved as {NAMES[label]}"
        if not rows:
            return Done(None, f"0 folds {words}")
        roles = [labelling.roles[at] for at in event.places] or labelling.roles
        sizes = {"signal": roles.count(Role.LEAD), "fold": roles.count(Role.OWN)}
        count = " and ".join(counted(size, noun) for noun, size in sizes.items() if size)
        # Copies of a fold share its label; the one that was pointed at is named.
        copies = self.contents.rows_of(folds[0].key)
        row = next((n for n in copies if self.contents.location(n) == folds[0].location), rows[0])
        name = file_name(self.table.path[row]) + " and others" * (sum(sizes.values()) > 1)
        kept = len(self._relabelled(event)) if event.target else 0
        later = f"; your later label stands on {counted(kept, 'fold')}" * bool(kept)
        return Done(row, f"{count} {words}: {name}{later}")
