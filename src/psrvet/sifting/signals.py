"""The one driver. Epochs are sifted some at a time, so a survey is never all in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.errors import UsageError
from psrvet.sifting import rfi
from psrvet.sifting.arrays import distinct, greatest, stacked, take
from psrvet.sifting.detections import Detections, Failing, Grade, Measured, measure, strongest_first
from psrvet.sifting.fading import judge_fading
from psrvet.sifting.known import Names
from psrvet.sifting.links import Linking
from psrvet.sifting.observations import UNDATED, Beams, Tiling, epochs
from psrvet.sifting.order import summarise
from psrvet.sifting.ratios import ratio_texts
from psrvet.sifting.survey import Survey
from psrvet.tables.picked import Searched
from psrvet.tables.ranked import Ranked

if TYPE_CHECKING:
    from psrvet.catalogue.reading import Catalogue
    from psrvet.tables.on_disk import Store

ALONE, UNSCORED = -1, -2
"""In place of a row's signal."""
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


class Sifting:
    """The result depends neither on the order of the rows nor on the size of the parts.

    `summary`, `measured` and `leads` are of the signals that get a row, in order.
    """

    epoch: np.ndarray
    place: np.ndarray
    """A number for each row's beam."""
    is_detected: np.ndarray
    """Whether each row shows its signal by its own significance, or leads it."""

    def __init__(
        self,
        table: "Ranked | Store",
        catalogue: "Catalogue | None" = None,
        options: Options | None = None,
        searches: Sequence[Searched] = (),
    ) -> None:
        self.table, self.catalogue, self.names = table, catalogue, Names(table, catalogue)
        options = options or Options()
        group, sightings = self._sightings(Survey(table, searches), options)
        signals, evidence, signal = _join_across_epochs(sightings, self.names, options.faint_pairs)
        group, count = _renumbered(group, signal), len(evidence)
        self.is_detected[signals.lead] = True
        counted, folded = np.flatnonzero(self.is_detected & (group >= 0)), group[: len(table)]
        dated = counted[self.epoch[counted] != UNDATED]
        self._summary, order = summarise(
            signals,
            evidence,
            folds=np.bincount(folded[folded >= 0], minlength=count),
            beams=distinct(group[counted], self.place[counted], count),
            epochs=np.maximum(distinct(group[dated], self.epoch[dated], count), 1),
            maybe=np.where(signals.maybe >= 0, group[signals.maybe], -1),
            dm_range=options.dm_range,
        )
        self._measured = signals = take(signals, order)
        self._signal = _renumbered(folded, np.argsort(order))
        self.epoch, self.place = self.epoch[: len(table)], self.place[: len(table)]
        self.is_detected = self.is_detected[: len(table)]
        listed = slice(self._summary.is_listed.sum())
        self.summary, self.measured = take(self._summary, listed), take(self._measured, listed)
        self.leads = self.measured.lead
        self.signal_of = np.maximum(self._signal, -1, out=folded)
        """For each row; -1 for a lone fold, or one without a score."""
        self.signal_of[self._signal >= listed.stop] = -1

    def column(self, name: str) -> np.ndarray:
        table = self.table
        return getattr(table, name) if isinstance(table, Ranked) else table.column(name)

    def _sightings(self, survey: Survey, options: Options) -> tuple[np.ndarray, list[Measured]]:
        """What each epoch saw of each signal, and before that each row's sighting."""
        self.epoch = epoch = epochs(survey.column)
        self.is_detected = np.zeros(len(epoch), bool)
        group, beam = np.full(len(epoch), UNSCORED, np.int32), np.full(len(epoch), -1, np.int32)
        least_score = _least_score_kept(survey.column("score"), options)
        sightings: list[Measured] = []
        beams: list[Beams] = []
        for rows, part in survey.parts(epoch):
            seen, tiling = _measured(part, rows, epoch[rows], options.beam_size)
            rows = seen.lead.copy()
            self.is_detected[rows] = seen.grade >= Grade.DETECTED
            # Mere noise joins no other epoch, so only a small survey keeps it.
            is_kept = (seen.score > least_score) & (self.is_detected[rows] | (least_score < 0))
            is_kept |= seen.grade >= Grade.PROMISING
            may_name = is_kept | self.is_detected[rows] | (self.catalogue is None)
            head = _join_within_epochs(seen, tiling, self.names, may_name)
            is_kept = np.bincount(head, minlength=len(rows)) > ~(is_kept | (seen.source >= 0))
            number = np.cumsum(is_kept) - 1 + sum(len(each.snr) for each in sightings)
            group[rows] = np.where(is_kept, number, ALONE)[head]
            beam[rows] = tiling.beam + sum(len(each.ra) for each in beams)
            sightings.append(take(seen, np.flatnonzero(is_kept)))
            beams.append(tiling.beams)
        self.place = np.append(stacked(beams).places(), np.int32(0))[beam]
        return group, sightings

    @cached_property
    def folds(self) -> Ranked:
        """The table, with `group`, `rfi`, `known` and `harmonic` worked out over all its rows."""
        folds = self.table if isinstance(self.table, Ranked) else self.table.whole()
        group = self._groups(np.argsort(-folds.score, kind="stable"))
        return self._annotated(folds, self._signal, group)

    def _groups(self, best_first: np.ndarray) -> np.ndarray:
        """For each row: from 1, in the order of each group's best; 0 if it was not scored."""
        signal, position = self._signal[best_first], np.arange(len(best_first), dtype=np.int32)
        first, grouped, group = position.copy(), position[signal >= 0], np.empty_like(signal)
        _, earliest, which = np.unique(signal[grouped], return_index=True, return_inverse=True)
        first[grouped], is_scored = grouped[earliest][which], signal != UNSCORED
        group[best_first] = np.cumsum(is_scored & (first == position))[first] * is_scored
        return group

    def _annotated(self, folds: Ranked, signal: np.ndarray, group: np.ndarray) -> Ranked:
        source = _renumbered(signal, self._measured.source).clip(min=-1)
        harmonic, named = np.full(len(signal), "", object), source >= 0
        harmonic[named] = ratio_texts(folds.period[named] / self._summary.period[signal[named]])
        known = self.names.names[source].tolist()
        is_rfi = _renumbered(signal, self._summary.rfi) > 0
        return replace(folds, known=known, harmonic=harmonic.tolist(), group=group, rfi=is_rfi)


def _measured(
    part: Detections, rows: np.ndarray, epoch: np.ndarray, beam_size: float | None
) -> tuple[Measured, Tiling]:
    """Of the rows that have a period and a score, strongest first."""
    seen = measure(part)._replace(epoch=epoch, lead=rows)
    order = strongest_first(seen)
    order = order[np.isfinite(part.period + part.score)[order]]
    seen = take(seen, order)
    seen.slowest[:] = greatest(seen.epoch, seen.lead_period, epoch.max(initial=0) + 1)[seen.epoch]
    return seen, Tiling(seen, take(Beams(part.ra, part.dec, part.beam), order), beam_size)


def _join_within_epochs(
    seen: Measured, tiling: Tiling, names: Names, may_name: np.ndarray
) -> np.ndarray:
    """Each row's head: duplicates first, and then harmonics."""
    rows, is_searched = np.arange(len(may_name)), seen.failings >= Failing.NO_FOLD
    linking = Linking(seen, rows, across_epochs=False)
    linking.join(seen.grade >= Grade.DETECTED, harmonics=False)
    is_head = linking.parent == rows
    seen.power[:] = np.sqrt(np.bincount(linking.parent, seen.snr**2, len(rows)))
    doubled = np.flatnonzero(is_head & (seen.peaks > 1))
    linking.unite(doubled, doubled)
    names.give(seen, np.flatnonzero(is_head & may_name))
    # Each pass starts from the fundamentals of the last, and so reaches further along a comb.
    heads = np.flatnonzero(seen.grade == Grade.SIGNIFICANT)
    for _ in range(3):
        heads = linking.join(np.isin(rows, heads), harmonics=True)

    head = linking.parent
    seen.dm_odds[:] = rfi.judge_dms(seen, head, tiling.spot)
    # Searches and folds measure S/N differently, and a search has seen every beam.
    is_judged = is_searched == greatest(head, is_searched, len(rows))[head]
    rows = rows[is_judged & (seen.grade >= Grade.DETECTED) & (np.bincount(head)[head] > 1)]
    seen.lit[:] = np.maximum(distinct(head[rows], tiling.spot[rows], len(head)), 1)
    judge_fading(seen, tiling, rows, head[rows])
    return head


def _join_across_epochs(
    sightings: list[Measured], names: Names, faint_pairs: bool
) -> tuple[Measured, np.ndarray, np.ndarray]:
    """The signals, their evidence for RFI, and each sighting's signal. The list is used up."""
    seen = stacked(sightings)
    sightings.clear()
    seen = take(seen, order := strongest_first(seen))
    # A fold adds an epoch by its own significance, not by the period that it was folded at.
    linking = Linking(seen, np.flatnonzero(seen.grade >= Grade.DETECTED), across_epochs=True)
    if len(np.unique(seen.epoch)) > 1:
        linking.join((seen.grade >= Grade.PROMISING) | faint_pairs, harmonics=False)
        linking.join(seen.grade == Grade.SIGNIFICANT, harmonics=True)
    # A known source is one signal.
    named = np.flatnonzero((linking.parent == np.arange(len(seen.snr))) & (seen.source >= 0))
    _, first, source = np.unique(seen.source[named], return_index=True, return_inverse=True)
    linking.unite(named, named[first][source])
    heads, signal = np.unique(linking.parent, return_inverse=True)
    del linking
    seen = take(seen, heads)
    evidence, gathered = rfi.judge(seen, names.is_rfi[seen.source])
    return seen, evidence, gathered[signal][np.argsort(order)]


def _renumbered(group: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    return np.append(numbers, [UNSCORED, ALONE]).astype(np.int32)[group]


def _least_score_kept(score: np.ndarray, options: Options) -> float:
    faint = score[score < PASS_SCORE]
    share = SHARE_IN_PAIRS if options.faint_pairs else SHARE_OF_FAINT
    dropped = len(faint) - int(share * max(len(faint), FEWEST_FAINT / SHARE_OF_FAINT))
    return np.partition(faint, dropped)[dropped] if dropped > 0 else -np.inf
