"""The pictures and numbers that the multi-view net is given of a pulse."""

from psrvet.folds.kernels.arrays import *
from psrvet.folds.kernels.pulse import Panel, Pulse

ROWS = 32
PANEL_NUMBERS, DM_NUMBERS = 46, 17

_SATURATION = cython.declare(cython.float, 12)
_LISTED_HARMONICS = 12
_DRIFT_HARMONICS = cython.declare(Index, 4)
_COVERAGE_BLOCKS = 8
_TRIMMED_ROWS = (0, 1, 2, 4, 8)
_DM_TRIALS_IN_WIDTHS = (-3, -1.2, 0, 1.2, 3)
_DM_CURVE_ROWS = 8
_DM_CURVE_HARMONICS = cython.declare(Index, 24)
# Pulses in a turn, and harmonics of them, that a fold at a multiple of the period is tried for.
_COMB_SIZE = cython.declare(Index, 16)


@cython.cclass
class EvenPanel:
    """A panel as if the fold had been cut into ROWS rows of unit noise.

    `snrs` are those rows' S/N, and `raw_snrs` what they were before loud rows were turned down.
    """

    panel: Panel
    shares: Matrix
    values: np.ndarray
    rows: Rows
    snrs: Vector
    raw_snrs: Vector

    def __init__(self, panel: Panel) -> None:
        self.panel, self.shares, self.values = panel, panel.shares(ROWS), panel.even_rows(ROWS)
        self.rows = self.values
        weights = panel.spectra.weights
        usual: float = total(weights) / panel.spectra.nlive
        loudness = new_vector(len(weights))
        for row in range(len(weights)):
            loudness[row] = min(usual / weights[row], 30) if weights[row] else 0
        self.snrs, self.raw_snrs = new_vector(ROWS), new_vector(ROWS)
        for row in range(len(self.rows)):
            self.snrs[row] = filtered(self.rows[row], panel.filter).real
            self.raw_snrs[row] = self.snrs[row] * dot(self.shares[row], loudness)

    def picture(self, basis: np.ndarray, turn_bins: Index) -> np.ndarray:
        """Each row through the basis, with its two S/N in the last columns."""
        result = _picture(self.values, self.panel.noise, basis, turn_bins)
        image: Matrix = result
        for row in range(len(image)):
            image[row, image.shape[1] - 2] = _compressed(self.snrs[row])
            image[row, image.shape[1] - 1] = _compressed(self.raw_snrs[row])
        return result

    def profile_picture(self, basis: np.ndarray, turn_bins: Index) -> np.ndarray:
        return _picture(np.asarray(self.panel.profile)[None], self.panel.noise, basis, turn_bins)[0]

    def comb_numbers(self) -> list:
        """A fold at several periods has many peaks, which no single pulse's filter adds up."""
        profile, noise = self.panel.profile, self.panel.noise
        single = several = -1e30
        best_peaks = best_terms = 1
        for peaks in range(1, _COMB_SIZE + 1):
            excess: float = 0
            for terms in range(1, _COMB_SIZE + 1):
                if (harmonic := peaks * terms - 1) < len(profile):
                    excess += power(profile[harmonic]) / noise[harmonic] ** 2 - 1
                if terms & (terms - 1):
                    continue  # Only powers of two are tried.
                if peaks == 1:
                    single = max(single, excess / sqrt(terms))
                elif excess / sqrt(terms) > several:
                    several, best_peaks, best_terms = excess / sqrt(terms), peaks, terms
        return [asinh(single), asinh(several), log(best_peaks), log(best_terms)]

    def numbers(self) -> list:
        """PANEL_NUMBERS of them."""
        panel, harmonics = self.panel, len(self.panel.profile)
        strengths, noises = [0.0] * _LISTED_HARMONICS, [0.0] * _LISTED_HARMONICS
        excess: float = 0
        for harmonic in range(harmonics):
            strength: float = power(panel.profile[harmonic]) / panel.noise[harmonic] ** 2
            excess += strength - 1
            if harmonic < len(strengths):
                strengths[harmonic] = asinh(sqrt(strength))
                noises[harmonic] = log(panel.noise[harmonic])
        white_snr: float = filtered(panel.profile, panel.template).real
        white_snr *= sqrt(2 / dot(panel.template, panel.template))
        # A pulsar survives the loss of its best rows; a transmitter does not.
        snrs, raw = new_vector(len(self.snrs)), new_vector(len(self.snrs))
        for row in range(len(snrs)):
            snrs[row], raw[row] = self.snrs[row], fabs(self.raw_snrs[row])
        sort_descending(snrs)
        trimmed = [total(snrs[lost:]) / sqrt(ROWS - lost) for lost in _TRIMMED_ROWS]
        return [
            *[asinh(panel.snr_by_duty[trial]) for trial in range(len(panel.snr_by_duty))],
            *strengths,
            *noises,
            asinh(white_snr),
            asinh(excess / sqrt(harmonics)),
            self._coverage(),
            *self._drift_numbers(),
            *[asinh(snr / 4) for snr in trimmed],
            ranked(raw, len(raw) - 1) / (total(raw) + 1e-20),
        ]

    @cython.cfunc
    def _coverage(self) -> float:
        """The fraction of the rows over which the pulse is seen."""
        size: Index = ROWS // _COVERAGE_BLOCKS
        mean: float = total(self.snrs) / len(self.snrs)
        variance: float = 0
        for start in range(0, len(self.snrs), size):
            block: float = total(self.snrs[start : start + size]) / size
            variance += (block - mean) ** 2 * size / len(self.snrs)
        return max(mean, 0) ** 2 / (max(mean, 0) ** 2 + max(variance - 0.5 / size, 0) + 1e-20)

    @cython.cfunc
    def _drift_numbers(self) -> list:
        """Drifting interference leaves neighbouring rows alike once the profile is taken out."""
        rows = self.rows
        profile: Profile = self.panel.profile[:_DRIFT_HARMONICS]
        likeness: cython.doublecomplex = 0
        whole = loudest = 0.0
        for row in range(len(rows)):
            loudness: float = 1e-6
            for harmonic in range(len(profile)):
                steady: cython.floatcomplex = profile[harmonic] * (1 / sqrt(len(rows)))
                rest = rows[row, harmonic] - steady
                loudness += power(rest)
                if row:
                    likeness += (rows[row - 1, harmonic] - steady).conjugate() * rest
            whole += loudness
            loudest = max(loudest, loudness)
        return [likeness.real / whole, fabs(likeness.imag) / whole, log(loudest / whole)]

    def dm_numbers(self, pulse: Pulse) -> list:
        """DM_NUMBERS of them, of the sub-bands. The last ten are zero without a DM."""
        band, duty, sweep = self.panel, pulse.duty, pulse.sweep
        lags = new_vector(ROWS)
        for row in range(len(lags)):
            lags[row] = dot(self.shares[row], pulse.lags)
        left, error = self._sweep_left(lags)
        found = [*self._dm_curve(lags, duty), 1, asinh(left / error)]
        if math.isnan(sweep):
            return found + [0.0] * (DM_NUMBERS - len(found))
        # A straight-line fit holds only while the pulse moves by less than its width.
        fitted: float = sweep + clip(left, -duty, duty)
        sweep_per_dm: float = max(pulse.sweep_per_dm, 1e-12)
        at_zero = at_dm = 1e-3
        for harmonic in range(len(band.profile)):
            weight: float = (band.template[harmonic] / band.noise[harmonic]) ** 2
            at_zero += weight * power(pulse.undispersed[harmonic])
            at_dm += weight * power(band.profile[harmonic])
        return [
            *found,
            1,
            asinh(clip(sweep * 10, -40, 40)),
            asinh(clip(sweep / duty * 3, -30, 30)),
            asinh(clip(fitted / duty * 3, -30, 30)),
            asinh(clip(fitted / error, -30, 30)),
            asinh(clip(fitted / sweep_per_dm, -20, 20)),
            log(clip(duty / sweep_per_dm, 0.3, 100)),
            clip(pulse.snr * pulse.share_at_dm0 / max(pulse.snr, 1), 0, 3),
            log(at_zero / at_dm),
            log((energy(pulse.undispersed) + 1e-3) / (energy(band.profile) + 1e-3)),
        ]

    @cython.cfunc
    def _sweep_left(self, lags: Vector) -> tuple[float, float]:
        """The sweep in turns that is left in the panel, and its error, by least squares."""
        band, nrow = self.panel, len(lags)
        centre: float = total(lags) / nrow
        tilt = new_profile(len(band.profile))
        for row in range(nrow):
            add_to(tilt, self.rows[row], (lags[row] - centre) / sqrt(nrow))
        pull = stiffness = 0.0
        for harmonic in range(len(tilt)):
            radians: float = 2 * pi * (harmonic + 1)
            variance: float = band.noise[harmonic] ** 2
            strength: float = power(band.profile[harmonic]) / variance
            # Harmonics that are mostly noise would blur the pulse's edges.
            weight: float = radians * max(strength / (strength + 9), band.template[harmonic])
            pull -= weight * (tilt[harmonic] * band.profile[harmonic].conjugate()).imag / variance
            stiffness += weight * radians * strength
        information: float = stiffness * max(dot(lags, lags) / nrow - centre**2, 0) + 1e-3
        return pull / information, 1 / sqrt(2 * information)

    @cython.cfunc
    def _dm_curve(self, lags: Vector, duty: float) -> list:
        """The pulse's amplitude at nearby DMs, relative to the best of them."""
        weights: Vector = self.panel.filter[:_DM_CURVE_HARMONICS]
        rows, coarse_lags = new_rows(_DM_CURVE_ROWS, len(weights)), new_vector(_DM_CURVE_ROWS)
        size = len(lags) // len(rows)
        for row in range(len(lags)):
            coarse_lags[row // size] += lags[row] / size
            for harmonic in range(len(weights)):
                rows[row // size, harmonic] += self.rows[row, harmonic] * (weights[harmonic] / size)
        sweeps = [duty * widths for widths in _DM_TRIALS_IN_WIDTHS]
        amplitudes = [sqrt(energy(summed_along(rows, coarse_lags, sweep))) for sweep in sweeps]
        best = max(amplitudes) + 1e-6
        return [amplitude / best for amplitude in amplitudes]


@cython.cfunc
def _picture(values: np.ndarray, noise: Vector, basis: np.ndarray, turn_bins: Index):
    """The rows through a basis of the whole turn and then a close-up, which is whitened."""
    whitened = basis.copy()
    weights: Matrix = whitened
    for part in range(len(weights)):
        gain: cython.float = 1 / max(noise[part // 2], 1)
        for column in range(turn_bins, weights.shape[1]):
            weights[part, column] *= gain
    result = values.view(np.float32).dot(whitened)
    image: Matrix = result
    for row in range(len(image)):
        for column in range(image.shape[1]):
            image[row, column] = _compressed(image[row, column])
    return result


@cython.cfunc
@cython.exceptval(check=False)
def _compressed(value: cython.float) -> cython.float:
    """Linear through the noise, and level far above it."""
    return value / (2 + 2 * abs(value) / _SATURATION)
