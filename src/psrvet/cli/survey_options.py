"""What the commands that take fold tables share."""

import os
from typing import TYPE_CHECKING, Annotated

from psrvet.cli.options import argument, option, switch, with_unit
from psrvet.cli.printing import say
from psrvet.errors import TableError

if TYPE_CHECKING:
    from psrvet.catalogue.reading import Catalogue

_DEGREES = {"arcsec": 1 / 3600, '"': 1 / 3600, "arcmin": 1 / 60, "'": 1 / 60, "deg": 1.0}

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
    float | None,
    option(
        "FWHM",
        "Such as 20arcsec, 14arcmin or 1.2deg. Default: from the beams' spacing.",
        parser=with_unit(_DEGREES, "20arcsec, 14arcmin or 1.2deg"),
    ),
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
