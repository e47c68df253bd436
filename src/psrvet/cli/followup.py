"""`psrvet followup`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from psrvet.cli.options import Overwrite, argument, choice, option, output_option
from psrvet.cli.printing import print_table, say
from psrvet.cli.survey_options import (
    BeamSize,
    Catalogues,
    Confirmations,
    DmRange,
    FaintPairs,
    MixedModels,
    Previous,
    catalogue_from,
)

Raw = Annotated[
    str | None,
    option(
        "PATTERN",
        "The name of a beam's raw data, so that the scripts run as they are. It may hold *, "
        "{beam}, {date} (UTC) and {mjd}, and the {stem}, {folder} and {parent} folder of the "
        "candidate's file: 'raw/{date}/{beam}*.fil'.",
    ),
]
Mask = Annotated[
    str | None, option("PATTERN", "The name of a beam's rfifind mask, written like --raw.")
]


def followup(
    context: typer.Context,
    tables: Annotated[list[str], argument("TABLE...", "Fold tables, or one table of signals.")],
    output: Annotated[Path, output_option("DIR", "The folder.")],
    top: Annotated[int | None, option("N", "The first N signals but RFI. Default: 10.")] = None,
    labelled: Annotated[
        Literal["strong", "weak", "known"] | None,
        choice("The signals given this label in psrvet review."),
    ] = None,
    database: Annotated[
        Path | None, option("FILE", "The labels. Default: psrvet-labels.sqlite beside each table.")
    ] = None,
    telescope: Annotated[
        str | None, option("NAME", "For folds that do not name theirs, such as PulsarX's.")
    ] = None,
    raw: Raw = None,
    mask: Mask = None,
    previous: Previous = None,
    confirmations: Confirmations = None,
    catalogue: Catalogues = None,
    beam_size: BeamSize = None,
    dm_range: DmRange = None,
    faint_pairs: FaintPairs = False,
    mixed_models: MixedModels = False,
    overwrite: Overwrite = False,
) -> None:
    """Write ephemerides, folding commands and a shortlist for the best signals.

    It prints the shortlist's name, and says what could not be written.
    """
    from psrvet.drawing.facts import counted
    from psrvet.observing import following
    from psrvet.observing.entries import PAGE

    context.params.update(catalogue=catalogue_from(catalogue))
    entries = following.followup(**context.params, note=say)
    say(f"{counted(len(entries), 'signal')} to follow up")
    print_table(lambda file: print(output / PAGE, file=file))
