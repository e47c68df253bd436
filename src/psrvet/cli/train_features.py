"""`psrvet train nn`, `svm`, `c50` and `ensemble`: the methods that learn from Lyon's features."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from psrvet.cli.features import Recipe
from psrvet.cli.options import Jobs, Overwrite, Seed, argument, choice, option, switch
from psrvet.cli.printing import say
from psrvet.cli.training_options import AsPublished, ModelOutput, check_model_output
from psrvet.errors import UsageError

if TYPE_CHECKING:
    from psrvet.tables.feature_tables import FeatureTable

app = typer.Typer()


class Sampling(StrEnum):
    NONE = "none"
    DOWN = "down"
    UP = "up"
    SMOTE = "smote"
    ROSE = "rose"


class Cut(StrEnum):
    F1 = "f1"
    RECALL = "recall"


class Rule(StrEnum):
    VOTING = "voting"
    STACKING = "stacking"


def _fraction(value: float) -> float:
    if not 0 < value < 1:
        raise typer.BadParameter("give a fraction between 0 and 1, such as 0.01 for 1%")
    return value


Labels = Annotated[
    str,
    argument("LABELS", "A feature table with labels, or a label file or sorted folder of folds."),
]
RecipeOption = Annotated[
    Recipe | None,
    choice("The recipe to compute from folds, or the one that a bare table was made with."),
]
FullGrid = Annotated[
    bool,
    switch(
        "--full-grid", "The paper's 6x6 grid and 10 folds repeated 5 times: 60 times as many fits."
    ),
]
MaxFpr = Annotated[
    float, option("RATE", "The cap on the false-positive rate.", "--fpr", callback=_fraction)
]
CutOption = Annotated[Cut, choice("Put score 0.5 where this is best, within --fpr.")]
TopFeatures = Annotated[int | None, option("N", "Use only the N best features.", min=1, max=8)]

_SUMMARIES = {
    "nn": "A neural net with one hidden layer, on Lyon's features.",
    "svm": "A class-weighted SVM on Lyon's features.",
    "c50": "Boosted C5.0 trees on Lyon's features.",
    "ensemble": "nn, svm and c50 together, by voting or stacking.",
}


def load_table(labels: str, recipe: Recipe | None, jobs: int | None) -> "FeatureTable":
    """The labelled features. Folds that cannot supply them are named on standard error."""
    from psrvet.training.tabular.data import load_features

    table, failures = load_features(labels, recipe.value if recipe else None, jobs)
    for failure in failures:
        say(f"left out {failure}")
    return table


def train(
    context: typer.Context,
    labels: Labels,
    output: ModelOutput,
    recipe: RecipeOption = None,
    sampling: Annotated[Sampling, choice("How to balance the classes.")] = Sampling.NONE,
    rule: Annotated[Rule | None, choice("For ensemble. Default: the better of the two.")] = None,
    full_grid: FullGrid = False,
    max_fpr: MaxFpr = 0.01,
    cut: CutOption = Cut.F1,
    top_features: TopFeatures = None,
    as_published: AsPublished = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    method = str(context.info_name)
    if rule and method != "ensemble":
        raise UsageError("--rule is for `psrvet train ensemble`")
    if as_published and (cut != Cut.F1 or max_fpr != 0.01):
        raise UsageError("--as-published keeps each learner's own threshold; drop --cut and --fpr")

    from psrvet.training.tabular.model import train as train_method
    from psrvet.training.tabular.protocol import Plan

    check_model_output(output, overwrite, labels)
    table = load_table(labels, recipe, jobs)
    plan = Plan(
        sampling.value, full_grid, max_fpr, cut.value, top_features, seed, jobs, as_published
    )
    trained = train_method(method, table, plan, rule.value if rule else None)
    trained.save(output)
    model = trained.description
    found = model.figures["cross_validation"]
    print(
        f"Wrote {output}. In the cross-validation that chose its settings, on "
        f"{found['tp'] + found['fn']:,} pulsars and {found['fp'] + found['tn']:,} others: "
        f"recall {found['recall']:.3f} at FPR {found['fpr']:.4f}, F1 {found['f1']:.3f}, "
        f"AUC {found['auc']:.3f}."
    )
    if as_published and sampling != Sampling.NONE:
        print("Those rows were resampled before they were split, as in the paper, which flatters.")
    if table.recipe is None:
        print("It scores only tables. To score folds too, name the table's recipe with --recipe.")


for _method, _summary in _SUMMARIES.items():
    app.command(_method, help=_summary)(train)
