"""`psrvet sift`."""

import os
from functools import partial
from typing import Annotated

from psrvet.cli.options import STANDARD_OUTPUT, Overwrite, option, table_output
from psrvet.cli.printing import print_table, say
from psrvet.cli.survey_options import (
    BeamSize,
    Catalogues,
    DmRange,
    FaintPairs,
    MixedModels,
    Previous,
    Tables,
    catalogue_from,
)
from psrvet.errors import UsageError


def sift(
    tables: Tables,
    output: Annotated[
        str | None, table_output("CSV, or Parquet if so named. Default: standard output.")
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
    from psrvet.candidate import PASS_SCORE
    from psrvet.drawing.facts import counted
    from psrvet.output import check_outputs
    from psrvet.sifting.driver import without_picked
    from psrvet.sifting.sifted import Sifted
    from psrvet.sifting.signals import Options
    from psrvet.tables.signals import MEMBER_TABLE, SIGNAL_TABLE
    from psrvet.tables.store import open_tables
    from psrvet.tables.writing import save, write_pages

    options = Options(beam_size=beam_size, dm_range=dm_range, faint_pairs=faint_pairs)
    if members in STANDARD_OUTPUT:
        raise UsageError(f"--members {members}: give it a file; standard output is for the signals")
    inputs = [*tables, *(catalogues or []), os.environ.get("PSRCAT_FILE")]
    outputs = (output, SIGNAL_TABLE), (members, MEMBER_TABLE)
    check_outputs(*outputs, inputs=inputs, overwrite=overwrite)
    catalogue, (tables, picked) = catalogue_from(catalogues), without_picked(tables)
    with open_tables(tables, mixed_models=mixed_models, note=say) as store:
        sifted = Sifted(store, catalogue, options, previous, picked, say)
        if output is None:
            print_table(partial(write_pages, sifted.signal_pages()))
        else:
            save(sifted.signal_pages(), output)
        if members is not None:
            save(sifted.member_pages(), members)
        score = sifted.column("score")
    failed, lone = (score != score).sum(), (score[sifted.signal_of < 0] < PASS_SCORE).sum()
    unscored = f"; {counted(failed, 'file')} had no score" if failed else ""
    say(
        f"{counted(len(sifted.leads), 'signal')} from {counted(len(score) - failed, 'fold')}, "
        f"{sifted.summary.rfi.sum():,} of them RFI; left out {counted(lone, 'lone fold')}, "
        f"neither passing nor unusual{unscored}"
    )
