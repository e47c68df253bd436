"""What the multi-view net sees. One function serves training and scoring, real and simulated.

Everything is in units of the fold's own noise, centred on the pulse and resampled to one size,
so neither the file format nor the array's shape reaches the net.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from psrvet.candidate import Candidate, FloatArray
from psrvet.errors import ModelError
from psrvet.folds import measures
from psrvet.folds.evidence import evidence_of, stacked
from psrvet.folds.kernels.pulse import compress
from psrvet.folds.measures import NUMBERS, REFINEMENT_NUMBERS, ROWS, EvenPanel
from psrvet.folds.pulse import Panel, find_pulse
from psrvet.folds.refine import refined
from psrvet.folds.snr import resolved_duties
from psrvet.folds.tidy import tidied

# Stored models name the revision that they were trained on. A released one never changes.
# The second tidies and aligns the panels, and tells how far refinement moved the fold.
SETTINGS = {"kind": "views", "revision": 2, "refine": True}

TURN_BINS = 32
ZOOM_BINS = 16
PROFILE_BINS = 64
_ZOOM_WIDTHS = 6
_SATURATION = 12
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
    is_first = shapes(settings)["numbers"] == (NUMBERS,)
    inputs: dict[str, Any] = {}
    spectra = None
    if settings.get("refine"):
        fold, spectra = refined(fold)
        inputs["folds"] = fold
    elif not is_first:
        (fold,) = tidied([fold])
    pulse = find_pulse(fold, spectra, align=not is_first)
    evidence = evidence_of(fold, pulse)
    time, band = EvenPanel(pulse.time), pulse.band and EvenPanel(pulse.band)
    numbers = measures.numbers(fold, pulse, time, band)
    if not is_first:
        numbers += measures.refinement_numbers(fold, pulse, evidence)
    inputs.update(evidence._asdict())
    inputs["subints"] = _panel_view(time)
    inputs["subbands"] = _panel_view(band) if band else np.zeros_like(inputs["subints"])
    inputs["profile"] = _picture(pulse.time, pulse.time.profile[None], PROFILE_BINS)[0]
    inputs["numbers"] = np.array(numbers, np.float32)
    return inputs


def _panel_view(even: EvenPanel) -> FloatArray:
    return _picture(even.panel, even.rows, TURN_BINS, even.snrs[:, None], even.raw_snrs[:, None])


def _picture(panel: Panel, rows: np.ndarray, turn_bins: int, *columns: FloatArray) -> FloatArray:
    """Each row as the whole turn, and as a whitened close-up scaled to the pulse's width."""
    whole, close = _bases(panel.spectra.nbin, rows.shape[1], turn_bins)
    whitened = rows * (1 / np.maximum(panel.spectra.noise, 1))
    parts = rows.view(np.float32) @ whole, whitened.view(np.float32) @ close[panel.trial]
    image = np.concatenate(parts + columns, axis=1)
    compress(image, _SATURATION)
    return image


@lru_cache(maxsize=64)
def _bases(nbin: int, harmonics: int, turn_bins: int) -> tuple[FloatArray, FloatArray]:
    close = close_up_bases(nbin, harmonics, ZOOM_BINS, _ZOOM_WIDTHS)
    return phase_basis(harmonics, turn_bins, 1), close


@lru_cache(maxsize=64)
def close_up_bases(nbin: int, harmonics: int, bins: int, widths: int) -> FloatArray:
    """For each trial width of the pulse, a `phase_basis` over that many widths, or the turn."""
    spans = np.minimum(widths * resolved_duties(nbin), 1)
    return np.stack([phase_basis(harmonics, bins, float(span)) for span in spans])


def phase_basis(harmonics: int, bins: int, span: float) -> FloatArray:
    """From interleaved real and imaginary parts to bins of unit noise, with flux conserved."""
    orders = np.arange(1, harmonics + 1)[:, None]
    step = span / bins
    window = np.sinc(orders * step)
    angles = 2 * np.pi * orders * step * (np.arange(bins) - bins // 2)
    basis = np.stack([np.cos(angles), -np.sin(angles)], axis=1) * window[:, None]
    return (basis.reshape(-1, bins) * np.sqrt(2 / np.square(window).sum())).astype(np.float32)
