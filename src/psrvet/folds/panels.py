"""What the image methods see: the time-phase and frequency-phase plots as square pictures.

They are centred on the pulse and in units of their noise, so a pulse of one S/N makes the same
stripe whatever the shape of the fold or the width of the pulse. Values run from -1 to 1, and 0
is a row's mean. The `plain` ones of Guo et al. are only resized and stretched over that range.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from psrvet.candidate import Candidate, FloatArray
from psrvet.errors import ModelError
from psrvet.folds.evidence import stacked
from psrvet.folds.kernels.evidence import evidence_of_pulse
from psrvet.folds.kernels.pulse import Panel, Pulse
from psrvet.folds.kernels.spectra import unit_panel
from psrvet.folds.kernels.views import smoothed_plot

# Stored models name the revision that they were trained on. A released one never changes.
REVISION = 1
PLAIN_REVISION = "plain-1"
SIZES = (48, 64)
PLOTS = {"subints": "time-phase", "subbands": "frequency-phase"}

# The share of fine structure that smoothing leaves.
_DETAIL = 0.2
# A narrow pulse would be lost in one column, so a plot spans at most this many of its widths.
_MOST_WIDTHS = 18


def settings_for(size: int, plain: bool = False) -> dict[str, Any]:
    return {"kind": "panels", "revision": PLAIN_REVISION if plain else REVISION, "size": size}


def inputs_of(fold: Candidate, settings: Mapping[str, Any]) -> dict[str, Any]:
    """`subints` and `subbands` (size, size), `has_subbands` and, unless plain, the evidence."""
    size, revision = settings.get("size"), settings.get("revision")
    if revision not in (REVISION, PLAIN_REVISION) or size not in SIZES:
        raise ModelError("the model was trained on plots that this psrvet lacks; upgrade psrvet")
    if revision == PLAIN_REVISION:
        plots = [_resized(p, int(size)) for p in (fold.subints, fold.subbands) if p is not None]
        evidence = {}
    else:
        pulse = Pulse(fold)
        plots = [_picture(p, int(size)) for p in (pulse.time, pulse.band) if p is not None]
        evidence = evidence_of_pulse(pulse)
    # A model of the frequency-phase plot alone then looks for the same stripe in the other.
    return evidence | {"subints": plots[0], "subbands": plots[-1], "has_subbands": len(plots) == 2}


def plots_of(folds: Sequence[Candidate], size: int, plain: bool = False) -> dict[str, np.ndarray]:
    """`inputs_of` each fold without the evidence, which training does not need."""
    inputs = stacked(inputs_of(fold, settings_for(size, plain)) for fold in folds)
    return {name: inputs[name] for name in inputs if name in (*PLOTS, "has_subbands")}


def _resized(panel: FloatArray, size: int) -> FloatArray:
    from PIL import Image

    # As in any diagnostic plot, each row's level is taken off.
    rows = unit_panel(panel)
    picture = Image.fromarray(rows - rows.mean(axis=1, keepdims=True))
    plot = np.asarray(picture.resize((size, size), Image.Resampling.BILINEAR))
    return 2 * ((plot - plot.min()) / (np.ptp(plot) or np.float32(1))) - 1


def _picture(panel: Panel, size: int) -> FloatArray:
    sigmas = smoothed_plot(panel, size, _MOST_WIDTHS, _DETAIL)
    # Linear through the noise and logarithmic above it; 1 is 20 standard deviations.
    return np.clip(np.arcsinh(sigmas / 2) / 3, -1, 1)
