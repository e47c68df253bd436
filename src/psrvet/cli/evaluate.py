from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from psrvet.cli.options import (
    AllowErrors,
    Jobs,
    ModelOption,
    Overwrite,
    Seed,
    argument,
    option,
    switch,
)
from psrvet.cli.printing import print_table, say
from psrvet.errors import UsageError

if TYPE_CHECKING:
    from psrvet.survey.evaluation import Scored


_MISTAKES_ON_A_SHEET = 36


def evaluate(
    labels: Annotated[
        Path,
        argument(
            "LABELS", "A label file, a folder with pulsars/ and nonpulsars/, or a feature table."
        ),
    ],
    model: ModelOption = None,
    as_json: Annotated[bool, switch("--json", "Print the figures as JSON.")] = False,
    curves: Annotated[
        Path | None, option("IMAGE", "Draw ROC, precision-recall and calibration curves.")
    ] = None,
    mistakes: Annotated[Path | None, option("IMAGE", "Draw a sheet of the worst mistakes.")] = None,
    allow_errors: AllowErrors = False,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
    seed: Seed = 0,
) -> None:
    """Measure a model on labelled candidates, beside ranking by S/N alone."""
    import json

    from psrvet.drawing.image_files import image_type, images_of
    from psrvet.models import load_model
    from psrvet.output import check_outputs
    from psrvet.survey import evaluation, evaluation_text

    for image in filter(None, (curves, mistakes)):
        image_type(image)
    images = images_of("evaluate")
    check_outputs((curves, images), (mistakes, images), inputs=[labels], overwrite=overwrite)
    judge = load_model(model)
    scored = evaluation.score_labelled(labels, judge, jobs=jobs)
    for name, cause in scored.errors.items():
        say(f"{name}: {cause}")
    result = evaluation.evaluate(scored, seed=seed)
    text = json.dumps(result, indent=2) if as_json else evaluation_text.describe(result)
    print_table(lambda file: print(text, file=file))
    if curves:
        from psrvet.drawing.charts import draw_curves

        if not (result["pulsars"] and result["others"]):
            raise UsageError(f"{labels}: curves need both pulsars and non-pulsars")
        draw_curves(scored.labelled.labels, scored.score, scored.snr, curves)
    if mistakes:
        _draw_mistakes(scored, mistakes, judge.refines)
    if scored.errors and not allow_errors:
        raise typer.Exit(1)


def _draw_mistakes(scored: "Scored", path: Path, refining: bool) -> None:
    from psrvet.drawing.layout import draw
    from psrvet.drawing.plot import save_page, sheet_page
    from psrvet.files.locations import load
    from psrvet.folds.refine import refine

    if scored.snr is None:
        raise UsageError("--mistakes draws folds, and a feature table holds none")
    rows = scored.worst_mistakes(_MISTAKES_ON_A_SHEET)
    if not len(rows):
        say(f"there is no mistake, so {path} is blank")
    tiles = []
    for row in rows:
        location = scored.labelled.paths[row]
        fold = refine([load(location)])[0] if refining else load(location)
        kind = "missed pulsar" if scored.labelled.labels[row] else "false alarm"
        numbers = f"score {scored.score[row]:.3f}, S/N {scored.snr[row]:.1f}"
        tiles.append((draw(fold, tile=True), f"{Path(location).name}\n{kind}: {numbers}"))
    save_page(sheet_page(tiles), path, "evaluate")
