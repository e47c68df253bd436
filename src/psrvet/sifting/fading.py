"""Whether a signal's S/N over the beams is that of a point source, and not of RFI."""

import math

import numpy as np

from psrvet.sifting import parameters as model
from psrvet.sifting.arrays import batches, best_of, places_in_runs
from psrvet.sifting.detections import Measured
from psrvet.sifting.observations import NEIGHBOURS, Tiling
from psrvet.sifting.odds import TINY

_BRIGHTEST = 12
"""A signal is judged by this many of its beams, and by all those around its brightest."""
_HALF_POWER = 4 * np.log(2)
_RINGS = np.array([1 / 3, 2 / 3 * np.exp(1j * np.pi / 6), 7 / 6])
_POSITIONS = np.append(0, np.outer(_RINGS, np.exp(2j * np.pi * np.arange(6) / 6)))
"""Where the source is tried, in spacings from its brightest beam."""


def judge_fading(seen: Measured, tiling: Tiling, rows: np.ndarray, head: np.ndarray) -> None:
    """Give the `head`s of these rows their `beam_odds`, and move each source to its position."""
    key = head.astype(np.int64) << 32 | tiling.spot[rows]
    best = best_of(key, -seen.snr[rows])
    best = best[tiling.direction[tiling.spot[rows[best]]].any(axis=1)]
    best = best[np.bincount(head[best])[head[best]] > 1]
    key, snr, head, spot = key[best], seen.snr[rows[best]], head[best], tiling.spot[rows[best]]
    order = np.lexsort((-snr, head))
    head, spot, rank = head[order], spot[order], places_in_runs(head[order])
    signal, heads, centre = np.cumsum(rank == 0) - 1, head[rank == 0], spot[rank == 0]
    brightest, is_among = np.repeat(centre[:, None], _BRIGHTEST, axis=1), rank < _BRIGHTEST
    brightest[signal[is_among], rank[is_among]] = spot[is_among]

    for some in batches(np.full(len(heads), len(_POSITIONS) * NEIGHBOURS)):
        beams = np.sort(np.hstack([tiling.neighbours[centre[some]], brightest[some]]), axis=1)
        wanted = heads[some, None].astype(np.int64) << 32 | beams
        at = key.searchsorted(wanted).clip(max=len(key) - 1)
        is_used = np.diff(beams, prepend=-1) > 0
        level = np.where(is_used & (key[at] == wanted), snr[at], 0)
        odds, direction = _fit(tiling, centre[some], beams, is_used, level)
        seen.beam_odds[heads[some]] = odds
        seen.direction[heads[some][odds < model.MERGE]] = direction[odds < model.MERGE]


def _axes(tiling: Tiling, centre: np.ndarray, chord: np.ndarray, snr: np.ndarray) -> np.ndarray:
    """Signals x 3 x 2: the short and the long axis of the beam, from the spread of the S/N over
    the `chord`s. The short one is as long as the step to the next beam."""
    here = tiling.direction[centre].astype(float)
    step = np.linalg.norm(tiling.direction[tiling.neighbours[centre, 0]] - here, axis=1) + TINY
    weight = snr[:, :, None] ** 2 / (snr**2).sum(axis=1)[:, None, None]
    spread = (chord - (weight * chord).sum(axis=1, keepdims=True)) / step[:, None, None]
    # A source that is in no more than a ring of beams shows no shape, so a round one is added.
    roundness = (7 / (snr > 0).sum(axis=1)[:, None, None]) ** 2
    on_sky = np.eye(3) - here[:, :, None] * here[:, None]
    variance, axes = np.linalg.eigh((weight * spread).mT @ spread + roundness * on_sky)
    return axes[:, :, 1:] * (step[:, None] * np.sqrt(variance[:, 1:] / variance[:, 1:2]))[:, None]


def _fit(
    tiling: Tiling, centre: np.ndarray, beams: np.ndarray, is_used: np.ndarray, snr: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Arrays are signals x beams, and `snr` is 0 in a beam that did not find the signal."""
    chord = (tiling.direction[beams] - tiling.direction[centre, None]).astype(float)
    axes = _axes(tiling, centre, chord, snr)
    lengths = np.linalg.norm(axes, axis=1)
    offset = (chord @ (axes / lengths[:, None] ** 2) @ [1, 1j]).astype(np.complex64)
    spacing = np.degrees(lengths)
    if tiling.beam_size is None:
        widths = np.minimum(model.BEAM_WIDTHS, tiling.widest_beam[centre, None] / spacing[:, 1:])
    else:
        widths = tiling.beam_size / np.sqrt(spacing.prod(axis=1, keepdims=True))

    is_other = is_used & (beams != centre[:, None])
    tried = np.broadcast_to(_POSITIONS, (len(centre), len(_POSITIONS)))
    source = np.stack([_as_source(offset, is_other, snr, tried, each) for each in widths.T], axis=2)
    log_odds = _as_rfi(is_other, snr) - np.logaddexp.reduce(_log_mean(source), axis=1)

    # The position is tried again on a finer grid.
    tried = _mean_position(tried, _log_mean(source)) + _POSITIONS / 3
    width = widths[np.arange(len(centre)), source.max(axis=1).argmax(axis=1)]
    place = _mean_position(tried, _as_source(offset, is_other, snr, tried, width))
    moved = axes[:, :, 0] * place.real + axes[:, :, 1] * place.imag
    return log_odds, tiling.direction[centre] + moved


def _mean_position(tried: np.ndarray, log_weight: np.ndarray) -> np.ndarray:
    weights = np.exp(log_weight - log_weight.max(axis=1, keepdims=True))
    return np.average(tried, axis=1, weights=weights, keepdims=True)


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
    scatter = model.SNR_SCATTER * np.array([1 / 2, 2])
    levels = -(residual**2).sum(axis=1, keepdims=True) / (2 * scatter**2)
    levels -= found[:, None] * np.log(np.sqrt(2 * np.pi) * scatter)
    return which + _log_mean(levels) - np.log(found + 1) / 2


def _log_mean(logs: np.ndarray) -> np.ndarray:
    return np.logaddexp.reduce(logs, axis=-1) - np.log(logs.shape[-1])
