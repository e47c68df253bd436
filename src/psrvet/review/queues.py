"""Folds as a person goes through them: signals, queues and filters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from psrvet.candidate import PASS_SCORE
from psrvet.catalogue.reading import Catalogue
from psrvet.drawing.facts import counted
from psrvet.sifting.naming import SEEN_BEFORE, Previous
from psrvet.sifting.sifted import SiftedFolds
from psrvet.sifting.signals import Options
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
    """A row is a position in the table, which need not be sorted."""

    def __init__(
        self,
        table: Ranked,
        catalogue: Catalogue | None = None,
        options: Options | None = None,
        previous: Previous = None,
    ) -> None:
        self.catalogue, self.options, self.previous = catalogue, options, previous
        self.sifted = sifted = SiftedFolds(table, catalogue, options, previous)
        self.table = table = sifted.folds
        self.best_first = best_first = np.argsort(-table.score, kind="stable")
        self.is_known = np.array([bool(name) for name in table.known], bool)
        # Each lone fold comes after the signals, as if it were one.
        self._signal = sifted.signal_of.astype(np.int64)
        lone = best_first[self._signal[best_first] < 0]
        self._signal[lone] = len(sifted.leads) + np.arange(len(lone))
        follows = ~np.isin(best_first, sifted.leads)
        self._by_signal = best_first[np.lexsort((follows, self._signal[best_first]))]

    def __len__(self) -> int:
        return len(self.table)

    def of(self, table: Ranked) -> "Ranking":
        """The same rows with other scores, sifted alike."""
        return Ranking(table, self.catalogue, self.options, self.previous)

    def members(self, row: int) -> np.ndarray:
        """The rows of this row's signal, the lead first."""
        signal = self.sifted.signal_of[row]
        return np.array([row]) if signal < 0 else self.sifted.members(signal)

    def queue(
        self, filters: Filters, among: np.ndarray, keep: int | None = None
    ) -> tuple[np.ndarray, str]:
        """The rows of the mask that pass, in order, and in words what they stand for.

        Row `keep` stands for its signal if it can.
        """
        rows = self._by_signal if filters.order == "signals" else self.best_first
        rows = rows[(self._passing(filters) & among)[rows]]
        if filters.order == "uncertain":
            rows = rows[np.argsort(np.abs(self.table.score[rows] - PASS_SCORE), kind="stable")]
        elif filters.order == "unusual":
            rows = rows[self.table.unusual[rows]]
            rows = rows[np.argsort(-self.table.snr[rows], kind="stable")]
        if not filters.leaders:
            return rows, ""
        leaders = rows[np.sort(np.unique(self._signal[rows], return_index=True)[1])]
        if keep is not None and keep in rows:
            leaders[self._signal[leaders] == self._signal[keep]] = keep
        lone = int((self.sifted.signal_of[leaders] < 0).sum())
        folds = np.isin(self._signal, self._signal[leaders]).sum() - lone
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
        passes = np.ones(len(self), bool)
        for values, low, high in ranges:
            if low is not None:
                passes &= values >= low
            if high is not None:
                passes &= values <= high
        if filters.hide_known:
            passes &= ~self.is_known
        if filters.hide_rfi:
            passes &= ~self.table.rfi
        if filters.only_new:
            is_new = np.array(self.sifted.status, str) != SEEN_BEFORE
            passes &= np.append(is_new, False)[self.sifted.signal_of]
        if wanted := filters.text.strip().casefold():
            passes &= np.array([wanted in text for text in self._searched])
        return passes

    @cached_property
    def _searched(self) -> list[str]:
        names = np.array([*self.sifted.found.signal_names, ""], object)[self.sifted.signal_of]
        texts = zip(self.table.path, self.table.known, names, strict=True)
        return ["\n".join(each).casefold() for each in texts]
