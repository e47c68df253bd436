"""Bringing one table, CSV or Parquet, into the engine's table `folds`."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import duckdb

from psrvet.errors import TableError, cannot_read
from psrvet.files.locations import exists
from psrvet.tables.columns import PARQUET_MAGIC, Column, Type
from psrvet.tables.delimited import Row, Table, cell, csv_writer, read_table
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


def opened(
    engine: Engine, path: str, source: int, is_header: Callable[[list[str]], bool] | None = None
) -> Opened:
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
) -> None:
    """`positions` says where in the file each column of `folds` is, and `types` gives its type."""
    table = file.table
    engine.parquet = table.path if file.is_parquet else ""

    def insertion(rows: str, places: Mapping[str, int]) -> str:
        names = ", ".join(f'"{name}"' for name in places)
        values = ", ".join(_value(name, types[name], f"c{at}") for name, at in places.items())
        return f"INSERT INTO folds (source, {names}) SELECT {source}, {values} FROM {rows}"

    numbers = {at for name, at in positions.items() if types[name] == "DOUBLE"}
    in_file = {
        f"c{at}": "DOUBLE" if at in numbers else "VARCHAR" for at in range(len(table.header))
    }
    if file.is_parquet:
        rows = f"{_parquet_rows(file.link)} AS t({', '.join(in_file)})"
        engine.sql.execute(insertion(rows, positions))
        return
    odd_rows = _ODD_ROW.format('"path"' if "path" in positions else f'"{next(iter(positions))}"')
    for decimal in {",": ".", " ": ""}.get(table.delimiter, ".,"):
        engine.sql.begin()
        try:
            rows = read_csv(file.link, in_file, table.delimiter, decimal)
            engine.sql.execute(insertion(rows, positions))
            if engine.sql.execute(odd_rows, [source]).fetchall() == [(0,)]:
                engine.sql.commit()
                return
        except (duckdb.InvalidInputException, duckdb.DataError, duckdb.NotSupportedError):
            pass
        engine.sql.rollback()

    # Titles, comments, padding and mistakes are left to the slower reader, which can name a line.
    clean = engine.folder / "clean.csv"
    with writing_scratch(), clean.open("w", encoding="utf-8", newline="") as text:
        csv_writer(text).writerow(positions)
        csv_writer(text).writerows(_clean_rows(table, positions, numbers))
    in_clean = {f"c{at}": in_file[f"c{was}"] for at, was in enumerate(positions.values())}
    rows = read_csv(clean, in_clean, extra=", parallel=false")
    engine.sql.execute(insertion(rows, {name: at for at, name in enumerate(positions)}))
    clean.unlink()


def view(
    engine: Engine, file: Opened, positions: Mapping[str, int], types: Mapping[str, str]
) -> None:
    """Make `folds` stand for one Parquet file, whose columns are as quick to read as a copy's."""
    cells = {name: f"#{positions[name] + 1}" if name in positions else "NULL" for name in types}
    values = ", ".join(f'{_value(name, types[name], c)} AS "{name}"' for name, c in cells.items())
    engine.sql.execute("DROP TABLE folds")
    engine.sql.execute(
        f"CREATE VIEW folds AS SELECT 0 AS source, {values} FROM {_parquet_rows(file.link)}"
    )


def _value(name: str, sql: str, cell: str) -> str:
    if sql == "DOUBLE":
        return f"if(isfinite({cell}::DOUBLE), {cell}::DOUBLE, NULL)"
    text = f"{cell}::VARCHAR"
    if sql == "BOOLEAN":
        return f"lower(trim({text})) IN ('1', '1.0', 'true', 'yes')"
    if name == "fingerprint":
        # A spreadsheet takes a few for numbers, and writes 1.23457E+15.
        return f"nullif(if(contains({text}, '+'), '', {text}), '')"
    return f"nullif({text}, '')"


def _parquet_rows(link: Path) -> str:
    return f"read_parquet({literal(link)}, hive_partitioning=false)"


def _clean_rows(table: Table, positions: Mapping[str, int], numbers: set[int]) -> Iterator[list]:
    beside = Path(table.path).absolute().parent
    for row in table.rows:
        row = row._replace(cells=["" if text.upper() in _NO_VALUE else text for text in row.cells])
        cells = {
            name: table.number(row, at) if at in numbers else cell(row, at)
            for name, at in positions.items()
        }
        if row.raw and "path" in positions:
            cells |= _with_their_spaces(row, positions, beside)
        yield list(cells.values())


def _with_their_spaces(row: Row, positions: Mapping[str, int], beside: Path) -> dict[str, str]:
    """A name may end in a space. Where the score does too it is padding, unless the file has it."""
    path, base, score = (
        row.unstripped(positions.get(name), cell(row, positions.get(name)))
        for name in ("path", "base", "score")
    )
    if score != score.rstrip():
        base = base if base != base.rstrip() and exists(base) else base.rstrip()
        if not any(exists(os.fspath(Path(root, path))) for root in (base, beside)):
            path = path.rstrip()
    return {"path": path, "base": base} if "base" in positions else {"path": path}
