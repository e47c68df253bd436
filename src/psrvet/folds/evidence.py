"""The numbers that an astronomer weighs: S/N, width, persistence, bandwidth and DM against zero."""

import math
from collections.abc import Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from psrvet.candidate import PASS_SCORE, Candidate, FloatArray
from psrvet.folds.kernels.evidence import FAINTEST_DESCRIBED, NARROW, evidence_of_pulse
from psrvet.folds.kernels.pulse import Pulse
from psrvet.folds.tidy import tidied

SIGNIFICANT_SNR = 8.0

_CURVE_POINTS, _CURVE_HALF_SPAN_IN_WIDTHS = 65, 8
_INTERMITTENT = 0.5


def measure(candidates: Sequence[Candidate]) -> dict[str, np.ndarray]:
    """`evidence_of` each fold, as an array for each name."""
    return stacked(map(evidence_of, candidates))


def stacked(folds: Iterable[Mapping[str, Any]]) -> dict[str, np.ndarray]:
    """From each fold's values by name to an array for each name."""
    rows = list(folds)
    return {name: np.array([row[name] for row in rows]) for name in (rows[0] if rows else ())}


def evidence_of(fold: Candidate) -> dict[str, Any]:
    return evidence_of_pulse(Pulse(tidied([fold])[0], align=True))


def flag_unusual(
    evidence: Mapping[str, np.ndarray], score: FloatArray, novelty: FloatArray | None
) -> np.ndarray:
    """Significant folds that score low, or are dispersed and lie outside the training data."""
    unfamiliar = False if novelty is None else evidence["dispersed"] & (novelty.reshape(-1) > 1)
    return (evidence["patch_snr"] >= SIGNIFICANT_SNR) & ((score < PASS_SCORE) | unfamiliar)


def dm_curve(candidate: Candidate) -> tuple[FloatArray, FloatArray] | None:
    """S/N against DM around the fold's own; None without sub-bands or a DM."""
    pulse = Pulse(tidied([candidate])[0], align=True)
    if pulse.band is None or candidate.dm is None or pulse.sweep_per_dm < 1e-12:
        return None
    dm = min(max(candidate.dm, -1e9), 1e9)
    half_span = min(_CURVE_HALF_SPAN_IN_WIDTHS * pulse.duty, 2) / pulse.sweep_per_dm
    dms = np.linspace(max(dm - half_span, min(dm, 0)), dm + half_span, _CURVE_POINTS)
    snrs = np.array([pulse.snr_at(offset) for offset in (dms - dm) * pulse.sweep_per_dm])
    return dms, snrs * evidence_of_pulse(pulse)["snr"] / max(pulse.snr_at(0), 1e-3)


def describe(candidate: Candidate) -> list[str]:
    """The evidence in a few words, with nothing on what the fold is too faint to show."""
    found = SimpleNamespace(**evidence_of(candidate))
    snr, patch_snr = found.snr, found.patch_snr
    if patch_snr < FAINTEST_DESCRIBED:
        return [f"S/N {snr:.1f}: noise can do that"]
    if snr < SIGNIFICANT_SNR <= patch_snr and found.bandwidth < NARROW:
        words = [f"S/N {snr:.1f}, but {patch_snr:.0f} in part of the band"]
    else:
        words = [f"S/N {snr:.1f}: {'strong' if snr >= 12 else 'faint'}"]
    words += _track_words(candidate, found.duty)
    if snr >= SIGNIFICANT_SNR and math.isfinite(found.persistence):
        intermittent = "intermittent: " if found.persistence < _INTERMITTENT else ""
        words.append(f"{intermittent}seen for {found.persistence:.0%} of the time")
    if candidate.subbands is None or len(candidate.subbands) == 1:
        return [*words, "no sub-bands to test the DM"]
    if math.isfinite(found.bandwidth):
        words.append(f"fills {found.bandwidth:.0%} of the band")
    return [*words, _dm_words(candidate, found)]


def _dm_words(candidate: Candidate, found: SimpleNamespace) -> str:
    if candidate.dm is None:
        return "DM unknown"
    if found.dispersed and found.bandwidth < NARROW:
        return "too narrow to be sure of the DM"
    if found.dispersed:
        return f"dispersed: S/N {found.snr_dm0:.1f} at DM 0"
    if found.snr_dm0 > 1.1 * found.snr and found.snr >= FAINTEST_DESCRIBED:
        return f"not dispersed: S/N {found.snr_dm0:.1f} at DM 0"
    error = candidate.refinement and candidate.refinement.dm_err
    is_clear = found.snr >= SIGNIFICANT_SNR and found.bandwidth > 0.5
    if is_clear and error and candidate.dm > 5 * error:
        return f"dispersed: DM {candidate.dm:.1f} +/- {error:.2g}"
    return "DM cannot be told from 0"


def _track_words(candidate: Candidate, duty: float) -> list[str]:
    """What refinement took out, where that was enough to smear the pulse."""
    moved = candidate.refinement
    if moved is None:
        return []
    least = max(duty / 2, 0.03)
    if (bend := abs(moved.curve) + abs(moved.jerk)) > least:
        return [f"curved track, by {bend:.2f} turn: straightened"]
    if abs(moved.slope) > 2 * least:
        return [f"slanted track, by {abs(moved.slope):.2f} turn: straightened"]
    return []
