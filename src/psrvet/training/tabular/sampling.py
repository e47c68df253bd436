"""The paper's ways to balance the classes, with the proportions of the R functions it calls."""

from typing import NamedTuple

import numpy as np
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler

from psrvet.candidate import FloatArray

Rows = tuple[FloatArray, np.ndarray]

SAMPLINGS = ("none", "down", "up", "smote", "rose")
_SMOTE_NEIGHBOURS = 5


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
