"""The unit of work: read some locations and apply a function. It is the same in every worker."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, NamedTuple

from psrvet.candidate import Candidate
from psrvet.errors import PsrvetError, ReadError
from psrvet.files.locations import Archive, Ending, Member, load

CANDIDATES_PER_CALL = 256
_ARRAY_BYTES_PER_CALL = 96 << 20
_MEMBER_BYTES_PER_TASK = 32 << 20
WORKER_DIED = "its worker died while reading or working on it (out of memory?)"


class Batch(NamedTuple):
    """Some consecutive locations: a task for a worker, or what became of it."""

    locations: list[str]
    """Once done, those that were read, in the order in which the function saw them."""
    failures: list[ReadError]
    result: Any = None
    """The function's value; None if no location was read."""
    archive: str | None = None
    """The archive that they all came from, if it was given whole."""
    ending: Ending | None = None
    """Only in an archive's last batch, which has no locations."""


Task = Batch | Archive


class Job(NamedTuple):
    function: Callable[[list[Any]], Any]
    each: Callable[[Candidate], Any] | None = None
    recipe: str | None = None
    folder: str = ""
    """Where relative locations start, for workers with another working directory."""

    def run_whole(self, task: Task) -> list[Batch]:
        return list(self.run(task))

    def run(self, task: Task) -> Iterator[Batch]:
        for part in unpack(task, self.folder) if isinstance(task, Archive) else [task]:
            with one_thread():
                batches = list(self._batches(part))
            yield from batches

    def _batches(self, task: Batch) -> Iterator[Batch]:
        items: list[Any] = []
        batch, size = task._replace(locations=[], failures=[]), 0
        for location in task.locations:
            if size > _ARRAY_BYTES_PER_CALL:
                yield from self._applied(batch, items)
                batch, items, size = task._replace(locations=[], failures=[]), [], 0
            try:
                fold = load(location, recipe=self.recipe, folder=self.folder)
                items.append(self.each(fold) if self.each else fold)
            except Exception as error:  # Whatever one file does, the others are still scored.
                batch.failures.append(failure_of(location, error))
                continue
            batch.locations.append(str(location))
            size += fold.subints.nbytes + getattr(fold.subbands, "nbytes", 0)
            size += fold.cube.stored.nbytes if fold.cube and not self.each else 0
        yield from self._applied(batch, items)

    def _applied(self, batch: Batch, items: list[Any]) -> list[Batch]:
        """If the function raises, the batch is halved until the file at fault stands alone."""
        try:
            return [batch._replace(result=self.function(items) if items else None)]
        except Exception as error:
            if len(items) == 1:
                batch.failures.append(failure_of(batch.locations.pop(), error))
                return [batch]
        half = len(items) // 2
        first = batch._replace(locations=batch.locations[:half])
        second = batch._replace(locations=batch.locations[half:], failures=[])
        return self._applied(first, items[:half]) + self._applied(second, items[half:])


def divide(sources: Iterable[str], most: int, archive: str | None = None) -> Iterator[Task]:
    """Batches of at most so many files, and whole archives, in order."""
    locations: list[str] = []
    size = 0
    for source in sources:
        is_full = len(locations) == most or size > _MEMBER_BYTES_PER_TASK
        if locations and (is_full or isinstance(source, Archive)):
            yield Batch(locations, [], archive=archive)
            locations, size = [], 0
        if isinstance(source, Archive):
            yield source
        else:
            locations.append(source)
            size += len(source.data) if isinstance(source, Member) else 0
    if locations:
        yield Batch(locations, [], archive=archive)


def unpack(archive: Archive, folder: str = "") -> Iterator[Any]:
    from psrvet.files.members import members

    ending = Ending({}, [])
    yield from divide(members(archive, ending, folder), CANDIDATES_PER_CALL, str(archive))
    yield Batch([], [], archive=str(archive), ending=ending)


def failure_of(location: str, error: Exception) -> ReadError:
    if isinstance(error, ReadError):
        return type(error)(str(location), error.cause)
    if isinstance(error, MemoryError):
        return ReadError(str(location), "too large for this machine's memory")
    kind = "" if isinstance(error, PsrvetError) else f"{type(error).__name__}: "
    return ReadError(str(location), f"{kind}{error}")


def one_thread() -> AbstractContextManager[Any]:
    """Keep numpy's linear algebra from taking every core. The command sees to that at its start."""
    if os.environ.get("OPENBLAS_NUM_THREADS") == "1":
        return nullcontext()
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
