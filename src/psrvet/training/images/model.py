"""Training an image method into a model."""

import logging
from typing import Any

from psrvet import metrics
from psrvet.folds.panels import settings_for
from psrvet.models import Model
from psrvet.training.images.data import PlotSet
from psrvet.training.images.generation import GENERATORS, first_pulsars, pack_generators
from psrvet.training.images.methods import Fitter
from psrvet.training.images.options import GAN_METHODS, PAPER_SPLIT
from psrvet.training.images.runtime import Run
from psrvet.training.trained import Trained

log = logging.getLogger(__name__)


def train(method: str, data: PlotSet, run: Run) -> Trained:
    """Train on three quarters of the labelled groups. The rest choose settings and threshold."""
    published = run.as_published
    fitter = Fitter.split(data, run, PAPER_SPLIT if published else (0.75, 0.25), published)
    classifier = fitter.classifier(method, fitter.plots())
    classifier.calibrate(data, fitter.validation)
    labels, decisions = classifier.judged(data, fitter.validation)
    threshold = 0.0 if run.fpr is None else metrics.threshold_at_fpr(labels, decisions, run.fpr)
    if 0 < (others := (labels == 0).sum()) * (run.fpr or 0) < 1:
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
