"""Lyon's eight features: four statistics of the profile, and the same four of the DM curve.

A recipe says which two vectors those are. Saved models depend on it, so a recipe never changes.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from psrvet.candidate import Candidate, FloatArray
from psrvet.errors import CandidateError, ModelError
from psrvet.folds.harmonics import harmonics_by_fft, merge_rows
from psrvet.folds.kernels.pulse import peaks_along
from psrvet.folds.kernels.spectra import unit_panel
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


def features(candidates: Iterable[Candidate], recipe: str = DEFAULT_RECIPE) -> FloatArray:
    """Candidate x feature, in the order of FEATURE_NAMES."""
    rows = [_features_of(fold, recipe) for fold in candidates]
    return np.array(rows).reshape(len(rows), len(FEATURE_NAMES))


def _features_of(fold: Candidate, recipe: str) -> list[float]:
    if recipe == DEFAULT_RECIPE:
        return statistics(_stretched(fold.profile), ddof=1) + statistics(dm_curve(fold), ddof=1)
    if recipe not in fold.recipe_vectors:
        raise CandidateError(
            f"the {recipe} recipe is defined on a file's raw contents; "
            f"give the file's path, or read it with recipe={recipe!r}"
        )
    profile, curve = fold.recipe_vectors[recipe]
    return statistics(profile, ddof=0) + statistics(curve, ddof=0)


def inputs_of(fold: Candidate, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The input of a feature model's graph."""
    recipe = settings.get("recipe")
    if recipe is None:
        raise ModelError(
            "this model was trained on a table of unknown recipe, so it scores only tables; "
            "train it again with --recipe to score folds"
        )
    if recipe not in RECIPES:
        raise ModelError(f"this model needs the feature recipe {recipe!r}; upgrade psrvet")
    values = features([fold], recipe)
    if settings.get("needs_curve") and lacks_curve(values).any():
        raise CandidateError(NO_CURVE)
    return {"features": values[0].astype(np.float32)}


def lacks_curve(values: FloatArray) -> np.ndarray:
    """Which rows of default-recipe features are of folds whose S/N cannot vary with DM."""
    return values[:, FEATURE_NAMES.index("dm_std")] == 0


def statistics(vector: FloatArray, ddof: int) -> list[float]:
    """Mean, standard deviation, skewness and excess kurtosis; 0 where undefined.

    The HTRU-1 paper's formulas have ddof 1 in the second and third, but not in the kurtosis.
    """
    count = len(vector)
    # Measuring from the first value keeps the scatter of a constant vector exactly zero.
    shifted = np.subtract(vector, vector[0], dtype=np.float64)
    mean = shifted.sum() / count
    shifted -= mean
    squares = shifted * shifted
    second, third, fourth = shifted @ shifted, squares @ shifted, squares @ squares
    if not second > 0:
        return [mean + vector[0], 0.0, 0.0, 0.0]
    std = (second / max(count - ddof, 1)) ** 0.5
    return [mean + vector[0], std, third / count / std**3, count * fourth / second**2 - 3]


def dm_curve(fold: Candidate) -> FloatArray:
    """Peak S/N from DM 0 to twice the fold's own; flat if that is unknowable.

    Every sub-band is first scaled to unit variance, since PHCX files keep no more than that.
    """
    panel = unit_panel(fold.profile[None] if fold.subbands is None else fold.subbands)
    count = max((min(panel.shape[1], _CURVE_BINS) - 1) // 2, 1)
    bands = harmonics_by_fft(merge_rows(panel, _CURVE_BANDS), count).view(np.complex64)
    variance = 2 * np.vecdot(bands, bands).real
    live = variance > _DEAD_BAND_POWER * variance.max()
    bands *= (live / np.sqrt(variance * np.count_nonzero(live) + ~live))[:, None]
    lags, sweep = _sweep(fold)
    # Equal trials would round differently, and a flat curve's skewness would be that of the error.
    sweeps = _CURVE_OFFSETS * sweep if sweep else np.zeros(1)
    peaks = np.asarray(peaks_along(bands.view(np.float32), lags, sweeps, _CURVE_BINS))
    return np.resize(2 * peaks, len(_CURVE_OFFSETS))


def _sweep(fold: Candidate) -> tuple[FloatArray, float]:
    """Each merged sub-band's share of the turns across the band at the DM, or at DM 1 if more."""
    freqs = np.ones(1) if fold.freqs is None else merge_rows(fold.freqs, _CURVE_BANDS)
    delays = dispersion_delay(0 if fold.dm is None else max(abs(fold.dm), 1), freqs)
    return (delays / (delays[0] or 1)).astype(np.float32), delays[0] / fold.period


def _stretched(profile: FloatArray) -> FloatArray:
    """From 0 to 255."""
    heights = np.subtract(profile, profile.min(), dtype=np.float64)
    return 255 * (heights / (heights.max() or 1))
