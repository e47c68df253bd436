"""A survey in parts of whole epochs, so that its folds need not all be in memory at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from psrvet.sifting.detections import Detections

ROWS_IN_PART = 1 << 17
MOST_ROWS_OF_EPOCH = 2_000_000
"""A larger one is sifted in bands of declination, or failing that of period."""


class Survey(Protocol):
    def __len__(self) -> int: ...

    def column(self, name: str) -> np.ndarray:
        """One of `Detections`."""

    def parts(self, rows: Sequence[np.ndarray]) -> Iterator[Detections]: ...


@dataclass(frozen=True)
class InMemory:
    detections: Detections

    def __len__(self) -> int:
        return len(self.detections)

    def column(self, name: str) -> np.ndarray:
        return getattr(self.detections, name)

    def parts(self, rows: Sequence[np.ndarray]) -> Iterator[Detections]:
        return map(self.detections.subset, rows)


def split(survey: Survey, epoch: np.ndarray) -> list[np.ndarray]:
    """The rows of each part. There is at least one."""
    counts = np.bincount(epoch)
    is_huge = counts > MOST_ROWS_OF_EPOCH
    before = np.cumsum(counts) - counts
    begins = (np.diff(before // ROWS_IN_PART, prepend=0) > 0) | is_huge | np.roll(is_huge, 1)
    part = np.cumsum(begins).astype(np.uint16)[epoch]
    parts = np.split(np.argsort(part, kind="stable").astype(np.int32), before[begins])
    parts = [rows for rows in parts if len(rows)] or parts[:1]
    for name in ("dec", "period") if is_huge.any() else ():
        values, wholes, parts = survey.column(name), parts, []
        for rows in wholes:
            is_too_long = is_huge[epoch[rows[0]]] and len(rows) > MOST_ROWS_OF_EPOCH
            parts += _bands(rows, values[rows]) if is_too_long else [rows]
    return parts


def _bands(rows: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
    order, step = np.argsort(values), MOST_ROWS_OF_EPOCH // 4
    values = values[order]
    return list(filter(len, np.split(rows[order], values.searchsorted(values[step::step]))))
