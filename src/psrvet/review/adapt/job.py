"""What Adapt does, in a process of its own: learn, score again, and save both results."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from psrvet.errors import ModelError, TrainingError
from psrvet.models import Model, builtin_models, load_model, save_model
from psrvet.models.file import MODEL_FILE
from psrvet.output import check_outputs, writing_text
from psrvet.progress import progress_bar
from psrvet.review.adapt.rankings import Names
from psrvet.sifting.sifted import SiftedFolds
from psrvet.survey.ranking import model_cell
from psrvet.survey.rows import Rows
from psrvet.survey.scoring import measure
from psrvet.tables.labels import LabelledSet
from psrvet.tables.pipelines import SCORE_TABLE
from psrvet.tables.ranked import Ranked
from psrvet.tables.writing import write_pages
from psrvet.workers.mapping import map_candidates

Learn = Callable[[LabelledSet, Model, int | None], tuple[Model, list[str]]]
"""Given the labels, the model to start from and the number of jobs: a new one, and its checks."""

STEPS = READING, LEARNING, SCORING = "Reading the labelled folds", "Learning", "Scoring again"


@dataclass(frozen=True)
class Method:
    """How to adapt. It goes to another process, so `learn` must be a module's own function."""

    learn: Learn
    model: str | None = None
    """By default the one that scored the tables, which is looked for in `folders`."""
    folders: Sequence[Path] = ()
    jobs: int | None = None


class Job(NamedTuple):
    method: Method
    labelled: LabelledSet
    locations: list[str]
    sources: dict[str, tuple[str, str, bool]]
    """By location, the cells `known`, `harmonic` and `rfi` of each fold that has a name."""
    scored_by: set[str]
    names: Names


class Outcome(NamedTuple):
    number: int
    parent: str
    """The model that it started from."""
    findings: list[str]
    figures: Mapping[str, Any]
    skipped: int
    """Labelled files that could not be read."""


def run(job: Job) -> Outcome:
    method, names = job.method, job.names
    check_outputs((names.model(names.unused()), MODEL_FILE))
    parent, refining = _starting_model(job)
    labelled = _readable(job.labelled, method.jobs)
    model, findings = method.learn(labelled, parent, method.jobs)
    table = _scored(job, model if refining else model.without_refinement())
    number = names.unused()
    check_outputs((names.model(number), MODEL_FILE), (names.table(number), SCORE_TABLE))
    save_model(model, names.model(number))
    with writing_text(names.table(number)) as file:
        write_pages([table], file)
    skipped = len(job.labelled) - len(labelled)
    return Outcome(number, parent.name, findings, model.figures, skipped)


def _starting_model(job: Job) -> tuple[Model, bool]:
    """And whether the folds were refined for it."""
    name, scored_by = job.method.model, job.scored_by
    is_named = name is not None or not scored_by
    # The first release's tables do not say, but one that Adapt made has its model beside it.
    if name is None and (beside := job.names.model(job.names.after)).exists():
        name = str(beside)
    for model in [load_model(name)] if is_named else _models_in(job.method.folders):
        for variant in (model, model.without_refinement()):
            if scored_by == {model_cell(variant)}:
                return model, variant is model
        if is_named:
            return model, True
    raise TrainingError(
        f"the folds were scored by {' and '.join(sorted(scored_by))}; "
        "start psrvet review with --model FILE to say which model to adapt"
    )


def _models_in(folders: Sequence[Path]) -> Iterator[Model]:
    files = (path for folder in dict.fromkeys(folders) for path in sorted(folder.glob("*.psrvet")))
    for name in [*builtin_models(), *map(str, files)]:
        with suppress(ModelError):
            yield load_model(name)


def _readable(labelled: LabelledSet, jobs: int | None) -> LabelledSet:
    readable, failures = set(), []
    with progress_bar(READING, len(labelled)) as advance:
        for batch in map_candidates(len, labelled.paths, jobs=jobs, recipe="default"):
            readable.update(batch.locations)
            failures += batch.failures
            advance(len(batch.locations) + len(batch.failures))
    if not readable:
        raise TrainingError(f"no labelled fold can be read ({failures[0]})")
    return labelled.subset([path in readable for path in labelled.paths])


def _scored(job: Job, model: Model) -> Ranked:
    """A row for each location, whatever has become of its file."""
    rows, scoring = Rows(), partial(measure, model)
    with progress_bar(SCORING, len(job.locations)) as advance:
        for batch in map_candidates(
            scoring, job.locations, jobs=job.method.jobs, recipe=model.recipe
        ):
            if batch.locations:
                rows.add(batch.locations, batch.result)
            for failure in batch.failures:
                rows.add_failure(failure.path, failure.cause)
            advance(len(batch.locations) + len(batch.failures))
    table = rows.take_ranked(None, model_cell(model), annotated=False)
    known, harmonic, rfi = zip(
        *(job.sources.get(p, ("", "", False)) for p in table.path), strict=True
    )
    # Relative to the table where they can be, so that the folder may be moved.
    folder = os.path.realpath(job.names.folder)
    table = replace(
        table,
        path=[location.removeprefix(folder + os.sep) for location in table.path],
        base=[folder] * len(table),
        known=list(known),
        harmonic=list(harmonic),
        rfi=np.array(rfi),
    )
    return SiftedFolds(table).folds
