"""Lyon's features of many files, and the scores of rows of them."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from psrvet.candidate import Candidate, FloatArray
from psrvet.errors import ModelError, ReadError
from psrvet.folds.lyon import FEATURE_NAMES, NO_CURVE, features, lacks_curve
from psrvet.models.model import Model
from psrvet.tables.feature_tables import FeatureTable
from psrvet.tables.labels import UNLABELLED, LabelledSet
from psrvet.workers.loading import measure_each

_ROWS_AT_ONCE = 2048


def extract(
    sources: Sequence[str], recipe: str, jobs: int | None = None
) -> tuple[FeatureTable, list[ReadError]]:
    """An unlabelled table of the files in order, and the causes of those that have no row."""
    failures: list[ReadError] = []
    found = list(measure_each(partial(_row, recipe), sources, failures, jobs, recipe))
    rows = np.reshape([row for _, row in found], (-1, 1 + len(FEATURE_NAMES)))
    labels, names = np.full(len(rows), UNLABELLED), np.array([name for name, _ in found], object)
    return FeatureTable("", rows[:, 1:], labels, names, recipe, periods=rows[:, 0]), failures


def _row(recipe: str, fold: Candidate) -> FloatArray:
    return np.append(1000 * fold.period, features([fold], recipe))


def with_labels(table: FeatureTable, labelled: LabelledSet) -> FeatureTable:
    """The table, with the label and group of each of its files that the set has."""
    row_of = {os.path.realpath(path): row for row, path in enumerate(labelled.paths)}
    # The label file's own spelling wins where links share a target.
    row_of |= {path: row for row, path in enumerate(labelled.paths)}
    labels, groups = table.labels.copy(), table.names.copy()
    for at, name in enumerate(table.names):
        row = row_of.get(os.path.abspath(name), row_of.get(os.path.realpath(name)))  # noqa: PTH100
        if row is not None:
            labels[at] = labelled.labels[row]
            if labelled.groups[row] != labelled.paths[row]:
                groups[at] = labelled.groups[row]
    return replace(table, labels=labels, groups=groups)


def score_features(
    model: Model, features: FloatArray, recipe: str | None = None
) -> tuple[FloatArray, dict[int, str]]:
    """Scores of the rows, and by row number the cause of each that is NaN.

    `recipe` is the table's, if known.
    """
    if model.inputs["kind"] != "features":
        raise ModelError(
            f"{model.name} scores folds, not feature tables; "
            "give --model one made by `psrvet train nn`, `svm`, `c50` or `ensemble`"
        )
    if recipe and model.recipe and recipe != model.recipe:
        raise ModelError(
            f"{model.name} needs the {model.recipe} recipe, but the table holds the {recipe} one; "
            f"run `psrvet features --recipe {model.recipe}`"
        )
    causes = {
        int(row): f"no finite value for {FEATURE_NAMES[column]}"
        for row, column in np.argwhere(~np.isfinite(features))[::-1]
    }
    if model.inputs.get("needs_curve"):
        causes |= dict.fromkeys(np.flatnonzero(lacks_curve(features)).tolist(), NO_CURVE)
    scores = np.full(len(features), np.nan)
    usable = np.delete(np.arange(len(features)), list(causes))
    for start in range(0, len(usable), _ROWS_AT_ONCE):
        rows = usable[start : start + _ROWS_AT_ONCE]
        scores[rows] = model.score_inputs({"features": features[rows].astype(np.float32)})
    return scores, causes
