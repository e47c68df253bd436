"""Bringing tables, CSV or Parquet, into the engine's table `folds`."""

import csv
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

from psrvet.errors import TableError, cannot_read
from psrvet.output import head
from psrvet.tables.cells import valid_text
from psrvet.tables.columns import PARQUET_MAGIC, Column
from psrvet.tables.delimited import NEEDS_GUARD, Table, cell, read_table
from psrvet.tables.engine import BAD_INPUT, Engine, literal, read_csv, writing_scratch

_PARQUET = "read_parquet({}, hive_partitioning=false)"
_NO_VALUE = ("NA", "N/A", "#N/A")
"""How R and spreadsheets write an empty cell."""
_NUMBER = "if(isfinite({0}::DOUBLE), {0}::DOUBLE, NULL)"
_TEXT = "nullif(nullif({0}::VARCHAR, ''), 'NA')"
_VALUES = {
    "number": _NUMBER,
    "integer": _NUMBER,
    "flag": "coalesce(try_cast({0} AS DOUBLE) > 0, try_cast(trim({0}::VARCHAR) AS BOOLEAN))",
    "group": "try_cast({0} AS UINTEGER)::BIGINT",
    "frame": f"lower(trim({_TEXT}))",
    "base": f"coalesce({_TEXT}, [{{folders}}][file_index::INTEGER + 1])",
    # A spreadsheet takes a few for numbers, and writes 1.23457E+15.
    "fingerprint": f"if(contains({{0}}::VARCHAR, '+'), NULL, {_TEXT})",
}
"""What is kept of a cell, by its column's name or else its type."""
# Such a path may be a comment, a total or padded, which the engine would take for a fold.
_ODD_PATH = literal(rf"^$|^{NEEDS_GUARD.pattern}|\s$")


class Opened(NamedTuple):
    table: Table
    """Its name for messages, and its header. Parquet has no delimiter, and gives no rows."""
    link: Path
    """The file under a plain name, which the engine cannot take for a pattern or an address."""
    source: int
    """Its place among the tables."""

    @property
    def folder(self) -> str:
        return os.path.normpath(Path(self.table.path).absolute().parent)


def opened(engine: Engine, path: str, source: int, is_header: Callable[[list], bool]) -> Opened:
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
    if head(link, 4) == PARQUET_MAGIC:
        engine.parquet = path
        header = engine.sql.sql(f"FROM {_PARQUET.format(literal(link))}").columns
        return Opened(Table(path, "", header, iter(())), link, source)
    return Opened(read_table(path, is_header, link), link, source)


def load(
    engine: Engine,
    files: Sequence[Opened],
    columns: Mapping[str, Column],
    positions_in: Callable[[Table], dict[str, int]],
) -> None:
    """Make `folds`, with these columns and with the `source` of each row."""
    nothing = _selection(files, columns, {})
    engine.sql.execute(f"CREATE TABLE folds AS {nothing} FROM (SELECT 0 AS file_index) LIMIT 0")
    # Many small text files are read far faster in one statement.
    for _, group in groupby(files, lambda it: (it.table.delimiter or it.source, it.table.header)):
        alike = list(group)
        table, positions = alike[0].table, positions_in(alike[0].table)
        engine.parquet = "" if table.delimiter else table.path
        if table.delimiter:
            _load_text(engine, alike, columns, positions)
            continue
        cells = ", ".join(f"c{at}" for at in range(len(table.header)))
        values = _selection(alike, columns, positions)
        rows = f"FROM {_PARQUET.format(literal(alike[0].link))} AS t({cells})"
        if len(files) == 1:  # It is as quick to read in place as its copy would be.
            view = f"{values}, file_row_number AS rowid {rows}"
            engine.sql.execute(f"DROP TABLE folds; CREATE VIEW folds AS {view}")
        else:
            engine.sql.execute(f"INSERT INTO folds {values} {rows}")
            engine.parquet = ""


def _load_text(
    engine: Engine, files: list[Opened], columns: Mapping[str, Column], positions: dict[str, int]
) -> None:
    table, links = files[0].table, [file.link for file in files]
    numbers = {at for name, at in positions.items() if columns[name].type in ("number", "integer")}
    types = {f"c{at}": "DOUBLE" if at in numbers else "VARCHAR" for at in range(len(table.header))}
    insert = f"INSERT INTO folds {_selection(files, columns, positions)} FROM"
    path = f"coalesce(c{positions.get('path', min(positions.values()))}::VARCHAR, '')"
    none_odd = f"WHERE if(regexp_matches({path}, {_ODD_PATH}), error('odd'), true)"
    for decimal in {",": ".", " ": ""}.get(table.delimiter, ".,"):
        with suppress(*BAD_INPUT):
            dialect = f"delim='{table.delimiter}', decimal_separator='{decimal}'"
            engine.sql.execute(f"{insert} {read_csv(links, types, dialect)} {none_odd}")
            return
    if len(files) > 1:
        for file in files:
            _load_text(engine, [file], columns, positions)
        return
    # Titles, comments, padding and mistakes are left to the slower reader, which can name a line.
    clean = engine.folder / "clean.csv"
    with writing_scratch(), clean.open("w", encoding="utf-8", newline="") as text:
        csv.writer(text).writerows(chain([types], _clean_rows(table, positions, numbers)))
    engine.sql.execute(f"{insert} {read_csv([clean], types, 'parallel=false')}")


def _selection(files: Sequence[Opened], columns: Mapping[str, Column], at: dict[str, int]) -> str:
    folders = ", ".join(literal(valid_text(file.folder)) for file in files)
    values = [f"{files[0].source} + file_index::INTEGER AS source"]
    for name, column in columns.items():
        value = _VALUES.get(name, _VALUES.get(column.type, _TEXT))
        cell = f"c{at[name]}" if name in at else "NULL"
        values.append(value.format(cell, folders=folders) + f' AS "{name}"')
    return f"SELECT {', '.join(values)}"


def _clean_rows(table: Table, positions: Mapping[str, int], numbers: set[int]) -> Iterator[list]:
    columns = range(len(table.header))
    of_files = [at for name, at in positions.items() if name in ("path", "base")]
    for row in table.rows:
        row = row._replace(cells=["" if text.upper() in _NO_VALUE else text for text in row.cells])
        cells = [table.number(row, at) if at in numbers else cell(row, at) for at in columns]
        # A name may end in a space. Where the score does too, the cells are padded.
        if not row.unstripped(positions.get("score"), ""):
            for at in of_files:
                cells[at] = row.unstripped(at, cell(row, at))
        yield cells
