"""Starting, following and cancelling Adapt. One run at a time serves every tab.

It has a process of its own. In the server's, training would hold up every key press, and workers
forked from among its threads could hang.
"""

import multiprocessing
import os
import signal
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from traceback import print_exc
from typing import Literal, NamedTuple

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.drawing.facts import counted, printable
from psrvet.errors import PsrvetError, UsageError
from psrvet.labels.exporting import judged_folds
from psrvet.progress import reporting
from psrvet.review.adapt_job import STEPS, Job
from psrvet.review.rankings import Rankings
from psrvet.tables.labels import LabelledSet
from psrvet.tables.ranked import Ranked
from psrvet.workers.processes import end_with_parent

_SECONDS_TO_TIDY = 3
_NICENESS = 5
_FAILED = "Not adapted: {}. Labels and ranking are unchanged."


class Status(NamedTuple):
    state: Literal["idle", "running", "done", "failed", "cancelled"] = "idle"
    message: str = ""
    fraction: float | None = None
    """Of the step that the message names."""


class Adapter:
    def __init__(self, rankings: Rankings, job: Job) -> None:
        self.status, self.runs = Status(), 0
        self.rankings, self._verdicts, self._job = rankings, rankings.labelling, job
        self._lock = threading.Lock()

    def start(self) -> None:
        """Unless it is running already."""
        with self._lock:
            if self.status.state == "running":
                return
            table = self.rankings.as_scored().table
            labelled, paths = self._labelled(), [*map(self._verdicts.contents.real, table.location)]
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe(duplex=False)
            work = (theirs, self._job, labelled, replace(table, path=paths, location=paths))
            self._process = context.Process(target=_work, args=work)
            with theirs:
                self._process.start()
            self.status, self.runs = Status("running", "Starting"), self.runs + 1
            self._ending = Status("failed", _FAILED.format("it was killed (out of memory?)"))
            self._follower = threading.Thread(target=self._follow, args=[ours], daemon=True)
            self._follower.start()

    def cancel(self) -> None:
        """Returns once its process has ended, and the workers end with that."""
        with self._lock:
            if self.status.state == "running":
                self._ending = Status("cancelled", "Adapt was cancelled.")
                self._process.terminate()
                self._follower.join(_SECONDS_TO_TIDY)
                self._process.kill()
                self._follower.join()

    close = cancel

    def _labelled(self) -> LabelledSet:
        folds = [each for each in judged_folds(self._verdicts) if each.training_label is not None]
        if not folds:
            raise UsageError("Nothing to learn yet: label some folds, other than weak or disputed.")
        labels = np.array([fold.training_label for fold in folds])
        passes = self._verdicts.table.score[[fold.row for fold in folds]] >= PASS_SCORE
        if self._job.model is None and (passes == labels).all():
            raise UsageError(
                f"Nothing to learn yet: the model agrees with all {counted(len(folds), 'label')}. "
                "It learns from RFI or noise that passes, and from pulsars that do not."
            )
        paths, groups = [fold.location for fold in folds], [fold.group for fold in folds]
        return LabelledSet(paths, labels, np.array(groups), np.full(len(folds), ""))

    def _follow(self, pipe: Connection) -> None:
        with pipe, suppress(EOFError, OSError):
            while (status := pipe.recv()).state == "running":
                self.status = status
            self._ending = status
        self._process.join()
        self.rankings.saved = self.rankings.names.saved()
        self.status = self._ending


def _work(pipe: Connection, job: Job, labelled: LabelledSet, table: Ranked) -> None:
    def report(step: str, done: int, total: int | None) -> None:
        if step in STEPS and total:
            place = f"Step {STEPS.index(step) + 1} of {len(STEPS)}"
            pipe.send(
                Status("running", f"{place}: {step.lower()}, {done / total:.0%}", done / total)
            )

    # Ctrl-C reaches the whole process group, and the parent ends this one.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    threading.Thread(target=end_with_parent, daemon=True).start()
    os.nice(_NICENESS)
    try:
        with reporting(report):
            pipe.send(Status("done", printable(job.run(labelled, table))))
    except Exception as error:  # Whatever went wrong, the page must hear of it.
        if not isinstance(error, PsrvetError | OSError):
            print_exc()
        cause = str(error).rstrip(".") or type(error).__name__
        pipe.send(Status("failed", printable(_FAILED.format(cause))))
