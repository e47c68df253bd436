"""What is kept of each scored candidate, and the ranked table made of those rows."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from psrvet import __version__
from psrvet.files.locations import MEMBER_SEPARATOR, Ending
from psrvet.formats.sidecars import is_about
from psrvet.tables.columns import taken
from psrvet.tables.ranked import NUMBER_FORMATS, Ranked
from psrvet.tables.writing import each_distinct, path_cell, rounded
from psrvet.workers.tasks import Batch

_TEXT_BYTES = {"frame": 11, "telescope": 16, "beam": 16, "fingerprint": 16}
ROW = np.dtype(
    [
        *((name, "<f8") for name in NUMBER_FORMATS),
        *((name, f"S{size}") for name, size in _TEXT_BYTES.items()),
        *((name, "?") for name in ("unusual", "plot")),
        ("peaks", "<f8"),
    ]
)
"""The table's columns that one fold decides, packed as the journal stores them."""


def blank_rows(count: int) -> np.ndarray:
    rows = np.zeros(count, ROW)
    rows[[*NUMBER_FORMATS, "peaks"]] = np.nan
    return rows


class Rows:
    """Rows as they come in."""

    def __init__(self) -> None:
        self.paths: list[str] = []
        self.errors: list[str] = []
        """For each row; empty if it has a score."""
        self._values = bytearray()
        self.endings: dict[str, Ending] = {}
        """By archive."""

    def add(self, paths: Sequence[str], rows: np.ndarray, errors: Sequence[str] = ()) -> None:
        self.paths += paths
        self.errors += errors or [""] * len(paths)
        self._values += rows.tobytes()

    def add_batch(self, batch: Batch) -> None:
        """One of `scoring.map_rows`."""
        if batch.locations:
            self.add(batch.locations, batch.result)
        for failure in batch.failures:
            self.add([failure.path], blank_rows(1), [failure.cause])
        if batch.archive and batch.ending:
            self.endings[batch.archive] = batch.ending

    def take_ranked(self, model: str, catalogue: str = "") -> Ranked:
        """Hand the rows over: best first, ties by path, failures last, however they came in."""
        rows, self._values = np.frombuffer(self._values, ROW), bytearray()
        sidecars = {
            archive + MEMBER_SEPARATOR + name: said
            for archive, ending in self.endings.items()
            for name, said in ending.snrs.items()
        }
        for place, path in enumerate(self.paths):
            if path in sidecars and not self.errors[place]:
                _fill_in(rows[place], *sidecars[path])
        # `merge` has only the table's text, and must come to the same order and groups.
        for name, spec in NUMBER_FORMATS.items():
            rows[name] = rounded(rows[name], spec)
        by_path = np.argsort(np.array(list(map(path_cell, self.paths)), object), kind="stable")
        order = by_path[np.argsort(-rows["score"][by_path], kind="stable")]
        columns: dict[str, Any] = {name: rows[name][order] for name in ROW.names or ()}
        decoded = partial(bytes.decode, errors="ignore")  # A name may be cut inside a character.
        columns |= {name: each_distinct(decoded, columns[name].tolist()) for name in _TEXT_BYTES}
        for name, text in {"version": __version__, "model": model, "catalogue": catalogue}.items():
            columns[name] = [text] * len(order)
        paths = taken(self.paths, order)
        return Ranked(path=paths, location=paths, error=taken(self.errors, order), **columns)


def _fill_in(row: Any, snr: float | None, period: float | None, telescope: str) -> None:
    if is_about(period, row["file_period"]):
        row["telescope"] = row["telescope"] or telescope.encode()
        row["file_snr"] = snr if np.isnan(row["file_snr"]) else row["file_snr"]
