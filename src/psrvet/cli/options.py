"""Arguments and options that several commands share."""

import math
import re
from collections.abc import Callable
from typing import Annotated, Any

import typer

STANDARD_OUTPUT = ("-", "/dev/stdout")


def argument(metavar: str, text: str, **settings: Any) -> Any:
    return typer.Argument(metavar=metavar, help=text, show_default=False, **settings)


def option(metavar: str, text: str, *names: str, **settings: Any) -> Any:
    """An option that takes a value. Without `names`, it is named after its parameter."""
    return typer.Option(*names, metavar=metavar, help=text, **settings)


def choice(text: str, *names: str, **settings: Any) -> Any:
    """An option that takes one of an enumeration's values, in any letter case."""
    return typer.Option(*names, help=text, case_sensitive=False, **settings)


def switch(name: str, text: str, **settings: Any) -> Any:
    return typer.Option(name, help=text, **settings)


def output_option(metavar: str, text: str, **settings: Any) -> Any:
    return option(metavar, text, "--output", "-o", **settings)


def table_output(text: str) -> Any:
    """A file that a table is written to. Its value is None for standard output."""
    return output_option("FILE", text, callback=_unless_standard_output)


def _unless_standard_output(path: str | None) -> str | None:
    return None if path in STANDARD_OUTPUT else path


Paths = Annotated[
    list[str],
    argument(
        "PATH...", "Candidate files, folders, tar archives, or @list.txt with one path a line."
    ),
]
Jobs = Annotated[
    int | None,
    option(
        "N",
        "Worker processes. By default, as many of the available cores as the work repays.",
        "--jobs",
        "-j",
        min=1,
    ),
]
ModelOption = Annotated[
    str | None,
    option("NAME|FILE", "A built-in model or a model file. The default is multiview.", "--model"),
]
Overwrite = Annotated[
    bool, switch("--overwrite", "Replace a file even if it was edited, or is not this command's.")
]
AllowErrors = Annotated[bool, switch("--allow-errors", "Exit with 0 even if some files failed.")]
Refine = Annotated[
    bool, switch("--refine/--no-refine", "Search each fold for a better period, derivative and DM.")
]
Seed = Annotated[
    int, option("N", "The same seed gives the same result.", "--seed", min=0, max=2**32 - 1)
]


def with_unit(units: dict[str, float], examples: str) -> Callable[[str], float]:
    """A parser of a number and its unit, where a bare number could mean several things."""

    def parse(text: str) -> float:
        pattern = rf"\s*(\d+\.?\d*|\.\d+)\s*({'|'.join(units)})[a-z]*\s*"
        if not (match := re.fullmatch(pattern, text.lower())):
            raise typer.BadParameter(f"{text}: give it a unit, as in {examples}")
        return float(match[1]) * units[match[2]]

    return parse


def finite(value: Any) -> Any:
    """A callback for numbers: NaN slips through any `min` and `max`."""
    numbers = value if isinstance(value, list) else [value]
    if not all(number is None or math.isfinite(number) for number in numbers):
        raise typer.BadParameter("give a finite number")
    return value
