"""Gathering and counting by label, without a loop over the rows."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, cast

import numpy as np

Columns = TypeVar("Columns", bound=tuple[Any, ...])
"""A named tuple of arrays of one length."""

_MIX = np.uint64(0x9E3779B97F4A7C15)


def take(table: Columns, rows: np.ndarray | slice) -> Columns:
    return type(table)(*(values[rows] for values in table))


def view(table: Columns, rows: np.ndarray) -> Columns:
    """As `take`, but a column is gathered only when it is first read."""
    return cast(Columns, _View(table, rows))


class _View:
    def __init__(self, table: tuple[Any, ...], rows: np.ndarray) -> None:
        self._table, self._rows = table, rows

    def __getattr__(self, name: str) -> np.ndarray:
        vars(self)[name] = getattr(self._table, name).take(self._rows, axis=0)
        return vars(self)[name]


def stacked(tables: Sequence[Columns]) -> Columns:
    return type(tables[0])(*map(np.concatenate, zip(*tables, strict=True)))


def hashed(*columns: np.ndarray) -> np.ndarray:
    """63 bits that stand for each row's values. NaN equals NaN."""
    mixed = np.zeros(len(columns[0]), np.uint64)
    for values in columns:
        mixed ^= np.where(values == values, values + np.float64(0), np.inf).view(np.uint64)
        mixed ^= mixed >> np.uint64(31)
        mixed += _MIX
        mixed *= _MIX
    return (mixed >> np.uint64(1)).view(np.int64)


def roots(parent: np.ndarray) -> np.ndarray:
    """Where following `parent` from each row ends. Always a new array."""
    while not np.array_equal(grandparent := parent[parent], parent):
        parent = grandparent
    return grandparent


def starts(ordered: np.ndarray) -> np.ndarray:
    """True where a run of equal values begins."""
    begins = np.ones(len(ordered), bool)
    begins[1:] = ordered[1:] != ordered[:-1]
    return begins


def places_in_runs(ordered: np.ndarray) -> np.ndarray:
    """How many equal values come just before each."""
    position = np.arange(len(ordered))
    return position - np.maximum.accumulate(position * starts(ordered))


def best_of(label: np.ndarray, *worse: np.ndarray) -> np.ndarray:
    """The position of each label's least row, by the first key, then the second, then position."""
    order = np.lexsort((*reversed(worse), label))
    return order[starts(label[order])]


def greatest(label: np.ndarray, values: np.ndarray, size: int, least: float = 0) -> np.ndarray:
    found = np.full(size, least, values.dtype)
    np.fmax.at(found, label, values)
    return found


def distinct(label: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """How many different values, of up to 32 bits, each label has."""
    pairs = label.astype(np.int64) << 32 | values
    pairs.sort()
    return np.bincount(pairs[starts(pairs)] >> 32, minlength=size)


def keys(group: np.ndarray, log_period: np.ndarray) -> np.ndarray:
    """Numbers that sort by group and then by period, with a wide gap between the groups."""
    return 128.0 * group + log_period


def count_within(ascending: np.ndarray, centre: np.ndarray, half: np.ndarray | float) -> np.ndarray:
    return ascending.searchsorted(centre + half) - ascending.searchsorted(centre - half)


def spans(start: np.ndarray, stop: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Every number of every range, and before it the range's own, some whole ranges at a time."""
    for some in batches(stop - start):
        counts = stop[some] - start[some]
        owner = np.repeat(np.arange(len(counts)), counts)
        skipped = start[some] - (np.cumsum(counts) - counts)
        yield owner + some.start, np.arange(len(owner)) + skipped[owner]


def batches(sizes: np.ndarray, most: int = 1 << 16) -> Iterator[slice]:
    """At least one slice. The sizes in each add up to about `most`, which bounds the memory."""
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // most)) + 1
    return map(slice, [0, *cuts], [*cuts, len(sizes)])
