"""Delimited text as people and spreadsheets save it, and text that stays text in a spreadsheet."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from psrvet.errors import TableError, cannot_read

# In order of trust: commas also stand in decimals, and spaces in names.
_DELIMITERS = ("\t", ";", "|", ",", " ")
_LINES_TO_INSPECT = 100
_MAX_LINE_CHARACTERS = 1 << 20

# Such as "Total", "TOTAL: 12" or "Grand total (12 rows)", but no file's name.
_TOTAL = r"(?i:(?:(?:grand|sub)[ -]?)?totals?|sum|average|mean)(?:[\s:=(](?:[\w\s,%():=]|\.\d)*)?$"
# A leading "#" would turn the row into a comment, and "Total" into a summary.
_NEEDS_GUARD = re.compile(rf"'*(?:[=+\-@#\s]|{_TOTAL})")
# A spreadsheet's error, such as #N/A or #DIV/0!, is a cell and not a comment.
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")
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

    @property
    def names(self) -> list[str]:
        """The header, spelled as by `column_name`."""
        return [column_name(cell) for cell in self.header]

    def column(self, *spellings: str) -> int | None:
        """Position of the first of these names that the header has."""
        names = self.names
        for name in spellings:
            if names.count(name) > 1:
                raise TableError(f"{self.path}: two columns are named {name!r}; remove one")
            if name in names:
                return names.index(name)
        return None

    def error(self, row: Row, cause: str) -> TableError:
        return TableError(f"{self.path}, line {row.line}: {cause}")

    def number(self, row: Row, column: int) -> float:
        """A cell's value, with a decimal point or comma. NaN for an empty or absent cell."""
        text = cell(row, column)
        try:
            return float(text or "nan")
        except ValueError:
            pass
        if self.delimiter == "," and _THOUSANDS.fullmatch(text):
            raise self.error(row, f"{text!r} is ambiguous; write it without the comma")
        try:
            return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            raise self.error(row, f"{text[:40]!r} is not a number") from None


def read_table(
    path: str | os.PathLike[str],
    is_header: Callable[[list[str]], bool] | None = None,
    content: bytes | None = None,
    *,
    name: str = "",
) -> Table:
    """Open a table separated by commas, semicolons, tabs, bars or spaces.

    The header is the first row whose names (spelled as by `column_name`) `is_header` accepts;
    whatever stands above it is a title. If there is none, every row is data. Given the
    file's `content`, `path` is not opened. Errors call the file by its `name`, or else its path.
    """
    lines = text_lines(path, content, name)
    path = name or os.fspath(path)
    head = list(islice(lines, _LINES_TO_INSPECT))
    if is_header is not None:
        for above, line in enumerate(head):
            splits = [(split_line(line, delimiter), delimiter) for delimiter in _DELIMITERS]
            headers = [(c, d) for c, d in splits if is_header(list(map(column_name, c)))]
            if headers:
                header, delimiter = headers[0]
                body = chain(head[above + 1 :], lines)
                return Table(
                    path, delimiter, header, _rows(path, body, delimiter, above + 1, header)
                )
    delimiter = _likeliest_delimiter(head)
    return Table(path, delimiter, [], _rows(path, chain(head, lines), delimiter, 0, []))


def text_lines(
    path: str | os.PathLike[str], content: bytes | None = None, name: str = ""
) -> Iterator[str]:
    """The lines of a UTF-8 file, however they end."""
    name = name or os.fspath(path)
    try:
        with (
            Path(path).open("rb") if content is None else io.BytesIO(content) as stream,
            io.TextIOWrapper(stream, encoding="utf-8-sig", newline="") as file,
        ):
            while line := file.readline(_MAX_LINE_CHARACTERS):
                if "\0" in line or len(line) == _MAX_LINE_CHARACTERS:
                    raise TableError(f"{name}: not a text table; save it as CSV UTF-8")
                yield line
    except UnicodeDecodeError:
        raise TableError(f"{name}: not UTF-8 text; save it as CSV UTF-8") from None
    except OSError as error:
        raise TableError(f"{name}: {cannot_read(error)}") from None


def column_name(text: str) -> str:
    """One spelling of a name or a word: ` File Name ` and `#file-name` are both `file_name`."""
    return re.sub(r"[\W_]+", "_", text.casefold()).strip("_")


def cell(row: Row, column: int | None) -> str:
    """The text in a column; empty if the table lacks the column or the row stops short of it."""
    return row.cells[column] if column is not None and column < len(row.cells) else ""


def as_text(text: str) -> str:
    """Guard a text cell, so that no spreadsheet runs it as a formula. `read_table` undoes this."""
    return f"'{text}" if _NEEDS_GUARD.match(text) and not _NEGATIVE.fullmatch(text) else text


def as_path(path: str) -> str:
    """Unlike a quote mark, `./` stops a formula and leaves a path that any program can open."""
    return f"./{path}" if _NEEDS_GUARD.match(path) else path


def is_data(cells: list[str], delimiter: str) -> bool:
    """Whether a row of stripped cells is neither empty, a comment nor a total."""
    first = " ".join(cells) if delimiter == " " else next(filter(None, cells), "")
    return bool(first) and not _COMMENT.match(cells[0]) and not _IS_TOTAL.match(first)


def unguarded(text: str) -> str:
    return text[1:] if text[:1] == "'" and _NEEDS_GUARD.match(text) else text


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


def csv_writer(file: TextIO) -> Any:
    # The writer quotes only the line endings that it is told of, and a name may hold either.
    return csv.writer(_UnixLines(file), lineterminator="\r\n")


class _UnixLines:
    def __init__(self, file: TextIO) -> None:
        self._file = file

    def write(self, row: str) -> None:
        self._file.write(row[:-2] + "\n")
