"""`psrvet train dcgan-svm`, and the other methods that learn from pictures of the two panels."""

from typing import Annotated

import typer

from psrvet.cli import training_options as shared
from psrvet.cli.options import Jobs, Overwrite, Seed, argument, choice, option
from psrvet.errors import UsageError
from psrvet.training.images import options
from psrvet.training.images.options import CPU_WIDTH, DEFAULT_STEPS, GAN_METHODS, PAPER_WIDTH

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
    output: shared.ModelOutput,
    more: shared.MorePaths = None,
    plots: Annotated[options.Plots, choice("Which plots to learn from.")] = "both",
    unlabelled: Unlabelled = None,
    gan_data: Annotated[
        options.GanData | None,
        choice(
            "The labelled plots that the GAN learns from.",
            show_default="balanced for dcgan-svm; pulsars for cgan-svm or as published",
        ),
    ] = None,
    generated: Annotated[int, option("N", "Add N generated pulsars.", min=0, max=200_000)] = 0,
    fpr: Annotated[
        float | None, option("RATE", "Put score 0.5 at this false-positive rate, such as 0.01.")
    ] = None,
    as_published: shared.AsPublished = False,
    width: Width = None,
    steps: Steps = DEFAULT_STEPS,
    device: shared.Device = "auto",
    random_state: Seed = 0,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    method = str(context.info_name)
    paths = shared.unlabelled_paths(unlabelled, more)
    if method not in GAN_METHODS and (unlabelled or gan_data):
        raise UsageError(f"--unlabelled and --gan-data are for {' and '.join(GAN_METHODS)}")
    has_gan = method in GAN_METHODS or generated
    if not has_gan and (width or (steps != DEFAULT_STEPS and method != "cnn")):
        raise UsageError(f"{method} has no GAN for --{'width' if width else 'steps'} to set")
    shared.check_model_output(output, overwrite, labels)

    from psrvet.training.images import model, reading, runtime

    folder = output.with_name(f"{output.name}.training") if has_gan or method == "cnn" else None
    run = shared.plan_of(runtime.Run, context, folder=folder)
    with shared.narrated():
        data = reading.load_plots(labels, [options.PLOT_SIZES[method]], paths, jobs, as_published)
        trained = model.train(method, data, run).to_model()
    if as_published:
        shared.write_model(trained, output, "test", "of the paper's random test part")
    else:
        shared.write_model(trained, output, "validation", "held out to choose its settings")


for _method, _summary in _SUMMARIES.items():
    app.command(_method, help=_summary)(train)
