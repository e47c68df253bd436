"""What is done to training rows before a learner sees them: selection, scaling and sampling.

The samplings have the proportions of the R functions that the paper calls.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from sklearn.metrics import mutual_info_score
from sklearn.preprocessing import StandardScaler

from psrvet.candidate import FloatArray

_BINS_OF_A_CLASS = 5

Rows = tuple[FloatArray, np.ndarray]

SAMPLINGS = ("none", "down", "up", "smote", "rose")
_SMOTE_NEIGHBOURS = 5


class Scaling(NamedTuple):
    """Picks, centres and scales features, in single precision as the graph is given them."""

    columns: np.ndarray
    asinh: bool
    """Taken first, or bright pulsars, which lie decades from the rest, would set the scale."""
    mean: FloatArray
    scale: FloatArray

    @classmethod
    def of(cls, features: FloatArray, labels: np.ndarray, top: int | None, asinh: bool) -> Self:
        columns = np.arange(features.shape[1])
        if top is not None:
            columns = np.sort(list(rank_features(features, labels))[:top])
        values = features[:, columns]
        scaler = StandardScaler().fit(np.arcsinh(values) if asinh else values)
        # R's standard deviation divides by one less than the count.
        scale = scaler.scale_ * (1 if asinh else (len(values) / (len(values) - 1)) ** 0.5)
        return cls(columns, asinh, scaler.mean_.astype(np.float32), scale.astype(np.float32))

    def __call__(self, features: Any) -> Any:
        values = features.take(self.columns, axis=1).astype(np.float32)
        return ((np.arcsinh(values) if self.asinh else values) - self.mean) / self.scale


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


def resample(sampling: str, features: FloatArray, labels: np.ndarray, seed: int = 0) -> Rows:
    """Features and labels to learn from. Never give it rows that will be used for judging."""
    match sampling:
        case "down":
            return RandomUnderSampler(random_state=seed).fit_resample(features, labels)
        case "up":
            return RandomOverSampler(random_state=seed).fit_resample(features, labels)
        case "smote":
            return _smote(features, labels, seed)
        case "rose":
            return _rose(features, labels, seed)
    return features, labels


def _smote(features: FloatArray, labels: np.ndarray, seed: int) -> Rows:
    """As DMwR: two new rows for each rare one, and two common rows drawn for each new one."""
    rare = int(np.bincount(labels).argmin())
    count = np.count_nonzero(labels == rare)
    neighbours = min(_SMOTE_NEIGHBOURS, count - 1)
    smote = SMOTE(sampling_strategy={rare: 3 * count}, k_neighbors=neighbours, random_state=seed)
    features, labels = smote.fit_resample(features, labels)
    common = np.random.default_rng(seed).choice(np.flatnonzero(labels != rare), 4 * count)
    rows = np.concatenate([np.flatnonzero(labels == rare), common])
    return features[rows], labels[rows]


def _rose(features: FloatArray, labels: np.ndarray, seed: int) -> Rows:
    """As many rows as before, each of either class by a coin's toss, and all of them new.

    imbalanced-learn's smoothed bootstrap keeps the old rows and adds only to the rare class.
    """
    rng = np.random.default_rng(seed)
    pulsars = int(np.clip(rng.binomial(len(labels), 0.5), 1, len(labels) - 1))
    counts, columns = (len(labels) - pulsars, pulsars), features.shape[1]
    drawn = []
    for label, count in enumerate(counts):
        rows = features[labels == label]
        silverman = (4 / ((columns + 2) * len(rows))) ** (1 / (columns + 4))
        drawn.append(rng.normal(rng.choice(rows, count), silverman * rows.std(axis=0)))
    return np.concatenate(drawn), np.repeat([0, 1], counts)
