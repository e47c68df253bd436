"""The single numbers that the multi-view net is given beside its pictures."""

from functools import lru_cache
from math import asinh, isfinite, log, sqrt

import numpy as np

from psrvet.candidate import Candidate, FloatArray, Refinement
from psrvet.folds.evidence import Evidence
from psrvet.folds.harmonics import power
from psrvet.folds.kernels import pulse as kernels
from psrvet.folds.kernels.spectra import summed_along
from psrvet.folds.pulse import Dispersion, Panel, Pulse
from psrvet.folds.snr import TRIAL_DUTIES

ROWS = 32

_LISTED_HARMONICS = 12
_DRIFT_HARMONICS = 4
_COVERAGE_BLOCKS = 8
_TRIMMED_ROWS = (0, 1, 2, 4, 8)
_DM_TRIALS_IN_WIDTHS = np.array([-3, -1.2, 0, 1.2, 3])
_DM_CURVE_HARMONICS = 24
_COARSE_ROWS = np.repeat(np.eye(8, dtype=np.float32), ROWS // 8, axis=1) * (8 / ROWS)
# Pulses in a turn, and harmonics of them, that a fold at a multiple of the period is tried for.
_COMB_TERMS = (1, 2, 4, 8, 16)
_COMBS = [(peaks, terms) for peaks in range(1, 17) for terms in _COMB_TERMS]

_PANEL_NUMBERS = len(TRIAL_DUTIES) + 2 * _LISTED_HARMONICS + len(_TRIMMED_ROWS) + 7
_NUMBERS_GIVEN_DM = 10
_BAND_NUMBERS = _PANEL_NUMBERS + len(_DM_TRIALS_IN_WIDTHS) + 2 + _NUMBERS_GIVEN_DM
NUMBERS = 7 + _PANEL_NUMBERS + _BAND_NUMBERS
REFINEMENT_NUMBERS = 18


class EvenPanel:
    """A panel as if the fold had been cut into ROWS rows of unit noise."""

    def __init__(self, panel: Panel) -> None:
        spectra = panel.spectra
        self.panel = panel
        self.shares = spectra.shares(ROWS)
        self.rows = panel.even_rows(ROWS)
        self.snrs = (self.rows @ panel.filter).real.copy()
        self.raw_snrs = self.snrs * (self.shares @ kernels.loudness(spectra.weights, spectra.nlive))
        """As they were before loud rows were turned down."""


def numbers(fold: Candidate, pulse: Pulse, time: EvenPanel, band: EvenPanel | None) -> list[float]:
    """NUMBERS of them. Those that need sub-bands or a DM are zero without them."""
    found = [asinh(pulse.snr), log(pulse.duty), log(_clip(fold.period, 1e-3, 10))]
    found += _comb_numbers(pulse.time) + _panel_numbers(time)
    if band is None or pulse.dispersion is None:
        return found + [0.0] * _BAND_NUMBERS
    return found + _panel_numbers(band) + _dm_numbers(pulse, band, pulse.dispersion)


def refinement_numbers(fold: Candidate, pulse: Pulse, evidence: Evidence) -> list[float]:
    """REFINEMENT_NUMBERS of them: how far the fold was moved, and how unevenly the pulse shows."""
    moved = fold.refinement or Refinement()
    turns = [abs(moved.slope), abs(moved.curve), abs(moved.jerk), abs(moved.sweep)]
    widths = [term / pulse.duty for term in turns]
    # A panel that was straightened alone left its error in the other, as smearing.
    smearing = [0, 0] if moved.on_cube else [sum(widths[:3]), widths[3]]
    snrs = [evidence.row_snr, max(evidence.row_snr, evidence.patch_snr)]
    sizes = [10 * term for term in turns] + widths + smearing + snrs
    found = [asinh(size) for size in sizes]
    # Without sub-bands, nothing else tells the net that the search found this near DM 0.
    found += [0, asinh(15)] if fold.dm is None else [1, asinh(_clip(fold.dm, 0, 30) / 2)]
    for share in (evidence.persistence, evidence.bandwidth):
        found += [1, log(share)] if isfinite(share) else [0, 0]
    return found


def _clip(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


def _comb_numbers(panel: Panel) -> list[float]:
    """A fold at several periods has many peaks, which no single pulse's filter adds up."""
    excess = power(panel.profile / panel.spectra.noise) - 1
    sums = (excess @ _comb_sums(len(excess))).tolist()
    single, several = max(sums[: len(_COMB_TERMS)]), max(sums[len(_COMB_TERMS) :])
    peaks, terms = _COMBS[sums.index(several, len(_COMB_TERMS))]
    return [asinh(single), asinh(several), log(peaks), log(terms)]


@lru_cache(maxsize=64)
def _comb_sums(harmonics: int) -> FloatArray:
    peaks, terms = np.array(_COMBS).T
    term, rest = np.divmod(np.arange(1, harmonics + 1)[:, None], peaks)
    return (((rest == 0) & (term <= terms)) / np.sqrt(terms)).astype(np.float32)


def _panel_numbers(even: EvenPanel) -> list[float]:
    panel = even.panel
    # A pulsar survives the loss of its best rows; a transmitter does not.
    ranked = sorted(even.snrs.tolist())
    trimmed = [sum(ranked[: ROWS - lost]) / sqrt(ROWS - lost) for lost in _TRIMMED_ROWS]
    raw = np.abs(even.raw_snrs).tolist()
    return [
        *np.arcsinh(panel.snr_by_duty).tolist(),
        *kernels.profile_numbers(
            panel.profile, panel.spectra.noise, panel.template, _LISTED_HARMONICS
        ),
        kernels.coverage(even.snrs, _COVERAGE_BLOCKS),
        *kernels.drift_numbers(even.rows, panel.profile, _DRIFT_HARMONICS),
        *[asinh(snr / 4) for snr in trimmed],
        max(raw) / (sum(raw) + 1e-20),
    ]


def _dm_numbers(pulse: Pulse, even: EvenPanel, dispersion: Dispersion) -> list[float]:
    band, duty, sweep = even.panel, pulse.duty, dispersion.sweep
    lags = even.shares @ dispersion.lags
    left, error = kernels.sweep_left(
        even.rows, band.profile, band.spectra.noise, band.template, lags
    )
    found = [*_dm_curve(even, lags, duty), 1, asinh(left / error)]
    if not isfinite(sweep):
        return found + [0.0] * _NUMBERS_GIVEN_DM
    # A straight-line fit holds only while the pulse moves by less than its width.
    fitted = sweep + _clip(left, -duty, duty)
    sweep_per_dm = max(dispersion.sweep_per_dm, 1e-12)
    powers = power(np.array([dispersion.undispersed, band.profile]))
    in_pulse = (powers @ np.square(band.template / band.spectra.noise)).tolist()
    return [
        *found,
        1,
        asinh(_clip(sweep * 10, -40, 40)),
        asinh(_clip(sweep / duty * 3, -30, 30)),
        asinh(_clip(fitted / duty * 3, -30, 30)),
        asinh(_clip(fitted / error, -30, 30)),
        asinh(_clip(fitted / sweep_per_dm, -20, 20)),
        log(_clip(duty / sweep_per_dm, 0.3, 100)),
        _clip(pulse.snr * dispersion.share_at_dm0 / max(pulse.snr, 1), 0, 3),
        *[
            log((at_zero + 1e-3) / (at_dm + 1e-3))
            for at_zero, at_dm in (in_pulse, powers.sum(axis=1).tolist())
        ],
    ]


def _dm_curve(even: EvenPanel, lags: FloatArray, duty: float) -> list[float]:
    """The pulse's amplitude at nearby DMs, relative to the best of them."""
    weights = even.panel.filter[:_DM_CURVE_HARMONICS]
    rows = _COARSE_ROWS @ even.rows[:, : len(weights)] * weights
    turns = (duty * _DM_TRIALS_IN_WIDTHS)[:, None] * (_COARSE_ROWS @ lags)
    profiles = summed_along(rows, turns)
    amplitudes = np.sqrt(np.vecdot(profiles, profiles).real).tolist()
    return [amplitude / (max(amplitudes) + 1e-6) for amplitude in amplitudes]
