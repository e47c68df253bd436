"""`psrvet reproduce`: one sub-command for each paper."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from psrvet.cli import train
from psrvet.cli import training_options as shared
from psrvet.cli.options import Jobs, Overwrite, Seed, argument, choice, option, output_option
from psrvet.cli.train import Sampling
from psrvet.output import check_outputs, make_folder
from psrvet.training.images.options import DEFAULT_STEPS, PLOT_SIZES

app = typer.Typer(name="reproduce", help="Run a paper's experiments.", no_args_is_help=True)

Experiment = StrEnum("Experiment", "comparison scenarios probe labels operations")


@app.command("guo")
def guo(
    context: typer.Context,
    labels: train.ImageLabels,
    more: shared.MorePaths = None,
    only: Annotated[list[Experiment] | None, choice("Run only this one. May repeat.")] = None,
    split: Annotated[
        Literal["groups", "paper"],
        choice("paper: split at random and fit the PCA to all plots, which both leak."),
    ] = "groups",
    output: Annotated[
        Path, output_option("DIR", "The folder for checkpoints and sample sheets.", file_okay=False)
    ] = Path("guo.training"),
    draws: Annotated[int, option("N", "Sets of labels drawn at each budget.", min=1)] = 3,
    unlabelled: train.Unlabelled = None,
    as_published: shared.AsPublished = False,
    width: train.Width = None,
    steps: train.Steps = DEFAULT_STEPS,
    device: shared.Device = "auto",
    random_state: Seed = 0,
    jobs: Jobs = None,
    as_json: shared.AsJson = False,
) -> None:
    """Run the experiments of Guo et al. and print the figures beside the paper's."""
    from psrvet.papers.guo import Experiments, reproduce
    from psrvet.training.images.data import load_plots
    from psrvet.training.images.runtime import Run

    sizes, paths = sorted(set(PLOT_SIZES.values())), shared.unlabelled_paths(unlabelled, more)

    def experiments(published: bool) -> Experiments:
        run = shared.plan_of(Run, context, folder=output, as_published=published)
        data = load_plots(labels, sizes, () if published else paths, jobs, plain=published)
        return Experiments(data, run, published or split == "paper", draws)

    ours, theirs = experiments(False), experiments(True) if as_published else None
    results = reproduce(ours, theirs, only or (), quiet=as_json)
    if as_json:
        print(json.dumps(results, indent=1))


@app.command("lyon")
def lyon(
    context: typer.Context,
    labels: Annotated[str, argument("TABLE", "A feature table with labels, or labelled folds.")],
    output: Annotated[
        Path, output_option("DIR", "The folder for roc.png and features.png.", file_okay=False)
    ] = Path("lyon-figures"),
    samplings: Annotated[
        list[Sampling] | None, choice("Try only this one. May repeat.", "--sampling")
    ] = None,
    outer_folds: Annotated[
        int | None, option("K", "Test on every row, in K folds, instead of on 25%.", min=2, max=20)
    ] = None,
    full_grid: train.FullGrid = False,
    fpr: train.MaxFpr = 0.01,
    cut: train.Cut = "f1",
    top_features: train.TopFeatures = None,
    recipe: train.RecipeOption = None,
    as_published: shared.AsPublished = False,
    random_state: Seed = 0,
    n_jobs: Jobs = None,
    overwrite: Overwrite = False,
    as_json: shared.AsJson = False,
) -> None:
    """Compare nn, svm, c50 and their ensembles under five samplings, and rank the features."""
    from psrvet.drawing.charts import draw_distributions, draw_rocs
    from psrvet.drawing.image_files import images_of
    from psrvet.papers.lyon import reproduce, tables
    from psrvet.training.tabular.model import load_features
    from psrvet.training.tabular.protocol import Plan

    plan = shared.plan_of(Plan, context)
    table = load_features(labels, recipe, n_jobs)
    make_folder(output)
    images = [(output / name, images_of("reproduce")) for name in ("features.png", "roc.png")]
    check_outputs(*images, overwrite=overwrite)
    draw_distributions(table, output / "features.png")
    names = [sampling.value for sampling in dict.fromkeys(samplings or Sampling)]
    results, curves = reproduce(table, plan, names, outer_folds)
    if as_json:
        print(json.dumps(results, indent=1))
    else:
        print(*tables(results), f"ROC curves and feature distributions are in {output}.", sep="\n")
    draw_rocs(curves, fpr, output / "roc.png")
