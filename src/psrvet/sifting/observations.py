"""Epochs and beams, told by times and positions. They mean this on every page."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from psrvet.candidate import SECONDS_A_DAY
from psrvet.physics.budget import LIGHT_TIME
from psrvet.physics.sky import has_position, separation, unit_vectors
from psrvet.sifting.arrays import batches, best_of, greatest, hashed, roots, spans, starts
from psrvet.sifting.detections import Measured
from psrvet.sifting.parameters import SAME_PLACE, SAME_START, WIDEST_BEAM

UNDATED = 0
"""The epoch of all the rows that have no date."""
NEIGHBOURS = 18
"""The two rings around a beam in a hexagonal tiling."""
_COMPARED = 200
"""Beams of about the same declination, among which the neighbours are looked for."""


def epochs(column: Callable[[str], np.ndarray]) -> np.ndarray:
    """Number the epochs in order of time. Pointings that share data are one epoch."""
    pointing = _pointings(column("mjd"))
    size = pointing.max(initial=0) + 1
    names = ("mjd", "tobs", "barycentric", "ra", "dec")
    mjd, tobs, frame, ra, dec = (greatest(pointing, column(x), size, np.nan)[1:] for x in names)
    start, duration = mjd * SECONDS_A_DAY, np.nan_to_num(tobs).clip(0, SECONDS_A_DAY)
    # The clock of barycentred data is minutes off the telescope's.
    margin, ra = LIGHT_TIME * (frame > 0), np.nan_to_num(ra) % 360
    direction = unit_vectors(*np.where(has_position(ra, dec), [ra, dec], np.nan))
    following, parent = np.arange(1, size), np.arange(size - 1)
    stop = np.maximum(start.searchsorted(start + duration + 2 * LIGHT_TIME), following)
    for early, late in spans(following, stop):
        # Padding makes a pointing seem to run into the next, which looks elsewhere.
        overlap = start[early] + duration[early] - start[late] + margin[early] + margin[late]
        is_far = separation(direction[early], direction[late]) > 2 * WIDEST_BEAM
        is_shared = (overlap > SAME_START) & ~is_far
        np.minimum.at(parent, late[is_shared], early[is_shared])
    return np.append(UNDATED, roots(parent) + 1).astype(np.int32)[pointing]


def _pointings(mjd: np.ndarray) -> np.ndarray:
    """From 1, in order of their starts."""
    second = np.where(np.abs(mjd) < 1 / np.finfo(np.float32).eps, mjd, -np.inf)
    second *= SECONDS_A_DAY
    times = np.unique(np.floor(second, out=second))
    times = times[np.isfinite(times)]
    begins = np.diff(times, prepend=-np.inf) > SAME_START
    # Starts that follow closely for hours, as in a drift scan, are not all one.
    since = times - times[begins][np.cumsum(begins) - 1]
    begins |= starts(since // LIGHT_TIME)
    return times[begins].searchsorted(second, side="right").astype(np.int32)


def sky_cell(direction: np.ndarray, field: float) -> np.ndarray:
    """Number cubes around the sky's sphere that are twice `field` degrees wide."""
    size = 2 * np.radians(field)
    cell, side = np.floor((direction + 1) / size).astype(np.int32) + 1, int(2 / size) + 3
    return (cell[..., 0] * side + cell[..., 1]) * side + cell[..., 2]


def cells_in_view(direction: np.ndarray, field: float) -> tuple[np.ndarray, np.ndarray]:
    """Each row, and each `sky_cell` that lies within `field` degrees of it."""
    corners = np.radians(field) * np.array([*product((-1, 1), repeat=3)], np.float32)
    cells = np.sort(sky_cell(direction[:, None] + corners, field), axis=1)
    row, corner = np.nonzero(np.diff(cells, prepend=-1))
    return row, cells[row, corner]


class Beams(NamedTuple):
    """A beam is a position. Only where an epoch has several labels at one do those count."""

    ra: np.ndarray
    dec: np.ndarray
    label: np.ndarray

    def spots(self, group: np.ndarray) -> np.ndarray:
        """Number the positions by group and declination. Those within `SAME_PLACE` are one."""
        ra, dec = np.where(has_position(self.ra, self.dec), [self.ra % 360, self.dec], -360)
        for coordinate in (dec, ra, dec):
            order = np.lexsort((coordinate, group))
            begins = starts(group[order]) | (np.diff(coordinate[order], prepend=0) > SAME_PLACE)
            group = np.empty(len(order), np.int32)
            group[order] = np.cumsum(begins) - 1
        return group

    def places(self) -> np.ndarray:
        """A number that a beam keeps when it is pointed there again."""
        spot = self.spots(np.zeros(len(self.ra), int))
        return np.unique(hashed(spot, self.label), return_inverse=True)[1].astype(np.int32)


class Tiling:
    """The `beams` of some epochs. `beam` numbers each row's, and `spot` its position alone.

    Each row of `seen` learns how many beams its epoch has, and their spacing.
    """

    def __init__(self, seen: Measured, of_rows: Beams, beam_size: float | None) -> None:
        self.beam_size = beam_size
        """The FWHM in degrees, if the user gave it."""
        exact = hashed(seen.epoch, *of_rows)
        _, first, self.beam = np.unique(exact, return_index=True, return_inverse=True)
        ra, dec, label = (values[first] for values in of_rows)
        spot = Beams(ra, dec, label).spots(seen.epoch[first])
        lowest = -greatest(spot, -label, len(spot), -np.inf)[spot]
        self.beams, self.spot = Beams(ra, dec, np.where(label > lowest, label, 0)), spot[self.beam]

        first = first[best_of(spot, first)]
        self.direction, self.widest_beam = seen.direction[first], seen.widest_beam[first]
        epoch = seen.epoch[first]
        low, high = epoch.searchsorted(epoch), epoch.searchsorted(epoch, "right")
        self.neighbours = self._nearest(low, high)
        """Spots x `NEIGHBOURS`, the nearest first. A spot stands in for those that it lacks."""
        apart = separation(self.direction, self.direction[self.neighbours[:, 0]])
        spacing = np.where(apart > 0, np.minimum(apart, self.widest_beam), self.widest_beam)
        seen.beams[:], seen.spacing[:] = (high - low)[self.spot], beam_size or spacing[self.spot]

    def _nearest(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Each spot's epoch has the spots from `low` to `high`."""
        nearest = np.repeat(np.arange(len(low))[:, None], NEIGHBOURS, axis=1)
        is_placed, sizes = self.direction.any(axis=1), np.minimum(high - low, _COMPARED)
        for size in np.unique(sizes[sizes > 1]):
            alike = np.flatnonzero((sizes == size) & is_placed)
            for some in map(alike.__getitem__, batches(sizes[alike])):
                start = np.clip(some - size // 2, low[some], high[some] - size)
                others = start[:, None] + np.arange(size)
                others = np.where(is_placed[others], others, some[:, None])
                chord = self.direction[others] - self.direction[some, None]
                apart = np.einsum("ijk,ijk->ij", chord, chord)
                apart[others == some[:, None]] = np.inf
                closest = np.take_along_axis(others, apart.argsort(kind="stable"), axis=1)
                nearest[some, :size] = closest[:, :NEIGHBOURS]
        return nearest
