"""`psrvet reproduce guo`: the experiments of Guo et al. on a labelled set."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from psrvet.cli.options import Jobs, Seed, choice, option, output_option, switch
from psrvet.cli.train_images import Labels, Steps, Unlabelled, Width
from psrvet.cli.training_options import AsPublished, Device, MorePaths, narrated, unlabelled_paths
from psrvet.training.images.options import DEFAULT_STEPS, PLOT_SIZES, Experiment, Plan

app = typer.Typer()


class Split(StrEnum):
    GROUPS = "groups"
    PAPER = "paper"


@app.command("guo")
def guo(
    labels: Labels,
    more: MorePaths = None,
    only: Annotated[
        list[Experiment] | None, choice("Run only this experiment; may be repeated.")
    ] = None,
    split: Annotated[
        Split, choice("paper: split at random and fit the PCA to all plots, which both leak.")
    ] = Split.GROUPS,
    output: Annotated[
        Path, output_option("DIR", "The folder for checkpoints and sample sheets.", file_okay=False)
    ] = Path("guo.training"),
    draws: Annotated[int, option("N", "Sets of labels drawn at each budget.", min=1)] = 3,
    unlabelled: Unlabelled = None,
    as_published: AsPublished = False,
    width: Width = None,
    steps: Steps = DEFAULT_STEPS,
    device: Device = "auto",
    seed: Seed = 0,
    jobs: Jobs = None,
    as_json: Annotated[bool, switch("--json", "Print JSON instead of tables.")] = False,
) -> None:
    """Run the experiments of Guo et al. and print the figures beside the paper's."""
    from psrvet.papers.guo.experiments import Experiments
    from psrvet.papers.guo.reproduce import reproduce
    from psrvet.training.checkpoint import choose_device
    from psrvet.training.images.data import load_plots
    from psrvet.training.images.runtime import Runtime

    runtime = Runtime(choose_device(device), output)
    sizes, paths = sorted(set(PLOT_SIZES.values())), unlabelled_paths(unlabelled, more)

    def experiments(published: bool) -> Experiments:
        data = load_plots(labels, sizes, () if published else paths, jobs, plain=published)
        plan = Plan(width, steps, seed, published)
        return Experiments(data, plan, runtime, published or split == Split.PAPER, draws)

    with narrated():
        ours, theirs = experiments(False), experiments(True) if as_published else None
        results = reproduce(ours, only or (), as_published=theirs, quiet=as_json)
    if as_json:
        print(json.dumps(results, indent=1))
