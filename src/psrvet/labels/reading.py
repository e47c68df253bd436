"""Reading the labels of a table, for commands that change none."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from psrvet.errors import UsageError
from psrvet.labels.events import user_name
from psrvet.labels.importing import events_of_database
from psrvet.labels.store import DEFAULT_NAME, LabelStore
from psrvet.labels.verdicts import Verdicts
from psrvet.output import PathLike
from psrvet.tables.ranked import Ranked


def usual_databases(tables: Iterable[PathLike]) -> list[Path]:
    """Where each table's labels are kept, unless --database says otherwise."""
    return list(dict.fromkeys(Path(table).resolve().with_name(DEFAULT_NAME) for table in tables))


def databases_of(tables: Iterable[PathLike], given: Path | None = None) -> list[Path]:
    """Those that exist. One that was given must."""
    if given and not given.exists():
        raise UsageError(f"{given}: does not exist; label folds in psrvet review")
    return [given] if given else [path for path in usual_databases(tables) if path.exists()]


@contextmanager
def stored_labels(
    table: Ranked, databases: Sequence[Path], user: str | None = None
) -> Iterator[Verdicts]:
    """The labels of all the databases together. Their files are left as they are."""
    user = user_name(user)
    with closing(LabelStore(next(iter(databases), None), user, copy=True)) as store:
        for other in databases[1:]:
            store.merge(events_of_database(other, user))
        yield Verdicts(table, store)
