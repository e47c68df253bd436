"""How much each feature says about the class, alone and beside the others."""

import numpy as np
from sklearn.metrics import mutual_info_score

from psrvet.candidate import FloatArray

_BINS_OF_A_CLASS = 5


def rank_features(features: FloatArray, labels: np.ndarray) -> dict[int, float]:
    """Each column and its mutual information with the class, in bits.

    They come by joint mutual information: each is the one that adds most to those above it.
    """
    binned = [_binned(values, labels) for values in features.T]
    alone = [_information(bins, labels) for bins in binned]
    order = [int(np.argmax(alone))]
    joint = np.zeros(len(binned))
    while len(order) < len(binned):
        last = binned[order[-1]]
        joint += [_information(bins * (last.max() + 1) + last, labels) for bins in binned]
        joint[order] = -np.inf
        order.append(int(joint.argmax()))
    return {column: alone[column] for column in order}


def _binned(values: FloatArray, labels: np.ndarray) -> np.ndarray:
    """Each class sets half of the edges, or the pulsars would all share one bin."""
    shares = (np.arange(_BINS_OF_A_CLASS) + 0.5) / _BINS_OF_A_CLASS
    edges = np.unique([np.quantile(values[labels == label], shares) for label in (0, 1)])
    return np.searchsorted(edges, values)


def _information(bins: np.ndarray, labels: np.ndarray) -> float:
    counts = np.bincount(2 * bins + labels, minlength=2 * bins.max() + 2).reshape(-1, 2)
    return float(mutual_info_score(None, None, contingency=counts) / np.log(2))
