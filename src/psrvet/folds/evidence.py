"""The numbers that an astronomer weighs: S/N, width, persistence, bandwidth and DM against zero."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from psrvet.candidate import PASS_SCORE, Candidate, FloatArray
from psrvet.folds.kernels.pulse import Pulse
from psrvet.folds.kernels.shape import count_peaks, fitted_duty
from psrvet.folds.kernels.spectra import Spectra
from psrvet.folds.kernels.strengths import Strengths, most_snr
from psrvet.folds.tidy import tidied
from psrvet.folds.tracks import Axis, delay_per_dm

FoldSpectra = tuple[Spectra, Spectra | None]

SIGNIFICANT_SNR = 8.0

_CURVE_HALF_SPAN_IN_WIDTHS = 8
# A search picks its noise to be strongest at the fold's DM, so below this that means nothing.
_FAINTEST_DESCRIBED = 7.5
_NARROW = 0.35
_INTERMITTENT = 0.5


class Evidence(NamedTuple):
    """What a fold cannot tell is NaN."""

    snr: float
    patch_snr: float
    """Of the best part of the band."""
    row_snr: float
    """`snr` before `most_snr` caps it. The net learnt from this one."""
    duty: float
    """The FWHM in turns of the Gaussian that fits best."""
    peaks: float
    """How many equal peaks the profile has."""
    persistence: float
    """The share of the time for which the pulse is seen, as `bandwidth` is of the band."""
    bandwidth: float
    snr_dm0: float
    sweep: float
    """Turns of dispersion delay across the band."""
    dispersed: bool


def measure(candidates: Sequence[Candidate]) -> dict[str, np.ndarray]:
    """Each field of `Evidence`, with a value for each fold."""
    return stacked(evidence_of(fold)._asdict() for fold in candidates)


def stacked(folds: Iterable[Mapping[str, Any]]) -> dict[str, np.ndarray]:
    """From each fold's values by name to an array for each name."""
    rows = list(folds)
    return {name: np.array([row[name] for row in rows]) for name in (rows[0] if rows else ())}


def spectra_of(fold: Candidate) -> FoldSpectra:
    """Of both panels. One sub-band counts as none."""
    if fold.subbands is None or len(fold.subbands) == 1:
        return Spectra(fold.subints), None
    return Spectra(fold.subints), Spectra(fold.subbands)


def find_pulse(
    fold: Candidate, spectra: FoldSpectra | None = None, *, align: bool = False
) -> Pulse:
    """`align` allows for panels at different phases."""
    pulse = Pulse(*(spectra or spectra_of(fold)), align)
    if pulse.band:
        sweep_per_dm = (delay_per_dm(fold) + 1e-30) / min(max(fold.period, 1e-9), 1e9)
        pulse.disperse(Axis.in_band(fold).merged().places + 0.5, sweep_per_dm, fold.dm)
    return pulse


def evidence_of(fold: Candidate, pulse: Pulse | None = None) -> Evidence:
    pulse = pulse or find_pulse(tidied([fold])[0], align=True)
    in_time = Strengths(pulse.time)
    in_band = pulse.band and Strengths(pulse.band)
    snr = row_snr = pulse.snr
    if in_time.recurs:
        row_snr = max(snr, in_time.snr, in_band.snr if in_band else 0)
        snr = max(snr, min(in_time.snr, most_snr(pulse.time)))
        if in_band:
            snr = max(snr, min(in_band.snr, most_snr(pulse.band)))
    patch_snr, bandwidth, snr_dm0, sweep = snr, math.nan, math.nan, math.nan
    # Without sub-bands, the search's DM is all there is to go by.
    dispersed = fold.dm is not None and fold.dm > 2
    if in_band:
        patch_snr, bandwidth = max(snr, in_band.patch_snr), in_band.coverage
        snr_dm0, sweep = snr * pulse.share_at_dm0, pulse.sweep
        # Only the part of the band that holds the signal can measure its DM.
        lit_sweep = sweep * bandwidth if bandwidth < _NARROW else sweep
        dispersed = lit_sweep > pulse.duty and snr_dm0 < 0.9 * snr
    return Evidence(
        snr=snr,
        patch_snr=patch_snr,
        row_snr=row_snr,
        duty=fitted_duty(pulse.best, pulse.duty),
        peaks=count_peaks(pulse.best),
        persistence=in_time.coverage,
        bandwidth=bandwidth,
        snr_dm0=snr_dm0,
        sweep=sweep,
        dispersed=dispersed and snr >= _FAINTEST_DESCRIBED,
    )


def flag_unusual(
    evidence: Mapping[str, np.ndarray], score: FloatArray, novelty: FloatArray | None
) -> np.ndarray:
    """Significant folds that score low, or are dispersed and lie outside the training data."""
    unfamiliar = False if novelty is None else evidence["dispersed"] & (novelty.reshape(-1) > 1)
    return (evidence["patch_snr"] >= SIGNIFICANT_SNR) & ((score < PASS_SCORE) | unfamiliar)


def dm_curve(candidate: Candidate, points: int = 65) -> tuple[FloatArray, FloatArray] | None:
    """S/N against DM around the fold's own; None without sub-bands or a DM."""
    pulse = find_pulse(tidied([candidate])[0], align=True)
    if pulse.band is None or candidate.dm is None or pulse.sweep_per_dm < 1e-12:
        return None
    dm = min(max(candidate.dm, -1e9), 1e9)
    half_span = min(_CURVE_HALF_SPAN_IN_WIDTHS * pulse.duty, 2) / pulse.sweep_per_dm
    dms = np.linspace(max(dm - half_span, min(dm, 0)), dm + half_span, points)
    snrs = np.array([pulse.snr_at(offset) for offset in (dms - dm) * pulse.sweep_per_dm])
    return dms, snrs * evidence_of(candidate, pulse).snr / max(pulse.snr_at(0), 1e-3)


def describe(candidate: Candidate) -> list[str]:
    """The evidence in a few words, with nothing on what the fold is too faint to show."""
    found = evidence_of(candidate)
    snr, patch_snr = found.snr, found.patch_snr
    if patch_snr < _FAINTEST_DESCRIBED:
        return [f"S/N {snr:.1f}: noise can do that"]
    if snr < SIGNIFICANT_SNR <= patch_snr and found.bandwidth < _NARROW:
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


def _dm_words(candidate: Candidate, found: Evidence) -> str:
    if candidate.dm is None:
        return "DM unknown"
    if found.dispersed and found.bandwidth < _NARROW:
        return "too narrow to be sure of the DM"
    if found.dispersed:
        return f"dispersed: S/N {found.snr_dm0:.1f} at DM 0"
    if found.snr_dm0 > 1.1 * found.snr and found.snr >= _FAINTEST_DESCRIBED:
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
