"""What the Adapt button does, in a process of its own: learn, score again, and save both."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.drawing.facts import counted, file_name
from psrvet.errors import ModelError, TrainingError
from psrvet.models import Model, builtin_models, load_model, save_model
from psrvet.models.file import MODEL_FILE
from psrvet.output import check_outputs
from psrvet.progress import progress_bar
from psrvet.review.rankings import Names
from psrvet.survey.ranking import model_cell, rank
from psrvet.tables.labels import LabelledSet
from psrvet.tables.ranked import REFINED, Ranked
from psrvet.tables.writing import save
from psrvet.workers.mapping import map_candidates

STEPS = READING, LEARNING, SCORING = "Reading the labelled folds", "Learning", "Scoring"
"""As their progress bars are named."""


class Job(NamedTuple):
    learn: Callable[[LabelledSet, Model, int | None], tuple[Model, list[str]]]
    """From labels, a model and a number of jobs: a new model, and its checks. It is pickled."""
    names: Names
    model: str | None = None
    """By default the one that scored the tables, which is looked for in `folders`."""
    folders: Sequence[Path] = ()
    jobs: int | None = None

    def run(self, labelled: LabelledSet, table: Ranked) -> str:
        """Says what came of it. The paths of `table` are absolute."""
        check_outputs((self.names.unused()[1], MODEL_FILE))
        scored_by = set(table.model) - {""}
        parent, readable = self._starting_model(scored_by), self._readable(labelled)
        model, findings = self.learn(readable, parent, self.jobs)
        refines = not scored_by or any(cell.endswith(REFINED) for cell in scored_by)
        scored = rank(table.path, model=model, jobs=self.jobs, refine=refines)

        row_of = {path: row for row, path in enumerate(table.path)}
        before = table.take(np.array([row_of[path] for path in scored.path]))
        kept = {name: getattr(before, name) for name in ("known", "harmonic", "rfi", "catalogue")}
        # Relative to the table where they can be, so that the folder may be moved.
        folder = os.path.realpath(self.names.folder)
        paths = [path.removeprefix(folder + os.sep) for path in scored.path]
        table_file, model_file = self.names.unused()
        save_model(model, model_file)
        save([replace(scored, path=paths, base=[folder] * len(paths), **kept)], table_file)

        if skipped := len(labelled) - len(readable):
            findings.append(f"{counted(skipped, 'labelled file')} unreadable, and left out")
        if lost := (np.isnan(scored.score) & ~np.isnan(before.score)).sum():
            findings.append(f"{counted(lost, 'file')} could no longer be read")
        now, then = ((each.score >= PASS_SCORE).sum() for each in (scored, table))
        return (
            f"{now:,} worth a look in the new ranking, from {then:,}. "
            f"Adapted from {file_name(parent.name)}, and saved as {table_file.name} and "
            f"{model_file.name}. Checks: {'; '.join(findings)}."
        )

    def _starting_model(self, scored_by: set[str]) -> Model:
        if self.model is not None or not scored_by:
            return load_model(self.model)
        files = (path for folder in self.folders for path in sorted(folder.glob("*.psrvet")))
        for name in [*builtin_models(), *map(str, dict.fromkeys(files))]:
            with suppress(ModelError):
                model = load_model(name)
                if scored_by in ({model_cell(model)}, {model_cell(model.without_refinement())}):
                    return model
        raise TrainingError(
            f"the folds were scored by {' and '.join(sorted(scored_by))}; "
            "start psrvet review with --model FILE to say which model to adapt"
        )

    def _readable(self, labelled: LabelledSet) -> LabelledSet:
        readable, failures = set(), []
        with progress_bar(READING, len(labelled)) as advance:
            for batch in map_candidates(len, labelled.paths, jobs=self.jobs, recipe="default"):
                readable.update(batch.locations)
                failures += batch.failures
                advance(len(batch.locations) + len(batch.failures))
        if not readable:
            raise TrainingError(f"no labelled fold can be read ({failures[0]})")
        return labelled.subset([path in readable for path in labelled.paths])
