"""The score files of PICS and its relatives, so that psrvet can take their place in a pipeline."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, TextIO

from psrvet.errors import UsageError
from psrvet.files.locations import Archive, base_name
from psrvet.formats.delimited import as_path
from psrvet.formats.sidecars import place_of
from psrvet.output import Kind
from psrvet.tables.ranked import SCORE_DECIMALS, Ranked
from psrvet.tables.writing import TEXT_CELL, csv_line, has_form, is_as_written

FAILED = "-1"
"""The score of a file that failed, as in PICS's Python 3 port."""
OUR_SCORE = re.compile(rf"{FAILED}|[01]\.\d{{{SCORE_DECIMALS}}}")
SCORE_TABLE = Kind("a table of psrvet's scores", lambda path: _is_score_table(path))


def score_texts(table: Ranked) -> Iterator[str]:
    for score in table.score.tolist():
        yield f"{score:.{SCORE_DECIMALS}f}" if score == score else FAILED


def check_column_names(names: Sequence[str]) -> None:
    """These tables are split on bare commas, so a name can hold nothing that needs quoting."""
    for name in names:
        if not re.fullmatch(r'\w[^,"\r\n]*', name):
            raise UsageError(
                f"--column {name!r}: give one plain name, and repeat --column for more"
            )
    if len(set(names)) < len(names):
        raise UsageError("--column names the same column twice")


def _candidate_id(location: str) -> tuple[Any, ...]:
    """The last `_` field of the name, by value, which is the row of PulsarX's `.cands`."""
    field = base_name(location).rpartition("_")[2]
    digits = re.match(r"[0-9]{1,18}", field)
    return (0, int(digits[0]), location) if digits else (1, field, location)


def _cands_row(location: str) -> str:
    place = place_of(name := base_name(location))
    return f"candidate {place[1]}" if place and place[0].endswith(".cands") else name


@dataclass(frozen=True)
class Layout:
    """A file name, then our score under each of the columns."""

    first_column: str | None
    """None for a layout without a header, whose fields are separated by a space."""
    columns: Sequence[str]
    name: Callable[[str], str]
    order: Callable[[str], Any]
    joined_by: Callable[[str], str] | None = None
    """What the pipeline knows a row by, which no two rows may share."""

    kind: ClassVar[Kind] = SCORE_TABLE

    def with_columns(self, columns: Sequence[str]) -> "Layout":
        if columns and self.first_column is None:
            raise UsageError("--format pics has no header, so it takes no --column")
        check_column_names(columns)
        return replace(self, columns=columns or self.columns)

    def check(self, locations: Iterable[str]) -> None:
        """Refuse folds that the pipeline would mistake for one another."""
        if self.joined_by is None:
            return
        first: dict[str, str] = {}
        for location in (name for name in locations if not isinstance(name, Archive)):
            if (key := self.joined_by(location)) in first:
                raise UsageError(
                    f"{first[key]} and {location}: this layout cannot tell them apart, as both are "
                    f"{key}; score one beam at a time, and name each file once"
                )
            first[key] = location

    def write(self, table: Ranked, file: TextIO) -> None:
        self.check(table.path)
        if self.first_column:
            file.write(csv_line([self.first_column, *self.columns]))
        rows = zip(table.path, score_texts(table), strict=True)
        for path, score in sorted(rows, key=lambda row: self.order(row[0])):
            name = as_path(self.name(path))
            if self.first_column:
                file.write(csv_line([name, *[score] * len(self.columns)]))
            else:
                file.write(name.replace("\n", "\\n").replace("\r", "\\r") + f" {score}\n")


_ELDEN_RING_MODELS = (
    "clfl2_PALFA",
    "clfl2_trapum_Ter5",
    "MeerKAT_L_SBAND_COMBINED_Best_Recall",
    "PALFA_MeerKAT_L_SBAND_Best_Fscore",
)
LAYOUTS = {
    "pics": Layout(None, [], str, str),
    "trapum": Layout(
        "arfile", ["clfl2_trapum_Ter5.pkl", "clfl2_PALFA.pkl"], str, _candidate_id, _cands_row
    ),
    "elden-ring": Layout("filename", _ELDEN_RING_MODELS, base_name, base_name, base_name),
    "sgan": Layout("Filename", ["SGAN_score"], base_name, base_name, base_name),
}


def _is_score_table(path: Path) -> bool:
    """Our own table, or names with nothing but scores as we print them."""
    score = f"(?:{OUR_SCORE.pattern})"
    with_header = rf"(?:arfile|[Ff]ilename),.*\n(?:{TEXT_CELL}(?:,{score})+\n)++"
    return is_as_written(Ranked, path) or has_form(path, rf"{with_header}|(?:.* {score}\n)++")
