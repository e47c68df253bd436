"""The numbers that an astronomer weighs: S/N, persistence, bandwidth and DM against zero."""

from collections.abc import Mapping, Sequence

import numpy as np

from psrvet.candidate import PASS_SCORE, Candidate, FloatArray
from psrvet.folds.harmonics import by_shape
from psrvet.folds.peaks import count_peaks
from psrvet.folds.pulse import Pulse, find_pulse
from psrvet.folds.strengths import strengths
from psrvet.folds.tidy import tidied

SIGNIFICANT_SNR = 8.0

_CURVE_HALF_SPAN_IN_WIDTHS = 8
# A search picks its noise to be strongest at the fold's DM, so below this that means nothing.
_FAINTEST_DESCRIBED = 7.5
_NARROW = 0.35
_INTERMITTENT = 0.5


def measure(candidates: Sequence[Candidate]) -> dict[str, np.ndarray]:
    """For each fold: `snr`, `patch_snr`, `duty`, `persistence`, `bandwidth`, `snr_dm0`, `sweep`
    and `dispersed`.

    `patch_snr` is that of the best part of the band. Duty cycle and sweep across the band are in
    turns. What a fold cannot tell is NaN.
    """
    return by_shape(
        lambda folds: pulse_evidence(folds, find_pulse(folds, align=True)), tidied(candidates)
    )


def pulse_evidence(candidates: Sequence[Candidate], pulse: Pulse) -> dict[str, np.ndarray]:
    unknown = np.full(len(candidates), np.nan, np.float32)
    in_time = strengths(pulse.time)
    snr = patch_snr = np.maximum(pulse.snr, in_time.snr * in_time.recurs)
    bandwidth = snr_dm0 = sweep = unknown
    # Without sub-bands, the search's DM is all there is to go by.
    dispersed = np.array([(fold.dm or 0) > 2 for fold in candidates])
    if (band := pulse.band) is not None:
        in_band = strengths(band)
        snr = np.maximum(snr, in_band.snr * in_time.recurs)
        bandwidth, patch_snr = in_band.coverage, np.maximum(snr, in_band.patch_snr)
        snr_dm0 = snr * band.share_at_dm0
        sweep = np.where(np.isfinite(band.dm), band.sweep.astype(np.float32), unknown)
        dispersed = (_lit_sweep(sweep, bandwidth) > pulse.duty) & (snr_dm0 < 0.9 * snr)
    return {
        "snr": snr,
        "patch_snr": patch_snr,
        "duty": pulse.duty,
        "peaks": np.array(
            list(map(count_peaks, pulse.time.profile, pulse.time.weights, pulse.time.spectra.noise))
        ),
        "persistence": in_time.coverage,
        "bandwidth": bandwidth,
        "snr_dm0": snr_dm0,
        "sweep": sweep,
        "dispersed": dispersed & (snr >= _FAINTEST_DESCRIBED),
    }


def _lit_sweep(sweep: FloatArray, bandwidth: FloatArray) -> FloatArray:
    """Only the part of the band that holds the signal can measure its DM."""
    return sweep * np.where(bandwidth < _NARROW, bandwidth, 1)


def flag_unusual(
    evidence: Mapping[str, np.ndarray], score: FloatArray, novelty: FloatArray | None
) -> np.ndarray:
    """Significant folds that score low, or are dispersed and lie outside the training data."""
    unfamiliar = False if novelty is None else evidence["dispersed"] & (novelty.reshape(-1) > 1)
    return (evidence["patch_snr"] >= SIGNIFICANT_SNR) & ((score < PASS_SCORE) | unfamiliar)


def dm_curve(candidate: Candidate, points: int = 65) -> tuple[FloatArray, FloatArray] | None:
    """S/N against DM around the fold's own; None without sub-bands or a DM."""
    pulse = find_pulse(folds := tidied([candidate]), align=True)
    band = pulse.band
    if band is None or candidate.dm is None or band.sweep_per_dm[0] < 1e-12:
        return None
    half_span = min(_CURVE_HALF_SPAN_IN_WIDTHS * float(pulse.duty[0]), 2) / band.sweep_per_dm[0]
    dm = band.dm[0]
    dms = np.linspace(max(dm - half_span, min(dm, 0)), dm + half_span, points)
    offsets = np.append(dms - dm, 0) * band.sweep_per_dm[0]
    snr = band.snr_of(band.profiles_at(offsets[None]))[0]
    return dms, snr[:-1] * pulse_evidence(folds, pulse)["snr"][0] / max(snr[-1], 1e-3)


def describe(candidate: Candidate) -> list[str]:
    """The evidence in a few words, with nothing on what the fold is too faint to show."""
    found = {name: values[0] for name, values in measure([candidate]).items()}
    snr, patch_snr = found["snr"], found["patch_snr"]
    if patch_snr < _FAINTEST_DESCRIBED:
        return [f"S/N {snr:.1f}: noise can do that"]
    if snr < SIGNIFICANT_SNR <= patch_snr and found["bandwidth"] < _NARROW:
        words = [f"S/N {snr:.1f}, but {patch_snr:.0f} in part of the band"]
    else:
        words = [f"S/N {snr:.1f}: {'strong' if snr >= 12 else 'faint'}"]
    words += _track_words(candidate, found["duty"])
    if snr >= SIGNIFICANT_SNR and np.isfinite(persistence := found["persistence"]):
        intermittent = "intermittent: " if persistence < _INTERMITTENT else ""
        words.append(f"{intermittent}seen for {persistence:.0%} of the time")
    if candidate.subbands is None or len(candidate.subbands) == 1:
        return [*words, "no sub-bands to test the DM"]
    if np.isfinite(found["bandwidth"]):
        words.append(f"fills {found['bandwidth']:.0%} of the band")
    if candidate.dm is None:
        return [*words, "DM unknown"]
    if found["dispersed"] and found["bandwidth"] < _NARROW:
        return [*words, "too narrow to be sure of the DM"]
    if found["dispersed"]:
        return [*words, f"dispersed: S/N {found['snr_dm0']:.1f} at DM 0"]
    if found["snr_dm0"] > 1.1 * snr and snr >= _FAINTEST_DESCRIBED:
        return [*words, f"not dispersed: S/N {found['snr_dm0']:.1f} at DM 0"]
    error = candidate.refinement and candidate.refinement.dm_err
    if error and candidate.dm > 5 * error and snr >= SIGNIFICANT_SNR and found["bandwidth"] > 0.5:
        return [*words, f"dispersed: DM {candidate.dm:.1f} +/- {error:.2g}"]
    return [*words, "DM cannot be told from 0"]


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
