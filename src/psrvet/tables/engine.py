"""DuckDB, kept to a temporary folder. It reads, sorts and writes what would not fit in memory."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb

from psrvet.errors import OutputError, PsrvetError, TableError
from psrvet.output import PathLike, scratch_folder

_MOST_THREADS = 4
_LEAST_MEGABYTES, _MOST_MEGABYTES = 250, 1000
# DuckDB takes these for a pattern or a separator, and cannot take bytes that are not UTF-8.
_UNUSABLE_IN_NAME = re.compile(r"[*?\[\\\udc80-\udcff]")
_FULL_DISK = re.compile("No space|quota|File too large|max_temp_directory_size")


class Engine:
    def __init__(self, folder: Path, megabytes: int, in_memory: bool) -> None:
        self.folder = folder
        self.parquet = ""
        """The user's Parquet file that is being read, which is to blame for a failed query."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 2
        self.sql = duckdb.connect(
            ":memory:" if in_memory else folder / "tables.db",
            config={
                "temp_directory": os.fspath(folder / "spilled"),
                "threads": min(cores, _MOST_THREADS, megabytes // 125),
                "memory_limit": f"{megabytes}MB",
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "extension_directory": os.fspath(folder),
                "secret_directory": os.fspath(folder),
                "python_enable_replacements": False,
            },
        )
        self.sql.execute("SET enable_progress_bar = false; PRAGMA disable_checkpoint_on_shutdown")

    def change(self, update: str, parameters: object = None) -> None:
        """Run an UPDATE of `folds`, which may so far be only a view of the user's file."""
        if self.sql.execute("FROM duckdb_views WHERE view_name = 'folds'").fetchall():
            self.sql.execute("CREATE TABLE copied AS FROM folds; DROP VIEW folds")
            self.sql.execute("ALTER TABLE copied RENAME TO folds")
        self.sql.execute(update, parameters)


@contextmanager
def running(input_bytes: int = 0, *, in_memory: bool = False) -> Iterator[Engine]:
    """Its files are under $TMPDIR, and are removed at the end.

    `in_memory` is faster, for rows that are all to be fetched anyway.
    """
    megabytes = _MOST_MEGABYTES if in_memory else _LEAST_MEGABYTES + input_bytes // 10**7
    megabytes = min(megabytes, _MOST_MEGABYTES)
    with ExitStack() as held:
        with writing_scratch():
            folder = held.enter_context(scratch_folder())
        if odd := _UNUSABLE_IN_NAME.search(os.fspath(folder)):
            raise OutputError(
                f"{folder.parent}: DuckDB cannot use a temporary folder with {odd[0]!a} in its "
                "name; set $TMPDIR to another"
            )
        engine = None
        try:
            engine = Engine(folder, megabytes, in_memory)
            with engine.sql:
                yield engine
        except (duckdb.InvalidInputException, duckdb.DataError, duckdb.OperationalError) as error:
            raise _explained(error, megabytes, engine.parquet if engine else "") from None
        except duckdb.FatalException as error:
            raise _no_room(error) from None
        except RuntimeError as error:
            if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            raise


@contextmanager
def writing_scratch() -> Iterator[None]:
    """Around writes under $TMPDIR, so that their failure is not blamed on a user's file."""
    try:
        yield
    except OSError as error:
        raise _no_room(error) from None


def read_csv(
    path: Path, types: Mapping[str, str], delimiter: str = ",", decimal: str = ".", extra: str = ""
) -> str:
    columns = ", ".join(f"{literal(name)}: '{kind}'" for name, kind in types.items())
    return (
        f"read_csv({literal(path)}, columns={{{columns}}}, header=true, auto_detect=false, "
        f"delim={literal(delimiter)}, decimal_separator='{decimal}', quote='\"', escape='\"', "
        f"compression='none', hive_partitioning=false, buffer_size=4200000{extra})"
    )


def literal(text: PathLike) -> str:
    return "'" + os.fspath(text).replace("'", "''") + "'"


def _explained(error: Exception, megabytes: int, parquet: str) -> PsrvetError:
    # A full disk comes under several classes, among them that for a lack of memory.
    if _FULL_DISK.search(str(error)):
        return _no_room(error)
    if isinstance(error, duckdb.OutOfMemoryException):
        return TableError(
            f"the tables need more than DuckDB's memory limit of {megabytes} MB "
            f"({_first_line(error)}); give fewer at a time, or shorten very long cells"
        )
    if parquet:
        return TableError(f"{parquet}: not a readable Parquet table ({_first_line(error)})")
    if isinstance(error, duckdb.IOException):
        return _no_room(error)
    return TableError(f"the tables cannot be read ({_first_line(error)})")


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


def _no_room(error: Exception) -> OutputError:
    return OutputError(
        f"{tempfile.tempdir or '$TMPDIR'}: temporary files cannot be written "
        f"({_first_line(error)}); set $TMPDIR to a disk with room for the tables"
    )
