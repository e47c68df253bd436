"""A fold's strongest pulse, and how it is spread over time and frequency."""

import math
from typing import NamedTuple

import numpy as np

from psrvet.candidate import Candidate, FloatArray
from psrvet.folds.harmonics import TINY, FoldSpectra, Spectra, combine, merge_rows
from psrvet.folds.kernels.spectra import advance, summed_along
from psrvet.folds.snr import Peak, find_peak, resolved_duties, snr_by_phase, templates
from psrvet.folds.tracks import dispersion_of

# With fewer sub-integrations than this, the sub-bands give the better noise estimate.
_FEW_SUBINTS = 4
_MAX_SWEEP = 1e6


class Panel:
    """A panel turned so that the pulse lies at phase 0."""

    def __init__(self, spectra: Spectra, peak: Peak, phase: float, trial: int) -> None:
        centring = advance(phase, len(spectra.profile))
        self.spectra = spectra
        self.rows = spectra.rows * centring
        self.profile = spectra.profile * centring
        self.trial = trial
        self.template = templates(spectra.nbin, len(centring))[trial]
        self.filter = peak.filters[trial]
        self.snr_by_duty = peak.snr_by_duty

    def even_rows(self, size: int) -> np.ndarray:
        """The rows, as if the fold had been cut into this many of unit noise."""
        return combine(self.spectra.shares(size), self.rows) * math.sqrt(self.spectra.nlive / size)


class Dispersion:
    """The sub-bands, which can be dedispersed again."""

    def __init__(self, fold: Candidate, band: Panel) -> None:
        places, delay_per_dm = dispersion_of(fold)
        self.band = band
        self.lags = merge_rows(places) + 0.5
        """Each row's dispersion delay, from 0 at the top of the band to 1 at the bottom."""
        self.sweep_per_dm = (delay_per_dm.item(0) + 1e-30) / min(max(fold.period, 1e-9), 1e9)
        """Turns across the band for each unit of DM."""
        self.sweep = math.nan
        """Turns across the band at the fold's DM, if it has one."""
        if fold.dm is not None:
            self.sweep = min(max(fold.dm * self.sweep_per_dm, -_MAX_SWEEP), _MAX_SWEEP)
        profiles = self.profiles_at(np.array([0.0 if fold.dm is None else -self.sweep]))
        self.undispersed = profiles[0]
        at_zero, at_dm = self.snrs(np.array([self.undispersed, band.spectra.profile])).tolist()
        self.share_at_dm0 = math.nan if fold.dm is None else at_zero / max(at_dm, 1e-3)
        """The S/N at DM 0 over that at the fold's DM."""

    def profiles_at(self, offsets: FloatArray) -> np.ndarray:
        """Trial x harmonic: profiles with the sweep greater by `offsets` turns."""
        spectra = self.band.spectra
        return summed_along(spectra.rows, offsets[:, None] * self.lags) / math.sqrt(spectra.nlive)

    def snrs(self, profiles: np.ndarray) -> FloatArray:
        """Of each profile, with this pulse's filter at the best phase."""
        return snr_by_phase(profiles * self.band.filter, self.band.spectra.nbin).max(axis=1)


class Pulse(NamedTuple):
    snr: float
    duty: float
    """The trial FWHM that gives that S/N, in turns."""
    best: Panel
    """The panel that gave both."""
    time: Panel
    band: Panel | None = None
    dispersion: Dispersion | None = None


def find_pulse(
    fold: Candidate, spectra: FoldSpectra | None = None, *, align: bool = False
) -> Pulse:
    """`align` allows for panels at different phases."""
    subints, subbands = spectra or FoldSpectra.of(fold)
    peak = find_peak(subints)
    duties = resolved_duties(subints.nbin)
    if subbands is None:
        time = Panel(subints, peak, peak.phase, peak.trial)
        return Pulse(peak.snr, duties.item(peak.trial), time, time)

    band_peak = find_peak(subbands)
    lag = _lag(subints, subbands) if align else 0.0
    best, phase = peak, peak.phase
    if subints.nlive < min(_FEW_SUBINTS, subbands.nlive):
        best, phase = band_peak, band_peak.phase - lag
    time = Panel(subints, peak, phase, best.trial)
    band = Panel(subbands, band_peak, phase + lag, best.trial)
    panels = time if best is peak else band, time, band
    return Pulse(best.snr, duties.item(best.trial), *panels, Dispersion(fold, band))


def _lag(subints: Spectra, subbands: Spectra) -> float:
    """Turns by which the sub-bands come later. Both sum to one profile, noise and all."""
    shared = slice(min(len(subints.profile), len(subbands.profile)))
    cross = subbands.profile[shared] * subints.profile[shared].conj()
    # The root keeps a bright broad feature from outweighing the noise's detail.
    likeness = snr_by_phase(cross / np.sqrt(np.abs(cross) + TINY), min(subints.nbin, subbands.nbin))
    return int(likeness.argmax()) / len(likeness)
