"""Whether a signal's S/N over the beams is that of a point source, and where the source is."""

from typing import NamedTuple

import numpy as np

from psrvet.sifting import parameters as model
from psrvet.sifting.arrays import batches, best_of, places_in_runs, stacked, starts
from psrvet.sifting.observations import NEIGHBOURS, Tiling
from psrvet.sifting.odds import TINY

BRIGHTEST = 12
"""A signal is judged by this many of its beams, and by all those around its brightest."""
_HALF_POWER = 4 * np.log(2)
_RINGS = np.array([1 / 3, 2 / 3 * np.exp(1j * np.pi / 6), 7 / 6])
_POSITIONS = np.append(0, np.outer(_RINGS, np.exp(2j * np.pi * np.arange(6) / 6)))
"""Where the source is tried, in spacings from its brightest beam."""


class Fading(NamedTuple):
    """For each signal that is in several beams."""

    label: np.ndarray
    log_odds: np.ndarray
    """For RFI, which is equally bright anywhere, and against a point source."""
    direction: np.ndarray


def judge_fading(
    tiling: Tiling, label: np.ndarray, spot: np.ndarray, snr: np.ndarray, beam_size: float | None
) -> Fading:
    """Of the detections that share each label. `beam_size` is the FWHM in degrees, if known."""
    key = label.astype(np.int64) << 32 | spot
    best = best_of(key, -snr)
    best = best[tiling.direction[spot[best]].any(axis=1)]
    best = best[np.bincount(label[best])[label[best]] > 1]
    key, snr = key[best], snr[best]
    order = np.lexsort((-snr, label[best]))
    order = order[places_in_runs(label[best][order]) < BRIGHTEST]
    label, spot = label[best][order], spot[best][order]
    is_centre = starts(label)
    brightest = np.repeat(spot[is_centre, None], BRIGHTEST, axis=1)
    brightest[np.cumsum(is_centre) - 1, places_in_runs(label)] = spot
    label, centre = label[is_centre], spot[is_centre]

    found = []
    for some in batches(np.full(len(label), len(_POSITIONS) * NEIGHBOURS)):
        beams = np.sort(np.hstack([tiling.neighbours[centre[some]], brightest[some]]), axis=1)
        wanted = label[some, None].astype(np.int64) << 32 | beams
        at = key.searchsorted(wanted).clip(max=len(key) - 1)
        is_used = np.diff(beams, prepend=-1) > 0
        level = np.where(is_used & (key[at] == wanted), snr[at], 0)
        found.append(
            Fading(label[some], *_fit(tiling, centre[some], beams, is_used, level, beam_size))
        )
    return stacked(found)


def _fit(
    tiling: Tiling,
    centre: np.ndarray,
    beams: np.ndarray,
    is_used: np.ndarray,
    snr: np.ndarray,
    beam_size: float | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Arrays are signals x beams, and `snr` is 0 in a beam that did not find the signal."""
    axes = np.stack([tiling.step[centre], tiling.across[centre]], axis=2)
    lengths = np.linalg.norm(axes, axis=1) + TINY
    chord = tiling.direction[beams] - tiling.direction[centre, None]
    x, y = np.moveaxis(chord @ (axes / lengths[:, None] ** 2), 2, 0)
    # The chord is kept for a beam so far away that its projection is near again.
    distance = np.maximum(np.hypot(x, y), np.linalg.norm(chord, axis=2) / lengths[:, 1:])
    offset = (distance * np.exp(1j * np.arctan2(y, x))).astype(np.complex64)
    spacing = np.degrees(lengths)
    if beam_size is None:
        widths = np.minimum(model.BEAM_WIDTHS, tiling.widest_beam[centre, None] / spacing[:, 1:])
    else:
        widths = beam_size / np.sqrt(spacing.prod(axis=1, keepdims=True))

    is_other = is_used & (beams != centre[:, None])
    source = np.stack([_as_source(offset, is_other, snr, width) for width in widths.T], axis=1)
    log_odds = _as_rfi(is_other, snr) - _log_mean(source)
    best_width = np.take_along_axis(widths, source.argmax(axis=1)[:, None], axis=1)
    peak = _peak(offset, snr * (distance < 2 * np.maximum(best_width, 1)), best_width[:, 0])
    return log_odds, tiling.direction[centre] + np.einsum("ijk,ik->ij", axes, peak)


def _as_source(
    offset: np.ndarray, is_other: np.ndarray, snr: np.ndarray, width: np.ndarray
) -> np.ndarray:
    """The log-likelihood of the other beams, given the brightest, over the source's positions."""
    peak = snr.max(axis=1)[:, None, None]

    def log_gain(distance: np.ndarray) -> np.ndarray:
        fall = _HALF_POWER * (distance / width[:, None, None]).astype(np.float32) ** 2
        return np.log(np.exp(-np.minimum(fall, -np.log(TINY))) + np.float32(model.SIDE_LOBE))

    at_centre = log_gain(np.abs(_POSITIONS)[:, None])
    gain = log_gain(np.abs(offset[:, None] - _POSITIONS[:, None].astype(np.complex64)))
    expected, snr = np.log(peak) + gain - at_centre, snr[:, None]
    floor, growth = model.BEAM_MISFIT
    scatter = np.sqrt(floor**2 + (growth * gain) ** 2 + 2 / np.fmax(snr, model.DETECTED_SNR) ** 2)
    found = _normal(np.log(np.fmax(snr, 1)) - expected, scatter)
    # A logistic curve stands for the normal distribution's integral.
    too_faint = (1 - np.tanh((expected - np.log(model.DETECTED_SNR + 1)) / scatter)) / 2
    listed = 1 - model.MISSED_BEAM
    each = np.where(snr > 0, listed * found, model.MISSED_BEAM + listed * too_faint)
    # Now and then a detection has another cause.
    each += model.FAINT_IS_REAL * model.MISSED_BEAM
    total = (np.log(each) * is_other[:, None]).sum(axis=2)
    # Few sources are bright enough to be found where the gain is low.
    weight = 2 * at_centre[:, :, 0]
    return _log_mean(total + weight) - _log_mean(weight)


def _as_rfi(is_other: np.ndarray, snr: np.ndarray) -> np.ndarray:
    """The same, if any share of the beams shows the signal, at about one S/N."""
    is_found = is_other & (snr > 0)
    found, beams = is_found.sum(axis=1), is_other.sum(axis=1)
    log_factorial = np.append(0, np.cumsum(np.log(np.arange(1, snr.shape[1] + 2))))
    which = log_factorial[found] + log_factorial[beams - found] - log_factorial[beams + 1]
    log_snr = np.log(np.fmax(snr, 1))
    residual = (log_snr - (log_snr.sum(axis=1) / (found + 1))[:, None]) * (snr > 0)
    scatter = np.array(model.RFI_SCATTERS)
    levels = -(residual**2).sum(axis=1, keepdims=True) / (2 * scatter**2)
    levels -= found[:, None] * np.log(np.sqrt(2 * np.pi) * scatter)
    return which + _log_mean(levels) - np.log(found + 1) / 2


def _peak(offset: np.ndarray, snr: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Fit a Gaussian to log S/N. Its FWHM is near `width` unless the beams say otherwise."""
    terms = np.stack([np.ones(snr.shape), offset.real, offset.imag, -(np.abs(offset) ** 2)], axis=2)
    level = snr / snr.max(axis=1, keepdims=True)
    weighted = (terms * (level[:, :, None] / model.BEAM_MISFIT[0]) ** 2).transpose(0, 2, 1)
    curvature = _HALF_POWER / width**2
    # The source is within about a spacing, and the curvature is known to its own size.
    prior = np.outer(1 / curvature**2, [0, 1 / 4, 1 / 4, 1])
    moments = (weighted @ np.log(level + TINY)[:, :, None])[:, :, 0]
    moments[:, 3] += 1 / curvature
    fit = np.linalg.solve(weighted @ terms + prior[:, None] * np.eye(4), moments[:, :, None])
    peak = fit[:, 1:3, 0] / (2 * np.maximum(fit[:, 3], curvature[:, None] / 4))
    return peak / np.maximum(np.linalg.norm(peak, axis=1, keepdims=True), 1)


def _normal(residual: np.ndarray, scatter: np.ndarray) -> np.ndarray:
    return np.exp(-((residual / scatter) ** 2) / 2) / (np.float32(np.sqrt(2 * np.pi)) * scatter)


def _log_mean(logs: np.ndarray) -> np.ndarray:
    return np.logaddexp.reduce(logs, axis=1) - np.log(logs.shape[1])
