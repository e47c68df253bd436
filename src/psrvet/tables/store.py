"""The one loader. Every command opens its tables here, and their columns say what they hold."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar, cast

from psrvet.candidate import PASS_SCORE
from psrvet.errors import TableError, UsageError
from psrvet.formats.candyjar import is_candyjar
from psrvet.formats.delimited import read_table
from psrvet.output import PathLike
from psrvet.tables.candyjar import candyjar_folds
from psrvet.tables.columns import Columnar
from psrvet.tables.engine import MOST_MEGABYTES, Engine, running
from psrvet.tables.loading import Opened, opened
from psrvet.tables.on_disk import Store
from psrvet.tables.ranked import Ranked
from psrvet.tables.signals import Signals
from psrvet.tables.writing import write_pages

Source = PathLike | Ranked
"""A CSV or Parquet file, or what `psrvet.rank` or `psrvet.sift` returned."""
Tables = Source | Iterable[Source]
Note = Callable[[str], None]
Kind = TypeVar("Kind", bound=Columnar)

_OF_SIGNALS = {"signal", "folds", "beams", "epochs", "why"}
_ONLY_OF_FOLDS = {"error", "group"}
_ROWS_TO_NAME = 5


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)


def listed(tables: Tables) -> list[Source]:
    return [tables] if isinstance(tables, str | os.PathLike | Ranked) else list(tables)


def files_among(tables: Sequence[Source]) -> list[str]:
    return [os.fspath(table) for table in tables if not isinstance(table, Ranked)]


@contextmanager
def open_tables(
    tables: Tables,
    *,
    signals: bool = False,
    added: bool = False,
    in_memory: bool = False,
    mixed_models: bool = False,
    note: Note = warn,
) -> Iterator[Store]:
    """Fold tables as one, with each fold once; or, with `signals`, also one table of signals.

    The users' own columns are read with `added`.
    """
    sources = listed(tables)
    if not sources:
        raise UsageError("name at least one table from psrvet score")
    size = sum(map(os.path.getsize, filter(os.path.isfile, files_among(sources))))
    megabytes = MOST_MEGABYTES if in_memory else min(250 + size // 10**7, MOST_MEGABYTES)
    with running(megabytes, in_memory=in_memory) as engine:
        files = [_opened(engine, *numbered, note) for numbered in enumerate(sources)]
        sifted = [file.table.path for file in files if _holds_signals(set(file.table.names))]
        if sifted and not (signals and len(files) == 1):
            raise TableError(
                f"{sifted[0]}: holds signals, which are sifted already; "
                f"give {'it alone, or ' * signals}the fold tables that they came from"
            )
        store = Store(engine, files, Signals if sifted else Ranked, added=added)
        if not len(store):
            raise TableError(f"{store.paths[0]}: lists no candidates")
        if not sifted:
            _check_models(store.distinct("model"), mixed_models, note)
            if repeated := store.drop_repeats():
                note(f"{repeated:,} rows repeat a file, which counts once")
        _note_periodless(store, note)
        yield store


def read_tables(
    tables: Tables, *, signals: bool = False, mixed_models: bool = False, note: Note = warn
) -> Ranked:
    """All that `open_tables` gives, in memory. Groups of several tables collide until sifted."""
    with open_tables(
        tables, signals=signals, in_memory=True, mixed_models=mixed_models, note=note
    ) as store:
        return store.whole()


def read_as(kind: type[Kind], path: PathLike, required: Sequence[str] = ("path",)) -> Kind:
    """Every row of one table, in its order. Only the `required` columns must be there."""

    def is_header(names: list[str]) -> bool:
        return set(required) <= set(names)

    with running(in_memory=True) as engine:
        file = opened(engine, os.fspath(path), 0, is_header)
        if not is_header(file.table.names):
            raise TableError(f"{path}: has no {' and '.join(required)} columns")
        return cast(Kind, Store(engine, [file], cast(type[Ranked], kind)).whole())


def read_ranked(path: PathLike) -> Ranked:
    return read_as(Ranked, path, ("path", "score"))


def _opened(engine: Engine, number: int, source: Source, note: Note) -> Opened:
    if isinstance(source, Ranked):
        # It may have been read from a table whose folds have moved since.
        found = zip(source.location, source.path, source.base, strict=True)
        bases = [at.removesuffix(path) if at.endswith(f"/{path}") else b for at, path, b in found]
        return _copied(engine, number, replace(source, base=bases), "the table in memory")
    path = os.fspath(source)
    file = opened(engine, path, number, lambda names: _has_scores(names) or is_candyjar(names))
    if _has_scores(file.table.names):
        return file
    if not is_candyjar(file.table.names) or not file.table.delimiter:
        raise TableError(f"{path}: has no path and score columns; make it with psrvet score")
    return _copied(engine, number, candyjar_folds(file.table, note), path)


def _copied(engine: Engine, number: int, table: Ranked, name: str) -> Opened:
    """By way of CSV, so that a table in memory gives what its file would."""
    copy = engine.folder / f"copy{number}.csv"
    with copy.open("w", encoding="utf-8", newline="") as text:
        write_pages([table], text)
    return Opened(read_table(name, _has_scores, copy), copy, number)


def _has_scores(names: list[str]) -> bool:
    return "path" in names and "score" in names


def _holds_signals(names: set[str]) -> bool:
    """People delete columns and add their own, so no single one settles it."""
    return len(names & _OF_SIGNALS) > 1 and not names >= _ONLY_OF_FOLDS


def _check_models(models: dict[str, str], mixed_models: bool, note: Note) -> None:
    unknown = models.pop("", None)
    if len(models) > 1:
        (one, here), (other, there) = list(models.items())[:2]
        clash = f"{here} was scored by {one} and {there} by {other}, so their scores do not compare"
        if not mixed_models:
            raise TableError(f"{clash}; score them with one model, or give --mixed-models")
        note(clash)
    elif models and unknown:
        note(f"{unknown}: does not say which model scored it, so its scores may not compare")


def _note_periodless(store: Store, note: Note) -> None:
    rows = store.where(f"score >= {PASS_SCORE} AND coalesce(period, 0) <= 0").nonzero()[0]
    if len(rows):
        named = ", ".join(store.take(rows[:_ROWS_TO_NAME]).path)
        more = f" and {len(rows) - _ROWS_TO_NAME:,} more" if len(rows) > _ROWS_TO_NAME else ""
        note(f"{named}{more}: passes, but has no period in the table and so joins no signal")
