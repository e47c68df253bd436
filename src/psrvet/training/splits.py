"""Dividing labelled data so that nothing learned from one part is asked again in another.

Each function takes `groups`; None gives the papers' random split, which may put one pulsar on both
sides. Every split is stratified: the parts have the same share of pulsars, as far as groups allow.
"""

import os
import zlib
from collections.abc import Sequence
from operator import attrgetter

import numpy as np
from numpy.typing import ArrayLike

from psrvet.errors import TrainingError
from psrvet.tables.labels import LabelledSet
from psrvet.workers.loading import measure_each

# Folds of one pulsar differ by the Earth's motion and by its own orbit.
_SAME_PERIOD = 1e-3
_LONGEST_HARMONIC = 8


def split(
    labels: ArrayLike,
    groups: ArrayLike | None,
    fractions: Sequence[float] = (0.75, 0.25),
    *,
    seed: int = 0,
) -> list[np.ndarray]:
    """Ascending row numbers of each part. Each part has every class that the whole has."""
    labels = np.asarray(labels).astype(int)
    shares = np.asarray(fractions, dtype=float) / sum(fractions)
    rng = np.random.default_rng(seed)
    if groups is None:
        part_of = _deal_rows(labels, shares, rng)
    else:
        part_of = _deal_groups(labels, np.asarray(groups), shares, rng)
    for label in np.unique(labels):
        if len(np.unique(part_of[labels == label])) < len(shares):
            kind = "pulsars" if label else "non-pulsars"
            what = kind if groups is None else f"separate groups of {kind}"
            raise TrainingError(f"too few {what} to divide into {len(shares)} parts; label more")
    return [np.flatnonzero(part_of == part) for part in range(len(shares))]


def cross_validation(
    labels: ArrayLike, groups: ArrayLike | None, folds: int = 5, *, repeats: int = 1, seed: int = 0
) -> list[tuple[np.ndarray, np.ndarray]]:
    """(training rows, test rows) of each fold. scikit-learn takes the list as `cv`."""
    rows = np.arange(np.size(labels))
    return [
        (np.delete(rows, test), test)
        for repeat in range(repeats)
        for test in split(labels, groups, [1] * folds, seed=seed * repeats + repeat)
    ]


def held_out(groups: ArrayLike, fraction: float) -> np.ndarray:
    """Rows kept out of training. A group's name alone decides, so more labels move none."""
    digits = [f"{zlib.crc32(os.fsencode(str(group))):010d}"[::-1] for group in np.ravel(groups)]
    return np.array([float(f"0.{text}") < fraction for text in digits], dtype=bool)


def groups_of(labelled: LabelledSet, *, jobs: int | None = None) -> np.ndarray:
    """The set's groups. Pulsars that were given none are read, and grouped by period and DM."""
    alone = np.flatnonzero((labelled.labels == 1) & (labelled.groups == labelled.paths))
    row_of = {labelled.paths[row]: row for row in alone}
    groups = labelled.groups.copy()
    if spins := dict(measure_each(attrgetter("period", "dm"), list(row_of), [], jobs)):
        rows = [row_of[path] for path in spins]
        groups[rows] = groups[rows][same_pulsar(*np.array([*spins.values()], float).T)]
    return groups


def same_pulsar(period: ArrayLike, dm: ArrayLike) -> np.ndarray:
    """For each pulsar fold, the first fold that may show the same pulsar. DM may be NaN.

    It errs towards joining: a wrong join only makes a split a little coarser.
    """
    period, dm = np.asarray(period, dtype=float), np.asarray(dm, dtype=float)
    order = np.argsort(period)
    ascending = period[order]
    first = np.arange(len(period))
    for row in range(len(period)):
        # Without a DM, too many periods are multiples of each other by chance.
        multiples = period[row] * np.arange(1, 2 if np.isnan(dm[row]) else _LONGEST_HARMONIC + 1)
        edges = np.searchsorted(ascending, np.outer(multiples, [1, 1 + _SAME_PERIOD]))
        edges[1:, 0] = np.searchsorted(ascending, multiples[1:] * (1 - _SAME_PERIOD))
        others = np.concatenate([order[start:stop] for start, stop in edges])
        others = others[~(np.abs(dm[others] - dm[row]) > max(3, 0.1 * dm[row]))]
        if len(others) > 1:
            first[np.isin(first, first[others])] = first[others].min()
    return first


def _deal_rows(labels: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    part_of = np.zeros(len(labels), dtype=int)
    for label in np.unique(labels):
        rows = rng.permutation(np.flatnonzero(labels == label))
        sizes = np.diff(np.rint(np.cumsum(shares) * len(rows)).astype(int), prepend=0)
        for empty in np.flatnonzero(sizes == 0):
            sizes[sizes.argmax()] -= 1
            sizes[empty] += 1
        part_of[rows] = np.repeat(np.arange(len(shares)), sizes)
    return part_of


def _deal_groups(
    labels: np.ndarray, groups: np.ndarray, shares: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    # scikit-learn's StratifiedGroupKFold has only equal parts, and is slow on 90,000 groups.
    names, group_of = np.unique(groups, return_inverse=True)
    if len(names) == len(labels):
        return _deal_rows(labels, shares, rng)
    counts = np.stack([np.bincount(group_of, labels == label) for label in (0, 1)], axis=1)
    sizes = counts / np.maximum(counts.sum(axis=0), 1)
    order = rng.permutation(len(names))
    # Large groups go first, so that the small ones can even the parts out.
    order = order[np.argsort(sizes[order].max(axis=1) < shares.min() / 4, kind="stable")]
    filled = np.zeros((len(shares), 2))
    groups_left = (counts > 0).sum(axis=0)
    part_of_group = np.zeros(len(names), dtype=int)
    for group in order:
        size = sizes[group]
        fullness = (filled + size / 2) @ size / shares
        if groups_left.min() <= len(shares):
            # The last groups of a class go to the parts that still have none of it.
            lacking = filled == 0
            urgent = (size > 0) & (groups_left <= lacking.sum(axis=0))
            fullness -= lacking @ urgent * (fullness.max() + 1)
        part_of_group[group] = part = fullness.argmin()
        filled[part] += size
        groups_left -= size > 0
    return part_of_group[group_of]
