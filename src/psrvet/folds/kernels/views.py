"""What the nets are given of a pulse: pictures centred on it, and numbers, in units of noise."""

import cython
import numpy as np
from cython.cimports.libc.math import asinh, fabs, isfinite, log, pi, sqrt

from psrvet.folds.snr import close_up, phase_basis

from .arrays import Matrix, Rows, Single, Vector
from .evidence import evidence_of_pulse
from .fourier import about_mean, energies, filtered, power, summed, weighted
from .matrices import in_groups, product, row_dots, scaled
from .memory import as_parts, as_rows, table, vector, zeros
from .pulse import Panel, Pulse, swept
from .sums import absolute, centred, clip, dot, largest, plus, sort_descending, total

_ROWS, _TURN_BINS, _ZOOM_BINS, _PROFILE_BINS = 32, 32, 16, 64
_ZOOM_WIDTHS = 6
_SATURATION = 12.0
_LISTED_HARMONICS, _DRIFT_HARMONICS = 12, 4
_COVERAGE_BLOCKS = 8
_DM_CURVE_ROWS, _DM_CURVE_HARMONICS = 8, 24
# Pulses in a turn, and harmonics of them, that a fold at a multiple of the period is tried for.
_COMB_SIZE = 16
_PULSE_NUMBERS, _REFINEMENT_NUMBERS = 116, 18


@cython.ccall
def view_shapes(has_refinement: bool) -> dict:
    # Each row also has its pulse's S/N, after and before the rows were evened out.
    panel, profile = (_ROWS, _TURN_BINS + _ZOOM_BINS + 2), (_PROFILE_BINS + _ZOOM_BINS,)
    count: int = _PULSE_NUMBERS + _REFINEMENT_NUMBERS * has_refinement
    return {"subints": panel, "subbands": panel, "profile": profile, "numbers": (count,)}


@cython.ccall
def views_of(pulse: Pulse, period: float, refinement: object) -> dict:
    """The pulse's evidence, and the arrays of `view_shapes`. What a fold lacks stays zero."""
    shapes, evidence = view_shapes(refinement is not None), evidence_of_pulse(pulse)
    views = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
    time, numbers = EvenPanel(pulse.time, _ROWS), Numbers()
    time.draw_rows(views["subints"])
    time.draw(pulse.time.profile, views["profile"][None], _PROFILE_BINS)
    numbers.values, numbers.count = views["numbers"], 0
    numbers.add_pulse(pulse, time, period)
    if pulse.band is not None:
        band = EvenPanel(pulse.band, _ROWS)
        band.draw_rows(views["subbands"])
        numbers.add_panel(band)
        numbers.add_dm(band, pulse)
    if refinement is not None:
        numbers.count = _PULSE_NUMBERS
        numbers.add_refinement(pulse, refinement, evidence)
    return views | evidence


class EvenPanel:
    """A panel as if the fold had been cut into so many rows of unit noise.

    `snrs` are those rows' S/N, and `raw_snrs` what they were before loud rows were turned down.
    """

    panel: Panel
    shares: Matrix
    rows: Rows
    snrs: Vector
    raw_snrs: Vector

    def __init__(self, panel: Panel, size: int) -> None:
        self.panel, self.shares, weights = panel, _shares(panel, size), panel.spectra.weights
        scales = vector(size, sqrt(float(panel.spectra.nlive) / size))
        self.rows = as_rows(product(scaled(self.shares, scales), as_parts(panel.rows)))
        usual: float = total(weights) / panel.spectra.nlive
        loudness = vector(len(weights))
        for row in range(len(weights)):
            loudness[row] = min(usual / weights[row], 30) if weights[row] else 0
        outputs = filtered(self.rows, panel.filters[panel.trial])
        self.snrs, self.raw_snrs = vector(len(outputs)), row_dots(self.shares, loudness)
        for row in range(len(outputs)):
            self.snrs[row] = outputs[row].real
            self.raw_snrs[row] *= outputs[row].real

    def draw_rows(self, image: Matrix) -> None:
        """Each row's whole turn and close-up, and its two S/N in the last columns."""
        self.draw(self.rows, image, _TURN_BINS)
        for row in range(len(image)):
            image[row, image.shape[1] - 2] = _compressed(self.snrs[row])
            image[row, image.shape[1] - 1] = _compressed(self.raw_snrs[row])

    def draw(self, rows: Rows, image: Matrix, turn_bins: int) -> None:
        """The whole turn, and then a close-up that is whitened and scaled to the pulse's width."""
        panel, gains = self.panel, zeros(1, rows.shape[1])
        for harmonic in range(rows.shape[1]):
            gains[0, harmonic] = 1 / max(panel.noise[harmonic], 1)
        turn = product(as_parts(rows), table((phase_basis, rows.shape[1], turn_bins, 1)))
        zoom = product(as_parts(weighted(rows, gains)), _close_up(panel, _ZOOM_BINS, _ZOOM_WIDTHS))
        for row in range(len(image)):
            for column in range(turn_bins):
                image[row, column] = _compressed(turn[row, column])
            for column in range(zoom.shape[1]):
                image[row, turn_bins + column] = _compressed(zoom[row, column])


@cython.ccall
def smoothed_plot(panel: Panel, size: int, widths: int, detail: float) -> object:
    """A square, over at most so many of the pulse's widths, in standard deviations.

    Smoothed to its own width, a broad faint pulse stands out as well as a narrow one. `detail` is
    the share of fine structure that is left.
    """
    basis, gains = _close_up(panel, size, widths), zeros(1, len(panel.noise))
    variance: float = 0
    for harmonic in range(len(panel.noise)):
        smoothing: float = detail + (1 - detail) * panel.shapes[panel.trial, harmonic]
        variance += smoothing**2 * (basis[2 * harmonic, 0] ** 2 + basis[2 * harmonic + 1, 0] ** 2)
        # Whitening keeps red noise and shared samples from passing for a broad pulse.
        gains[0, harmonic] = smoothing / max(panel.noise[harmonic], 1)
    rows = weighted(EvenPanel(panel, size).rows, gains)
    return np.divide(product(as_parts(rows), basis), sqrt(variance / 2))


def _shares(panel: Panel, size: int) -> Matrix:
    """Size x row: weights that spread the live rows evenly over `size` new ones."""
    shares, height, start = zeros(size, len(panel.rows)), float(size) / panel.spectra.nlive, 0.0
    for row in range(len(panel.rows)):
        if panel.spectra.weights[row]:
            for new in range(int(start), min(int(start + height) + 1, size)):
                shares[new, row] = max(min(start + height, new + 1) - max(start, new), 0)
            start += height
    return shares


def _close_up(panel: Panel, bins: int, widths: int) -> Matrix:
    return table((close_up, panel.spectra.nbin, len(panel.noise), panel.trial, bins, widths))


@cython.exceptval(check=False)
def _compressed(value: Single) -> Single:
    """Linear through the noise, and level far above it."""
    saturation: Single = _SATURATION
    return value * saturation / (saturation + abs(value)) * cython.cast(Single, 0.5)


class Numbers:
    """Fills `values` from `count` on, in the order in which the net takes them."""

    values: Vector
    count: int

    def add(self, value: float) -> None:
        self.values[self.count] = value
        self.count += 1

    def add_pulse(self, pulse: Pulse, time: EvenPanel, period: float) -> None:
        self.add(asinh(pulse.best.snr))
        self.add(log(pulse.duty))
        self.add(log(clip(period, 1e-3, 10)))
        self._add_comb(pulse.time.spectra.strengths)
        self.add_panel(time)

    def add_refinement(self, pulse: Pulse, refinement: object, evidence: dict) -> None:
        """How far the fold was moved, and how unevenly the pulse shows."""
        turns = vector(4)
        for term in range(4):
            turns[term] = fabs(refinement[term])
            self.add(asinh(10 * turns[term]))
        for term in range(4):
            self.add(asinh(turns[term] / pulse.duty))
        # A panel that was straightened alone left its error in the other, as smearing.
        smearing: float = 0 if refinement.on_cube else 1 / pulse.duty
        self.add(asinh(smearing * total(turns[:3])))
        self.add(asinh(smearing * turns[3]))
        self.add(asinh(evidence["row_snr"]))
        self.add(asinh(max(evidence["row_snr"], evidence["patch_snr"])))
        # Without sub-bands, nothing else tells the net that the search found this near DM 0.
        self.add(pulse.dm is not None)
        self.add(asinh(15 if pulse.dm is None else clip(pulse.dm, 0, 30) / 2))
        for name in ("persistence", "bandwidth"):
            share: float = evidence[name]
            self.add(isfinite(share) != 0)
            self.add(log(share) if isfinite(share) else 0)

    def _add_comb(self, strengths: Vector) -> None:
        """A fold at several periods has many peaks, which no single pulse's filter adds up."""
        single = several = -1e30
        best_peaks = best_terms = 1
        for peaks in range(1, _COMB_SIZE + 1):
            excess: float = 0
            for terms in range(1, _COMB_SIZE + 1):
                excess += strengths[peaks * terms - 1] - 1 if peaks * terms <= len(strengths) else 0
                if terms & (terms - 1):
                    continue  # Only powers of two are tried.
                if peaks == 1:
                    single = max(single, excess / sqrt(terms))
                elif excess / sqrt(terms) > several:
                    several, best_peaks, best_terms = excess / sqrt(terms), peaks, terms
        self.add(asinh(single))
        self.add(asinh(several))
        self.add(log(best_peaks))
        self.add(log(best_terms))

    def add_panel(self, even: EvenPanel) -> None:
        panel, strengths = even.panel, even.panel.spectra.strengths
        for trial in range(len(panel.snr_by_duty)):
            self.add(asinh(panel.snr_by_duty[trial]))
        for harmonic in range(_LISTED_HARMONICS):
            self.add(asinh(sqrt(strengths[harmonic])) if harmonic < len(strengths) else 0)
        for harmonic in range(_LISTED_HARMONICS):
            self.add(log(panel.noise[harmonic]) if harmonic < len(strengths) else 0)
        shape: Vector = panel.shapes[panel.trial]
        self.add(asinh(filtered(panel.profile, shape)[0].real * sqrt(2 / dot(shape, shape))))
        self.add(asinh((total(strengths) - len(strengths)) / sqrt(len(strengths))))
        self.add(_coverage(even.snrs))
        self._add_drift(even)
        # A pulsar survives the loss of its best rows; a transmitter does not.
        snrs, raw = plus(even.snrs, 0), absolute(even.raw_snrs)
        sort_descending(snrs)
        for lost in (0, 1, 2, 4, 8):
            self.add(asinh(total(snrs[lost:]) / sqrt(len(snrs) - lost) / 4))
        self.add(largest(raw) / (total(raw) + 1e-20))

    def _add_drift(self, even: EvenPanel) -> None:
        """Drifting interference leaves neighbouring rows alike once the profile is taken out."""
        rest = about_mean(even.rows[:, :_DRIFT_HARMONICS])
        likeness: cython.doublecomplex = 0
        loudness = plus(energies(rest), 1e-6)
        for row in range(1, len(rest)):
            for harmonic in range(rest.shape[1]):
                likeness += rest[row - 1, harmonic].conjugate() * rest[row, harmonic]
        self.add(likeness.real / total(loudness))
        self.add(fabs(likeness.imag) / total(loudness))
        self.add(log(largest(loudness) / total(loudness)))

    def add_dm(self, even: EvenPanel, pulse: Pulse) -> None:
        """The last ten stay zero without a DM."""
        band, duty, sweep = even.panel, pulse.duty, pulse.sweep
        lags = row_dots(even.shares, pulse.lags)
        self._add_dm_curve(even, lags, duty)
        left, error = _sweep_left(even, lags)
        self.add(1)
        self.add(asinh(left / error))
        if not isfinite(sweep):
            return
        # A straight-line fit holds only while the pulse moves by less than its width.
        fitted: float = sweep + clip(left, -duty, duty)
        sweep_per_dm: float = max(pulse.sweep_per_dm, 1e-12)
        at_zero = at_dm = 1e-3
        for harmonic in range(len(band.noise)):
            weight: float = (band.shapes[band.trial, harmonic] / band.noise[harmonic]) ** 2
            at_zero += weight * power(pulse.undispersed[0, harmonic])
            at_dm += weight * power(band.profile[0, harmonic])
        self.add(1)
        self.add(asinh(clip(sweep * 10, -40, 40)))
        self.add(asinh(clip(sweep / duty * 3, -30, 30)))
        self.add(asinh(clip(fitted / duty * 3, -30, 30)))
        self.add(asinh(clip(fitted / error, -30, 30)))
        self.add(asinh(clip(fitted / sweep_per_dm, -20, 20)))
        self.add(log(clip(duty / sweep_per_dm, 0.3, 100)))
        self.add(clip(pulse.best.snr * pulse.share_at_dm0 / max(pulse.best.snr, 1), 0, 3))
        self.add(log(at_zero / at_dm))
        self.add(log((energies(pulse.undispersed)[0] + 1e-3) / (energies(band.profile)[0] + 1e-3)))

    def _add_dm_curve(self, even: EvenPanel, lags: Vector, duty: float) -> None:
        """The pulse's amplitude at DMs so many of its widths away, relative to the best of them."""
        coarse = as_rows(in_groups(as_parts(even.rows), _DM_CURVE_ROWS))
        rows = weighted(coarse, even.panel.filters[even.panel.trial :, :_DM_CURVE_HARMONICS][:1])
        coarse_lags, size, first = vector(len(rows)), len(lags) // len(rows), self.count
        for row in range(len(lags)):
            coarse_lags[row // size] += lags[row] / size
        for widths in (-3.0, -1.2, 0.0, 1.2, 3.0):
            self.add(sqrt(energies(summed(swept(rows, coarse_lags, duty * widths), size))[0]))
        best = largest(self.values[first : self.count]) + 1e-6
        for place in range(first, self.count):
            self.values[place] /= best


def _coverage(snrs: Vector) -> float:
    """The fraction of the rows over which the pulse is seen."""
    size: int = len(snrs) // _COVERAGE_BLOCKS
    mean: float = total(snrs) / len(snrs)
    variance: float = 0
    for block in range(_COVERAGE_BLOCKS):
        variance += (total(snrs[block * size : (block + 1) * size]) / size - mean) ** 2
    excess: float = max(variance / _COVERAGE_BLOCKS - 0.5 / size, 0)
    return max(mean, 0) ** 2 / (max(mean, 0) ** 2 + excess + 1e-20)


def _sweep_left(even: EvenPanel, lags: Vector) -> tuple[float, float]:
    """The sweep in turns that is left in the panel, and its error, by least squares."""
    band, levers = even.panel, plus(centred(lags), 0, 1 / sqrt(len(lags)))
    tilt = summed(as_rows(scaled(as_parts(even.rows), levers)), 1)[0]
    pull = stiffness = 0.0
    for harmonic in range(len(tilt)):
        radians: float = 2 * pi * (harmonic + 1)
        strength: float = band.spectra.strengths[harmonic]
        # Harmonics that are mostly noise would blur the pulse's edges.
        weight: float = radians * max(strength / (strength + 9), band.shapes[band.trial, harmonic])
        across: float = (tilt[harmonic] * band.profile[0, harmonic].conjugate()).imag
        pull -= weight * across / band.noise[harmonic] ** 2
        stiffness += weight * radians * strength
    information: float = stiffness * dot(levers, levers) + 1e-3
    return pull / information, 1 / sqrt(2 * information)
