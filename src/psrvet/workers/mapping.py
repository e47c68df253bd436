"""Map a function over candidates or tasks: in this process, in worker processes or on Dask."""

import math
import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from psrvet.candidate import Candidate
from psrvet.errors import ReadError, UsageError, WorkerError
from psrvet.files.discovery import as_strings
from psrvet.files.locations import Archive, Picture
from psrvet.files.names import named_like_picture
from psrvet.workers.tasks import CANDIDATES_PER_CALL, WORKER_DIED, Batch, Job, Task, divide, unpack

if TYPE_CHECKING:
    from psrvet.workers.cluster import Cluster
    from psrvet.workers.processes import Processes

# A file takes about a millisecond, and another for each megabyte.
_BYTES_PER_MS = 1 << 20
_MS_A_PLOT = 45
_MS_WORTH_A_WORKER = 200
# A compressed archive can be read only from its start, so one worker takes it whole. Above this
# size it is streamed to all of them instead, so that progress is seen and kept on the way.
_MAX_WHOLE_ARCHIVE_BYTES = 1 << 30


def map_candidates(
    function: Callable[[list[Any]], Any],
    locations: Iterable[str | os.PathLike[str]],
    *,
    each: Callable[[Candidate], Any] | None = None,
    jobs: int | None = None,
    recipe: str | None = None,
    scheduler: str | None = None,
) -> Generator[Batch, None, None]:
    """Read the locations and call `function` on up to a few hundred candidates at a time, in order.

    With `each`, `function` is given what that made of each fold while it was still in the cache.
    A file that cannot be read, makes either raise or kills its worker becomes one failure.
    `jobs=None` uses as many of the available cores as the work repays. `scheduler` is the address
    of a Dask scheduler. `function` must be picklable; it goes to each worker once.
    """
    if jobs is not None and jobs < 1:
        raise UsageError(f"the number of jobs must be 1 or more, not {jobs}")
    sources = as_strings(locations)
    if scheduler is not None:
        from psrvet.workers.cluster import Cluster

        with closing(Cluster(Job(function, each, recipe, os.getcwd()), scheduler)) as cluster:
            tasks = divide(sources, CANDIDATES_PER_CALL)
            yield from _batches(cluster, _share_archives(tasks, cluster.window // 2))
        return
    job = Job(function, each, recipe)
    jobs, size, sources = _plan(jobs, sources)
    if jobs == 1:
        yield from chain.from_iterable(map(job.run, divide(sources, size)))
        return
    from psrvet.workers.processes import Processes

    with closing(Processes(job.run_whole, jobs)) as workers:
        yield from _batches(workers, _share_archives(divide(sources, size), jobs))


def map_tasks(
    function: Callable[[Any], Any],
    tasks: Sequence[Any],
    *,
    jobs: int | None = None,
    if_fatal: Callable[[Any], Any] | None = None,
) -> Generator[Any, None, None]:
    """`map(function, tasks)` in up to `jobs` processes of one thread each; None uses every core.

    An error in `function` is raised here. A task whose worker dies is tried once more; then it
    raises WorkerError, or its result is `if_fatal(task)`. Tasks and results must be picklable.
    """
    jobs = min(jobs or available_cores(), len(tasks))
    if jobs <= 1 or _is_a_worker():
        yield from map(function, tasks)
        return
    from psrvet.workers.processes import Processes

    def retry(task: Any) -> Any:
        try:
            return workers.submit(task)()
        except WorkerError:
            if if_fatal is None:
                raise
            return if_fatal(task)

    with closing(Processes(function, jobs)) as workers:
        yield from _in_order(workers, tasks, retry)


def available_cores() -> int:
    """The cores that this process may use, which under SLURM or `taskset` are not all of them."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _is_a_worker() -> bool:
    """A worker of any pool, ours or the user's, may not start processes of its own."""
    multiprocessing = sys.modules.get("multiprocessing")
    return multiprocessing is not None and multiprocessing.current_process().daemon


def _plan(jobs: int | None, sources: Iterator[str]) -> tuple[int, int, Iterator[str]]:
    """The number of workers and of files in a task, from a look at the first sources."""
    if jobs == 1 or _is_a_worker():
        return 1, CANDIDATES_PER_CALL, sources
    most = jobs or available_cores()
    first = list(islice(sources, most * 4 * CANDIDATES_PER_CALL))
    if jobs is None:
        milliseconds = sum(map(_milliseconds, first))
        jobs = max(1, min(most, int(milliseconds / _MS_WORTH_A_WORKER)))
    size = CANDIDATES_PER_CALL if jobs == 1 else max(1, math.ceil(len(first) / (4 * most)))
    return jobs, size, chain(first, sources)


def _milliseconds(source: str) -> float:
    is_plot = isinstance(source, Picture) or named_like_picture(source)
    return _MS_A_PLOT if is_plot else 1 + _size(source) / _BYTES_PER_MS


def _size(path: str) -> int:
    try:
        return os.stat(path).st_size
    except (OSError, ValueError):
        return 0


def _share_archives(tasks: Iterator[Task], workers: int) -> Iterator[Task]:
    """Give a worker a whole archive when there is enough else to keep the others busy."""
    first = list(islice(tasks, workers))
    few = len(first) < workers
    for task in chain(first, tasks):
        if isinstance(task, Archive) and (few or _size(task) > _MAX_WHOLE_ARCHIVE_BYTES):
            yield from unpack(task)
        else:
            yield task


def _in_order(
    workers: "Processes | Cluster", tasks: Iterable[Any], retry: Callable[[Any], Any]
) -> Iterator[Any]:
    """Each task's result, or else, if its worker died, what `retry` makes of the task."""
    in_flight: deque[tuple[Any, Callable[[], Any]]] = deque()

    def oldest() -> Any:
        task, result = in_flight.popleft()
        try:
            return result()
        except WorkerError:
            return retry(task)

    for task in tasks:
        in_flight.append((task, workers.submit(task)))
        while len(in_flight) >= workers.window:
            yield oldest()
    while in_flight:
        yield oldest()


def _batches(workers: "Processes | Cluster", tasks: Iterable[Task]) -> Iterator[Batch]:
    """Only a file that kills a worker when it is on its own becomes a failure."""

    def one_by_one(task: Task) -> Iterator[Batch]:
        for part in unpack(task) if isinstance(task, Archive) else [task]:
            singles = [part._replace(locations=[location]) for location in part.locations]
            for batches in _in_order(workers, singles, failed) if singles else [[part]]:
                yield from batches

    def failed(single: Batch) -> list[Batch]:
        failure = ReadError(str(single.locations[0]), WORKER_DIED)
        return [single._replace(locations=[], failures=[failure])]

    return chain.from_iterable(_in_order(workers, tasks, one_by_one))
