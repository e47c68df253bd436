"""Bringing one table, CSV or Parquet, into the engine's table `folds`."""

import csv
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import duckdb

from psrvet.errors import TableError, cannot_read
from psrvet.tables.columns import PARQUET_MAGIC, Column, Type
from psrvet.tables.delimited import Table, cell, read_table
from psrvet.tables.engine import Engine, literal, read_csv, writing_scratch

_NO_VALUE = ("NA", "N/A", "#N/A")
"""How R and spreadsheets write an empty cell."""
# Rows that the engine reads without complaint, but that may not mean what it took them for.
_ODD_ROW = r"""
    SELECT count(*) FROM folds WHERE source = ? AND ({0} IS NULL OR regexp_matches({0}::VARCHAR,
    '(?i)^[#''\s]|\s$|^(grand|sub|total|sum|average|mean)([^/.]|\.\d)*$'))
"""


class Opened(NamedTuple):
    table: Table
    """Its name for messages and its header; and its rows, if it is text."""
    link: Path
    """The file under a plain name, which the engine cannot take for a pattern or an address."""
    is_parquet: bool = False


def sql_type(column: Column) -> str:
    return "VARCHAR" if column.is_text else "BOOLEAN" if column.type == Type.FLAG else "DOUBLE"


def opened(engine: Engine, path: str, source: int, is_header: Callable[[list], bool]) -> Opened:
    """`source` numbers the table."""
    link = engine.folder / f"table{source}"
    try:
        stream = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise TableError(f"{path}: {cannot_read(error)}") from None
    with stream, writing_scratch():
        if Path(path).is_file():
            link.symlink_to(Path(path).resolve())
        else:
            with link.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
    with link.open("rb") as file:
        if file.read(4) != PARQUET_MAGIC:
            return Opened(read_table(link, is_header, name=path), link)
    engine.parquet = path
    described = engine.sql.execute(f"DESCRIBE FROM {_parquet_rows(link)}").fetchall()
    return Opened(Table(path, ",", [column[0] for column in described], iter(())), link, True)


def load(
    engine: Engine,
    file: Opened,
    source: int,
    positions: Mapping[str, int],
    types: Mapping[str, str],
    *,
    alone: bool,
) -> None:
    """`types` are the columns of `folds`, and `positions` says where the file has them."""
    table = file.table
    cells = {name: f"c{positions[name]}" if name in positions else "NULL" for name in types}
    values = ", ".join(f'{_value(name, types[name], at)} AS "{name}"' for name, at in cells.items())
    selection = f"SELECT {source} AS source, {values} FROM"
    numbers = {at for name, at in positions.items() if types[name] == "DOUBLE"}
    in_file = {
        f"c{at}": "DOUBLE" if at in numbers else "VARCHAR" for at in range(len(table.header))
    }
    engine.parquet = table.path if file.is_parquet else ""
    if file.is_parquet:
        # One file is as quick to read in place as its copy would be.
        action = "DROP TABLE folds; CREATE VIEW folds AS" if alone else "INSERT INTO folds"
        rows = f"{_parquet_rows(file.link)} AS t({', '.join(in_file)})"
        engine.sql.execute(f"{action} {selection} {rows}")
        return

    odd_rows = _ODD_ROW.format('"path"' if "path" in positions else f'"{next(iter(positions))}"')
    for decimal in {",": ".", " ": ""}.get(table.delimiter, ".,"):
        engine.sql.begin()
        with suppress(duckdb.InvalidInputException, duckdb.DataError, duckdb.NotSupportedError):
            rows = read_csv(file.link, in_file, table.delimiter, decimal)
            engine.sql.execute(f"INSERT INTO folds {selection} {rows}")
            if engine.sql.execute(odd_rows, [source]).fetchall() == [(0,)]:
                engine.sql.commit()
                return
        engine.sql.rollback()

    # Titles, comments, padding and mistakes are left to the slower reader, which can name a line.
    clean = engine.folder / "clean.csv"
    with writing_scratch(), clean.open("w", encoding="utf-8", newline="") as text:
        csv.writer(text).writerows(chain([in_file], _clean_rows(table, positions, numbers)))
    rows = read_csv(clean, in_file, extra=", parallel=false")
    engine.sql.execute(f"INSERT INTO folds {selection} {rows}")


def _value(name: str, sql: str, cell: str) -> str:
    if sql == "DOUBLE":
        return f"if(isfinite({cell}::DOUBLE), {cell}::DOUBLE, NULL)"
    text = f"{cell}::VARCHAR"
    if sql == "BOOLEAN":
        return f"lower(trim({text})) IN ('1', '1.0', 'true', 'yes')"
    if name == "fingerprint":
        # A spreadsheet takes a few for numbers, and writes 1.23457E+15.
        return f"nullif(if(contains({text}, '+'), '', {text}), '')"
    return f"nullif(nullif({text}, ''), 'NA')"  # R's empty cell must not name a known pulsar.


def _parquet_rows(link: Path) -> str:
    return f"read_parquet({literal(link)}, hive_partitioning=false)"


def _clean_rows(table: Table, positions: Mapping[str, int], numbers: set[int]) -> Iterator[list]:
    columns = range(len(table.header))
    of_files = [at for name, at in positions.items() if name in ("path", "base")]
    for row in table.rows:
        row = row._replace(cells=["" if text.upper() in _NO_VALUE else text for text in row.cells])
        cells = [table.number(row, at) if at in numbers else cell(row, at) for at in columns]
        # A name may end in a space. Where the score does too, the cells are padded.
        if row.raw and not row.unstripped(positions.get("score"), ""):
            for at in of_files:
                cells[at] = row.unstripped(at, cell(row, at))
        yield cells
