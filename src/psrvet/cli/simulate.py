"""`psrvet simulate`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from psrvet.cli.options import Overwrite, Seed, argument, choice, finite, option, switch
from psrvet.cli.printing import say
from psrvet.errors import UsageError
from psrvet.output import check_empty, make_folder, writing_text

if TYPE_CHECKING:
    from psrvet.candidate import Candidate
    from psrvet.simulate import Simulated

Labelled = tuple["Candidate", dict[str, str]]
"""A fold, and its row of labels.csv."""

app = typer.Typer()

SEARCH = "search"
_ONE_TELESCOPE = "One telescope (give any of these; otherwise many random ones)"


class Format(StrEnum):
    NPZ = "npz"
    PFD = "pfd"


def _option(text: str, low: float, high: float) -> typer.models.OptionInfo:
    return typer.Option(
        min=low, max=high, callback=finite, help=text, rich_help_panel=_ONE_TELESCOPE
    )


@app.command("simulate")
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
    layout: Annotated[Format, choice("The kind of file.", "--format")] = Format.NPZ,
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
    from dataclasses import replace

    from psrvet import simulate as simulator

    check_empty(folder, overwrite)
    given = {"low_mhz": low_mhz, "high_mhz": high_mhz, "nbin": bins, "nsubint": subints,
             "nsubband": subbands}  # fmt: skip
    chosen: dict = {name: value for name, value in given.items() if value is not None}
    if survey and (chosen or pulsar_fraction is not None):
        raise UsageError("--survey has its own receivers and pulsars; leave out the other options")
    if later and not survey:
        raise UsageError("--later observes a survey's signals again; give --survey too")
    count = count or (2000 if survey else 200)
    telescope = replace(simulator.Telescope(), **chosen) if chosen else None
    if telescope and not telescope.low_mhz < telescope.high_mhz:
        raise UsageError(
            f"the band's top ({telescope.high_mhz:g} MHz) must be above its bottom "
            f"({telescope.low_mhz:g} MHz); give both --low-mhz and --high-mhz"
        )
    if later:
        again = list(survey_folds(count, seed, layout, later=True))
        count = len(again)
        write_folds(again, count, folder, layout)
    elif survey:
        write_folds(survey_folds(count, seed, layout), count, folder, layout)
        write_search(count, seed, folder / SEARCH)
    else:
        share = 0.5 if pulsar_fraction is None else pulsar_fraction
        folds = simulator.simulate(count, seed=seed, pulsar_fraction=share, telescope=telescope)
        write_folds(named_folds(folds, count, layout), count, folder, layout)
    say(f"wrote {count:,} simulated folds and {folder / 'labels.csv'}")


def named_folds(folds: Iterable["Simulated"], count: int, layout: Format) -> Iterator[Labelled]:
    for index, fold in enumerate(folds):
        name = _stem(index, count)
        yield fold.candidate, _labels(f"{name}.{layout}", name, fold.kind, fold.label)


def survey_folds(count: int, seed: int, layout: Format, later: bool = False) -> Iterator[Labelled]:
    """A folder for each pointing. The labels give the true period, and each fold's ratio to it."""
    from psrvet.simulate.survey import simulate_second_look, simulate_survey

    folds = (simulate_second_look if later else simulate_survey)(count, seed=seed)
    for index, (fold, found) in enumerate(folds):
        source, (a, b) = found.source, found.ratio
        path = f"{found.pointing.name}/beam{found.beam:02}_{_stem(index, count)}.{layout}"
        truth = {"true_period": f"{source.period:.10g}", "ratio": f"{a / b:.6g}"}
        if source.kind == "noise":
            truth = dict.fromkeys(truth, "")
        yield fold, _labels(path, source.name, source.kind, source.kind == "pulsar") | truth


def write_folds(folds: Iterable[Labelled], count: int, folder: Path, layout: Format) -> None:
    from psrvet.formats.npz import write_npz
    from psrvet.formats.pfd import write_pfd
    from psrvet.progress import progress_bar

    write = write_npz if layout == Format.NPZ else write_pfd
    rows: list[dict[str, str]] = []
    try:
        with progress_bar("Simulating", count) as advance:
            for fold, labels in folds:
                make_folder((folder / labels["path"]).parent)
                write(fold, folder / labels["path"])
                rows.append(labels)
                advance(1)
    finally:
        # After Ctrl-C too: nothing else says what the folds written so far are.
        if rows:
            _write_table(rows, folder / "labels.csv")


def write_search(count: int, seed: int, folder: Path) -> list[Path]:
    """A table for each pointing."""
    from psrvet.simulate.survey import simulate_search

    tables = {folder / f"{name}.csv": rows for name, rows in simulate_search(count, seed).items()}
    make_folder(folder)
    for path, rows in tables.items():
        _write_table(rows, path)
    return list(tables)


def _write_table(rows: Sequence[Mapping[str, object]], path: Path) -> None:
    with writing_text(path) as file:
        lines = (rows[0], *(row.values() for row in rows))
        file.writelines(",".join(map(str, cells)) + "\n" for cells in lines)


def _stem(index: int, count: int) -> str:
    return f"sim_{index:0{len(str(count))}d}"


def _labels(path: str, group: str, kind: str, label: int) -> dict[str, str]:
    return {
        "path": path,
        "label": f"{label:d}",
        "group": group,
        "survey": "simulated",
        "kind": kind,
    }
