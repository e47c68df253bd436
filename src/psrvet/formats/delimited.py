"""Delimited text as people and spreadsheets save it, and text that stays text in a spreadsheet."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, product
from pathlib import Path
from typing import NamedTuple

from psrvet.errors import TableError, cannot_read
from psrvet.output import PathLike

# In order of trust: commas also stand in decimals, and spaces in names.
_DELIMITERS = ("\t", ";", "|", ",", " ")
_LINES_TO_INSPECT = 100
_MAX_LINE_CHARACTERS = 1 << 20

# Such as "Total", "TOTAL: 12" or "Grand total (12 rows)", but no file's name.
_TOTAL = r"(?i:(?:(?:grand|sub)[ -]?)?totals?|sum|average|mean)(?:[\s:=(](?:[\w\s,%():=]|\.\d)*)?$"
# A leading "#" would turn the row into a comment, and "Total" into a summary.
NEEDS_GUARD = re.compile(rf"'*(?:[=+\-@#`\s]|{_TOTAL})")
# A spreadsheet's error, such as #N/A or #DIV/0!, is a cell and not a comment.
_COMMENT = re.compile(r"```|#(?!N/A$|[A-Z/0]+[!?]$)")
_IS_TOTAL = re.compile(_TOTAL)
_NEGATIVE = re.compile(r"-[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class Row(NamedTuple):
    line: int
    """Counted from 1."""
    cells: list[str]
    """Without surrounding spaces."""
    raw: Sequence[str] = ()

    def unstripped(self, column: int | None, text: str) -> str:
        """A cell's text with the spaces that followed it, which may be part of a file's name."""
        raw = self.raw[column] if column is not None and column < len(self.raw) else ""
        return text + raw[len(raw.rstrip()) :]


@dataclass(frozen=True)
class Table:
    path: str
    delimiter: str
    header: list[str]
    """As written; empty if the file has none."""
    rows: Iterator[Row]
    """Read as it is iterated, once. Not empty rows, `#` comments, totals or repeated headers."""

    @cached_property
    def names(self) -> list[str]:
        """The header, spelled as by `column_name`."""
        return [column_name(cell) for cell in self.header]

    def column(self, *spellings: str) -> int | None:
        """Position of the first of these names that the header has."""
        for name in spellings:
            if self.names.count(name) > 1:
                raise TableError(f"{self.path}: two columns are named {name!r}; remove one")
            if name in self.names:
                return self.names.index(name)
        return None

    def by_name(self, row: Row) -> dict[str, str]:
        return dict(zip(self.names, row.cells, strict=False))

    def error(self, row: Row, cause: str | Exception) -> TableError:
        return TableError(f"{self.path}, line {row.line}: {cause}")

    def number(self, row: Row, column: int) -> float:
        """A cell's value, as `parse_number` reads it."""
        try:
            return parse_number(cell(row, column), self.delimiter)
        except ValueError as error:
            raise self.error(row, error) from None


def parse_number(text: str, delimiter: str) -> float:
    """With a decimal point or comma, in a table with this delimiter. No text is NaN."""
    if delimiter == "," and "," in text and _THOUSANDS.fullmatch(text):
        raise ValueError(f"{text!r} is ambiguous; write it without the comma")
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-") or "nan")
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a number") from None


def read_table(
    path: PathLike, is_header: Callable[[list[str]], bool], content: bytes | Path | None = None
) -> Table:
    """Open a table separated by commas, semicolons, tabs, bars or spaces.

    The header is the first row whose names (spelled as by `column_name`) `is_header` accepts;
    whatever stands above it is a title. If there is none, every row is data. Given the
    file's `content`, or a copy of the file, `path` is only its name.
    """
    lines, path = text_lines(path, content), os.fspath(path)
    head = list(islice(lines, _LINES_TO_INSPECT))
    for (above, line), delimiter in product(enumerate(head, 1), _DELIMITERS):
        header = split_line(line, delimiter)
        if is_header(list(map(column_name, header))):
            body = chain(head[above:], lines)
            return Table(path, delimiter, header, _rows(path, body, delimiter, above, header))
    delimiter = _likeliest_delimiter(head)
    return Table(path, delimiter, [], _rows(path, chain(head, lines), delimiter, 0, []))


def text_lines(path: PathLike, content: bytes | Path | None = None) -> Iterator[str]:
    """The lines of a UTF-8 file, however they end."""
    try:
        stream = io.BytesIO(content) if isinstance(content, bytes) else io.FileIO(content or path)
        with io.TextIOWrapper(stream, encoding="utf-8-sig", newline="") as file:
            while line := file.readline(_MAX_LINE_CHARACTERS):
                if "\0" in line or len(line) == _MAX_LINE_CHARACTERS:
                    raise TableError(f"{path}: not a text table; save it as CSV UTF-8")
                yield line
    except UnicodeDecodeError:
        raise TableError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from None
    except OSError as error:
        raise TableError(f"{path}: {cannot_read(error)}") from None


def column_name(text: str) -> str:
    """One spelling of a name or a word: ` File Name ` and `#file-name` are both `file_name`."""
    return re.sub(r"[\W_]+", "_", text.casefold()).strip("_")


def cell(row: Row, column: int | None) -> str:
    """The text in a column; empty if the table lacks the column or the row stops short of it."""
    return row.cells[column] if column is not None and column < len(row.cells) else ""


def as_text(text: str) -> str:
    """Guard a text cell, so that no spreadsheet runs it as a formula. `read_table` undoes this."""
    return f"'{text}" if NEEDS_GUARD.match(text) and not _NEGATIVE.fullmatch(text) else text


def as_path(path: str) -> str:
    """Unlike a quote mark, `./` stops a formula and leaves a path that any program can open."""
    return f"./{path}" if NEEDS_GUARD.match(path) else path


def valid_text(text: str) -> str:
    """Bytes of a file name that are not UTF-8 are spelled `\\xe9`, so that the table is."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def is_data(cells: list[str], delimiter: str) -> bool:
    """Whether a row of stripped cells is neither empty, a comment nor a total."""
    first = " ".join(cells) if delimiter == " " else next(filter(None, cells), "")
    return bool(first) and not _COMMENT.match(cells[0]) and not _IS_TOTAL.match(first)


def unguarded(text: str) -> str:
    return text[1:] if text[:1] == "'" and NEEDS_GUARD.match(text) else text


def split_line(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line.strip("\r\n ")], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []
    return [text.strip() for text in cells]


def _likeliest_delimiter(lines: list[str]) -> str:
    data = [line for line in lines if is_data(line.split(), " ")]
    split_lines = {d: sum(len(split_line(line, d)) > 1 for line in data) for d in _DELIMITERS}
    usual = (d for d in _DELIMITERS if 2 * split_lines[d] > len(data))
    return next(usual, max(_DELIMITERS, key=split_lines.__getitem__))


def _rows(
    path: str, lines: Iterable[str], delimiter: str, above: int, header: list[str]
) -> Iterator[Row]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = above + 1
    try:
        for raw in reader:
            cells = list(map(str.strip, raw))
            if is_data(cells, delimiter) and cells != header:
                if "'" in "".join(cells):
                    cells = list(map(unguarded, cells))
                yield Row(line, cells, () if raw == cells else raw)
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise TableError(f"{path}, line {line}: {error}; is a quote left open?") from None
