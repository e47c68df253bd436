"""Gathering, counting and summing by label, without a loop over the rows."""

from collections.abc import Iterator

import numpy as np

_MIX = np.uint64(0x9E3779B97F4A7C15)
_PERIOD_BITS = 28
_STEPS_PER_E_FOLD = 2**_PERIOD_BITS / 64
_LONELIEST = 0.25
"""Signals in an e-fold of period that are allowed for even where none was seen."""


def hashed(*columns: np.ndarray) -> np.ndarray:
    """63 bits that stand for each row's values. NaN equals NaN."""
    mixed = np.zeros(len(columns[0]), np.uint64)
    for values in columns:
        if values.dtype.kind == "f":
            values = np.where(values == values, values + 0.0, np.inf).astype(np.float64, copy=False)
        else:
            values = values.astype(np.int64, copy=False)
        mixed ^= values.view(np.uint64)
        mixed ^= mixed >> np.uint64(31)
        mixed += _MIX
        mixed *= _MIX
    return (mixed >> np.uint64(1)).view(np.int64)


def roots(parent: np.ndarray) -> np.ndarray:
    """Always a new array, since callers go on to change `parent`."""
    while not np.array_equal(grandparent := parent[parent], parent):
        parent = grandparent
    return grandparent


def starts(ordered: np.ndarray) -> np.ndarray:
    """True where a run of equal values begins."""
    begins = np.ones(len(ordered), bool)
    begins[1:] = ordered[1:] != ordered[:-1]
    return begins


def firsts(label: np.ndarray) -> np.ndarray:
    """The position at which each label first occurs, in the order of the labels."""
    order = np.argsort(label, kind="stable")
    return order[starts(label[order])]


def best_of(label: np.ndarray, *worse: np.ndarray) -> np.ndarray:
    """The position of each label's least row, by the first key, then the second, then position."""
    order = np.lexsort((*reversed(worse), label))
    return order[starts(label[order])]


def greatest(label: np.ndarray, values: np.ndarray, size: int, least: float = 0) -> np.ndarray:
    found = np.full(size, least, values.dtype)
    np.fmax.at(found, label, values)
    return found


def quantile(label: np.ndarray, values: np.ndarray, size: int, fraction: float) -> np.ndarray:
    """For each label, the value that at least this fraction reach; NaN if it has none."""
    order = np.lexsort((values, label))
    counts = np.bincount(label, minlength=size)
    found, used = np.full(size, np.nan), np.flatnonzero(counts)
    place = (np.cumsum(counts) - counts)[used] + ((counts[used] - 1) * fraction).astype(int)
    found[used] = values[order[place]]
    return found


def correlation(label: np.ndarray, x: np.ndarray, y: np.ndarray, size: int) -> np.ndarray:
    """Pearson's, for each label; 0 where either does not vary."""
    counts = np.maximum(np.bincount(label, minlength=size), 1)
    x, y = (values - (np.bincount(label, values, size) / counts)[label] for values in (x, y))
    xy, xx, yy = (np.bincount(label, product, size) for product in (x * y, x * x, y * y))
    return xy / np.sqrt(xx * yy + 1e-18)


def spans(start: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every number of every range, and before it the range that it belongs to."""
    counts = stop - start
    owner = np.repeat(np.arange(len(start)), counts)
    return owner, np.arange(len(owner)) + (start - (np.cumsum(counts) - counts))[owner]


def rounds(
    rows: np.ndarray, cell: np.ndarray, parent: np.ndarray, may_lead: np.ndarray, most: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Offer the free rows of each cell to its first, then those still free to the next first.

    `rows` come best first. The caller sets the `parent` of those that it takes.
    """
    order = np.argsort(cell, kind="stable")
    rows, cell = rows[order], cell[order]
    for _ in range(most):
        is_head = starts(cell)
        head = rows[is_head][np.cumsum(is_head) - 1]
        offered = ~is_head & may_lead[head]
        rows, cell = rows[offered], cell[offered]
        if not len(rows):
            return
        yield rows, head[offered]
        free = parent[rows] == rows
        rows, cell = rows[free], cell[free]


def period_keys(cell: np.ndarray, log_period: np.ndarray) -> np.ndarray:
    """Integers that sort by a `hashed` cell and then by period."""
    return (cell >> _PERIOD_BITS + 1 << _PERIOD_BITS) + key_steps(log_period + 32)


def key_steps(log_ratio: np.ndarray | float) -> np.ndarray:
    return np.ceil(np.multiply(log_ratio, _STEPS_PER_E_FOLD)).astype(np.int64)


def crowding(
    others: np.ndarray, at: np.ndarray, own: np.ndarray | float, alike: float = 0.0
) -> np.ndarray:
    """How many `others` there are for each e-fold of period around `at`; both are `period_keys`.

    Those within `own` of it in log period are left out, and those `alike` count as one.
    """
    others = np.sort(others)
    if alike:
        others = others[starts(others // key_steps(alike))]
    order = np.argsort(at)
    at, counts = at[order], np.empty(len(at))

    def within(steps: np.ndarray) -> np.ndarray:
        return others.searchsorted(at + steps, side="right") - others.searchsorted(at - steps)

    own = np.broadcast_to(np.minimum(own, 0.1), order.shape)[order]
    counts[order] = within(key_steps(0.5)) - within(key_steps(own))
    return counts + _LONELIEST


def chance_of(count: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The Poisson probability of `count` or more, a little overstated."""
    k, expected = np.maximum(count, 1.0), np.maximum(expected, 1e-300)
    log_term = k * np.log(expected / k) + k - expected - np.log(2 * np.pi * k) / 2
    tail = np.exp(log_term) / np.maximum(1 - expected / (k + 1), 1e-3)
    return np.where(count > expected, np.minimum(tail, 1), 1)
