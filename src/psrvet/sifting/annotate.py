"""The columns of the fold table that depend on a catalogue or on the other rows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from psrvet.sifting.birdies import Matches
from psrvet.sifting.detections import Detections, Measured
from psrvet.sifting.known import Names
from psrvet.sifting.parameters import MERGE
from psrvet.sifting.parts import InMemory
from psrvet.sifting.ratios import ratio_texts, ratios
from psrvet.sifting.signals import UNSCORED, Sifting, sift_survey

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
    """`known` and `harmonic` for these rows: their signal's name, or else their own."""
    known, harmonic = [""] * len(rows), [""] * len(rows)
    if not names:
        return known, harmonic
    own, signal = sifting.named, sifting.signal_of[rows]
    source = np.append(sifting.summary.source, -1)[signal]
    ratio = period / np.append(sifting.summary.period, np.nan)[signal]
    at = own.row.searchsorted(rows)
    alone = np.flatnonzero((source < 0) & (own.row.searchsorted(rows, "right") > at))
    source[alone], ratio[alone] = own.source[at[alone]], np.exp(ratios().log[own.ratio[at[alone]]])
    named = np.flatnonzero(source >= 0)
    for row, text in zip(named.tolist(), ratio_texts(ratio[named]), strict=True):
        known[row], harmonic[row] = names.names[source[row]], text
    return known, harmonic


def names_in_table(
    rows: np.ndarray, known: Sequence[str], harmonic: Sequence[str], rfi: np.ndarray
) -> Names | None:
    """The names that these rows, which ascend, were given when they were scored."""
    if not len(rows):
        return None
    names, source = np.unique(np.array(known, object), return_inverse=True)
    index = {text: at for at, text in enumerate(ratio_texts(np.exp(ratios().log)))}
    ratio = np.array([index.get(text, -1) for text in harmonic])
    # A row whose ratio was lost is taken as it stands, unless another knows better.
    odds = 2 * MERGE + np.log(ratios().rarity[-1] / ratios().rarity[ratio])

    def match(asked: np.ndarray, seen: Measured) -> Matches:
        place = np.minimum(rows.searchsorted(asked), len(rows) - 1)
        at = np.flatnonzero(rows[place] == asked)
        return Matches(at, source[place[at]], ratio[place[at]].clip(min=0), odds[place[at]])

    return Names(names.tolist(), np.bincount(source, rfi) > 0, match)
