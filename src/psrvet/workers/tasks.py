"""The unit of work: read some locations and apply a function. It is the same in every worker."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from psrvet.candidate import Candidate
from psrvet.errors import PsrvetError, ReadError, WorkerError
from psrvet.files.locations import Archive, Member, SidecarSnrs, load

CANDIDATES_PER_CALL = 256
_ARRAY_BYTES_PER_CALL = 96 << 20
_MEMBER_BYTES_PER_TASK = 32 << 20
WORKER_DIED = "its worker died while reading or working on it (out of memory?)"


@dataclass
class Batch:
    """What became of some consecutive locations."""

    locations: list[str] = field(default_factory=list)
    """Those that were read, in the order in which the function saw them."""
    result: Any = None
    """The function's value; None if no location was read."""
    failures: list[ReadError] = field(default_factory=list)
    archive: str | None = None
    """The archive that they all came from, if it was given whole."""
    ending: SidecarSnrs | None = None
    """Only in an archive's last batch: what its sidecars say of all its members."""


class Task(NamedTuple):
    locations: list[str]
    archive: str | None = None
    ending: SidecarSnrs | None = None


@dataclass(frozen=True)
class Job:
    function: Callable[[list[Any]], Any]
    each: Callable[[Candidate], Any] | None = None
    recipe: str | None = None
    folder: str = ""
    """Where relative locations start, for workers with another working directory."""

    def parts(self, task: Task | Archive) -> Iterable[Task]:
        return unpack(task, self.folder) if isinstance(task, Archive) else [task]

    def run_whole(self, task: Task | Archive) -> list[Batch]:
        return list(self.run(task))

    def run(self, task: Task | Archive) -> Iterator[Batch]:
        for part in self.parts(task):
            with one_thread():
                batches = list(self._batches(part.locations)) or [Batch()]
            yield from _attribute(batches, part)

    def _batches(self, locations: list[str]) -> Iterator[Batch]:
        batch, candidates, size = Batch(), [], 0
        for location in locations:
            try:
                candidate, nbytes = self._read(location)
            except Exception as error:  # Whatever one file does, the others are still scored.
                batch.failures.append(failure_of(location, error))
                continue
            batch.locations.append(str(location))
            candidates.append(candidate)
            size += nbytes
            if len(candidates) == CANDIDATES_PER_CALL or size > _ARRAY_BYTES_PER_CALL:
                yield from self._apply(batch, candidates)
                batch, candidates, size = Batch(), [], 0
        if candidates or batch.failures:
            yield from self._apply(batch, candidates)

    def _read(self, location: str) -> tuple[Any, int]:
        """The fold or what `each` makes of it, and about how many bytes that holds."""
        fold = load(location, recipe=self.recipe, folder=self.folder)
        nbytes = fold.subints.nbytes + getattr(fold.subbands, "nbytes", 0)
        if self.each:
            return self.each(fold), nbytes
        return fold, nbytes + (fold.cube.values.nbytes if fold.cube else 0)

    def _apply(self, batch: Batch, candidates: list[Any]) -> list[Batch]:
        try:
            batch.result = self.function(candidates) if candidates else None
        except Exception as error:
            if len(candidates) == 1:
                return [Batch(failures=[*batch.failures, failure_of(batch.locations[0], error)])]
            singles = [
                self._apply(Batch([location]), [candidate])[0]
                for location, candidate in zip(batch.locations, candidates, strict=True)
            ]
            singles[0].failures[:0] = batch.failures
            return singles
        return [batch]


def one_by_one(task: Task, run: Callable[[Task], list[Batch]]) -> list[Batch]:
    """After a worker's death. Only a file that kills a worker when it is on its own is to blame."""
    batches = []
    for location in task.locations:
        try:
            batches += run(Task([location]))
        except WorkerError:
            batches.append(Batch(failures=[ReadError(str(location), WORKER_DIED)]))
    return _attribute(batches or [Batch()], task)


def _attribute(batches: list[Batch], task: Task) -> list[Batch]:
    """Mark the batches of a task with the archive that it came from."""
    for batch in batches:
        batch.archive = task.archive
    batches[-1].ending = task.ending
    return batches


def unpack(archive: Archive, folder: str = "") -> Iterator[Task]:
    from psrvet.files.tars import members

    locations: list[str] = []
    snrs: SidecarSnrs = {}
    size = 0
    for member in members(archive, folder, snrs):
        if len(locations) == CANDIDATES_PER_CALL or size > _MEMBER_BYTES_PER_TASK:
            yield Task(locations, str(archive))
            locations, size = [], 0
        locations.append(member)
        size += len(member.data) if isinstance(member, Member) else 0
    yield Task(locations, str(archive), snrs)


def divide(sources: Iterable[str], size: int) -> Iterator[Task | Archive]:
    """Tasks of `size` files, and whole archives, in order."""
    locations: list[str] = []
    for source in sources:
        if not isinstance(source, Archive):
            locations.append(source)
        if locations and (len(locations) == size or isinstance(source, Archive)):
            yield Task(locations)
            locations = []
        if isinstance(source, Archive):
            yield source
    if locations:
        yield Task(locations)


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
