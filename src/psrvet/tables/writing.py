"""Any declared table as CSV or Parquet, and how a file that we wrote is known again."""

import io
import os
import re
import shutil
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from psrvet.formats.delimited import as_path, as_text, valid_text
from psrvet.output import Kind, PathLike, checksum_file, head, remember, replacing, writing_text
from psrvet.tables.columns import ADDED, PARQUET_MAGIC, Column, Columnar

_ROWS_PER_WRITE = 10_000
_COLUMNS_OF_FIRST_RELEASE = 15
_NUMBER_CELL, TEXT_CELL = r"[-+.0-9einf]*+", r'(?:(?:"[^"]*+")++|[^,"\r\n]*+)'
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
_PARQUET_TYPES = {"number": "DOUBLE", "integer": "INTEGER", "flag": "INTEGER"}


def save(pages: Iterable[Columnar], path: PathLike) -> None:
    """Write Parquet if the name says so, and otherwise CSV. There must be a page at least."""
    if os.fspath(path).lower().endswith((".parquet", ".pq")):
        _write_parquet(pages, path)
    else:
        with writing_text(path) as file:
            write_pages(pages, file)
    remember(path)


def write_pages(pages: Iterable[Columnar], file: TextIO) -> None:
    """Write CSV, of a table that comes in one page or more."""
    for count, page in enumerate(pages):
        columns = _columns_of(page)
        if not count:
            file.write(csv_line(map(as_text, columns)))
        values = {name: page.written(name) for name in columns}
        for start in range(0, len(page), _ROWS_PER_WRITE):
            rows = slice(start, start + _ROWS_PER_WRITE)
            cells = [_cells(column, values[name][rows]) for name, column in columns.items()]
            file.write("\n".join(map(",".join, zip(*cells, strict=True))) + "\n")


def csv_text(table: Columnar) -> str:
    write_pages([table], text := io.StringIO())
    return text.getvalue()


def table_kind(table: type[Columnar], name: str) -> Kind:
    return Kind(name, partial(is_as_written, table))


def is_as_written(table: type[Columnar], path: Path) -> bool:
    """Whether a file is this table with a checksum or, as 0.2.0 kept none, with fewer columns.

    Such an earlier table must have nothing in it that its release could not have written.
    """
    if is_parquet := head(path, 4) == PARQUET_MAGIC:
        from psrvet.tables.engine import running
        from psrvet.tables.loading import opened

        with running() as engine:
            header = opened(engine, os.fspath(path), 0, any).table.header
    else:
        header = head(path).decode(errors="replace").partition("\n")[0].split(",")
    if header != list(table.columns)[: max(len(header), _COLUMNS_OF_FIRST_RELEASE)]:
        return False
    if len(header) == len(table.columns):
        return checksum_file(path).exists()
    cells = (TEXT_CELL if table.columns[name].is_text else _NUMBER_CELL for name in header)
    return is_parquet or has_form(path, rf".*\n(?:{','.join(cells)}\n)*+")


def has_form(path: Path, pattern: str) -> bool:
    with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
        return bool(re.fullmatch(pattern.encode(), content))


def each_distinct(change: Callable[[Any], str], cells: Sequence[Any]) -> list[str]:
    """`change` is called once for each value, and equal cells share one string."""
    changed = {cell: change(cell) for cell in set(cells)}
    return list(map(changed.__getitem__, cells))


def number_cells(values: np.ndarray, spec: str) -> list[str]:
    """By a `spec` such as `.2f` or `.7g`. NaN is an empty cell."""
    distinct, which = np.unique(values, return_inverse=True)
    texts = (f"%{spec}\n" * len(distinct) % tuple(distinct.tolist())).replace("nan", "")
    return np.array(texts.split("\n"), object)[which].tolist()


@np.errstate(all="ignore")
def rounded(values: np.ndarray, spec: str) -> np.ndarray:
    """As they are read back from those cells. What is not finite becomes NaN."""
    decimals: Any = int(spec[1:-1])
    if spec.endswith("g"):
        decimals -= 1 + np.floor(np.log10(np.abs(values) + (values == 0)))
    scale = 10.0 ** np.minimum(decimals, 300)
    return np.where(np.isfinite(values), np.rint(values * scale) / scale + 0.0, np.nan)


def path_cell(path: str) -> str:
    return valid_text(as_path(path))


def quoted(cells: list[str]) -> list[str]:
    if not _NEEDS_QUOTES.search("".join(cells)):
        return cells
    return ['"' + c.replace('"', '""') + '"' if _NEEDS_QUOTES.search(c) else c for c in cells]


def csv_line(cells: Iterable[str]) -> str:
    return ",".join(quoted(list(cells))) + "\n"


def _columns_of(table: Columnar) -> dict[str, Column]:
    return table.columns | dict.fromkeys(table.added, ADDED)


def _cells(column: Column, values: Any) -> list[str]:
    if column.type == "path":
        return quoted(list(map(path_cell, values)))
    if column.type == "text":
        return quoted(each_distinct(lambda text: as_text(valid_text(text)), values))
    if column.type == "integer":
        values = np.where(values == column.blank, np.nan, values)
    return number_cells(np.asarray(values, float), column.spec)


def _write_parquet(pages: Iterable[Columnar], path: PathLike) -> None:
    """By way of CSV, so that both kinds of file hold the same values."""
    from psrvet.tables.engine import literal, read_csv, running

    first = next(pages := iter(pages))
    types = {name: _PARQUET_TYPES.get(c.type, "VARCHAR") for name, c in _columns_of(first).items()}
    with running() as engine:
        text, parquet = engine.folder / "out.csv", engine.folder / "out.parquet"
        with text.open("w", encoding="utf-8", newline="") as file:
            write_pages(chain([first], pages), file)
        engine.sql.execute(
            f"COPY (FROM {read_csv([text], types)}) TO {literal(parquet)} "
            "(FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 50000)"
        )
        text.unlink()
        with replacing(path) as scratch, parquet.open("rb") as source, scratch.open("wb") as copy:
            shutil.copyfileobj(source, copy)
