"""Epochs and beams, told by times and positions. They mean this on every page."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from psrvet.candidate import SECONDS_A_DAY
from psrvet.physics.budget import LIGHT_TIME
from psrvet.physics.sky import has_position, separation, unit_vectors
from psrvet.sifting.arrays import batches, greatest, hashed, roots, spans, starts
from psrvet.sifting.detections import Detections, Measured, has_direction
from psrvet.sifting.parameters import SAME_PLACE, SAME_START, WIDEST_BEAM

UNDATED = 0
"""The epoch of all the rows that have no date."""
NEIGHBOURS = 19
"""A beam, and the two rings around it in a hexagonal tiling."""
_COMPARED = 100
"""Beams on either side in declination, among which the neighbours are looked for."""


def epochs(column: Callable[[str], np.ndarray]) -> np.ndarray:
    """Number the epochs in order of time. Pointings that share data are one epoch."""
    pointing = _pointings(column("mjd"))
    size = pointing.max(initial=0) + 1

    def most(name: str) -> np.ndarray:
        return greatest(pointing, column(name), size, np.nan)[1:]

    start, duration = (
        most("mjd") * SECONDS_A_DAY,
        np.nan_to_num(most("tobs")).clip(0, SECONDS_A_DAY),
    )
    # The clock of barycentred data is minutes off the telescope's.
    margin = LIGHT_TIME * (most("barycentric") > 0)
    ra, dec = np.nan_to_num(most("ra")) % 360, most("dec")
    direction = unit_vectors(*np.where(has_position(ra, dec), [ra, dec], np.nan))
    following, parent = np.arange(1, size), np.arange(size - 1)
    stop = np.maximum(start.searchsorted(start + duration + 2 * LIGHT_TIME), following)
    for early, late in spans(following, stop):
        # Padding makes a pointing seem to run into the next, which looks elsewhere.
        overlap = start[early] + duration[early] - start[late] + margin[early] + margin[late]
        is_far = separation(direction[early], direction[late]) > 2 * WIDEST_BEAM[0]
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


def spots(group: np.ndarray, ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
    """Number the positions of each group, so that those within `SAME_PLACE` are one."""
    ra, dec = np.where(has_position(ra, dec), [ra % 360, dec], -360)
    for coordinate in (dec, ra, dec):
        order = np.lexsort((coordinate, group))
        begins = starts(group[order]) | (np.diff(coordinate[order], prepend=0) > SAME_PLACE)
        group = np.empty(len(order), np.int32)
        group[order] = np.cumsum(begins) - 1
    return group


class Beams(NamedTuple):
    """A beam is a position. Only where an epoch has several labels at one do those count."""

    ra: np.ndarray
    dec: np.ndarray
    label: np.ndarray

    def places(self) -> np.ndarray:
        """A number that a beam keeps when it is pointed there again."""
        spot = spots(np.zeros(len(self.ra), int), self.ra, self.dec)
        return np.unique(hashed(spot, self.label), return_inverse=True)[1].astype(np.int32)


class Tiling:
    """The beams of some epochs. `spot` and `beam` number each row's position and beam."""

    def __init__(self, rows: Detections, seen: Measured) -> None:
        exact = hashed(seen.epoch, rows.ra, rows.dec, rows.beam)
        _, first, of_row = np.unique(exact, return_index=True, return_inverse=True)
        ra, dec, label = rows.ra[first], rows.dec[first], rows.beam[first]
        spot = spots(seen.epoch[first], ra, dec)
        lowest = -greatest(spot, -label, len(spot), -np.inf)[spot]
        self.beams = Beams(ra, dec, np.where(label > lowest, label, 0))
        self.beam, self.spot = of_row, spot[of_row]

        # Spots ascend by epoch and then by declination.
        first = -greatest(spot, -first, spot.max(initial=-1) + 1, -len(of_row))
        self.direction, epoch = seen.direction[first], seen.epoch[first]
        self.widest_beam = seen.widest_beam[first]
        low, high = epoch.searchsorted(epoch), epoch.searchsorted(epoch, "right")
        self.in_epoch = high - low
        """How many spots the epoch of each has."""
        self.neighbours = self._nearest(low, high)
        """Spots x `NEIGHBOURS`, itself first. It stands in for those that are lacking."""
        self.step, self.across = self._lattice()
        """Vectors to the next beam in its row and to the next row; zero for a beam alone."""
        spacing = np.degrees(np.linalg.norm(self.across, axis=1))
        self.spacing = np.where(
            spacing > 0, np.minimum(spacing, self.widest_beam), self.widest_beam
        )

    def _nearest(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        own = np.arange(len(low))
        nearest = np.repeat(own[:, None], NEIGHBOURS, axis=1)
        is_placed = has_direction(self.direction)
        sizes = np.minimum(self.in_epoch, 2 * _COMPARED)
        for size in np.unique(sizes[sizes > 1]):
            alike = np.flatnonzero((sizes == size) & is_placed)
            for some in map(alike.__getitem__, batches(sizes[alike])):
                start = np.clip(some - _COMPARED, low[some], high[some] - size)
                others = start[:, None] + np.arange(size)
                others = np.where(is_placed[others], others, some[:, None])
                chord = self.direction[others] - self.direction[some, None]
                order = np.einsum("ijk,ijk->ij", chord, chord).argsort(kind="stable")
                nearest[some, : min(size, NEIGHBOURS)] = np.take_along_axis(
                    others, order[:, :NEIGHBOURS], axis=1
                )
        return nearest

    def _lattice(self) -> tuple[np.ndarray, np.ndarray]:
        """Long beams are tiled in rows that are as much farther apart."""
        step, across = np.zeros((2, len(self.direction), 3))
        tiled = np.flatnonzero((self.neighbours != self.neighbours[:, :1]).any(axis=1))
        offset = (self.direction[self.neighbours[tiled]] - self.direction[tiled, None]).astype(
            float
        )
        length, row = np.linalg.norm(offset, axis=2), np.arange(len(tiled))
        nearest = (length > 0).argmax(axis=1)
        step[tiled], size = offset[row, nearest], length[row, nearest, None]
        square = np.cross(self.direction[tiled], step[tiled])
        height = np.abs(np.einsum("ijk,ik->ij", offset, square)) / (size**2 + np.finfo(float).tiny)
        # In steps. A beam that is far beyond the next is of another tiling.
        in_next_row = (height > 1 / 2) & (length < np.sqrt(NEIGHBOURS) * size)
        rows_apart = np.where(in_next_row.any(axis=1), height[row, in_next_row.argmax(axis=1)], 1)
        across[tiled] = square * np.maximum(rows_apart, 1)[:, None]
        return step, across
