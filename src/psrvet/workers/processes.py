"""The one pool of worker processes on this machine.

The standard pools give up, or hang, when a worker dies, and their workers outlive a killed parent.
Here each worker has its own pipe and one task, so a death costs that task and nothing else.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from traceback import format_exc
from typing import Any

from threadpoolctl import threadpool_limits

from psrvet.errors import UsageError, WorkerError

# Forked workers start in milliseconds and share the model; other systems cannot fork safely.
_CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


class Processes:
    def __init__(self, function: Callable[[Any], Any], jobs: int) -> None:
        self.window = 3 * jobs
        """How many tasks may be in flight."""
        self._function, self._jobs = function, jobs
        self._processes: dict[Connection, Any] = {}
        # Each task goes with a list, which is given its value and its error when it is done.
        self._waiting: deque[tuple[Any, list[Any]]] = deque()
        self._running: dict[Connection, list[Any]] = {}

    def submit(self, task: Any) -> Callable[[], Any]:
        """Returns a function that waits for the result. That raises WorkerError after a death."""
        outcome: list[Any] = []
        self._waiting.append((task, outcome))
        self._exchange(timeout=0)
        return partial(self._result, outcome)

    def _result(self, outcome: list[Any]) -> Any:
        while not outcome:
            self._exchange(timeout=None)
        value, error = outcome
        if error is not None:
            raise error
        return value

    def close(self) -> None:
        for pipe in list(self._processes):
            self._bury(pipe)

    def _exchange(self, timeout: float | None) -> None:
        """Take in finished results, and give every idle worker a task."""
        pipe: Any
        for pipe in wait(list(self._processes), timeout) if self._processes else ():
            try:
                outcome = pipe.recv()
            except (EOFError, OSError):
                outcome = None, WorkerError()
                self._bury(pipe)
            self._running.pop(pipe, []).extend(outcome)
        while self._waiting and len(self._running) < self._jobs:
            idle = self._processes.keys() - self._running.keys()
            pipe = idle.pop() if idle else self._start()
            task, self._running[pipe] = self._waiting.popleft()
            with suppress(OSError):  # A dead worker shows when its result is read.
                pipe.send(task)

    def _start(self) -> Connection:
        try:
            ours, theirs = _CONTEXT.Pipe()
            process = _CONTEXT.Process(target=_serve, args=(self._function, theirs), daemon=True)
            process.start()
        except OSError as error:
            raise UsageError(f"cannot start a worker ({error.strerror}); use a lower -j") from None
        theirs.close()
        self._processes[ours] = process
        return ours

    def _bury(self, pipe: Connection) -> None:
        process = self._processes.pop(pipe)
        pipe.close()
        process.kill()
        process.join()


def _serve(function: Callable[[Any], Any], pipe: Connection) -> None:
    # Ctrl-C reaches the whole process group, and the parent ends the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # This also keeps a forked worker from waiting on its parent's OpenMP threads.
    threadpool_limits(1)
    threading.Thread(target=end_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):
        while True:
            task = pipe.recv()
            try:
                outcome: Any = function(task), None
            except Exception as error:
                error.add_note(f"In a worker:\n{format_exc()}")
                outcome = None, error
            pipe.send(outcome)


def end_with_parent() -> None:
    """A task can take many minutes, and a killed parent cannot end it."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
