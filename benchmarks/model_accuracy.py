"""Cross-validate the default model's recipe on real folds, keeping each group on one side.

    python benchmarks/model_accuracy.py LABELS [--parts 3] [--models FOLDER]

Each part takes as long as `psrvet train multiview`. Models already in the folder are used again.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import psrvet
from psrvet.models import save_model
from psrvet.survey.evaluation import evaluate, score_labelled
from psrvet.training.multiview.train import Plan, train_multiview
from psrvet.training.splits import cross_validation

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("labels")
    parser.add_argument("--parts", type=int, default=3)
    parser.add_argument("--models", type=Path, default=Path("cross-validation.training"))
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    arguments.models.mkdir(exist_ok=True)
    scored = score_labelled(arguments.labels, psrvet.load_model())
    real, unseen = scored.labelled, scored.score.copy()
    parts = cross_validation(real.labels, real.groups, arguments.parts)
    for index, (training, test) in enumerate(parts):
        path = arguments.models / f"{index + 1}-of-{len(parts)}.psrvet"
        if not path.exists():
            plan = Plan(holdout=0)
            save_model(train_multiview(real.subset(training), plan, jobs=arguments.jobs), path)
        unseen[test] = psrvet.score(real.subset(test).paths, path)
    print_table(evaluate(replace(scored, score=unseen)))


if __name__ == "__main__":
    main()
