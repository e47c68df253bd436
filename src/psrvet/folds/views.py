"""What the multi-view net sees. One function serves training and scoring, real and simulated.

Everything is in units of the fold's own noise, centred on the pulse and resampled to one size,
so neither the file format nor the array's shape reaches the net.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import asinh, isfinite, log
from typing import Any

import numpy as np

from psrvet.candidate import Candidate, FloatArray, Refinement
from psrvet.errors import ModelError
from psrvet.folds.evidence import Evidence, evidence_of, find_pulse, stacked
from psrvet.folds.kernels.measures import DM_NUMBERS, PANEL_NUMBERS, ROWS, EvenPanel
from psrvet.folds.kernels.pulse import Pulse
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
# Each row also has its pulse's S/N, after and before the rows were evened out.
_ROW_LENGTH = TURN_BINS + ZOOM_BINS + 2
_NUMBERS, _REFINEMENT_NUMBERS = 7 + 2 * PANEL_NUMBERS + DM_NUMBERS, 18


def shapes(settings: Mapping[str, Any] = SETTINGS) -> dict[str, tuple[int, ...]]:
    """Of one fold's views, in the order in which the net takes them."""
    if settings.get("revision") not in (1, 2):
        raise ModelError("the model was trained on views that this psrvet lacks; upgrade psrvet")
    return {
        "subints": (ROWS, _ROW_LENGTH),
        "subbands": (ROWS, _ROW_LENGTH),
        "profile": (PROFILE_BINS + ZOOM_BINS,),
        "numbers": (_NUMBERS + _REFINEMENT_NUMBERS * (settings["revision"] > 1),),
    }


def model_inputs(
    candidates: Sequence[Candidate], settings: Mapping[str, Any] = SETTINGS
) -> dict[str, np.ndarray]:
    """`inputs_of` each candidate, in arrays with a row for each."""
    return stacked(inputs_of(fold, settings) for fold in candidates)


def inputs_of(fold: Candidate, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The arrays of `shapes`, the `Evidence` and, with refinement, the refined fold as `folds`."""
    is_first = shapes(settings)["numbers"] == (_NUMBERS,)
    inputs: dict[str, Any] = {}
    spectra = None
    if settings.get("refine"):
        fold, spectra = refined(fold)
        inputs["folds"] = fold
    elif not is_first:
        (fold,) = tidied([fold])
    pulse = find_pulse(fold, spectra, align=not is_first)
    evidence = evidence_of(fold, pulse)
    time = EvenPanel(pulse.time)
    inputs["subints"] = time.picture(_basis(pulse.time.form, TURN_BINS, 2), TURN_BINS)
    inputs["profile"] = time.profile_picture(_basis(pulse.time.form, PROFILE_BINS), PROFILE_BINS)
    numbers = [asinh(pulse.snr), log(pulse.duty), log(min(max(fold.period, 1e-3), 10))]
    numbers += time.comb_numbers() + time.numbers()
    if pulse.band:
        band = EvenPanel(pulse.band)
        inputs["subbands"] = band.picture(_basis(pulse.band.form, TURN_BINS, 2), TURN_BINS)
        numbers += band.numbers() + band.dm_numbers(pulse)
    else:
        inputs["subbands"] = np.zeros_like(inputs["subints"])
        numbers += [0.0] * (PANEL_NUMBERS + DM_NUMBERS)
    if not is_first:
        numbers += _refinement_numbers(fold, pulse, evidence)
    inputs["numbers"] = np.array(numbers, np.float32)
    return inputs | evidence._asdict()


def _refinement_numbers(fold: Candidate, pulse: Pulse, evidence: Evidence) -> list[float]:
    """How far the fold was moved, and how unevenly the pulse shows."""
    moved = fold.refinement or Refinement()
    turns = [abs(moved.slope), abs(moved.curve), abs(moved.jerk), abs(moved.sweep)]
    widths = [term / pulse.duty for term in turns]
    # A panel that was straightened alone left its error in the other, as smearing.
    smearing = [0, 0] if moved.on_cube else [sum(widths[:3]), widths[3]]
    snrs = [evidence.row_snr, max(evidence.row_snr, evidence.patch_snr)]
    found = [asinh(size) for size in [10 * term for term in turns] + widths + smearing + snrs]
    # Without sub-bands, nothing else tells the net that the search found this near DM 0.
    found += [0, asinh(15)] if fold.dm is None else [1, asinh(min(max(fold.dm, 0), 30) / 2)]
    for share in (evidence.persistence, evidence.bandwidth):
        found += [1, log(share)] if isfinite(share) else [0, 0]
    return found


@lru_cache(maxsize=256)
def _basis(form: tuple[int, ...], turn_bins: int, spare: int = 0) -> FloatArray:
    """For the whole turn, a close-up scaled to the pulse's width, and spare columns."""
    close = close_up(form, ZOOM_BINS, _ZOOM_WIDTHS)
    return np.hstack([phase_basis(len(close) // 2, turn_bins, 1), close, 0 * close[:, :spare]])


def close_up(form: tuple[int, ...], bins: int, widths: int) -> FloatArray:
    """A `phase_basis` over this many widths of the pulse in a `Panel.form`, or the turn."""
    nbin, harmonics, trial = form
    return phase_basis(harmonics, bins, min(widths * resolved_duties(nbin).item(trial), 1))


@lru_cache(maxsize=1024)
def phase_basis(harmonics: int, bins: int, span: float) -> FloatArray:
    """From interleaved real and imaginary parts to bins of unit noise, with flux conserved."""
    orders = np.arange(1, harmonics + 1)[:, None]
    step = span / bins
    window = np.sinc(orders * step)
    angles = 2 * np.pi * orders * step * (np.arange(bins) - bins // 2)
    basis = np.stack([np.cos(angles), -np.sin(angles)], axis=1) * window[:, None]
    return (basis.reshape(-1, bins) * np.sqrt(2 / np.square(window).sum())).astype(np.float32)
