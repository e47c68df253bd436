"""One period at several DMs in one pointing: RFI, or a bright pulsar found at other trial DMs."""

from typing import NamedTuple

import numpy as np

from psrvet.folds.evidence import SIGNIFICANT_SNR
from psrvet.sifting.arrays import (
    chance_of,
    correlation,
    crowding,
    firsts,
    greatest,
    hashed,
    period_keys,
    quantile,
    roots,
    rounds,
)
from psrvet.sifting.fading import Pattern, beam_pattern
from psrvet.sifting.findings import Doubt, Rfi
from psrvet.sifting.groups import SIGNALS_TRIED, Groups

_AS_BRIGHT, _BRIGHTER_THAN_SIDE_LOBE, _STANDS_OUT = 0.6, 0.25, 2.5
_CHANCE_OF_RFI = 1e-3
_CHANCE_OF_ECHO = 2e-3
_CHANCE_WORTH_NOTING = 2e-2


class Verdicts(NamedTuple):
    """For the brightest fold of each group."""

    rfi: np.ndarray
    doubt: np.ndarray
    pattern: Pattern
    tone: np.ndarray
    """The brightest fold at its period."""


def judge(groups: Groups) -> Verdicts:
    """Find the RFI, and give each pulsar the groups that show it at a wrong DM."""
    folds = groups.folds
    root = roots(groups.parent)
    shared = np.flatnonzero(np.bincount(root)[root] > 1)
    pattern = beam_pattern(folds, groups.beams, shared, root[shared])
    rfi = np.where(pattern.flat, Rfi.FLAT, Rfi.NO).astype(np.int8)
    doubt = np.where(pattern.doubtful, Doubt.FAR_BEAM, Doubt.NO).astype(np.int8)
    verdicts = Verdicts(rfi, doubt, pattern, _tones(groups))
    if (root != root[verdicts.tone]).any():
        _Tones(groups, root, verdicts).judge()
    return verdicts


def _tones(groups: Groups) -> np.ndarray:
    """Gather the folds of one period around a significant one, whatever their DMs."""
    folds, tone = groups.folds, groups.folds.rows.copy()
    for shift in (0.0, 0.5):
        free = np.flatnonzero((tone == folds.rows) & (folds.rounding == 0))
        cells = folds.period_cells(free, shift)
        for row, head in rounds(free, cells, tone, folds.is_significant, SIGNALS_TRIED):
            near = folds.miss(row, head) <= groups.period_tolerance(row, head)
            row, head = row[near], head[near]
            near = groups.beams.in_one_field(row, head)
            tone[row[near]] = head[near]
    return roots(tone)


class _Tones:
    """`row` is the brightest fold of each other group in a tone, and `head` is the tone's."""

    def __init__(self, groups: Groups, root: np.ndarray, verdicts: Verdicts) -> None:
        self.groups, self.root, self.verdicts = groups, root, verdicts
        self.folds = folds = groups.folds
        tone = verdicts.tone
        row = np.flatnonzero(root != root[tone])
        self.row = row = row[firsts(tone[row] * len(folds) + root[row])]
        self.head = head = tone[row]
        self.members = np.flatnonzero(self.count(row >= 0)[tone])

        # Among the many groups of RFI at scattered DMs, some lie in adjacent beams by chance.
        others = quantile(head, folds.snr[row], len(folds), 0.75)[tone]
        is_brighter = ~(folds.snr < _STANDS_OUT * others) | (self.count(row >= 0)[tone] < 3)
        self.stands_out = verdicts.pattern.compact & is_brighter
        self.tolerance = groups.period_tolerance(row, head)
        keys = period_keys(hashed(folds.pointing), folds.log_period)
        signals = np.flatnonzero(root == folds.rows)
        bright = signals[folds.is_significant[signals]]
        self.among_all, self.among_bright = (
            crowding(keys[others], keys[head], self.tolerance) for others in (signals, bright)
        )

    def count(self, chosen: np.ndarray) -> np.ndarray:
        return np.bincount(self.head[chosen], minlength=len(self.folds))

    def chance(self, chosen: np.ndarray, noise_too: np.ndarray | bool) -> np.ndarray:
        """For each tone, that so many unrelated groups share its period."""
        crowd = np.where(noise_too, self.among_all, self.among_bright)
        expected = greatest(self.head, 2 * self.tolerance * crowd, len(self.folds))
        count, found = self.count(chosen), np.ones(len(self.folds))
        tones = np.flatnonzero(count >= np.maximum(2 * expected, 1))
        found[tones] = chance_of(count[tones], expected[tones])
        return found

    def judge(self) -> None:
        folds, (rfi, doubt, own, tone), row, head = self.folds, self.verdicts, self.row, self.head
        is_crowd = self.chance(row >= 0, True) < _CHANCE_OF_RFI
        is_real = is_crowd | (self.chance(folds.is_significant[row], False) < _CHANCE_OF_RFI)
        seen = self.members
        seen = seen[is_crowd[tone[seen]] | (folds.is_significant[seen] & is_real[tone[seen]])]
        pattern = beam_pattern(folds, self.groups.beams, seen, tone[seen])
        scattered = self._scattered() & ~pattern.fades

        # A group is judged by the period of its brightest fold, and not by a harmonic's.
        tones = np.unique(head)
        leads = tones[(self.root[tones] == tones) & ~self.stands_out[tones]]
        many = self.count(folds.is_significant[row] | is_crowd[head]) >= 2
        is_rfi = scattered | (pattern.flat & many)
        cause = np.where(pattern.flat, Rfi.FLAT, Rfi.SCATTERED)
        rfi[leads] = np.where(is_rfi[leads] & (rfi[leads] == Rfi.NO), cause[leads], rfi[leads])
        unsure = leads[pattern.doubtful[leads] & many[leads] & ~own.adjacent[leads]]
        doubt[unsure] = Doubt.FAR_BEAM

        free = (self.root[row] == row) & (rfi[row] == Rfi.NO)
        blamed = free & (is_rfi[head] | (rfi[self.root[head]] != Rfi.NO))
        self._blame(blamed, np.where(is_rfi, cause, rfi[self.root]), is_rfi & many, is_crowd)
        self._join_echoes(free & ~blamed, is_real)

    def _scattered(self) -> np.ndarray:
        """Whether each tone is about as bright at DMs that no one pulsar could have."""
        folds, beam, tone = self.folds, self.groups.beams.of_fold, self.verdicts.tone
        row, head, size = self.row, self.head, len(self.folds)
        # A beam speaks through its brightest fold. Only in the tone's own do the others count.
        best = in_beams = self.members[firsts(tone[self.members] * size + beam[self.members])]
        speaks = np.isin(row, best) | (beam[row] == beam[head])
        gap = folds.dm_gap(row, head, folds.dm_limit)
        rival = speaks & (gap > 1) & (folds.snr[row] >= _AS_BRIGHT * folds.snr[head])
        is_faint = _AS_BRIGHT * folds.snr[head] < SIGNIFICANT_SNR
        chance = np.minimum(
            self.chance(rival, is_faint), self.chance(rival & folds.is_significant[row], False)
        )
        best = best[folds.snr[best] >= _AS_BRIGHT * folds.snr[tone[best]]]
        agreeing = folds.dm_gap(best, tone[best], folds.dm_limit) <= 1
        outvoted = np.bincount(tone[best], np.where(agreeing, 1, -1), size) > 1

        # A pulsar's S/N falls with the distance from its DM.
        here = self.members[beam[self.members] == beam[tone[self.members]]]
        level = folds.snr[here] / folds.snr[tone[here]]
        away = folds.dm_gap(here, tone[here], folds.dm_limit)
        peaked = correlation(tone[here], np.sqrt(away), level, size) < -0.75
        peaked &= (np.bincount(tone[here], minlength=size) >= 4) & (
            np.bincount(tone[here], level < 0.7, size) > 0
        )
        scattered = (self.count(rival) >= 2) & (chance < _CHANCE_OF_RFI) & ~outvoted & ~peaked
        return scattered | self._each_beam_differs(in_beams)

    def _each_beam_differs(self, best: np.ndarray) -> np.ndarray:
        """Whatever else a beam finds of a pulsar, its `best` fold is at the pulsar's DM."""
        folds, tone, size = self.folds, self.verdicts.tone, len(self.folds)
        is_lit = folds.snr[best] >= _BRIGHTER_THAN_SIDE_LOBE * folds.snr[tone[best]]
        best = best[is_lit & folds.is_significant[best]]
        differs = folds.dm_gap(best, tone[best], folds.dm_limit) > 1
        votes = np.bincount(tone[best], np.where(differs, 1, -1), size)
        return (votes >= 2) & (self.chance(np.isin(self.row, best), False) < _CHANCE_OF_RFI)

    def _blame(
        self, chosen: np.ndarray, cause: np.ndarray, any_dm: np.ndarray, is_crowd: np.ndarray
    ) -> None:
        """Flag the groups at the period of RFI, but for those that are plainly something else."""
        folds, (rfi, doubt, own, tone) = self.folds, self.verdicts
        row, head, tolerance = self.row[chosen], self.head[chosen], self.tolerance[chosen]
        members, size = self.members, len(folds)
        centre = quantile(tone[members], folds.log_period[members], size, 0.5)
        offset = np.abs(folds.log_period - centre[tone])
        spread = quantile(tone[members], offset[members], size, 0.5)
        differs = offset[row] > 5 * spread[head] + tolerance / 4
        differs |= ~any_dm[head] & ~folds.dms_agree(row, head)
        unlike = differs & (folds.passes[row] | (folds.columns.unusual[row] > 0))
        guilty = ~self.stands_out[row] & ~(differs & own.compact[row])
        guilty &= ~unlike & (folds.is_significant[row] | is_crowd[head])
        rfi[row[guilty]] = cause[head[guilty]]
        # Away from its own DM, RFI is fainter.
        dimmed = unlike & (folds.snr[row] < 0.7 * folds.snr[head]) & ~own.adjacent[row]
        doubt[row[dimmed]] = Doubt.OTHER_DM

    def _join_echoes(self, chosen: np.ndarray, is_real: np.ndarray) -> None:
        folds, groups = self.folds, self.groups
        chosen = chosen & ~folds.dms_agree(self.row, self.head)
        chosen &= ~groups.are_two_pulsars(self.row, self.head)
        several = (self.count(chosen & folds.is_significant[self.row]) >= 2) & is_real
        row, head = self.row[chosen], self.head[chosen]
        is_signal = folds.is_significant[row]
        crowd = np.where(is_signal, self.among_bright[chosen], self.among_all[chosen])
        chance = 2 * np.maximum(folds.miss(row, head), self.tolerance[chosen] / 8) * crowd
        smeared = folds.snr[row] <= folds.snr[head] / 2
        smeared |= folds.dm_gap(row, head, folds.dm_limit) <= 1
        joins = (smeared & (chance <= _CHANCE_OF_ECHO)) | (several[head] & is_signal)
        groups.parent[row[joins]] = head[joins]
        noted = chance <= _CHANCE_WORTH_NOTING
        groups.note(row[noted], head[noted])
