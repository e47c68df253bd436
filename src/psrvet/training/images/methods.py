"""Training each image method into a model. Methods that need the same GAN share it."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from psrvet import metrics
from psrvet.errors import TrainingError
from psrvet.folds.panels import PLOTS, settings_for
from psrvet.models import Model
from psrvet.training.checks import Trained
from psrvet.training.images.calibration import CalibratedClassifier
from psrvet.training.images.data import Dataset, PlotSet
from psrvet.training.images.gan import Gan, generate
from psrvet.training.images.generation import GENERATORS, first_pulsars, pack_generators
from psrvet.training.images.heads import (
    Head,
    fit_cnn_head,
    fit_rbf_head,
    fit_svm_head,
    principal_components,
)
from psrvet.training.images.nets import CONDITIONS, DeepFeatures, Discriminator
from psrvet.training.images.options import GAN_METHODS, PAPER_SPLIT, PLOT_SIZES, GanData
from psrvet.training.images.runtime import Run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fitter:
    """Fits classifiers to the `training` rows, and chooses their settings on `validation`."""

    data: PlotSet
    run: Run
    gan_rows: np.ndarray
    """What the GANs learn from, besides the unlabelled rows."""
    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    paper_split: bool = False
    """Split at random and fit the PCA to every plot. Both leak test data into training."""
    probe: Callable[[str, Discriminator], float] | None = None
    """Called at the checkpoints of each unconditional GAN, with its plot."""
    gans: dict[str, Gan] = field(default_factory=dict)
    """Those trained so far. Copies of the fitter share them."""

    @classmethod
    def split(cls, data: PlotSet, run: Run, shares: Sequence[float], paper_split: bool) -> "Fitter":
        """Of only two shares, the second is for validation and test alike."""
        parts = data.divide(data.labelled, shares, run.random_state, grouped=not paper_split)
        return cls(data, run, parts[0], parts[0], parts[1], parts[-1], paper_split)

    def varied(self, **options: Any) -> "Fitter":
        return replace(self, run=replace(self.run, **options))

    def untrained(self) -> "Fitter":
        """The control: the same GANs as they are initialised."""
        return replace(self.varied(steps=0), gans={})

    def plots(self) -> list[str]:
        """Those of the run's plots of which training and validation both have both classes."""
        wanted = {"time": ["subints"], "frequency": ["subbands"]}.get(self.run.plots, list(PLOTS))
        lacking = [plot for plot in wanted if not self._has_both_classes(plot)]
        if lacking:
            names = " or ".join(PLOTS[plot] for plot in lacking)
            cause = f"too few candidates of each class have a {names} plot"
            if lacking == wanted:
                raise TrainingError(cause)
            log.warning("%s; training on the other alone", cause)
        return [plot for plot in wanted if plot not in lacking]

    def classifier(self, method: str, plots: Sequence[str]) -> CalibratedClassifier:
        """Yet to be calibrated."""
        log.info("fitting %s to %d labels", method, len(self.training))
        heads = {plot: self._head(method, plot) for plot in plots}
        return CalibratedClassifier(heads, PLOT_SIZES[method], self.run)

    def gan_for(self, method: str, plot: str) -> Gan:
        one_plot = plot if method == "dcgan-svm" else None
        gan_data = self.run.gan_data_for(method)
        return self._gan(one_plot, PLOT_SIZES[method], gan_data, self.data.unlabelled)

    def _has_both_classes(self, plot: str) -> bool:
        parts = (self.data.having(plot, rows) for rows in (self.training, self.validation))
        return all(len(set(self.data.labels[rows])) == 2 for rows in parts)

    def _head(self, method: str, plot: str) -> Head:
        data, run, size = self.data, self.run, PLOT_SIZES[method]
        generated = []
        if run.generated:
            # They come from a conditional GAN that has seen only the training pulsars.
            generator = self._gan(None, size, "pulsars", np.empty(0, int)).generator
            plots = generate(generator, run.generated, CONDITIONS[plot], run.random_state)
            generated = [Dataset(plots, np.arange(run.generated), 1)]
        training = data.classes(plot, size, self.training) + generated
        validation = data.classes(plot, size, self.validation)
        if method == "cnn":
            return fit_cnn_head(f"cnn-{plot}", training, validation, run)
        if method in GAN_METHODS:
            net = self.gan_for(method, plot).discriminator
            features = DeepFeatures(net, pooled=method == "dcgan-svm", condition=CONDITIONS[plot])
            return fit_svm_head(features, training, validation, run)
        seen = data.classes(plot, size, data.labelled) + generated if self.paper_split else training
        fit_head = fit_rbf_head if method == "rbf-svm" else fit_svm_head
        return fit_head(principal_components(seen, run.random_state), training, validation, run)

    def _gan(self, plot: str | None, size: int, gan_data: GanData, unlabelled: np.ndarray) -> Gan:
        """The GAN of one plot, or with None the conditional GAN of both."""
        name = f"dcgan-{plot}" if plot else f"cgan-{size}"
        name += f"-{gan_data}{'-unlabelled' if len(unlabelled) else ''}"
        if name in self.gans:
            return self.gans[name]
        classes = [self.gan_rows[self.data.labels[self.gan_rows] == label] for label in (0, 1)]
        kinds = {"pulsars": classes[1:], "balanced": classes, "all": [self.gan_rows]}[gan_data]
        # A handful of unlabelled plots must not fill half of every batch.
        if len(unlabelled) < len(kinds[0]) or gan_data == "all":
            kinds[0] = np.concatenate([kinds[0], unlabelled])
        else:
            kinds.append(unlabelled)
        datasets = [
            Dataset(self.data.stacks[shown, size], rows, condition)
            for shown, condition in ({plot: 0} if plot else CONDITIONS).items()
            for rows in map(partial(self.data.having, shown), kinds)
            if len(rows)
        ]
        probe = partial(self.probe, plot) if self.probe and plot else None
        gan = Gan(datasets, self.run, 0 if plot else len(CONDITIONS))
        self.gans[name] = gan.train(f"{name}-probed" if probe else name, probe)
        return self.gans[name]


def train(method: str, data: PlotSet, run: Run) -> Trained:
    """Train on three quarters of the labelled groups. The rest choose settings and threshold."""
    published = run.as_published
    fitter = Fitter.split(data, run, PAPER_SPLIT if published else (0.75, 0.25), published)
    classifier = fitter.classifier(method, fitter.plots())
    classifier.calibrate(data, fitter.validation)
    labels, decisions = classifier.judged(data, fitter.validation)
    threshold = 0.0 if run.fpr is None else metrics.threshold_at_fpr(labels, decisions, run.fpr)
    others = (labels == 0).sum()
    if run.fpr and others * run.fpr < 1:
        log.warning(f"{others} non-pulsars cannot measure an FPR of {run.fpr:g}, so none passes")
    figures = {"validation": metrics.defined(metrics.summary(labels, decisions, threshold))}
    if published:
        tested = classifier.judged(data, fitter.test)
        figures["test"] = metrics.defined(metrics.summary(*tested, threshold))

    described: dict[str, Any] = {
        "pulsars": int(data.labels[fitter.training].sum()),
        "non_pulsars": int((data.labels[fitter.training] == 0).sum()),
        "unlabelled": len(data.unlabelled),
        "generated": run.generated,
        "plots": classifier.chosen,
        "fpr": run.fpr,
        "as_published": published,
    }
    if fitter.gans or method == "cnn":
        described["steps"] = run.steps
    if fitter.gans:
        described["width"] = run.channels
        described["gans"] = {
            name: {"collapsed": gan.collapsed, "history": gan.history}
            for name, gan in fitter.gans.items()
        }
    members, examples = {}, {}
    if method in GAN_METHODS:
        described["gan_data"] = run.gan_data_for(method)
        generators = {plot: fitter.gan_for(method, plot).generator for plot in classifier.heads}
        members[GENERATORS] = pack_generators(generators)
        examples = first_pulsars(data, classifier.size, fitter.training)
    inputs = settings_for(classifier.size, published)
    description = Model(
        method, inputs, members, threshold, run.random_state, described, figures, private=examples
    )
    return Trained(classifier, description, [decisions[labels == 1] >= threshold])
