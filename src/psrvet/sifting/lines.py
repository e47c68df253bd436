"""Periods that turn up all over the sky, and so come from the ground."""

from typing import NamedTuple

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.sifting.arrays import chance_of, hashed, quantile, starts
from psrvet.sifting.findings import Doubt, Rfi
from psrvet.sifting.folds import Folds, dm_cells
from psrvet.sifting.sightings import Sightings

_FAR_APART = np.radians(3.0)
_STEP, _LOWEST = 5e-6, -21
"""Of log period."""
# Widths of a bin, in steps. The second holds a line that barycentring has moved about.
_WIDTHS = (2, 42, 400)
_SIGNAL_WIDTHS = (4, 24, 90, 400, 1600)
_BACKGROUND = round(0.1 / _STEP)
"""Half the range that sets how many positions a bin has by chance."""
_FEWEST_POSITIONS, _FEWEST_SIGNALS = 5, 3
_CHANCE, _CHANCE_WORTH_NOTING = 2e-5, 2e-3
_OVER_FOLDS, _OVER_SIGNALS = 3, 10
"""A bin is blamed as a whole, so its line must outnumber what else is in it this many times."""
_MARKS_AT_ONCE = 1 << 21
_NOISE_SNR = 7
_WANDER = 3e-5


class Lines(NamedTuple):
    """Ranges of steps that do not overlap, ascending."""

    start: np.ndarray
    stop: np.ndarray

    @classmethod
    def of(cls, ranges: list[tuple[np.ndarray, np.ndarray]]) -> "Lines":
        start, stop = (np.sort(np.concatenate(ends)) for ends in zip(*ranges, strict=True))
        begins = np.ones(len(start), bool)
        begins[1:] = start[1:] > stop[:-1]
        return cls(start[begins], stop[np.roll(begins, -1)])

    def holding(self, step: np.ndarray) -> np.ndarray:
        """The line of each step, or -1."""
        line = self.start.searchsorted(step, side="right") - 1
        return np.where(step < np.append(self.stop, 0)[line], line, -1)


def marks(folds: Folds) -> np.ndarray:
    """Eight bytes a fold: its period, its cell in two grids of the sky, and if it is vague."""
    packed = _steps(folds.log_period)
    # One patch of sky can straddle the cells of one grid, but not of both.
    for shift in (0.25, 0.75):
        corner = np.floor(folds.columns.direction / _FAR_APART + shift).astype(np.int64) + 19
        packed = packed << 16 | (corner[:, 0] * 40 + corner[:, 1]) * 40 + corner[:, 2]
    return np.where(folds.columns.has_position, packed << 1 | _is_vague(folds.slack), -1)


def find_lines(marked: np.ndarray) -> tuple[Lines, Lines]:
    """Where folds of any score lie at more positions than chance allows: narrow lines, and all."""
    marked = np.sort(marked)
    marked = marked[marked.searchsorted(0) :]
    ranges = []
    for width in _WIDTHS:
        for shift in (0, width // 2):
            edges = ((marked[_MARKS_AT_ONCE::_MARKS_AT_ONCE] >> 33) + shift) // width * width
            counted = [
                _positions(((some >> 33) + shift) // width, some >> 17 & 0xFFFF, some >> 1 & 0xFFFF)
                for some in np.split(marked, marked.searchsorted(edges - shift << 33))
            ]
            bins, positions = map(np.concatenate, zip(*counted, strict=True))
            total = np.append(0, np.cumsum(positions))
            enough, reach = np.flatnonzero(positions >= _FEWEST_POSITIONS), _BACKGROUND // width
            around = np.diff(total[_within(bins, bins[enough], reach)], axis=0)[0]
            expected = (around - positions[enough] + 1) / (2 * reach)
            is_line = chance_of(positions[enough], expected) < _CHANCE
            is_line &= positions[enough] >= _OVER_FOLDS * expected
            start = bins[enough[is_line]] * width - shift
            ranges.append((start, start + width))
    return Lines.of(ranges[:-2]), Lines.of(ranges)


def on_lines(marked: np.ndarray, lines: tuple[Lines, Lines]) -> np.ndarray:
    """A period that is known well is not blamed for a line that is merely near it."""
    flagged = np.zeros(len(marked), bool)
    for start in range(0, len(marked) if len(lines[1].start) else 0, _MARKS_AT_ONCE):
        some = marked[start : start + _MARKS_AT_ONCE]
        flagged[start:][: len(some)] = _is_on(lines, some >> 33, some & 1 > 0) & (some >= 0)
    return flagged


def flag_sightings(seen: Sightings, lines: tuple[Lines, Lines]) -> None:
    step = _steps(seen.log_period)
    rows = np.flatnonzero(_is_on(lines, step, _is_vague(seen.slack)) & seen.direction.any(axis=1))
    _flag(seen, rows, lines[1].holding(step[rows]), sure=True)


def flag_signals(seen: Sightings, rows: np.ndarray, came_back: np.ndarray) -> None:
    """Few signals are significant, so three at one period are too many, and two are suspect.

    `rows` are the brightest sightings of distinct signals. Those count as two that differ in
    either place or DM.
    """
    rows = rows[seen.direction[rows].any(axis=1) & ~seen.is_rounded[rows]]
    if len(rows) < 2:
        return
    step = _steps(seen.log_period[rows])
    cells = [
        hashed(
            *np.floor(seen.direction[rows].T / (4 * seen.radius[rows].max()) + shift),
            dm_cells(seen.dm[rows], shift, 0.7),
        )
        >> 47
        for shift in (0.25, 0.75)
    ]
    sure, suspect = [], []
    for width in _SIGNAL_WIDTHS:
        for shift in (0, width // 2):
            bins, count = _positions((step + shift) // width, *cells)
            shared, reach = np.flatnonzero(count > 1), 5 * _BACKGROUND // width
            # Counted by the bin, so that other lines do not hide this one, until most are taken.
            below, above = _within(bins, bins[shared], reach)
            taken = np.maximum(shared - below + 0.5, above - shared - 0.5) / (reach + 1)
            total = np.append(0, np.cumsum(count))
            mean = (total[above] - total[below] - count[shared]) / (2 * reach)
            expected = np.maximum(-np.log1p(-taken), mean * (taken > 0.5))
            chance = chance_of(count[shared] - 1, expected)
            chance[count[shared] < _OVER_SIGNALS * expected] = 1
            start = bins[shared] * width - shift
            is_sure = (count[shared] >= _FEWEST_SIGNALS) & (chance < _CHANCE)
            sure.append((start[is_sure], start[is_sure] + width))
            start = start[chance < _CHANCE_WORTH_NOTING]
            suspect.append((start, start + width))
    for ranges in (sure, suspect):
        vague = seen.slack[rows] >= _SIGNAL_WIDTHS[-1] * _STEP / 8
        lines = Lines.of(ranges[:-2]), Lines.of(ranges)
        on = _is_on(lines, step, vague)
        _flag(seen, rows[on], lines[1].holding(step[on]), ranges is sure and ~came_back[rows[on]])


def _flag(seen: Sightings, rows: np.ndarray, line: np.ndarray, sure: np.ndarray | bool) -> None:
    """Flag the sightings on each line, but for those that are unlike the rest of it."""
    size = line.max(initial=0) + 1
    near = _at_the_line(seen.log_period[rows], 2 * seen.slack[rows] + _WANDER, line, size)
    rows, line, sure = rows[near], line[near], np.broadcast_to(sure, near.shape)[near]
    count = np.bincount(line, minlength=size)[line]
    dm = np.log(np.fmax(seen.dm[rows], 0) + 10)
    offset = np.abs(dm - quantile(line, dm, size, 0.5)[line])
    spread = quantile(line, offset, size, 0.5)[line]
    room = 5 * spread + 1.5 * seen.dm_slack[rows] / np.exp(dm)
    # RFI that shows at any DM is brightest at a low one, so its sightings agree all the same.
    one_dm = (spread < 0.2) & (np.bincount(line, seen.is_scattered[rows], size)[line] < count / 3)
    other_dm = one_dm & (offset > room) & ~np.isnan(seen.dm[rows])
    usual = np.fmax(quantile(line, seen.snr[rows], size, 0.9)[line] * (count > 1), _NOISE_SNR)
    # RFI that shows in every beam elsewhere would not keep to one here.
    in_beams = np.bincount(line, seen.rfi[rows] != Rfi.NO, size)[line] > count / 2
    confined = in_beams & (seen.in_pointing[rows] > 3) & (seen.snr[rows] >= 2 * _NOISE_SNR)

    passes = seen.score[rows] >= PASS_SCORE
    same_dm = one_dm & ~other_dm & (count > 2)
    innocent = seen.is_compact[rows] & ~same_dm
    innocent |= passes & other_dm & ((count > 4) | seen.is_adjacent[rows])
    unsure = passes & (other_dm | confined | seen.is_compact[rows] | (seen.snr[rows] >= 2 * usual))
    accused = (seen.rfi[rows] == Rfi.NO) & (seen.source[rows] < 0) & ~innocent
    seen.rfi[rows[accused & ~unsure & sure]] = Rfi.ALL_OVER
    seen.doubt[rows[accused]] = Doubt.ELSEWHERE


def _at_the_line(
    log_period: np.ndarray, room: np.ndarray, line: np.ndarray, size: int
) -> np.ndarray:
    """A bin is wider than its line, and hundreds of bins would cover a tenth of all periods."""
    offset = np.abs(log_period - quantile(line, log_period, size, 0.5)[line])
    is_central = offset <= room + 4 * quantile(line, offset, size, 0.5)[line]
    # One bin may hold a second, thinner line.
    below, above = np.sort(log_period).searchsorted([log_period - room, log_period + room])
    return is_central | (above - below >= _FEWEST_POSITIONS)


def _steps(log_period: np.ndarray) -> np.ndarray:
    return ((log_period - _LOWEST) / _STEP).astype(np.int64)


def _is_vague(slack: np.ndarray) -> np.ndarray:
    return slack >= _WIDTHS[-1] * _STEP / 4


def _is_on(lines: tuple[Lines, Lines], step: np.ndarray, vague: np.ndarray) -> np.ndarray:
    return np.where(vague, lines[1].holding(step), lines[0].holding(step)) >= 0


def _within(bins: np.ndarray, at: np.ndarray, reach: int) -> np.ndarray:
    return bins.searchsorted([at - reach, at + reach + 1])


def _positions(bins: np.ndarray, *grids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bins in use, and how many cells each has in the grid that gives it the fewest."""
    counts = []
    for cells in grids:
        pairs = np.sort(bins << 16 | cells)
        used = pairs[starts(pairs)] >> 16
        first = np.flatnonzero(starts(used))
        counts.append(np.diff(first, append=len(used)))
    return used[first], np.minimum(*counts)
