"""Growing a C5.0 tree on continuous features and two classes.

Weights are complex: the real part counts non-pulsars and the imaginary part pulsars, so that one
running sum gives both classes on one side of every cut.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from psrvet.candidate import FloatArray

MIN_CASES = 2
MAX_DEPTH = 200

# Each side of a cut needs a twentieth of the node's cases, but never more than this.
_MOST_CASES_REQUIRED = 25
_SLACK = 1e-4


@dataclass(eq=False, slots=True)
class Node:
    """A leaf, or a test that sends values up to the threshold to the first of two children."""

    weight: complex
    feature: int = 0
    threshold: float = 0.0
    children: tuple["Node", ...] = ()

    @property
    def cases(self) -> float:
        return self.weight.real + self.weight.imag

    @property
    def leaf_errors(self) -> float:
        return min(self.weight.real, self.weight.imag)

    def walk(self) -> Iterator["Node"]:
        """Every node, each before its children."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            waiting += node.children

    def divide(self, columns: FloatArray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low = columns[self.feature].take(rows) <= self.threshold
        return rows[low], rows[~low]

    def route(self, columns: FloatArray, rows: np.ndarray) -> Iterator[tuple["Node", np.ndarray]]:
        """Each leaf, with the rows that reach it."""
        waiting = [(self, rows)]
        while waiting:
            node, rows = waiting.pop()
            if node.children:
                waiting += zip(node.children, node.divide(columns, rows), strict=True)
            else:
                yield node, rows


class Grower:
    """Sorts the rows once, for all the trees of a boosted model."""

    def __init__(self, features: FloatArray, cases: float) -> None:
        self.columns = np.ascontiguousarray(features.T)
        self.order = np.argsort(self.columns, axis=1, kind="stable")
        self.offsets = len(features) * np.arange(len(self.columns))[:, None]
        # C4.5 asks a test for average gain. On large tables C5.0 asks only that it pay for itself.
        self.largeness = min(max(cases / 1000 - 1, 0), 1)

    def grow(self, weights: np.ndarray, smallest: float) -> Node:
        """A tree in which no node of fewer than `smallest` cases is divided."""
        return self._grow(weights, smallest, self.order, 0)[0]

    def _grow(
        self, weights: np.ndarray, smallest: float, order: np.ndarray, depth: int
    ) -> tuple[Node, float]:
        """A subtree and its errors. `order` is feature x rank, and holds row numbers."""
        node = Node(complex(weights.take(order[0]).sum()))
        worth_testing = node.leaf_errors > 0.5 and node.cases >= smallest and depth < MAX_DEPTH
        cut = self._best_cut(node, weights.take(order), order) if worth_testing else None
        if cut is None:
            return node, node.leaf_errors
        node.feature, rank = cut
        below, above = self.columns[node.feature, order[node.feature, rank : rank + 2]]
        midway = (below + above) / 2
        node.threshold = float(midway if midway < above else below)
        goes_low = self.columns[node.feature] <= node.threshold
        low, low_errors = self._grow(weights, smallest, _kept(order, goes_low), depth + 1)
        high, high_errors = self._grow(weights, smallest, _kept(order, ~goes_low), depth + 1)
        if low_errors + high_errors >= 0.999 * node.leaf_errors:
            return node, node.leaf_errors
        node.children = (low, high)
        return node, low_errors + high_errors

    def _best_cut(
        self, node: Node, weights: np.ndarray, order: np.ndarray
    ) -> tuple[int, int] | None:
        """Each feature offers its cut of highest gain, and the highest gain ratio wins."""
        below = weights.cumsum(axis=1)
        cases = below.real + below.imag
        least = min(max(node.cases / 20, MIN_CASES), _MOST_CASES_REQUIRED) - _SLACK
        values = self.columns.take(order + self.offsets)
        allowed = (cases >= least) & (cases <= node.cases - least)
        allowed[:, :-1] &= values[:, :-1] < values[:, 1:]
        # Gain cannot peak inside a run of one class, which spares most of the logarithms.
        is_pulsar = weights.imag > 0
        promising = allowed.copy()
        promising[:, 1:-1] &= ~(
            allowed[:, :-2] & allowed[:, 2:] & (is_pulsar[:, 1:-1] == is_pulsar[:, 2:])
        )
        cuts = np.flatnonzero(promising)
        low = below.take(cuts)
        bits = _impurity(np.concatenate([low, node.weight - low, [node.weight]]))
        gains = bits[-1] - bits[: len(cuts)] - bits[len(cuts) : -1]

        offers = []
        width = order.shape[1]
        starts = cuts.searchsorted(width * np.arange(len(order) + 1)).tolist()
        for feature, choices in enumerate(np.count_nonzero(allowed, axis=1).tolist()):
            if choices:
                best = starts[feature] + gains[starts[feature] : starts[feature + 1]].argmax()
                # Naming one threshold out of many costs bits, which Quinlan (1996) charges for.
                gain = float(gains[best]) - math.log2(choices)
                if gain > _SLACK:
                    offers.append((gain, int(cuts[best])))
        if not offers:
            return None
        average = sum(gain for gain, _ in offers) / len(offers)
        required = (1 - self.largeness) * average + self.largeness * 0.9 * math.log2(len(offers))
        ratios = {
            cut: gain / _entropy(cases.item(cut) / node.cases)
            for gain, cut in offers
            if gain >= required - _SLACK
        }
        return divmod(max(ratios, key=ratios.__getitem__), width) if ratios else None


def _kept(order: np.ndarray, keep: np.ndarray) -> np.ndarray:
    return order.compress(keep.take(order).ravel()).reshape(len(order), -1)


def _impurity(weights: np.ndarray) -> FloatArray:
    """Bits needed to name the class of every case."""
    parts = np.maximum([weights.real + weights.imag, weights.real, weights.imag], 1e-30)
    total, others, pulsars = parts * np.log2(parts)
    return total - others - pulsars


def _entropy(share: float) -> float:
    return -share * math.log2(share) - (1 - share) * math.log2(1 - share)
