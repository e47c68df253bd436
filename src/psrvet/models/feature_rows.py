"""Scoring rows of features that were computed earlier."""

import numpy as np

from psrvet.candidate import FloatArray
from psrvet.errors import ModelError
from psrvet.folds.lyon import FEATURE_NAMES, NO_CURVE, lacks_curve
from psrvet.models.model import Model

_ROWS_AT_ONCE = 2048


def score_features(
    model: Model, features: FloatArray, recipe: str | None = None
) -> tuple[FloatArray, dict[int, str]]:
    """Scores of the rows, and by row number the cause of each that is NaN.

    `recipe` is the table's, if known.
    """
    if model.inputs["kind"] != "features":
        raise ModelError(
            f"{model.name} scores folds, not feature tables; "
            "give --model one made by `psrvet train nn`, `svm`, `c50` or `ensemble`"
        )
    if recipe and model.recipe and recipe != model.recipe:
        raise ModelError(
            f"{model.name} needs the {model.recipe} recipe, but the table holds the {recipe} one; "
            f"run `psrvet features --recipe {model.recipe}`"
        )
    causes = {
        int(row): f"no finite value for {FEATURE_NAMES[column]}"
        for row, column in np.argwhere(~np.isfinite(features))[::-1]
    }
    if model.inputs.get("needs_curve"):
        causes |= dict.fromkeys(np.flatnonzero(lacks_curve(features)).tolist(), NO_CURVE)
    scores = np.full(len(features), np.nan)
    usable = np.delete(np.arange(len(features)), list(causes))
    for start in range(0, len(usable), _ROWS_AT_ONCE):
        rows = usable[start : start + _ROWS_AT_ONCE]
        scores[rows] = model.score_inputs({"features": features[rows].astype(np.float32)})
    return scores, causes
