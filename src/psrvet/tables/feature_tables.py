"""Reading tables of Lyon's eight features: ours, the published ones, and PulsarFeatureLab's."""

import os
import re
from array import array
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, islice
from pathlib import Path

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.errors import TableError
from psrvet.folds.lyon import FEATURE_NAMES
from psrvet.formats.delimited import Row, Table, cell, read_table, text_lines
from psrvet.tables import feature_columns
from psrvet.tables.labels import UNLABELLED, label_code

FEATURELAB_RELATION = "Pulsar_Feature_Data_Type_6"

_ROWS_TO_INSPECT = 100
_MISSING = {"?", "na", "n/a", "null"}
_LARGEST = float(np.finfo(np.float32).max)
_ARFF_ATTRIBUTE = re.compile(r"""\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|(\S+))""", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """One row for each candidate."""

    path: str
    features: FloatArray
    """In the order of FEATURE_NAMES; NaN where a value is missing."""
    labels: np.ndarray
    """1, 0 or UNLABELLED."""
    names: np.ndarray
    """The candidate's path as the table gives it, else `table.csv:LINE`."""
    recipe: str | None = None
    """Known only from a header that `psrvet features` or PulsarFeatureLab wrote."""
    groups: np.ndarray | None = None
    periods: FloatArray | None = None
    """Milliseconds."""

    def __len__(self) -> int:
        return len(self.labels)

    def subset(self, rows: np.ndarray) -> "FeatureTable":
        arrays = {key: value for key, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **{key: value[rows] for key, value in arrays.items()})

    def labelled(self) -> "FeatureTable":
        """The rows that have a label. None of them may lack a value."""
        table = self.subset(self.labels != UNLABELLED)
        if not len(table):
            raise TableError(f"{self.path}: has no labels; add a last column of 1 (pulsar) or 0")
        if len(gaps := np.argwhere(np.isnan(table.features))):
            row, column = gaps[0]
            raise TableError(
                f"{self.path}: {len(set(gaps[:, 0]))} rows lack a value, first "
                f"{FEATURE_NAMES[column]} of {table.names[row]}; fill them in or remove them"
            )
        return table


def is_feature_table(path: str | os.PathLike[str]) -> bool:
    """Whether this is a text file that starts like a table of the eight features."""
    if not os.path.isfile(path):  # noqa: PTH113
        return False
    try:
        _open(os.fspath(path))
    except TableError:
        return False
    return True


def read_feature_table(path: str | os.PathLike[str]) -> FeatureTable:
    """Read CSV or ARFF, with or without a header, labels and paths."""
    table, columns = _open(os.fspath(path))
    values, periods, labels, names, groups = array("d"), array("d"), [], [], []
    code_of = cache(lambda word: UNLABELLED if word == "?" else label_code(word))
    stem = Path(path).name
    for row in table.rows:
        row, comment = _without_comment(table, row)
        # Spreadsheets pad rows with empty cells. A short row may have lost any of its values.
        if len(row.cells) < columns.width or any(row.cells[columns.width :]):
            raise table.error(row, f"{len(row.cells)} cells where {columns.width} are expected")
        try:
            values.extend([float(row.cells[column]) for column in columns.features])
        except ValueError:
            values.extend([_number(table, row, column) for column in columns.features])
        try:
            labels.append(code_of(cell(row, columns.label)))
        except ValueError as error:
            raise table.error(row, error) from None
        names.append(cell(row, columns.path) or comment or f"{stem}:{row.line}")
        groups.append(cell(row, columns.group) or names[-1])
        if columns.period is not None:
            periods.append(_number(table, row, columns.period))
    if not labels:
        raise TableError(f"{path}: has a header but no rows")
    features = np.array(values).reshape(len(labels), -1)
    features[~(np.abs(features) <= _LARGEST)] = np.nan
    return FeatureTable(
        table.path,
        _skewness_first(features) if columns.may_be_swapped else features,
        np.array(labels),
        np.array(names, dtype=object),
        columns.recipe,
        None if columns.group is None else np.array(groups),
        None if columns.period is None else _milliseconds(np.array(periods)),
    )


def _open(path: str) -> tuple[Table, feature_columns.Columns]:
    table = _arff_table(path) or read_table(path, feature_columns.is_header)
    if table.header:
        return table, feature_columns.by_name(table)
    head = list(islice(table.rows, _ROWS_TO_INSPECT))
    bare = [_without_comment(table, row)[0] for row in head]
    columns, titles = feature_columns.by_place(table, bare)
    return replace(table, rows=chain(head[titles:], table.rows)), columns


def _arff_table(path: str) -> Table | None:
    """With the attributes as its header. PulsarFeatureLab's get the names of its recipe."""
    lines, names, from_featurelab = enumerate(text_lines(path), 1), [], False
    for _, line in islice(lines, _ROWS_TO_INSPECT):
        if line.strip().lower() == "@data":
            break
        if found := _ARFF_ATTRIBUTE.match(line):
            names.append(found[1] or found[2] or found[3] or "")
        from_featurelab |= line.split() == ["@relation", FEATURELAB_RELATION]
    else:
        return None
    if from_featurelab:
        names[: len(FEATURE_NAMES)] = feature_columns.recipe_header("featurelab")
    data = ((number, line) for number, line in lines if line.strip()[:1] not in ("", "%"))
    rows = (Row(at, [text.strip().strip("'\"") for text in line.split(",")]) for at, line in data)
    return Table(path, ",", names, rows)


def _without_comment(table: Table, row: Row) -> tuple[Row, str]:
    """Split off the `%path` that PulsarFeatureLab appends, which may hold the delimiter."""
    if "%" in "".join(row.cells):
        for column in range(len(FEATURE_NAMES), len(row.cells)):
            if row.cells[column].startswith("%"):
                comment = table.delimiter.join(row.cells[column:])[1:]
                return Row(row.line, row.cells[:column]), comment
    return row, ""


def _number(table: Table, row: Row, column: int) -> float:
    return np.nan if cell(row, column).lower() in _MISSING else table.number(row, column)


def _milliseconds(periods: FloatArray) -> FloatArray:
    """No search reaches below 0.1 ms, so a column that does is in seconds."""
    return periods * 1000 if ((periods > 0) & (periods < 0.1)).any() else periods


def _skewness_first(features: FloatArray) -> FloatArray:
    """Headers often misname the third and fourth statistics, so the values decide.

    No vector has an excess kurtosis below its skewness squared, less 2 (Pearson's inequality).
    """
    for pair in ([2, 3], [6, 7]):
        first, second = features[:, pair].T
        if (second < first**2 - 2.01).any() and not (first < second**2 - 2.01).any():
            features[:, pair] = features[:, pair[::-1]]
    return features
