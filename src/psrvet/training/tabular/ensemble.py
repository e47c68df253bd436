"""Turning tuned learners into log-odds and a threshold: alone, by voting, or by stacking.

All of it is learned from decisions on rows that the learners had not seen.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from psrvet import metrics
from psrvet.candidate import FloatArray
from psrvet.folds.lyon import FEATURE_NAMES
from psrvet.training.tabular.graph import to_onnx
from psrvet.training.tabular.protocol import Plan, Search, Tuned

# Thresholds whose F1 is this close to the best are as good, to within the noise.
_NEAR_BEST_F1 = 0.005
_LEAST_SLOPE = 1e-3


class Predictor(NamedTuple):
    """Log-odds of a pulsar, as a weighted sum of its members' decisions."""

    name: str
    members: Sequence[Tuned]
    weights: FloatArray
    bias: float
    held_out: FloatArray
    """Repeat x row: log-odds of the training rows when they were left out."""

    def decision(self, features: Any) -> Any:
        weighted = zip(self.members, self.weights, strict=True)
        return sum((m.fitted.decision(features) * weight for m, weight in weighted), self.bias)

    def to_onnx(self) -> bytes:
        return to_onnx(self.decision, len(FEATURE_NAMES))

    def passes_untuned(self, features: FloatArray) -> np.ndarray:
        """The classes as the paper reads them off: each learner's own, and the majority's."""
        if self.name == "stacking":
            return self.decision(features) > 0
        return np.mean([m.fitted.decision(features) > 0 for m in self.members], axis=0) > 0.5

    def threshold(self, labels: np.ndarray, plan: Plan) -> float:
        """The log-odds that give the best F1 or recall within the cap on FPR."""
        if plan.as_published:
            # Where a learner's own decision is 0, or where an ensemble's odds are even.
            return self.bias if len(self.members) == 1 else 0.0
        points = metrics.curve(np.tile(labels, len(self.held_out)), self.held_out.ravel())
        lowest = points.threshold_at_fpr(plan.fpr)
        f1 = points.f1[: min(points.last_within(plan.fpr) + 1, len(points.tp) - 1)]
        if plan.cut == "recall" or not f1.any():
            return lowest
        good = np.flatnonzero(f1 >= f1.max() - _NEAR_BEST_F1)
        return max(float(points.thresholds[good[0]] + points.thresholds[good[-1] + 1]) / 2, lowest)


def predictors(members: Sequence[Tuned], search: Search) -> dict[str, Predictor]:
    """Each learner alone; of several, also `voting`, `stacking`, and the better as `ensemble`."""
    found = {member.learner: _alone(member, search.labels) for member in members}
    if len(members) > 1:
        rules = {"voting": _voting(list(found.values())), "stacking": _stacking(members, search)}
        better = max(rules.values(), key=lambda predictor: search.merit(predictor.held_out))
        found |= rules | {"ensemble": better}
    return found


def _alone(member: Tuned, labels: np.ndarray) -> Predictor:
    """Platt's scaling, which also undoes the shift that resampling gives the odds."""
    weights, bias = _logistic(member.held_out[..., None], labels)
    # However poor a learner is, its ranking must not be turned upside down.
    weights = np.maximum(weights, _LEAST_SLOPE)
    return Predictor(member.learner, [member], weights, bias, member.held_out * weights + bias)


def _voting(voters: Sequence[Predictor]) -> Predictor:
    """A soft vote: the mean of the members' log-odds."""
    weights = np.concatenate([voter.weights for voter in voters]) / len(voters)
    bias = float(np.mean([voter.bias for voter in voters]))
    held_out = np.mean([voter.held_out for voter in voters], axis=0)
    return Predictor("voting", [voter.members[0] for voter in voters], weights, bias, held_out)


def _stacking(members: Sequence[Tuned], search: Search) -> Predictor:
    """A logistic regression on the members' decisions, itself cross-validated."""
    decisions = np.stack([member.held_out for member in members], axis=-1)
    held_out = np.empty(decisions.shape[:2])
    for train, test in search.splits[: search.folds]:
        weights, bias = _logistic(decisions[:, train], search.labels[train])
        held_out[:, test] = decisions[:, test] @ weights + bias
    return Predictor("stacking", members, *_logistic(decisions, search.labels), held_out)


def _logistic(decisions: FloatArray, labels: np.ndarray) -> tuple[FloatArray, float]:
    """Weights and bias for decisions of shape repeat x row x member."""
    repeats = len(decisions)
    model = LogisticRegression(C=1 / repeats, solver="newton-cholesky")
    model.fit(np.concatenate(decisions), np.tile(labels, repeats))
    return model.coef_[0], float(model.intercept_[0])
