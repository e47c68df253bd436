"""`psrvet completeness`."""

from itertools import product
from pathlib import Path
from typing import Annotated

import typer

from psrvet.cli.options import (
    AllowErrors,
    Jobs,
    ModelOption,
    Overwrite,
    Paths,
    Refine,
    Seed,
    finite,
    option,
    table_output,
)
from psrvet.cli.printing import print_table, say

_SNRS = (5, 6, 7, 8, 9, 10, 12, 15, 20, 50)
_PERIODS = (0.002, 0.01, 0.1, 1, 5)
_DUTIES = (0.02, 0.05, 0.1, 0.2, 0.4)
_MOST_BACKGROUNDS = 2000
_HEADER = "snr,period,duty,injected,kept,fraction"


def _axis(name: str, text: str, low: float, high: float) -> typer.models.OptionInfo:
    return typer.Option(
        name, min=low, max=high, callback=finite, metavar="X", help=f"{text} May repeat."
    )


def completeness(
    paths: Paths,
    output: Annotated[str | None, table_output("The table. Default: standard output.")] = None,
    plot: Annotated[
        Path | None, option("IMAGE", "Default: -o's name with .png, or completeness.png.")
    ] = None,
    model: ModelOption = None,
    snrs: Annotated[list[float] | None, _axis("--snr", "An S/N to inject.", 0, 1e4)] = None,
    periods: Annotated[list[float] | None, _axis("--period", "In seconds.", 1e-4, 1e4)] = None,
    duties: Annotated[list[float] | None, _axis("--duty", "FWHM in turns.", 1e-3, 0.7)] = None,
    trials: Annotated[int, option("N", "Pulsars in each cell.", min=1, max=10_000)] = 20,
    misfold: Annotated[
        float,
        option(
            "TURNS",
            "Misfold each by up to this slope, half as much curve and 0.3 as much DM sweep.",
            min=0,
            max=8,
            callback=finite,
        ),
    ] = 0,
    refine: Refine = True,
    threshold: Annotated[
        float, option("X", "The score that keeps.", min=0, max=1, callback=finite)
    ] = 0.5,
    allow_errors: AllowErrors = False,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
    seed: Seed = 0,
) -> None:
    """Inject pulsars into your non-pulsar folds, and measure the fraction that the model keeps."""
    import numpy as np

    from psrvet.drawing.charts import draw_completeness
    from psrvet.drawing.image_files import image_type, images_of
    from psrvet.files.discovery import find, list_file, nothing_found
    from psrvet.models import load_model
    from psrvet.output import Kind, check_outputs, head, is_stream
    from psrvet.progress import progress_bar
    from psrvet.survey.completeness import empty_backgrounds, injected, wilson_interval
    from psrvet.workers.loading import load_folds, sample_of

    table = output if output and Path(output).name and not is_stream(output) else "completeness"
    plot = plot or Path(table).with_suffix(".png")
    image_type(plot)
    loaded = load_model(model, refine=refine)
    locations = sorted(find(paths))
    tables = Kind("a table of completeness", lambda path: head(path).startswith(_HEADER.encode()))
    check_outputs(
        (output, tables),
        (plot, images_of("completeness")),
        inputs=[loaded.name, *paths, *map(list_file, paths), *locations],
        overwrite=overwrite,
    )
    folds, failures = load_folds(sample_of(locations, _MOST_BACKGROUNDS, seed), jobs)
    for failure in failures:
        say(f"left out {failure}")
    if not folds:
        raise nothing_found(paths)
    rng = np.random.default_rng(seed)
    backgrounds = list(empty_backgrounds(list(folds.values()), loaded, rng))
    if not backgrounds:
        raise nothing_found(paths, "each fold passes even with no pulsar injected")
    grid = sorted(snrs or _SNRS), sorted(periods or _PERIODS), sorted(duties or _DUTIES)
    cells, kept, lines = list(product(*grid)), [], [f"{_HEADER},low,high\n"]
    with progress_bar("Injecting", len(cells)) as advance:
        for cell in cells:
            pulsars = [injected(backgrounds, cell, misfold, rng) for _ in range(trials)]
            count = int((loaded.score(pulsars) >= threshold).sum())
            kept.append(count)
            row = (*cell, trials, count, count / trials, *wilson_interval(count, trials))
            lines.append(",".join(f"{value:g}" for value in row) + "\n")
            advance(1)
    print_table(lambda file: file.writelines(lines), output)
    draw_completeness(np.reshape(kept, [len(axis) for axis in grid]) / trials, *grid, plot)
    say(f"injected {len(cells) * trials:,} pulsars into {len(backgrounds):,} folds; wrote {plot}")
    if failures and not allow_errors:
        raise typer.Exit(1)
