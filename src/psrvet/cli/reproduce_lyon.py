"""`psrvet reproduce lyon`: Ford's methodology on a table of Lyon's features."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

import typer

from psrvet.cli.options import (
    Jobs,
    Overwrite,
    Seed,
    argument,
    choice,
    option,
    output_option,
    switch,
)
from psrvet.cli.train_features import (
    Cut,
    CutOption,
    FullGrid,
    MaxFpr,
    RecipeOption,
    Sampling,
    TopFeatures,
    load_table,
)
from psrvet.cli.training_options import AsPublished
from psrvet.output import check_outputs, make_folder

app = typer.Typer()

_PAGE_WIDTH = 120


@app.command("lyon")
def lyon(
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
    full_grid: FullGrid = False,
    max_fpr: MaxFpr = 0.01,
    cut: CutOption = Cut.F1,
    top_features: TopFeatures = None,
    recipe: RecipeOption = None,
    as_published: AsPublished = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
    as_json: Annotated[bool, switch("--json", "Print JSON instead of tables.")] = False,
) -> None:
    """Compare nn, svm, c50 and their ensembles under five samplings, and rank the features."""
    from rich.console import Console

    from psrvet import metrics
    from psrvet.candidate import MILLISECOND_PERIOD
    from psrvet.drawing.features import draw_distributions, draw_rocs
    from psrvet.drawing.image_files import images_of
    from psrvet.papers.lyon.reproduce import reproduce, tables
    from psrvet.training.tabular.protocol import Plan

    table = load_table(labels, recipe, jobs)
    make_folder(output)
    images = [(output / name, images_of("reproduce")) for name in ("features.png", "roc.png")]
    check_outputs(*images, overwrite=overwrite)
    is_pulsar = table.labels == 1
    fast = None if table.periods is None else table.periods < 1000 * MILLISECOND_PERIOD
    kinds = {"others": ~is_pulsar, "pulsars": is_pulsar}
    if fast is not None:
        kinds |= {"millisecond pulsars": is_pulsar & fast}
    draw_distributions({k: table.features[m] for k, m in kinds.items()}, output / "features.png")

    plan = Plan("none", full_grid, max_fpr, cut.value, top_features, seed, jobs, as_published)
    names = [sampling.value for sampling in dict.fromkeys(samplings or Sampling)]
    results, outcomes = reproduce(table, plan, names, outer_folds, fast)
    if as_json:
        print(json.dumps(results, indent=1))
    else:
        console = Console(width=_PAGE_WIDTH, highlight=False, markup=False)
        for part in (*tables(results), f"ROC curves and feature distributions are in {output}."):
            console.print(part)
    curves: dict[str, dict[str, Any]] = defaultdict(dict)
    for outcome in outcomes:
        curves[outcome.method][outcome.sampling] = metrics.curve(outcome.labels, outcome.decisions)
    draw_rocs(curves, max_fpr, output / "roc.png")
