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
from psrvet.folds.kernels.evidence import evidence_of_pulse
from psrvet.folds.kernels.pulse import Pulse
from psrvet.folds.kernels.views import (
    NUMBERS,
    PROFILE_BINS,
    REFINEMENT_NUMBERS,
    ROWS,
    TURN_BINS,
    ZOOM_BINS,
    EvenPanel,
    Numbers,
)
from psrvet.folds.refine import refined
from psrvet.folds.tidy import tidied

# Stored models name the revision that they were trained on. A released one never changes.
# The second tidies and aligns the panels, and tells how far refinement moved the fold.
SETTINGS = {"kind": "views", "revision": 2, "refine": True}

# Each row also has its pulse's S/N, after and before the rows were evened out.
_ROW_LENGTH = TURN_BINS + ZOOM_BINS + 2


def shapes(settings: Mapping[str, Any] = SETTINGS) -> dict[str, tuple[int, ...]]:
    """Of one fold's views, in the order in which the net takes them."""
    if settings.get("revision") not in (1, 2):
        raise ModelError("the model was trained on views that this psrvet lacks; upgrade psrvet")
    return {
        "subints": (ROWS, _ROW_LENGTH),
        "subbands": (ROWS, _ROW_LENGTH),
        "profile": (PROFILE_BINS + ZOOM_BINS,),
        "numbers": (NUMBERS + REFINEMENT_NUMBERS * (settings["revision"] > 1),),
    }


def model_inputs(
    candidates: Sequence[Candidate], settings: Mapping[str, Any] = SETTINGS
) -> dict[str, np.ndarray]:
    """`inputs_of` each candidate, in arrays with a row for each."""
    return stacked(inputs_of(fold, settings) for fold in candidates)


def inputs_of(fold: Candidate, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The arrays of `shapes`, the `Evidence` and, with refinement, the refined fold as `folds`."""
    inputs: dict[str, Any] = {
        name: np.zeros(shape, np.float32) for name, shape in shapes(settings).items()
    }
    is_second, spectra = settings["revision"] > 1, None
    if settings.get("refine"):
        fold, spectra = refined(fold)
        inputs["folds"] = fold
    elif is_second:
        (fold,) = tidied([fold])
    pulse = Pulse(fold, spectra, is_second)
    evidence = evidence_of_pulse(pulse)
    time, band = EvenPanel(pulse.time, ROWS), pulse.band and EvenPanel(pulse.band, ROWS)
    time.draw_rows(inputs["subints"])
    time.draw_profile(inputs["profile"][None])
    if band:
        band.draw_rows(inputs["subbands"])
    numbers = Numbers(inputs["numbers"])
    numbers.add_pulse(pulse, time, band, fold.period)
    if is_second:
        numbers.add_refinement(pulse, fold.refinement or Refinement(), evidence)
    return inputs | evidence
