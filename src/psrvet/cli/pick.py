"""`psrvet pick`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from psrvet.cli.followup import Mask, Raw
from psrvet.cli.options import Overwrite, argument, option, output_option
from psrvet.cli.printing import say
from psrvet.cli.survey_options import BeamSize, Catalogues, DmRange, catalogue_from

_given = partial(option, rich_help_panel="For files that do not say")


def pick(
    context: typer.Context,
    searches: Annotated[
        list[str],
        argument(
            "SEARCH...",
            "Files of PRESTO, peasoup or riptide, tables, folders, tar archives or @list.txt.",
        ),
    ],
    output: Annotated[Path, output_option("DIR", "Where the files go.")],
    total: Annotated[int | None, option("N", "Make this many folds in all.", min=1)] = None,
    per_beam: Annotated[int | None, option("N", "Or this many in each beam (30).", min=1)] = None,
    catalogue: Catalogues = None,
    dm_range: DmRange = None,
    beam_size: BeamSize = None,
    raw: Raw = None,
    mask: Mask = None,
    position: Annotated[
        tuple[str, str] | None, _given("RA DEC", "In degrees, or as hh:mm:ss dd:mm:ss (J2000).")
    ] = None,
    mjd: Annotated[float | None, _given("START", "The MJD at the start of the data.")] = None,
    tobs: Annotated[float | None, _given("SECONDS", "The length of the data.")] = None,
    band: Annotated[tuple[float, float] | None, _given("LOW HIGH", "The band, in MHz.")] = None,
    telescope: Annotated[str | None, _given("NAME", "The telescope.")] = None,
    frame: Annotated[str | None, _given("NAME", "topocentric or barycentric.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Choose what to fold among a search's candidates, and write the commands and the birdies.

    Exit status: 0 all files were read, 1 some were damaged, 2 wrong usage or no candidates.
    """
    from psrvet.drawing.facts import counted
    from psrvet.observing.picking import driver
    from psrvet.tables.picked import PICKED

    failures = []

    def failed(message: str) -> None:
        failures.append(message)
        say(message)

    context.params.update(catalogue=catalogue_from(catalogue))
    picked = driver.pick(**context.params, note=say, failed=failed)
    say(
        f"picked {counted(len(picked), 'fold')} of {counted(len(set(picked.signal)), 'signal')} "
        f"in {counted(len(set(picked.script)), 'beam')}; see {output / PICKED}"
    )
    if failures:
        raise typer.Exit(1)
