"""`psrvet train multiview`."""

from typing import Annotated

import typer

from psrvet.cli.options import Jobs, Overwrite, Seed, finite, option
from psrvet.cli.printing import say
from psrvet.cli.training_options import (
    Device,
    FoldLabels,
    ModelOutput,
    MorePaths,
    Unlabelled,
    check_model_output,
    narrated,
    unlabelled_folds,
    write_model,
)

app = typer.Typer()

_HOLDOUT = "Share of groups kept for testing; 1 learns from simulations alone."


@app.command("multiview")
def train_multiview(
    labels: FoldLabels,
    output: ModelOutput,
    more: MorePaths = None,
    unlabelled: Unlabelled = None,
    examples: Annotated[
        int, option("N", "Folds to simulate; each takes about 6 kB.", min=100, max=5_000_000)
    ] = 400_000,
    epochs: Annotated[float, option("X", "Passes over them.", min=0.1, callback=finite)] = 10,
    holdout: Annotated[float, option("X", _HOLDOUT, min=0, max=1, callback=finite)] = 0.3,
    device: Device = "auto",
    seed: Seed = 0,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    """The default model's net, on simulated folds and on pulsars injected into yours."""
    from psrvet.models import save_model
    from psrvet.tables.labels import read_labels
    from psrvet.training.multiview import train

    check_model_output(output, overwrite, labels)
    labelled, files = read_labels(labels), unlabelled_folds(unlabelled, more)
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    resuming = f", resuming from {checkpoint}" if checkpoint.exists() else ""
    say(f"training on {examples:,} simulated folds and {len(labelled):,} labelled folds{resuming}")
    with narrated():
        model = train.train_multiview(
            labelled,
            examples=examples,
            epochs=epochs,
            holdout=holdout,
            seed=seed,
            unlabelled=files,
            device=device,
            checkpoint=checkpoint,
            jobs=jobs,
        )
    if model.figures:
        write_model(model, output, "held_out", "held out")
    else:
        save_model(model, output)
        cause = "Held-out groups lack a class" if holdout else "Nothing was held out"
        print(f"Wrote {output}. {cause}, so it has no figures.")
    checkpoint.unlink(missing_ok=True)
