"""Run the experiments of Guo et al. on a simulated set of HTRU Medlat's size, shape and imbalance.

python benchmarks/guo_simulated.py [--only EXPERIMENT...] [--seeds N] [--steps N] [--json FILE]
"""

import argparse
import json
import resource
from itertools import islice
from pathlib import Path

from psrvet.cli.reproduce import Experiment
from psrvet.cli.training_options import narrate
from psrvet.papers.guo import Experiments, reproduce
from psrvet.simulate import Telescope, simulate
from psrvet.training.images.data import PlotSet
from psrvet.training.images.options import DEFAULT_STEPS
from psrvet.training.images.runtime import Run

MEDLAT = Telescope(1182, 1582, nbin=64, nsubint=18, nsubband=16, tobs=562, stretched=True)
COUNTS = {0: 89_996, 1: 1_196}


def simulated_medlat():
    for label, count in COUNTS.items():
        drawn = simulate(2 * count, seed=label, pulsar_fraction=label, telescope=MEDLAT)
        folds = islice((one.candidate for one in drawn if one.kind != "impostor"), count)
        yield from ((fold, label, f"{label}-{index}") for index, fold in enumerate(folds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--width", type=int)
    parser.add_argument("--steps", type=int, default=DEFAULT_STEPS)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--only", type=Experiment, nargs="+", default=())
    parser.add_argument("--seeds", type=int, default=3, help="of the splits and the training")
    parser.add_argument("--checkpoints", type=Path, default=Path("guo.training"))
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    arguments = parser.parse_args()
    narrate()
    data = PlotSet.of(simulated_medlat(), [48, 64])
    results = []
    for seed in range(arguments.seeds):
        run = Run(
            width=arguments.width,
            steps=arguments.steps,
            random_state=seed,
            folder=arguments.checkpoints,
        )
        experiments = Experiments(data, run, draws=arguments.draws)
        results.append(reproduce(experiments, None, arguments.only))
        if arguments.json:
            arguments.json.write_text(json.dumps(results, indent=1))
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


if __name__ == "__main__":
    main()
