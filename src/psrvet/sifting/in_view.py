"""Which known sources each fold's beam could have seen."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from psrvet.catalogue.reading import Catalogue
from psrvet.physics.sky import unit_vectors
from psrvet.sifting.detections import Detections

_SEEN_FROM_ANYWHERE = 30
_FARTHEST_SIDE_LOBE = 8
_CELL_MARGIN = 0.71
"""Degrees from the centre of a cell of sky, one degree across, to its corner."""
_CELLS_AT_ONCE = 256
_PAIRS_AT_ONCE = 1 << 16


class Pairs(NamedTuple):
    """A fold's pairs are adjacent, with its brightest source first."""

    row: np.ndarray
    source: np.ndarray
    """Index into the catalogue's sources."""

    def where(self, keep: np.ndarray) -> "Pairs":
        return Pairs(self.row[keep], self.source[keep])


def reach(beam_radius: np.ndarray, catalogue: Catalogue, source: np.ndarray) -> np.ndarray:
    """Degrees from a beam's centre within which a source may be seen."""
    columns = catalogue.columns
    # Side lobes show bright pulsars many beams away.
    beams = np.minimum(1.5 + np.sqrt(np.fmax(columns["flux"], 0)), _FARTHEST_SIDE_LOBE)
    return beam_radius * beams[source] + columns["position_error"][source]


def separation(here: np.ndarray, there: np.ndarray) -> np.ndarray:
    """Degrees between unit vectors. Unlike the cosine, the chord is exact for small angles."""
    chord = here - there
    half = np.sqrt(np.einsum("...i,...i", chord, chord)) / 2
    return np.degrees(2 * np.arcsin(np.minimum(half, 1)))


def may_have_lost_its_sign(dec: np.ndarray) -> np.ndarray:
    """Older PRESTO writes a declination between -1 and 0 degrees as positive."""
    return (dec > 0) & (dec < 1)


def nearby_pairs(folds: Detections, catalogue: Catalogue) -> Iterator[Pairs]:
    """Each fold with every source within `reach`, and with some a little farther away.

    A source without a position is near every fold, and so are the brightest pulsars to a fold
    without one. The sky is searched once for each cell that holds folds, not for each fold.
    """
    columns = catalogue.columns
    flux = np.where(columns["is_rfi"], -1, np.nan_to_num(columns["flux"]))
    by_flux = np.argsort(-flux, kind="stable")
    anywhere = np.isnan(columns["dec"][by_flux])
    brightest = (np.arange(len(flux)) < _SEEN_FROM_ANYWHERE) & (flux[by_flux] > 0)

    rows = np.flatnonzero(~folds.has_position)
    everywhere = by_flux[anywhere | brightest]
    yield from _paired(rows, np.zeros_like(rows), np.full(len(rows), len(everywhere)), everywhere)

    rows = np.flatnonzero(folds.has_position)
    cell = (360 * np.floor(folds.dec[rows]) + np.floor(folds.ra[rows]) % 360).astype(np.int32)
    order = np.argsort(cell, kind="stable")
    rows = rows[order]
    cells, starts, sizes = np.unique(cell[order], return_index=True, return_counts=True)
    beam_radius = np.maximum.reduceat(folds.beam_radius[rows], starts)
    for first in range(0, len(cells), _CELLS_AT_ONCE):
        some = slice(first, first + _CELLS_AT_ONCE)
        counts, sources = _near_cells(cells[some], beam_radius[some].max(), catalogue, by_flux)
        yield from _paired(
            rows[starts[first] :][: sizes[some].sum()],
            np.repeat(np.cumsum(counts) - counts, sizes[some]),
            np.repeat(counts, sizes[some]),
            sources,
        )


def _near_cells(
    cells: np.ndarray, beam_radius: np.ndarray, catalogue: Catalogue, by_flux: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How many sources are near each cell, and those of all the cells in a row."""
    ra, dec = cells % 360 + 0.5, cells // 360 + 0.5
    margin = _CELL_MARGIN + may_have_lost_its_sign(dec)
    widest = reach(beam_radius, catalogue, by_flux)
    source_dec = catalogue.columns["dec"][by_flux]
    beyond = np.maximum(dec.min() - source_dec, source_dec - dec.max()) > widest + margin.max()
    band, widest = by_flux[~beyond], widest[~beyond]
    cosine = unit_vectors(ra, dec) @ catalogue.directions[band].T
    limit = np.radians(np.minimum(widest + margin[:, None], 180), dtype=np.float32)
    near = ~(cosine < np.cos(limit) - 1e-6)
    return near.sum(axis=1), band[np.nonzero(near)[1]]


def _paired(
    rows: np.ndarray, first: np.ndarray, counts: np.ndarray, sources: np.ndarray
) -> Iterator[Pairs]:
    """Pair each row with `counts` sources from `first` on, a bounded number at a time."""
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // _PAIRS_AT_ONCE)) + 1
    for start, stop in zip([0, *cuts], [*cuts, len(rows)], strict=True):
        count = counts[start:stop]
        skipped = np.repeat(first[start:stop] - (np.cumsum(count) - count), count)
        yield Pairs(np.repeat(rows[start:stop], count), sources[skipped + np.arange(len(skipped))])
