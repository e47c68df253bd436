"""Judge a model on real folds, on altered copies of them, and on its log-odds' reliability.

    python benchmarks/model_accuracy.py LABELS MODEL [--curve IMAGE]

The figures are held out only if neither MODEL nor the model that it started from has learnt these
folds, as after `psrvet train multiview --holdout 1` without `--start`.
"""

import argparse

import numpy as np
from scipy.special import logit

import psrvet
from psrvet.candidate import PASS_SCORE
from psrvet.drawing.figures import Figure
from psrvet.simulate import inject_pulsar, simulate
from psrvet.simulate.misfolding import misfolded
from psrvet.survey.evaluation import evaluate, score_labelled

EDGES = np.array([-np.inf, -6, -4, -2, 0, 2, 4, 6, np.inf])
SIMULATED = 6000
FIGURES = ("auc", "recall_at_overall_1pct_fpr", "recall", "fpr")


def cell(found: dict, name: str, *, interval: bool) -> str:
    if found[name] is None:
        return ""
    bounds = interval and found["intervals"].get(name)
    return f"{found[name]:.3f}" + (f" ({bounds[0]:.3f} to {bounds[1]:.3f})" if bounds else "")


def print_table(overall: dict) -> None:
    """Each cell has the model's figure, then that of ranking by S/N alone."""
    print("| folds | pulsars / others | AUC | recall at 1% FPR | recall at 0.5 | FPR at 0.5 |")
    print("|---" * 6 + "|")
    for name, found in {"all": overall, **overall["by_survey"], **overall["by_period"]}.items():
        cells = [
            f"{cell(found, figure, interval=name == 'all')} / "
            f"{cell(found['snr_alone'], figure, interval=False)}".strip(" /")
            for figure in FIGURES
        ]
        print(f"| {name} | {found['pulsars']} / {found['others']} | {' | '.join(cells)} |")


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


def print_altered(folds: list, labels: np.ndarray, model) -> None:
    print("\n| folds | pulsars that pass | others that pass |\n" + "|---" * 3 + "|")
    for name, alter in alterations(np.random.default_rng(0)).items():
        passes = model.score([alter(fold) for fold in folds]) >= PASS_SCORE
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
    parser.add_argument("--curve")
    arguments = parser.parse_args()
    model = psrvet.load_model(arguments.model)
    scored = score_labelled(arguments.labels, model)
    print_table(evaluate(scored))
    real = scored.labelled
    others = np.sort(scored.score[real.labels == 0])
    for fpr in (0.005, 0.001):
        recall = np.mean(scored.score[real.labels == 1] > others[-1 - int(fpr * len(others))])
        print(f"Recall at {fpr:.1%} FPR: {recall:.3f}")
    print_altered(list(map(psrvet.read, real.paths)), real.labels, model)
    if arguments.curve:
        folds, labels, _ = zip(*simulate(SIMULATED, seed=2**41, cubes=0.4), strict=True)
        samples = {"simulated": (model.score(folds), np.array(labels))}
        draw_reliability(samples | {"real": (scored.score, real.labels)}, arguments.curve)


if __name__ == "__main__":
    main()
