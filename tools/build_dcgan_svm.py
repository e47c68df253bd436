"""Rebuild the built-in `dcgan-svm` model, and judge it on the real folds that it has not seen.

    python tools/build_dcgan_svm.py LABELS -o src/psrvet/models/weights/dcgan-svm.psrvet

LABELS lists real folds with their groups and surveys. The model learns from simulations and from
most of one survey's interference, with and without injected pulsars. It sees no real pulsar.
"""

import argparse
import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from psrvet import Candidate, metrics, read
from psrvet.models import Model, save_model
from psrvet.simulate import simulate
from psrvet.simulate.variants import variants
from psrvet.tables.labels import LabelledSet, read_labels
from psrvet.training.images.data import PlotSet
from psrvet.training.images.methods import train
from psrvet.training.images.options import PLOT_SIZES
from psrvet.training.images.runtime import Run
from psrvet.training.splits import held_out

METHOD = "dcgan-svm"
BACKGROUND_SURVEY = "gmrt"
VARIANTS_PER_FOLD = 8
FIGURES = ("auc", "recall_at_1pct_fpr", "tp", "fn", "fp", "tn")


def examples(
    count: int, backgrounds: LabelledSet, seed: int
) -> Iterator[tuple[Candidate, int, str]]:
    simulated = (one for one in simulate(2 * count, seed=seed) if one.kind != "impostor")
    for index, one in enumerate(islice(simulated, count)):
        yield one.candidate, one.label, str(index)
    rng = np.random.default_rng(seed)
    for path, group in zip(backgrounds.paths, backgrounds.groups, strict=True):
        for one in variants(read(path), 0, VARIANTS_PER_FOLD, rng):
            yield one.candidate, one.label, group


def judge(model: Model, unseen: LabelledSet) -> dict[str, dict]:
    scores = model.score([read(path) for path in unseen.paths])
    parts = {str(survey): unseen.surveys == survey for survey in np.unique(unseen.surveys)}
    parts["pooled"] = np.ones(len(unseen), bool)
    found = {
        name: metrics.defined(metrics.summary(unseen.labels[rows], scores[rows]))
        for name, rows in parts.items()
    }
    return {name: {key: row[key] for key in FIGURES} for name, row in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("labels")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--checkpoints", type=Path, default=Path(f"{METHOD}.training"))
    parser.add_argument("--simulated", type=int, default=50_000)
    parser.add_argument("--width", type=int, default=16)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("psrvet").setLevel(logging.INFO)

    real = read_labels(arguments.labels)
    seen = (real.surveys == BACKGROUND_SURVEY) & (real.labels == 0) & ~held_out(real.groups, 0.3)
    folds = examples(arguments.simulated, real.subset(seen), arguments.seed)
    run = Run(
        width=arguments.width,
        steps=arguments.steps,
        random_state=arguments.seed,
        folder=arguments.checkpoints,
    )
    model = train(METHOD, PlotSet.of(folds, [PLOT_SIZES[METHOD]]), run).to_model()

    figures = judge(model, real.subset(~np.isin(real.groups, real.groups[seen])))
    sources = {"simulated": arguments.simulated, "real_backgrounds": int(seen.sum())}
    model = replace(
        model, training={**model.training, **sources}, figures={**model.figures, "real": figures}
    )
    save_model(model, arguments.output)
    for name, row in figures.items():
        print(name, {key: value and round(value, 3) for key, value in row.items()})


if __name__ == "__main__":
    main()
