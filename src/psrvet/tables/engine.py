"""DuckDB, kept to a temporary folder. It reads, sorts and writes what would not fit in memory."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np

from psrvet.errors import OutputError, PsrvetError, TableError
from psrvet.output import PathLike, scratch_folder

MOST_MEGABYTES = 1000
BAD_INPUT = (duckdb.InvalidInputException, duckdb.DataError, duckdb.NotSupportedError)

_MOST_THREADS = 4
# DuckDB takes these for a pattern or a separator, and cannot take bytes that are not UTF-8.
_UNUSABLE_IN_NAME = re.compile(r"[*?\[\\\udc80-\udcff]")
_FULL_DISK = re.compile("No space|quota|File too large|max_temp_directory_size")


class Engine:
    """The rows of the user's tables are its table `folds`."""

    def __init__(self, folder: Path, megabytes: int, in_memory: bool) -> None:
        if odd := _UNUSABLE_IN_NAME.search(os.fspath(folder)):
            raise OutputError(
                f"{folder.parent}: DuckDB cannot use a temporary folder with {odd[0]!a} in its "
                "name; set $TMPDIR to another"
            )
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

    def fetch(self, expression: str) -> np.ndarray:
        return self.sql.execute(f"SELECT {expression} AS cell FROM folds").fetchnumpy()["cell"]

    def change(self, update: str, parameters: object = None) -> None:
        """Run an UPDATE of `folds`, which may so far be only a view of the user's file."""
        if self.parquet:
            self.sql.execute("CREATE TABLE copied AS FROM folds; DROP VIEW folds")
            self.sql.execute("ALTER TABLE copied RENAME TO folds")
            self.parquet = ""
        self.sql.execute(update, parameters)


@contextmanager
def running(megabytes: int = MOST_MEGABYTES, *, in_memory: bool = False) -> Iterator[Engine]:
    """Its files are under $TMPDIR, and are removed at the end.

    `in_memory` is faster, for rows that are all to be fetched anyway.
    """
    engine = None
    try:
        with scratch_folder() as folder, (engine := Engine(folder, megabytes, in_memory)).sql:
            yield engine
    except (*BAD_INPUT, duckdb.OperationalError, duckdb.FatalException) as error:
        raise _explained(error, megabytes, engine.parquet if engine else "") from None
    except OSError as error:
        # A failure to write any file of the user's is an OutputError already.
        if isinstance(error, OutputError) or (engine and not _FULL_DISK.search(str(error))):
            raise
        raise _no_room(str(error)) from None
    except RuntimeError as error:
        if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise


def read_csv(paths: Sequence[Path], types: Mapping[str, str], options: str = "delim=','") -> str:
    columns = ", ".join(f"{literal(name)}: '{kind}'" for name, kind in types.items())
    return (
        f"read_csv([{', '.join(map(literal, paths))}], columns={{{columns}}}, {options}, "
        "header=true, auto_detect=false, quote='\"', escape='\"', compression='none', "
        "hive_partitioning=false, buffer_size=4200000) AS t"
    )


def literal(text: PathLike) -> str:
    return "'" + os.fspath(text).replace("'", "''") + "'"


def _explained(error: Exception, megabytes: int, parquet: str) -> PsrvetError:
    cause = str(error).partition("\n")[0]
    is_disk = isinstance(error, duckdb.IOException | duckdb.FatalException) and not parquet
    # A full disk comes under several classes, among them that for a lack of memory.
    if is_disk or _FULL_DISK.search(str(error)):
        return _no_room(cause)
    if isinstance(error, duckdb.OutOfMemoryException):
        return TableError(
            f"the tables need more than DuckDB's memory limit of {megabytes} MB "
            f"({cause}); give fewer at a time, or shorten very long cells"
        )
    what = f"{parquet}: not a readable Parquet table" if parquet else "the tables cannot be read"
    return TableError(f"{what} ({cause})")


def _no_room(cause: str) -> OutputError:
    return OutputError(
        f"{tempfile.tempdir or '$TMPDIR'}: temporary files cannot be written ({cause}); "
        "set $TMPDIR to a disk with room for the tables"
    )
