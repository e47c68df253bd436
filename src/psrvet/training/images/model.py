"""Training an image method into a model that can be saved."""

import logging
import math
from typing import Any

import numpy as np
import torch

from psrvet import metrics
from psrvet.errors import TrainingError
from psrvet.folds.panels import PLOTS, settings_for
from psrvet.models.model import GRAPH, Model
from psrvet.training.export import to_onnx
from psrvet.training.images.data import UNLABELLED, PlotSet
from psrvet.training.images.generation import GENERATORS, pack_generators
from psrvet.training.images.methods import Fitter, GanMaker, class_pools
from psrvet.training.images.options import (
    DEFAULT_GAN_DATA,
    GAN_METHODS,
    PLOT_SIZES,
    GanData,
    Plots,
    Schedule,
)
from psrvet.training.images.running import Workplace
from psrvet.training.images.verdict import Verdict
from psrvet.training.splits import split

_PANEL_OF = {Plots.TIME: "subints", Plots.FREQUENCY: "subbands"}

log = logging.getLogger(__name__)


def train_model(
    method: str,
    data: PlotSet,
    schedule: Schedule,
    place: Workplace,
    *,
    plots: Plots = Plots.BOTH,
    gan_data: GanData | None = None,
    generated: int = 0,
    fpr: float | None = None,
) -> Model:
    """Train on three quarters of the labelled groups. The rest choose settings and threshold."""
    training, validation = divide(data, data.labelled, (0.75, 0.25), schedule.seed)
    unlabelled = np.flatnonzero(data.labels == UNLABELLED)
    gans = GanMaker(data, training, schedule, place, unlabelled)
    fitter = Fitter(gans, training, validation, gan_data, generated)
    size = PLOT_SIZES[method]
    heads = {plot: fitter.fit(method, plot) for plot in _plots_to_fit(fitter, plots)}
    verdict = Verdict({plot: head.net for plot, head in heads.items()}, size)
    decisions = verdict.calibrate(data, validation, place).decisions(data, validation, place)
    labels = data.labels[validation]
    threshold = 0.0 if fpr is None else _threshold(labels, decisions, fpr)

    blank = torch.zeros(1, size, size)
    example = {"subints": blank, "subbands": blank, "has_subbands": torch.ones(1, dtype=torch.bool)}
    members = {GRAPH: to_onnx(verdict, example, ["decision"])}
    described: dict[str, Any] = {
        "pulsars": int(data.labels[training].sum()),
        "non_pulsars": int((data.labels[training] == 0).sum()),
        "unlabelled": len(unlabelled),
        "generated": generated,
        "plots": {plot: head.chosen for plot, head in heads.items()},
        "fpr": fpr,
    }
    if gans.trained or method == "cnn":
        described["steps"] = schedule.steps
    if gans.trained:
        described["width"] = schedule.width_on(place.device.type)
        described["gans"] = {
            name: {"collapsed": gan.collapsed, "history": gan.history}
            for name, gan in gans.trained.items()
        }
    if method in GAN_METHODS:
        described["gan_data"] = str(gan_data or DEFAULT_GAN_DATA[method])
        members[GENERATORS] = pack_generators(
            {plot: gans.for_method(method, plot, gan_data).generator for plot in heads},
            {plot: class_pools(data, plot, size, training)[1] for plot in heads},
        )
    figures = {"validation": defined(metrics.summary(labels, decisions, threshold))}
    return Model(method, settings_for(size), members, threshold, schedule.seed, described, figures)


def divide(
    data: PlotSet,
    rows: np.ndarray,
    fractions: tuple[float, ...],
    seed: int,
    *,
    grouped: bool = True,
) -> list[np.ndarray]:
    """Parts of the rows, each with both classes."""
    labels = data.labels[rows]
    for label, name in enumerate(["non-pulsars", "pulsars"]):
        if label not in labels:
            raise TrainingError(f"there are no {name} to learn from; label some of each class")
    groups = data.groups[rows] if grouped else None
    return [rows[part] for part in split(labels, groups, fractions, seed=seed)]


def defined(figures: dict[str, float]) -> dict[str, float | None]:
    """JSON has no NaN."""
    return {name: None if math.isnan(value) else value for name, value in figures.items()}


def _plots_to_fit(fitter: Fitter, plots: Plots) -> list[str]:
    wanted = list(PLOTS) if plots == Plots.BOTH else [_PANEL_OF[plots]]
    usable = [plot for plot in wanted if plot in fitter.usable_plots()]
    if lacking := " or ".join(PLOTS[plot] for plot in wanted if plot not in usable):
        cause = f"too few candidates of each class have a {lacking} plot"
        if not usable:
            raise TrainingError(cause)
        log.warning("%s; training on the other alone", cause)
    return usable


def _threshold(labels: np.ndarray, decisions: np.ndarray, fpr: float) -> float:
    others = int((labels == 0).sum())
    if 0 < others * fpr < 1:
        log.warning(
            "%d validation non-pulsars cannot measure an FPR of %g; the threshold passes none",
            others,
            fpr,
        )
    return metrics.threshold_at_fpr(labels, decisions, fpr)
