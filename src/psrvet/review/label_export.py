"""Labels as files for `psrvet adapt`, `train` and `evaluate`, for colleagues and for CandyJar."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from psrvet.errors import OutputError
from psrvet.files.locations import MEMBER_SEPARATOR, split
from psrvet.labels.events import NAMES, Label, Opinion
from psrvet.labels.verdicts import Verdicts
from psrvet.output import Kind
from psrvet.review.queues import Ranking
from psrvet.review.signal_cards import date_text
from psrvet.tables.candyjar import CandyJarTable
from psrvet.tables.delimited import as_text, cell, csv_writer, read_table
from psrvet.tables.labels import parse_label
from psrvet.tables.ranked import NUMBER_FORMATS

_NUMBERS = ("period", "dm", "ra", "dec", "file_period")
_FIRST_HEADER = ["path", "label", "group", "classification"]
_OUR_HEADER = [*_FIRST_HEADER, "user", "time", "note", "disagreement", *_NUMBERS, "fingerprint"]
_CANDYJAR_HEADER = ["beamid", "utc", "png", "classification"]


class Judged(NamedTuple):
    """A file that somebody has labelled."""

    location: str
    row: int
    opinions: list[Opinion]
    agreed: Label
    """NONE where people disagree."""
    training_label: int | None
    """What training takes from it: 1, 0 or nothing."""
    group: str
    """The known source or else the signal's lead, so that no signal is split in training."""


def judged_folds(verdicts: Verdicts, ranking: Ranking) -> list[Judged]:
    """By location. A file that has been replaced since it was labelled is not among them."""
    contents, known = verdicts.contents, ranking.table.known
    rows = np.flatnonzero(~verdicts.given(Label.NONE)).tolist()
    verdicts.read(row for row in rows if _touched_since_labelled(verdicts, row))
    found = []
    for location, row in sorted({contents.location(row): row for row in rows}.items()):
        if opinions := [each for each in verdicts.opinions(row) if each.label != Label.NONE]:
            label, *others = {each.label for each in opinions}
            agreed, lead = Label.NONE if others else label, int(ranking.members(row)[0])
            training_label = None if contents.is_unreadable(row) else parse_label(agreed)
            group = known[lead] or known[row] or contents.location(lead)
            found.append(Judged(location, row, opinions, agreed, training_label, group))
    return found


def labels_csv(verdicts: Verdicts, ranking: Ranking, folder: str | None = None) -> bytes:
    """A line for each person's label. Paths are absolute, but for files under `folder`."""
    text = io.StringIO()
    writer = csv_writer(text)
    writer.writerow(_OUR_HEADER)
    for fold in judged_folds(verdicts, ranking):
        path, group = (as_text(_relative(name, folder)) for name in (fold.location, fold.group))
        sides = "; ".join(f"{each.user}: {NAMES[each.label]}" for each in fold.opinions)
        disagreement = as_text(sides) if fold.agreed == Label.NONE else ""
        numbers = [*_numbers(verdicts, fold.row), verdicts.contents.fingerprint(fold.row)]
        for user, label, time, note in fold.opinions:
            when = datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")
            said = [label, as_text(user), when, as_text(note), disagreement]
            writer.writerow([path, fold.training_label, group, *said, *numbers])
    return _encoded(text.getvalue())


def candyjar_csv(
    verdicts: Verdicts,
    ranking: Ranking,
    folder: str | None = None,
    candidates: CandyJarTable | None = None,
) -> bytes:
    """Every row, as CandyJar saves them: UNCAT means not looked at, or disputed.

    CandyJar finds a candidate by its `png_path`, which `candidates` supplies.
    """
    labels = {fold.row: fold.agreed for fold in judged_folds(verdicts, ranking)}
    if candidates is None:
        rows = _own_rows(verdicts, ranking, labels, folder)
    else:
        rows = _rows_of(candidates, verdicts, labels)
    lines = [",".join(_CANDYJAR_HEADER) + "\n"]
    for beam, utc, png, label in rows:
        if re.search(r'[,\r\n]|^"', png):
            raise OutputError(f"{png!r}: CandyJar cannot read this name; export our CSV instead")
        lines.append(f"{as_text(beam)},{as_text(utc)},{as_text(png)},{label}\n")
    return _encoded("".join(lines))


def exports_of(verdicts: Verdicts, folder: str | None, candidates: CandyJarTable | None) -> Kind:
    """What an export may replace: an earlier one, all of which was once said of this table."""

    def loses_no_label(path: Path) -> bool:
        table = read_table(path, (_FIRST_HEADER, _OUR_HEADER, _CANDYJAR_HEADER).__contains__)
        if not table.header:
            return False
        said = _once_said(verdicts, folder, candidates)
        is_ours = table.column("path") is not None
        for line in table.rows:
            names = [cell(line, 0 if is_ours else 2), cell(line, table.column("fingerprint"))]
            label, user, note = cell(line, 3), cell(line, 4), cell(line, 6)
            if is_ours and parse_label(cell(line, 1)) not in (None, parse_label(label)):
                return False
            for words in filter(None, ("" if label == Label.NONE else label, note)):
                if not any((name, user, words) in said for name in names):
                    return False
        return True

    return Kind("an earlier export of these labels", loses_no_label)


def _once_said(
    verdicts: Verdicts, folder: str | None, candidates: CandyJarTable | None
) -> set[tuple[str, str, str]]:
    """Each name of a fold with each label or note, under its person's name and under none."""
    contents, names = verdicts.contents, {}
    for row in verdicts.changes(0).rows:
        location = contents.location(row)
        names[row] = [location, _relative(location, folder), _png(location, folder)]
        names[row] += filter(None, [contents.fingerprint(row)])
    for cells, rows in candidates.matches(verdicts.table.location) if candidates else ():
        for row in names.keys() & rows:
            names[row].append(cells["png_path"])
    return {
        triple
        for row in names
        for event in verdicts.labellings(row)
        for triple in product(names[row], (event.user, ""), (event.label or "", event.note or ""))
    }


def _touched_since_labelled(verdicts: Verdicts, row: int) -> bool:
    with suppress(OSError, ValueError):
        changed = Path(split(verdicts.table.location[row])[0]).stat().st_ctime
        # File times are coarse, and may come from another machine's clock.
        return changed + 60 > min(each.time for each in verdicts.opinions(row))
    return False


def _numbers(verdicts: Verdicts, row: int) -> list[str]:
    values = {name: getattr(verdicts.table, name)[row] for name in _NUMBERS}
    if row in verdicts.contents.replaced:
        fold = verdicts.contents.fold(row)
        values = dict(zip(_NUMBERS, (fold.period, fold.dm, None, None, fold.period), strict=True))
    return [
        "" if value is None or np.isnan(value) else format(value, NUMBER_FORMATS[name])
        for name, value in values.items()
    ]


def _own_rows(
    verdicts: Verdicts, ranking: Ranking, labels: dict[int, Label], folder: str | None
) -> Iterator[tuple[str, str, str, Label]]:
    locations = verdicts.contents.locations()
    for row in ranking.best_first.tolist():
        png = _png(locations[row], folder)
        utc = date_text(ranking.table.mjd[row], "%Y-%m-%dT%H:%M:%S", unknown="")
        yield "0", utc, png, labels.get(row, Label.NONE)


def _png(location: str, folder: str | None) -> str:
    """PulsarX's plot is `x.png`, and PRESTO's is `x.pfd.png`."""
    path = _relative(location, folder)
    return f"{path if MEMBER_SEPARATOR in path else path.removesuffix('.ar')}.png"


def _rows_of(
    candidates: CandyJarTable, verdicts: Verdicts, labels: dict[int, Label]
) -> Iterator[tuple[str, str, str, Label]]:
    left_out = set(labels)
    for cells, rows in candidates.matches(verdicts.table.location):
        found = {labels.get(row, Label.NONE) for row in rows} or {Label.NONE}
        if len(found) > 1:
            raise OutputError(f"{cells['png_path']}: matches folds with different labels")
        left_out.difference_update(rows)
        yield cells.get("beam_id", "0"), cells.get("utc_start", ""), cells["png_path"], found.pop()
    if left_out:
        example = verdicts.table.path[min(left_out)]
        raise OutputError(
            f"{candidates.path}: has no row for {len(left_out):,} labelled folds, such as {example}"
        )


def _relative(location: str, folder: str | None) -> str:
    if folder is None:
        return location
    return location.removeprefix(folder.rstrip(os.sep) + os.sep)


def _encoded(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        line = text[: error.start].rpartition("\n")[2]
        raise OutputError(f"the file name that starts {line!r} is not UTF-8; rename it") from None
