"""Workers of a Dask cluster. They must see the files at the same paths as this process."""

import json
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path

from distributed import Client, Future, KilledWorker

import psrvet
from psrvet.errors import PsrvetError, UsageError, WorkerError
from psrvet.workers.cluster_side import Holder, Janitor, check_version, clear_up, psrvet_batch
from psrvet.workers.tasks import Batch, Job, Task

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 2
_REMIND_SECONDS = 60
_GONE, _RESUME = "the Dask cluster has gone or failed", "once it is back, continue with --resume"


class Cluster:
    def __init__(self, job: Job, address: str) -> None:
        self._address = address
        self._run = f"psrvet-{uuid.uuid4().hex}"
        self._threads, self._count_at, self._remind_at = 0, 0.0, 0.0
        try:
            # Dask itself would wait for ever for a scheduler file that is not there.
            is_file = address.endswith(".json")
            host = json.loads(Path(address).read_bytes())["address"] if is_file else address
            self._client = Client(host, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise UsageError(f"{address}: no Dask scheduler answers there ({error})") from None
        try:
            self._install(job)
        except BaseException:
            self.close()
            raise

    @property
    def window(self) -> int:
        """How many tasks may be in flight."""
        with self._connected():
            return 2 * self._count_threads() + 2

    def submit(self, task: Task) -> Callable[[], list[Batch]]:
        """As `Processes.submit`."""
        # Dask searches plain containers for keys and futures, one item at a time.
        with self._connected():
            future = self._client.submit(partial(psrvet_batch, self._run, task), pure=False)
        return partial(self._result, future)

    def _result(self, future: Future) -> list[Batch]:
        with self._connected():
            while not future.done():
                with suppress(TimeoutError):
                    future.exception(timeout=_RECOUNT_SECONDS)
                self._count_threads()
            return future.result()

    def close(self) -> None:
        if self._client.status == "running":
            with suppress(Exception):
                self._client.run_on_scheduler(clear_up, self._run)
        self._client.close()

    def _install(self, job: Job) -> None:
        def version() -> str:  # Sent as code, since another release may not have it.
            return import_module("psrvet").__version__

        remedy = "install the same version on its scheduler and workers"
        with self._connected("the cluster cannot load psrvet", remedy):
            scheduler = self._client.run_on_scheduler(version)
            for place, found in {self._address: scheduler, **self._client.run(version)}.items():
                check_version(place, found, psrvet.__version__)
            self._client.register_plugin(Janitor(self._run, self._client.id), name=self._run)
            self._client.register_plugin(Holder(job, psrvet.__version__), name=self._run)

    def _count_threads(self) -> int:
        """Workers come and go as the batch system starts and ends their jobs."""
        if (now := time.monotonic()) > self._count_at:
            self._threads = sum(self._client.nthreads().values())
            self._count_at = now + _RECOUNT_SECONDS
            if not self._threads and now > self._remind_at:
                self._remind_at = now + _REMIND_SECONDS
                message = f"psrvet: {self._address} has no workers; waiting for workers to join"
                print(message, file=sys.stderr, flush=True)
        return self._threads

    @contextmanager
    def _connected(self, cause: str = _GONE, remedy: str = _RESUME) -> Iterator[None]:
        try:
            yield
        except PsrvetError:
            raise
        except KilledWorker:
            raise WorkerError from None
        except Exception as error:  # Dask's errors share no narrower base.
            raise UsageError(f"{self._address}: {cause} ({error!r}); {remedy}") from None
