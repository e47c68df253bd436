"""C5.0's two passes of pruning: by pessimistic error, then by cost against complexity."""

import math
from statistics import NormalDist

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.training.tabular.c50_grow import Node

# A simpler tree is preferred unless it is expected to be worse by this many errors.
_TOLERANCE = 0.1


def pessimistic_errors(weight: complex, confidence: float) -> float:
    """A leaf's errors at the upper confidence limit of its binomial error rate (Quinlan 1993)."""
    cases, errors = weight.real + weight.imag, min(weight.real, weight.imag)
    if cases <= 0:
        return 0.0
    if errors < 1:
        none = cases * (1 - confidence ** (1 / cases))
        if errors <= 0 or cases <= 2:
            return errors + none
        return none + errors * (pessimistic_errors(complex(cases - 1, 1), confidence) - none)
    square = NormalDist().inv_cdf(1 - confidence) ** 2
    errors += 0.5
    spread = math.sqrt(square * (errors * (1 - errors / cases) + square / 4))
    return cases * (errors + square / 2 + spread) / (cases + square)


def prune(
    root: Node, columns: FloatArray, weights: np.ndarray, confidence: float, raise_branches: bool
) -> None:
    """Replace a subtree by a leaf, or by its larger branch, wherever that should do no worse."""

    def errors_left(node: Node, rows: np.ndarray) -> float:
        node.weight = complex(weights.take(rows).sum())
        as_leaf = pessimistic_errors(node.weight, confidence)
        if not node.children:
            return as_leaf
        as_tree = sum(map(errors_left, node.children, node.divide(columns, rows)))
        larger = max(node.children, key=lambda child: child.cases)
        as_branch = math.inf
        if raise_branches and larger.children:
            leaves = (weights.take(reached).sum() for _, reached in larger.route(columns, rows))
            as_branch = sum(pessimistic_errors(complex(leaf), confidence) for leaf in leaves)
        if as_leaf <= min(as_tree, as_branch) + _TOLERANCE:
            node.children = ()
            return as_leaf
        if as_branch <= as_tree + _TOLERANCE:
            node.feature, node.threshold = larger.feature, larger.threshold
            node.children = larger.children
            return errors_left(node, rows)
        return as_tree

    errors_left(root, np.arange(len(weights)))


def prune_globally(root: Node) -> None:
    """Drop the subtrees that save fewest errors a leaf, until one standard error is spent."""
    errors = sum(node.leaf_errors for node in root.walk() if not node.children)
    budget = math.sqrt(errors * (1 - errors / root.cases))
    while True:
        below: dict[Node, tuple[float, int]] = {}
        affordable = []
        for node in reversed(list(root.walk())):
            if not node.children:
                below[node] = (node.leaf_errors, 1)
                continue
            (low_errors, low_leaves), (high_errors, high_leaves) = map(below.pop, node.children)
            errors, leaves = below[node] = (low_errors + high_errors, low_leaves + high_leaves)
            if (extra := node.leaf_errors - errors) <= budget:
                affordable.append((extra / (leaves - 1), extra, node))
        if not affordable:
            return
        _, extra, weakest = min(affordable, key=lambda option: option[:2])
        weakest.children = ()
        budget -= extra
