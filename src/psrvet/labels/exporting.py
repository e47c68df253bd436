"""Labels as files for `psrvet adapt`, `train` and `evaluate`, for colleagues and for CandyJar."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from psrvet.candidate import SECONDS_A_DAY, FloatArray
from psrvet.errors import OutputError
from psrvet.files.locations import MEMBER_SEPARATOR, split
from psrvet.labels.attribution import Author
from psrvet.labels.events import NAMES, Label, Opinion, Role
from psrvet.labels.export_reading import Export
from psrvet.labels.importing import by_author
from psrvet.labels.verdicts import Verdicts
from psrvet.output import Kind
from psrvet.tables.candyjar import CandyJarTable
from psrvet.tables.columns import Columnar, file_name, integer, number, text
from psrvet.tables.delimited import as_text
from psrvet.tables.labels import parse_label
from psrvet.tables.writing import csv_text

CLEAR_SNR = 8
"""A fainter fold may belong to a signal, but looks like noise, and so would teach wrongly."""

_CANDYJAR_HEADER = ["beamid", "utc", "png", "classification"]
_MJD_ZERO = np.datetime64("1858-11-17")


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelExport(Columnar):
    """A row for each person's word on each fold."""

    path: Sequence[str] = file_name("Absolute, but for files under the export's own folder.")
    label: FloatArray = integer("1 or 0; empty for weak, disputed, unreadable or too faint.")
    group: Sequence[str] = text("Keeps the folds of one signal on one side of a split.")
    classification: Sequence[str] = text("KNOWN_PSR, T1_CAND, T2_CAND, RFI, NOISE or UNCAT.")
    user: Sequence[str] = text("Who gave it.")
    time: Sequence[str] = text("When, in UTC. An import knows the label by it.")
    note: Sequence[str] = text("That person's note on the fold.")
    disagreement: Sequence[str] = text("Each person with their label, where these differ.")
    period: FloatArray = number(".12g", "s", "As in the fold table.")
    dm: FloatArray = number(".7g", "pc/cm³", "As in the fold table.")
    ra: FloatArray = number(".6f", "deg", "As in the fold table.")
    dec: FloatArray = number(".6f", "deg", "As in the fold table.")
    file_period: FloatArray = number(".12g", "s", "As in the fold table.")
    fingerprint: Sequence[str] = text("Of the fold that was labelled.")
    signal_label: Sequence[str] = text("The classification again, if it is the signal's.")


class Judged(NamedTuple):
    """A file that has somebody's label or note."""

    location: str
    row: int
    opinions: list[Opinion]
    shown: Label
    """What the fold itself is agreed to show. NONE if it is disputed, or only joins its signal."""
    training_label: int | None
    """What training takes from it: 1, 0 or nothing."""
    group: str
    """The known source or else one fold of the signal, so that no signal is split in training."""


def judged_folds(verdicts: Verdicts) -> list[Judged]:
    """By location. A file that has been replaced since it was labelled is not among them."""
    verdicts.catch_up()
    contents, table = verdicts.contents, verdicts.table
    rows = [row for row in verdicts.changes(0).rows if verdicts.opinions(row)]
    verdicts.read(row for row in rows if _touched_since_labelled(verdicts, row))
    found, groups = [], dict[int, str]()
    by_location = {contents.location(row): row for row in rows}
    for location, row in sorted(by_location.items(), key=lambda each: -table.snr[each[1]]):
        if opinions := verdicts.opinions(row):
            shown = _shown(opinions, table.snr[row])
            training_label = None if contents.is_unreadable(row) else parse_label(shown)
            signal = verdicts.signal_of[row] if verdicts.signal_of[row] >= 0 else -1 - row
            group = groups.setdefault(signal, table.known[row] or location)
            found.append(Judged(location, row, opinions, shown, training_label, group))
    return sorted(found)


def _shown(opinions: list[Opinion], snr: float) -> Label:
    opinions = [each for each in opinions if each.label != Label.NONE]
    if len({each.label for each in opinions}) != 1:
        return Label.NONE
    label, roles = opinions[0].label, {each.role for each in opinions}
    was_seen = bool(roles & {Role.OWN, Role.LEAD})
    # A bright fold that joins what was taken for noise is a reason to look again.
    is_clear = snr >= CLEAR_SNR and (label != Label.NOISE or roles != {Role.JOINED})
    return label if was_seen or is_clear else Label.NONE


def labels_csv(verdicts: Verdicts, folder: str | None = None) -> bytes:
    """A line for each person's word on each fold. Paths are absolute, but under `folder`."""
    rows = []
    for fold in judged_folds(verdicts):
        path, group = _relative(fold.location, folder), _relative(fold.group, folder)
        labels = {each.user: each.label for each in fold.opinions if each.label != Label.NONE}
        sides = "; ".join(f"{user}: {NAMES[label]}" for user, label in labels.items())
        disagreement = sides if len(set(labels.values())) > 1 else ""
        cells = _cells(verdicts, fold.row)
        for each in fold.opinions:
            when = datetime.fromtimestamp(each.time, UTC).isoformat(timespec="microseconds")
            said = [each.label, each.user, when, each.note, disagreement]
            training_label = fold.training_label if each.user in labels else None
            of_signal = "" if each.role == Role.OWN else each.label
            rows.append([path, training_label, group, *said, *cells, of_signal])
    columns: dict[str, Any] = {}
    for at, (name, column) in enumerate(LabelExport.columns.items()):
        values = [row[at] for row in rows]
        columns[name] = values if column.is_text else np.array(values, float)
    return csv_text(LabelExport(**columns)).encode()


def candyjar_csv(
    verdicts: Verdicts, folder: str | None = None, candidates: CandyJarTable | None = None
) -> bytes:
    """Every row, as CandyJar saves them: UNCAT means not looked at, disputed or too faint.

    CandyJar finds a candidate by its `png_path`, which `candidates` supplies.
    """
    labels = {fold.row: fold.shown for fold in judged_folds(verdicts) if fold.shown != Label.NONE}
    if candidates is None:
        rows = _own_rows(verdicts, labels, folder)
    else:
        rows = _rows_of(candidates, verdicts, labels)
    lines = [",".join(_CANDYJAR_HEADER) + "\n"]
    for beam, utc, png, label in rows:
        if re.search(r'[,\r\n\ud800-\udfff]|^"', png):
            raise OutputError(f"{png!r}: CandyJar cannot read this name; export our CSV instead")
        lines.append(f"{as_text(beam)},{as_text(utc)},{as_text(png)},{label}\n")
    return "".join(lines).encode()


def exports_of(verdicts: Verdicts, content: bytes) -> Kind:
    """What an export with this content may replace: an earlier one that has nothing of its own."""

    def loses_nothing(path: Path) -> bool:
        export = Export(path, verdicts)
        if (header := export.table.header) == _CANDYJAR_HEADER:
            plots = {line.split(",")[2] for line in content.decode().splitlines()}
            labelled = (row for row in export.rows if row.cells[-1] != Label.NONE)
            is_ours = all(as_text(export.cell(row, "png")) in plots for row in labelled)
        else:
            is_ours = header == list(LabelExport.columns)[: max(len(header), 4)]
        events = list(export.events()) if is_ours else []
        is_ours &= all(verdicts.contents.rows_of(fold.key) for e in events for fold in e.folds)
        return is_ours and not any(Author(verdicts, e).unheard for e in by_author(events).values())

    return Kind("an earlier export of these labels", loses_nothing)


def _touched_since_labelled(verdicts: Verdicts, row: int) -> bool:
    with suppress(OSError, ValueError):
        changed = Path(split(verdicts.table.location[row])[0]).stat().st_ctime
        # File times are coarse, and may come from another machine's clock.
        return changed + 60 > min(each.time for each in verdicts.opinions(row))
    return False


def _cells(verdicts: Verdicts, row: int) -> list[float | str | None]:
    """From `period` to `fingerprint`."""
    table, fold = verdicts.table, verdicts.contents.fold(row)
    if row in verdicts.contents.replaced:
        return [fold.period, fold.dm, None, None, fold.period, fold.fingerprint]
    numbers = (table.period, table.dm, table.ra, table.dec, table.file_period)
    return [*(column[row] for column in numbers), fold.fingerprint]


def _own_rows(
    verdicts: Verdicts, labels: Mapping[int, Label], folder: str | None
) -> Iterator[tuple[str, str, str, Label]]:
    table, locations = verdicts.table, verdicts.contents.locations()
    times = _MJD_ZERO + np.rint(table.mjd * SECONDS_A_DAY).astype("timedelta64[s]")
    for row in np.argsort(-table.score, kind="stable").tolist():
        utc = str(times[row]).removeprefix("NaT")
        yield "0", utc, _png(locations[row], folder), labels.get(row, Label.NONE)


def _png(location: str, folder: str | None) -> str:
    """PulsarX's plot is `x.png`, and PRESTO's is `x.pfd.png`."""
    path = _relative(location, folder)
    return f"{path if MEMBER_SEPARATOR in path else path.removesuffix('.ar')}.png"


def _rows_of(
    candidates: CandyJarTable, verdicts: Verdicts, labels: Mapping[int, Label]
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
    return location.removeprefix(folder.rstrip(os.sep) + os.sep) if folder else location
