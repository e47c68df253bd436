"""Which column of a feature table is which."""

from typing import NamedTuple

from psrvet.errors import TableError
from psrvet.folds.lyon import DEFAULT_RECIPE, FEATURE_NAMES, RECIPES
from psrvet.formats.delimited import Row, Table, parse_number

_COUNT = len(FEATURE_NAMES)
_PATH = ("path", "filename", "file_name", "file")
_LABEL = ("label", "class", "target_class", "target", "classification", "is_pulsar", "y")
_PERIOD = ("period_ms", "period")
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


class Columns(NamedTuple):
    """Positions, counted from 0."""

    features: list[int]
    width: int
    label: int | None = None
    path: int | None = None
    group: int | None = None
    period: int | None = None
    recipe: str | None = None
    may_be_swapped: bool = False
    """Whether a header names skewness and kurtosis, and cannot be trusted to be right."""


def recipe_header(recipe: str) -> list[str]:
    """Names for the eight columns. The recipes' DM curves are unrelated, so their names differ."""
    curve = "fold" if recipe == DEFAULT_RECIPE else recipe
    return [name.replace("dm_", f"{curve}_dm_") for name in FEATURE_NAMES]


def is_header(names: list[str]) -> bool:
    """Whether these names, spelled as by `column_name`, head a feature table."""
    if len(names) < _COUNT:
        return False
    return None not in _named_features(names) or any(name in _LABEL + _PATH for name in names)


def by_name(table: Table) -> Columns:
    names = table.names
    label, path = table.column(*_LABEL), table.column(*_PATH)
    group, period = table.column("group"), table.column(*_PERIOD)
    width = max(at for at, name in enumerate(names) if name) + 1
    known = Columns([], width, label, path, group, period)
    for recipe in RECIPES:
        if set(header := recipe_header(recipe)) <= set(names):
            return known._replace(features=[names.index(name) for name in header], recipe=recipe)

    others = {at for at, name in enumerate(names) if name} - {label, path, group, period}
    features = [at for at in _named_features(names) if at is not None]
    if len(features) == _COUNT:
        # Kaggle's header, and most copies of it, call the published skewness columns kurtosis.
        in_order = sorted(features)
        if all(features[at] == in_order[at] for at in (0, 1, 4, 5)):
            features = in_order
        return known._replace(features=features, may_be_swapped=True)
    if len(others) == _COUNT and len({names[at].rstrip("0123456789") for at in others}) == 1:
        numbered = sorted(others, key=lambda at: (len(names[at]), names[at]))
        return known._replace(features=numbered)
    raise TableError(
        f"{table.path}: its header does not name Lyon's eight features "
        f"({', '.join(FEATURE_NAMES)}); rename the columns or remove the header"
    )


def by_place(table: Table, head: list[Row]) -> tuple[Columns, int]:
    """The layout of a table without a known header, and how many rows stand above its data."""
    for titles, row in enumerate(head):
        numbered_by_pandas = row.cells == list(map(str, range(len(row.cells))))
        if sum(map(_is_number, row.cells)) < 3 or numbered_by_pandas:
            continue
        firsts = [other.cells[0] for other in head[titles:]]
        start = int(all("." in text and not _is_number(text) for text in firsts))
        width = max(at for at, text in enumerate(row.cells) if text) + 1
        if width - start not in (_COUNT, _COUNT + 1):
            break
        features = list(range(start, start + _COUNT))
        label = start + _COUNT if len(row.cells) > start + _COUNT else None
        width = min(len(row.cells), start + _COUNT + 1)
        return Columns(features, width, label, 0 if start else None), titles
    raise TableError(
        f"{table.path}: not a feature table; each row needs Lyon's eight features, then its label"
    )


def _named_features(names: list[str]) -> list[int | None]:
    """The one column that has each feature's name, in any of its usual spellings."""
    found: list[list[int]] = [[] for _ in FEATURE_NAMES]
    for at, name in enumerate(names):
        words = name.split("_")
        statistics = {_STATISTIC_OF_WORD[word] for word in words if word in _STATISTIC_OF_WORD}
        vectors = {_VECTOR_OF_WORD[word] for word in words if word in _VECTOR_OF_WORD}
        if len(statistics) == len(vectors) == 1:
            found[4 * vectors.pop() + statistics.pop()].append(at)
    return [columns[0] if len(columns) == 1 else None for columns in found]


def _is_number(text: str) -> bool:
    try:
        parse_number(text, ";")
    except ValueError:
        return False
    return bool(text)
