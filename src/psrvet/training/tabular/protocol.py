"""Tuning a learner: scale and resample inside each fold, then pick the grid's best recall."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import MinMaxScaler
from threadpoolctl import ThreadpoolController

from psrvet import metrics
from psrvet.candidate import FloatArray
from psrvet.errors import TrainingError, UsageError
from psrvet.progress import progress_bar
from psrvet.tables.feature_tables import FeatureTable
from psrvet.training.splits import cross_validation
from psrvet.training.tabular.c50 import fit_trees
from psrvet.training.tabular.learners import Cell, Decision, fit_linear_svms, fit_nets, fit_svms
from psrvet.training.tabular.preparing import Sample, Scaling, resample
from psrvet.workers.mapping import map_tasks

Grids = dict[str, dict[str, tuple[float, ...]]]

LEARNERS: dict[str, Callable] = {"nn": fit_nets, "svm": fit_svms, "c50": fit_trees}
GRIDS: Grids = {
    "nn": {"size": (3, 7, 11), "decay": (0.01, 0.1)},
    "svm": {"cost": (0.1, 1, 10), "pulsar_weight": (1, 3)},
    "c50": {"confidence": (0.25,), "trials": (1, 10, 20)},
}
# What caret makes of tuneLength = 6, in its order for ties, but for rule sets and winnowing.
CARET_GRIDS: Grids = {
    "nn": {"size": (1, 3, 5, 7, 9, 11), "decay": (0.1, 0.0178, 3.16e-3, 5.62e-4, 1e-4, 0)},
    "svm": {"cost": (0.25, 0.5, 1, 2, 4, 8), "weight": (1, 2, 3, 4, 5, 6)},
    "c50": {"confidence": (0.25,), "trials": (1, 10, 20, 30, 40, 50)},
}
FULL_GRIDS: Grids = CARET_GRIDS | {
    "svm": {"cost": CARET_GRIDS["svm"]["cost"], "pulsar_weight": CARET_GRIDS["svm"]["weight"]},
    "c50": CARET_GRIDS["c50"] | {"confidence": (0.01, 0.05, 0.1, 0.25, 0.35, 0.45)},
}
_FOLDS, _FULL_FOLDS = (5, 1), (10, 5)
"""How many, and how often they are drawn."""

# Below this many rows times fits, starting the workers takes longer than the work.
_WORTH_WORKERS = 400_000
_THREAD_POOLS = ThreadpoolController()


@dataclass(eq=False, repr=False, kw_only=True)
class Plan:
    """How to train: the options of the command, and the arguments of the estimators."""

    sampling: str = "none"
    fpr: float = 0.01
    """The cap on the false-positive rate."""
    cut: str = "f1"
    """What the threshold makes the most of, within that cap: f1 or recall."""
    top_features: int | None = None
    full_grid: bool = False
    """Six values of each setting, and 10-fold cross-validation repeated 5 times."""
    as_published: bool = False
    """caret's learners, grids and folds; plain scaling; selection by recall; no tuned threshold."""
    random_state: Any = 0
    n_jobs: int | None = None


class Fitted(NamedTuple):
    scaling: Scaling
    learner: Decision

    def decision(self, features: Any) -> Any:
        # Sums in double precision do not change with the size of the batch.
        return self.learner(self.scaling(features).astype(np.float64))


class Tuned(NamedTuple):
    """A learner's best cell, fitted to every row."""

    learner: str
    cell: Cell
    fitted: Fitted
    held_out: FloatArray
    """Repeat x row: that cell's decision on each row when it was left out."""


def cells_of(learner: str, plan: Plan, **fixed: float | None) -> list[Cell]:
    """The combinations of settings to try. Those that are `fixed` at a value are not tuned."""
    grid = (CARET_GRIDS if plan.as_published else FULL_GRIDS if plan.full_grid else GRIDS)[learner]
    for name, value in fixed.items():
        if value is None:
            continue
        if name not in grid:
            raise UsageError(f"this {learner} has {' and '.join(grid)} to set, not {name}")
        grid = grid | {name: (value,)}
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


class Search:
    """The folds of one table, and the cells of a grid that do best on them."""

    def __init__(self, table: FeatureTable, plan: Plan, *, may_shrink: bool = False) -> None:
        """With `may_shrink`, a class of too few groups gets fewer folds instead of an error."""
        features, labels, groups = table.features, table.labels, table.groups
        if len(np.unique(labels)) < 2:
            raise TrainingError(f"{table.path}: training needs both pulsars and non-pulsars")
        seed = plan.random_state
        if plan.as_published:
            groups = None
        if plan.as_published and plan.sampling != "none":
            # The paper resamples first, so its folds share rows.
            ranges = MinMaxScaler().fit(features)
            features, labels = resample(plan.sampling, ranges.transform(features), labels, seed)
            features, plan = ranges.inverse_transform(features), replace(plan, sampling="none")
        folds, self.repeats = _FULL_FOLDS if plan.full_grid or plan.as_published else _FOLDS
        if may_shrink:
            units = np.arange(len(labels)) if groups is None else groups
            fewest = min(len(np.unique(units[labels == label])) for label in (0, 1))
            folds = max(min(folds, fewest), 2)
        self.features, self.labels, self.plan, self.folds = features, labels, plan, folds
        self.splits = cross_validation(labels, groups, folds, repeats=self.repeats, seed=seed)

    def tune(self, grids: Mapping[str, Sequence[Cell]]) -> list[Tuned]:
        tuned = []
        for learner, decisions in self.cross_validate(grids).items():
            merits = list(map(self.merit, decisions))
            best = merits.index(max(merits))
            cell = grids[learner][best]
            (fitted,) = fit(self.features, self.labels, learner, [cell], self.plan)
            tuned.append(Tuned(learner, cell, fitted, decisions[best].astype(np.float64)))
        return tuned

    def cross_validate(self, grids: Mapping[str, Sequence[Cell]]) -> dict[str, FloatArray]:
        """By learner, cell x repeat x row: the decision of the fit that did not see the row."""
        rows, tasks = len(self.labels), list(product(grids.items(), range(len(self.splits))))
        work = rows * len(self.splits) * sum(map(len, grids.values()))
        jobs = 1 if work < _WORTH_WORKERS else self.plan.n_jobs
        results = map_tasks(self._decide_fold, tasks, jobs=jobs)
        found = {name: np.empty((len(grids[name]), self.repeats, rows), "f4") for name in grids}
        with progress_bar(f"Cross-validating ({self.plan.sampling})", len(tasks)) as advance:
            for decisions, ((learner, _), fold) in zip(results, tasks, strict=True):
                found[learner][:, fold // self.folds, self.splits[fold][1]] = decisions
                advance(1)
        return found

    def merit(self, held_out: FloatArray) -> tuple[float, ...]:
        """Recall under the cap on FPR, then average precision for ties; means over the repeats."""
        if self.plan.as_published:
            return (float(np.mean(held_out[:, self.labels == 1] > 0)),)
        curves = [metrics.curve(self.labels, decisions) for decisions in held_out]
        figures = [(c.recall_at_fpr(self.plan.fpr), c.average_precision()) for c in curves]
        return tuple(np.mean(figures, axis=0).tolist())

    def _decide_fold(self, task: tuple[tuple[str, Sequence[Cell]], int]) -> list[FloatArray]:
        (learner, cells), fold = task
        train, test = self.splits[fold]
        fits = fit(self.features[train], self.labels[train], learner, cells, self.plan)
        return [fitted.decision(self.features[test]) for fitted in fits]


def fit(
    features: FloatArray, labels: np.ndarray, learner: str, cells: Sequence[Cell], plan: Plan
) -> list[Fitted]:
    """Everything that learns from data happens here, so it sees these rows only."""
    fit_cells = fit_linear_svms if plan.as_published and learner == "svm" else LEARNERS[learner]
    seed = plan.random_state
    # Threaded sums round differently, which would tie the model to the number of cores.
    # As in R's nnet, a limit on iterations is part of the method.
    ignoring = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
    with _THREAD_POOLS.limit(limits=1), ignoring:
        scaling = Scaling.of(features, labels, plan.top_features, asinh=not plan.as_published)
        sample = Sample.of(*resample(plan.sampling, scaling(features), labels, seed))
        return [Fitted(scaling, decision) for decision in fit_cells(sample, cells, seed)]
