"""From a table of labelled features, or from labelled folds, to a model."""

import logging
import os
from dataclasses import replace
from typing import Any

from psrvet import metrics
from psrvet.errors import TableError, TrainingError, UsageError
from psrvet.folds.lyon import DEFAULT_RECIPE, FEATURE_NAMES, lacks_curve
from psrvet.models import Model
from psrvet.survey.features import extract, with_labels
from psrvet.tables.feature_tables import FeatureTable, is_feature_table, read_feature_table
from psrvet.tables.labels import read_labels
from psrvet.training.checks import Trained
from psrvet.training.splits import groups_of
from psrvet.training.tabular.ensemble import predictors
from psrvet.training.tabular.protocol import LEARNERS, Plan, Search, cells_of

_RECORDED = ("sampling", "full_grid", "cut", "as_published")


def load_features(path: str, recipe: str | None = None, jobs: int | None = None) -> FeatureTable:
    """A fold that cannot supply them is named, and left out."""
    if is_feature_table(path):
        table = read_feature_table(path).labelled()
        if recipe and table.recipe and recipe != table.recipe:
            raise UsageError(f"{path}: holds features of the {table.recipe} recipe, not {recipe}")
        return replace(table, recipe=recipe or table.recipe)
    try:
        labelled = read_labels(path)
    except TableError as error:
        also = " (nor is it a table of Lyon's eight features)" if os.path.isfile(path) else ""  # noqa: PTH113
        raise TableError(f"{error}{also}") from None
    table, failures = extract(labelled.paths, recipe or DEFAULT_RECIPE, jobs)
    if not len(table):
        raise TrainingError(f"{path}: no fold in it gives these features ({failures[0]})")
    for failure in failures:
        logging.getLogger(__name__).warning("left out %s", failure)
    grouped = replace(labelled, groups=groups_of(labelled, jobs=jobs))
    return with_labels(replace(table, path=path), grouped)


def train(
    method: str, table: FeatureTable, plan: Plan, *, may_shrink: bool = False, **fixed: Any
) -> Trained:
    """Tune `nn`, `svm`, `c50`, or all as `voting`, `stacking` or `ensemble`, and fit every row."""
    search, alone = Search(table, plan, may_shrink=may_shrink), method in LEARNERS
    grids = {name: cells_of(name, plan, **fixed) for name in ([method] if alone else LEARNERS)}
    predictor = predictors(search.tune(grids), search)[method]
    threshold = predictor.threshold(search.labels, plan)
    figures = metrics.summary(search.labels, predictor.held_out[0], threshold)
    columns = table.features.shape[1]
    names = FEATURE_NAMES if columns == len(FEATURE_NAMES) else range(columns)
    # Folds without a DM curve can be scored only by a model that has seen both kinds of them.
    needs_curve = table.recipe == DEFAULT_RECIPE and names is FEATURE_NAMES
    needs_curve = needs_curve and len(set(table.labels[lacks_curve(table.features)])) < 2
    description = Model(
        method=method if alone else "ensemble",
        inputs={"kind": "features", "recipe": table.recipe, "needs_curve": needs_curve},
        members={},
        threshold=threshold,
        seed=plan.random_state,
        training={
            **metrics.class_counts(table.labels),
            "features": [names[c] for c in predictor.members[0].fitted.scaling.columns],
            "settings": {member.learner: member.cell for member in predictor.members},
            "rule": None if alone else predictor.name,
            "max_fpr": plan.fpr,
            **{key: getattr(plan, key) for key in _RECORDED},
        },
        figures={"cross_validation": metrics.defined(figures)},
    )
    held_out = predictor.held_out[0, search.labels == 1]
    final = predictor.decision(table.features[table.labels == 1])
    return Trained(predictor, description, [held_out >= threshold, final >= threshold])
