"""What the multi-view net sees. One function serves training and scoring, real and simulated.

Everything is in units of the fold's own noise, centred on the pulse and resampled to one size,
so neither the file format nor the array's shape reaches the net.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from psrvet.candidate import Candidate, Refinement
from psrvet.errors import ModelError
from psrvet.folds.evidence import stacked
from psrvet.folds.kernels.pulse import Pulse
from psrvet.folds.kernels.views import view_shapes, views_of
from psrvet.folds.refine import refined
from psrvet.folds.tidy import tidied

# Stored models name the revision that they were trained on. A released one never changes.
# The second tidies and aligns the panels, and tells how far refinement moved the fold.
SETTINGS = {"kind": "views", "revision": 2, "refine": True}


def shapes(settings: Mapping[str, Any] = SETTINGS) -> dict[str, tuple[int, ...]]:
    """Of one fold's views, in the order in which the net takes them."""
    return view_shapes(_is_second(settings))


def _is_second(settings: Mapping[str, Any]) -> bool:
    if settings.get("revision") not in (1, 2):
        raise ModelError("the model was trained on views that this psrvet lacks; upgrade psrvet")
    return settings["revision"] == 2


def model_inputs(
    candidates: Sequence[Candidate], settings: Mapping[str, Any] = SETTINGS
) -> dict[str, np.ndarray]:
    """`inputs_of` each candidate, in arrays with a row for each."""
    return stacked(inputs_of(fold, settings) for fold in candidates)


def inputs_of(fold: Candidate, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The arrays of `shapes`, the evidence and, with refinement, the refined fold as `folds`."""
    is_second, spectra, inputs = _is_second(settings), None, {}
    if settings.get("refine"):
        fold, spectra = refined(fold)
        inputs["folds"] = fold
    elif is_second:
        (fold,) = tidied([fold])
    refinement = (fold.refinement or Refinement()) if is_second else None
    return views_of(Pulse(fold, spectra, is_second), fold.period, refinement) | inputs
