"""Charts of how well a model or a feature tells pulsars from the rest."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from psrvet import metrics
from psrvet.candidate import MILLISECOND_PERIOD
from psrvet.drawing.figures import Figure, save_figure
from psrvet.drawing.panels import ACCENT, MUTED
from psrvet.folds.lyon import FEATURE_NAMES
from psrvet.tables.feature_tables import FeatureTable

# A logarithmic axis has no zero, so no false alarm is drawn as half of one.
_NO_ALARM = 0.5
_BINS = 50


def draw_curves(labels: np.ndarray, score: np.ndarray, snr: np.ndarray | None, path: Path) -> None:
    """ROC, precision-recall and calibration, beside those of S/N. It needs both classes."""
    figure = Figure((13, 4.2), layout="constrained")
    roc, precision_recall, calibration = figure.subplots(1, 3)
    for name, values, color in (("S/N alone", snr, MUTED), ("model", score, ACCENT)):
        if values is not None:
            curve = metrics.curve(labels, values)
            _plot_roc(roc, curve, name, color)
            label = f"{name}: average {curve.average_precision():.3f}"
            precision_recall.step(curve.recall, curve.precision, color, where="pre", label=label)
    passed = metrics.confusion(labels, score)
    fpr = max(passed.fp, _NO_ALARM) / (passed.fp + passed.tn)
    roc.plot(fpr, passed.recall, "o", color=ACCENT, label="score 0.5")
    _finish_roc(roc, "ROC", 0.01)
    precision_recall.set(xlim=(0, 1.02), xlabel="recall", ylabel="precision")
    precision_recall.set_title("Precision-recall")
    precision_recall.legend(loc="lower left")

    mean_score, fraction, counts = metrics.calibration(labels, score)
    calibration.plot([0, 1], [0, 1], color=MUTED, linestyle=":", linewidth=1)
    calibration.plot(mean_score, fraction, "o-", color=ACCENT, clip_on=False)
    for x, y, count in zip(mean_score, fraction, counts, strict=True):
        place = {"xytext": (0, -13 if y > 0.9 else 7), "textcoords": "offset points"}
        calibration.annotate(f"{count:,}", (x, y), ha="center", size=8, **place)
    calibration.set(xlim=(-0.03, 1.03), xlabel="score", ylabel="fraction that are pulsars")
    calibration.set_title("Calibration (candidates in each bin)")
    for axes in (precision_recall, calibration):
        axes.set_ylim(0, 1.02)
        axes.grid(alpha=0.25)
    save_figure(figure, path, "evaluate")


def draw_rocs(curves: Mapping[str, Mapping[str, metrics.Curve]], fpr: float, path: Path) -> None:
    """A panel for each method, with a curve for each sampling."""
    figure = Figure((12, 7), layout="constrained")
    panels = figure.subplots(2, -(-len(curves) // 2), squeeze=False)
    for axes, (method, of_samplings) in zip(panels.flat, curves.items(), strict=False):
        for sampling, curve in of_samplings.items():
            _plot_roc(axes, curve, sampling)
        _finish_roc(axes, method, fpr)
        axes.label_outer()
    save_figure(figure, path, "reproduce")


def draw_distributions(table: FeatureTable, path: Path) -> None:
    """A panel for each feature, with a histogram for each kind of candidate."""
    from matplotlib.ticker import SymmetricalLogLocator

    figure = Figure((13, 6), layout="constrained")
    rows = {"others": table.labels == 0, "pulsars": table.labels == 1}
    if table.periods is not None:
        rows["millisecond pulsars"] = rows["pulsars"] & (table.periods < 1000 * MILLISECOND_PERIOD)
    kinds = {name: table.features[mask] for name, mask in rows.items() if mask.any()}
    for column, axes in enumerate(figure.subplots(2, len(FEATURE_NAMES) // 2).flat):
        everything = table.features[:, column]
        edges = np.histogram_bin_edges(everything, _BINS)
        low, median, high = np.quantile(everything, [0, 0.5, 1])
        if high - median > 5 * (median - low):
            edges = np.sinh(np.histogram_bin_edges(np.arcsinh(everything), _BINS))
            axes.set_xscale("asinh")
            axes.xaxis.set_major_locator(SymmetricalLogLocator(base=10, linthresh=1))
            axes.xaxis.set_major_formatter("{x:g}")
        for name, features in kinds.items():
            counts, _ = np.histogram(features[:, column].clip(edges[0], edges[-1]), edges)
            axes.stairs(counts / len(features), edges, label=f"{name} ({len(features):,})")
        axes.set_xlabel(FEATURE_NAMES[column])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=len(kinds))
    figure.supylabel("fraction of its kind")
    save_figure(figure, path, "reproduce")


def draw_completeness(
    fractions: np.ndarray,
    snrs: Sequence[float],
    periods: Sequence[float],
    duties: Sequence[float],
    path: Path,
) -> None:
    """`fractions` is S/N x period x duty cycle; each plot averages over the axis that it omits."""
    figure = Figure(figsize=(11, 4.4), dpi=110, layout="constrained")
    by_period, by_duty = figure.subplots(1, 2, sharey=True)
    for axes, curves, title, names in (
        (by_period, fractions.mean(axis=2), "Period", [f"{p * 1000:g} ms" for p in periods]),
        (by_duty, fractions.mean(axis=1), "Duty cycle", [f"{d * 100:g}%" for d in duties]),
    ):
        for curve, name in zip(curves.T, names, strict=True):
            axes.plot(snrs, curve, marker="o", markersize=4, label=name)
        axes.set_xscale("symlog", linthresh=4)  # Logarithmic, but with a place for S/N 0.
        axes.set_xticks(snrs, [f"{snr:g}" for snr in snrs])
        axes.minorticks_off()
        axes.set(xlabel="Injected S/N", ylim=(-0.02, 1.02))
        axes.grid(alpha=0.3)
        axes.legend(title=title, loc="lower right")
    by_period.set_ylabel("Fraction kept")
    save_figure(figure, path, "completeness")


def _plot_roc(axes: Any, curve: metrics.Curve, name: str, color: str | None = None) -> None:
    fpr = np.maximum(curve.fp, _NO_ALARM) / curve.fp[-1]
    axes.plot(fpr, curve.recall, color=color, label=f"{name}: AUC {curve.auc():.3f}")


def _finish_roc(axes: Any, title: str, marked_fpr: float) -> None:
    axes.axvline(marked_fpr, color=MUTED, linestyle=":", linewidth=1)
    axes.set(xscale="log", ylim=(0, 1.02), xlabel="false-positive rate", ylabel="recall")
    axes.set_title(title)
    axes.grid(alpha=0.25)
    axes.legend(loc="lower right")
