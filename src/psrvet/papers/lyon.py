"""The HTRU-1 methodology paper's comparison of methods and samplings, and two studies beside it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from psrvet import metrics
from psrvet.candidate import MILLISECOND_PERIOD, FloatArray
from psrvet.drawing.text_tables import table
from psrvet.errors import TrainingError
from psrvet.folds.lyon import FEATURE_NAMES
from psrvet.tables.feature_tables import FeatureTable
from psrvet.training.splits import cross_validation, split
from psrvet.training.tabular.ensemble import predictors
from psrvet.training.tabular.preparing import rank_features, resample
from psrvet.training.tabular.protocol import LEARNERS, Plan, Search, cells_of

Row = dict[str, Any]

# The studies compare cross-validated nets of one size, so that only their question varies.
_NET = {"nn": [{"size": 7, "decay": 0.1}]}
_RATES = ("recall", "specificity", "fpr", "f1")

_COMPARED = ("recall", "fpr", "f1", "recall_at_max_fpr")


def reproduce(
    table: FeatureTable, plan: Plan, samplings: Sequence[str], outer_folds: int | None = None
) -> tuple[dict[str, Any], dict[str, dict[str, metrics.Curve]]]:
    """The figures by name, and the ROC curves by method and sampling.

    They are tested on the paper's 25% of the rows or, with `outer_folds`, on each row in turn.
    A plan that is `as_published` is run as well as ours, on the same rows.
    """
    seed, ours = plan.random_state, replace(plan, as_published=False)
    splits: Sequence[Sequence[np.ndarray]] = [split(table.labels, table.groups, seed=seed)]
    if outer_folds:
        splits = cross_validation(table.labels, table.groups, outer_folds, seed=seed)
    train, tested = table.subset(splits[0][0]), np.concatenate([test for _, test in splits])
    results: dict[str, Any] = defaultdict(list)
    results |= {"max_fpr": plan.fpr, "tested": metrics.class_counts(table.labels[tested])}
    curves: dict[str, dict[str, metrics.Curve]] = defaultdict(dict)
    for sampling in samplings:
        _, labels = resample(sampling, train.features, train.labels, seed)
        results["samplings"].append({"sampling": sampling, **metrics.class_counts(labels)})
        for row, curve in _compare(table, splits, replace(ours, sampling=sampling)):
            results["methods"].append(row)
            curves[row["method"]][sampling] = curve
        if plan.as_published:
            theirs = _compare(table, splits, replace(plan, sampling=sampling))
            results["as_published"] += [row for row, _ in theirs]
    results["features"], results["features_enough"] = select_features(train, ours)
    results["periods"] = list(compare_periods(table, ours))
    return dict(results), curves


def _compare(
    table: FeatureTable, splits: Sequence[Sequence[np.ndarray]], plan: Plan
) -> Iterator[tuple[Row, metrics.Curve]]:
    """Tune every method on each split's training rows, and pool the test rows of all the splits."""
    parts = defaultdict(list)
    for train, test in splits:
        search, features = Search(table.subset(train), plan), table.features[test]
        members = search.tune({learner: cells_of(learner, plan) for learner in LEARNERS})
        for method, predictor in predictors(members, search).items():
            decisions = predictor.decision(features)
            passes = decisions >= predictor.threshold(search.labels, plan)
            untuned = predictor.passes_untuned(features)
            parts[method].append([table.labels[test], decisions, passes, untuned])
    for method, of_splits in parts.items():
        labels, decisions, passes, untuned = np.hstack(of_splits)
        row: Row = {"method": method, "sampling": plan.sampling}
        for prefix, passed in {"untuned_": untuned, "": passes}.items():
            counts = metrics.confusion(labels, passed)
            row |= {prefix + rate: getattr(counts, rate) for rate in _RATES}
        curve = metrics.curve(labels, decisions)
        yield row | {"recall_at_max_fpr": curve.recall_at_fpr(plan.fpr), "auc": curve.auc()}, curve


def select_features(table: FeatureTable, plan: Plan) -> tuple[list[Row], int]:
    """The ranking, with the recall of the top 1, 2, ... features; and the fewest that suffice.

    They suffice when their recall is within one standard error of the best.
    """
    rows: list[Row] = []
    for column, information in rank_features(table.features, table.labels).items():
        values, labels = table.features[:, column], table.labels
        decisions = _held_out(table, replace(plan, top_features=len(rows) + 1))
        row: Row = {"feature": FEATURE_NAMES[column], "information": information}
        row["correlation"] = float(np.corrcoef(values, labels)[0, 1]) if np.ptp(values) else 0.0
        row["auc"] = max(metrics.auc(labels, values), metrics.auc(labels, -values))
        row["recall_at_max_fpr"] = metrics.recall_at_fpr(labels, decisions, plan.fpr)
        rows.append(row)
    recalls = np.array([row["recall_at_max_fpr"] for row in rows])
    best = recalls.max()
    enough = recalls >= best - math.sqrt(best * (1 - best) / table.labels.sum())
    return rows, int(enough.argmax()) + 1


def compare_periods(table: FeatureTable, plan: Plan) -> Iterator[Row]:
    """Recall of millisecond and of normal pulsars: one model for both, against one for each.

    A model of its own also brings a threshold of its own, so that is measured apart.
    """
    if table.periods is None:
        return
    shared, fast = _held_out(table, plan), table.periods < 1000 * MILLISECOND_PERIOD
    shared_threshold = metrics.threshold_at_fpr(table.labels, shared, plan.fpr)
    for kind, members in {"millisecond": fast, "normal": ~fast}.items():
        part = table.subset(members)
        try:
            by_own = _found(part.labels, _held_out(part, plan), plan.fpr)
        except TrainingError:
            continue  # Too few of this kind to cross-validate.
        by_shared = _found(part.labels, shared[members], plan.fpr)
        together = metrics.confusion(part.labels, shared[members], shared_threshold)
        medians = np.median(part.features[part.labels == 1], axis=0)
        yield {
            "kind": kind,
            **metrics.class_counts(part.labels),
            "one_model": together.recall,
            "one_model_fpr": together.fpr,
            "own_threshold": float(by_shared.mean()),
            "own_model": float(by_own.mean()),
            "gained": int((by_own & ~by_shared).sum()),
            "lost": int((by_shared & ~by_own).sum()),
            **dict(zip(FEATURE_NAMES, medians.tolist(), strict=True)),
        }


def _held_out(table: FeatureTable, plan: Plan) -> FloatArray:
    search = Search(table, replace(plan, full_grid=False))
    return search.cross_validate(_NET)["nn"][0, 0].astype(np.float64)


def _found(labels: np.ndarray, decisions: FloatArray, fpr: float) -> np.ndarray:
    """For each pulsar, whether it passes at this false-positive rate."""
    return decisions[labels == 1] >= metrics.threshold_at_fpr(labels, decisions, fpr)


def tables(results: Mapping[str, Any]) -> Iterator[str]:
    yield table("Training rows after sampling", results["samplings"])
    methods = [row["method"] for row in results["methods"]]
    by_method = partial(sorted, key=lambda row: methods.index(row["method"]))
    ours = by_method(results["methods"])
    title = (
        "On {pulsars:,} pulsars and {others:,} others held out. Max FPR is {percent:g}%.\n"
        "Untuned is each learner's own threshold, as in the paper."
    ).format(**results["tested"], percent=100 * results["max_fpr"])
    yield table(title, ours, [key for key in ours[0] if key != "untuned_specificity"])
    if "as_published" in results:
        published = [f"published_{key}" for key in _COMPARED]
        beside = [
            row | {f"published_{key}": theirs[key] for key in _COMPARED}
            for row, theirs in zip(ours, by_method(results["as_published"]), strict=True)
        ]
        title = "As published, beside ours, on the same held-out rows."
        yield table(title, beside, ["method", "sampling", *published, *_COMPARED])
    yield table(
        "Features of the training rows, by joint mutual information (bits). AUC is of each alone,\n"
        "and recall that of a net on the features down to it. "
        f"--top-features {results['features_enough']} is within one standard error of the best.",
        results["features"],
    )
    if kinds := results["periods"]:
        yield table(
            "Millisecond and normal pulsars: cross-validated recall at max FPR. Gained and lost\n"
            "count the pulsars that their own model finds, against their own threshold.",
            kinds,
            [key for key in kinds[0] if key not in FEATURE_NAMES],
        )
        yield table("Median features of the pulsars", kinds, ["kind", *FEATURE_NAMES])
