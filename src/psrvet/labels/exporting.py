"""Labels as files for `psrvet adapt`, `train` and `evaluate`, for colleagues and for CandyJar."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from psrvet.candidate import SECONDS_A_DAY, FloatArray
from psrvet.errors import OutputError
from psrvet.files.locations import MEMBER_SEPARATOR, split
from psrvet.formats.delimited import as_text
from psrvet.labels.attribution import Author, by_author
from psrvet.labels.events import NAMES, Label, Role
from psrvet.labels.export_reading import Export
from psrvet.labels.history import Opinion
from psrvet.labels.verdicts import Verdicts
from psrvet.output import Kind
from psrvet.tables.candyjar import CandyJarTable
from psrvet.tables.columns import Columnar, file_name, integer, number, text
from psrvet.tables.followups import table_of
from psrvet.tables.labels import parse_label
from psrvet.tables.writing import csv_text

CLEAR_SNR = 8
"""A fainter fold may belong to a signal, but looks like noise, and so would teach wrongly."""

_CANDYJAR_HEADER = ["beamid", "utc", "png", "classification"]
_AS_IN_TABLE = ("period", "dm", "ra", "dec", "file_period")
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
    rows = [row for row in verdicts.changes(0)["rows"] if verdicts.opinions(row)]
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
        labels = {each.user: each.label for each in fold.opinions if each.label != Label.NONE}
        cells = _measured(verdicts, fold.row)
        cells |= {"path": _relative(fold.location, folder), "group": _relative(fold.group, folder)}
        if len(set(labels.values())) > 1:
            cells["disagreement"] = "; ".join(f"{user}: {NAMES[labels[user]]}" for user in labels)
        for each in fold.opinions:
            row = cells | {"classification": each.label, "user": each.user, "note": each.note}
            row["time"] = datetime.fromtimestamp(each.time, UTC).isoformat(timespec="microseconds")
            if each.user in labels and fold.training_label is not None:
                row["label"] = fold.training_label
            if each.role != Role.OWN:
                row["signal_label"] = each.label
            rows.append(row)
    return csv_text(table_of(LabelExport, rows)).encode()


def candyjar_csv(
    verdicts: Verdicts, folder: str | None = None, candidates: CandyJarTable | None = None
) -> bytes:
    """Every row, as CandyJar saves them: UNCAT means not looked at, disputed or too faint.

    CandyJar finds a candidate by its `png_path`, which `candidates` supplies.
    """
    table, lines = verdicts.table, [",".join(_CANDYJAR_HEADER) + "\n"]
    labels = {fold.row: fold.shown for fold in judged_folds(verdicts) if fold.shown != Label.NONE}
    left_out = set(labels)
    plots = candidates.matches(table.location) if candidates else _own_plots(verdicts, folder)
    for cells, rows in plots:
        png = cells["png_path"]
        if re.search(r'[,\r\n\ud800-\udfff]|^"', png):
            raise OutputError(f"{png!r}: CandyJar cannot read this name; export our CSV instead")
        label, *others = {labels.get(row, Label.NONE) for row in rows} or {Label.NONE}
        if others:
            raise OutputError(f"{png}: matches folds with different labels")
        left_out.difference_update(rows)
        beam, utc = as_text(cells.get("beam_id", "0")), as_text(cells.get("utc_start", ""))
        lines.append(f"{beam},{utc},{as_text(png)},{label}\n")
    if candidates and left_out:
        example = table.path[min(left_out)]
        raise OutputError(
            f"{candidates.path}: has no row for {len(left_out):,} labelled folds, such as {example}"
        )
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
        events = export.events() if is_ours else []
        is_ours &= all(verdicts.rows_of([fold]) for event in events for fold in event.folds)
        return is_ours and not any(Author(verdicts, e).unheard for e in by_author(events).values())

    return Kind("an earlier export of these labels", loses_nothing)


def _touched_since_labelled(verdicts: Verdicts, row: int) -> bool:
    with suppress(OSError, ValueError):
        changed = Path(split(verdicts.table.location[row])[0]).stat().st_ctime
        # File times are coarse, and may come from another machine's clock.
        return changed + 60 > min(each.time for each in verdicts.opinions(row))
    return False


def _measured(verdicts: Verdicts, row: int) -> dict[str, Any]:
    table, fold = verdicts.table, verdicts.contents.fold(row)
    cells = {name: getattr(table, name)[row] for name in _AS_IN_TABLE}
    if row in verdicts.contents.replaced:
        dm = np.nan if fold.dm is None else fold.dm
        cells = {"period": fold.period, "dm": dm, "file_period": fold.period}
    return cells | {"fingerprint": fold.fingerprint}


def _own_plots(verdicts: Verdicts, folder: str | None) -> Iterator[tuple[dict, list[int]]]:
    """Like `CandyJarTable.matches`. PulsarX's plot is `x.png`, and PRESTO's is `x.pfd.png`."""
    table = verdicts.table
    times = _MJD_ZERO + np.rint(table.mjd * SECONDS_A_DAY).astype("timedelta64[s]")
    paths = [_relative(verdicts.contents.real(location), folder) for location in table.location]
    for row in np.argsort(-table.score, kind="stable").tolist():
        stem = paths[row] if MEMBER_SEPARATOR in paths[row] else paths[row].removesuffix(".ar")
        yield {"utc_start": str(times[row]).removeprefix("NaT"), "png_path": f"{stem}.png"}, [row]


def _relative(location: str, folder: str | None) -> str:
    return location.removeprefix(folder.rstrip(os.sep) + os.sep) if folder else location
