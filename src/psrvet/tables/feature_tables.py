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
from psrvet.folds.lyon import DEFAULT_RECIPE, FEATURE_NAMES, RECIPES
from psrvet.formats.delimited import Row, Table, cell, parse_number, read_table, text_lines
from psrvet.tables.labels import UNLABELLED, label_code

FEATURELAB_RELATION = "Pulsar_Feature_Data_Type_6"

_ROWS_TO_INSPECT = 100
_MISSING = {"?", "na", "n/a", "null"}
_LARGEST = float(np.finfo(np.float32).max)
_ARFF_ATTRIBUTE = re.compile(r"""\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|(\S+))""", re.IGNORECASE)
_COUNT = len(FEATURE_NAMES)
_PATH = ("path", "filename", "file_name", "file")
_LABEL = ("label", "class", "target_class", "target", "classification", "is_pulsar", "y")
_OTHER_COLUMNS = (_LABEL, _PATH, ("group",), ("period_ms", "period"))
_STATISTIC_OF_WORD = {
    **dict.fromkeys(["mean", "mu"], 0),
    **dict.fromkeys(["std", "stdev", "stddev", "sdtdev", "sd", "sigma", "deviation"], 1),
    **dict.fromkeys(["skewness", "skew"], 2),
    **dict.fromkeys(["kurtosis", "kurt", "ek"], 3),
}
_VECTOR_OF_WORD = {
    **dict.fromkeys(["profile", "prof", "ip", "integrated"], 0),
    **dict.fromkeys(["dm", "dmsnr", "curve"], 1),
}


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


def recipe_header(recipe: str) -> list[str]:
    """Names for the eight columns. The recipes' DM curves are unrelated, so their names differ."""
    curve = "fold" if recipe == DEFAULT_RECIPE else recipe
    return [name.replace("dm_", f"{curve}_dm_") for name in FEATURE_NAMES]


def is_feature_table(path: str | os.PathLike[str]) -> bool:
    """Whether this is a text file that starts like a table of the eight features."""
    try:
        return Path(path).is_file() and bool(_feature_columns(_open(os.fspath(path))))
    except (TableError, OSError):
        return False


def read_feature_table(path: str | os.PathLike[str]) -> FeatureTable:
    """Read CSV or ARFF, with or without a header, labels and paths."""
    table = _open(os.fspath(path))
    columns, recipe = _feature_columns(table)
    label, file, group, period = (table.column(*spellings) for spellings in _OTHER_COLUMNS)
    width = max(at for at, name in enumerate(table.names) if name) + 1
    values, periods, labels, names, groups = array("d"), array("d"), [], [], []
    code_of = cache(lambda word: UNLABELLED if word == "?" else label_code(word))
    stem = Path(path).name
    for row in table.rows:
        row, comment = _without_comment(table, row)
        # Spreadsheets pad rows with empty cells. A short row may have lost any of its values.
        if len(row.cells) < width or any(row.cells[width:]):
            raise table.error(row, f"{len(row.cells)} cells where {width} are expected")
        try:
            values.extend([float(row.cells[column]) for column in columns])
        except ValueError:
            values.extend([_number(table, row, column) for column in columns])
        try:
            labels.append(code_of(cell(row, label)))
        except ValueError as error:
            raise table.error(row, error) from None
        names.append(cell(row, file) or comment or f"{stem}:{row.line}")
        groups.append(cell(row, group) or names[-1])
        if period is not None:
            periods.append(_number(table, row, period))
    if not labels:
        raise TableError(f"{path}: has a header but no rows")
    features = np.array(values).reshape(len(labels), -1)
    features[~(np.abs(features) <= _LARGEST)] = np.nan
    may_be_misnamed = recipe is None and _named_features(table.names)
    return FeatureTable(
        table.path,
        _skewness_first(features) if may_be_misnamed else features,
        np.array(labels),
        np.array(names, dtype=object),
        recipe,
        None if group is None else np.array(groups),
        None if period is None else _milliseconds(np.array(periods)),
    )


def _open(path: str) -> Table:
    """One that has no known header is given one, by the look of its first row of numbers."""
    table = _arff_table(path) or read_table(path, _is_header)
    if table.header:
        return table
    head = list(islice(table.rows, _ROWS_TO_INSPECT))
    for titles, row in enumerate(head):
        cells = _without_comment(table, row)[0].cells
        numbered_by_pandas = cells == list(map(str, range(len(cells))))
        if sum(map(_is_number, cells)) < 3 or numbered_by_pandas:
            continue
        firsts = [other.cells[0] for other in head[titles:]]
        paths = ["path"] if all("." in text and not _is_number(text) for text in firsts) else []
        header = [*paths, *(f"feature_{number}" for number in range(_COUNT)), "label"]
        if any(cells[len(header) - 2 :]) and not any(cells[len(header) :]):
            rows = chain(head[titles:], table.rows)
            return Table(path, table.delimiter, header[: len(cells)], rows)
        break
    raise TableError(
        f"{path}: not a feature table; each row needs Lyon's eight features, then its label"
    )


def _is_header(names: list[str]) -> bool:
    has_label_or_path = any(name in _LABEL + _PATH for name in names)
    return len(names) >= _COUNT and (has_label_or_path or bool(_named_features(names)))


def _feature_columns(table: Table) -> tuple[list[int], str | None]:
    """Where the eight are, and their recipe if the header tells it."""
    names = table.names
    for recipe in RECIPES:
        if set(header := recipe_header(recipe)) <= set(names):
            return [names.index(name) for name in header], recipe
    if named := _named_features(names):
        # Kaggle's header, and most copies of it, call the published skewness columns kurtosis.
        in_order = sorted(named)
        return in_order if all(named[at] == in_order[at] for at in (0, 1, 4, 5)) else named, None
    taken = [table.column(*spellings) for spellings in _OTHER_COLUMNS]
    numbered = [at for at, name in enumerate(names) if name and at not in taken]
    if len(numbered) == _COUNT and len({names[at].rstrip("0123456789") for at in numbered}) == 1:
        return sorted(numbered, key=lambda at: (len(names[at]), names[at])), None
    raise TableError(
        f"{table.path}: its header does not name Lyon's eight features "
        f"({', '.join(FEATURE_NAMES)}); rename the columns or remove the header"
    )


def _named_features(names: list[str]) -> list[int]:
    """The one column that has each feature's name, in any of its usual spellings; or none."""
    found: list[list[int]] = [[] for _ in FEATURE_NAMES]
    for at, name in enumerate(names):
        words = name.split("_")
        statistics = {_STATISTIC_OF_WORD[word] for word in words if word in _STATISTIC_OF_WORD}
        vectors = {_VECTOR_OF_WORD[word] for word in words if word in _VECTOR_OF_WORD}
        if len(statistics) == len(vectors) == 1:
            found[4 * vectors.pop() + statistics.pop()].append(at)
    return [columns[0] for columns in found] if all(len(columns) == 1 for columns in found) else []


def _is_number(text: str) -> bool:
    try:
        parse_number(text, ";")
    except ValueError:
        return False
    return bool(text)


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
        names[:_COUNT] = recipe_header("featurelab")
    data = ((number, line) for number, line in lines if line.strip()[:1] not in ("", "%"))
    rows = (Row(at, [text.strip().strip("'\"") for text in line.split(",")]) for at, line in data)
    return Table(path, ",", names, rows)


def _without_comment(table: Table, row: Row) -> tuple[Row, str]:
    """Split off the `%path` that PulsarFeatureLab appends, which may hold the delimiter."""
    if "%" in "".join(row.cells):
        for column in range(_COUNT, len(row.cells)):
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
