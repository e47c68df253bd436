"""Finding the labels of some tables, and reading them for commands that change none."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from zlib import crc32

import numpy as np

from psrvet.errors import UsageError
from psrvet.labels.contents import complete_fingerprints
from psrvet.labels.events import Event, user_name
from psrvet.labels.store import DEFAULT_NAME, LabelStore
from psrvet.labels.verdicts import Verdicts
from psrvet.output import PathLike
from psrvet.tables.ranked import Ranked

_LINK = "psrvet-labels.link-{}"


def usual_databases(tables: Iterable[PathLike]) -> list[Path]:
    """Where each table's labels are kept, unless --database says otherwise."""
    return list(dict.fromkeys(Path(table).resolve().with_name(DEFAULT_NAME) for table in tables))


def databases_of(tables: Iterable[PathLike], given: Path | None = None) -> list[Path]:
    """Those beside each table, and those linked from there. One that was given must exist."""
    if given and not given.exists():
        raise UsageError(f"{given}: does not exist; label folds in psrvet review")
    found = []
    for usual in usual_databases(tables):
        links = sorted(usual.parent.glob(_LINK.format("*")))
        found += [usual, *(link.resolve() for link in links if os.access(link, os.R_OK))]
    return [given] if given else [path for path in dict.fromkeys(found) if path.exists()]


def link_labels(databases: Iterable[Path], tables: Iterable[PathLike]) -> None:
    """Leave a link to each database beside each table, so that the table alone finds it."""
    folders = [usual.parent for usual in usual_databases(tables)]
    for database in databases:
        for folder in set(folders) - {database.parent}:
            target = os.path.relpath(database, folder)
            with suppress(OSError):  # It is there already, or the folder is not ours to write.
                (folder / _LINK.format(f"{crc32(os.fsencode(target)):08x}")).symlink_to(target)


def events_of_database(path: Path, nameless: str) -> list[Event]:
    with closing(LabelStore(path, nameless, copy=True)) as other:
        complete_fingerprints(other)
        return list(other.events().values())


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
    user = user_name(user)
    with closing(LabelStore(next(iter(databases), None), user, copy=True)) as store:
        for other in databases[1:]:
            store.merge(events_of_database(other, user))
        yield Verdicts(table, store, signal_of)
