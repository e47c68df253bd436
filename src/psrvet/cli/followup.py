"""`psrvet followup`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
    degrees_from,
)
from psrvet.errors import UsageError

if TYPE_CHECKING:
    import numpy as np

    from psrvet.tables.ranked import Ranked

app = typer.Typer()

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


class Labelled(StrEnum):
    STRONG = "strong"
    WEAK = "weak"
    KNOWN = "known"


@app.command("followup")
def followup(
    tables: Annotated[list[str], argument("TABLE...", "Fold tables, or one table of signals.")],
    output: Annotated[Path, output_option("DIR", "The folder.")],
    top: Annotated[int | None, option("N", "The first N signals but RFI. Default: 10.")] = None,
    labelled: Annotated[
        Labelled | None, choice("The signals given this label in psrvet review.")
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
    catalogues: Catalogues = None,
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
    from psrvet.observing.files import PAGE

    if database and not labelled:
        raise UsageError("--database goes with --labelled")
    entries = following.followup(
        tables,
        output,
        top=top,
        folds=partial(_labelled_rows, _databases(tables, database), labelled) if labelled else None,
        telescope=telescope,
        raw=raw,
        mask=mask,
        previous=previous,
        confirmations=confirmations or (),
        catalogue=catalogue_from(catalogues),
        beam_size=degrees_from(beam_size),
        dm_range=dm_range,
        faint_pairs=faint_pairs,
        mixed_models=mixed_models,
        overwrite=overwrite,
        note=say,
    )
    say(f"{counted(len(entries), 'signal')} to follow up")
    print_table(lambda file: print(output / PAGE, file=file))


def _databases(tables: list[str], given: Path | None) -> list[Path]:
    from psrvet.labels.reading import databases_of, usual_databases

    if not (found := databases_of(tables, given)):
        usual = usual_databases(tables)[0]
        raise UsageError(f"{usual}: does not exist; label folds in psrvet review, or use --top")
    return found


def _labelled_rows(
    databases: list[Path], label: Labelled, table: "Ranked", signal_of: "np.ndarray | None"
) -> list[int]:
    from psrvet.labels.events import Label
    from psrvet.labels.reading import stored_labels

    with stored_labels(table, databases, signal_of=signal_of) as labels:
        chosen = labels.given(Label[label.name])
        if disputed := (chosen & labels.disputed()).sum():
            say(f"{disputed:,} of the folds labelled {label} are disputed, and are included")
    if not chosen.any():
        raise UsageError(f"{databases[0]}: labels none of these tables' folds {label}")
    return chosen.nonzero()[0].tolist()
