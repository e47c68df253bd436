"""What the commands that write a model share."""

from pathlib import Path
from typing import Annotated

import typer

from psrvet.errors import UsageError

FoldLabels = Annotated[
    str,
    typer.Argument(
        metavar="LABELS", show_default=False, help="A label file, or a sorted folder of folds."
    ),
]
ModelOutput = Annotated[
    Path, typer.Option("--output", "-o", dir_okay=False, help="The model file to write.")
]
Unlabelled = Annotated[
    list[str] | None,
    typer.Option(metavar="PATH...", help="More folds, whose noise and RFI are injected into."),
]
# An option takes one value, so the rest of `--unlabelled a b c` arrives here.
MorePaths = Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]


def check_model_output(output: Path, labels: str) -> None:
    from psrvet.batch.outputs import check_output, spare_inputs

    if check_output(str(output)):
        spare_inputs(str(output), [labels])


def unlabelled_paths(unlabelled: list[str] | None, more: list[str] | None) -> list[str]:
    if more and not unlabelled:
        raise UsageError(f"{more[0]}: only one LABELS can be given; more paths follow --unlabelled")
    return [*(unlabelled or ()), *(more or ())]


def unlabelled_folds(unlabelled: list[str] | None, more: list[str] | None) -> list[str]:
    from psrvet.batch import find
    from psrvet.batch.discovery import nothing_found

    paths = unlabelled_paths(unlabelled, more)
    files = sorted(find(paths))
    if paths and not files:
        raise nothing_found(paths)
    return files
