"""Bringing one fold table, CSV or Parquet, into the engine's table `folds`."""

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

import duckdb

from psrvet.errors import TableError, cannot_read
from psrvet.files.locations import exists
from psrvet.output import head
from psrvet.tables.delimited import Row, Table, cell, read_table
from psrvet.tables.engine import Engine, literal, read_csv
from psrvet.tables.ranked import COLUMNS, NUMBER_FORMATS, PARQUET_MAGIC, csv_writer

FLAGS = ("rfi", "unusual", "plot")
_NUMBERS = {*NUMBER_FORMATS, "group", "peaks"}
_SQL_TYPES = {
    name: "DOUBLE" if name in _NUMBERS else "BOOLEAN" if name in FLAGS else "VARCHAR"
    for name in COLUMNS
}
CREATE_FOLDS = "CREATE TABLE folds (source INTEGER, {})".format(
    ", ".join(f'"{name}" {kind}' for name, kind in _SQL_TYPES.items())
)
# Rows that the engine reads without complaint, but that may not mean what it took them for.
_ODD_ROW = r"""
    SELECT count(*) FROM folds WHERE source = ? AND (path IS NULL OR regexp_matches(path,
    '(?i)^[#''\s]|\s$|^(grand|sub|total|sum|average|mean)([^/.]|\.\d)*$'))
"""


def load(engine: Engine, path: str, source: int) -> None:
    """`source` numbers the table."""
    # The engine would take a name for a pattern or an address.
    link = engine.folder / f"table{source}"
    try:
        if Path(path).is_file():
            link.symlink_to(Path(path).resolve())
        else:
            with Path(path).open("rb") as stream, link.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        is_parquet = head(link, 4) == PARQUET_MAGIC
    except OSError as error:
        raise TableError(f"{path}: {cannot_read(error)}") from None
    try:
        (_load_parquet if is_parquet else _load_text)(engine, path, link, source)
    except TableError as error:
        raise TableError(str(error).replace(os.fspath(link), path)) from None
    link.unlink()


def _load_parquet(engine: Engine, path: str, link: Path, source: int) -> None:
    rows = f"read_parquet({literal(link)}, hive_partitioning=false)"
    try:
        header = [column[0] for column in engine.sql.execute(f"DESCRIBE FROM {rows}").fetchall()]
        table = Table(path, ",", header, iter(()))
        _check_header(table)
        aliases = ", ".join(f"c{number}" for number in range(len(header)))
        _insert(engine, f"{rows} AS t({aliases})", _positions(table), source)
    except (duckdb.InvalidInputException, duckdb.DataError, duckdb.OperationalError) as error:
        if isinstance(error, duckdb.OutOfMemoryException) or "No space" in str(error):
            raise
        cause = str(error).partition("\n")[0]
        raise TableError(f"{path}: not a readable Parquet table of folds ({cause})") from None


def _load_text(engine: Engine, path: str, link: Path, source: int) -> None:
    table = read_table(link, _is_header)
    _check_header(table)
    positions = _positions(table)
    numbers = {at for name, at in positions.items() if name in _NUMBERS}
    types = {f"c{at}": "DOUBLE" if at in numbers else "VARCHAR" for at in range(len(table.header))}
    for decimal in {",": ".", " ": ""}.get(table.delimiter, ".,"):
        try:
            _insert(engine, read_csv(link, types, table.delimiter, decimal), positions, source)
        except (duckdb.InvalidInputException, duckdb.DataError, duckdb.NotSupportedError):
            continue
        if engine.sql.execute(_ODD_ROW, [source]).fetchall() == [(0,)]:
            return
        engine.sql.execute("DELETE FROM folds WHERE source = ?", [source])
        break

    # Titles, comments, padding and mistakes are left to the slower reader, which can name a line.
    clean = engine.folder / "clean.csv"
    with clean.open("w", encoding="utf-8", newline="") as file:
        csv_writer(file).writerow(positions)
        csv_writer(file).writerows(_clean_rows(table, positions, Path(path).absolute().parent))
    types = {f"c{at}": types[f"c{was}"] for at, was in enumerate(positions.values())}
    rows = read_csv(clean, types, extra=", parallel=false")
    _insert(engine, rows, {name: at for at, name in enumerate(positions)}, source)
    clean.unlink()


def _clean_rows(table: Table, positions: Mapping[str, int], beside: Path) -> Iterator[list]:
    for row in table.rows:
        cells = {
            name: table.number(row, at) if name in _NUMBERS else cell(row, at)
            for name, at in positions.items()
        }
        if row.raw:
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


def _insert(engine: Engine, rows: str, positions: Mapping[str, int], source: int) -> None:
    # A table without these columns was not refined.
    positions = {
        **{f"file_{name}": positions[name] for name in ("period", "dm") if name in positions},
        **positions,
    }
    values = [
        {
            "DOUBLE": "CASE WHEN isfinite({0}::DOUBLE) THEN {0}::DOUBLE END",
            "BOOLEAN": "lower(trim({0}::VARCHAR)) IN ('1', '1.0', 'true')",
            "VARCHAR": "nullif({0}::VARCHAR, '')",
        }[_SQL_TYPES[name]].format(f"c{at}")
        for name, at in positions.items()
    ]
    names = ", ".join(f'"{name}"' for name in positions)
    engine.sql.execute(
        f"INSERT INTO folds (source, {names}) SELECT {source}, {', '.join(values)} FROM {rows}"
    )


def _is_header(names: list[str]) -> bool:
    return "path" in names and "score" in names


def _check_header(table: Table) -> None:
    if not _is_header(table.names):
        raise TableError(f"{table.path}: has no path and score columns; make it with psrvet score")


def _positions(table: Table) -> dict[str, int]:
    found = {name: table.column(name) for name in COLUMNS}
    return {name: at for name, at in found.items() if at is not None}
