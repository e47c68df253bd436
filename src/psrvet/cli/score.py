"""`psrvet score`."""

import os
import time
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from psrvet.cli.options import (
    AllowErrors,
    Jobs,
    ModelOption,
    Overwrite,
    Paths,
    Refine,
    choice,
    option,
    switch,
    table_output,
)
from psrvet.cli.printing import print_table, say
from psrvet.cli.survey_options import Catalogues, catalogue_from
from psrvet.errors import UsageError

if TYPE_CHECKING:
    from psrvet.tables.candyjar import CandyJarTable
    from psrvet.tables.pipelines import Layout
    from psrvet.tables.ranked import Ranked


_FAILURES_TO_NAME = 10
Format = Literal["csv", "pics", "trapum", "elden-ring", "sgan", "candyjar"]


def score(
    paths: Paths,
    output: Annotated[str | None, table_output("The table. Default: standard output.")] = None,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
    model: ModelOption = None,
    refine: Refine = True,
    layout: Annotated[
        Format | None, choice("Our own table, or a pipeline's layout. Default: csv.", "--format")
    ] = None,
    columns: Annotated[
        list[str] | None,
        option("NAME", "Name of a pipeline format's score column. May repeat.", "--column"),
    ] = None,
    candyjar: Annotated[
        str | None, option("FILE", "CandyJar's candidates.csv, to copy with our scores.")
    ] = None,
    catalogues: Catalogues = None,
    plots: Annotated[
        bool, switch("--plots", "Also score diagnostic plots whose folds are not in the run.")
    ] = False,
    resume: Annotated[
        bool, switch("--resume", "Score only the files that are new to -o or changed.")
    ] = False,
    scheduler: Annotated[
        str | None, option("ADDRESS", "Run on Dask: a scheduler's address or JSON file.")
    ] = None,
    allow_errors: AllowErrors = False,
) -> None:
    """Rank candidates, best first. A score of 0.5 or more is worth a look.

    Exit status: 0 all scored, 1 some failed, 2 wrong usage or no candidates.
    """
    started = time.perf_counter()
    from psrvet.survey.ranking import rank
    from psrvet.tables.writing import write_pages

    layout = layout or ("candyjar" if candyjar else "csv")
    if scheduler and jobs:
        raise UsageError("-j is for this machine; with --scheduler the cluster's workers are used")
    if catalogues and layout != "csv":
        raise UsageError(f"--format {layout} has no column for known sources; drop --catalogue")
    pipeline = _pipeline_layout(layout, columns or [], candyjar)
    catalogue = None if pipeline else catalogue_from(catalogues)
    other_inputs = [*(catalogues or []), candyjar, os.environ.get("PSRCAT_FILE")]
    resumed: list[int] = []
    plots_left: list[int] = []

    def on_resume(kept: int, outdated: int) -> None:
        resumed.append(kept)
        if outdated:
            say(f"scoring again the {outdated:,} rows that an earlier release scored")

    try:
        table = rank(
            paths, output, model=model, jobs=jobs, scheduler=scheduler, resume=resume,
            refine=refine, on_plots_left=plots_left.append,
            catalogue=catalogue, on_resume=on_resume, overwrite=overwrite,
            layout=pipeline, plots=plots, other_inputs=list(filter(None, other_inputs)),
        )  # fmt: skip
        if output is None:
            print_table(
                partial(pipeline.write, table) if pipeline else partial(write_pages, [table])
            )
    except KeyboardInterrupt:
        say("stopped" + ("; add --resume to continue" if output else ""))
        raise typer.Exit(130) from None

    causes = zip(table.path, table.error, strict=True)
    failures = [f"{path}: {cause}" for path, cause in causes if cause]
    failures += getattr(pipeline, "problems", [])
    # A pipeline's layout has no column for them.
    for failure in failures if pipeline else failures[:_FAILURES_TO_NAME]:
        say(failure)
    if not pipeline and len(failures) > _FAILURES_TO_NAME:
        say(f"and {len(failures) - _FAILURES_TO_NAME:,} more; see the error column")
    summary = _summary(table, len(failures), sum(resumed), time.perf_counter() - started)
    if left := sum(plots_left):
        summary += f"; passed over {left:,} {'pictures' if left > 1 else 'picture'} with no fold"
        summary += " (add --plots)"
    say(summary)
    if failures and not allow_errors:
        raise typer.Exit(1)


def _pipeline_layout(
    layout: Format, columns: list[str], candyjar: str | None
) -> "Layout | CandyJarTable | None":
    if (layout == "candyjar") != (candyjar is not None):
        raise UsageError("--format candyjar and --candyjar candidates.csv go together")
    if candyjar is not None:
        from psrvet.tables.candyjar import SHOWN_COLUMNS, CandyJarTable

        if columns and not {column.lower() for column in columns} & {*SHOWN_COLUMNS}:
            say(f"note that CandyJar shows only the columns {', '.join(SHOWN_COLUMNS)}")
        return CandyJarTable(candyjar, columns)
    if layout != "csv":
        from psrvet.tables.pipelines import LAYOUTS

        return LAYOUTS[layout].with_columns(columns)
    if columns:
        raise UsageError("--column needs --format trapum, elden-ring, sgan or candyjar")
    return None


def _summary(table: "Ranked", failures: int, resumed: int, seconds: float) -> str:
    from psrvet.candidate import PASS_SCORE

    scored, worth_a_look = int((table.score >= 0).sum()), int((table.score >= PASS_SCORE).sum())
    earlier = f" ({resumed:,} earlier, {scored - resumed:,} now)" if resumed else ""
    counts = {
        "read from plots": int(table.plot.sum()),
        "of known sources": sum(map(bool, table.known)),
        "unusual": int(table.unusual.sum()),
        "failed": failures,
    }
    others = "".join(f", {count:,} {what}" for what, count in counts.items() if count)
    return f"{scored:,} scored{earlier} in {seconds:.1f} s: {worth_a_look:,} worth a look{others}"
