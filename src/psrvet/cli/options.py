"""Arguments and options that several commands share."""

import math
from typing import Annotated, Any

import typer

Paths = Annotated[
    list[str],
    typer.Argument(
        metavar="PATH...",
        show_default=False,
        help="Candidate files, folders, tar archives, or @list.txt with one path a line.",
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs",
        "-j",
        min=1,
        metavar="N",
        show_default=False,
        help="Worker processes. By default, as many of the available cores as the work repays.",
    ),
]
ModelOption = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="NAME|FILE",
        show_default=False,
        help="A built-in model or a model file. The default is multiview.",
    ),
]
Overwrite = Annotated[
    bool,
    typer.Option(
        "--overwrite", help="Replace a file even if it was edited, or is not this command's."
    ),
]
Refine = Annotated[
    bool,
    typer.Option(
        "--refine/--no-refine", help="Search each fold for a better period, derivative and DM."
    ),
]
Seed = Annotated[
    int,
    typer.Option(
        "--seed", min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same result."
    ),
]


def finite(value: Any) -> Any:
    """A callback for numbers: NaN slips through any `min` and `max`."""
    numbers = value if isinstance(value, list) else [value]
    if not all(number is None or math.isfinite(number) for number in numbers):
        raise typer.BadParameter("give a finite number")
    return value
