"""Spend a budget of folds on signals: each once in every epoch, in its best beam."""

from typing import Any

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.sifting.arrays import best_of, greatest, hashed, places_in_runs
from psrvet.sifting.naming import signal_name, unique
from psrvet.sifting.parameters import PROMISING_SCORE
from psrvet.sifting.ratios import fractions
from psrvet.sifting.sifted import Sifted
from psrvet.tables.picked import Picked

_SLOW, _WIDE, _FAINT = 0.05, 0.05, 10
"""Seconds, turns and S/N. A pulse that is all three may be a harmonic of a narrower one."""
_MULTIPLES = 3


class Queue:
    """The candidates in the order of their signals. Those left out as noise come before RFI."""

    def __init__(self, sifted: Sifted, dm_range: tuple[float, float] | None) -> None:
        self._sifted, self.table = sifted, sifted.folds
        table, signal, (low, high) = sifted.folds, sifted.signal_of, dm_range or (-np.inf, np.inf)
        lone = np.flatnonzero(signal < 0)
        is_outside = (table.dm[lone] < low) | (table.dm[lone] > high)
        lone = lone[np.lexsort((-table.score[lone], is_outside, table.rfi[lone]))]
        before_rfi = np.count_nonzero(~sifted.summary.rfi)
        self.place = signal + len(lone) * (signal >= before_rfi)
        self.place[lone] = before_rfi + np.arange(len(lone))
        self.fundamental = np.append(sifted.summary.period, np.nan)[signal]
        self.fundamental[lone] = table.period[lone]
        self.numerator, self.denominator = fractions(table.period / self.fundamental)
        """Of each row's period over its signal's."""

    def to_fold(self, beam_of: np.ndarray, total: int | None, per_beam: int) -> np.ndarray:
        """Rows, best first. A known pulsar and RFI get one fold in all.

        A row comes again for each multiple of its period that is to be folded too.
        """
        sifted, table = self._sifted, self.table
        is_explained = table.rfi | np.append(sifted.measured.source >= 0, False)[sifted.signal_of]
        fold = hashed(self.place, np.where(is_explained, 0, sifted.epoch))
        _, in_beam = np.unique(hashed(self.place, beam_of), return_inverse=True)
        beam_snr = greatest(in_beam, table.snr, len(table))[in_beam]
        rows = best_of(fold, -beam_snr, self.numerator != self.denominator, -table.snr)
        rows = rows[np.lexsort((-beam_snr[rows], self.place[rows]))]
        # A search drops a slow pulsar's fundamental if it is near any ratio to brighter RFI.
        is_single = (np.bincount(self.place)[self.place] == 1) & ~is_explained
        is_doubtful = (table.period > _SLOW) & (table.duty > _WIDE) & (table.snr < _FAINT)
        is_doubtful &= is_single & (table.score >= PASS_SCORE)
        rows = rows.repeat(np.where(is_doubtful[rows], _MULTIPLES, 1))
        if total:
            return rows[:total]
        by_beam = np.argsort(beam_of[rows], kind="stable")
        return rows[np.sort(by_beam[places_in_runs(beam_of[rows[by_beam]]) < per_beam])]

    def seen_with(self, rows: np.ndarray, beam_of: np.ndarray) -> np.ndarray:
        """The rows that show the same signals, and one of every beam so that none is unknown."""
        shows = self.table.unusual | (self.table.score >= PROMISING_SCORE)
        shows |= self.numerator == self.denominator
        members = np.flatnonzero(shows & np.isin(self.place, self.place[rows]))
        return np.union1d(members, np.unique(beam_of, return_index=True)[1])

    def picked(self, rows: np.ndarray) -> Picked:
        """These rows at their signals' fundamentals, with names and reasons."""
        folds, signal = self.table.take(rows), self._sifted.signal_of[rows]
        signals = self._sifted.signal_rows(self.table.take(self._sifted.leads[: signal.max() + 1]))
        why = np.array([*signals.why, "doubtful: a faint candidate in one beam"], object)[signal]
        names = np.array([*signals.name, ""], object)[signal]
        lone = folds.take(np.flatnonzero(signal < 0))
        fresh = map(signal_name, lone.known, lone.ra, lone.dec, lone.period)
        names[signal < 0] = unique(fresh, signals.name)
        times = places_in_runs(rows) + 1
        for at in np.flatnonzero(times > 1):
            names[at] += f"_x{times[at]}"
            why[at] = f"doubtful: {times[at]} x the period of a signal that may be a harmonic"
        scale = times * self.denominator[rows] / self.numerator[rows]
        columns: dict[str, Any] = vars(folds) | {"duty": np.minimum(folds.duty / scale, 0.5)}
        columns |= {name: columns[name] * scale for name in ("period", "pdot", "pddot")}
        return Picked(**columns, signal=self.place[rows] + 1, name=list(names), why=list(why))
