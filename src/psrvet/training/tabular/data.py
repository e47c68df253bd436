"""Labelled features to train on, from a table or from folds."""

import logging
import os
from dataclasses import replace

from psrvet.errors import TableError, TrainingError, UsageError
from psrvet.folds.lyon import DEFAULT_RECIPE
from psrvet.survey.features import extract, with_labels
from psrvet.tables.feature_tables import FeatureTable, is_feature_table, read_feature_table
from psrvet.tables.labels import read_labels
from psrvet.training.splits import groups_of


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
