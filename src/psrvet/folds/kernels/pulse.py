"""A fold's strongest pulse, by the best Gaussian matched filter.

Each harmonic is whitened by its own scatter between rows. Noise taken from bin-to-bin differences
would be too low wherever bins share samples or the baseline wanders.
"""

from psrvet.folds.harmonics import MATRIX_BINS, fourier_matrix
from psrvet.folds.kernels.arrays import *
from psrvet.folds.kernels.spectra import Spectra
from psrvet.folds.snr import resolved_duties, snr_by_phase, templates, trial_phases

# With fewer sub-integrations than this, the sub-bands give the better noise estimate.
_FEW_SUBINTS = 4
_MAX_SWEEP = 1e6


@cython.cclass
class Panel:
    """A panel's strongest pulse: its `snr`, its `phase`, and its width's `trial` in TRIAL_DUTIES.

    After `centre`, `rows` and `profile` are turned so that the fold's pulse lies at phase 0.
    `template` is then that pulse's harmonics, and `filter` its `matched_weights`. `form` is the
    bins, the harmonics and that trial.
    """

    form = cython.declare(tuple, visibility="readonly")
    template = cython.declare(Vector, visibility="readonly")
    noise = cython.declare(Vector, visibility="readonly")
    spectra: Spectra
    nbin: Index
    trial: Index
    snr: float
    phase: float
    snr_by_duty: Vector
    shapes: Matrix
    filters: Matrix
    filter: Vector
    rows: Rows
    profile: Profile

    def __init__(self, spectra: Spectra) -> None:
        self.spectra, self.noise, self.nbin = spectra, spectra.noise, spectra.nbin
        self.shapes = templates(self.nbin, len(self.noise))
        self.filters = matched_weights(self.shapes, self.noise)
        plane = slid(spectra.profile, self.filters, self.nbin)
        self.snr_by_duty = new_vector(len(plane))
        for trial in range(len(plane)):
            place = _highest(plane[trial])
            self.snr_by_duty[trial] = plane[trial, place]
            if trial == 0 or plane[trial, place] > self.snr:
                self.snr, self.trial = plane[trial, place], trial
                self.phase = float(place) / plane.shape[1]

    @cython.cfunc
    def centre(self, phase: float, trial: Index) -> cython.void:
        self.trial, self.template, self.filter = trial, self.shapes[trial], self.filters[trial]
        self.form = self.nbin, len(self.noise), trial
        self.rows = new_rows(len(self.spectra.rows), len(self.noise))
        self.profile = advancing(new_profile(len(self.noise)), phase)
        for row in range(len(self.rows)):
            multiply(self.rows[row], self.spectra.rows[row], self.profile)
        multiply(self.profile, self.spectra.profile, self.profile)

    @cython.cfunc
    def shares(self, size: Index) -> Matrix:
        """Size x row: weights that spread the live rows evenly over `size` new ones."""
        shares = new_matrix(size, len(self.rows))
        height: float = float(size) / self.spectra.nlive
        start: float = 0
        for row in range(len(self.rows)):
            if self.spectra.weights[row]:
                first: Index = cython.cast(Index, start)
                for new in range(first, min(cython.cast(Index, start + height) + 1, size)):
                    shares[new, row] = max(min(start + height, new + 1) - max(start, new), 0)
                start += height
        return shares

    @cython.ccall
    def even_rows(self, size: Index) -> np.ndarray:
        """The rows, as if the fold had been cut into this many of unit noise."""
        result = np.zeros((size, len(self.profile)), np.complex64)
        even: Rows = result
        shares, scale = self.shares(size), sqrt(float(self.spectra.nlive) / size)
        for new in range(size):
            for row in range(len(self.rows)):
                if shares[new, row]:
                    add_to(even[new], self.rows[row], shares[new, row] * scale)
        return result


@cython.cclass
class Pulse:
    """`duty` is the trial FWHM in turns that gives the `snr`, and `best` the panel that gave both.

    `sweep` is the turns of dispersion delay across the band, and `share_at_dm0` the S/N at DM 0
    over that at the fold's DM. Both are NaN without a DM or sub-bands.
    """

    time = cython.declare(Panel, visibility="readonly")
    band = cython.declare(Panel, visibility="readonly")
    best = cython.declare(Panel, visibility="readonly")
    snr = cython.declare(cython.double, visibility="readonly")
    duty = cython.declare(cython.double, visibility="readonly")
    sweep = cython.declare(cython.double, visibility="readonly")
    sweep_per_dm = cython.declare(cython.double, visibility="readonly")
    share_at_dm0 = cython.declare(cython.double, visibility="readonly")
    lags: Vector
    undispersed: Profile

    def __init__(self, subints: Spectra, subbands: object, align: bool) -> None:
        """`align` allows for panels at different phases."""
        self.best = self.time = Panel(subints)
        self.band = None if subbands is None else Panel(subbands)
        self.sweep = self.share_at_dm0 = math.nan
        phase = self.time.phase
        if self.band is not None:
            lag: float = _lag(subints, subbands) if align else 0
            if subints.nlive < min(_FEW_SUBINTS, self.band.spectra.nlive):
                self.best, phase = self.band, self.band.phase - lag
            self.band.centre(phase + lag, self.best.trial)
        self.time.centre(phase, self.best.trial)
        self.snr, self.duty = self.best.snr, resolved_duties(subints.nbin).item(self.best.trial)

    def disperse(self, lags: Vector, sweep_per_dm: float, dm: object) -> None:
        """`lags` are the sub-bands' shares of the sweep, from 0 at the top to 1 at the bottom."""
        self.lags, self.sweep_per_dm = lags, sweep_per_dm
        if dm is not None:
            self.sweep = clip(dm * sweep_per_dm, -_MAX_SWEEP, _MAX_SWEEP)
            self.undispersed = self._profile_at(-self.sweep)
            at_dm = self._snr_of(self.band.spectra.profile)
            self.share_at_dm0 = self._snr_of(self.undispersed) / max(at_dm, 1e-3)

    def snr_at(self, offset: float) -> float:
        """With the sweep greater by so many turns, and this pulse's filter at the best phase."""
        return self._snr_of(self._profile_at(offset))

    @cython.cfunc
    def _profile_at(self, offset: float) -> Profile:
        profile = summed_along(self.band.spectra.rows, self.lags, offset)
        scale_by(profile, 1 / sqrt(self.band.spectra.nlive))
        return profile

    @cython.cfunc
    def _snr_of(self, profile: Profile) -> float:
        trial = self.band.trial
        return best_snr(profile, self.band.filters[trial : trial + 1], self.band.nbin)


@cython.ccall
def matched_weights(shapes: Matrix, noise: Vector) -> Matrix:
    """For each shape, weights w for which Re(sum(w * harmonics)) is its S/N at phase 0."""
    weights = new_matrix(len(shapes), len(noise))
    for shape in range(len(shapes)):
        for harmonic in range(len(noise)):
            # Whatever makes a harmonic quieter than most has weakened the pulse there too.
            weights[shape, harmonic] = shapes[shape, harmonic] / max(noise[harmonic], 1)
        scale: cython.float = sqrt(2 / dot(weights[shape], weights[shape]))
        for harmonic in range(len(noise)):
            weights[shape, harmonic] *= scale / noise[harmonic]
    return weights


@cython.cfunc
def best_snr(profile: Profile, filters: Matrix, nbin: Index) -> float:
    """Of all these filters, at any phase."""
    plane = slid(profile, filters, nbin)
    return max([plane[trial, _highest(plane[trial])] for trial in range(len(plane))])


@cython.cfunc
def slid(profile: Profile, filters: Matrix, nbin: Index) -> Matrix:
    """Filter x phase: the S/N as each filter slides round the turn."""
    if (phases := trial_phases(nbin)) > MATRIX_BINS:
        return snr_by_phase(np.multiply(filters, profile), nbin)
    waves: Matrix = fourier_matrix(phases, len(profile)).T
    plane = new_matrix(len(filters), phases)
    for harmonic in range(len(profile)):
        for trial in range(len(filters)):
            value = profile[harmonic] * filters[trial, harmonic]
            # A wide pulse's filter has nothing in the high harmonics.
            for phase in range(plane.shape[1] if filters[trial, harmonic] > 1e-9 else 0):
                cosine, sine = waves[2 * harmonic, phase], waves[2 * harmonic + 1, phase]
                plane[trial, phase] += value.real * cosine + value.imag * sine
    return plane


@cython.cfunc
def _highest(values: Vector) -> Index:
    place: Index = 0
    most = values[0]
    for index in range(len(values)):
        if values[index] > most:
            place, most = index, values[index]
    return place


@cython.cfunc
def _lag(subints: Spectra, subbands: Spectra) -> float:
    """Turns by which the sub-bands come later. Both sum to one profile, noise and all."""
    cross = new_profile(min(len(subints.profile), len(subbands.profile)))
    weights = new_matrix(1, len(cross))
    for harmonic in range(len(cross)):
        cross[harmonic] = subbands.profile[harmonic] * subints.profile[harmonic].conjugate()
        # The root keeps a bright broad feature from outweighing the noise's detail.
        weights[0, harmonic] = 1 / sqrt(sqrt(power(cross[harmonic])) + 1e-20)
    likeness: Vector = slid(cross, weights, min(subints.nbin, subbands.nbin))[0]
    return float(_highest(likeness)) / len(likeness)
