"""Any declared table as CSV or Parquet, and how a file that we wrote is known again."""

import io
import os
import re
import shutil
from collections.abc import Iterable
from contextlib import nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from psrvet.output import Kind, PathLike, head, remember, replacing, writing_text
from psrvet.tables.cells import csv_line, text_cells
from psrvet.tables.columns import PARQUET_MAGIC, Columnar

if TYPE_CHECKING:
    from psrvet.tables.engine import Engine

_ROWS_PER_WRITE = 10_000
_NUMBER_CELL, _TEXT_CELL = rb"[-+.0-9einf]*+", rb'(?:(?:"[^"]*+")++|[^,"\r\n]*+)'


def save(pages: Iterable[Columnar], path: PathLike, engine: "Engine | None" = None) -> None:
    """Write Parquet if the name says so, and otherwise CSV. There must be a page at least."""
    first = next(pages := iter(pages))
    pages = chain([first], pages)
    if os.fspath(path).lower().endswith((".parquet", ".pq")):
        types = {name: column.parquet_type for name, column in first.layout.items()}
        _write_parquet(pages, types, path, engine)
    else:
        with writing_text(path) as file:
            write_pages(pages, file)
    remember(path)


def write_pages(pages: Iterable[Columnar], file: TextIO) -> None:
    """Write CSV, of a table that comes in one page or more."""
    for count, page in enumerate(pages):
        layout = page.layout
        if not count:
            file.write(csv_line(text_cells(list(layout))))
        for start in range(0, len(page), _ROWS_PER_WRITE):
            rows = slice(start, start + _ROWS_PER_WRITE)
            cells = [column.cells(page.written(name, rows)) for name, column in layout.items()]
            file.write("\n".join(map(",".join, zip(*cells, strict=True))) + "\n")


def csv_text(table: Columnar) -> str:
    write_pages([table], text := io.StringIO())
    return text.getvalue()


def table_kind(table: type[Columnar], name: str) -> Kind:
    return Kind(name, partial(is_as_written, table))


def is_as_written(table: type[Columnar], path: Path) -> bool:
    """Whether a file has only this table's columns, and rows as some release wrote them."""
    if head(path, 4) == PARQUET_MAGIC:
        from psrvet.tables.engine import running
        from psrvet.tables.loading import opened

        with running() as engine:
            return _has_own_columns(table, opened(engine, os.fspath(path), 0, any).table.header)
    with path.open("rb") as file:
        header = file.readline(1 << 16).decode(errors="replace").removesuffix("\n").split(",")
        if not _has_own_columns(table, header):
            return False
        cells = (_TEXT_CELL if table.columns[name].is_text else _NUMBER_CELL for name in header)
        row = re.compile(b",".join(cells) + b"\n")
        for line in file:
            while line.count(b'"') % 2 and (more := file.readline()):
                line += more
            if not row.fullmatch(line):
                return False
    return True


def _has_own_columns(table: type[Columnar], header: list[str]) -> bool:
    """Every release has kept the first 15 in their places."""
    return header[:15] == list(table.columns)[:15] and set(header) <= set(table.columns)


def _write_parquet(
    pages: Iterable[Columnar], types: dict[str, str], path: PathLike, engine: "Engine | None"
) -> None:
    """By way of CSV, so that both kinds of file hold the same values."""
    from psrvet.tables.engine import literal, read_csv, running, writing_scratch

    with nullcontext(engine) if engine else running() as engine:
        text, parquet = engine.folder / "out.csv", engine.folder / "out.parquet"
        with writing_scratch(), text.open("w", encoding="utf-8", newline="") as file:
            write_pages(pages, file)
        engine.sql.execute(
            f"COPY (FROM {read_csv(text, types)}) TO {literal(parquet)} "
            "(FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 50000)"
        )
        text.unlink()
        with replacing(path) as scratch, parquet.open("rb") as source, scratch.open("wb") as copy:
            shutil.copyfileobj(source, copy)
