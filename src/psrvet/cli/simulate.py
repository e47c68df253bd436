"""`psrvet simulate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from psrvet.cli.options import Overwrite, Seed, argument, choice, finite, option, switch
from psrvet.cli.printing import say
from psrvet.errors import UsageError
from psrvet.output import check_empty

_ONE_TELESCOPE = "One telescope (give any of these; otherwise many random ones)"


def _option(text: str, low: float, high: float) -> typer.models.OptionInfo:
    return typer.Option(
        min=low, max=high, callback=finite, help=text, rich_help_panel=_ONE_TELESCOPE
    )


def simulate(
    folder: Annotated[Path, argument("FOLDER", "A new or empty folder.", file_okay=False)],
    count: Annotated[
        int | None,
        option("N", "How many folds: 200, or 2,000 in a survey.", "--count", "-n", min=1),
    ] = None,
    survey: Annotated[
        bool,
        switch(
            "--survey",
            "Pointings of four receivers, with RFI that only sifting can tell, "
            "and their search candidates in FOLDER/search.",
        ),
    ] = False,
    later: Annotated[
        bool,
        switch(
            "--later",
            "With --survey: instead, a later observation of the signals of the survey "
            "that has this --count and --seed.",
        ),
    ] = False,
    layout: Annotated[Literal["npz", "pfd"], choice("The kind of file.", "--format")] = "npz",
    pulsar_fraction: Annotated[
        float | None,
        option("SHARE", "The share that are pulsars (0.5).", min=0, max=1, callback=finite),
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    low_mhz: Annotated[float | None, _option("Bottom of the band (1200).", 10, 1e5)] = None,
    high_mhz: Annotated[float | None, _option("Top of the band (1550).", 10, 1e5)] = None,
    bins: Annotated[int | None, _option("Phase bins (64).", 8, 1024)] = None,
    subints: Annotated[int | None, _option("Sub-integrations (32).", 1, 512)] = None,
    subbands: Annotated[int | None, _option("Sub-bands (32); 1 is a time series.", 1, 512)] = None,
) -> None:
    """Write simulated pulsars, RFI and noise, and their labels.csv."""
    from psrvet import simulate as simulator
    from psrvet.simulate.files import write_folds, write_search, write_survey

    check_empty(folder, overwrite)
    given = {"low_mhz": low_mhz, "high_mhz": high_mhz, "nbin": bins, "nsubint": subints,
             "nsubband": subbands}  # fmt: skip
    chosen: dict = {name: value for name, value in given.items() if value is not None}
    if survey and (chosen or pulsar_fraction is not None):
        raise UsageError("--survey has its own receivers and pulsars; leave out the other options")
    if later and not survey:
        raise UsageError("--later observes a survey's signals again; give --survey too")
    telescope = simulator.Telescope(**chosen) if chosen else None
    if telescope and not telescope.low_mhz < telescope.high_mhz:
        raise UsageError(
            f"the band's top ({telescope.high_mhz:g} MHz) must be above its bottom "
            f"({telescope.low_mhz:g} MHz); give both --low-mhz and --high-mhz"
        )
    count = count or (2000 if survey else 200)
    if survey:
        written = write_survey(folder, count, seed, layout, later)
    else:
        share = 0.5 if pulsar_fraction is None else pulsar_fraction
        folds = simulator.simulate(count, seed=seed, pulsar_fraction=share, telescope=telescope)
        written = write_folds(folder, folds, count, layout)
    if survey and not later:
        write_search(folder, count, seed)
    say(f"wrote {len(written):,} simulated folds and {folder / 'labels.csv'}")
