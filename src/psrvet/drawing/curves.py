"""ROC, precision-recall and calibration curves."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from psrvet import metrics
from psrvet.drawing.figures import Figure, save_figure
from psrvet.drawing.layout import ACCENT, MUTED

# A logarithmic axis has no zero, so no false alarm is drawn as half of one.
_NO_ALARM = 0.5


def draw_curves(labels: np.ndarray, score: np.ndarray, snr: np.ndarray | None, path: Path) -> None:
    """The model's curves beside those of ranking by S/N. Both classes must be present."""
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


def _plot_roc(axes: Any, curve: metrics.Curve, name: str, color: str | None = None) -> None:
    fpr = np.maximum(curve.fp, _NO_ALARM) / curve.fp[-1]
    axes.plot(fpr, curve.recall, color=color, label=f"{name}: AUC {curve.auc():.3f}")


def _finish_roc(axes: Any, title: str, marked_fpr: float) -> None:
    axes.axvline(marked_fpr, color=MUTED, linestyle=":", linewidth=1)
    axes.set(xscale="log", ylim=(0, 1.02), xlabel="false-positive rate", ylabel="recall")
    axes.set_title(title)
    axes.grid(alpha=0.25)
    axes.legend(loc="lower right")
