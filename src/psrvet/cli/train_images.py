"""`psrvet train dcgan-svm`, and the other methods that learn from pictures of the two panels."""

from typing import Annotated

import typer

from psrvet.cli.options import Jobs, Overwrite, Seed, argument, choice, option
from psrvet.cli.training_options import (
    AsPublished,
    Device,
    ModelOutput,
    MorePaths,
    check_model_output,
    narrated,
    unlabelled_paths,
)
from psrvet.errors import UsageError
from psrvet.training.images.options import (
    CPU_WIDTH,
    DEFAULT_STEPS,
    GAN_METHODS,
    PAPER_WIDTH,
    PLOT_SIZES,
    GanData,
    Plan,
    Plots,
)

app = typer.Typer()

Labels = Annotated[
    str,
    argument(
        "LABELS",
        "A label file or sorted folder of folds, whole plots or panel images; an .npz stack.",
    ),
]
Width = Annotated[
    int | None,
    option(
        "N",
        "Channels in the first layer of a GAN's discriminator.",
        min=1,
        max=4 * PAPER_WIDTH,
        show_default=f"{PAPER_WIDTH}, the paper's, on a GPU or as published; else {CPU_WIDTH}",
    ),
]
Unlabelled = Annotated[
    list[str] | None, option("PATH...", "Unlabelled folds, plots or images for the GAN.")
]
Steps = Annotated[int, option("N", "Training steps of each GAN or CNN.", min=1)]

_SUMMARIES = {
    "dcgan-svm": "A linear SVM on the pooled layers of a DCGAN's discriminator (Guo et al.).",
    "cgan-svm": "A linear SVM on the last layer of a conditional DCGAN (Guo et al.).",
    "cnn": "A small PICS-style convolutional net on the plots.",
    "rbf-svm": "An RBF SVM on 24 principal components of the plots.",
    "pca-svm": "A linear SVM on 24 principal components of the plots.",
}


def train(
    context: typer.Context,
    labels: Labels,
    output: ModelOutput,
    more: MorePaths = None,
    plots: Annotated[Plots, choice("Which plots to learn from.")] = Plots.BOTH,
    unlabelled: Unlabelled = None,
    gan_data: Annotated[
        GanData | None,
        choice(
            "The labelled plots that the GAN learns from.",
            show_default="balanced for dcgan-svm; pulsars for cgan-svm or as published",
        ),
    ] = None,
    generated: Annotated[int, option("N", "Add N generated pulsars.", min=0, max=200_000)] = 0,
    fpr: Annotated[
        float | None, option("RATE", "Put score 0.5 at this false-positive rate, such as 0.01.")
    ] = None,
    as_published: AsPublished = False,
    width: Width = None,
    steps: Steps = DEFAULT_STEPS,
    device: Device = "auto",
    seed: Seed = 0,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    method = str(context.info_name)
    paths = unlabelled_paths(unlabelled, more)
    if method not in GAN_METHODS and (unlabelled or gan_data):
        raise UsageError(f"--unlabelled and --gan-data are for {' and '.join(GAN_METHODS)}")
    has_gan = method in GAN_METHODS or generated
    if not has_gan and (width or (steps != DEFAULT_STEPS and method != "cnn")):
        raise UsageError(f"{method} has no GAN for --{'width' if width else 'steps'} to set")
    if fpr is not None and not 0 <= fpr < 1:
        raise UsageError(f"--fpr must be a fraction below 1, such as 0.01 for 1%, not {fpr:g}")
    check_model_output(output, overwrite, labels)

    from psrvet.training.checkpoint import choose_device
    from psrvet.training.images.data import load_plots
    from psrvet.training.images.model import train as train_method
    from psrvet.training.images.runtime import Runtime

    folder = output.with_name(f"{output.name}.training") if has_gan or method == "cnn" else None
    runtime = Runtime(choose_device(device), folder)
    with narrated():
        data = load_plots(labels, [PLOT_SIZES[method]], paths, jobs, plain=as_published)
        trained = train_method(
            method, data, Plan(width, steps, seed, as_published), runtime,
            plots=plots, gan_data=gan_data, generated=generated, fpr=fpr,
        )  # fmt: skip
    trained.save(output)
    figures = trained.description.figures["test" if as_published else "validation"]
    part = "of the paper's random test part" if as_published else "held out to choose its settings"
    print(
        f"Wrote {output}. On the {figures['tp'] + figures['fn']} pulsars and "
        f"{figures['fp'] + figures['tn']} others {part}: "
        f"AUC {figures['auc']:.3f}, recall {figures['recall']:.3f} at FPR {figures['fpr']:.3f}."
    )


for _method, _summary in _SUMMARIES.items():
    app.command(_method, help=_summary)(train)
