"""How well scores separate pulsars (label 1) from the rest (label 0).

A candidate passes when its score is at least the threshold, so tied scores pass or fail together.
A figure that the data leave undefined, such as recall without pulsars, is NaN.
"""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from psrvet.candidate import PASS_SCORE

FIXED_FPRS = {"recall_at_0.1pct_fpr": 0.001, "recall_at_1pct_fpr": 0.01, "recall_at_5pct_fpr": 0.05}


class Confusion(NamedTuple):
    tp: int
    fp: int
    fn: int
    tn: int

    @property
    def recall(self) -> float:
        return _ratio(self.tp, self.tp + self.fn)

    @property
    def precision(self) -> float:
        return _ratio(self.tp, self.tp + self.fp)

    @property
    def f1(self) -> float:
        return _ratio(2 * self.tp, 2 * self.tp + self.fp + self.fn)

    @property
    def fpr(self) -> float:
        return _ratio(self.fp, self.fp + self.tn)

    @property
    def specificity(self) -> float:
        return _ratio(self.tn, self.fp + self.tn)

    @property
    def accuracy(self) -> float:
        return _ratio(self.tp + self.tn, sum(self))

    @property
    def prevalence(self) -> float:
        return _ratio(self.tp + self.fn, sum(self))


class Curve(NamedTuple):
    """How many pulsars and others pass at each threshold, from infinity down through each score."""

    thresholds: np.ndarray
    tp: np.ndarray
    fp: np.ndarray

    @property
    def recall(self) -> np.ndarray:
        return self.tp / (self.tp[-1] or np.nan)

    @property
    def fpr(self) -> np.ndarray:
        return self.fp / (self.fp[-1] or np.nan)

    @property
    def precision(self) -> np.ndarray:
        passed = self.tp + self.fp
        return np.where(passed > 0, self.tp / np.maximum(passed, 1), 1.0)

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.tp / (self.tp + self.fp + self.tp[-1])

    def auc(self) -> float:
        return float(np.trapezoid(self.recall, self.fpr)) if self.tp[-1] else math.nan

    def average_precision(self) -> float:
        return float(np.diff(self.recall) @ self.precision[1:]) if self.fp[-1] else math.nan

    def last_within(self, fpr: float) -> int:
        """Index of the lowest threshold whose false-positive rate is at most `fpr`."""
        allowed = fpr * self.fp[-1] * (1 + 1e-12)  # 0.29 * 100 falls short of 29.
        return int(np.searchsorted(self.fp, allowed, side="right")) - 1

    def recall_at_fpr(self, fpr: float) -> float:
        return float(self.recall[self.last_within(fpr)]) if self.fp[-1] else math.nan

    def threshold_at_fpr(self, fpr: float) -> float:
        if not self.fp[-1]:
            raise ValueError("a false-positive rate needs non-pulsars")
        index = self.last_within(fpr)
        if index == len(self.thresholds) - 1:
            return float(self.thresholds[index])
        passes, fails = self.thresholds[index : index + 2]
        just_above = np.nextafter(fails, np.inf)
        if index == 0:
            # Far enough to hold when it is compared in single precision.
            return float(just_above + 1e-6 * max(abs(fails), 1))
        return float(max((passes + fails) / 2, just_above))

    def confusion(self, threshold: float) -> Confusion:
        index = np.count_nonzero(self.thresholds >= threshold) - 1
        tp, fp = int(self.tp[index]), int(self.fp[index])
        return Confusion(tp, fp, int(self.tp[-1]) - tp, int(self.fp[-1]) - fp)

    def summary(self, threshold: float = PASS_SCORE) -> dict[str, float]:
        counts = self.confusion(threshold)
        rates = ("recall", "precision", "f1", "specificity", "fpr", "accuracy", "prevalence")
        return {
            "auc": self.auc(),
            "average_precision": self.average_precision(),
            **{name: self.recall_at_fpr(fpr) for name, fpr in FIXED_FPRS.items()},
            **{name: getattr(counts, name) for name in rates},
            **counts._asdict(),
        }


def curve(labels: ArrayLike, scores: ArrayLike) -> Curve:
    """The ROC and precision-recall curves."""
    return _curves(labels, scores)(None)


def auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """Area under the ROC curve."""
    return curve(labels, scores).auc()


def average_precision(labels: ArrayLike, scores: ArrayLike) -> float:
    return curve(labels, scores).average_precision()


def recall_at_fpr(labels: ArrayLike, scores: ArrayLike, fpr: float = 0.01) -> float:
    """The best recall of any threshold whose false-positive rate is at most `fpr`."""
    return curve(labels, scores).recall_at_fpr(fpr)


def threshold_at_fpr(labels: ArrayLike, scores: ArrayLike, fpr: float = 0.01) -> float:
    """A threshold that gives `recall_at_fpr`, midway between the scores on either side of it."""
    return curve(labels, scores).threshold_at_fpr(fpr)


def confusion(labels: ArrayLike, scores: ArrayLike, threshold: float = PASS_SCORE) -> Confusion:
    return curve(labels, scores).confusion(threshold)


def summary(
    labels: ArrayLike, scores: ArrayLike, threshold: float = PASS_SCORE
) -> dict[str, float]:
    """Every figure by name: those of the ranking, then those at the threshold."""
    return curve(labels, scores).summary(threshold)


def defined(figures: Mapping[str, float]) -> dict[str, float | None]:
    """With None for NaN, which JSON lacks."""
    return {name: None if math.isnan(value) else value for name, value in figures.items()}


def class_counts(labels: np.ndarray) -> dict[str, int]:
    return {"pulsars": int((labels == 1).sum()), "others": int((labels == 0).sum())}


def bootstrap(
    labels: ArrayLike,
    scores: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    figures: Callable[[Curve], Mapping[str, float]] = Curve.summary,
    resamples: int = 1000,
    confidence: float = 0.95,
    seed: int = 0,
) -> dict[str, tuple[float, float]]:
    """Percentile intervals of each figure, from drawing whole groups with replacement.

    Folds of one pulsar or one beam succeed and fail together, so drawing single folds would give
    intervals that are too narrow.
    """
    members = np.arange(np.size(labels)) if groups is None else groups
    names, group_of = np.unique(members, return_inverse=True)
    curve_for, rng, draws = _curves(labels, scores), np.random.default_rng(seed), []
    for _ in range(resamples):
        times_drawn = np.bincount(rng.choice(len(names), len(names)), minlength=len(names))
        draws.append(figures(curve_for(times_drawn[group_of])))
    intervals = {}
    for name in draws[0]:
        values = [draw[name] for draw in draws if not math.isnan(draw[name])] or [math.nan]
        low, high = np.quantile(values, [(1 - confidence) / 2, (1 + confidence) / 2])
        intervals[name] = (float(low), float(high))
    return intervals


def calibration(
    labels: ArrayLike, scores: ArrayLike, bins: int = 10
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mean score, fraction of pulsars and count, in each occupied bin of score from 0 to 1."""
    scores = np.asarray(scores, dtype=float)
    index = np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], scores)
    count = np.bincount(index)
    used = count > 0
    mean_score = np.bincount(index, scores)[used] / count[used]
    fraction = np.bincount(index, np.asarray(labels, dtype=float))[used] / count[used]
    return mean_score, fraction, count[used]


def _curves(labels: ArrayLike, scores: ArrayLike) -> Callable[[np.ndarray | None], Curve]:
    """The curve for any weights of the rows. They are sorted once, so each costs only a sum."""
    labels, scores = np.asarray(labels), np.asarray(scores, dtype=np.float64)
    if labels.ndim != 1 or labels.shape != scores.shape:
        raise ValueError(f"labels of shape {labels.shape} for scores of shape {scores.shape}")
    if np.isnan(scores).any() or not ((labels == 0) | (labels == 1)).all():
        raise ValueError("labels must be 0 or 1, and no score may be NaN")
    negated, rank = np.unique(-scores, return_inverse=True)
    thresholds, cells = np.append(np.inf, -negated), 2 * (rank + 1) + (labels == 1)

    def weighted(weights: np.ndarray | None) -> Curve:
        counts = np.bincount(cells, weights, 2 * len(thresholds)).astype(int)
        return Curve(thresholds, counts[1::2].cumsum(), counts[::2].cumsum())

    return weighted


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else math.nan
