"""Running the experiments, and printing our figures beside those that Guo et al. published."""

from collections.abc import Sequence
from typing import Any

from psrvet.drawing.text_tables import table
from psrvet.folds.panels import PLOTS
from psrvet.papers.guo.experiments import Experiments, Row

# F1, recall and precision: on HTRU Medlat (Table 5), then on PMPS-26k (Table 6).
_PUBLISHED: dict[tuple, tuple] = {
    ("rbf-svm", "subints"): ((0.868, 0.854, 0.882), (0.820, 0.806, 0.835)),
    ("rbf-svm", "subbands"): ((0.866, 0.847, 0.886), (0.813, 0.798, 0.828)),
    ("cnn", "subints"): ((0.953, 0.956, 0.950), (0.883, 0.886, 0.881)),
    ("cnn", "subbands"): ((0.952, 0.953, 0.951), (0.879, 0.879, 0.880)),
    ("dcgan-svm", "subints"): ((0.963, 0.966, 0.961), (0.889, 0.895, 0.885)),
    ("dcgan-svm", "subbands"): ((0.964, 0.963, 0.965), (0.886, 0.891, 0.881)),
    # The same and the FPR: Table 7, then Table 8.
    ("pca-svm", "subbands", "small"): ((0.730, 0.654, 0.827, 0.0), (0.776, 0.814, 0.742, 0.330)),
    ("pca-svm", "subbands", "large"): ((0.803, 0.744, 0.872, 0.0), (0.783, 0.840, 0.734, 0.372)),
    ("pca-svm", "subints", "small"): ((0.695, 0.612, 0.804, 0.004), (0.735, 0.730, 0.740, 0.250)),
    ("pca-svm", "subints", "large"): ((0.702, 0.620, 0.808, 0.004), (0.720, 0.710, 0.731, 0.248)),
    ("cgan-svm", "subbands", "small"): ((1.0, 1.0, 1.0, 0.0), (0.9995, 1.0, 0.999, 0.002)),
    ("cgan-svm", "subbands", "large"): ((1.0, 1.0, 1.0, 0.0), (0.998, 0.998, 0.999, 0.0)),
    ("cgan-svm", "subints", "small"): ((1.0, 1.0, 1.0, 0.0), (1.0, 1.0, 1.0, 0.0)),
    ("cgan-svm", "subints", "large"): ((1.0, 1.0, 1.0, 0.0), (1.0, 1.0, 1.0, 0.0)),
    ("cnn", "subbands", "small"): ((0.941, 0.928, 0.955, 0.018), (0.897, 0.904, 0.890, 0.124)),
    ("cnn", "subbands", "large"): ((0.860, 0.818, 0.907, 0.004), (0.851, 0.806, 0.902, 0.002)),
    ("cnn", "subints", "small"): ((0.902, 0.878, 0.928, 0.022), (0.898, 0.880, 0.916, 0.048)),
    ("cnn", "subints", "large"): ((0.810, 0.754, 0.874, 0.006), (0.888, 0.858, 0.921, 0.016)),
}
_FIGURES = ("f1", "recall", "precision", "fpr")
_MEASURED = ("auc", *_FIGURES, "balanced_f1", "balanced_precision", "HTRU_Medlat", "PMPS-26k")
_CAPTIONS = {
    "comparison": "Tables 5 and 6: 30/30/40 split, at the threshold of the best validation F1.\n"
    "Balanced is for even classes, as are the paper's F1, recall and precision on its two sets.",
    "scenarios": "Tables 7 and 8: small and large training sets, at 1% FPR on validation data.\n"
    "Balanced is for even classes, as are the paper's F1, recall, precision and FPR on its sets.",
    "probe": "Figure 13: softmax probe (paper: 0.889 at the end)",
    "labels": "Few labels: AUC on both plots",
    "operations": "Multiply-accumulates for one plot, in millions",
}
_COLUMNS = {
    "comparison": ("method", "gan", "plot", *_MEASURED),
    "scenarios": ("method", "plot", "scenario", *_MEASURED),
    "probe": ("plot", "step", "f1", ""),
    "labels": ("method", "gan", "labels", "pulsars", "auc", "range"),
    "operations": ("net", "at_paper_width", "at_our_width", "paper"),
}


def reproduce(
    ours: Experiments, theirs: Experiments | None, wanted: Sequence[str], *, quiet: bool = False
) -> dict[str, Any]:
    """The settings, and the rows of each wanted experiment (by default all) under its name.

    `theirs` is a second run as published. It is laid out alike, under `as_published`.
    """
    results: dict[str, Any] = {"settings": ours.settings()}
    published: dict[str, Any] = {}
    if theirs:
        results["as_published"] = published = {"settings": theirs.settings()}
    if not quiet:
        print(_table("Settings", [results["settings"]], [published["settings"]] if theirs else []))
    for name in _CAPTIONS:
        if wanted and name not in wanted:
            continue
        results[name] = list(map(_with_published, getattr(ours, name)()))
        if theirs and name in ("comparison", "scenarios", "probe"):
            published[name] = list(map(_with_published, getattr(theirs, name)()))
        if not quiet:
            rows = results[name], published.get(name, [])
            print(_table(_CAPTIONS[name], *rows, _COLUMNS[name]), flush=True)
    return results


def _case(row: Row) -> tuple:
    return tuple(row[key] for key in ("method", "plot", "scenario", "step") if key in row)


def _with_published(row: Row) -> Row:
    """The row, with the paper's figures for it if there are any."""
    if row.get("gan") == "untrained" or _case(row) not in _PUBLISHED:
        return row
    medlat, pmps = (dict(zip(_FIGURES, values, strict=False)) for values in _PUBLISHED[_case(row)])
    return row | {"paper": {"medlat": medlat, "pmps": pmps}}


def _table(caption: str, ours: list[Row], theirs: list[Row], columns: Sequence[str] = ()) -> str:
    """Each row of a run as published stands under our row for the same case."""
    twins = {(row.get("gan"), _case(row)): row for row in theirs}
    rows = []
    for row in ours:
        rows.append({"run": "ours", **_shown(row)})
        if twin := twins.get((row.get("gan"), _case(row))):
            rows.append({"run": "as published", **_shown(twin)})
    return table(caption, rows, [*(["run"] if theirs else []), *(columns or ours[0])])


def _shown(row: Row) -> Row:
    if "net" in row:
        return row | {key: row[key] / 1e6 for key in _COLUMNS["operations"][1:] if row[key]}
    shown = row | {"plot": PLOTS.get(row.get("plot", ""))}
    for name, figures in zip(_MEASURED[-2:], row.get("paper", {}).values(), strict=False):
        shown[name] = " ".join(f"{figure:.3f}" for figure in figures.values())
    if "aucs" in row:
        shown["range"] = f"{min(row['aucs']):.3f} to {max(row['aucs']):.3f}"
    if "step" in row:
        shown[""] = "#" * round(40 * row["f1"])
    return shown
