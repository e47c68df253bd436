"""A fold's strongest pulse, by the best Gaussian matched filter.

Each harmonic is whitened by its own scatter between rows. Noise taken from bin-to-bin differences
would be too low wherever bins share samples or the baseline wanders.
"""

import math

import cython
from cython.cimports.libc.math import sqrt

from psrvet.folds.snr import resolved_duties, templates
from psrvet.folds.tracks import band_axis, delay_per_dm, key_of

from .arrays import SWEEP, Matrix, Rows, Single, Vector
from .fourier import advanced, power, profiles_of, summed, weighted
from .memory import as_parts, as_rows, reshaped, table, vector, zeros
from .spectra import Spectra, merged, spectra_of
from .sums import clip, dot, highest, largest, plus

# With fewer sub-integrations than this, the sub-bands give the better noise estimate.
_FEW_SUBINTS = 4
_MAX_SWEEP = 1e6


class Panel:
    """A panel's strongest pulse: its `snr`, its `phase`, and its width's `trial` in TRIAL_DUTIES.

    After `centre`, `rows` and `profile` are turned so that the fold's pulse lies at phase 0.
    `shapes` are the trial pulses' harmonics, and `filters` their `matched_weights`.
    """

    spectra: Spectra
    noise: Vector
    trial: int
    snr: float
    phase: float
    snr_by_duty: Vector
    shapes: Matrix
    filters: Matrix
    rows: Rows
    profile: Rows

    def __init__(self, spectra: Spectra) -> None:
        self.spectra, self.noise = spectra, spectra.noise
        self.shapes = table((templates, spectra.nbin, len(self.noise)))
        self.filters = matched_weights(self.shapes, self.noise)
        plane = slid(spectra.profile, self.filters, spectra.phases)
        self.snr_by_duty = vector(len(plane))
        for trial in range(len(plane)):
            self.snr_by_duty[trial] = largest(plane[trial])
        self.trial, self.snr = highest(self.snr_by_duty), largest(self.snr_by_duty)
        self.phase = float(highest(plane[self.trial])) / spectra.phases

    def centre(self, phase: float, trial: int) -> None:
        self.rows = advanced(self.spectra.rows, vector(len(self.spectra.rows), phase))
        self.trial, self.profile = trial, summed(self.rows, sqrt(self.spectra.nlive))


class Pulse:
    """`duty` is the trial FWHM in turns that gives the highest S/N in the `best` panel.

    `sweep` is the turns of dispersion delay across the band, and `share_at_dm0` the S/N at DM 0
    over that at the fold's DM. Both are NaN without a DM or sub-bands. `lags` are the sub-bands'
    shares of the sweep, from 0 at the top to 1 at the bottom.
    """

    duty = cython.declare(cython.double, visibility="readonly")
    sweep_per_dm = cython.declare(cython.double, visibility="readonly")
    time = cython.declare(Panel, visibility="readonly")
    band = cython.declare(Panel, visibility="readonly")
    best: Panel
    dm: object
    sweep: float
    share_at_dm0: float
    lags: Vector
    undispersed: Rows

    def __init__(self, fold: object, spectra: object = None, align: bool = False) -> None:
        """`spectra` are those of the fold's panels. `align` allows for two at different phases."""
        subints, subbands = spectra or spectra_of(fold.subints, fold.subbands, False)
        self.best = self.time = Panel(subints)
        self.band = None if subbands is None else Panel(subbands)
        self.dm, self.sweep_per_dm, self.sweep, self.share_at_dm0 = fold.dm, 0, math.nan, math.nan
        phase = self.time.phase
        if self.band is not None:
            lag: float = _lag(subints, subbands) if align else 0
            if self.time.spectra.nlive < min(_FEW_SUBINTS, self.band.spectra.nlive):
                self.best, phase = self.band, self.band.phase - lag
            self.band.centre(phase + lag, self.best.trial)
            self._disperse(fold)
        self.time.centre(phase, self.best.trial)
        self.duty = resolved_duties(self.time.spectra.nbin).item(self.best.trial)

    def _disperse(self, fold: object) -> None:
        self.lags = plus(merged(table((band_axis, key_of(fold.freqs))))[SWEEP], 0.5)
        self.sweep_per_dm = (delay_per_dm(fold) + 1e-30) / clip(fold.period, 1e-9, 1e9)
        if self.dm is not None:
            self.sweep = clip(self.dm * self.sweep_per_dm, -_MAX_SWEEP, _MAX_SWEEP)
            self.undispersed = self._profile_at(-self.sweep)
            at_dm = self._snr_of(self.band.spectra.profile)
            self.share_at_dm0 = self._snr_of(self.undispersed) / max(at_dm, 1e-3)

    @cython.ccall
    def snr_at(self, offset: float) -> float:
        """With the sweep greater by so many turns, and this pulse's filter at the best phase."""
        return self._snr_of(self._profile_at(offset))

    def _profile_at(self, offset: float) -> Rows:
        spectra = self.band.spectra
        return summed(swept(spectra.rows, self.lags, offset), sqrt(spectra.nlive))

    def _snr_of(self, profile: Rows) -> float:
        trial = self.band.trial
        return best_snr(profile, self.band.filters[trial : trial + 1], self.band.spectra.phases)


def swept(rows: Rows, lags: Vector, sweep: float) -> Rows:
    """Each row earlier by its lag times the sweep."""
    return advanced(rows, plus(lags, 0, sweep))


@cython.ccall
def peaks_along(parts: Matrix, lags: Vector, sweeps: cython.double[::1], nbin: int) -> Vector:
    """For each sweep, the highest of so many bins in the sum of the `swept` rows."""
    peaks = vector(len(sweeps))
    for trial in range(len(sweeps)):
        profile = summed(swept(as_rows(parts), lags, sweeps[trial]), 1)
        peaks[trial] = largest(profiles_of(as_parts(profile), nbin)[0])
    return peaks


@cython.ccall
def matched_weights(shapes: Matrix, noise: Vector) -> Matrix:
    """For each shape, weights w for which Re(sum(w * harmonics)) is its S/N at phase 0."""
    weights = zeros(len(shapes), len(noise))
    one: Single = 1
    for shape in range(len(shapes)):
        for harmonic in range(len(noise)):
            # Whatever makes a harmonic quieter than most has weakened the pulse there too.
            weights[shape, harmonic] = shapes[shape, harmonic] / max(noise[harmonic], one)
        scale: Single = sqrt(2 / dot(weights[shape], weights[shape]))
        for harmonic in range(len(noise)):
            weights[shape, harmonic] *= scale / noise[harmonic]
    return weights


def best_snr(profile: Rows, filters: Matrix, phases: int) -> float:
    """Of all these filters, at any of so many phases."""
    return largest(reshaped(slid(profile, filters, phases), 1, len(filters) * phases)[0])


def slid(profile: Rows, filters: Matrix, phases: int) -> Matrix:
    """Filter x phase: the S/N as each filter slides round the turn."""
    return profiles_of(as_parts(weighted(profile, filters)), phases)


def _lag(subints: Spectra, subbands: Spectra) -> float:
    """Turns by which the sub-bands come later. Both sum to one profile, noise and all."""
    cross = as_rows(zeros(1, 2 * min(len(subints.noise), len(subbands.noise))))
    for harmonic in range(cross.shape[1]):
        value = subbands.profile[0, harmonic] * subints.profile[0, harmonic].conjugate()
        # The root keeps a bright broad feature from outweighing the noise's detail.
        cross[0, harmonic] = value * (1 / sqrt(sqrt(power(value)) + 1e-20))
    phases = subints.phases if subints.nbin < subbands.nbin else subbands.phases
    return float(highest(profiles_of(as_parts(cross), phases)[0])) / phases
