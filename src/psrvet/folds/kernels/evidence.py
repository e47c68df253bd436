"""A pulse's S/N however much it varies, its width, and how many equal peaks it has.

Scatter between rows counts a pulsar's own flickering as noise. So `Strengths` takes the noise from
the filter in quadrature, which noise and RFI fill as much as the pulse's own, and a pulse does not.
"""

import math

import cython
from cython.cimports.libc.math import cos, exp, log, pi, sin, sqrt

from psrvet.folds.snr import FWHM_PER_SIGMA, resolved_duties

from .arrays import Vector
from .fourier import advanced, energies, filtered
from .memory import vector
from .pulse import Panel, Pulse, matched_weights
from .spectra import variance_across
from .sums import clip, dot, median, sort_descending, total

_FEWEST_ROWS = 6
_VARIABLE = 1.5
_RECURRING_SNR = 7.0
# The power above the noise that it takes to say where the pulse is.
_CLEAR = 45.0
_COLOURED = 1.5
NARROW = 0.35
"""A share of the band."""
# A search picks its noise to be strongest at the fold's DM, so below this that means nothing.
FAINTEST_DESCRIBED = 7.5
_WIDEST_DUTY = 0.6
_MOST_PEAKS = 32
# Natural logarithms of the odds: of a pulse over noise, and of one count over any other.
_SEEN, _SURE = 12.0, 3.0
# The share by which the peaks of one pulsar may differ through binning and single bright pulses.
_PEAK_TOLERANCE = 0.05
_UNEQUAL_SIGMAS = 3.0


@cython.ccall
def evidence_of_pulse(pulse: Pulse) -> dict:
    """By name. What the fold cannot tell is NaN."""
    in_time = Strengths(pulse.time)
    in_band: Strengths = None if pulse.band is None else Strengths(pulse.band)
    snr = row_snr = pulse.best.snr
    if in_time.recurs:
        row_snr = max(row_snr, in_time.snr)
        snr = max(snr, min(in_time.snr, _most_snr(pulse.time)))
        if in_band is not None:
            row_snr = max(row_snr, in_band.snr)
            snr = max(snr, min(in_band.snr, _most_snr(pulse.band)))
    patch_snr: float = snr
    bandwidth: float = math.nan
    # Without sub-bands, the search's DM is all there is to go by.
    dispersed: bool = pulse.dm is not None and pulse.dm > 2
    if in_band is not None:
        patch_snr, bandwidth = max(snr, in_band.patch_snr), in_band.coverage
        # Only the part of the band that holds the signal can measure its DM.
        lit_sweep: float = pulse.sweep * bandwidth if bandwidth < NARROW else pulse.sweep
        dispersed = lit_sweep > pulse.duty and pulse.share_at_dm0 < 0.9
    return {
        "snr": snr,
        "patch_snr": patch_snr,  # Of the best part of the band.
        "row_snr": row_snr,  # Before coloured noise caps it. The net learnt from this one.
        "duty": fitted_duty(pulse.best, pulse.duty),
        "peaks": count_peaks(pulse.best),
        "persistence": in_time.coverage,  # A share of the time, as the next is of the band.
        "bandwidth": bandwidth,
        "snr_dm0": snr * pulse.share_at_dm0,
        "sweep": pulse.sweep,  # Turns of dispersion delay across the band.
        "dispersed": dispersed and snr >= FAINTEST_DESCRIBED,
    }


class Strengths:
    """`snr` is that of the rows' sum, and `patch_snr` that of the rows that the pulse is in.

    `recurs` says that it varies far more than noise does, and is clear in more rows than one.
    `coverage` is the share of the rows that it fills; NaN if it is too faint to say.
    """

    snr: float
    patch_snr: float
    recurs: bool
    coverage: float

    def __init__(self, panel: Panel) -> None:
        nrow, nlive = len(panel.rows), panel.spectra.nlive
        pulse, quadrature = vector(nrow), vector(nrow)
        _filter_rows(panel, pulse, quadrature)
        # A bright pulse that is a little out of place leaks into the quadrature of its own rows.
        most: float = 3 * max(median(quadrature) / 0.6, 1)
        noise: float = 0
        snrs = vector(nrow)
        for row in range(nrow):
            noise += 1.1 * min(quadrature[row], most) / nlive
            leaked: float = max(quadrature[row] - most, 0)
            snrs[row] = sqrt(pulse[row] ** 2 + leaked) if pulse[row] > 3 else pulse[row]
        sort_descending(snrs)
        noise = max(noise, 0.9)
        signal, excess = total(pulse), dot(pulse, pulse) - nlive * noise
        self.snr = signal / sqrt(nlive * noise)
        self.patch_snr, patch_rows = _best_patch(snrs, nlive, noise)
        self.recurs = False
        if nlive >= _FEWEST_ROWS and excess - signal**2 / nlive > _VARIABLE * noise * nlive:
            snrs[0] = snrs[1]
            self.recurs = _best_patch(snrs, nlive, noise)[0] > _RECURRING_SNR
        self.coverage = math.nan
        if excess > _CLEAR * noise and nlive >= 4 and len(panel.noise) >= 3:
            self.coverage = clip(max(signal, 0) ** 2 / (nlive * excess), 1.0 / nlive, 1)
            # The search chose this fold for its noise too, which lifts a faint patch's other rows.
            if self.patch_snr > 1.2 * max(self.snr, 6):
                self.coverage = min(self.coverage, float(patch_rows) / nlive)


def _most_snr(panel: Panel) -> float:
    """A limit on `Strengths.snr` where the noise is far from white, as when bins share samples.

    The rest of a row then says little of the noise under its pulse. So each harmonic's noise is
    taken from all the rows, across that harmonic's own phase.
    """
    variance = variance_across(panel.rows, panel.profile, panel.spectra.nlive)
    shape, noise = panel.shapes[panel.trial], vector(len(variance))
    under_pulse: float = 0
    for harmonic in range(len(variance)):
        under_pulse += shape[harmonic] ** 2 * variance[harmonic]
        noise[harmonic] = sqrt(max(2 * variance[harmonic], 0.1))
    if under_pulse < _COLOURED * dot(shape, shape) * median(variance):
        return math.inf
    weights = matched_weights(panel.shapes[panel.trial : panel.trial + 1], noise)
    snr: float = filtered(panel.profile, weights[0])[0].real
    error: float = 0.4 * snr / sqrt(panel.spectra.nlive)
    # The best of several S/N is kept, so this one must clearly pass that of a steady pulse.
    return snr - 1.5 * error if snr - 3 * error > panel.snr else 0


def _filter_rows(panel: Panel, pulse: Vector, quadrature: Vector) -> None:
    """Each row's S/N, and the square of that in quadrature, against the rest of the row."""
    nrow, harmonics, weights = len(panel.rows), len(panel.noise), panel.spectra.weights
    rest, whole = vector(nrow), energies(panel.rows)
    # The sum's width is partly the noise's, so a pulse in a few rows may be wider than it.
    for trial in range(max(panel.trial - 2, 0), panel.trial + 1):
        shape = panel.shapes[trial]
        outputs, norm = filtered(panel.rows, shape), sqrt(dot(shape, shape))
        for row in range(nrow):
            pulse[row], quadrature[row] = outputs[row].real / norm, (outputs[row].imag / norm) ** 2
            rest[row] = max(rest[row], pulse[row] ** 2)
    for row in range(nrow):
        rest[row] = max(whole[row] - rest[row] - quadrature[row], 1e-4 * whole[row]) + 1e-20
    # With few harmonics a bright pulse passes for its row's noise, so the usual row counts too.
    usual_rest, usual_weight = median(rest), median(weights) + 1e-20
    for row in range(nrow):
        usual: float = usual_rest * min(weights[row] / usual_weight, 1) ** 2
        pull: float = log(clip(usual / rest[row], 0.05, 2)) * 10 / (10 + harmonics)
        variance: float = rest[row] * exp(pull) / max(2 * harmonics - 2.5, 1)
        pulse[row] /= sqrt(variance)
        quadrature[row] /= variance


def _best_patch(snrs: Vector, nlive: float, noise: float) -> tuple[float, int]:
    """The S/N of the first few rows, less what chance gives for choosing them, and their number."""
    signal: float = 0
    best: float = -1e30
    size: int = 1
    for taken in range(1, len(snrs) + 1):
        signal += snrs[taken - 1]
        chance: float = 2 * taken * max(1 + log(nlive / taken), 0)
        gain: float = max(signal, 0) ** 2 / (taken * noise) - chance
        if gain > best:
            best, size = gain, taken
    return sqrt(max(best, 0)), size


def fitted_duty(panel: Panel, start: float) -> float:
    """The FWHM in turns of the Gaussian that gives the best S/N, by a compass search."""
    narrowest: float = min(resolved_duties(panel.spectra.nbin).item(-1), start)
    duty, phase, step, best = start, 0.0, 0.2, _gaussian_snr(panel, start, 0)
    while step > 0.005:
        before = best
        for way in range(4):
            # Wider, narrower, later and earlier.
            change: float = -step if way % 2 else step
            trial_duty = clip(duty * (1 + change * (way < 2)), narrowest, _WIDEST_DUTY)
            trial_phase: float = phase + change * (way >= 2) * duty / 2
            if (snr := _gaussian_snr(panel, trial_duty, trial_phase)) > best:
                best, duty, phase = snr, trial_duty, trial_phase
        if not best > before:
            step /= 3
    return duty


def _gaussian_snr(panel: Panel, duty: float, phase: float) -> float:
    fall = exp(-2 * (pi * duty / cython.cast(float, FWHM_PER_SIGMA)) ** 2)
    first: cython.doublecomplex = cos(2 * pi * phase) + 1j * sin(2 * pi * phase)
    factor = first
    shape = ratio = fall
    signal = norm = 0.0
    for harmonic in range(len(panel.noise)):
        whitened: float = shape / max(panel.noise[harmonic], 1)
        height: float = (panel.profile[0, harmonic] * factor).real
        factor *= first
        signal += whitened * height / panel.noise[harmonic]
        norm += whitened**2
        # Harmonic n of a Gaussian is `fall` to the power of n squared.
        ratio *= fall**2
        shape *= ratio
        if shape < 1e-4:
            break
    return signal / sqrt(norm / 2)


def count_peaks(panel: Panel) -> float:
    """A fold at k times the period has k, and power only in every k-th harmonic. NaN if faint."""
    best = next_best = -1e30
    count: int = 1
    for peaks in range(1, _MOST_PEAKS + 1):
        odds: float = _comb_odds(panel.spectra.strengths, peaks) - log(peaks)
        next_best = max(next_best, min(odds, best))
        if odds > best:
            best, count = odds, peaks
    if best < _SEEN or best - next_best < _SURE:
        return math.nan
    for peaks in range(count, 1, -1):
        if count % peaks == 0 and _are_equal(panel, peaks):
            return peaks
    return 1


def _comb_odds(strengths: Vector, peaks: int) -> float:
    """That the first few of the harmonics of so many peaks have a higher mean power than noise."""
    strength = best = 0.0
    for terms in range(1, len(strengths) // peaks + 1):
        strength += strengths[terms * peaks - 1]
        if strength - terms > best:
            best = max(best, strength - terms - terms * log(strength / terms))
    return best


def _are_equal(panel: Panel, peaks: int) -> bool:
    mean = squares = 0.0
    for peak in range(peaks):
        moved_profile = advanced(panel.profile, vector(1, float(peak) / peaks))
        snr: float = filtered(moved_profile, panel.filters[panel.trial])[0].real
        mean += snr / peaks
        squares += snr**2
    variance: float = max(squares - peaks * mean**2, 0) / (peaks - 1)
    variance /= 1 + (_PEAK_TOLERANCE * mean) ** 2
    # Wilson and Hilferty's normal approximation to chi-squared.
    spread: float = 2.0 / (9 * (peaks - 1))
    return variance < (1 - spread + _UNEQUAL_SIGMAS * sqrt(spread)) ** 3
