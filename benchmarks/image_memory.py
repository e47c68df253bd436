"""Peak memory (on Linux) of fitting `dcgan-svm` to 90,000 candidates at the paper's width.

    python benchmarks/image_memory.py [--count 90000] [--scratch FOLDER]

Memory does not depend on what the plots show or on how long training lasts. So the plots are noise,
the GAN takes one step and the SVM two, and only one of the two plots held in memory is fitted.
"""

import argparse
import resource
import tempfile
from pathlib import Path

import numpy as np

from psrvet.folds.panels import PLOTS
from psrvet.training.images import heads
from psrvet.training.images.data import PlotSet
from psrvet.training.images.methods import Fitter
from psrvet.training.images.options import PAPER_WIDTH
from psrvet.training.images.runtime import Run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=90_000)
    parser.add_argument("--scratch", help="a folder on a disk with 5 GB free")
    arguments = parser.parse_args()
    rows = np.arange(arguments.count)
    noise = np.random.default_rng(0).uniform(-1, 1, (1000, 64, 64)).astype(np.float16)
    stacks = {(plot, 64): noise[rows % len(noise)] for plot in PLOTS}
    data = PlotSet(stacks, dict.fromkeys(PLOTS, rows >= 0), (rows % 75 == 0).astype(int), rows)
    heads.C_VALUES, heads.MAX_ITERATIONS = (0.01,), 2
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
        run = Run(width=PAPER_WIDTH, steps=1, folder=Path(scratch))
        Fitter.split(data, run, (0.75, 0.25), False).classifier("dcgan-svm", ["subints"])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{len(rows):,} candidates: {peak:.1f} GB at the peak")


if __name__ == "__main__":
    main()
