"""The columns of the fold table that depend on a catalogue or on the other rows."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from psrvet.sifting.detections import Detections
from psrvet.sifting.known import Names
from psrvet.sifting.ratios import ratio_texts
from psrvet.sifting.signals import UNSCORED, Options, Sifting, Survey, sift_survey

if TYPE_CHECKING:
    from psrvet.catalogue.reading import Catalogue


class Annotations(NamedTuple):
    """One value for each row. A row that was not scored has empty text, group 0 and no flag."""

    known: list[str]
    harmonic: list[str]
    """The fold's period over the known source's: `1`, `1/2`, `3/2`."""
    group: np.ndarray
    """Numbered from 1, in the order of each group's best score."""
    rfi: np.ndarray


def annotate(folds: Detections, catalogue: "Catalogue | None" = None) -> Annotations:
    names = None if catalogue is None else Names.of_catalogue(catalogue)
    return annotations(folds, sift_survey(Survey.of(folds), names, Options(), name_all=True), names)


def annotations(folds: Detections, sifting: Sifting, names: Names | None) -> Annotations:
    rows, group = np.argsort(-folds.score, kind="stable"), np.zeros(len(folds), int)
    group[rows] = group_numbers(sifting, rows)
    cells = name_cells(sifting, names, np.arange(len(folds)), folds.period)
    return Annotations(*cells, group, sifting.rfi)


def group_numbers(sifting: Sifting, rows: np.ndarray) -> np.ndarray:
    """Of these rows, counting from 1 as they come; 0 for one that was not scored."""
    group, position = sifting.group[rows], np.arange(len(rows), dtype=np.int32)
    first, grouped = position.copy(), np.flatnonzero(group >= 0)
    earliest = np.full(group.max(initial=0) + 1, len(rows), np.int32)
    np.minimum.at(earliest, group[grouped], position[grouped])
    first[grouped] = earliest[group[grouped]]
    is_scored = group != UNSCORED
    return np.cumsum(is_scored & (first == position), dtype=np.int32)[first] * is_scored


def name_cells(
    sifting: Sifting, names: Names | None, rows: np.ndarray, period: np.ndarray
) -> tuple[list[str], list[str]]:
    """`known` and `harmonic` for these rows, which have these periods."""
    known, harmonic, source = [""] * len(rows), [""] * len(rows), sifting.source[rows]
    if names:
        named = np.flatnonzero(source >= 0)
        texts = ratio_texts(period[named] / sifting.fundamental[rows[named]])
        for row, text in zip(named.tolist(), texts, strict=True):
            known[row], harmonic[row] = names.names[source[row]], text
    return known, harmonic
