"""The pulse's strength in each row against that row's own noise, however much the pulse varies.

Scatter between rows counts a pulsar's own flickering as noise. Here the noise is taken from the
filter in quadrature, which noise and RFI fill as much as the pulse's own, and a pulse does not.
"""

from psrvet.folds.kernels.arrays import *
from psrvet.folds.kernels.pulse import Panel, matched_weights
from psrvet.folds.kernels.spectra import variance_across

_FEWEST_ROWS = 6
_VARIABLE = 1.5
_RECURRING_SNR = 7
# The power above the noise that it takes to say where the pulse is.
_CLEAR = 45
_COLOURED = 1.5


@cython.cclass
class Strengths:
    """`snr` is that of the rows' sum, and `patch_snr` that of the rows that the pulse is in.

    `recurs` says that it varies far more than noise does, and is clear in more rows than one.
    `coverage` is the share of the rows that it fills; NaN if it is too faint to say.
    """

    snr = cython.declare(cython.double, visibility="readonly")
    patch_snr = cython.declare(cython.double, visibility="readonly")
    recurs = cython.declare(cython.bint, visibility="readonly")
    coverage = cython.declare(cython.double, visibility="readonly")

    def __init__(self, panel: Panel) -> None:
        nrow, nlive = len(panel.rows), panel.spectra.nlive
        pulse, quadrature = new_vector(nrow), new_vector(nrow)
        _filter_rows(panel, pulse, quadrature)
        # A bright pulse that is a little out of place leaks into the quadrature of its own rows.
        most: float = 3 * max(ranked(quadrature, nrow // 2) / 0.6, 1)
        noise: float = 0
        snrs = new_vector(nrow)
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
        if excess > _CLEAR * noise and nlive >= 4 and len(panel.profile) >= 3:
            self.coverage = clip(max(signal, 0) ** 2 / (nlive * excess), 1.0 / nlive, 1)
            # The search chose this fold for its noise too, which lifts a faint patch's other rows.
            if self.patch_snr > 1.2 * max(self.snr, 6):
                self.coverage = min(self.coverage, float(patch_rows) / nlive)


def most_snr(panel: Panel) -> float:
    """A limit on `Strengths.snr` where the noise is far from white, as when bins share samples.

    The rest of a row then says little of the noise under its pulse. So each harmonic's noise is
    taken from all the rows, across that harmonic's own phase.
    """
    variance = variance_across(panel.rows, panel.profile, panel.spectra.nlive)
    shape, noise = panel.template, new_vector(len(variance))
    under_pulse: float = 0
    for harmonic in range(len(variance)):
        under_pulse += shape[harmonic] ** 2 * variance[harmonic]
        noise[harmonic] = sqrt(max(2 * variance[harmonic], 0.1))
    if under_pulse < _COLOURED * dot(shape, shape) * ranked(variance, len(variance) // 2):
        return math.inf
    weights = matched_weights(panel.shapes[panel.trial : panel.trial + 1], noise)
    # Less one and a half of its errors, since the best of several S/N is kept.
    return filtered(panel.profile, weights[0]).real * (1 - 0.6 / sqrt(panel.spectra.nlive))


@cython.cfunc
def _filter_rows(panel: Panel, pulse: Vector, quadrature: Vector) -> cython.void:
    """Each row's S/N, and the square of that in quadrature, against the rest of the row."""
    nrow, harmonics, weights = len(panel.rows), len(panel.profile), panel.spectra.weights
    rest = new_vector(nrow)
    # The sum's width is partly the noise's, so a pulse in a few rows may be wider than it.
    for trial in range(max(panel.trial - 2, 0), panel.trial + 1):
        shape = panel.shapes[trial]
        norm = sqrt(dot(shape, shape))
        for row in range(nrow):
            output = filtered(panel.rows[row], shape)
            pulse[row], quadrature[row] = output.real / norm, (output.imag / norm) ** 2
            rest[row] = max(rest[row], pulse[row] ** 2)
    for row in range(nrow):
        whole = energy(panel.rows[row])
        rest[row] = max(whole - rest[row] - quadrature[row], 1e-4 * whole) + 1e-20
    # With few harmonics a bright pulse passes for its row's noise, so the usual row counts too.
    usual_rest, usual_weight = ranked(rest, nrow // 2), ranked(weights, nrow // 2) + 1e-20
    for row in range(nrow):
        usual: float = usual_rest * min(weights[row] / usual_weight, 1) ** 2
        pull: float = log(clip(usual / rest[row], 0.05, 2)) * 10 / (10 + harmonics)
        variance: float = rest[row] * exp(pull) / max(2 * harmonics - 2.5, 1)
        pulse[row] /= sqrt(variance)
        quadrature[row] /= variance


@cython.cfunc
def _best_patch(snrs: Vector, nlive: float, noise: float) -> tuple[float, Index]:
    """The S/N of the first few rows, less what chance gives for choosing them, and their number."""
    signal: float = 0
    best: float = -1e300
    size: Index = 1
    for taken in range(1, len(snrs) + 1):
        signal += snrs[taken - 1]
        chance: float = 2 * taken * max(1 + log(nlive / taken), 0)
        gain: float = max(signal, 0) ** 2 / (taken * noise) - chance
        if gain > best:
            best, size = gain, taken
    return sqrt(max(best, 0)), size
