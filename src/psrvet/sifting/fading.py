"""Whether a signal's S/N over the beams is that of a point source, and where the source is."""

import math
from typing import NamedTuple

import numpy as np

from psrvet.physics.sky import separation
from psrvet.sifting import parameters as model
from psrvet.sifting.arrays import batches, best_of, places_in_runs, stacked, starts
from psrvet.sifting.detections import has_direction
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
    best = best[has_direction(tiling.direction[spot[best]])]
    best = best[np.bincount(label[best])[label[best]] > 1]
    order = best[np.lexsort((-snr[best], label[best]))]
    trend = _trend(tiling, label[order], spot[order], snr[order])
    order = order[places_in_runs(label[order]) < BRIGHTEST]
    key, snr, label, spot = key[best], snr[best], label[order], spot[order]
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
    fading = stacked(found)
    return fading._replace(log_odds=-np.logaddexp(-fading.log_odds, trend))


def _trend(tiling: Tiling, label: np.ndarray, spot: np.ndarray, snr: np.ndarray) -> np.ndarray:
    """Log-odds for a source whose beam has any shape: that S/N falls with the distance from the
    brightest beam, which comes first. They need many beams."""
    is_first = starts(label)
    signal, size = np.cumsum(is_first) - 1, is_first.sum()
    apart = separation(tiling.direction[spot], tiling.direction[spot[is_first]][signal])
    signal, values = signal[~is_first], np.log([apart + model.SAME_PLACE, snr])[:, ~is_first]
    count = np.bincount(signal, minlength=size)
    x, y = (each - (np.bincount(signal, each, size) / count)[signal] for each in values)
    xy, xx, yy = (np.bincount(signal, product, size) for product in (x * y, x * x, y * y))
    explained = np.minimum(xy, 0) ** 2 / (xx * (yy + count * model.BEAM_MISFIT[0] ** 2) + TINY)
    return -count / 2 * np.log1p(-explained) - 4 * model.MERGE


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
    tried = np.broadcast_to(_POSITIONS, (len(centre), len(_POSITIONS)))
    source = np.stack([_as_source(offset, is_other, snr, tried, each) for each in widths.T], axis=2)
    log_odds = _as_rfi(is_other, snr) - np.logaddexp.reduce(_log_mean(source), axis=1)

    # The position is tried again on a finer grid.
    tried = _mean_position(tried, _log_mean(source))[:, None] + _POSITIONS / 3
    width = widths[np.arange(len(centre)), source.max(axis=1).argmax(axis=1)]
    place = _mean_position(tried, _as_source(offset, is_other, snr, tried, width))
    moved = axes[:, :, 0] * place.real[:, None] + axes[:, :, 1] * place.imag[:, None]
    return log_odds, tiling.direction[centre] + moved


def _mean_position(tried: np.ndarray, log_weight: np.ndarray) -> np.ndarray:
    return np.average(tried, axis=1, weights=np.exp(log_weight - log_weight.max(1, keepdims=True)))


def _as_source(
    offset: np.ndarray, is_other: np.ndarray, snr: np.ndarray, tried: np.ndarray, width: np.ndarray
) -> np.ndarray:
    """Signals x positions `tried`: the log-probability of the position, and of the other beams'
    S/N given the brightest."""
    falls = (-_HALF_POWER / width**2).astype(np.float32)[:, None, None]

    def log_gain(apart: np.ndarray) -> np.ndarray:
        main_lobe = (falls * (apart.real**2 + apart.imag**2)).clip(min=math.log(TINY))
        return np.log(np.exp(main_lobe) + model.SIDE_LOBE)

    tried, snr = tried.astype(np.complex64)[:, :, None], snr[:, None]
    at_centre, gain = log_gain(tried), log_gain(offset[:, None] - tried)
    expected = np.log(snr.max(axis=2, keepdims=True)) + gain - at_centre
    floor, growth = model.BEAM_MISFIT
    scatter = np.sqrt((growth * gain) ** 2 + (floor**2 + 2 / np.fmax(snr, model.DETECTED_SNR) ** 2))
    # A beam that did not find it is compared with the faintest that it could have.
    errors = (np.log(np.where(snr > 0, snr, model.DETECTED_SNR + 1)) - expected) / scatter
    found = np.exp(-(errors**2) / 2) / (math.sqrt(2 * math.pi) * scatter)
    too_faint, listed = (1 + np.tanh(errors)) / 2, 1 - model.MISSED_BEAM
    each = np.where(snr > 0, listed * found, model.MISSED_BEAM + listed * too_faint)
    # Now and then a detection has another cause.
    total = (np.log(each + model.FAINT_IS_REAL * model.MISSED_BEAM) * is_other[:, None]).sum(axis=2)
    # Few sources are bright enough to be found where the gain is low.
    weight = 2 * at_centre[:, :, 0]
    return total + weight - np.logaddexp.reduce(weight, axis=1, keepdims=True)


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


def _log_mean(logs: np.ndarray) -> np.ndarray:
    return np.logaddexp.reduce(logs, axis=-1) - np.log(logs.shape[-1])
