"""Finding the labels of some tables, and reading them for commands that change none."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from psrvet.errors import UsageError
from psrvet.labels.events import user_name
from psrvet.labels.store import DEFAULT_NAME, LabelStore, events_of_database
from psrvet.labels.verdicts import Verdicts
from psrvet.output import PathLike
from psrvet.tables.ranked import Ranked

_LINKS = ".psrvet-labels"
"""A file that lists, one a line, the other databases that may hold labels of a folder's tables."""


def usual_databases(tables: Iterable[PathLike]) -> list[Path]:
    """Where each table's labels are kept, unless --database says otherwise."""
    return list(dict.fromkeys(Path(table).resolve().with_name(DEFAULT_NAME) for table in tables))


def databases_of(
    tables: Iterable[PathLike], given: Path | None = None, *, needed: bool = False
) -> list[Path]:
    """Those beside each table, and all that are linked from there. One that is given must exist."""
    places = [given] if given else usual_databases(tables)
    found = list(filter(Path.exists, places))
    for database in () if given else places:
        linked = [each for each in _linked(database.parent) if each not in places]
        places += linked
        found += (each for each in linked if os.access(each, os.R_OK))
    if (given or needed) and not found:
        raise UsageError(f"{places[0]}: does not exist; label folds in psrvet review")
    return found


def link_labels(databases: Sequence[Path], tables: Iterable[PathLike]) -> None:
    """Let each table alone find these databases, which need not exist yet."""
    for usual in usual_databases(tables):
        known = {usual, *_linked(usual.parent)}
        lines = [os.path.relpath(each, usual.parent) for each in databases if each not in known]
        if lines:
            # The folder may not be ours to write.
            with suppress(OSError), usual.with_name(_LINKS).open("ab") as file:
                file.writelines(os.fsencode(f"{line}\n") for line in lines)


def _linked(folder: Path) -> list[Path]:
    with suppress(OSError, ValueError):
        lines = (folder / _LINKS).read_bytes().splitlines()
        return [(folder / os.fsdecode(line)).resolve() for line in lines]
    return []


@contextmanager
def stored_labels(
    table: Ranked,
    databases: Sequence[Path],
    user: str | None = None,
    *,
    signal_of: np.ndarray | None = None,
) -> Iterator[Verdicts]:
    """The labels of all the databases together. Their files are left as they are.

    `signal_of` has each row's signal, or -1. The table may be one page of a larger one.
    """
    with closing(LabelStore(next(iter(databases), None), user_name(user), copy=True)) as store:
        for other in databases[1:]:
            store.merge(events_of_database(other, store.user))
        verdicts = Verdicts(table, store)
        if signal_of is not None:
            verdicts.sifted(table, signal_of)
        yield verdicts
