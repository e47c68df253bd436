"""DuckDB, kept to a temporary folder. It reads, sorts and writes what would not fit in memory."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import duckdb

from psrvet.errors import OutputError
from psrvet.output import PathLike, head, replacing, scratch_folder, writing_text
from psrvet.tables.ranked import PARQUET_MAGIC, Ranked, is_parquet_name, write_pages

_MOST_THREADS = 4
_LEAST_MEGABYTES, _MOST_MEGABYTES = 250, 1000


class Engine:
    def __init__(self, folder: Path, input_bytes: int) -> None:
        self.folder = folder
        megabytes = min(_LEAST_MEGABYTES + input_bytes // 10**7, _MOST_MEGABYTES)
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

    def write_parquet(self, pages: Iterable[Ranked], path: PathLike) -> None:
        """By way of CSV, so that both kinds of file hold the same values."""
        text, parquet = self.folder / "out.csv", self.folder / "out.parquet"
        types: dict[str, str] = {}

        def noting_types() -> Iterator[Ranked]:
            for page in pages:
                types.update({name: each.parquet_type for name, each in page.layout.items()})
                yield page

        with text.open("w", encoding="utf-8", newline="") as file:
            write_pages(noting_types(), file)
        self.sql.execute(
            f"COPY (FROM {read_csv(text, types)}) TO {literal(parquet)} "
            "(FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 50000)"
        )
        text.unlink()
        with replacing(path) as scratch, parquet.open("rb") as source, scratch.open("wb") as copy:
            shutil.copyfileobj(source, copy)


@contextmanager
def running(input_bytes: int = 0) -> Iterator[Engine]:
    """Its files are under $TMPDIR, and are removed at the end."""
    with ExitStack() as held:
        try:
            folder = held.enter_context(scratch_folder())
        except OSError as error:
            raise _no_room(error) from None
        try:
            engine = Engine(folder, input_bytes)
            with engine.sql:
                yield engine
        except (duckdb.IOException, duckdb.OutOfMemoryException, duckdb.FatalException) as error:
            raise _no_room(error) from None
        except RuntimeError as error:
            if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            raise


def save(pages: Iterable[Ranked], path: PathLike, engine: Engine | None = None) -> None:
    """Write Parquet if the name says so, and otherwise CSV."""
    if not is_parquet_name(path):
        with writing_text(path) as file:
            write_pages(pages, file)
    elif engine:
        engine.write_parquet(pages, path)
    else:
        with running() as engine:
            engine.write_parquet(pages, path)


def first_columns(path: Path, count: int) -> tuple[str, ...]:
    """Of a CSV or Parquet file, by which a table's kind is known."""
    if head(path, 4) != PARQUET_MAGIC:
        return tuple(head(path).partition(b"\n")[0].decode().split(",")[:count])
    with running() as engine, suppress(duckdb.Error):
        (link := engine.folder / "table").symlink_to(path.resolve())
        return tuple(engine.sql.read_parquet(os.fspath(link)).columns[:count])
    return ()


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
    cause = str(error).partition("\n")[0]
    return OutputError(f"temporary files cannot be written ({cause}); set $TMPDIR to a roomy disk")
