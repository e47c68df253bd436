"""What Adapt does, in a process of its own: learn, score again, and save both results."""

import os
from collections.abc import Callable, Iterator, Sequence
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
from psrvet.review.adapt.rankings import Names
from psrvet.sifting.sifted import SiftedFolds
from psrvet.survey.ranking import model_cell
from psrvet.survey.rows import Rows
from psrvet.survey.scoring import map_rows
from psrvet.tables.labels import LabelledSet
from psrvet.tables.ranked import Ranked
from psrvet.tables.writing import save
from psrvet.workers.mapping import map_candidates

STEPS = READING, LEARNING, SCORING = "Reading the labelled folds", "Learning", "Scoring again"


class Method(NamedTuple):
    learn: Callable[[LabelledSet, Model, int | None], tuple[Model, list[str]]]
    """From labels, a model and a number of jobs: a new model, and its checks. It is pickled."""
    model: str | None = None
    """By default the one that scored the tables, which is looked for in `folders`."""
    folders: Sequence[Path] = ()
    jobs: int | None = None


def run(method: Method, labelled: LabelledSet, table: Ranked, names: Names) -> str:
    """Says what came of it. The paths of `table` are absolute."""
    check_outputs((names.model(names.unused()), MODEL_FILE))
    parent, refining = _starting_model(method, set(table.model) - {""})
    readable = _readable(labelled, method.jobs)
    model, findings = method.learn(readable, parent, method.jobs)
    scored = _scored(table, model if refining else model.without_refinement(), method.jobs)
    # Relative to the table where they can be, so that the folder may be moved.
    folder, number = os.path.realpath(names.folder), names.unused()
    paths = [path.removeprefix(folder + os.sep) for path in scored.path]
    save_model(model, names.model(number))
    save([replace(scored, path=paths, base=[folder] * len(paths))], names.table(number))

    if skipped := len(labelled) - len(readable):
        findings.append(f"{counted(skipped, 'labelled file')} unreadable, and left out")
    if (lost := np.isnan(scored.score).sum() - np.isnan(table.score).sum()) > 0:
        findings.append(f"{counted(lost, 'file')} could no longer be read")
    after, before = ((each.score >= PASS_SCORE).sum() for each in (scored, table))
    return (
        f"{after:,} worth a look in the new ranking, from {before:,}. "
        f"Adapted from {file_name(parent.name)}, and saved as {names.table(number).name} and "
        f"{names.model(number).name}. Checks: {'; '.join(findings)}."
    )


def _starting_model(method: Method, scored_by: set[str]) -> tuple[Model, bool]:
    """And whether the folds were refined for it."""
    is_named = method.model is not None or not scored_by
    for model in [load_model(method.model)] if is_named else _models_in(method.folders):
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


def _scored(table: Ranked, model: Model, jobs: int | None) -> Ranked:
    """A row for each file, whatever has become of it. Known sources keep their names."""
    rows, row_of = Rows(), {path: row for row, path in enumerate(table.path)}
    with progress_bar(SCORING, len(row_of)) as advance:
        for batch in map_rows(model, sorted(row_of), jobs=jobs):
            rows.add_batch(batch)
            advance(len(batch.locations) + len(batch.failures))
    scored = rows.take_ranked(None, model_cell(model), annotated=False)
    before = table.take(np.array([row_of[path] for path in scored.path]))
    kept = {name: getattr(before, name) for name in ("known", "harmonic", "rfi", "catalogue")}
    return SiftedFolds(replace(scored, **kept)).folds
