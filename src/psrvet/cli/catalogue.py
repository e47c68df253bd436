from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from psrvet.cli.options import Overwrite, argument, option, output_option, switch
from psrvet.cli.printing import print_table, say
from psrvet.errors import UsageError

if TYPE_CHECKING:
    from psrvet.catalogue.reading import Catalogue

ATNF_URL = "https://www.atnf.csiro.au/research/pulsar/psrcat/downloads/psrcat_pkg.tar.gz"

app = typer.Typer(
    name="catalogue", help="Fetch or inspect a catalogue of known sources.", no_args_is_help=True
)


@app.command("fetch")
def fetch(
    output: Annotated[Path | None, output_option("FILE", "Save it here, not in the cache.")] = None,
    url: Annotated[str, option("ADDRESS", "psrcat's package, or a bare psrcat.db.")] = ATNF_URL,
    refresh: Annotated[bool, switch("--refresh", "Download it even if a copy is cached.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Download the ATNF pulsar catalogue, and print where it is."""
    from psrvet.catalogue.fetch import fetch_catalogue
    from psrvet.catalogue.reading import FETCHED, fetched_path
    from psrvet.output import make_folder

    target = output or fetched_path()
    if output is None and target.is_file() and not refresh:
        say("the catalogue is cached already; --refresh downloads it again")
    else:
        make_folder(target.parent)
        catalogue = fetch_catalogue(url, target, overwrite)
        _warn(catalogue)
        usage = f"psrvet score --catalogue {output or FETCHED}"
        say(f"fetched {len(catalogue.sources):,} pulsars; use them with: {usage}")
    print_table(lambda file: print(target, file=file))


@app.command("show")
def show(
    files: Annotated[
        list[Path] | None, argument("[FILE]...", "As for --catalogue; by default $PSRCAT_FILE.")
    ] = None,
) -> None:
    """Print the sources as psrvet understands them, as CSV."""
    from psrvet.catalogue.reading import load_catalogue

    catalogue = load_catalogue(files)
    if catalogue is None:
        raise UsageError("name a catalogue file, or set PSRCAT_FILE")
    _warn(catalogue)
    print_table(lambda file: _write(catalogue, file))


def _write(catalogue: "Catalogue", file: TextIO) -> None:
    import csv
    import math

    from psrvet.catalogue.records import STATED_ERRORS
    from psrvet.tables.delimited import as_text

    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["name", "type", "period", "tolerance", "dm", "ra", "dec"])
    for source in catalogue.sources:
        tolerance = source.period_spread + STATED_ERRORS * source.period_error
        numbers = source.period, tolerance, source.dm, source.ra, source.dec
        texts = ["" if math.isnan(number) else f"{number:.12g}" for number in numbers]
        writer.writerow([as_text(source.name), "rfi" if source.is_rfi else "pulsar", *texts])


def _warn(catalogue: "Catalogue") -> None:
    for warning in catalogue.warnings:
        say(warning)
