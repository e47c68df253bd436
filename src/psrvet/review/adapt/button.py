"""Starting, following and cancelling Adapt. One run at a time serves every tab."""

import json
import logging
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.drawing.facts import counted, file_name, printable
from psrvet.errors import PsrvetError, UsageError
from psrvet.labels.exporting import judged_folds
from psrvet.labels.verdicts import Verdicts
from psrvet.review.adapt import job
from psrvet.review.adapt.background import Background
from psrvet.review.adapt.rankings import Rankings
from psrvet.tables.labels import LabelledSet


@dataclass(frozen=True)
class Saved:
    number: int
    name: str


@dataclass(frozen=True)
class Result:
    ranking: Saved
    model: str
    parent: str
    passes: int
    passes_before: int
    unreadable: int
    """Files that had a score, and could not be read this time."""
    findings: list[str]
    figures: Mapping[str, Any]
    """As the model's file has them, but with None for NaN, which a browser refuses."""


@dataclass(frozen=True)
class Status:
    state: Literal["idle", "running", "done", "failed", "cancelled"] = "idle"
    run: int = 0
    message: str = ""
    fraction: float | None = None
    """Of the step that the message names."""
    result: Result | None = None


class Adapter:
    def __init__(self, verdicts: Verdicts, rankings: Rankings, method: job.Method) -> None:
        self.status = Status()
        self._verdicts, self._rankings, self._method = verdicts, rankings, method
        self._process: Background | None = None
        self._lock = threading.Lock()

    def saved(self) -> list[Saved]:
        return list(map(self._saved, self._rankings.numbers))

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

    def _follow(self, process: Background, run: int, labelled: LabelledSet) -> None:
        def update(**changes: Any) -> None:
            with self._lock:
                if (self.status.run, self.status.state) == (run, "running"):
                    self.status = replace(self.status, **changes)

        def report(step: str, done: int, total: int | None) -> None:
            if step in job.STEPS and total:
                place = f"Step {job.STEPS.index(step) + 1} of {len(job.STEPS)}"
                update(
                    message=f"{place}: {step.lower()}, {done / total:.0%}", fraction=done / total
                )

        try:
            update(state="done", result=self._result(process.result(self._job(labelled), report)))
        except Exception as error:  # Whatever went wrong, the button must come back.
            process.stop()
            if not isinstance(error, PsrvetError | OSError):
                logging.getLogger(__name__).exception("adapting failed")
            message = f"Not adapted: {str(error).rstrip('.')}. Labels and ranking are unchanged."
            update(state="failed", message=printable(message))

    def _labelled(self) -> LabelledSet:
        folds = [each for each in judged_folds(self._verdicts) if each.training_label is not None]
        if not folds:
            raise UsageError("Nothing to learn yet: label some folds, other than weak or disputed.")
        labels = np.array([fold.training_label for fold in folds])
        scores = self._verdicts.table.score[[fold.row for fold in folds]]
        if self._method.model is None and ((scores >= PASS_SCORE) == labels).all():
            raise UsageError(
                f"Nothing to learn yet: the model agrees with all {counted(len(folds), 'label')}. "
                "It learns from RFI or noise that passes, and from pulsars that do not."
            )
        groups = np.array([fold.group for fold in folds])
        return LabelledSet(
            [fold.location for fold in folds], labels, groups, np.full(len(folds), "")
        )

    def _job(self, labelled: LabelledSet) -> job.Job:
        table = self._verdicts.table
        locations = self._verdicts.contents.locations()
        sources = {
            locations[row]: (name, table.harmonic[row], bool(table.rfi[row]))
            for row, name in enumerate(table.known)
            if name
        }
        scored_by, names = set(table.model) - {""}, self._rankings.names
        return job.Job(self._method, labelled, sorted(set(locations)), sources, scored_by, names)

    def _result(self, outcome: job.Outcome) -> Result:
        rankings, number = self._rankings, outcome.number
        before, after = rankings[0], rankings[number]
        rankings.numbers = rankings.names.saved()
        skipped = f"{counted(outcome.skipped, 'labelled file')} unreadable, and left out"
        return Result(
            ranking=self._saved(number),
            model=printable(rankings.names.model(number).name),
            parent=file_name(outcome.parent),
            passes=after.passes(),
            passes_before=before.passes(),
            unreadable=int((np.isnan(after.table.score) & ~np.isnan(before.table.score)).sum()),
            findings=outcome.findings + [skipped] * bool(outcome.skipped),
            figures=json.loads(json.dumps(outcome.figures), parse_constant=lambda text: None),
        )

    def _saved(self, number: int) -> Saved:
        return Saved(number, printable(self._rankings.names.table(number).name))
