"""How a signal's S/N falls over the beams of a pointing, and where that puts its source."""

from typing import NamedTuple

import numpy as np

from psrvet.sifting.arrays import best_of, correlation, quantile, starts
from psrvet.sifting.beams import LARGE_TILING, Beams
from psrvet.sifting.folds import Folds

_BRIGHTEST = 12
"""How many of a signal's beams are compared with each other."""
_SIGNALS_AT_ONCE = 4096
_LIT, _SIDE_LOBE = 0.5, 0.3
"""Fractions of the peak S/N."""
_SURELY_FOUND = 10
_FEWEST_FOR_TREND = 7


class Pattern(NamedTuple):
    """One value for each label."""

    beams: np.ndarray
    flat: np.ndarray
    """It does not fade over beams that are too far apart for one source."""
    doubtful: np.ndarray
    """It is brighter in a far beam than a side lobe usually makes it."""
    fades: np.ndarray
    """It falls steadily from a centre, over many beams."""
    adjacent: np.ndarray
    """Its second beam is beside its first, as a source's would be."""
    compact: np.ndarray
    """So are others, in a tiling so large that RFI would not do that by chance."""
    direction: np.ndarray
    """Of the source, (labels, 3); zero where one beam is all there is to go by."""


def beam_pattern(folds: Folds, beams: Beams, rows: np.ndarray, label: np.ndarray) -> Pattern:
    """Judge the `rows` that share each `label`, which is less than the number of folds."""
    size = len(folds)
    best = best_of(label * len(beams.spacing) + beams.of_fold[rows], -folds.snr[rows])
    rows, label = rows[best], label[best]
    count = np.bincount(label, minlength=size)
    flat, doubtful, fades, adjacent, compact = np.zeros((5, size), bool)
    pattern = Pattern(count, flat, doubtful, fades, adjacent, compact, np.zeros((size, 3)))
    several = np.flatnonzero(count[label] > 1)
    order = several[np.lexsort((rows[several], -folds.snr[rows[several]], label[several]))]
    rows, label = rows[order], label[order]
    first = np.flatnonzero(starts(label))
    for start in range(0, len(first), _SIGNALS_AT_ONCE):
        some = first[start : start + _SIGNALS_AT_ONCE]
        used = np.arange(_BRIGHTEST) < count[label[some], None]
        top = rows[some[:, None] + np.arange(_BRIGHTEST) * used]
        _judge_brightest(folds, beams, top, used, label[some], pattern)
    _judge_all(folds, beams, rows, label, pattern)
    return pattern


def _judge_brightest(
    folds: Folds,
    beams: Beams,
    top: np.ndarray,
    used: np.ndarray,
    label: np.ndarray,
    pattern: Pattern,
) -> None:
    """`top` is signals x beams, brightest first. Lengths are in spacings."""
    beam, snr = beams.of_fold[top], folds.snr[top] * used
    level, centre = snr / snr[:, :1], beam[:, 0]
    spacing = beams.spacing[centre, None]
    offset = (beams.direction[beam] - beams.direction[centre, None]) / spacing[:, :, None]
    dots = offset @ offset.transpose(0, 2, 1)
    squared = np.einsum("sii->si", dots)
    distance, width = np.sqrt(squared), beams.width[centre, None] / spacing

    far = distance > 0.5 + np.hypot(0.5, width / 2) + 0.15 * width
    # However wide the beams are, a source that shows in two also shows in one between them.
    between = np.maximum(squared[:, None], squared[:, :, None] + squared[:, None] - 2 * dots)
    bridged = (between < 0.64 * squared[:, :, None]).any(axis=2)
    gap = np.where(snr >= _SURELY_FOUND, 1.6, 2.5)
    far |= ~bridged & (distance > (np.maximum(gap, width) if beams.size_is_given else gap))

    far_level = level * far
    adjacent = (distance[:, 1] < 1.4) & (distance[:, 1] > 0) & folds.is_significant[top[:, 1]]
    pattern.flat[label] = (far_level >= _LIT).sum(axis=1) >= 2
    pattern.doubtful[label] = far_level.max(axis=1) >= np.where(far[:, 1], _SIDE_LOBE, 0.45)
    pattern.adjacent[label] = adjacent & ~pattern.doubtful[label]
    third = used[:, 2] & ~far[:, 2] & (distance[:, 2] < 2.1)
    is_large = (beams.around[centre] >= LARGE_TILING) & ~beams.are_horns[centre]
    pattern.compact[label] = pattern.adjacent[label] & third & is_large

    lobe = used & ~far & (distance < 3)
    typical = width[:, 0] / 1.3 if beams.size_is_given else np.minimum(width[:, 0] / 2, 1.3)
    peak = _peak(offset, np.where(lobe, snr, 0), typical)
    located = (lobe & (distance > 0)).any(axis=1)
    pattern.direction[label] = (beams.direction[centre] + peak * spacing) * located[:, None]


def _peak(offset: np.ndarray, snr: np.ndarray, fwhm: np.ndarray) -> np.ndarray:
    """Fit a Gaussian beam to log S/N. Its width is near `fwhm` unless the beams say otherwise."""
    terms = np.concatenate(
        [np.ones_like(offset[:, :, :1]), offset, -(offset**2).sum(axis=2, keepdims=True)], axis=2
    )
    # Side lobes are in the fainter beams, so no beam counts for more than its share of the peak.
    weights = (snr / snr[:, :1] * np.minimum(snr[:, :1], 30)) ** 2
    weighted = (terms * weights[:, :, None]).transpose(0, 2, 1)
    curvature = 4 * np.log(2) / fwhm**2
    prior = np.full((len(snr), 5), 1e-2)
    prior[:, 4] = 2 / curvature**2
    moments = weighted @ np.log(np.maximum(snr, 1) / snr[:, :1])[:, :, None]
    moments[:, 4, 0] += prior[:, 4] * curvature
    fit = np.linalg.solve(weighted @ terms + prior[:, None] * np.eye(5), moments)[:, :, 0]
    peak = fit[:, 1:4] / (2 * np.maximum(fit[:, 4], curvature / 10)[:, None])
    return peak / np.maximum(np.linalg.norm(peak, axis=1, keepdims=True), 1)


def _judge_all(
    folds: Folds, beams: Beams, rows: np.ndarray, label: np.ndarray, pattern: Pattern
) -> None:
    """Weigh every beam of each signal. `rows` come by label, brightest first."""
    begins = starts(label)
    signal, label, centre = np.cumsum(begins) - 1, label[begins], beams.of_fold[rows[begins]]
    size, count = len(label), pattern.beams[label]
    level = folds.snr[rows] / folds.snr[rows[begins]][signal]
    offset = beams.direction[beams.of_fold[rows]] - beams.direction[centre][signal]
    distance = np.linalg.norm(offset, axis=1) / beams.spacing[centre][signal]
    # Beyond the main lobe nothing falls further, and the brightest beam is so by definition.
    lobe = ~begins
    trend = correlation(signal[lobe], np.minimum(distance, 5)[lobe], np.log(level[lobe]), size)
    median, faintest = (quantile(signal, level, size, share) for share in (0.5, 0))
    significance = -trend * np.sqrt(count)
    fades = (count >= _FEWEST_FOR_TREND) & (trend < -0.6) & (significance > 2.4) & (faintest < 0.7)

    lit = np.bincount(signal, level >= _LIT, size)
    widths = beams.width[centre] / beams.spacing[centre]
    if beams.size_is_given:
        everywhere = lit > 3 + 1.2 * widths**2
    else:
        filled = (count >= np.maximum(0.7 * beams.around[centre], 10)) & (median >= 0.45)
        everywhere = np.where(beams.are_horns[centre], lit >= 4, filled)
    everywhere &= np.bincount(signal, distance, size) > 0
    # A bright pulsar that falls between horns is little brighter there than in their side lobes.
    beside = distance[np.flatnonzero(begins) + 1] < 1.4
    stands_out = beside & (median < 0.4) & (count >= 6) & (lit <= 5)
    flat = pattern.flat[label] | everywhere
    pattern.fades[label] = fades
    pattern.flat[label] = flat & ~fades & ~stands_out
    pattern.doubtful[label] = (pattern.doubtful[label] | flat) & ~fades
    # Equal S/N over a small tiling speaks neither for a source nor against it.
    is_even = (count >= 0.7 * beams.around[centre]) & (median >= 0.7)
    pattern.adjacent[label] = (pattern.adjacent[label] & ~flat & ~is_even) | fades
    pattern.compact[label] = (pattern.compact[label] & ~flat & ~is_even) | fades
