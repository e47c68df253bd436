"""Labels as users keep them: our CSV, PICS, SGAN and CandyJar files, and sorted folders."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from psrvet.errors import TableError
from psrvet.files.discovery import find, scan
from psrvet.files.locations import MEMBER_SEPARATOR, Archive, Unreadable
from psrvet.files.names import as_folder, named_like_candidate
from psrvet.formats.delimited import cell, column_name, read_table
from psrvet.tables.label_files import FileFinder

UNLABELLED = -1

_PULSAR = "yes y true t pulsar pulsars psr positive positives knownpsr nbpsr t1cand known "
_PULSAR += "knownpulsar strong harmonic"
_OTHER = "no n false f nonpulsar nonpulsars notpulsar notapulsar negative negatives rfi noise"
_UNDECIDED = "t2cand weak uncat unlabelled unlabeled nan na"
_CLASS_OF_WORD: dict[str, int | None] = {
    **dict.fromkeys(_PULSAR.split(), 1),
    **dict.fromkeys(_OTHER.split(), 0),
    **dict.fromkeys(_UNDECIDED.split(), None),
}
_CLASS_OF_FOLDER = {
    **dict.fromkeys(["pulsar", "pulsars", "positive", "positives"], 1),
    **dict.fromkeys(["nonpulsar", "nonpulsars", "negative", "negatives", "rfi", "noise"], 0),
}
_MEDLAT_NAME = re.compile(r"(?:(pulsar)_\d{4}|cand_\d{6})\.phcx(\.gz)?", re.IGNORECASE)
_ZERO_OR_ONE = re.compile(r"\+?([01])(?:[.,]0*)?(?:e\+?0+)?", re.IGNORECASE)

_PATH_COLUMNS = ("path", "filename", "file_name", "file", "fname", "arfile", "png", "png_path")
_LABEL_COLUMNS = ("label", "classification", "class", "labels", "is_pulsar", "overall")


@dataclass(frozen=True, eq=False)
class LabelledSet:
    """Folds and their labels, one row for each."""

    paths: list[str]
    """Absolute; a tar member is `beam.tar::dir/cand.ar`."""
    labels: np.ndarray
    """1 for a pulsar, else 0."""
    groups: np.ndarray
    """The pulsar or the observation. A fold that was given none has its path."""
    surveys: np.ndarray
    """Empty text where none was given."""
    undecided: int = 0
    """How many folds were left out for having no label, such as CandyJar's UNCAT."""

    def __len__(self) -> int:
        return len(self.paths)

    def subset(self, indices: ArrayLike) -> "LabelledSet":
        """The rows picked by row numbers or by a mask."""
        picked = np.asarray(indices)
        rows = np.flatnonzero(picked) if picked.dtype == bool else picked.astype(int)
        arrays = self.labels[rows], self.groups[rows], self.surveys[rows]
        return LabelledSet([self.paths[row] for row in rows], *arrays, self.undecided)


class _Entry(NamedTuple):
    label: int | None
    group: str = ""
    survey: str = ""
    line: int = 0


def read_labels(
    path: str | os.PathLike[str], failures: dict[str, str] | None = None
) -> LabelledSet:
    """Read a label file, or a folder or tar archive whose names say what each fold is.

    Rows come sorted by path, so the order in the file changes nothing. A damaged archive or
    a folder that cannot be listed is an error, unless `failures` is there to take its cause.
    """
    path = os.fspath(path)
    if os.path.isfile(inside := f"{path}/labels.csv"):  # noqa: PTH113
        path = inside
    by_name = Path(path).is_dir() or isinstance(next(scan(os.path.realpath(path))), Archive)
    entries = _from_names(path, failures) if by_name else _from_table(path)
    paths = sorted(location for location, entry in entries.items() if entry.label is not None)
    if not paths:
        for location, cause in (failures or {}).items():
            raise TableError(f"{location}: {cause}")
        hint = "; sort the folds into pulsars/ and nonpulsars/" if by_name else ""
        raise TableError(f"{path}: holds no labelled fold{hint}")
    groups = _spelled_alike([entries[location].group for location in paths])
    return LabelledSet(
        paths,
        np.array([entries[location].label for location in paths], dtype=np.int64),
        np.array([group or location for group, location in zip(groups, paths, strict=True)]),
        np.array(_spelled_alike([entries[location].survey for location in paths])),
        undecided=len(entries) - len(paths),
    )


def parse_label(text: str) -> int | None:
    """1, 0, or None for a fold that nobody has decided on. ValueError for any other word."""
    if number := _ZERO_OR_ONE.fullmatch(text):
        return int(number[1])
    if text and _squeezed(text) not in _CLASS_OF_WORD:
        raise ValueError(f"unknown label {text[:40]!r}; use 1 or pulsar, and 0, rfi or noise")
    return _CLASS_OF_WORD.get(_squeezed(text))


def label_code(text: str) -> int:
    """As `parse_label`, with UNLABELLED for None."""
    label = parse_label(text)
    return UNLABELLED if label is None else label


def _spelled_alike(names: list[str]) -> list[str]:
    """`j0437-4715` and `J0437-4715` must not land on two sides of a split."""
    first: dict[str, str] = {}
    return [first.setdefault(name.casefold(), name) for name in names]


def _squeezed(word: str) -> str:
    return re.sub(r"[\s_/-]+", "", word.casefold())


def _from_names(container: str, failures: dict[str, str] | None) -> dict[str, _Entry]:
    root = os.path.realpath(container)
    start, entries = len(str(Path(root).parent)), {}
    for location in find(root):
        # Unlike one bad fold, these hide an unknown part of the set.
        if isinstance(location, Unreadable) and not named_like_candidate(location):
            if failures is None:
                raise TableError(f"{location}: {location.cause}")
            failures[str(location)] = location.cause
        else:
            entries[location] = _Entry(label_of_name(location[start:]))
    return entries


def label_of_name(relative: str) -> int | None:
    """The nearest folder that names a class decides; failing that, HTRU Medlat's file names."""
    *folders, name = relative.lstrip("/").replace(MEMBER_SEPARATOR, "/").split("/")
    top, *below = (_squeezed(as_folder(folder)) for folder in folders)
    for folder in reversed(below):
        if folder in _CLASS_OF_FOLDER:
            return _CLASS_OF_FOLDER[folder]
    if medlat := _MEDLAT_NAME.fullmatch(name):
        return int(bool(medlat[1]))
    # A whole project is often called "pulsars", so the top folder speaks only for its own files.
    return None if below else _CLASS_OF_FOLDER.get(top)


def _is_header(names: list[str]) -> bool:
    return not set(names).isdisjoint(_PATH_COLUMNS) and not set(names).isdisjoint(_LABEL_COLUMNS)


def _from_table(path: str) -> dict[str, _Entry]:
    table = read_table(path, _is_header)
    file_column, label_column = table.column(*_PATH_COLUMNS), table.column(*_LABEL_COLUMNS)
    group_column, survey_column = table.column("group"), table.column("survey")
    from_candyjar = file_column is not None and table.names[file_column].startswith("png")
    from_sgan = {"filename", "classification"} <= set(table.names)

    rows = list(table.rows)
    if from_candyjar:  # The last row for a plot wins.
        rows = list({cell(row, file_column): row for row in rows}.values())
    finder = FileFinder(str(Path(path).parent), (cell(row, file_column) for row in rows))
    entries: dict[str, _Entry] = {}
    for row in rows:
        try:
            if label_column is None:
                fold, word = _headerless_cells(row.cells, table.delimiter, is_first=not entries)
                if not fold:
                    continue
            elif label_column >= len(row.cells) or any(row.cells[len(table.header) :]):
                raise ValueError(f"{len(row.cells)} cells under {len(table.header)} columns")
            else:
                fold, word = cell(row, file_column), row.cells[label_column]
            label = None if from_sgan and word == "-1" else parse_label(word)
            if label is not None:  # Folds without a label need not exist.
                written = row.unstripped(file_column or 0, fold)
                fold = finder.locate(written, search=from_sgan or from_candyjar)
            entry = _Entry(label, cell(row, group_column), cell(row, survey_column), row.line)
            entries[fold] = _merged(entries[fold], entry) if fold in entries else entry
        except (LookupError, ValueError) as error:
            raise table.error(row, error) from None
    return entries


def _merged(earlier: _Entry, entry: _Entry) -> _Entry:
    """One entry for a fold that is listed twice."""
    for field in ("label", "group", "survey"):
        old, new = getattr(earlier, field), getattr(entry, field)
        if new in ("", None):
            entry = entry._replace(**{field: old})
        elif old not in ("", None, new):
            cause = f"{field} {new} conflicts with {old} for this fold on line {earlier.line}"
            raise ValueError(cause)
    return entry


def _headerless_cells(cells: list[str], delimiter: str, *, is_first: bool) -> tuple[str, str]:
    """Path and label of a PICS-style row. The path is empty for a title above the list."""
    if is_first and delimiter != " " and set(map(column_name, cells)) & set(_PATH_COLUMNS):
        raise ValueError("needs a column named label")
    # Where spaces separate the cells, a path may have spaces too. It ends with its suffix.
    ends = [i for i, text in enumerate(cells) if re.search(r"[^\s.]\.[A-Za-z]\w*$", text)]
    end = ends[-1] + 1 if ends and delimiter == " " else 1
    written, word = " ".join(cells[:end]), next(filter(None, cells[end:]), "")
    if is_first and not (ends or _ZERO_OR_ONE.fullmatch(word) or _squeezed(word) in _CLASS_OF_WORD):
        return "", ""
    if word:
        return written, word
    label = label_of_name(f"list/{written}")
    if label is None and len(cells) == end:
        raise ValueError("no label; each row needs a path and a label")
    return written, "" if label is None else str(label)
