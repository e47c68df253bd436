"""The rows to sift, from a table in memory or on disk, and the names that they may be given."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from psrvet.candidate import BARYCENTRIC
from psrvet.physics.sky import has_position
from psrvet.progress import progress_bar
from psrvet.sifting.arrays import view
from psrvet.sifting.detections import COLUMNS_USED, Detections, Measured
from psrvet.sifting.known import match_known
from psrvet.sifting.odds import Links
from psrvet.sifting.parameters import MERGE
from psrvet.sifting.ratios import RATIOS, nearest_ratio
from psrvet.tables.picked import Searched
from psrvet.tables.ranked import Ranked

if TYPE_CHECKING:
    from psrvet.catalogue.reading import Catalogue
    from psrvet.tables.on_disk import Store

_RATIO = re.compile(r"[1-9]\d{0,3}(/[1-9]\d{0,3})?", re.ASCII)


class Survey:
    """A table's rows, and after them those of `searches`, which add to signals but make none."""

    def __init__(self, table: "Ranked | Store", searches: Sequence[Searched]) -> None:
        self._size, is_searched = len(table), isinstance(table, Searched)
        self._table = (
            Detections.of(vars(table), is_searched) if isinstance(table, Ranked) else table
        )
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

    def parts(self, parts: Sequence[np.ndarray]) -> Iterator[Detections]:
        """For each array of ascending rows."""
        pages = [rows[: rows.searchsorted(self._size)] for rows in parts]
        if isinstance(self._table, Detections):
            folds = map(self._table.subset, pages)
        else:
            folds = map(Detections.of, self._table.columns(pages, COLUMNS_USED))
        with progress_bar("Sifting", self._size) as advance:
            for rows, page, part in zip(parts, pages, folds, strict=True):
                others = rows[len(page) :] - self._size
                yield (
                    Detections.joined(part, self._searched.subset(others)) if len(others) else part
                )
                advance(len(page))


class Names:
    """The sources of a catalogue; or else those that the table's folds were scored with."""

    def __init__(self, table: "Ranked | Store", catalogue: "Catalogue | None") -> None:
        if isinstance(table, Ranked):
            rows = np.flatnonzero([] if catalogue else list(map(bool, table.known)))
            cells = vars(table.take(rows))
        else:
            rows = np.flatnonzero([] if catalogue else table.where("known IS NOT NULL"))
            (cells,) = table.columns([rows], ("known", "harmonic", "rfi"))
        self.catalogue, self._rows = catalogue, np.append(rows, np.inf)
        # A row whose ratio was lost is taken as it stands.
        ratios = [float(Fraction(x)) if _RATIO.fullmatch(x) else 1 for x in cells["harmonic"]]
        self._log_ratio = np.log(ratios)
        names, self._source = np.unique(np.array(cells["known"], object), return_inverse=True)
        is_rfi = np.bincount(self._source, cells["rfi"])
        if catalogue:
            names, is_rfi = catalogue.columns["name"], catalogue.columns["is_rfi"]
        self.names, self.is_rfi = np.array([*names, ""], object), np.append(is_rfi, 0) > 0
        """Each has a last entry, for the source -1."""

    def give(self, seen: Measured, rows: np.ndarray) -> None:
        """Each of these rows that earns a name moves to its source's fundamental."""
        asked = view(seen, rows)
        found = match_known(asked, self.catalogue) if self.catalogue else self._as_scored(asked)
        rows = rows[found.row]
        seen.source[rows], seen.firmness[rows] = found.head, np.maximum(found.log_odds, MERGE)
        seen.log_period[rows] -= RATIOS.log[found.ratio]
        seen.peaks[rows] = np.nan

    def _as_scored(self, seen: Measured) -> Links:
        at = self._rows.searchsorted(seen.lead)
        row = np.flatnonzero(self._rows[at] == seen.lead)
        offset = self._log_ratio[at[row]] + seen.log_period[row] - np.log(seen.lead_period[row])
        return Links(
            row, self._source[at[row]], nearest_ratio(offset), np.full(len(row), 2 * MERGE)
        )
