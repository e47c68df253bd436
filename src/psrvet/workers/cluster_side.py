"""What runs on a Dask cluster's scheduler and workers. All of it goes by the run's name."""

import ctypes
import os
import platform
import threading
from typing import cast

from distributed import Scheduler, SchedulerPlugin, Worker, WorkerPlugin, get_client, get_worker

import psrvet
from psrvet.errors import UsageError, WorkerError
from psrvet.workers.tasks import Batch, Job, Task

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_one_task_at_a_time = threading.Lock()


class Holder(WorkerPlugin):
    """The scheduler hands a plugin to each worker once, including those that join later."""

    def __init__(self, job: Job, version: str) -> None:
        self.job, self.version = job, version

    def setup(self, worker: Worker) -> None:
        # Dask has glibc hand freed memory straight back, so each file and array would be paged in
        # afresh, which doubles the cost of scoring. These are the limits that glibc itself reaches.
        _tune_allocator(_M_MMAP_THRESHOLD, 32 << 20)
        _tune_allocator(_M_TRIM_THRESHOLD, 64 << 20)

    def teardown(self, worker: Worker) -> None:
        if (usual := os.environ.get("MALLOC_TRIM_THRESHOLD_", "")).isdecimal():
            _tune_allocator(_M_TRIM_THRESHOLD, int(usual))


class Janitor(SchedulerPlugin):
    """Clears up after a run that was killed."""

    def __init__(self, run: str, client: str) -> None:
        self.run, self.client = run, client

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client == self.client:
            scheduler.loop.add_callback(clear_up, self.run, scheduler)


async def clear_up(run: str, dask_scheduler: Scheduler) -> None:
    if run in dask_scheduler.plugins:
        dask_scheduler.remove_plugin(run)
    if run in dask_scheduler.worker_plugins:
        await dask_scheduler.unregister_worker_plugin(None, run)
    dask_scheduler.task_metadata.pop(run, None)


def check_version(place: str, found: str, ours: str) -> None:
    if found != ours:
        raise UsageError(
            f"{place}: has psrvet {found}, not {ours}; "
            "install the same version on the scheduler and every worker"
        )


def psrvet_batch(run: str, task: Task) -> list[Batch]:
    """Dask runs a task again when its worker dies, and a fatal file would kill one after another.

    So the scheduler keeps a note of each unfinished task, and one that finds its own gives up.
    """
    worker, client = get_worker(), get_client()
    holder = cast(Holder, worker.plugins[run])
    check_version(worker.address, psrvet.__version__, holder.version)
    key = [run, str(worker.get_current_task())]
    if client.get_metadata(key, False):
        raise WorkerError
    with _one_task_at_a_time:
        client.set_metadata(key, True)
        batches = holder.job.run_whole(task)
        client.set_metadata(key, False)
    return batches


def _tune_allocator(parameter: int, value: int) -> None:
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(parameter, value)
