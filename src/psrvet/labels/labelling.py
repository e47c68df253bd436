"""What one person does to the labels of a table: label, note, undo and redo."""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from psrvet.drawing.facts import counted, file_name
from psrvet.errors import UsageError
from psrvet.labels.events import NAMES, Event, Label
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


_NOBODY = Asker()
_MOST_READ = 2000
"""For one key, of files that their table gives no fingerprint. The next start reads the rest."""


class Labelling(Verdicts):
    """Each method returns once its event is on disk."""

    def __init__(self, table: Ranked, store: LabelStore) -> None:
        super().__init__(table, store)
        self._inherited = set(self.history.events)
        self._idle: dict[str, Done] = {}

    def label(
        self,
        rows: Sequence[int],
        label: Label | None,
        asker: Asker = _NOBODY,
        *,
        note: str | None = None,
        members: Callable[[int], Iterable[int]] | None = None,
        shown: Mapping[int, str] | None = None,
    ) -> Done:
        """Label these rows, and their `members` but for those that the person judged otherwise.

        `shown` has the fingerprints of the plots that were seen, and by default those are what the
        files of `rows` hold now. For any other row the label is for the fold that was scored.
        """

        def event() -> Event:
            contents, mine = self.contents, self._mine
            wanted = dict.fromkeys(rows)
            for row in rows:
                signal = map(int, members(row)) if members else ()
                wanted |= {each: None for each in signal if mine[each] in (0, mine[row])}
            if shown is None:
                self.read(rows)
            unseen = wanted.keys() - (rows if shown is None else shown)
            self.read(islice((n for n in unseen if not contents.fingerprint(n)), _MOST_READ))
            for row in wanted.keys() & (shown or {}):
                self._check_shown(row, (shown or {})[row])
            folds = {fold.key: fold for fold in map(contents.fold, wanted)}
            return Event("", "label", "", label=label, note=note, folds=tuple(folds.values()))

        return self._once(asker, event, "")

    def undo(self, asker: Asker = _NOBODY) -> Done:
        """Take back the tab's last labelling, for the folds that this table lists."""

        def event() -> Event | None:
            for earlier in self._own_events(asker.tab):
                if found := self._reversal("undo", earlier.key, range(len(earlier.folds))):
                    return found
            return None

        return self._once(asker, event, "Nothing to undo in this tab")

    def redo(self, asker: Asker = _NOBODY) -> Done:
        """Put back what the tab last undid, unless it has labelled since."""

        def event() -> Event | None:
            for earlier in self._own_events(asker.tab):
                if earlier.kind == "label":
                    break
                if earlier.kind == "undo" and (
                    found := self._reversal("redo", earlier.target, earlier.places)
                ):
                    return found
            return None

        return self._once(asker, event, "Nothing to redo in this tab")

    def _once(self, asker: Asker, make: Callable[[], Event | None], nothing: str) -> Done:
        key = asker.key or secrets.token_hex(16)
        with self._lock:
            self._catch_up()
            if key not in self.history.events and key not in self._idle:
                if asker.deadline is not None and time.time() > asker.deadline:
                    self._idle[key] = Done(None, "Nothing changed: the key came too late")
                elif event := make():
                    self.store.record(event._replace(key=key, user=self.store.user, tab=asker.tab))
                    self._catch_up()
                else:
                    self._idle[key] = Done(None, nothing)
            return self._idle.get(key) or self._describe(self.history.events[key])

    def _check_shown(self, row: int, fingerprint: str) -> None:
        """No fingerprint is that of an error in place of a plot."""
        is_other = fingerprint != self.contents.fingerprint(row)
        if is_other and (fingerprint or self.table.error[row]):
            name = file_name(self.table.path[row])
            raise UsageError(f"{name} has changed since it was drawn; look at it again.")

    def _own_events(self, tab: str) -> Iterator[Event]:
        """Newest first: the tab's, and the person's from before the app was started."""
        for event in reversed(self.history.of_user[self.store.user]):
            if event.tab == tab or event.key in self._inherited:
                yield event

    def _reversal(
        self, kind: Literal["undo", "redo"], target: str, places: Sequence[int]
    ) -> Event | None:
        folds = self.history.events[target].folds
        places = tuple(
            place
            for place in places
            if self.history.is_undone(target, place) == (kind == "redo")
            and self.contents.rows_of(folds[place].key)
        )
        return Event("", kind, "", target=target, places=places) if places else None

    def _describe(self, event: Event) -> Done:
        folds, label = self.history.folds_of(event), self.history.labelling_of(event).label
        rows = [*dict.fromkeys(row for fold in folds for row in self.contents.rows_of(fold.key))]
        if event.target:
            what = "note" if label is None else "removal" if label == Label.NONE else NAMES[label]
            words = f"{event.kind}ne ({what})"
        elif label is None:
            words = "with its note saved"
        else:
            words = "cleared" if label == Label.NONE else f"saved as {NAMES[label]}"
        count = counted(len(rows), "fold")
        if not rows:
            return Done(None, f"{count} {words}")
        # Copies of a fold share its label; the one that was pointed at is named.
        copies = self.contents.rows_of(folds[0].key)
        row = next((n for n in copies if self.contents.location(n) == folds[0].location), rows[0])
        more = " and others" * (len(rows) > 1)
        return Done(row, f"{count} {words}: {file_name(self.table.path[row])}{more}")
