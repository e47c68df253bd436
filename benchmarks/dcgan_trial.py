"""The DCGAN against the paper's baselines, by number of labels, on real folds.

    python benchmarks/dcgan_trial.py LABELS [FILE...] [--width 64] [--steps N] [--methods ...]

The GANs learn, without labels, from every fold outside the test groups and from each FILE (folds
or diagnostic plots) that cannot belong to one. Run it again to go on from its checkpoints.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from psrvet.cli.training_options import narrate
from psrvet.papers.guo import Experiments
from psrvet.tables.labels import UNLABELLED, read_labels
from psrvet.training.images.data import PlotSet
from psrvet.training.images.options import DEFAULT_STEPS, PAPER_SPLIT, PLOT_SIZES
from psrvet.training.images.runtime import Run
from psrvet.training.splits import same_pulsar
from psrvet.workers.loading import load_all_folds, load_folds

SIZES = sorted(set(PLOT_SIZES.values()))


def outside_test_groups(labels: str, files: list[str], seed: int) -> PlotSet:
    labelled = read_labels(labels)
    folds = load_all_folds(labelled.paths, jobs=1)
    examples = list(zip(folds, labelled.labels.tolist(), labelled.groups, strict=True))
    data = PlotSet.of(examples, SIZES)
    test = data.divide(data.labelled, PAPER_SPLIT, seed)[-1]

    def may_be_tested(path, fold):
        if any(group.removeprefix("PSR") in Path(path).name for group in data.groups[test]):
            return True
        spins = [(f.period, np.nan if f.dm is None else f.dm) for f in (fold, *tested_pulsars)]
        return (same_pulsar(*np.transpose(spins))[1:] == 0).any() or np.isclose(
            fold.period, tested_periods, rtol=1e-6, atol=0
        ).any()

    tested_pulsars = [folds[row] for row in test if data.labels[row]]
    tested_periods = [folds[row].period for row in test]
    others = load_folds(files, jobs=1)[0]
    kept = [fold for path, fold in others.items() if not may_be_tested(path, fold)]
    print(f"{len(kept)} of {len(others)} more folds and plots are outside the test groups")
    return PlotSet.of([*examples, *((fold, UNLABELLED, "") for fold in kept)], SIZES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("labels")
    parser.add_argument("files", nargs="*")
    parser.add_argument("--methods", nargs="+", default=["dcgan-svm", "rbf-svm", "cnn"])
    parser.add_argument("--width", type=int)
    parser.add_argument("--steps", type=int, default=DEFAULT_STEPS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--checkpoints", type=Path, default=Path("guo.training"))
    arguments = parser.parse_args()
    narrate()
    data = outside_test_groups(arguments.labels, arguments.files, arguments.seed)
    run = Run(
        width=arguments.width,
        steps=arguments.steps,
        random_state=arguments.seed,
        folder=arguments.checkpoints,
    )
    experiments = Experiments(data, run)
    for row in experiments.labels(arguments.methods):
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
