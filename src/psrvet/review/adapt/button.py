"""Starting, following and cancelling Adapt. One run at a time serves every tab."""

import threading
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.drawing.facts import counted, printable
from psrvet.errors import UsageError
from psrvet.labels.exporting import judged_folds
from psrvet.labels.verdicts import Verdicts
from psrvet.review.adapt import job
from psrvet.review.adapt.background import Background
from psrvet.review.adapt.rankings import Rankings
from psrvet.tables.labels import LabelledSet


class Status(NamedTuple):
    state: Literal["idle", "running", "done", "failed", "cancelled"] = "idle"
    run: int = 0
    message: str = ""
    fraction: float | None = None
    """Of the step that the message names."""


class Adapter:
    def __init__(self, verdicts: Verdicts, rankings: Rankings, method: job.Method) -> None:
        self.status = Status()
        self._verdicts, self._rankings, self._method = verdicts, rankings, method
        self._process: Background | None = None
        self._lock = threading.Lock()

    def start(self) -> None:
        """Unless it is running already."""
        with self._lock:
            if self.status.state == "running":
                return
            labelled = self._labelled()
            self._process = Background(job.run)
            self.status = Status("running", self.status.run + 1, "Starting")
            arguments = self._process, self.status.run, labelled
            threading.Thread(target=self._follow, args=arguments, daemon=True).start()

    def cancel(self) -> None:
        """Returns once its processes have ended."""
        with self._lock:
            if self._process is not None and self.status.state == "running":
                self.status = Status("cancelled", self.status.run, "Adapt was cancelled.")
                self._process.stop()

    close = cancel

    def _labelled(self) -> LabelledSet:
        folds = [each for each in judged_folds(self._verdicts) if each.training_label is not None]
        if not folds:
            raise UsageError("Nothing to learn yet: label some folds, other than weak or disputed.")
        labels = np.array([fold.training_label for fold in folds])
        passes = self._verdicts.table.score[[fold.row for fold in folds]] >= PASS_SCORE
        if self._method.model is None and (passes == labels).all():
            raise UsageError(
                f"Nothing to learn yet: the model agrees with all {counted(len(folds), 'label')}. "
                "It learns from RFI or noise that passes, and from pulsars that do not."
            )
        paths, groups = [fold.location for fold in folds], [fold.group for fold in folds]
        return LabelledSet(paths, labels, np.array(groups), np.full(len(folds), ""))

    def _follow(self, process: Background, run: int, labelled: LabelledSet) -> None:
        def update(message: str, **changes: Any) -> None:
            with self._lock:
                if (self.status.run, self.status.state) == (run, "running"):
                    self.status = self.status._replace(message=printable(message), **changes)

        def report(step: str, done: int, total: int | None) -> None:
            if step in job.STEPS and total:
                place = f"Step {job.STEPS.index(step) + 1} of {len(job.STEPS)}"
                update(f"{place}: {step.lower()}, {done / total:.0%}", fraction=done / total)

        paths = self._verdicts.contents.locations()
        table = replace(self._verdicts.table, path=paths, location=paths)
        try:
            outcome = process.result((self._method, labelled, table, self._rankings.names), report)
        except Exception as error:  # Whatever went wrong, the button must come back.
            cause = str(error).rstrip(".")
            update(f"Not adapted: {cause}. Labels and ranking are unchanged.", state="failed")
        else:
            self._rankings.saved = self._rankings.names.saved()
            update(outcome, state="done")
