"""Gathering the duplicates and harmonics of one signal.

A fold joins a brighter one, and only one, so a faint fold can never bridge two pulsars. A wrong
merge hides a discovery, so the more bright signals there are to choose from, the closer a match
must be.
"""

import numpy as np

from psrvet.survey.signals import (
    EARTH_DOPPLER,
    SIMPLE_RATIOS,
    Signals,
    cell_numbers,
    grid_cells,
    ratios,
)

# Limits on (fraction by which the periods may differ) x (matches tried before this one).
_CHANCE_OF_DUPLICATE = 7e-4
_CHANCE_OF_HARMONIC = 6e-3
# Limit on the probability that an unrelated fold lands as close to a signal in another beam.
_CHANCE_ACROSS_BEAMS = 2e-3

_SIGNALS_PER_BEAM = 48
_ORBIT_DOPPLER = 3e-4
_NEIGHBOURHOOD = 0.5
"""Half the range, in log period, over which crowding is measured."""
_CELL_STRIDE = 4096.0
"""More than the whole range of log period, so that one sorted key holds both cell and period."""


def group_signals(signals: Signals) -> np.ndarray:
    """For each fold, the row of the brightest fold of its signal."""
    brightest_first = np.lexsort((-signals.score, -np.nan_to_num(signals.snr)))
    ordered = signals.subset(brightest_first)
    parent = _within_beams(ordered)
    # The S/N of a very bright pulsar saturates, so its true period need not head its group.
    strong = np.flatnonzero(~(2 * ordered.snr < ordered.snr[parent]))
    ends = parent[strong], parent[strong[_across_beams(ordered.subset(strong))]]
    np.minimum.at(parent, np.maximum(*ends), np.minimum(*ends))
    brightest = np.empty_like(parent)
    brightest[brightest_first] = brightest_first[_roots(parent)]
    return brightest


def _within_beams(signals: Signals) -> np.ndarray:
    """In each round, the brightest free fold of every beam collects its harmonics."""
    beam = cell_numbers(signals.ra.round(3), signals.dec.round(3), signals.mjd.round(3))
    parent = np.arange(len(signals))
    free = np.argsort(beam, kind="stable")
    tried = np.zeros(len(signals))
    for _ in range(_SIGNALS_PER_BEAM):
        is_head = np.diff(beam[free], prepend=-1) != 0
        head, free = free[is_head][np.cumsum(is_head) - 1][~is_head], free[~is_head]
        if not len(free):
            break
        pairs = np.flatnonzero(_dms_agree(signals, free, head))
        tried[free[pairs]] += 1
        joins = pairs[_is_harmonic(signals, free[pairs], head[pairs], tried[free[pairs]])]
        parent[free[joins]] = head[joins]
        free = np.delete(free, joins)
    return parent


def _is_harmonic(
    signals: Signals, row: np.ndarray, head: np.ndarray, tried: np.ndarray
) -> np.ndarray:
    table = ratios()
    ratio, miss = table.nearest(signals.log_period[row] - signals.log_period[head])
    tolerance = signals.period_error[row] + signals.period_error[head]
    tolerance[table.rank[ratio] > SIMPLE_RATIOS] /= 2
    close = np.flatnonzero(miss <= tolerance)
    row, head, tried, ratio = row[close], head[close], tried[close], ratio[close]
    rank = table.rank[ratio]
    miss = np.maximum(miss[close], signals.rounding[row])
    expected = (rank > 1) & table.could_dim(ratio, signals.snr[head], signals.snr[row])
    limit = np.where(expected, _CHANCE_OF_HARMONIC, _CHANCE_OF_DUPLICATE / rank)
    unlikely = miss * rank * tried**2 <= limit
    result = np.zeros(len(tolerance), dtype=bool)
    result[close] = unlikely
    return result


def _across_beams(signals: Signals) -> np.ndarray:
    """Join folds of one period and DM that lie close on the sky, whatever their epochs."""
    parent = np.arange(len(signals))
    if not signals.is_significant.any():
        return parent
    sky = signals.direction / np.radians(2 * signals.beam_radius.max())
    dm = np.where(np.isnan(signals.dm), -9, 10 * np.log(np.clip(signals.dm, 0, 1e5) + 30))
    points = np.column_stack([sky, dm])
    rivals = np.maximum(_rivals(signals, points / 2, 0.25), _rivals(signals, points / 2, 0.75))
    widest = _CHANCE_ACROSS_BEAMS * _NEIGHBOURHOOD / np.maximum(rivals, 1)
    # Of five grids shifted along the diagonal, one keeps any pair within a fifth of a cell whole.
    for shift in np.arange(0.1, 1, 0.2):
        free = np.flatnonzero(parent == np.arange(len(parent)))
        key = grid_cells(points[free] / 5, shift) * _CELL_STRIDE + signals.log_period[free]
        order = np.argsort(key, kind="stable")
        _join_neighbours(signals, free[order], key[order], widest[free[order]], parent)
    return parent


def _rivals(signals: Signals, points: np.ndarray, shift: float) -> np.ndarray:
    """How many significant signals lie around each fold, in position, DM and period."""
    key = grid_cells(points, shift) * _CELL_STRIDE + signals.log_period
    # Many detections of one signal must count as one.
    step = 2 * EARTH_DOPPLER
    taken = np.sort(np.floor(key[signals.is_significant] / step))
    taken = taken[np.diff(taken, prepend=-np.inf) > 0] * step
    low, high = np.searchsorted(taken, [key - _NEIGHBOURHOOD, key + _NEIGHBOURHOOD])
    return high - low


def _join_neighbours(
    signals: Signals, rows: np.ndarray, key: np.ndarray, widest: np.ndarray, parent: np.ndarray
) -> None:
    """Point each row at a brighter, significant row beside it in `key`, which ascends."""
    is_bright = signals.is_significant[rows]

    def join(asking: np.ndarray, offered: np.ndarray) -> bool:
        """Both are positions in `rows`. True if any row found a parent."""
        before = parent[rows[asking]]
        place = np.searchsorted(offered, asking)
        for offset in (-2, -1, 0, 1, 2):
            other = offered[np.clip(place + offset, 0, len(offered) - 1)]
            miss = np.abs(key[asking] - key[other])
            near = (miss <= widest[asking]) & (rows[other] < parent[rows[asking]])
            row, head, limit = rows[asking[near]], rows[other[near]], widest[asking[near]]
            same = _same_signal(signals, row, head, limit)
            parent[row[same]] = head[same]
        return bool((parent[rows[asking]] != before).any())

    bright = np.flatnonzero(is_bright)
    while len(bright) and join(bright, bright):
        bright = bright[parent[rows[bright]] == rows[bright]]
    if len(bright):
        join(np.flatnonzero(~is_bright), np.flatnonzero(is_bright))


def _same_signal(
    signals: Signals, row: np.ndarray, head: np.ndarray, widest: np.ndarray
) -> np.ndarray:
    same_epoch = np.abs(signals.mjd[row] - signals.mjd[head]) < 1e-3
    tolerance = signals.period_error[row] + signals.period_error[head]
    tolerance += np.where(same_epoch, 0, 2 * EARTH_DOPPLER + _ORBIT_DOPPLER)
    miss = np.abs(signals.log_period[row] - signals.log_period[head])
    apart = np.linalg.norm(signals.direction[row] - signals.direction[head], axis=1)
    return (
        (miss <= tolerance)
        & (signals.rounding[row] <= widest)
        & (apart <= np.radians(2 * signals.beam_radius[row]))
        & _dms_agree(signals, row, head)
    )


def _dms_agree(signals: Signals, row: np.ndarray, head: np.ndarray) -> np.ndarray:
    """True too where either DM is unknown."""
    error = signals.dm_error
    return ~(np.abs(signals.dm[row] - signals.dm[head]) > np.hypot(error[row], error[head]))


def _roots(parent: np.ndarray) -> np.ndarray:
    while not np.array_equal(grandparent := parent[parent], parent):
        parent = grandparent
    return parent
