"""`psrvet train nn`, `svm`, `c50` and `ensemble`: the methods that learn from Lyon's features."""

from enum import StrEnum
from typing import Annotated, Literal

import typer

from psrvet.cli import training_options as shared
from psrvet.cli.features import Recipe
from psrvet.cli.options import Jobs, Overwrite, Seed, argument, choice, option, switch
from psrvet.errors import UsageError

app = typer.Typer()

Sampling = StrEnum("Sampling", "none down up smote rose")
Rule = Literal["voting", "stacking"]
Labels = Annotated[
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

_SUMMARIES = {
    "nn": "A neural net with one hidden layer, on Lyon's features.",
    "svm": "A class-weighted SVM on Lyon's features.",
    "c50": "Boosted C5.0 trees on Lyon's features.",
    "ensemble": "nn, svm and c50 together, by voting or stacking.",
}


def train(
    context: typer.Context,
    labels: Labels,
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

    from psrvet.training.tabular import data, model, protocol

    plan = shared.plan_of(protocol.Plan, context, sampling=sampling.value)
    shared.check_model_output(output, overwrite, labels)
    with shared.narrated():
        table = data.load_features(labels, recipe, n_jobs)
    trained = model.train(rule or method, table, plan)
    where = "in the cross-validation that chose its settings"
    shared.write_model(trained.to_model(), output, "cross_validation", where)
    if as_published and sampling != Sampling.none:
        print("Those rows were resampled before they were split, as in the paper, which flatters.")
    if table.recipe is None:
        print("It scores only tables. To score folds too, name the table's recipe with --recipe.")


for _method, _summary in _SUMMARIES.items():
    app.command(_method, help=_summary)(train)
