"""`psrvet train multiview`, and what it shares with `psrvet adapt`."""

from pathlib import Path
from typing import Annotated

import typer

from psrvet.cli.options import Jobs, Seed
from psrvet.cli.printing import say
from psrvet.cli.train_images import Device
from psrvet.errors import UsageError

app = typer.Typer()

Labels = Annotated[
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


def unlabelled_files(unlabelled: list[str] | None, more: list[str] | None) -> list[str]:
    from psrvet.batch import find
    from psrvet.batch.discovery import nothing_found

    if more and not unlabelled:
        raise UsageError(f"{more[0]}: only one LABELS can be given; more paths follow --unlabelled")
    paths = [*(unlabelled or ()), *(more or ())]
    files = sorted(find(paths))
    if paths and not files:
        raise nothing_found(paths)
    return files


@app.command("multiview")
def train_multiview(
    labels: Labels,
    output: ModelOutput,
    more: MorePaths = None,
    unlabelled: Unlabelled = None,
    examples: Annotated[
        int | None,
        typer.Option(
            min=100, max=5_000_000, show_default="500,000", help="Examples to make; 7 kB each."
        ),
    ] = None,
    epochs: Annotated[
        float | None, typer.Option(min=0.1, show_default="10", help="Passes over them.")
    ] = None,
    holdout: Annotated[
        float | None,
        typer.Option(min=0, max=0.9, show_default="0.3", help="Share of groups kept for testing."),
    ] = None,
    device: Device = "auto",
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """The default model's net, on simulated folds and on pulsars injected into yours."""
    from psrvet.batch.outputs import check_output, spare_inputs
    from psrvet.formats.labels import read_labels
    from psrvet.models import save_model
    from psrvet.training.multiview import train

    if check_output(str(output)):
        spare_inputs(str(output), [labels])
    given: dict = {"examples": examples, "epochs": epochs, "holdout": holdout, "seed": seed}
    plan = train.Plan(**{name: value for name, value in given.items() if value is not None})
    labelled, files = read_labels(labels), unlabelled_files(unlabelled, more)
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    resuming = f", resuming from {checkpoint}" if checkpoint.exists() else ""
    say(f"training on {plan.examples:,} examples from {len(labelled):,} labelled folds{resuming}")
    model = train.train_multiview(
        labelled, plan, unlabelled=files, device=device, checkpoint=checkpoint, jobs=jobs
    )
    save_model(model, output)
    checkpoint.unlink(missing_ok=True)
    found = model.figures.get("held_out")
    if found is None:
        print(f"Wrote {output}. The held-out groups lack a class, so it has no figures.")
        return
    print(
        f"Wrote {output}. On {found['pulsars']:,} pulsars and {found['others']:,} others held out: "
        f"AUC {found['auc']:.3f}, recall {found['recall']:.3f} at FPR {found['fpr']:.3f}."
    )
