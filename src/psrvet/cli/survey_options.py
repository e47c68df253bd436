"""What the commands that take fold tables share."""

import os
import re
from typing import TYPE_CHECKING, Annotated

from psrvet.cli.options import argument, option, switch
from psrvet.cli.printing import say
from psrvet.errors import TableError, UsageError

if TYPE_CHECKING:
    from psrvet.catalogue.reading import Catalogue
    from psrvet.sifting.signals import Options

Tables = Annotated[
    list[str],
    argument(
        "TABLE...", "From psrvet score or merge (CSV or Parquet), or CandyJar's candidates.csv."
    ),
]
Catalogues = Annotated[
    list[str] | None,
    option(
        "FILE",
        "Name known sources from psrcat.db, your own CSV, or atnf (the fetched copy). "
        "May repeat. Default: $PSRCAT_FILE.",
        "--catalogue",
    ),
]
BeamSize = Annotated[
    str | None,
    option("FWHM", "Such as 20arcsec, 14arcmin or 1.2deg. Default: from the beams' spacing."),
]
DmRange = Annotated[
    tuple[float, float] | None,
    option("LOW HIGH", "Put signals outside this DM window after the rest."),
]
FaintPairs = Annotated[
    bool, switch("--faint-pairs", "Look for second detections among all the folds under 0.5.")
]
MixedModels = Annotated[
    bool, switch("--mixed-models", "Accept tables that different models scored.")
]
Previous = Annotated[
    str | None, option("SIGNALS", "An earlier signal table: keep its names, and mark what is new.")
]
Confirmations = Annotated[
    list[str] | None,
    option(
        "FILE",
        "A table from psrvet confirm. May repeat. "
        "Default: each confirmed.csv beside the tables or in a folder beside them.",
        "--confirmations",
    ),
]

_DEGREES = {"arcsec": 1 / 3600, '"': 1 / 3600, "arcmin": 1 / 60, "'": 1 / 60, "deg": 1.0}


def catalogue_from(paths: list[str] | None) -> "Catalogue | None":
    if not (paths or os.environ.get("PSRCAT_FILE")):
        return None
    from psrvet.catalogue.reading import load_catalogue

    try:
        catalogue = load_catalogue(paths)
    except TableError as error:
        if paths:
            raise
        raise TableError(f"{error}; correct or unset $PSRCAT_FILE") from None
    for warning in catalogue.warnings if catalogue else []:
        say(warning)
    return catalogue


def options_from(
    beam_size: str | None, dm_range: tuple[float, float] | None, faint_pairs: bool
) -> "Options":
    from psrvet.sifting.signals import Options

    size = degrees_from(beam_size)
    return Options(beam_size=size, dm_range=dm_range, faint_pairs=faint_pairs)


def degrees_from(text: str | None) -> float | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(arcsec|arcmin|deg|'|\")[a-z]*\s*", text.lower())
    if not match:
        raise UsageError(f"--beam-size {text}: give it a unit, as in 20arcsec, 14arcmin or 1.2deg")
    return float(match[1]) * _DEGREES[match[2]]
