from pathlib import Path
from typing import Annotated

import typer

from psrvet.cli.options import Overwrite, argument, option, output_option, switch
from psrvet.cli.printing import print_table, say
from psrvet.cli.survey_options import catalogue_from
from psrvet.errors import UsageError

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
    from psrvet.catalogue.reading import FETCHED, fetched_path, read_catalogue
    from psrvet.output import make_folder

    target = output or fetched_path()
    if output is None and target.is_file() and not refresh:
        say("the catalogue is cached already; --refresh downloads it again")
    else:
        make_folder(target.parent)
        fetch_catalogue(url, target, overwrite)
        usage = f"psrvet score --catalogue {output or FETCHED}"
        say(f"fetched {len(read_catalogue(target).sources):,} pulsars; use them with: {usage}")
    print_table(lambda file: print(target, file=file))


@app.command("show")
def show(
    files: Annotated[
        list[str] | None, argument("[FILE]...", "As for --catalogue; by default $PSRCAT_FILE.")
    ] = None,
) -> None:
    """Print the sources as psrvet understands them, as CSV."""
    import csv

    from psrvet.formats.delimited import as_text
    from psrvet.physics.budget import SIGMAS

    if (catalogue := catalogue_from(files)) is None:
        raise UsageError("name a catalogue file, or set PSRCAT_FILE")
    rows = [["name", "type", "period", "tolerance", "dm", "ra", "dec"]]
    for source in catalogue.sources:
        tolerance = source.period_spread + SIGMAS * source.period_error
        numbers = source.period, tolerance, source.dm, source.ra, source.dec
        texts = [f"{number:.12g}".replace("nan", "") for number in numbers]
        rows.append([as_text(source.name), "rfi" if source.is_rfi else "pulsar", *texts])
    print_table(lambda file: csv.writer(file, lineterminator="\n").writerows(rows))
