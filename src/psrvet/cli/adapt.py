"""`psrvet adapt`."""

from collections.abc import Iterator, Mapping
from typing import Any

from psrvet.cli.options import Jobs, ModelOption, Overwrite, Seed
from psrvet.cli.printing import say
from psrvet.cli.training_options import (
    FoldLabels,
    ModelOutput,
    MorePaths,
    Unlabelled,
    check_model_output,
    unlabelled_folds,
)


def adapt(
    labels: FoldLabels,
    output: ModelOutput,
    more: MorePaths = None,
    model: ModelOption = None,
    unlabelled: Unlabelled = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    """Teach a model your survey's RFI. An update that would lose pulsars is refused."""
    from psrvet.models import load_model, save_model
    from psrvet.tables.labels import read_labels
    from psrvet.training import adapt as adapting

    check_model_output(output, overwrite, labels)
    labelled, files = read_labels(labels), unlabelled_folds(unlabelled, more)
    adapted = adapting.adapt(labelled, load_model(model), unlabelled=files, seed=seed, jobs=jobs)
    save_model(adapted, output)
    say(f"wrote {output}: {'; '.join(findings(adapted.figures))}")


def findings(figures: Mapping[str, Any]) -> Iterator[str]:
    labels, simulated = figures["labels"], figures["simulated"]
    for name, where in (("labels", "labels"), ("held_out", "held-out labels")):
        if (found := figures.get(name)) and found["others"]:
            change = f"{found['false_alarms_before']} -> {found['false_alarms']}"
            yield f"false alarms {change} of {found['others']} {where}"
    if labels["pulsars"]:
        yield f"{labels['pulsars_kept']} of {labels['pulsars']} labelled pulsars kept"
    yield f"simulated recall {simulated['recall_unadapted']:.1%} -> {simulated['recall']:.1%}"
    if not labels["false_alarms_before"]:
        yield "the old model passed none of your RFI or noise, so expect little gain"
