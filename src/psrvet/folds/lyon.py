"""Lyon's eight features: four statistics of the profile, and the same four of the DM curve.

A recipe says which two vectors those are. Saved models depend on it, so a recipe never changes.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from psrvet.candidate import Candidate, FloatArray
from psrvet.errors import CandidateError, ModelError
from psrvet.folds.harmonics import by_shape, harmonic_count, merge_rows, phasors, power, unit_stack
from psrvet.physics.dispersion import dispersion_delay

DEFAULT_RECIPE = "default"
RECIPES = (DEFAULT_RECIPE, "htru2", "featurelab")
STATISTICS = ("mean", "std", "skewness", "kurtosis")
FEATURE_NAMES = tuple(f"{vector}_{name}" for vector in ("profile", "dm") for name in STATISTICS)
NO_CURVE = "has no sub-bands or no DM, and so no DM curve, which this model needs"

# Those of the coarsest survey format, so that a finer fold of the same signal gives the same curve.
_CURVE_BANDS = 16
_CURVE_BINS = 64
_CURVE_OFFSETS = np.linspace(-1, 1, 33)
_DEAD_BAND_POWER = 1e-12


def features(candidates: Sequence[Candidate], recipe: str = DEFAULT_RECIPE) -> FloatArray:
    """Candidate x feature, in the order of FEATURE_NAMES."""
    if not candidates:
        return np.empty((0, len(FEATURE_NAMES)))
    if recipe == DEFAULT_RECIPE:
        profiles = _by_length([fold.profile for fold in candidates], ddof=1, stretch=True)
        curves = by_shape(lambda folds: {"curve": dm_curves(folds)}, candidates)["curve"]
        return np.hstack([profiles, statistics(curves, ddof=1)])
    if any(recipe not in fold.recipe_vectors for fold in candidates):
        raise CandidateError(
            f"the {recipe} recipe is defined on a file's raw contents; "
            f"give the file's path, or read it with recipe={recipe!r}"
        )
    vectors = zip(*(fold.recipe_vectors[recipe] for fold in candidates), strict=True)
    return np.hstack([_by_length(column, ddof=0) for column in vectors])


def model_inputs(
    candidates: Sequence[Candidate], settings: Mapping[str, Any]
) -> dict[str, np.ndarray]:
    """The input of a feature model's graph."""
    recipe = settings.get("recipe")
    if recipe is None:
        raise ModelError(
            "this model was trained on a table of unknown recipe, so it scores only tables; "
            "train it again with --recipe to score folds"
        )
    if recipe not in RECIPES:
        raise ModelError(f"this model needs the feature recipe {recipe!r}; upgrade psrvet")
    values = features(candidates, recipe)
    if settings.get("needs_curve") and lacks_curve(values).any():
        raise CandidateError(NO_CURVE)
    return {"features": values.astype(np.float32)}


def lacks_curve(values: FloatArray) -> np.ndarray:
    """Which rows of default-recipe features are of folds whose S/N cannot vary with DM."""
    return values[:, FEATURE_NAMES.index("dm_std")] == 0


def statistics(vectors: FloatArray, ddof: int) -> FloatArray:
    """Mean, standard deviation, skewness and excess kurtosis of each row; 0 where undefined.

    The HTRU-1 paper's formulas have ddof 1 in the second and third, but not in the kurtosis.
    """
    count = vectors.shape[1]
    # Measuring from the first value keeps the scatter of a constant row exactly zero.
    shifted = np.subtract(vectors, vectors[:, :1], dtype=np.float64)
    mean = shifted.mean(axis=1)
    shifted -= mean[:, None]
    squares = shifted * shifted
    second = squares.mean(axis=1)
    third, fourth = np.vecdot(squares, shifted) / count, np.vecdot(squares, squares) / count
    std = np.sqrt(second * count / max(count - ddof, 1))
    varies = second > 0
    skewness = np.divide(third, std**3, out=np.zeros_like(std), where=varies)
    kurtosis = np.divide(fourth, second**2, out=np.full_like(std, 3), where=varies) - 3
    return np.stack([mean + vectors[:, 0], std, skewness, kurtosis], axis=1)


def dm_curves(candidates: Sequence[Candidate]) -> FloatArray:
    """Peak S/N of equally shaped folds from DM 0 to twice their own; flat if that is unknowable.

    Every sub-band is first scaled to unit variance, since PHCX files keep no more than that.
    """
    panels = [fold.profile[None] if fold.subbands is None else fold.subbands for fold in candidates]
    harmonics = harmonic_count(min(panels[0].shape[1], _CURVE_BINS))
    bands = np.fft.rfft(unit_stack(panels, _CURVE_BANDS))[..., 1 : harmonics + 1]
    variance = 2 * power(bands).sum(axis=-1, keepdims=True)
    live = variance > _DEAD_BAND_POWER * variance.max(axis=1, keepdims=True)
    total = variance * live.sum(axis=1, keepdims=True, dtype=np.float32)
    bands *= np.divide(1, np.sqrt(total), out=np.zeros_like(total), where=live)

    turns = np.stack([_sweep(fold) for fold in candidates])
    step = phasors(turns[:, None, :] * _CURVE_OFFSETS[:, None])
    ramp = step.copy()
    summed = np.zeros((*step.shape[:2], _CURVE_BINS // 2 + 1), np.complex64)
    for harmonic in range(harmonics):
        summed[..., harmonic + 1] = (ramp @ bands[..., harmonic, None])[..., 0]
        ramp *= step
    curves = np.fft.irfft(summed, _CURVE_BINS, norm="forward").max(axis=-1)
    flat = ~turns.any(axis=1)
    curves[flat] = curves[flat, :1]
    return curves


def _sweep(fold: Candidate) -> FloatArray:
    """Delay in turns of each merged sub-band at the fold's DM, or at DM 1 if that is more."""
    if fold.freqs is None:
        return np.zeros(1)
    freqs = merge_rows(fold.freqs[:, None], _CURVE_BANDS)[:, 0]
    return dispersion_delay(0 if fold.dm is None else max(abs(fold.dm), 1), freqs) / fold.period


def _by_length(vectors: Sequence[FloatArray], ddof: int, stretch: bool = False) -> FloatArray:
    rows_of_length = defaultdict(list)
    for row, vector in enumerate(vectors):
        rows_of_length[len(vector)].append(row)
    result = np.empty((len(vectors), len(STATISTICS)))
    for rows in rows_of_length.values():
        stack = np.array([vectors[row] for row in rows], dtype=np.float64)
        if stretch:
            stack -= stack.min(axis=1, keepdims=True)
            peaks = stack.max(axis=1, keepdims=True)
            stack = 255 * (stack / np.where(peaks > 0, peaks, 1))
        result[rows] = statistics(stack, ddof)
    return result
