"""DuckDB, kept to a temporary folder. It reads, sorts and writes what would not fit in memory."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb

from psrvet.errors import OutputError, TableError
from psrvet.output import PathLike, scratch_folder

_MOST_THREADS = 4
_LEAST_MEGABYTES, _MOST_MEGABYTES = 250, 1000
# DuckDB takes these for a pattern or a separator, and cannot take bytes that are not UTF-8.
_UNUSABLE_IN_NAME = re.compile(r"[*?\[\\\udc80-\udcff]")


class Engine:
    def __init__(self, folder: Path, megabytes: int) -> None:
        self.folder = folder
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 2
        self.sql = duckdb.connect(
            folder / "tables.db",
            config={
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


@contextmanager
def running(input_bytes: int = 0) -> Iterator[Engine]:
    """Its files are under $TMPDIR, and are removed at the end."""
    megabytes = min(_LEAST_MEGABYTES + input_bytes // 10**7, _MOST_MEGABYTES)
    with ExitStack() as held:
        with writing_scratch():
            folder = held.enter_context(scratch_folder())
        if odd := _UNUSABLE_IN_NAME.search(os.fspath(folder)):
            raise OutputError(
                f"{folder.parent}: DuckDB cannot use a temporary folder with {odd[0]!a} in its "
                "name; set $TMPDIR to another"
            )
        try:
            engine = Engine(folder, megabytes)
            with engine.sql:
                yield engine
        except duckdb.Error as error:
            if is_full_disk(error) or isinstance(error, duckdb.IOException | duckdb.FatalException):
                raise _no_room(error) from None
            if isinstance(error, duckdb.OutOfMemoryException):
                raise TableError(
                    f"the tables need more than DuckDB's memory limit of {megabytes} MB "
                    f"({first_line(error)}); give fewer at a time, or shorten very long cells"
                ) from None
            raise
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


def is_full_disk(error: Exception) -> bool:
    """DuckDB reports it under several classes, among them that for a lack of memory."""
    return bool(re.search("No space|quota|File too large|max_temp_directory_size", str(error)))


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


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


def _no_room(error: Exception) -> OutputError:
    return OutputError(
        f"{tempfile.tempdir or '$TMPDIR'}: temporary files cannot be written "
        f"({first_line(error)}); set $TMPDIR to a disk with room for the tables"
    )
