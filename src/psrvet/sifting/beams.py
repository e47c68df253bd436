"""Pointings and their beams, told by start time and position, and how far apart the beams lie."""

import numpy as np

from psrvet.candidate import SECONDS_A_DAY
from psrvet.physics.sky import unit_vectors
from psrvet.sifting.arrays import greatest, hashed, starts
from psrvet.sifting.folds import Folds

UNDATED = 0
"""The pointing of all the folds that have no date."""
LARGE_TILING = 15
"""Beams within six spacings."""

_GAP_SECONDS, _LONGEST_START_SECONDS = 20, 300
_SAME_DEGREES = 5e-5
_BEAMS_COMPARED = 100
_PAIRS_AT_ONCE = 1 << 19
_MOST_HORNS = 19
_CLOSEST_HORNS = np.radians(2 / 60)
_LOWEST_HORN_MHZ = 700
# The widest that a beam may be, in spacings. Tied-array beams that cross at 95% are 3.7 wide.
_HORN_WIDTH, _TIED_WIDTH = 1.3, 4.2


def pointings(mjd: np.ndarray) -> np.ndarray:
    """Number the observations in order of time. Files of one disagree by seconds on its start."""
    second = np.where(np.abs(mjd) < 1e9, mjd, -np.inf)
    second *= SECONDS_A_DAY
    distinct = np.unique(np.floor(second, out=second))
    distinct = distinct[np.isfinite(distinct)]
    begins = np.diff(distinct, prepend=-np.inf) > _GAP_SECONDS
    since = distinct - distinct[begins][np.cumsum(begins) - 1]
    begins |= starts(since // _LONGEST_START_SECONDS)
    return distinct[begins].searchsorted(second, side="right").astype(np.int32)


class Beams:
    """Angles are in radians. `beam_size` is the FWHM that the user gave."""

    def __init__(self, folds: Folds, beam_size: float | None) -> None:
        columns = folds.columns
        ra, dec = (np.where(columns.has_position, x, np.nan) for x in (columns.ra, columns.dec))
        position = hashed((ra % 360 / _SAME_DEGREES).round(), (dec / _SAME_DEGREES).round())
        # Some headers give every beam the pointing's position, and only a label tells them apart.
        spot = np.unique(hashed(position, folds.pointing), return_inverse=True)[1]
        lowest = -greatest(spot, -columns.beam, len(folds), -np.inf)[spot]
        self.place = hashed(position, np.where(columns.beam > lowest, columns.beam, 0))
        """For each fold. A beam that is pointed there again has the same place."""
        _, first, self.of_fold = np.unique(
            hashed(self.place, folds.pointing), return_index=True, return_inverse=True
        )
        ra, dec, pointing = ra[first], dec[first], folds.pointing[first]
        self.direction = np.nan_to_num(unit_vectors(ra, dec, np.float64))
        _, of_beam, counts = np.unique(pointing, return_inverse=True, return_counts=True)
        self.in_pointing = counts[of_beam]
        self.radius = np.radians(columns.beam_radius[first])
        """Of the widest beam that a telescope has at this frequency."""
        self.spacing, self.around = _tiling(self.direction, ra, dec, pointing)
        self.spacing = np.fmin(self.spacing, 2 * self.radius)
        self.size_is_given = beam_size is not None
        self.are_horns = (
            (self.around <= _MOST_HORNS)
            & (self.spacing >= _CLOSEST_HORNS)
            & ~(columns.low_mhz[first] < _LOWEST_HORN_MHZ)
        )
        """Feed horns cannot overlap."""
        if beam_size is None:
            self.width = self.spacing * np.where(self.are_horns, _HORN_WIDTH, _TIED_WIDTH)
            self.width = np.minimum(self.width, 3 * self.radius)
            self.reach = np.minimum(1.5 * self.spacing, self.radius)
            """How far a pulsar may be from the beam in which it is brightest."""
        else:
            self.width = np.full(len(first), 1.3 * beam_size)
            self.spacing = np.minimum(self.spacing, 2.2 * beam_size)
            self.reach = np.full(len(first), 1.5 * beam_size)

    def apart(self, row: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Between the beams of two folds. One without a position is far from any that has one."""
        chord = self.direction[self.of_fold[row]] - self.direction[self.of_fold[other]]
        return np.sqrt(np.einsum("ij,ij->i", chord, chord))

    def in_one_field(self, row: np.ndarray, other: np.ndarray) -> np.ndarray:
        beam = self.of_fold[other]
        tiled = 10 * self.spacing[beam] * (self.around[beam] >= LARGE_TILING)
        return self.apart(row, other) <= np.maximum(5 * self.radius[beam], tiled)


def _tiling(
    direction: np.ndarray, ra: np.ndarray, dec: np.ndarray, pointing: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The spacing at each beam, and how many beams lie within six spacings of it."""
    spacing, around = np.full(len(ra), np.inf), np.ones(len(ra), int)
    beams = np.flatnonzero(~np.isnan(dec))
    # A large pointing is cut into strips and then patches, or the pairs would grow as its square.
    patch = pointing[beams].astype(np.int64)
    for coordinate, root in ((dec, 0.5), (ra, 1)):
        order = np.lexsort((ra[beams], coordinate[beams], patch))
        beams, begins = beams[order], starts(patch[order])
        first, sizes = _runs(begins)
        cuts = np.ceil((sizes / _BEAMS_COMPARED) ** root)
        piece = (np.arange(len(beams)) - np.repeat(first, sizes)) * np.repeat(cuts / sizes, sizes)
        patch = np.cumsum(begins | starts(np.floor(piece)))
    first, sizes = _runs(starts(patch))
    for size in np.unique(sizes[sizes > 1]):
        patches = beams[first[sizes == size, None] + np.arange(size)]
        for some in np.array_split(patches, 1 + len(patches) * size**2 // _PAIRS_AT_ONCE):
            spacing[some], around[some] = _spacing(direction[some])
    return spacing, around


def _runs(begins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    first = np.flatnonzero(begins)
    return first, np.diff(first, append=len(begins))


def _spacing(direction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Patches x beams x 3. Long beams are tiled in rows, so take the distance between the rows."""
    offset = direction - direction[:, :1]
    dots = offset @ offset.transpose(0, 2, 1)
    length = np.einsum("pii->pi", dots)
    squared = length[:, :, None] + length[:, None] - 2 * dots
    others = np.where(squared > np.radians(_SAME_DEGREES) ** 2, squared, 4.0)
    step = np.take_along_axis(offset, others.argmin(axis=2)[:, :, None], axis=1) - offset
    along = step @ offset.transpose(0, 2, 1) - (step * offset).sum(axis=2, keepdims=True)
    nearest = others.min(axis=2)
    across = np.where(along**2 < 0.94 * others * nearest[:, :, None], others, 4.0).min(axis=2)
    spacing = np.where(across < 25 * nearest, across, nearest)
    return np.sqrt(spacing), (squared <= 36 * spacing[:, :, None]).sum(axis=2)
