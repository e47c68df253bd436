"""The rows of a table, in memory or on disk, some whole epochs at a time."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from psrvet.candidate import BARYCENTRIC
from psrvet.physics.sky import has_position
from psrvet.progress import progress_bar
from psrvet.sifting.detections import COLUMNS_USED, Detections
from psrvet.tables.picked import Searched
from psrvet.tables.ranked import Ranked

if TYPE_CHECKING:
    from psrvet.tables.on_disk import Store

ROWS_IN_PART, MOST_ROWS_IN_PART = 1 << 17, 2_000_000
"""An epoch that is larger still is sifted in bands of declination, and then of period."""


class Survey:
    """A table's rows, and after them those of `searches`, which add to signals but make none."""

    def __init__(self, table: "Ranked | Store", searches: Sequence[Searched]) -> None:
        self._size, searched = len(table), isinstance(table, Searched)
        self._table = Detections.of(vars(table), searched) if isinstance(table, Ranked) else table
        found = (Detections.of(vars(each) | {"unusual": 0}, searched=True) for each in searches)
        self._searched = rows = Detections.joined(Detections(period=[]), *found)
        # A search and its folds may label one beam differently.
        rows.beam = np.where(has_position(rows.ra, rows.dec), np.nan, rows.beam)

    def column(self, name: str) -> np.ndarray:
        """One of `Detections`, for all the rows."""
        if isinstance(self._table, Detections):
            values = getattr(self._table, name)
        elif name == "barycentric":
            values = self._table.where(f"frame = '{BARYCENTRIC}'").astype(np.float32)
        else:
            values = self._table.column(name)
        searched = getattr(self._searched, name)
        return np.append(values, searched) if len(searched) else values

    def parts(self, epoch: np.ndarray) -> Iterator[tuple[np.ndarray, Detections]]:
        """Rows, and their detections. There is at least one part."""
        counts = np.bincount(epoch, minlength=1)
        before = np.cumsum(counts) - counts
        begins = (np.diff(before // ROWS_IN_PART, prepend=0) > 0) | (counts > ROWS_IN_PART)
        number = np.cumsum(begins).astype(np.uint16)
        parts = np.split(np.argsort(number[epoch], kind="stable").astype(np.int32), before[begins])
        for column in ("dec", "period"):
            if max(map(len, parts)) > MOST_ROWS_IN_PART:
                values = self.column(column)
                parts = [band for rows in parts for band in _bands(rows, values[rows])]
        pages = [rows[: rows.searchsorted(self._size)] for rows in parts]
        if isinstance(self._table, Detections):
            folds = map(self._table.subset, pages)
        else:
            folds = map(Detections.of, self._table.columns(pages, COLUMNS_USED))
        with progress_bar("Sifting", self._size) as advance:
            for rows, page, part in zip(parts, pages, folds, strict=True):
                others = self._searched.subset(rows[len(page) :] - self._size)
                yield rows, Detections.joined(part, others) if len(others.period) else part
                advance(len(page))


def _bands(rows: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
    if len(rows) <= MOST_ROWS_IN_PART:
        return [rows]
    band = np.unique(np.sort(values)[:: MOST_ROWS_IN_PART // 4]).searchsorted(values, "right")
    return [rows[band == each] for each in np.unique(band)]
