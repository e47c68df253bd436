"""The strongest pulse of equally shaped folds, and how it is spread over time and frequency."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from psrvet.candidate import Candidate, FloatArray
from psrvet.folds.harmonics import (
    TINY,
    FoldSpectra,
    Spectra,
    combine,
    merge_rows,
    phasors,
    power,
)
from psrvet.folds.snr import find_peak, matched_weights, resolved_duties, snr_by_phase, templates
from psrvet.physics.dispersion import dispersion_delay

ROWS = 32

# With fewer sub-integrations than this, the sub-bands give the better noise estimate.
_FEW_SUBINTS = 4
_COVERAGE_BLOCKS = 8
_MAX_SWEEP = 1e6


@dataclass(frozen=True)
class Panel:
    """A panel turned so that the pulse lies at phase 0."""

    spectra: Spectra
    phase: FloatArray
    trial: np.ndarray

    @cached_property
    def centring(self) -> np.ndarray:
        return phasors(self.phase[:, None] * self.spectra.harmonics)

    @cached_property
    def profile(self) -> np.ndarray:
        return self.spectra.profile * self.centring

    @cached_property
    def shares(self) -> FloatArray:
        return self.spectra.shares(ROWS)

    @cached_property
    def rows(self) -> np.ndarray:
        """Fold x ROWS x harmonic, as if the fold had been cut into ROWS rows of unit noise."""
        means = combine(self.shares, self.spectra.rows)
        means *= (self.centring * np.sqrt(self.spectra.count / ROWS))[:, None]
        return means

    def project(self, harmonics: np.ndarray) -> FloatArray:
        """Fold x ROWS: the real part of each row's product with one set of harmonics a fold."""
        parts = harmonics.astype(np.complex64).view(np.float32)
        return (self.rows.view(np.float32) @ parts[..., None])[..., 0]

    @cached_property
    def row_snr(self) -> FloatArray:
        return self.project(self.weights)

    @cached_property
    def raw_row_snr(self) -> FloatArray:
        """`row_snr` as it was before loud rows were turned down."""
        weights, live = self.spectra.weights, self.spectra.live
        usual = weights.sum(axis=1, keepdims=True) / self.spectra.count
        loudness = np.clip(live * usual / (weights + TINY), 0, 30)
        return self.row_snr * (self.shares @ loudness[..., None])[..., 0]

    @cached_property
    def template(self) -> FloatArray:
        return templates(self.spectra.nbin, self.profile.shape[-1])[self.trial]

    @cached_property
    def weights(self) -> FloatArray:
        return matched_weights(self.template, self.spectra.noise)

    @cached_property
    def coverage(self) -> FloatArray:
        """The fraction of the panel's length over which the pulse is seen."""
        blocks = self.row_snr.reshape(len(self.phase), _COVERAGE_BLOCKS, -1).mean(axis=-1)
        mean_square = np.square(np.maximum(blocks.mean(axis=-1), 0))
        excess = np.maximum(blocks.var(axis=-1) - _COVERAGE_BLOCKS / ROWS / 2, 0)
        return mean_square / (mean_square + excess + TINY)


@dataclass(frozen=True)
class Band(Panel):
    """The sub-bands, which can be dedispersed again."""

    lags: FloatArray
    """Fold x row: dispersion delay, from 0 at the top of the band to 1 at the bottom."""
    sweep_per_dm: FloatArray
    """Turns across the band for each unit of DM."""
    dm: FloatArray
    """NaN where unknown."""

    @cached_property
    def sweep(self) -> FloatArray:
        """Turns of dispersion delay across the band; 0 where the DM is unknown."""
        return np.clip(np.nan_to_num(self.dm) * self.sweep_per_dm, -_MAX_SWEEP, _MAX_SWEEP)

    @cached_property
    def even_lags(self) -> FloatArray:
        return (self.shares @ self.lags[..., None])[..., 0]

    def profiles_at(self, offsets: FloatArray) -> np.ndarray:
        """Fold x trial x harmonic: profiles with the sweep greater by `offsets` turns."""
        turns = (offsets[..., None] * self.lags[:, None]).astype(np.float32)
        advance = phasors(turns[..., None] * self.spectra.harmonics)
        advance *= self.spectra.rows[:, None]
        weights = self.spectra.live / np.sqrt(self.spectra.count)
        return combine(weights[:, None, None], advance)[:, :, 0]

    def snr_of(self, profiles: np.ndarray) -> FloatArray:
        """S/N of each trial profile, with this pulse's filter at the best phase."""
        return snr_by_phase(profiles * self.weights[:, None], self.spectra.nbin).max(axis=-1)

    @cached_property
    def undispersed(self) -> np.ndarray:
        """Fold x 1 x harmonic: the profile at DM 0."""
        return self.profiles_at(-self.sweep[:, None])

    @cached_property
    def share_at_dm0(self) -> FloatArray:
        """The S/N at DM 0 over that at the fold's DM; NaN where that is unknown."""
        both = np.concatenate([self.undispersed, self.spectra.profile[:, None]], axis=1)
        at_zero, at_dm = self.snr_of(both).T
        return np.where(np.isfinite(self.dm), at_zero / np.maximum(at_dm, 1e-3), np.float32("nan"))

    @cached_property
    def slope(self) -> tuple[FloatArray, FloatArray]:
        """The sweep in turns that is left in the panel, and its error, by least squares."""
        strength = power(self.profile) / np.square(self.spectra.noise)
        # Harmonics that are mostly noise would blur the pulse's edges.
        shape = self.profile * np.maximum(strength / (strength + 9), self.template)
        edges = (2 * np.pi * self.spectra.harmonics) * shape.conj() / np.square(self.spectra.noise)
        stiffness = (2 * np.pi * self.spectra.harmonics * edges * self.profile).real.sum(axis=-1)
        pulls = self.project(-1j * edges.conj()) * ROWS**0.5
        lever = self.even_lags - self.even_lags.mean(axis=-1, keepdims=True)
        information = stiffness * np.square(lever).mean(axis=-1) + np.float32(1e-3)
        return (pulls * lever).mean(axis=-1) / information, 1 / np.sqrt(2 * information)


@dataclass(frozen=True)
class Pulse:
    snr: FloatArray
    duty: FloatArray
    """FWHM in turns."""
    time: Panel
    time_snr: FloatArray
    """Fold x trial width, from the sub-integrations."""
    band: Band | None = None
    band_snr: FloatArray | None = None


def find_pulse(
    candidates: Sequence[Candidate], spectra: FoldSpectra | None = None, *, align: bool = False
) -> Pulse:
    """Measure folds that all have the same shapes. `align` allows for panels at other phases."""
    subints, subbands = spectra or FoldSpectra.of(candidates)
    peak = find_peak(subints)
    duties = resolved_duties(subints.nbin)
    if subbands is None:
        time = Panel(subints, peak.phase, peak.trial)
        return Pulse(peak.snr, duties[peak.trial], time, peak.snr_by_duty)

    band_peak = find_peak(subbands)
    from_band = ((subints.count < _FEW_SUBINTS) & (subbands.count > subints.count))[:, 0]
    phase = np.where(from_band, band_peak.phase, peak.phase)
    lag = _lag(subints, subbands) if align else np.float32(0)
    trial = np.where(from_band, band_peak.trial, peak.trial)
    return Pulse(
        snr=np.where(from_band, band_peak.snr, peak.snr),
        duty=duties[trial],
        time=Panel(subints, phase - lag * from_band, trial),
        time_snr=peak.snr_by_duty,
        band=Band(subbands, phase + lag * ~from_band, trial, *_dispersion(candidates)),
        band_snr=band_peak.snr_by_duty,
    )


def _lag(subints: Spectra, subbands: Spectra) -> FloatArray:
    """Turns by which the sub-bands come later. Both sum to one profile, noise and all."""
    shared = slice(min(subints.profile.shape[1], subbands.profile.shape[1]))
    cross = subbands.profile[:, shared] * subints.profile[:, shared].conj()
    # The root keeps a bright broad feature from outweighing the noise's detail.
    likeness = snr_by_phase(cross / np.sqrt(np.abs(cross) + TINY), min(subints.nbin, subbands.nbin))
    return (likeness.argmax(axis=-1) / likeness.shape[-1]).astype(np.float32)


def _dispersion(candidates: Sequence[Candidate]) -> tuple[FloatArray, FloatArray, FloatArray]:
    delays = dispersion_delay(1.0, np.array([fold.freqs for fold in candidates]))
    across = delays[:, :1] + 1e-30
    lags = merge_rows((delays / across).T).T
    periods = np.clip([fold.period for fold in candidates], 1e-9, 1e9)
    dms = np.clip([np.nan if fold.dm is None else fold.dm for fold in candidates], -1e9, 1e9)
    return lags.astype(np.float32, order="C"), across[:, 0] / periods, dms
