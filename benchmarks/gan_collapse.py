"""Which changes keep a GAN from collapsing: the conditional DCGAN on every plot of a set.

python benchmarks/gan_collapse.py LABELS [--steps N] [--seeds 0 1 2] [--cases ...]
"""

import argparse

import numpy as np

from psrvet.training.images import gan
from psrvet.training.images.data import Dataset, load_plots
from psrvet.training.images.nets import CONDITIONS
from psrvet.training.images.options import CPU_WIDTH, DEFAULT_STEPS
from psrvet.training.images.runtime import Run

SIZE = 48
# Whether the run is as published, and else the noise that the discriminator is shown.
CASES = {"as-published": (True, 0), "no-noise": (False, 0), "ours": (False, gan.INSTANCE_NOISE)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("labels")
    parser.add_argument("--steps", type=int, default=DEFAULT_STEPS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    data = load_plots(arguments.labels, [SIZE], jobs=1)
    datasets = [
        Dataset(data.stacks[plot, SIZE], np.flatnonzero(data.shown[plot]), condition)
        for plot, condition in CONDITIONS.items()
    ]
    for case in arguments.cases:
        for seed in arguments.seeds:
            published, gan.INSTANCE_NOISE = CASES[case]
            run = Run(
                width=CPU_WIDTH, steps=arguments.steps, as_published=published, random_state=seed
            )
            history = gan.Gan(datasets, run, len(CONDITIONS)).train(case).history
            for name in ("diversity", "discriminator_loss"):
                print(case, seed, name, *(f"{row[name]:.2f}" for row in history), flush=True)


if __name__ == "__main__":
    main()
