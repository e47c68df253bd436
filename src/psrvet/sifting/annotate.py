"""The columns of the ranked table that depend on a catalogue or on the other rows."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from psrvet.sifting.detections import Detections, ratios
from psrvet.sifting.signals import UNSCORED, InMemory, Names, Sifting, sift_survey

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
    return annotations(folds, sift_survey(InMemory(folds), names, name_all=True), names)


def annotations(folds: Detections, sifting: Sifting, names: Names | None) -> Annotations:
    rows, group = np.argsort(-folds.score, kind="stable"), np.zeros(len(folds), int)
    group[rows] = group_numbers(sifting, rows)
    return Annotations(*name_cells(names, len(folds), *sifting.named), group, sifting.rfi)


def group_numbers(sifting: Sifting, rows: np.ndarray) -> np.ndarray:
    """Of these rows, counting from 1 as they come; 0 for one that was not scored."""
    sighting = sifting.sighting[rows]
    first, grouped = np.arange(len(rows), dtype=np.int32), np.flatnonzero(sighting >= 0)
    signal, scored = sifting.signal[sighting[grouped]], sighting != UNSCORED
    earliest = np.full(len(sifting.signal), len(rows), np.int32)
    np.minimum.at(earliest, signal, first[grouped])
    first[grouped] = earliest[signal]
    is_first = scored & (first == np.arange(len(rows), dtype=np.int32))
    return np.cumsum(is_first, dtype=np.int32)[first] * scored


def name_cells(
    names: Names | None, count: int, at: np.ndarray, source: np.ndarray, ratio: np.ndarray
) -> tuple[list[str], list[str]]:
    """The columns `known` and `harmonic`, empty but `at` those positions."""
    known, harmonic = [""] * count, [""] * count
    if names:
        texts = {index: ratios().text(index) for index in set(ratio.tolist())}
        for row, name, index in zip(at.tolist(), source.tolist(), ratio.tolist(), strict=True):
            known[row], harmonic[row] = names.names[name], texts[index]
    return known, harmonic
