"""A model's figures on labelled data, beside those of ranking by S/N alone."""

import math
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from psrvet import metrics
from psrvet.candidate import MILLISECOND_PERIOD, PASS_SCORE
from psrvet.errors import ReadError, TableError
from psrvet.folds.evidence import SIGNIFICANT_SNR
from psrvet.models import Model, load_model
from psrvet.progress import progress_bar
from psrvet.sifting.signals import Sifting
from psrvet.survey.features import score_features
from psrvet.survey.rows import blank_rows
from psrvet.survey.scoring import check_scores_folds, map_rows
from psrvet.tables.columns import data_frame
from psrvet.tables.feature_tables import is_feature_table, read_feature_table
from psrvet.tables.labels import LabelledSet, read_labels
from psrvet.tables.ranked import NUMBER_FORMATS, Ranked

# Large sets have narrow intervals, which a few resamples place well enough.
_MOST_RESAMPLES, _FEWEST_RESAMPLES, _RESAMPLED_ROWS = 1000, 200, 10_000_000


@dataclass(frozen=True, eq=False)
class Scored:
    """The labelled candidates that a model could score."""

    labelled: LabelledSet
    score: np.ndarray
    period: np.ndarray
    """Seconds; NaN where a feature table does not say."""
    snr: np.ndarray | None
    """None for a feature table."""
    errors: dict[str, str]
    """The cause for each candidate that could not be scored."""
    model: str

    def worst_mistakes(self, count: int) -> np.ndarray:
        """Rows of missed pulsars, lowest score first, then of false alarms, highest first."""
        order = np.argsort(self.score, kind="stable")
        is_pulsar, passes = self.labelled.labels[order] == 1, self.score[order] >= PASS_SCORE
        missed, alarms = order[is_pulsar & ~passes], order[~is_pulsar & passes][::-1]
        missed = missed[: max(count // 2, count - len(alarms))]
        return np.concatenate([missed, alarms[: count - len(missed)]])


class Evaluation(dict[str, Any]):
    """The figures by name, as `psrvet evaluate --json` prints them."""

    def to_pandas(self) -> Any:
        """A DataFrame with a row for all the folds, each survey and each range of period."""
        parts = [("all", self), *self["by_survey"].items(), *self["by_period"].items()]
        rows = [
            {key: value for key, value in part.items() if isinstance(value, int | float | None)}
            for _, part in parts
        ]
        frame = data_frame(rows, [name for name, _ in parts])
        return frame.drop(columns=["unlabelled", "snr_alone"], errors="ignore")


def evaluate(
    labels: str | os.PathLike[str] | Scored,
    model: str | os.PathLike[str] | Model | None = None,
    *,
    jobs: int | None = None,
    seed: int = 0,
    allow_errors: bool = False,
) -> Evaluation:
    """Measure a model on a label file, a sorted folder or a feature table.

    A file that cannot be scored raises ReadError, or with `allow_errors` is listed in `errors`.
    What `score_labelled` gave is taken as it is.
    """
    if isinstance(labels, Scored):
        scored = labels
    else:
        scored = score_labelled(labels, load_model(model), jobs=jobs)
        if scored.errors and not allow_errors:
            raise ReadError(*next(iter(scored.errors.items())))
    overall = _part(scored, np.ones(len(scored.score), dtype=bool), seed)
    surveys = scored.labelled.surveys
    names = np.unique(surveys).tolist() if (surveys != "").any() else []
    fast, slow = scored.period < MILLISECOND_PERIOD, scored.period >= MILLISECOND_PERIOD

    def parts(masks: dict[str, np.ndarray]) -> dict[str, Any]:
        found = ((name, rows) for name, rows in masks.items() if rows.any())
        return {name: overall if rows.all() else _part(scored, rows, seed) for name, rows in found}

    return Evaluation(
        model=scored.model,
        **overall,
        by_survey=parts({name or "(none)": surveys == name for name in names}),
        by_period=parts({"millisecond": fast, "normal": slow}),
        unlabelled=scored.labelled.undecided,
        errors=scored.errors,
    )


def score_labelled(
    labels: str | os.PathLike[str], model: Model, *, jobs: int | None = None
) -> Scored:
    """Score the folds of a label file or a sorted folder, or the rows of a feature table."""
    is_table = is_feature_table(labels)
    scored = _score_table(labels, model) if is_table else _score_folds(labels, model, jobs)
    if not len(scored.score):
        name, cause = next(iter(scored.errors.items()))
        raise TableError(f"{labels}: nothing in it could be scored ({name}: {cause})")
    return scored


def _part(scored: Scored, rows: np.ndarray, seed: int) -> dict[str, Any]:
    labelled, snr = scored.labelled, scored.snr
    return {
        **metrics.class_counts(labelled.labels[rows]),
        "groups": len(np.unique(labelled.groups[rows])),
        **_figures(labelled, scored.score, PASS_SCORE, rows, seed),
        "snr_alone": None if snr is None else _figures(labelled, snr, SIGNIFICANT_SNR, rows, seed),
    }


def _figures(
    labelled: LabelledSet, values: np.ndarray, threshold: float, rows: np.ndarray, seed: int
) -> dict[str, Any]:
    """Every figure of some rows, with its 95% interval. None if undefined."""
    whole = metrics.curve(labelled.labels, values)
    overall = whole.threshold_at_fpr(0.01) if whole.fp[-1] else None

    def figures(curve: metrics.Curve) -> dict[str, float]:
        recall = math.nan if overall is None else curve.confusion(overall).recall
        return {**curve.summary(threshold), "recall_at_overall_1pct_fpr": recall}

    labels, groups = labelled.labels[rows], labelled.groups[rows]
    resamples = min(max(_RESAMPLED_ROWS // len(labels), _FEWEST_RESAMPLES), _MOST_RESAMPLES)
    intervals = metrics.bootstrap(
        labels, values[rows], groups, figures=figures, resamples=resamples, seed=seed
    )
    return {
        "threshold": threshold,
        **metrics.defined(figures(metrics.curve(labels, values[rows]))),
        "intervals": {
            name: [low, high] if low < high else _unanimous_interval(name, low, labels, groups)
            for name, (low, high) in intervals.items()
            if name not in metrics.Confusion._fields
        },
    }


def _unanimous_interval(
    name: str, value: float, labels: np.ndarray, groups: np.ndarray
) -> list[float] | None:
    """Resamples that all agree prove no certainty. A rate of 0 or 1 has an exact binomial bound."""
    is_recall = name in ("recall", "recall_at_overall_1pct_fpr")
    if value not in (0, 1) or not (is_recall or name in ("fpr", "specificity")):
        return None
    bound = 0.025 ** (1 / len(np.unique(groups[labels == is_recall])))
    return [bound, 1.0] if value else [0.0, 1 - bound]


def _score_folds(path: str | os.PathLike[str], model: Model, jobs: int | None) -> Scored:
    errors: dict[str, str] = {}
    labelled = read_labels(path, errors)
    check_scores_folds(model)
    row_of = {path: row for row, path in enumerate(labelled.paths)}
    values = blank_rows(len(labelled))
    with progress_bar("Scoring", len(labelled)) as advance:
        for batch in map_rows(model, labelled.paths, jobs=jobs):
            if batch.locations:
                values[[row_of[location] for location in batch.locations]] = batch.result
            errors |= {failure.path: failure.cause for failure in batch.failures}
            advance(len(batch.locations) + len(batch.failures))
    read = ~np.isnan(values["score"])
    kept, numbers = labelled.subset(read), NUMBER_FORMATS.keys() & (values.dtype.names or ())
    folds = Ranked(location=kept.paths, **{name: values[name][read] for name in numbers})
    # Folds of one pulsar are not independent evidence, even where the labels do not say so.
    alone = np.flatnonzero((kept.labels == 1) & (kept.groups == kept.paths))
    if len(alone):
        group = Sifting(folds.take(alone)).folds.group
        _, first, group = np.unique(group, return_index=True, return_inverse=True)
        kept.groups[alone] = kept.groups[alone][first[group]]
    snr = np.nan_to_num(folds.snr)
    return Scored(kept, folds.score, folds.period, snr, errors, model.name)


def _score_table(path: str | os.PathLike[str], model: Model) -> Scored:
    whole = read_feature_table(path)
    table = whole.labelled()
    score, causes = score_features(model, table.features, table.recipe)
    errors = {table.names[row]: cause for row, cause in causes.items()}
    undecided = len(whole) - len(table)
    table, score = table.subset(~np.isnan(score)), score[~np.isnan(score)]
    groups = np.arange(len(table)) if table.groups is None else table.groups
    surveys = np.full(len(table), "")
    labelled = LabelledSet(table.names.tolist(), table.labels, groups, surveys, undecided)
    period = np.full(len(table), np.nan) if table.periods is None else table.periods / 1000
    return Scored(labelled, score, period, None, errors, model.name)
