"""Long work in a process of its own, which reports its progress and can be stopped.

In the server's process, training would hold up every key press, and workers forked from among its
threads could hang.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from traceback import print_exc
from typing import Any

from psrvet.errors import PsrvetError, TrainingError
from psrvet.progress import Report, reporting
from psrvet.workers.processes import end_with_parent

_SECONDS_TO_TIDY = 3
_NICENESS = 5


class Background:
    """`work`, its arguments and its result must be picklable."""

    def __init__(self, work: Callable[..., Any]) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(work, theirs))
        self._process.start()
        theirs.close()
        self._stopping = threading.Lock()

    def result(self, arguments: tuple, report: Report) -> Any:
        try:
            self._pipe.send(arguments)
            while (message := self._pipe.recv())[0] == "progress":
                report(*message[1])
        except (EOFError, OSError):
            raise TrainingError("its process was killed (out of memory?)") from None
        finally:
            self.stop()
        if message[0] == "error":
            raise TrainingError(message[1])
        return message[1]

    def stop(self) -> None:
        """Its workers end with it."""
        with self._stopping:
            self._process.terminate()
            self._process.join(_SECONDS_TO_TIDY)
            self._process.kill()
            self._process.join()


def _serve(work: Callable[..., Any], pipe: Connection) -> None:
    # Ctrl-C reaches the whole process group, and the parent ends this one.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    threading.Thread(target=end_with_parent, daemon=True).start()
    os.nice(_NICENESS)
    try:
        with reporting(lambda *progress: pipe.send(("progress", progress))):
            pipe.send(("result", work(*pipe.recv())))
    except Exception as error:  # Whatever went wrong, the page must hear of it.
        if not isinstance(error, PsrvetError | OSError):
            print_exc()
        pipe.send(("error", str(error) or type(error).__name__))
