"""Writing feature tables, as CSV or as the ARFF that Weka and LOTAASClassifier read."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TextIO

import numpy as np

from psrvet.errors import TableError
from psrvet.folds.lyon import DEFAULT_RECIPE, FEATURE_NAMES, RECIPES
from psrvet.formats.delimited import as_text
from psrvet.output import Kind, head
from psrvet.tables.feature_tables import (
    FEATURELAB_RELATION,
    FeatureTable,
    read_feature_table,
    recipe_header,
)
from psrvet.tables.labels import UNLABELLED
from psrvet.tables.writing import csv_line, path_cell


def feature_tables(*, labelled: bool) -> Kind:
    """What a new table may replace: one without labels must not take the place of one with."""
    name = "a table from psrvet features" + ("" if labelled else " without labels")
    return Kind(name, partial(_is_ours, labelled))


def _is_ours(may_have_labels: bool, path: Path) -> bool:
    first = head(path).decode(errors="replace").partition("\n")[0]
    starts = [f"@relation {FEATURELAB_RELATION}"]
    for recipe in RECIPES:
        starts += [f"@relation psrvet_{recipe}", ",".join(["path", *recipe_header(recipe)])]
    if first.removesuffix(",group").removesuffix(",label") not in starts:
        return False
    with suppress(TableError):  # A table with no rows.
        return may_have_labels or bool((read_feature_table(path).labels == UNLABELLED).all())
    return not first.endswith((",group", ",label"))


def write_csv(table: FeatureTable, file: TextIO) -> None:
    """`path` and the features, then `label` and `group` if the table has any."""
    recipe = table.recipe or DEFAULT_RECIPE
    columns = {"path": list(map(path_cell, table.names))}
    for name, values in zip(recipe_header(recipe), table.features.T.tolist(), strict=True):
        columns[name] = list(map(repr, values))
    if (table.labels != UNLABELLED).any():
        columns["label"] = _labels(table, unknown="")
    if table.groups is not None and (grouped := table.groups != table.names).any():
        columns["group"] = list(map(as_text, np.where(grouped, table.groups, "")))
    file.write(csv_line(list(columns)))
    file.writelines(csv_line(list(row)) for row in zip(*columns.values(), strict=True))


def write_arff(table: FeatureTable, file: TextIO) -> None:
    """The layout of PulsarFeatureLab's `--meta --arff`, in which the path is a comment."""
    recipe = table.recipe or DEFAULT_RECIPE
    relation, names = f"psrvet_{recipe}", recipe_header(recipe)
    if recipe == "featurelab":
        relation = FEATURELAB_RELATION
        names = [f"Feature_{number + 1}" for number in range(len(FEATURE_NAMES))]
    file.write(f"@relation {relation}\n")
    file.writelines(f"@attribute {name} numeric\n" for name in names)
    file.write("@attribute class {0,1}\n@data\n")
    rows = zip(table.features.tolist(), _labels(table, unknown="?"), table.names, strict=True)
    for values, label, path in rows:
        # A line break in a name would end the comment, and the rest would be read as data.
        comment = path_cell(path).replace("\n", r"\n").replace("\r", r"\r")
        file.write(f"{','.join(map(repr, values))},{label},%{comment}\n")


def _labels(table: FeatureTable, unknown: str) -> list[str]:
    return [unknown if label == UNLABELLED else str(label) for label in table.labels.tolist()]
