"""`psrvet sift`."""

import os
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from psrvet.cli.options import Overwrite, option, output_option
from psrvet.cli.printing import STANDARD_OUTPUT, print_table, say
from psrvet.cli.survey_options import (
    BeamSize,
    Catalogues,
    DmRange,
    FaintPairs,
    MixedModels,
    Previous,
    Tables,
    catalogue_from,
    options_from,
)
from psrvet.errors import UsageError

if TYPE_CHECKING:
    from psrvet.sifting.found import Counts

app = typer.Typer()


@app.command("sift")
def sift(
    tables: Tables,
    output: Annotated[
        str | None, output_option("FILE", "CSV, or Parquet if so named. Default: standard output.")
    ] = None,
    catalogues: Catalogues = None,
    members: Annotated[
        str | None, option("FILE", "Also list each signal's folds, with their ratios.")
    ] = None,
    previous: Previous = None,
    beam_size: BeamSize = None,
    dm_range: DmRange = None,
    faint_pairs: FaintPairs = False,
    mixed_models: MixedModels = False,
    overwrite: Overwrite = False,
) -> None:
    """One row for each signal, with its harmonics, beams and epochs, in the order to look at them.

    It needs only the tables, not the folds. RFI is kept, at the bottom. Give the folder of
    `psrvet pick` beside the tables, and a signal keeps what the search saw in other beams.
    """
    from psrvet.output import check_outputs
    from psrvet.sifting.driver import sifting_tables
    from psrvet.tables.signals import MEMBER_TABLE, SIGNAL_TABLE
    from psrvet.tables.writing import save, write_pages

    options = options_from(beam_size, dm_range, faint_pairs)
    output = None if output in STANDARD_OUTPUT else output
    if members in STANDARD_OUTPUT:
        raise UsageError(f"--members {members}: give it a file; standard output is for the signals")
    inputs = [*tables, *(catalogues or []), os.environ.get("PSRCAT_FILE")]
    outputs = (output, SIGNAL_TABLE), (members, MEMBER_TABLE)
    check_outputs(*outputs, inputs=inputs, overwrite=overwrite)
    catalogue = catalogue_from(catalogues)
    with sifting_tables(
        tables, catalogue, options, previous=previous, mixed_models=mixed_models, note=say
    ) as found:
        if output is None:
            print_table(partial(write_pages, found.signal_pages()))
        else:
            save(found.signal_pages(), output, found.store.engine)
        if members is not None:
            save(found.member_pages(), members, found.store.engine)
        say(summary(found.counts))


def summary(counts: "Counts") -> str:
    from psrvet.drawing.facts import counted

    failed = f"; {counted(counts.failed, 'file')} had no score" if counts.failed else ""
    return (
        f"{counted(counts.signals, 'signal')} from {counted(counts.folds, 'fold')}, "
        f"{counts.rfi:,} of them RFI; left out {counted(counts.lone, 'lone fold')}, "
        f"neither passing nor unusual{failed}"
    )
