"""What the three learners have in common."""

from collections.abc import Mapping
from itertools import product
from typing import NamedTuple, Protocol

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.training.tabular.graph import Graph

Cell = Mapping[str, float]
"""One combination of a learner's two settings."""


class Sample(NamedTuple):
    """Distinct training rows, centred and scaled, and how often each occurs."""

    features: FloatArray
    labels: np.ndarray
    counts: FloatArray

    @classmethod
    def of(cls, features: FloatArray, labels: np.ndarray) -> "Sample":
        """Up-sampled and binned tables are mostly repeats, which cost nothing as weights."""
        rows = np.column_stack([features, labels]).astype(np.float32)
        as_bytes = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}")
        _, first, counts = np.unique(as_bytes, return_index=True, return_counts=True)
        return cls(rows[first, :-1], labels[first], counts.astype(np.float64))


class Classifier(Protocol):
    def decision(self, features: FloatArray) -> FloatArray:
        """Rises with the evidence for a pulsar. The learner by itself would pass those above 0."""

    def write(self, graph: Graph, features: str) -> str:
        """Add the nodes that compute `decision`, as a column of doubles."""


def grid(**values: tuple[float, ...]) -> list[Cell]:
    return [dict(zip(values, cell, strict=True)) for cell in product(*values.values())]
