"""The pulse's strength in each row against that row's own noise, however much the pulse varies.

Scatter between rows counts a pulsar's own flickering as noise. Here the noise is taken from the
filter in quadrature, which noise and RFI fill as much as the pulse's own, and a pulse does not.
"""

import math
from typing import NamedTuple

import numpy as np

from psrvet.folds.harmonics import middle
from psrvet.folds.kernels.pulse import best_patch, row_snrs, row_statistics
from psrvet.folds.kernels.spectra import matched_weights
from psrvet.folds.pulse import Panel
from psrvet.folds.snr import templates

_FEWEST_ROWS = 6
_VARIABLE = 1.5
_RECURRING_SNR = 7
# The power above the noise that it takes to say where the pulse is.
_CLEAR = 45
_COLOURED = 1.5


class Strengths(NamedTuple):
    snr: float
    """Of the sum of the rows."""
    patch_snr: float
    """Of the rows that it is in, less what chance gives for choosing them."""
    recurs: bool
    """Whether it varies far more than noise does, and is clear in more rows than one."""
    coverage: float
    """The share of the rows that it fills; NaN if it is too faint to say."""


def strengths(panel: Panel) -> Strengths:
    spectra, rows, harmonics = panel.spectra, panel.spectra.nlive, len(panel.profile)
    # The sum's width is partly the noise's, so a pulse in a few rows may be wider than it.
    shapes = templates(spectra.nbin, harmonics)[max(panel.trial - 2, 0) : panel.trial + 1]
    pulse, quadrature = row_snrs(panel.rows, shapes, spectra.weights)
    noise, total, squares, ranked = row_statistics(pulse, quadrature, rows)
    snr, excess = total / math.sqrt(rows * noise), squares - rows * noise
    patch_snr, patch_rows = best_patch(ranked, rows, noise, 0)
    flickers = excess - total * total / rows > _VARIABLE * noise * rows and rows >= _FEWEST_ROWS
    recurs = flickers and best_patch(ranked, rows, noise, ranked[0] - ranked[1])[0] > _RECURRING_SNR
    if not (excess > _CLEAR * noise and rows >= 4 and harmonics >= 3):
        return Strengths(snr, patch_snr, recurs, math.nan)
    coverage = min(max(max(total, 0) ** 2 / (rows * excess), 1 / rows), 1)
    if patch_snr > 1.2 * max(snr, 6):
        # The search chose this fold for its noise too, which lifts the other rows of a faint patch.
        coverage = min(coverage, patch_rows / rows)
    return Strengths(snr, patch_snr, recurs, coverage)


def most_snr(panel: Panel) -> float:
    """A limit on `Strengths.snr` where the noise is far from white, as when bins share samples.

    The rest of a row then says little of the noise under its pulse. So each harmonic's noise is
    taken from all the rows, across that harmonic's own phase.
    """
    across = (panel.rows * np.exp(-1j * np.angle(panel.profile))).imag
    variance = 2 * np.square(across).sum(axis=0) / max(panel.spectra.nlive - 1, 1)
    variance = np.convolve(np.pad(variance, 1, "edge"), np.full(3, 1 / 3), "valid")
    if np.average(variance, weights=panel.template**2) < _COLOURED * middle(variance).item():
        return math.inf
    noise = np.sqrt(np.maximum(variance, 0.1), dtype=np.float32)
    return float(matched_weights(panel.template[None], noise)[0] @ panel.profile.real)
