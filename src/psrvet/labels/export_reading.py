"""The labels in an export, ours or CandyJar's, as it was written or as a spreadsheet saved it."""

from contextlib import suppress
from datetime import datetime
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from psrvet.drawing.scored import FINGERPRINT
from psrvet.errors import TableError, UsageError
from psrvet.files.namesakes import PICTURE_SUFFIX, namesakes
from psrvet.formats.delimited import Row, cell, read_table
from psrvet.labels.contents import read_fold
from psrvet.labels.events import MAX_NOTE_CHARACTERS, NAMES, Event, Fold, Label, Role, user_name
from psrvet.labels.verdicts import Verdicts
from psrvet.tables.label_files import FileFinder
from psrvet.tables.labels import parse_label

UNNAMED = "unnamed"
"""The person of a label that names none."""
UNDATED = "undated"
"""The tab of a label that has no time but its file's."""

_LABEL_OF_WORD = {
    **{word.casefold(): label for label, name in NAMES.items() for word in (label, name)},
    "nb_psr": Label.KNOWN,
    "": Label.NONE,
}


def precision(time: float) -> float:
    """Seconds within which an exported time is a stored one. Some files keep only milliseconds."""
    return 2e-6 if round(time * 1e6) % 1000 else 2e-3


def _unix_time(text: str) -> float | None:
    with suppress(ValueError):  # A spreadsheet may have respelled it past reading.
        moment = datetime.fromisoformat(text)
        return moment.timestamp() if moment.tzinfo else None
    return None


class Export:
    """`verdicts` tell which of two columns was edited, and find folds that are not beside it."""

    def __init__(self, path: Path, verdicts: Verdicts) -> None:
        self.table = read_table(path, lambda names: bool({"classification", "label"} & {*names}))
        if self.table.column("path", "png") is None:
            raise TableError(f"{path}: is neither a label database nor an export of labels")
        self.rows, self._verdicts = list(self.table.rows), verdicts
        columns = {name: self.table.column(name) for name in self.table.names if name}
        self._columns = columns | {"path": self.table.column("path", "png")}
        self._names = [self.cell(row, "path") for row in self.rows]
        has_any = any(self.cell(row, "label") for row in self.rows)
        self._has_labels = has_any and "disagreement" in columns
        self._finder = FileFinder(str(path.resolve().parent), self._names)
        self._saved, self._digest = path.stat().st_mtime, sha256(path.read_bytes()).hexdigest()

    def cell(self, row: Row, name: str) -> str:
        return cell(row, self._columns.get(name))

    def events(self) -> list[Event]:
        """One for each signal that was labelled, and for each fold with a label or a note."""
        events, signals = [], dict[tuple, list[Event]]()
        # The first fold of a signal stands for the one that was seen, so a clear one comes first.
        for row in sorted(self.rows, key=lambda row: not self.cell(row, "label")):
            try:
                event = self._event(row)
            except (LookupError, ValueError, UsageError) as error:
                raise self.table.error(row, str(error)) from None
            of_signal = self.cell(row, "signal_label")
            if event and of_signal and event.label == _LABEL_OF_WORD.get(of_signal.casefold()):
                alike = (event.user, event.time, event.label, self.cell(row, "group"))
                signals.setdefault(alike, []).append(event)
                event = event._replace(key=f"{event.key}:note", label=None)
            if event and (event.label or event.note):
                events.append(event)
        for lead, *others in signals.values():
            members = (each.folds[0]._replace(role=Role.MEMBER) for each in others)
            folds = (lead.folds[0]._replace(role=Role.LEAD), *members)
            events.append(lead._replace(note=None, folds=folds))
        return events

    def _event(self, row: Row) -> Event | None:
        word, note, user = (self.cell(row, name) for name in ("classification", "note", "user"))
        if (classification := _LABEL_OF_WORD.get(word.casefold())) is None:
            raise ValueError(f"unknown classification {word[:40]!r}")
        if len(note) > MAX_NOTE_CHARACTERS:
            raise ValueError(f"a note may have {MAX_NOTE_CHARACTERS:,} characters")
        text, time = self.cell(row, "label"), _unix_time(self.cell(row, "time"))
        if classification == Label.NONE and not (note or text or time):
            return None
        fold, key = self._fold(row), f"{self._digest[:16]}:{row.line}"
        event = Event(key, "label", user_name(user or UNNAMED), note=note or None, folds=(fold,))
        event = event._replace(
            tab="" if time else UNDATED, time=time or self._saved, folder=self._finder.folder
        )
        stored = self._verdicts.labellings_of(fold, event.folder)
        slack = precision(event.time)
        earlier = [
            (each, at) for each, at in stored if each.label and each.time < event.time + slack
        ]
        is_copy = time and any(abs(each.time - time) < slack for each, _ in stored)
        for origin, at in self._verdicts.history.standing(earlier)[-1:] if is_copy else ():
            # A signal's other rows cannot tell, since the faint ones never had a `label`.
            was_seen = origin.folds[at].is_first and origin.folds[at].key == fold.key
            if was_seen and self._is_removed(row, origin.label):
                folds = tuple(origin.folds[place] for place in origin.part(at))
                return event._replace(label=Label.NONE, note=None, folds=folds)
        label = self._as_edited(text, classification, {each.label for each, _ in earlier})
        return event._replace(label=None if label == Label.NONE else label)

    def _is_removed(self, row: Row, exported: Label | None) -> bool:
        """Whether `classification` was made UNCAT, or else `label` was emptied."""
        word, text = self.cell(row, "classification"), self.cell(row, "label")
        if word and word != exported:
            is_only_a_note = self.cell(row, "note") and not text
            return _LABEL_OF_WORD[word.casefold()] == Label.NONE and not is_only_a_note
        never_had_one = word == Label.WEAK or self.cell(row, "disagreement")
        return (
            self._has_labels and bool(self.cell(row, "fingerprint")) and not (text or never_had_one)
        )

    def _as_edited(self, text: str, classification: Label, said: set[Label | None]) -> Label:
        """Where `label` and `classification` differ, the one that is not as it was exported."""
        number = parse_label(text)
        is_word = text.casefold() in _LABEL_OF_WORD
        typed = _LABEL_OF_WORD.get(text.casefold(), Label.STRONG if number else Label.NOISE)
        agree = typed == classification if is_word else number == parse_label(classification)
        if agree or not text:
            return classification
        as_typed = any(parse_label(label or "") == number for label in said)
        if as_typed and classification not in said:
            return classification
        if classification == Label.NONE or (classification in said and not as_typed):
            return typed
        raise ValueError(
            f"label {text} and classification {classification} differ; make them agree"
        )

    def _fold(self, row: Row) -> Fold:
        written, fingerprint = self.cell(row, "path"), self.cell(row, "fingerprint")
        location = str(Path(self._finder.folder, written))
        if not written:
            raise ValueError("a label without a path")
        if FINGERPRINT.fullmatch(fingerprint):
            return Fold(fingerprint, location, None)
        try:
            location = self._finder.locate(written, search=True)
        except LookupError:
            folds = set(map(self._verdicts.contents.fold, self._listed[written]))
            if not PICTURE_SUFFIX.search(written):
                folds = {fold for fold in folds if fold.location == location}
            if len(folds) != 1:
                raise
            return folds.pop()
        return read_fold(location) or Fold("", location, None)

    @cached_property
    def _listed(self) -> dict[str, list[int]]:
        return namesakes(self._names, list(self._verdicts.table.location))
