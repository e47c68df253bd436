"""`psrvet train`: one sub-command for each method."""

from enum import StrEnum
from typing import Annotated, Literal

import typer

from psrvet.cli import training_options as shared
from psrvet.cli.features import Recipe
from psrvet.cli.options import Jobs, Overwrite, Seed, argument, choice, finite, option, switch
from psrvet.cli.printing import say
from psrvet.errors import UsageError
from psrvet.training.images import options
from psrvet.training.images.options import CPU_WIDTH, DEFAULT_STEPS, GAN_METHODS, PAPER_WIDTH

app = typer.Typer(name="train", help="Train a model on your labels.", no_args_is_help=True)

ImageLabels = Annotated[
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

_HOLDOUT = "Share of groups kept for testing; 1 learns from simulations alone."
_ON_IMAGES = {
    "dcgan-svm": "A linear SVM on the pooled layers of a DCGAN's discriminator (Guo et al.).",
    "cgan-svm": "A linear SVM on the last layer of a conditional DCGAN (Guo et al.).",
    "cnn": "A small PICS-style convolutional net on the plots.",
    "rbf-svm": "An RBF SVM on 24 principal components of the plots.",
    "pca-svm": "A linear SVM on 24 principal components of the plots.",
}

Sampling = StrEnum("Sampling", "none down up smote rose")
Rule = Literal["voting", "stacking"]
FeatureLabels = Annotated[
    str,
    argument("LABELS", "A feature table with labels, or a label file or sorted folder of folds."),
]
RecipeOption = Annotated[
    Recipe | None,
    choice("The recipe to compute from folds, or the one that a bare table was made with."),
]
FullGrid = Annotated[
    bool, switch("--full-grid", "The paper's 6x6 grid and 5 x 10 folds: 60 times as many fits.")
]
MaxFpr = Annotated[float, option("RATE", "The cap on the false-positive rate.")]
Cut = Annotated[Literal["f1", "recall"], choice("Put score 0.5 where this is best, within --fpr.")]
TopFeatures = Annotated[int | None, option("N", "Use only the N best features.", min=1, max=8)]

_ON_FEATURES = {
    "nn": "A neural net with one hidden layer, on Lyon's features.",
    "svm": "A class-weighted SVM on Lyon's features.",
    "c50": "Boosted C5.0 trees on Lyon's features.",
    "ensemble": "nn, svm and c50 together, by voting or stacking.",
}


@app.command("multiview")
def multiview(
    labels: shared.FoldLabels,
    output: shared.ModelOutput,
    more: shared.MorePaths = None,
    unlabelled: shared.Unlabelled = None,
    examples: Annotated[
        int, option("N", "Folds to simulate; each takes about 6 kB.", min=100, max=5_000_000)
    ] = 400_000,
    epochs: Annotated[float, option("X", "Passes over them.", min=0.1, callback=finite)] = 6,
    holdout: Annotated[float, option("X", _HOLDOUT, min=0, max=1, callback=finite)] = 0.3,
    device: shared.Device = "auto",
    seed: Seed = 0,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    """The default model's net, on simulated folds and on pulsars injected into yours."""
    from psrvet.models import save_model
    from psrvet.tables.labels import read_labels
    from psrvet.training.multiview import train

    shared.check_model_output(output, overwrite, labels)
    labelled, files = read_labels(labels), shared.unlabelled_folds(unlabelled, more)
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    resuming = f", resuming from {checkpoint}" if checkpoint.exists() else ""
    say(f"training on {examples:,} simulated folds and {len(labelled):,} labelled folds{resuming}")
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
        shared.write_model(model, output, "held_out", "held out")
    else:
        save_model(model, output)
        cause = "Held-out groups lack a class" if holdout else "Nothing was held out"
        print(f"Wrote {output}. {cause}, so it has no figures.")
    checkpoint.unlink(missing_ok=True)


def on_images(
    context: typer.Context,
    labels: ImageLabels,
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

    from psrvet.training.images import data, methods, runtime

    folder = output.with_name(f"{output.name}.training") if has_gan or method == "cnn" else None
    run = shared.plan_of(runtime.Run, context, folder=folder)
    found = data.load_plots(labels, [options.PLOT_SIZES[method]], paths, jobs, as_published)
    trained = methods.train(method, found, run).to_model()
    if as_published:
        shared.write_model(trained, output, "test", "of the paper's random test part")
    else:
        shared.write_model(trained, output, "validation", "held out to choose its settings")


def on_features(
    context: typer.Context,
    labels: FeatureLabels,
    output: shared.ModelOutput,
    recipe: RecipeOption = None,
    sampling: Annotated[Sampling, choice("How to balance the classes.")] = Sampling.none,
    rule: Annotated[Rule | None, choice("For ensemble. Default: the better of the two.")] = None,
    full_grid: FullGrid = False,
    fpr: MaxFpr = 0.01,
    cut: Cut = "f1",
    top_features: TopFeatures = None,
    as_published: shared.AsPublished = False,
    random_state: Seed = 0,
    n_jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    method = str(context.info_name)
    if rule and method != "ensemble":
        raise UsageError("--rule is for `psrvet train ensemble`")
    if as_published and (cut != "f1" or fpr != 0.01):
        raise UsageError("--as-published keeps each learner's own threshold; drop --cut and --fpr")

    from psrvet.training.tabular import model, protocol

    plan = shared.plan_of(protocol.Plan, context, sampling=sampling.value)
    shared.check_model_output(output, overwrite, labels)
    table = model.load_features(labels, recipe, n_jobs)
    trained = model.train(rule or method, table, plan)
    where = "in the cross-validation that chose its settings"
    shared.write_model(trained.to_model(), output, "cross_validation", where)
    if as_published and sampling != Sampling.none:
        print("Those rows were resampled before they were split, as in the paper, which flatters.")
    if table.recipe is None:
        print("It scores only tables. To score folds too, name the table's recipe with --recipe.")


for _command, _summaries in ((on_images, _ON_IMAGES), (on_features, _ON_FEATURES)):
    for _method, _summary in _summaries.items():
        app.command(_method, help=_summary)(_command)
