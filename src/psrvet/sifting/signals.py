"""The one driver: each part of a survey into sightings, and then all of those into signals."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.errors import UsageError
from psrvet.sifting import parameters as model
from psrvet.sifting.arrays import distinct, stacked, take
from psrvet.sifting.birdies import NO_MATCHES, Matches
from psrvet.sifting.detections import Detections, Grade, Measured, measure
from psrvet.sifting.joining import join_sightings
from psrvet.sifting.known import Names
from psrvet.sifting.observations import UNDATED, Beams, Tiling, epochs
from psrvet.sifting.order import Extent, Summary, summarise
from psrvet.sifting.parts import Survey, split
from psrvet.sifting.rfi import rfi_odds
from psrvet.sifting.sightings import Sightings, find_sightings

ALONE, UNSCORED = -1, -2
"""In place of a row's group."""
FEWEST_FAINT, SHARE_OF_FAINT, FAINT_IN_PAIRS = 100_000, 0.05, 4_000_000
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


@dataclass(frozen=True, eq=False)
class Sifting:
    """The signals that get a row, and then one value for each row of the survey."""

    summary: Summary
    measured: Measured
    """Of each signal, at its fundamental."""
    named: Matches
    """The rows that earn a name themselves, if all were to be named."""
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


def sift_survey(
    survey: Survey,
    names: Names | None = None,
    options: Options | None = None,
    *,
    name_all: bool = False,
    folds: int | None = None,
    advance: Callable[[int], None] = lambda rows: None,
) -> Sifting:
    """The result depends neither on the order of the rows nor on the size of the parts.

    Rows after the first `folds` are context: they make no signal, and are left out of the result.
    """
    options, folds = options or Options(), len(survey) if folds is None else folds
    epoch = epochs(survey.column)
    gathering = _Gathering(survey, names, options, name_all)
    parts = split(survey, epoch)
    for rows, part in zip(parts, survey.parts(parts), strict=True):
        order = part.strongest_first()
        gathering.add(rows[order], part.subset(order), epoch[rows[order]])
        advance(len(rows))
    del parts

    sightings, sighting = gathering.sightings()
    maybe = sightings.context.maybe
    repeats = np.where(maybe >= 0, sighting[maybe], -1)
    is_listed_rfi = np.append(names.is_rfi if names else [], False).astype(bool)
    signals, found, signal = join_sightings(sightings, repeats, is_listed_rfi, options.faint_pairs)
    group = np.append(found.gathered[signal], [UNSCORED, ALONE]).astype(np.int32)[sighting]
    del sighting

    place, is_detected, size = gathering.places(), gathering.is_detected, len(found.head)
    is_detected[sightings.leads.row[found.lead]] = True
    counted = np.flatnonzero(is_detected & (group >= 0))
    dated = counted[epoch[counted] != UNDATED]
    extent = Extent(
        folds=np.bincount(group[:folds][group[:folds] >= 0], minlength=size),
        beams=distinct(group[counted], place[counted], size),
        epochs=np.maximum(distinct(group[dated], epoch[dated], size), 1),
    )
    summary, measured, position = summarise(sightings, signals, found, extent, options.dm_range)
    rfi = np.append(rfi_odds(signals, found.evidence) >= model.MERGE, [False, False])[group]
    named = stacked(gathering.named).best()
    rfi[named.row] |= is_listed_rfi[named.source] & (group[named.row] < 0)
    signal_of = np.append(position, np.array([-1, -1], np.int32))[group]
    for_rows = (values[:folds] for values in (signal_of, group, epoch, place, is_detected, rfi))
    return Sifting(summary, measured, named, *for_rows)


class _Gathering:
    """What is kept of the parts."""

    def __init__(self, survey: Survey, names: Names | None, options: Options, name_all: bool):
        self._names, self._options, self._name_all = names, options, name_all
        self._least_score = _least_score_kept(survey.column("score"), options)
        self._found: list[Sightings] = []
        self._beams: list[Beams] = []
        self._sighting = np.full(len(survey), UNSCORED, np.int32)
        self._beam = np.full(len(survey), -1, np.int32)
        self.is_detected = np.zeros(len(survey), bool)
        self.named = [NO_MATCHES]

    def add(self, rows: np.ndarray, part: Detections, epoch: np.ndarray) -> None:
        """Whole epochs, strongest first."""
        seen, beam_size = measure(part)._replace(epoch=epoch), self._options.beam_size
        tiling = Tiling(part, seen)
        seen.beams[:] = tiling.in_epoch[tiling.spot]
        seen.spacing[:] = beam_size or tiling.spacing[tiling.spot]
        is_kept = (seen.grade >= Grade.PROMISING) | (seen.score > self._least_score)
        named = NO_MATCHES
        if self._names:
            asked = np.flatnonzero(is_kept | self._name_all)
            named = self._names.match(rows[asked], take(seen, asked))
            named = named._replace(row=asked[named.row])
            if self._name_all:
                self.named.append(named._replace(row=rows[named.row]))
            named = take(named, is_kept[named.row])
            own = take(named, (named.ratio == 0) & ~self._names.is_rfi[named.source])
            seen.pulsar[own.row] = own.source
        found, sighting = find_sightings(rows, part, seen, tiling, named, is_kept, beam_size)
        before = sum(len(each.seen.snr) for each in self._found)
        self._sighting[rows] = np.where(sighting >= 0, sighting + before, ALONE)
        self._beam[rows] = tiling.beam + sum(len(each.ra) for each in self._beams)
        self.is_detected[rows] = seen.grade >= Grade.DETECTED
        found.lines.sighting[:] += before
        self._found.append(found)
        self._beams.append(tiling.beams)

    def sightings(self) -> tuple[Sightings, np.ndarray]:
        """All of them, strongest first, and each row's. The parts are used up."""
        tables = [list(parts) for parts in zip(*self._found, strict=True)]
        self._found.clear()
        seen, context, lines, leads = (stacked(tables.pop(0)) for _ in Sightings._fields)
        order = np.lexsort((context.tie, -seen.snr, -seen.grade))
        for values in (*seen, *context):
            values[:] = values[order]
        moved = np.append(np.argsort(order), [UNSCORED, ALONE]).astype(np.int32)
        lines = lines._replace(sighting=moved[lines.sighting])
        by_sighting = np.lexsort((leads.period, lines.sighting))
        found = Sightings(seen, context, take(lines, by_sighting), take(leads, by_sighting))
        return found, moved[vars(self).pop("_sighting")]

    def places(self) -> np.ndarray:
        return np.append(stacked(self._beams).places(), np.int32(0))[vars(self).pop("_beam")]


def _least_score_kept(score: np.ndarray, options: Options) -> float:
    fewest = FAINT_IN_PAIRS if options.faint_pairs else FEWEST_FAINT
    faint = score[score < PASS_SCORE]
    dropped = len(faint) - max(fewest, int(SHARE_OF_FAINT * len(faint)))
    if dropped <= 0:
        return -np.inf
    faint.partition(dropped)
    return faint[dropped]
