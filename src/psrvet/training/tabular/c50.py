"""C5.0: gain-ratio trees, pruned twice and boosted in Quinlan's way."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.training.tabular.c50_grow import MIN_CASES, Grower, Node
from psrvet.training.tabular.c50_prune import prune, prune_globally
from psrvet.training.tabular.graph import Traced
from psrvet.training.tabular.learners import Cell
from psrvet.training.tabular.preparing import Sample


class Trees(NamedTuple):
    """Each tree votes for its leaf's class, with that leaf's confidence."""

    trees: Sequence[Node]

    def __call__(self, features: Any) -> Any:
        if isinstance(features, Traced):
            return self._traced(features).take(0, axis=1).astype(np.float64)
        columns = np.ascontiguousarray(features.T)
        return np.mean([_votes(tree, columns) for tree in self.trees], axis=0)

    def _traced(self, features: Traced) -> Traced:
        nodes = [(number, node) for number, tree in enumerate(self.trees) for node in tree.walk()]
        ids = {node: at for tree in self.trees for at, node in enumerate(tree.walk())}
        leaves = [(number, node) for number, node in nodes if not node.children]
        return features.node(
            "TreeEnsembleRegressor",
            features,
            domain="ai.onnx.ml",
            n_targets=1,
            aggregate_function="AVERAGE",
            nodes_treeids=[number for number, _ in nodes],
            nodes_nodeids=[ids[node] for _, node in nodes],
            nodes_modes=["BRANCH_LEQ" if node.children else "LEAF" for _, node in nodes],
            nodes_featureids=[node.feature for _, node in nodes],
            nodes_values=[node.threshold for _, node in nodes],
            nodes_truenodeids=[ids[node.children[0]] if node.children else 0 for _, node in nodes],
            nodes_falsenodeids=[ids[node.children[1]] if node.children else 0 for _, node in nodes],
            target_treeids=[number for number, _ in leaves],
            target_nodeids=[ids[leaf] for _, leaf in leaves],
            target_ids=[0] * len(leaves),
            target_weights=[_vote(leaf) for _, leaf in leaves],
        )


def fit_trees(sample: Sample, cells: Sequence[Cell], seed: int) -> Iterator[Trees]:
    """Fewer trials are the first trees of more, so each confidence is boosted once."""
    grower = Grower(sample.features, sample.counts.sum())
    for confidence, alike in groupby(cells, lambda cell: cell["confidence"]):
        trials = [int(cell["trials"]) for cell in alike]
        trees = boost(grower, sample, max(trials), confidence)
        yield from (Trees(trees[:count]) for count in trials)


def boost(grower: Grower, sample: Sample, trials: int, confidence: float) -> list[Node]:
    """Up to `trials` trees; fewer if one is perfect, or no better than a coin."""
    is_pulsar = sample.labels == 1
    weights = sample.counts.copy()
    trees: list[Node] = []
    for _ in range(trials):
        by_class = np.where(is_pulsar, 1j, 1) * weights
        tree = grower.grow(by_class, _smallest_to_divide(trees))
        prune(tree, grower.columns, by_class, confidence, raise_branches=not trees)
        prune_globally(tree)
        wrong = (_votes(tree, grower.columns) > 0) != is_pulsar
        wrong_weight, right_weight = weights[wrong].sum(), weights[~wrong].sum()
        if trees and wrong_weight >= 0.49 * (wrong_weight + right_weight):
            break
        trees.append(tree)
        if wrong_weight < 0.1:
            break
        # AdaBoost would give the mistakes half of all weight, in proportion to what they have.
        # C5.0 goes half as far and adds the same to each, so mislabelled rows cannot take over.
        moved = (right_weight - wrong_weight) / 4
        weights[~wrong] *= 1 - moved / right_weight
        weights[wrong] += moved * sample.counts[wrong] / sample.counts[wrong].sum()
    return trees


def _smallest_to_divide(trees: list[Node]) -> float:
    """Later trees are kept about as coarse as the first, or they would isolate every mistake."""
    if not trees:
        return 2 * MIN_CASES
    leaves = sum(not node.children for node in trees[0].walk())
    return 1.5 * max(trees[0].cases / leaves, 10)


def _vote(leaf: Node) -> float:
    """The Laplace estimate that the leaf is right; negative unless it says pulsar."""
    confidence = (leaf.cases - leaf.leaf_errors + 1) / (leaf.cases + 2)
    return confidence if leaf.weight.imag > leaf.weight.real else -confidence


def _votes(tree: Node, columns: FloatArray) -> FloatArray:
    result = np.empty(columns.shape[1])
    for leaf, rows in tree.route(columns, np.arange(len(result))):
        result[rows] = _vote(leaf)
    return result
