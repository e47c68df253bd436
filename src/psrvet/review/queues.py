"""Folds as a person goes through them: signals, queues and filters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.drawing.facts import counted
from psrvet.sifting.naming import SEEN_BEFORE
from psrvet.sifting.sifted import Sifted
from psrvet.tables.ranked import Ranked

Order = Literal["signals", "best", "uncertain", "unusual", "disputed"]
QUEUES: dict[Order, str] = {
    "signals": "signals",
    "best": "best",
    "uncertain": "least certain",
    "unusual": "unusual",
    "disputed": "disputed",
}


@dataclass(frozen=True)
class Filters:
    """What a queue holds. The defaults hide nothing."""

    order: Order = "signals"
    min_score: float | None = None
    min_snr: float | None = None
    min_period: float | None = None
    """Milliseconds."""
    max_period: float | None = None
    min_dm: float | None = None
    max_dm: float | None = None
    leaders: bool = False
    """Only the first of each signal that passes the other filters."""
    hide_known: bool = False
    hide_rfi: bool = False
    only_new: bool = False
    """Signals that the previous table lacks, or that have gained an epoch since."""
    text: str = ""
    """Part of the path, or of the signal's or the known source's name, in any letter case."""


class Ranking:
    """A row is a position in the table. Until that is `sifted`, every fold is a lone one."""

    def __init__(self, table: Ranked, sifted: Sifted | None = None) -> None:
        self.table, self.sifted = table, sifted
        self.signal_of = sifted.signal_of if sifted else np.full(len(table), -1)

    def members(self, row: int) -> np.ndarray:
        """The rows of this row's signal, the lead first."""
        signal = self.signal_of[row]
        return self.sifted.members(signal) if self.sifted and signal >= 0 else np.array([row])

    def census(self, rows: list[int], *, whole_signals: bool) -> dict[str, int]:
        """What a label of these rows would reach."""
        table = self.table
        reached = np.concatenate([*map(self.members, rows)]) if whole_signals else np.array(rows)
        pulsars = {table.known[row] for row in reached[~table.rfi[reached]].tolist()} - {""}
        passing = int((table.score[reached] >= PASS_SCORE).sum())
        return {"folds": len(reached), "known": len(pulsars), "passing": passing}

    def queue(
        self, filters: Filters, among: np.ndarray, keep: int | None = None
    ) -> tuple[np.ndarray, str]:
        """The rows of the mask that pass, in order, and in words what they stand for.

        Row `keep` stands for its signal if it can.
        """
        rows = self._best_first[(self._passing(filters) & among)[self._best_first]]
        if filters.order == "signals" and self.sifted:
            signal = self.signal_of[rows]
            rows = rows[np.lexsort((~np.isin(rows, self.sifted.leads), signal, signal < 0))]
        elif filters.order == "uncertain":
            rows = rows[np.argsort(np.abs(self.table.score[rows] - PASS_SCORE), kind="stable")]
        elif filters.order == "unusual":
            rows = rows[self.table.unusual[rows]]
            rows = rows[np.argsort(-self.table.snr[rows], kind="stable")]
        if not filters.leaders:
            return rows, ""
        signal = self.signal_of[rows]
        is_first = signal < 0
        is_first[np.unique(signal, return_index=True)[1]] = True
        leaders, signal = rows[is_first], signal[is_first]
        if keep is not None and keep in rows and self.signal_of[keep] >= 0:
            leaders[signal == self.signal_of[keep]] = keep
        lone, folds = (signal < 0).sum(), np.isin(self.signal_of, signal[signal >= 0]).sum()
        extent = f"{counted(len(leaders) - lone, 'signal')}, {counted(folds, 'fold')}"
        return leaders, extent + f", and {counted(lone, 'lone fold')}" * bool(lone)

    @cached_property
    def points(self) -> np.ndarray:
        """Period (ms), DM and score of each row. An unknown or negative DM counts as 0."""
        table = self.table
        return np.column_stack([1e3 * table.period, np.fmax(table.dm, 0), table.score])

    def in_box(self, box: list[float]) -> np.ndarray:
        """Given the least and greatest period, and then DM, as `points` has them."""
        places = self.points[:, :2]
        return ((places >= box[0::2]) & (places <= box[1::2])).all(axis=1) & (places[:, 0] > 0)

    def _passing(self, filters: Filters) -> np.ndarray:
        period, dm, score = self.points.T
        ranges = (
            (score, filters.min_score, None),
            (self.table.snr, filters.min_snr, None),
            (period, filters.min_period, filters.max_period),
            (dm, filters.min_dm, filters.max_dm),
        )
        passes = np.ones(len(score), bool)
        for values, low, high in ranges:
            if low is not None:
                passes &= values >= low
            if high is not None:
                passes &= values <= high
        if filters.hide_known:
            passes &= np.array([not name for name in self.table.known])
        if filters.hide_rfi:
            passes &= ~self.table.rfi
        if filters.only_new and self.sifted:
            is_new = np.array(self.sifted.status, str) != SEEN_BEFORE
            passes &= np.append(is_new, False)[self.signal_of]
        if wanted := filters.text.strip().casefold():
            passes &= np.array([wanted in text for text in self._searched])
        return passes

    @cached_property
    def _best_first(self) -> np.ndarray:
        return np.argsort(-self.table.score, kind="stable")

    @cached_property
    def _searched(self) -> list[str]:
        signals = self.sifted.signal_names if self.sifted else []
        names = np.array([*signals, ""], object)[self.signal_of]
        texts = zip(self.table.path, self.table.known, names, strict=True)
        return ["\n".join(each).casefold() for each in texts]
