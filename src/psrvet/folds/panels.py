"""What the image methods see: the time-phase and frequency-phase plots as square pictures.

They are centred on the pulse and in units of their noise, so a pulse of one S/N makes the same
stripe whatever the shape of the fold or the width of the pulse. Values run from -1 to 1, and 0
is a row's mean.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from psrvet.candidate import Candidate, FloatArray
from psrvet.errors import ModelError
from psrvet.folds.evidence import pulse_evidence
from psrvet.folds.harmonics import by_shape
from psrvet.folds.pulse import Panel, Pulse, find_pulse
from psrvet.folds.views import close_up_bases

# Stored models name the revision that they were trained on. A released one never changes.
REVISION = 1
SIZES = (48, 64)
PLOTS = {"subints": "time-phase", "subbands": "frequency-phase"}

# The share of fine structure that smoothing leaves.
_DETAIL = np.float32(0.2)
# A narrow pulse would be lost in one column, so a plot spans at most this many of its widths.
_MOST_WIDTHS = 18


def settings_for(size: int) -> dict[str, Any]:
    return {"kind": "panels", "revision": REVISION, "size": size}


def model_inputs(
    candidates: Sequence[Candidate], settings: Mapping[str, Any]
) -> dict[str, np.ndarray]:
    """`subints` and `subbands` (N, size, size), `has_subbands`, and the evidence."""
    size = settings.get("size")
    if settings.get("revision") != REVISION or size not in SIZES:
        raise ModelError("the model was trained on plots that this psrvet lacks; upgrade psrvet")

    def inputs(folds: list[Candidate]) -> dict[str, np.ndarray]:
        pulse = find_pulse(folds)
        return pulse_evidence(folds, pulse) | _plots(pulse, int(size))

    return by_shape(inputs, candidates)


def plots_of(candidates: Sequence[Candidate], size: int) -> dict[str, np.ndarray]:
    """`model_inputs` without the evidence, which training does not need."""
    return by_shape(lambda folds: _plots(find_pulse(folds), size), candidates)


def _plots(pulse: Pulse, size: int) -> dict[str, np.ndarray]:
    subints = _picture(pulse.time, size)
    return {
        "subints": subints,
        # A model of the frequency-phase plot alone then looks for the same stripe in the other.
        "subbands": subints if pulse.band is None else _picture(pulse.band, size),
        "has_subbands": np.full(len(subints), pulse.band is not None),
    }


def _picture(panel: Panel, size: int) -> FloatArray:
    spectra = panel.spectra
    count, shares = spectra.count, spectra.shares(size)
    basis = close_up_bases(spectra.nbin, spectra.rows.shape[-1], size, _MOST_WIDTHS)[panel.trial]
    # Smoothed to its own width, a broad faint pulse stands out as well as a narrow one.
    smoothing = _DETAIL + (1 - _DETAIL) * panel.template
    variance = (np.square(np.repeat(smoothing, 2, axis=1) * basis[..., 0]) / 2).sum(axis=1)[:, None]
    # Whitening keeps red noise and shared samples from passing for a broad pulse.
    gains = smoothing / np.maximum(spectra.noise, 1) * np.sqrt(count / (size * variance))
    rows = spectra.rows * (panel.centring * gains)[:, None]
    plots = shares @ (rows.view(np.float32) @ basis * np.float32(0.5))
    # Linear through the noise and logarithmic above it; 1 is 20 standard deviations.
    np.arcsinh(plots, out=plots)
    plots *= np.float32(1 / 3)
    return np.clip(plots, -1, 1, out=plots)
