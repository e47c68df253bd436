"""Bringing tables, CSV or Parquet, into the engine's table `folds`."""

import csv
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

from psrvet.errors import TableError, cannot_read
from psrvet.formats.delimited import NEEDS_GUARD, Table, cell, read_table, unguarded, valid_text
from psrvet.output import head
from psrvet.tables.columns import ADDED, PARQUET_MAGIC, Column, Columnar
from psrvet.tables.engine import BAD_INPUT, Engine, literal, read_csv

_PARQUET = "FROM read_parquet({}, hive_partitioning=false)"
_NO_VALUE = ("NA", "N/A", "#N/A")
"""How R and spreadsheets write an empty cell."""
_NUMBER = "if(isfinite({0}::DOUBLE), {0}::DOUBLE, NULL)"
_TEXT = "nullif(nullif({0}::VARCHAR, ''), 'NA')"
_VALUES = {
    "number": _NUMBER,
    "integer": _NUMBER,
    "flag": "coalesce(try_cast({0} AS DOUBLE) > 0, try_cast(trim({0}::VARCHAR) AS BOOLEAN))",
    "group": "try_cast({0} AS UINTEGER)::BIGINT",
    "frame": "CASE WHEN {0}::VARCHAR ILIKE '%topo%' THEN 'topocentric' "
    "WHEN {0}::VARCHAR ILIKE '%bary%' THEN 'barycentric' END",
    "base": f"coalesce({_TEXT}, [{{folders}}][file_index::INTEGER + 1])",
    # A spreadsheet takes a few for numbers, and writes 1.23457E+15.
    "fingerprint": f"if(contains({{0}}::VARCHAR, '+'), NULL, {_TEXT})",
}
"""What is kept of a cell, by its column's name or else its type."""
# A comment, a total or a padded row would be taken for a fold.
_ODD_START = f"^{NEEDS_GUARD.pattern}"
_NONE_ODD = "WHERE if(NOT regexp_matches({0}, {1}) AND NOT suffix({0}, ' '), true, error('odd'))"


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
    with stream:
        if Path(path).is_file():
            link.symlink_to(Path(path).resolve())
        else:
            with link.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
    if head(link, 4) == PARQUET_MAGIC:
        engine.parquet = path
        header = engine.sql.sql(_PARQUET.format(literal(link))).columns
        return Opened(Table(path, "", header, iter(())), link, source)
    return Opened(read_table(path, is_header, link), link, source)


def load(engine: Engine, files: list[Opened], kind: type[Columnar], added: bool) -> dict[str, str]:
    """Make `folds`, with each row's `source`. Returns its `added` columns' names, by heading."""
    headings: dict[str, str] = {}
    layouts = [(file.table.delimiter, _names(file.table, kind, headings)) for file in files]
    columns = kind.declared | dict.fromkeys(headings.values() if added else (), ADDED)
    nothing = f"{_selection(files, columns, [])} FROM (SELECT 0 AS file_index) LIMIT 0"
    engine.sql.execute(f"CREATE TABLE folds AS {nothing}")
    # Many small text files are read far faster in one statement.
    for (delimiter, names), alike in groupby(files, lambda file: layouts[file.source]):
        if delimiter:
            engine.parquet = ""
            _load_text(engine, list(alike), columns, names)
            continue
        for file in alike:
            engine.parquet, values = file.table.path, _selection([file], columns, names)
            rows = f"{_PARQUET.format(literal(file.link))} AS t({', '.join(map(literal, names))})"
            if len(files) == 1:  # It is as quick to read in place as its copy would be.
                view = f"{values}, file_row_number AS rowid {rows}"
                engine.sql.execute(f"DROP TABLE folds; CREATE VIEW folds AS {view}")
            else:
                engine.sql.execute(f"INSERT INTO folds {values} {rows}")
                engine.parquet = ""
    return headings if added else {}


def _names(table: Table, kind: type[Columnar], headings: dict[str, str]) -> list[str]:
    """Its columns as `folds` would name them. The user's own are entered in `headings`."""
    names = []
    for at, (heading, name) in enumerate(zip(table.header, table.names, strict=True)):
        if name in kind.columns:
            table.column(name)  # Refuses two columns of one name.
        elif at == 0 and name in ("", "unnamed_0"):
            name = "index_of_pandas"
        else:
            if not heading or heading in table.header[:at]:
                heading = f"{heading or 'column'}_{at + 1}"
            name = headings.setdefault(unguarded(heading), f"added{len(headings)}")
        names.append(name)
    return names


def _selection(files: list[Opened], columns: Mapping[str, Column], names: list[str]) -> str:
    folders = ", ".join(literal(valid_text(file.folder)) for file in files)
    values = [f"{files[0].source} + file_index::INTEGER AS source"]
    for name, column in columns.items():
        value = _VALUES.get(name, _VALUES.get(column.type, _TEXT))
        cell = next((f't."{each}"' for each in (name, column.otherwise) if each in names), "NULL")
        values.append(value.format(cell, folders=folders) + f' AS "{name}"')
    return f"SELECT {', '.join(values)}"


def _load_text(
    engine: Engine, files: list[Opened], columns: Mapping[str, Column], names: list[str]
) -> None:
    table, links = files[0].table, [file.link for file in files]
    numbers = {name for name, column in columns.items() if column.type in ("number", "integer")}
    types = {name: "DOUBLE" if name in numbers else "VARCHAR" for name in names}
    insert = f"INSERT INTO folds {_selection(files, columns, names)} FROM"
    none_odd = _NONE_ODD.format("t.path" if "path" in names else "#1::VARCHAR", literal(_ODD_START))
    for decimal in {",": ".", " ": ""}.get(table.delimiter, ".,"):
        with suppress(*BAD_INPUT):
            dialect = f"delim='{table.delimiter}', decimal_separator='{decimal}'"
            engine.sql.execute(f"{insert} {read_csv(links, types, dialect)} {none_odd}")
            return
    if len(files) > 1:
        for file in files:
            _load_text(engine, [file], columns, names)
        return
    # Titles, comments, padding and mistakes are left to the slower reader, which can name a line.
    with (clean := engine.folder / "clean.csv").open("w", encoding="utf-8", newline="") as text:
        csv.writer(text).writerows(chain([names], _clean_rows(table, types)))
    engine.sql.execute(f"{insert} {read_csv([clean], types, 'parallel=false')}")


def _clean_rows(table: Table, types: Mapping[str, str]) -> Iterator[list]:
    readers = [table.number if kind == "DOUBLE" else cell for kind in types.values()]
    of_files = [at for at, name in enumerate(types) if name in ("path", "base")]
    for row in table.rows:
        row = row._replace(cells=["" if text.upper() in _NO_VALUE else text for text in row.cells])
        cells = [read(row, at) for at, read in enumerate(readers)]
        # A name may end in a space. Where the score does too, the cells are padded.
        for at in () if row.unstripped(table.column("score"), "") else of_files:
            cells[at] = row.unstripped(at, cell(row, at))
        yield cells
