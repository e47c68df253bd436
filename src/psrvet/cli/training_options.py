"""What the commands that write a model share."""

import logging
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

from psrvet.cli.options import argument, option, output_option, switch
from psrvet.cli.printing import say
from psrvet.errors import UsageError

FoldLabels = Annotated[str, argument("LABELS", "A label file, or a sorted folder of folds.")]
ModelOutput = Annotated[Path, output_option("FILE", "The model file to write.", dir_okay=False)]
Unlabelled = Annotated[
    list[str] | None, option("PATH...", "More folds, whose noise and RFI are injected into.")
]
# An option takes one value, so the rest of `--unlabelled a b c` arrives here.
MorePaths = Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")]
AsPublished = Annotated[
    bool, switch("--as-published", "Run the method as its paper has it, without our changes.")
]
AsJson = Annotated[bool, switch("--json", "Print JSON instead of tables.")]
Device = Annotated[str, option("NAME", "auto, cpu, cuda or cuda:N.")]


class _Narrator(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        say(prefix + record.getMessage())


def narrate() -> None:
    """Show the training's log on standard error."""
    logger = logging.getLogger("psrvet")
    logger.setLevel(logging.INFO)
    logger.handlers = [_Narrator()]


def plan_of(kind: Any, context: typer.Context, **others: Any) -> Any:
    """A checked plan of training, whose fields are the command's options of the same names."""
    from psrvet.training.checks import check_fpr

    names = context.params.keys() & {field.name for field in fields(kind)}
    plan = kind(**{name: context.params[name] for name in names} | others)
    check_fpr(plan.fpr)
    return plan


def write_model(model: Any, output: Path, part: str, where: str) -> None:
    """Save it, and say how it did on one part of the data."""
    from psrvet.models import save_model

    save_model(model, output)
    found = model.figures[part]
    print(
        f"Wrote {output}. On the {found['tp'] + found['fn']:,} pulsars and "
        f"{found['fp'] + found['tn']:,} others {where}: recall {found['recall']:.3f} "
        f"at FPR {found['fpr']:.4f}, F1 {found['f1']:.3f}, AUC {found['auc']:.3f}."
    )


def check_model_output(output: Path, overwrite: bool, labels: str) -> None:
    from psrvet.models.file import MODEL_FILE
    from psrvet.output import check_outputs

    check_outputs((output, MODEL_FILE), inputs=[labels], overwrite=overwrite)


def unlabelled_paths(unlabelled: list[str] | None, more: list[str] | None) -> list[str]:
    if more and not unlabelled:
        raise UsageError(f"{more[0]}: only one LABELS can be given; more paths follow --unlabelled")
    return [*(unlabelled or ()), *(more or ())]


def unlabelled_folds(unlabelled: list[str] | None, more: list[str] | None) -> list[str]:
    from psrvet.files.discovery import find_all

    paths = unlabelled_paths(unlabelled, more)
    return sorted({location for path in paths for location in find_all([path])})
