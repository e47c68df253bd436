"""A multi-view model's figures on the labelled groups that its training held out, by survey.

python benchmarks/model_accuracy.py LABELS [--model NAME|FILE]
"""

import argparse
from dataclasses import replace

import psrvet
from psrvet.survey.evaluation import evaluate, score_labelled
from psrvet.training.splits import held_out

FIGURES = ("auc", "recall_at_overall_1pct_fpr", "recall", "fpr")


def cell(found: dict, name: str, *, interval: bool) -> str:
    if found[name] is None:
        return ""
    bounds = interval and found["intervals"].get(name)
    return f"{found[name]:.3f}" + (f" ({bounds[0]:.3f} to {bounds[1]:.3f})" if bounds else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("labels")
    parser.add_argument("--model")
    arguments = parser.parse_args()
    model = psrvet.load_model(arguments.model)
    scored = score_labelled(arguments.labels, model)
    rows = held_out(scored.labelled.groups, model.training["holdout"])
    columns = {name: getattr(scored, name)[rows] for name in ("score", "period", "snr")}
    overall = evaluate(replace(scored, labelled=scored.labelled.subset(rows), **columns))
    print("| folds | pulsars / others | AUC | recall at 1% FPR | recall at 0.5 | FPR at 0.5 |")
    print("|---" * 6 + "|")
    for name, found in {"all": overall, **overall["by_survey"], **overall["by_period"]}.items():
        cells = [
            f"{cell(found, figure, interval=name == 'all')} / "
            f"{cell(found['snr_alone'], figure, interval=False)}".strip(" /")
            for figure in FIGURES
        ]
        print(f"| {name} | {found['pulsars']} / {found['others']} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
