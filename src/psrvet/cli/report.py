"""`psrvet report`."""

from dataclasses import fields
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from psrvet.cli.options import Overwrite, finite, option, output_option, switch, with_unit
from psrvet.cli.printing import say
from psrvet.cli.survey_options import (
    BeamSize,
    Confirmations,
    DmRange,
    FaintPairs,
    MixedModels,
    Previous,
    Tables,
    catalogue_from,
)
from psrvet.errors import UsageError


class Labelled(StrEnum):
    KNOWN = "known"
    STRONG = "strong"
    WEAK = "weak"
    RFI = "rfi"
    NOISE = "noise"
    NONE = "none"


_milliseconds = with_unit({"ms": 1, "s": 1000}, "30ms or 2s")
_filter = partial(typer.Option, rich_help_panel="Filters", show_default=False)
_limit = partial(_filter, help="Leave out the signals beyond this limit.")
Score = Annotated[float | None, _limit(min=0, max=1, metavar="SCORE", callback=finite)]
Number = Annotated[float | None, _limit(metavar="X", callback=finite)]
Period = Annotated[float | None, _limit(metavar="30ms|2s", parser=_milliseconds)]


def report(
    context: typer.Context,
    tables: Tables,
    output: Annotated[
        Path | None,
        output_option(
            "FILE", "Default: TABLE.html beside it, or report.html beside the first of several."
        ),
    ] = None,
    top: Annotated[int, option("N", "How many signals to plot.", min=1)] = 50,
    originals: Annotated[
        bool,
        switch(
            "--originals/--no-originals",
            "Show the folding program's own picture, where there is one.",
        ),
    ] = True,
    min_score: Score = None,
    max_score: Score = None,
    min_snr: Number = None,
    max_snr: Number = None,
    min_period: Period = None,
    max_period: Period = None,
    min_dm: Number = None,
    max_dm: Number = None,
    hide_known: Annotated[
        bool, _filter("--hide-known", help="Leave out what the catalogue names.")
    ] = False,
    hide_rfi: Annotated[bool, _filter("--hide-rfi", help="Leave out RFI.")] = False,
    only_new: Annotated[
        bool, _filter("--only-new", help="Leave out the signals that --previous has.")
    ] = False,
    labelled: Annotated[
        list[Labelled] | None,
        _filter(
            case_sensitive=False, help="Signals given this label in psrvet review. May repeat."
        ),
    ] = None,
    database: Annotated[
        Path | None,
        _filter(
            metavar="FILE", help="The labels. Default: psrvet-labels.sqlite beside each table."
        ),
    ] = None,
    catalogues: Annotated[
        list[str] | None,
        option(
            "FILE",
            "Name known sources anew, as in psrvet sift. Default: keep the tables' names.",
            "--catalogue",
        ),
    ] = None,
    previous: Previous = None,
    confirmations: Confirmations = None,
    beam_size: BeamSize = None,
    dm_range: DmRange = None,
    faint_pairs: FaintPairs = False,
    mixed_models: MixedModels = False,
    overwrite: Overwrite = False,
) -> None:
    """Write one self-contained HTML file of the best signals, and print its name.

    It sifts fold tables as psrvet sift does, or shows one signal table in its own order.

    Exit status: 0 written, 1 written but some plots are missing, 2 not written.
    """
    from psrvet.labels.events import Label
    from psrvet.review.filters import Filters
    from psrvet.review.report import write_report
    from psrvet.sifting.signals import Options
    from psrvet.tables.followups import usual_confirmations

    if database and not labelled:
        raise UsageError("--database goes with --labelled")
    first = Path(tables[0])
    output = output or first.parent / f"{'report' if tables[1:] else first.stem}.html"
    filters = Filters(**{each.name: context.params[each.name] for each in fields(Filters)})
    missing = write_report(
        tables,
        output,
        top=top,
        filters=filters,
        labels=[Label[label.name] for label in labelled or ()],
        database=database,
        originals=originals,
        catalogue=catalogue_from(catalogues) if catalogues else None,
        options=Options(beam_size=beam_size, dm_range=dm_range, faint_pairs=faint_pairs),
        previous=previous,
        confirmations=confirmations or usual_confirmations(tables),
        mixed_models=mixed_models,
        overwrite=overwrite,
        note=say,
    )
    print(output)
    for message in missing:
        say(message)
    if missing:
        raise typer.Exit(1)
