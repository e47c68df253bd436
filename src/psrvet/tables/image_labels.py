"""Labelled sets of plain panel images: sorted folders, tables of file names, and `.npz` stacks."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from psrvet.errors import ReadError, TableError
from psrvet.files.discovery import scan, visible_files
from psrvet.files.locations import Unreadable
from psrvet.files.names import named_like_picture
from psrvet.formats.delimited import cell, read_table
from psrvet.formats.images import Source, is_image_file, is_stack, stack_column, stack_source
from psrvet.formats.plots.whole import is_whole_plot
from psrvet.tables.label_files import FileFinder
from psrvet.tables.labels import UNLABELLED, label_code, label_of_name

_PLOT_WORD = re.compile(
    r"(?<![a-z])(?:(sub[-_ ]?bands?|freq(?:uency)?)|sub[-_ ]?int(?:egration)?s?|time)(?![a-z])",
    re.IGNORECASE,
)
_FILE_COLUMNS = ("path", "subints", "subbands")
_FILES_THAT_DECIDE = 9


class LabelledImages(NamedTuple):
    """A source with the label (1, 0 or UNLABELLED) and the group of each of its candidates."""

    source: Source
    labels: list[int]
    groups: list[str]

    @classmethod
    def of(cls, source: Source, label: int | None, group: str = "") -> "LabelledImages":
        """All with one label. Without a group, each candidate is a group of its own."""
        count = source.length()
        groups = [group or f"{source.name}[{index}]" for index in range(count)]
        return cls(source, [UNLABELLED if label is None else label] * count, groups)


def read_image_labels(path: str | os.PathLike[str]) -> list[LabelledImages]:
    """The images that a folder, table or stack labels, sorted; none for folds or whole plots."""
    path = os.fspath(path)
    if Path(path, "labels.csv").is_file():
        path = f"{path}/labels.csv"
    if Path(path).is_dir():
        start = len(str(Path(path).resolve().parent))
        found = [LabelledImages.of(s, label_of_name(s.name[start:])) for s in find_images(path)]
    elif is_stack(path):
        found = [_from_stack(path)]
    else:
        found = _from_table(path) if path.lower().endswith((".csv", ".tsv", ".txt")) else []
    if found and all(label == UNLABELLED for images in found for label in images.labels):
        raise TableError(
            f"{path}: holds no labelled image; sort them into pulsars/ and nonpulsars/"
        )
    return sorted(found, key=lambda images: images.source.name)


def find_images(path: str | os.PathLike[str]) -> list[Source]:
    """The panel images of a file, or of a folder that is not one of folds or of whole plots."""
    path = os.path.realpath(path)
    if not Path(path).is_dir():
        files, root = [path], str(Path(path).parent)
    elif all(map(is_stack, scan(path))):
        files, root = list(filter(_may_be_drawn, visible_files(path))), path
    else:
        return []
    return _paired(filter(is_image_file, files), root) if _mostly(_is_panel, files) else []


def _mostly(test: Callable[[str], bool], files: Sequence[str]) -> bool:
    """A set is of one kind, so that a sky map among whole plots is not taken for a panel."""
    sample = files[:: len(files) // _FILES_THAT_DECIDE + 1]
    return 2 * sum(map(test, sample)) > len(sample)


def _may_be_drawn(path: str) -> bool:
    return not isinstance(path, Unreadable) and (is_image_file(path) or named_like_picture(path))


def _is_panel(path: str) -> bool:
    return is_image_file(path) and not is_whole_plot(path)


def _paired(paths: Iterable[str], root: str) -> list[Source]:
    """Files whose paths differ only in naming the plot belong to one candidate."""
    sources: dict[str, Source] = {}
    for path in paths:
        if is_stack(path):
            sources[path] = stack_source(path)
            continue
        relative = os.path.relpath(path, root)
        words = _PLOT_WORD.findall(relative)
        plot = "subbands" if words and words[-1] else "subints"
        key = _PLOT_WORD.sub("*", relative)
        source = sources.get(key, Source(None, None))
        if getattr(source, plot) not in (None, path):
            raise ReadError(path, f"shows the same plot as {getattr(source, plot)}; remove one")
        sources[key] = source._replace(**{plot: path})
    return list(sources.values())


def _from_stack(path: str) -> LabelledImages:
    source, _, own_groups = LabelledImages.of(stack_source(path), None)
    labels, groups = (stack_column(path, name, len(own_groups)) for name in ("labels", "groups"))
    if labels is None:
        raise TableError(f"{path}: needs an array named labels, of 1, 0, or -1 for none")
    try:
        codes = [label_code("" if label == -1 else str(label)) for label in labels.tolist()]
    except ValueError as error:
        raise TableError(f"{path}: {error}") from None
    if groups is not None:
        own_groups = [str(group) or own for group, own in zip(groups, own_groups, strict=True)]
    return LabelledImages(source, codes, own_groups)


def _from_table(path: str) -> list[LabelledImages]:
    table = read_table(path, lambda names: "label" in names and bool({*names} & {*_FILE_COLUMNS}))
    label, group, *columns = map(table.column, ("label", "group", *_FILE_COLUMNS))
    rows, finder = list(table.rows) if table.header else [], FileFinder(str(Path(path).parent))
    listed = [cell(row, columns[0]).replace("\\", "/") for row in rows]
    if columns[0] is not None and not _mostly(partial(_names_a_panel, finder), listed):
        return []
    entries: dict[str, tuple[int, str]] = {}
    pairs = set()
    for row in rows:
        try:
            entry = label_code(cell(row, label)), cell(row, group)
            files = [finder.file(cell(row, at)) if cell(row, at) else None for at in columns]
        except (LookupError, ValueError) as error:
            raise table.error(row, error) from None
        if not any(files):
            raise table.error(row, "a label without an image")
        for file in filter(None, files):
            if entries.setdefault(file, entry) != entry:
                raise table.error(row, f"{file} is listed before with another label or group")
        pairs.add(Source(*files[1:]))
    sources = pairs if columns[0] is None else _paired(entries, finder.folder)
    for source in sources:
        if len({entries[file] for file in source if file}) > 1:
            raise TableError(f"{path}: {' and '.join(map(str, source))} differ in label or group")
    return [LabelledImages.of(source, *entries[source.name]) for source in sources]


def _names_a_panel(finder: FileFinder, written: str) -> bool:
    """Some label files name a fold by its diagnostic plot."""
    path = str(Path(finder.folder, written))
    try:
        return is_image_file(path) and _is_panel(finder.locate(written))
    except LookupError:
        return True
