"""`psrvet adapt`."""

import typer

from psrvet.cli.options import Jobs, ModelOption, Seed
from psrvet.cli.printing import say
from psrvet.cli.training_options import (
    FoldLabels,
    ModelOutput,
    MorePaths,
    Unlabelled,
    check_model_output,
    unlabelled_folds,
)

app = typer.Typer()


@app.command("adapt")
def adapt(
    labels: FoldLabels,
    output: ModelOutput,
    more: MorePaths = None,
    model: ModelOption = None,
    unlabelled: Unlabelled = None,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Teach a model your survey's RFI. An update that would lose pulsars is refused."""
    from psrvet.formats.labels import read_labels
    from psrvet.models import load_model, save_model
    from psrvet.training import adapt as adapting

    check_model_output(output, labels)
    labelled, files = read_labels(labels), unlabelled_folds(unlabelled, more)
    adapted = adapting.adapt(labelled, load_model(model), unlabelled=files, seed=seed, jobs=jobs)
    save_model(adapted, output)
    on_held_out = "held_out" in adapted.figures
    real, simulated = (
        adapted.figures["held_out" if on_held_out else "labels"],
        adapted.figures["simulated"],
    )
    say(
        f"wrote {output}: false alarms {real['false_alarms_before']} -> {real['false_alarms']} of "
        f"{real['others']} {'held-out' if on_held_out else 'trained-on'} labels, "
        f"{real['pulsars_kept']} of {real['pulsars']} pulsars kept; simulated recall "
        f"{simulated['recall_unadapted']:.1%} -> {simulated['recall']:.1%}"
    )
