"""Gathering the harmonics and the neighbouring beams of one signal, within a pointing.

A fold joins a brighter one, and only one, so a faint fold can never bridge two pulsars. A wrong
merge hides a discovery, so the more bright signals there are to choose from, the closer a match
must be. One that is likely but not safe is noted instead.
"""

import numpy as np

from psrvet.sifting.arrays import chance_of, crowding, hashed, period_keys, roots, rounds
from psrvet.sifting.beams import Beams
from psrvet.sifting.detections import SIMPLE_RATIOS, ratios
from psrvet.sifting.folds import BETWEEN_BEAMS, Folds, dm_cells

# Limits on (fraction by which the periods may differ) x (matches tried before this one).
_CHANCE_OF_DUPLICATE = 7e-4
_CHANCE_OF_HARMONIC, _CHANCE_OF_BRIGHT_HARMONIC = 6e-3, 2e-3
_CHANCE_WORTH_NOTING = 2e-2
# Limits on the probability that noise puts these faint folds in the other beams.
_CHANCE_BESIDE_SIGNAL = 2e-2
_CHANCE_WITH_SIGNAL, _CHANCE_ALL_FAINT = 1e-3, 1e-5

SIGNALS_TRIED = 48
_MOST_IN_SPARSE = 8
_NEAR_MISS = 5e-5
_COMMON_RATIOS = 33
"""The rank of 2/5. Red noise and scintillation can leave these brighter than they should be."""
_HIGHEST_NOTED = 128


class Groups:
    """`parent` points from each fold to a brighter one of its signal, or to itself.

    `pulsar` numbers the known pulsar whose own period a fold shows, and is -1 for other folds.
    """

    def __init__(self, folds: Folds, beams: Beams, pulsar: np.ndarray) -> None:
        self.folds, self.beams, self._pulsar = folds, beams, pulsar
        self.parent = folds.rows.copy()
        self.maybe = np.full(len(folds), -1)
        """A brighter fold that this one probably repeats."""
        self._tried = np.zeros(len(folds))
        self._within_beams()
        self._across_beams()
        self._harmonics_across_beams()
        self._strays()

    def note(self, row: np.ndarray, head: np.ndarray) -> None:
        unset = self.maybe[row] < 0
        self.maybe[row[unset]] = head[unset]

    def period_tolerance(self, row: np.ndarray, head: np.ndarray) -> np.ndarray:
        """For two folds at one period."""
        other_beam = self.beams.of_fold[row] != self.beams.of_fold[head]
        return 2 * (self.folds.slack[row] + self.folds.slack[head]) + BETWEEN_BEAMS * other_beam

    def are_two_pulsars(self, row: np.ndarray, head: np.ndarray) -> np.ndarray:
        one, other = self._pulsar[row], self._pulsar[head]
        return (one != other) & (one >= 0) & (other >= 0)

    def _within_beams(self) -> None:
        folds = self.folds
        offers = rounds(
            folds.rows, self.beams.of_fold, self.parent, folds.is_significant, SIGNALS_TRIED
        )
        for row, head in offers:
            agree = np.flatnonzero(folds.dms_agree(row, head))
            row, head = row[agree], head[agree]
            self._tried[row] += 1
            self._join_harmonics(row, head, self._tried[row], np.inf)

    def _join_harmonics(
        self, row: np.ndarray, head: np.ndarray, tried: np.ndarray, rarest: float
    ) -> None:
        folds, table = self.folds, ratios()
        log_ratio = folds.log_period[row] - folds.log_period[head]
        ratio, miss = table.nearest(log_ratio)
        self._note_high_harmonics(row, head, log_ratio, tried)
        slack, drift = folds.slack[row] + folds.slack[head], folds.drift[row] + folds.drift[head]
        near = np.flatnonzero(miss <= 4 * slack + _NEAR_MISS + drift / 2)
        # In a cluster, the signals that fit no ratio show how many could fit one by chance.
        unmatched = folds.is_significant[row]
        unmatched[near] = False
        crowd = np.bincount(head[unmatched], minlength=len(folds)) / _MOST_IN_SPARSE
        near = near[~self.are_two_pulsars(row[near], head[near])]
        row, head, tried, ratio, miss, slack = (
            values[near] for values in (row, head, tried, ratio, miss, slack)
        )
        rank = table.rank[ratio]
        tolerance = np.where(rank > SIMPLE_RATIOS, slack / 2, slack)
        close = miss <= np.where(rank == 1, self.period_tolerance(row, head), tolerance)
        close &= rank <= rarest
        expected = table.could_dim(ratio, folds.snr[head], folds.snr[row])
        is_common = rank <= _COMMON_RATIOS
        chance = np.maximum(miss, folds.rounding[row]) * rank * tried
        limit = np.select(
            [rank == 1, expected, is_common],
            [_CHANCE_OF_DUPLICATE, _CHANCE_OF_HARMONIC, _CHANCE_OF_BRIGHT_HARMONIC],
            _CHANCE_OF_DUPLICATE / rank,
        )
        joins = close & (chance * np.maximum(tried, crowd[head]) <= limit)
        # A signal that has shown several harmonics is likely to show more.
        heads, family = np.unique(head, return_inverse=True)
        shown = np.bincount(family, joins & (rank > 1) & folds.is_significant[row], len(heads))
        shown = shown[family]
        likely = (miss <= slack) & (expected | is_common) & (rank <= rarest) & (shown >= 2)
        joins |= likely & (chance * tried <= limit * np.minimum(shown, 5))
        self.parent[row[joins]] = head[joins]
        noted = (expected | is_common) & (chance <= _CHANCE_WORTH_NOTING)
        self.note(row[noted], head[noted])

    def _note_high_harmonics(
        self, row: np.ndarray, head: np.ndarray, log_ratio: np.ndarray, tried: np.ndarray
    ) -> None:
        high = np.flatnonzero((log_ratio < ratios().log[0]) & (tried == 1))
        row, head, folds = row[high], head[high], self.folds
        harmonic = np.exp(-log_ratio[high]).round()
        miss = np.abs(log_ratio[high] + np.log(harmonic))
        noted = miss <= np.minimum(folds.slack[head], _CHANCE_WORTH_NOTING / 2 / harmonic)
        noted &= harmonic <= np.minimum((folds.snr[head] / folds.snr[row]) ** 2, _HIGHEST_NOTED)
        self.note(row[noted], head[noted])

    def _across_beams(self) -> None:
        folds, beams, parent = self.folds, self.beams, self.parent
        heads = np.flatnonzero(parent == folds.rows)
        for shift in (0.0, 0.5):
            free = heads[parent[heads] == heads]
            cells = folds.period_cells(free, shift)
            for row, head in rounds(free, cells, parent, np.ones(len(folds), bool), 64):
                near = np.flatnonzero(folds.dm_gap(row, head, folds.dm_reach) <= 1)
                row, head = row[near], head[near]
                miss = folds.miss(row, head)
                near = np.flatnonzero(miss <= self.period_tolerance(row, head))
                row, head, miss = row[near], head[near], miss[near]
                chance = np.maximum(miss, folds.rounding[row]) * np.fmax(self._tried[row], 1) ** 2
                joins = np.where(
                    beams.of_fold[row] == beams.of_fold[head],
                    (chance <= _CHANCE_OF_DUPLICATE) & folds.dms_agree(row, head),
                    beams.in_one_field(row, head) & (folds.rounding[row] == 0),
                )
                joins &= ~self.are_two_pulsars(row, head)
                parent[row[joins]] = head[joins]
        self._release_noise(heads[(parent[heads] != heads) & ~folds.is_significant[heads]])

    def _release_noise(self, faint: np.ndarray) -> None:
        """Hundreds of beams hold noise at every period. Keep only what stands out from it."""
        folds, beams = self.folds, self.beams
        root = roots(self.parent)[faint]
        elsewhere = beams.of_fold[faint] != beams.of_fold[root]
        faint, root = faint[elsewhere], root[elsewhere]
        if not len(faint):
            return
        tolerance = self.period_tolerance(faint, root)
        keys = period_keys(hashed(folds.pointing, dm_cells(folds.dm, 0.7)), folds.log_period)
        cells = np.fmax(4 * folds.dm_reach[root] / (np.abs(folds.dm[root]) + 40), 1)
        expected = 2 * tolerance * cells * crowding(keys, keys[root], tolerance)
        together = chance_of(np.bincount(root)[root], expected)
        beam, is_signal = beams.of_fold[root], folds.is_significant[root]
        as_near = 3.6 * (beams.apart(faint, root) / beams.spacing[beam] + 0.3) ** 2
        alone = expected * np.minimum(as_near / beams.in_pointing[beam], 1)
        kept = together <= np.where(is_signal, _CHANCE_WITH_SIGNAL, _CHANCE_ALL_FAINT)
        kept |= is_signal & (as_near < 30) & (alone <= _CHANCE_BESIDE_SIGNAL)
        self.parent[faint[~kept]] = faint[~kept]

    def _harmonics_across_beams(self) -> None:
        """A beam may have found nothing but a harmonic."""
        folds, beams, parent = self.folds, self.beams, self.parent
        members = np.flatnonzero(beams.of_fold != beams.of_fold[roots(parent)])
        is_wide = np.bincount(roots(parent)[members], minlength=len(folds)) >= 3
        for shift in (0.2, 0.7):
            free = (parent == folds.rows) & folds.is_significant
            free = np.flatnonzero(free & (beams.in_pointing[beams.of_fold] > 1))
            cells = hashed(folds.pointing[free], dm_cells(folds.dm[free], shift))
            tried = np.zeros(len(folds))
            for row, head in rounds(free, cells, parent, folds.is_significant, SIGNALS_TRIED):
                agree = np.flatnonzero(folds.dms_agree(row, head))
                row, head = row[agree], head[agree]
                near = beams.apart(row, head) <= 3 * beams.spacing[beams.of_fold[head]]
                near = (near | is_wide[head]) & beams.in_one_field(row, head)
                row, head = row[near], head[near]
                tried[row] += 1
                other = beams.of_fold[row] != beams.of_fold[head]
                self._join_harmonics(row[other], head[other], tried[row[other]], SIMPLE_RATIOS)

    def _strays(self) -> None:
        """A harmonic that some beams gave to its pulsar belongs there in the other beams too."""
        folds, beams, parent = self.folds, self.beams, self.parent
        rows = np.flatnonzero(folds.is_significant & (folds.rounding == 0))
        rows = rows[beams.in_pointing[beams.of_fold[rows]] > 1]
        for shift in (0.0, 0.5):
            root = roots(parent)
            # Each period is offered to the folds of the brightest signal that shows it.
            rows = rows[np.lexsort((rows, root[rows]))]
            taken = folds.rows.copy()
            for row, head in rounds(
                rows, folds.period_cells(rows, shift), taken, folds.is_significant, 8
            ):
                same = folds.miss(row, head) <= folds.slack[row] + folds.slack[head]
                same &= folds.dms_agree(row, head) & beams.in_one_field(row, head)
                row, head = row[same], head[same]
                taken[row] = head
                joins = (root[row] == row) & (root[head] < row)
                joins &= ~self.are_two_pulsars(row, root[head])
                parent[row[joins]] = root[head[joins]]
