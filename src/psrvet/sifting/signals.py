"""The one driver. Epochs are sifted some at a time, so a survey is never all in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.errors import UsageError
from psrvet.sifting import rfi
from psrvet.sifting.arrays import distinct, greatest, stacked, take
from psrvet.sifting.detections import Detections, Grade, Measured, measure
from psrvet.sifting.known import Names
from psrvet.sifting.observations import UNDATED, Beams, Tiling, epochs
from psrvet.sifting.order import Summary, summarise
from psrvet.sifting.parameters import MERGE
from psrvet.sifting.stages import join_across_epochs, join_within_epochs, name

ALONE, UNSCORED = -1, -2
"""In place of a row's group."""
ROWS_IN_PART, MOST_ROWS_IN_PART = 1 << 17, 2_000_000
"""An epoch that is larger still is sifted in bands of declination, and then of period."""
FEWEST_FAINT, SHARE_OF_FAINT, SHARE_IN_PAIRS = 100_000, 0.05, 0.25
"""How many of the lone folds that are not significant are compared with other epochs."""
_LARGEST_BEAM = 90.0


@dataclass(frozen=True, kw_only=True)
class Options:
    beam_size: float | None = None
    """FWHM in degrees. Without it, the spacing of each epoch's beams sets a limit."""
    dm_range: tuple[float, float] | None = None
    """Signals outside it come after those inside."""
    faint_pairs: bool = False
    """Also look for pairs among the folds that score lowest."""

    def __post_init__(self) -> None:
        if self.beam_size is not None and not 0 < self.beam_size < _LARGEST_BEAM:
            raise UsageError(f"the beam's size must be above 0 and below {_LARGEST_BEAM:g} degrees")
        if self.dm_range is not None and not self.dm_range[0] <= self.dm_range[1]:
            raise UsageError("give the range of DM with its lower end first")


class Survey(NamedTuple):
    column: Callable[[str], np.ndarray]
    """One of `Detections`, for all the rows."""
    parts: Callable[[Sequence[np.ndarray]], Iterator[Detections]]
    folds: int
    """Rows beyond so many are context: they make no signal, and are left out of the result."""

    @classmethod
    def of(cls, rows: Detections) -> "Survey":
        return cls(vars(rows).__getitem__, lambda parts: map(rows.subset, parts), len(rows))


class Sifting(NamedTuple):
    """The signals that get a row, and then one value for each row of the survey."""

    summary: Summary
    measured: Measured
    signal_of: np.ndarray
    """The position of its signal, or -1."""
    group: np.ndarray
    """Shared by the rows of a signal, even one that gets no row; or ALONE, or UNSCORED."""
    epoch: np.ndarray
    place: np.ndarray
    """A number for its beam."""
    is_detected: np.ndarray
    """Whether it shows its signal by its own significance, or leads it."""
    rfi: np.ndarray
    source: np.ndarray
    """Its signal's number in the catalogue, or -1; and the next, that signal's period. Both are
    empty unless all the rows were to be named."""
    fundamental: np.ndarray


def sift_survey(
    survey: Survey, names: Names | None, options: Options, *, name_all: bool = False
) -> Sifting:
    """The result depends neither on the order of the rows nor on the size of the parts."""
    epoch, least_score = epochs(survey.column), _least_score_kept(survey.column("score"), options)
    size = len(epoch)
    group, beam = np.full(size, UNSCORED, np.int32), np.full(size, -1, np.int32)
    is_detected = np.zeros(size, bool)
    sightings: list[Measured] = []
    beams: list[Beams] = []
    source, fundamental = (
        np.full(size * name_all, -1, np.int32),
        np.zeros(size * name_all, np.float32),
    )
    parts = _parts(survey, epoch)
    for rows, seen, tiling in map(partial(_measured, epoch, options), parts, survey.parts(parts)):
        is_kept = (seen.grade >= Grade.PROMISING) | (seen.score > least_score)
        head = join_within_epochs(seen, tiling, names, is_kept, options.beam_size)
        is_kept = np.bincount(head, minlength=len(rows)) > ~is_kept
        number = np.cumsum(is_kept) - 1 + sum(len(each.snr) for each in sightings)
        group[rows] = np.where(is_kept, number, ALONE)[head]
        beam[rows] = tiling.beam + sum(len(each.ra) for each in beams)
        is_detected[rows] = seen.grade >= Grade.DETECTED
        sightings.append(take(seen, np.flatnonzero(is_kept)))
        beams.append(tiling.beams)
        if name_all:
            name(seen, np.flatnonzero(~is_kept[head]), names)
            source[rows], fundamental[rows] = seen.source, np.exp(seen.log_period)
    del parts
    place = np.append(stacked(beams).places(), np.int32(0))[beam]
    del beam

    is_listed = np.append(names.is_rfi if names else [], False).astype(bool)
    signals, evidence, signal = _signals(sightings, is_listed, options)
    group, count = np.append(signal, [UNSCORED, ALONE]).astype(np.int32)[group], len(evidence)
    is_detected[signals.lead] = True
    counted, folded = np.flatnonzero(is_detected & (group >= 0)), group[: survey.folds]
    dated = counted[epoch[counted] != UNDATED]
    extent = (
        np.bincount(folded[folded >= 0], minlength=count),
        distinct(group[counted], place[counted], count),
        np.maximum(distinct(group[dated], epoch[dated], count), 1),
    )
    maybe = np.where(signals.maybe >= 0, group[signals.maybe], -1)
    summary, order = summarise(signals, evidence, extent, maybe, options.dm_range)
    position = np.full(count + 2, -1, np.int32)
    position[order] = np.arange(len(order))
    is_rfi = np.append(rfi.rfi_odds(signals, evidence) >= MERGE, [False, False])[group]
    if name_all:
        rows = np.flatnonzero(group >= 0)
        source[rows], fundamental[rows] = (
            signals.source[group[rows]],
            np.exp(signals.log_period)[group[rows]],
        )
        is_rfi |= is_listed[source]
    for_rows = position[group], group, epoch, place, is_detected, is_rfi, source, fundamental
    return Sifting(summary, take(signals, order), *(each[: survey.folds] for each in for_rows))


def _measured(
    epoch: np.ndarray, options: Options, rows: np.ndarray, part: Detections
) -> tuple[np.ndarray, Measured, Tiling]:
    """Of the rows that have a period and a score, strongest first."""
    order = np.argsort(part.weakness())
    order = order[np.isfinite(part.period + part.score)[order]]
    rows, part = rows[order], part.subset(order)
    seen = measure(part)._replace(epoch=epoch[rows], lead=rows.copy())
    seen.slowest[:] = greatest(seen.epoch, part.period, seen.epoch.max(initial=0) + 1)[seen.epoch]
    tiling = Tiling(part, seen)
    seen.beams[:] = tiling.in_epoch[tiling.spot]
    seen.spacing[:] = options.beam_size or tiling.spacing[tiling.spot]
    return rows, seen, tiling


def _signals(
    sightings: list[Measured], is_listed: np.ndarray, options: Options
) -> tuple[Measured, np.ndarray, np.ndarray]:
    """The signals, their evidence for RFI, and each sighting's signal. The list is used up."""
    columns = [list(parts) for parts in zip(*sightings, strict=True)]
    order = np.argsort(np.concatenate([each.weakness for each in sightings]), kind="stable")
    sightings.clear()
    seen = Measured(*(np.concatenate(columns.pop(0))[order] for _ in Measured._fields))
    heads, signal = np.unique(
        join_across_epochs(seen, options.faint_pairs).parent, return_inverse=True
    )
    columns = [[values] for values in seen]
    del seen
    signals = Measured(*(columns.pop(0)[0][heads] for _ in Measured._fields))
    evidence, gathered = rfi.judge(signals, is_listed[signals.source])
    return signals, evidence, gathered[signal][np.argsort(order)]


def _least_score_kept(score: np.ndarray, options: Options) -> float:
    faint = score[score < PASS_SCORE]
    share = SHARE_IN_PAIRS if options.faint_pairs else SHARE_OF_FAINT
    dropped = len(faint) - int(share * max(len(faint), FEWEST_FAINT / SHARE_OF_FAINT))
    if dropped <= 0:
        return -np.inf
    faint.partition(dropped)
    return faint[dropped]


def _parts(survey: Survey, epoch: np.ndarray) -> list[np.ndarray]:
    """The rows of whole epochs. There is at least one part."""
    counts = np.bincount(epoch, minlength=1)
    is_large = counts > ROWS_IN_PART
    before = np.cumsum(counts) - counts
    begins = (np.diff(before // ROWS_IN_PART, prepend=0) > 0) | is_large
    part = np.cumsum(begins).astype(np.uint16)[epoch]
    parts = np.split(np.argsort(part, kind="stable").astype(np.int32), before[begins])
    for column in ("dec", "period"):
        if max(map(len, parts)) > MOST_ROWS_IN_PART:
            values = survey.column(column)
            parts = [band for rows in parts for band in _bands(rows, values[rows])]
    return [rows for rows in parts if len(rows)] or parts[:1]


def _bands(rows: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
    if len(rows) <= MOST_ROWS_IN_PART:
        return [rows]
    order, step = np.argsort(values), MOST_ROWS_IN_PART // 4
    return np.split(rows[order], values[order].searchsorted(values[order[step::step]]))
