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
from psrvet.folds.evidence import pulse_evidence
from psrvet.folds.harmonics import by_shape, phasors, power
from psrvet.folds.pulse import ROWS, Band, Panel, Pulse, find_pulse
from psrvet.folds.snr import TRIAL_DUTIES, resolved_duties

# Stored models name the revision that they were trained on. A released one never changes.
SETTINGS = {"kind": "views", "revision": 1}

TURN_BINS = 32
ZOOM_BINS = 16
PROFILE_BINS = 64
_ZOOM_WIDTHS = 6
_LISTED_HARMONICS = 12
_DM_TRIALS_IN_WIDTHS = np.array([-3, -1.2, 0, 1.2, 3], np.float32)

_PANEL_NUMBERS = len(TRIAL_DUTIES) + 2 * _LISTED_HARMONICS + 6
_BAND_NUMBERS = _PANEL_NUMBERS + len(_DM_TRIALS_IN_WIDTHS) + 12
SHAPES = {
    "subints": (ROWS, TURN_BINS + ZOOM_BINS),
    "subbands": (ROWS, TURN_BINS + ZOOM_BINS),
    "profile": (PROFILE_BINS + ZOOM_BINS,),
    "numbers": (3 + _PANEL_NUMBERS + _BAND_NUMBERS,),
}


def model_inputs(
    candidates: Sequence[Candidate], settings: Mapping[str, Any] = SETTINGS
) -> dict[str, np.ndarray]:
    """The arrays of SHAPES, and the evidence, with one row for each candidate."""
    if settings.get("revision") != SETTINGS["revision"]:
        raise ModelError("the model was trained on views that this psrvet lacks; upgrade psrvet")
    return by_shape(_views, candidates)


def _views(candidates: list[Candidate]) -> dict[str, np.ndarray]:
    pulse = find_pulse(candidates)
    evidence = pulse_evidence(candidates, pulse)
    periods = np.clip([fold.period for fold in candidates], 1e-3, 10)
    numbers = [np.arcsinh(pulse.snr), np.log(pulse.duty), np.log(periods)]
    numbers += _panel_numbers(pulse.time, pulse.time_snr)
    subints = _image(pulse.time, pulse.time.rows, TURN_BINS)
    if pulse.band is None or pulse.band_snr is None:
        subbands = np.zeros_like(subints)
        numbers.append(np.zeros((len(candidates), _BAND_NUMBERS)))
    else:
        subbands = _image(pulse.band, pulse.band.rows, TURN_BINS)
        numbers += _panel_numbers(pulse.band, pulse.band_snr)
        numbers += _dm_numbers(pulse, pulse.band, evidence["snr_dm0"])
    return evidence | {
        "subints": subints,
        "subbands": subbands,
        "profile": _image(pulse.time, pulse.time.profile[:, None], PROFILE_BINS)[:, 0],
        "numbers": np.column_stack(numbers).astype(np.float32),
    }


def _image(panel: Panel, rows: np.ndarray, turn_bins: int) -> FloatArray:
    """Each row as the whole turn, then as a whitened close-up scaled to the pulse's width."""
    spectra = panel.spectra
    whole, close = _bases(spectra.nbin, rows.shape[-1], turn_bins)
    whitening = np.repeat(1 / np.maximum(spectra.noise, 1), 2, axis=1)[..., None]
    parts = rows.view(np.float32)
    image = np.concatenate([parts @ whole, parts @ (close[panel.trial] * whitening)], axis=-1)
    return np.arcsinh(image * np.float32(0.5))


@lru_cache(maxsize=64)
def _bases(nbin: int, harmonics: int, turn_bins: int) -> tuple[FloatArray, FloatArray]:
    spans = np.minimum(_ZOOM_WIDTHS * resolved_duties(nbin), 1)
    close = np.stack([phase_basis(harmonics, ZOOM_BINS, float(span)) for span in spans])
    return phase_basis(harmonics, turn_bins, 1), close


def phase_basis(harmonics: int, bins: int, span: float) -> FloatArray:
    """From interleaved real and imaginary parts to bins of unit noise, with flux conserved."""
    numbers = np.arange(1, harmonics + 1)[:, None]
    step = span / bins
    window = np.sinc(numbers * step)
    angles = 2 * np.pi * numbers * step * (np.arange(bins) - bins // 2)
    basis = np.stack([np.cos(angles), -np.sin(angles)], axis=1) * window[:, None]
    return (basis.reshape(-1, bins) * np.sqrt(2 / np.square(window).sum())).astype(np.float32)


def _panel_numbers(panel: Panel, snr_by_duty: FloatArray) -> list[FloatArray]:
    spectra = panel.spectra
    low = slice(_LISTED_HARMONICS)
    strength = np.abs(panel.profile) / spectra.noise
    listed = np.zeros((2, len(strength), _LISTED_HARMONICS), np.float32)
    listed[0, :, : strength.shape[1]] = np.arcsinh(strength[:, low])
    listed[1, :, : strength.shape[1]] = np.log(spectra.noise[:, low])

    template = panel.template
    white_snr = (panel.profile.real * template).sum(-1) * np.sqrt(2 / np.square(template).sum(-1))
    excess_power = (np.square(strength) - 1).sum(axis=-1) / strength.shape[1] ** 0.5

    # Drifting interference leaves neighbouring rows alike once the profile is taken out.
    rest = (panel.rows[..., low] - panel.profile[:, None, low] / ROWS**0.5) * template[:, None, low]
    row_power = power(rest).sum(axis=-1) + np.float32(1e-6)
    total = row_power.sum(axis=-1)
    likeness = (rest[:, 1:] * rest[:, :-1].conj()).sum(axis=1)
    return [
        np.arcsinh(snr_by_duty),
        *listed,
        np.arcsinh(white_snr),
        np.arcsinh(excess_power),
        panel.coverage,
        likeness.real.sum(axis=-1) / total,
        np.abs(likeness.imag.sum(axis=-1)) / total,
        np.log(row_power.max(axis=-1) / total),
    ]


def _dm_numbers(pulse: Pulse, band: Band, snr_dm0: FloatArray) -> list[FloatArray]:
    known = np.isfinite(band.dm)
    slope, error = band.slope
    # A straight-line fit holds only while the pulse moves by less than its width.
    fitted = band.sweep + np.clip(slope, -pulse.duty, pulse.duty)
    sweep_per_dm = np.maximum(band.sweep_per_dm, 1e-12)
    whitened = np.square(band.template / band.spectra.noise)
    at_zero, at_dm = power(band.undispersed[:, 0]), power(band.profile)
    given_dm = [
        np.ones_like(fitted),
        np.arcsinh(np.clip(band.sweep * 10, -40, 40)),
        np.arcsinh(np.clip(band.sweep / pulse.duty * 3, -30, 30)),
        np.arcsinh(np.clip(fitted / pulse.duty * 3, -30, 30)),
        np.arcsinh(np.clip(fitted / error, -30, 30)),
        np.arcsinh(np.clip(fitted / sweep_per_dm, -20, 20)),
        np.log(np.clip(pulse.duty / sweep_per_dm, 0.3, 100)),
        np.clip(np.nan_to_num(snr_dm0) / np.maximum(pulse.snr, 1), 0, 3),
        np.log(((at_zero * whitened).sum(-1) + 1e-3) / ((at_dm * whitened).sum(-1) + 1e-3)),
        np.log((at_zero.sum(-1) + 1e-3) / (at_dm.sum(-1) + 1e-3)),
    ]
    return [
        _dm_curve(pulse, band),
        np.ones_like(slope),
        np.arcsinh(slope / error),
        np.column_stack(given_dm) * known[:, None],
    ]


def _dm_curve(pulse: Pulse, band: Band) -> FloatArray:
    """The pulse's amplitude at nearby DMs, relative to the best of them."""
    kept = slice(TURN_BINS)
    rows = band.rows[..., kept]
    pairs = (rows[:, ::2] + rows[:, 1::2]) * band.weights[:, None, kept]
    lags = (band.even_lags[:, ::2] + band.even_lags[:, 1::2]) / 2
    turns = (pulse.duty[:, None] * _DM_TRIALS_IN_WIDTHS)[..., None] * lags[:, None]
    advance = phasors(turns[..., None] * band.spectra.harmonics[kept])
    amplitude = np.sqrt(power((advance * pairs[:, None]).sum(axis=2)).sum(axis=-1))
    return amplitude / (amplitude.max(axis=-1, keepdims=True) + np.float32(1e-6))
