"""Judge a model on real folds, on altered copies of them, and on its log-odds' reliability.

    python benchmarks/model_accuracy.py LABELS MODEL [--tune groups|surveys] [--curve IMAGE]

The figures are held out only if MODEL has not learnt these folds, as after
`psrvet train multiview --holdout 1`. With `--tune`, that command's last stage is then
cross-validated: each fold is scored by MODEL as tuned on other groups, or on the other surveys.
"""

import argparse
import copy
from functools import partial

import numpy as np
from scipy.special import logit

import psrvet
from psrvet.candidate import PASS_SCORE
from psrvet.drawing.figures import Figure
from psrvet.metrics import auc
from psrvet.simulate import inject_pulsar, simulate
from psrvet.simulate.misfolding import misfolded
from psrvet.simulate.variants import variants
from psrvet.tables.labels import read_labels
from psrvet.training.multiview import train
from psrvet.training.multiview.examples import Examples, make_examples, simulated_tasks
from psrvet.training.multiview.fit import calibrate, hard_ones
from psrvet.training.multiview.storage import pack, unpack
from psrvet.training.splits import cross_validation
from psrvet.workers.loading import load_all_folds

EDGES = np.array([-np.inf, -6, -4, -2, 0, 2, 4, 6, np.inf])
SIMULATED = 6000
REHEARSED, UNSEEN = 120_000, 15_000
PARKES = ("htru", "medlat")


def examples_to_tune_with(net, real) -> tuple[list[Examples], Examples, Examples]:
    """Each real fold's variants, hard simulated folds, and folds to calibrate on."""
    varied = []
    for row, fold in enumerate(load_all_folds(real.paths, refining=True)):
        task = partial(
            variants, fold, real.labels[row], train.MOST_VARIANTS, bandless=train.BANDLESS
        )
        varied.append(make_examples([task], seed=row, jobs=1))
    thinned = partial(hard_ones, net, np.random.default_rng(0))
    hard = make_examples(simulated_tasks(REHEARSED), seed=2**43, keep=thinned)
    return varied, hard, make_examples(simulated_tasks(UNSEEN), seed=2**44)


def tuned_models(model, real, by: str) -> list:
    """Models, each with the rows that it was not tuned on."""
    if by == "groups":
        tests = [test for _, test in cross_validation(real.labels, real.groups)]
    else:
        telescopes = np.where(np.isin(real.surveys, PARKES), "parkes", real.surveys)
        tests = [np.flatnonzero(telescopes == name) for name in np.unique(telescopes)]
    start = unpack(model)[0]
    varied, hard, unseen = examples_to_tune_with(start, real)
    models = []
    for test in tests:
        net, learnt = copy.deepcopy(start), np.delete(np.arange(len(real)), test)
        train.tune(net, Examples.join(*(varied[row] for row in learnt)), hard, seed=0)
        calibrate(net, unseen)
        models.append((pack(net), test))
    return models


def scores_of(folds: list, models: list) -> np.ndarray:
    scores = np.empty(len(folds))
    for model, rows in models:
        scores[rows] = model.score([folds[row] for row in rows])
    return scores


def print_ranking(scores: np.ndarray, real) -> None:
    pulsars, others = scores[real.labels == 1], np.sort(scores[real.labels == 0])
    print(f"AUC: {auc(real.labels, scores):.4f}")
    for fpr in (0.01, 0.005, 0.001):
        print(
            f"Recall at {fpr:.1%} FPR: {np.mean(pulsars > others[-1 - int(fpr * len(others))]):.3f}"
        )
    for survey in np.unique(real.surveys):
        passes = (
            scores[(real.surveys == survey) & (real.labels == y)] >= PASS_SCORE for y in (1, 0)
        )
        print(survey, *(f"{each.sum()} of {len(each)}" for each in passes), sep=" | ")


def with_panels(fold, change, change_band=None):
    band = None if fold.subbands is None else (change_band or change)(fold.subbands)
    return fold.with_panels(change(fold.subints), band)


def alterations(rng: np.random.Generator) -> dict:
    def same(panel):
        return panel

    def shifted(panel):
        return np.roll(panel, rng.integers(panel.shape[1]), axis=1)

    def slow(fold, duty):
        return inject_pulsar(fold, rng, rng.uniform(10, 20), period=5, duty=duty)

    return {
        "as they are": same,
        "misfolded": lambda fold: misfolded(fold, *rng.uniform(-1, 1, 3) * [1, 0.5, 0.3]),
        "without sub-bands": lambda fold: fold.with_panels(fold.subints, None),
        "at DM 0": lambda fold: fold.changed(dm=0.0),
        "panels alone": lambda fold: with_panels(fold, same),
        "two turns": lambda fold: with_panels(fold, lambda panel: np.tile(panel, 2)),
        "sub-bands shifted": lambda fold: with_panels(fold, same, shifted),
        "rows doubled": lambda fold: with_panels(fold, lambda p: np.repeat(p, 2, axis=0), same),
        "5 s, 5% duty injected": lambda fold: slow(fold, 0.05),
        "5 s, 40% duty injected": lambda fold: slow(fold, 0.4),
    }


def print_altered(folds: list, labels: np.ndarray, models: list) -> None:
    print("\n| folds | pulsars that pass | others that pass |\n" + "|---" * 3 + "|")
    for name, alter in alterations(np.random.default_rng(0)).items():
        passes = scores_of([alter(fold) for fold in folds], models) >= PASS_SCORE
        print(f"| {name} | {passes[labels == 1].mean():.3f} | {passes[labels == 0].mean():.3f} |")


def draw_reliability(samples: dict, path: str) -> None:
    """In each bin of log-odds, the log of the share of the pulsars over that of the others."""
    figure = Figure(figsize=(5, 4), layout="constrained")
    axes = figure.subplots()
    axes.axline((0, 0), slope=1, color="0.7", label="as stated")
    for name, (scores, labels) in samples.items():
        stated = logit(scores)
        pulsars, others = (np.histogram(stated[labels == label], EDGES)[0] for label in (1, 0))
        both = (pulsars > 0) & (others > 0)
        print(f"\n{name}, by bin of log-odds: pulsars {pulsars}, others {others}")
        means = np.histogram(stated, EDGES, weights=stated)[0][both] / (pulsars + others)[both]
        found = np.log(pulsars[both] / others[both] * others.sum() / pulsars.sum())
        errors = np.sqrt(1 / pulsars[both] + 1 / others[both])
        axes.errorbar(means, found, errors, fmt="o", capsize=2, label=name)
    axes.set(xlabel="stated log-odds", ylabel="measured log likelihood ratio")
    axes.legend()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("labels")
    parser.add_argument("model")
    parser.add_argument("--tune", choices=["groups", "surveys"])
    parser.add_argument("--curve")
    arguments = parser.parse_args()
    model, real = psrvet.load_model(arguments.model), read_labels(arguments.labels)
    models = [(model, np.arange(len(real)))]
    if arguments.tune:
        models = tuned_models(model, real, arguments.tune)
    folds = list(map(psrvet.read, real.paths))
    scores = scores_of(folds, models)
    print_ranking(scores, real)
    print_altered(folds, real.labels, models)
    if arguments.curve:
        folds, labels, _ = zip(*simulate(SIMULATED, seed=2**41, cubes=0.4), strict=True)
        samples = {"simulated": (models[0][0].score(folds), np.array(labels))}
        draw_reliability(samples | {"real": (scores, real.labels)}, arguments.curve)


if __name__ == "__main__":
    main()
