"""Folds as a person goes through them: signals, queues and filters."""

from functools import cached_property
from typing import Literal

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.drawing.facts import counted
from psrvet.review.filters import Filters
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

    def queue(self, order: Order, among: np.ndarray) -> np.ndarray:
        """The rows of the mask, in this order."""
        table, rows = self.table, self._best_first[among[self._best_first]]
        if order == "signals" and self.sifted:
            signal = self.signal_of[rows]
            return rows[np.lexsort((~np.isin(rows, self.sifted.leads), signal, signal < 0))]
        if order == "uncertain":
            return rows[np.argsort(np.abs(table.score[rows] - PASS_SCORE), kind="stable")]
        if order == "unusual":
            rows = rows[table.unusual[rows]]
            return rows[np.argsort(-table.snr[rows], kind="stable")]
        return rows

    def leaders(self, rows: np.ndarray, keep: int | None) -> tuple[np.ndarray, str]:
        """The first row of each signal, or else `keep`; and in words what they stand for."""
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

    def passing(self, filters: Filters, text: str) -> np.ndarray:
        """`text` is part of the path, or of the signal's or the known source's name."""
        passes = filters.passing(self._column)
        if wanted := text.strip().casefold():
            passes &= np.array([wanted in each for each in self._searched])
        return passes

    def _column(self, name: str) -> np.ndarray:
        if name == "new":  # Or has gained an epoch.
            status = np.array([*(self.sifted.status if self.sifted else ()), SEEN_BEFORE])
            return (status != SEEN_BEFORE)[self.signal_of]
        values = getattr(self.table, name)
        return np.array(list(map(bool, values))) if name == "known" else values

    @cached_property
    def _best_first(self) -> np.ndarray:
        return np.argsort(-self.table.score, kind="stable")

    @cached_property
    def _searched(self) -> list[str]:
        signals = self.sifted.signal_names if self.sifted else []
        names = np.array([*signals, ""], object)[self.signal_of]
        texts = zip(self.table.path, self.table.known, names, strict=True)
        return ["\n".join(each).casefold() for each in texts]
