"""Align a time x frequency x phase cube, and sum it into the two panels and a cube to refine."""

import math
from collections.abc import Iterator
from operator import lt

import numpy as np

from psrvet.candidate import Cube, FloatArray
from psrvet.folds.harmonics import merge_rows
from psrvet.folds.kernels.summing import add_rolled

_MOST_ROWS = 128
_MOST_VALUES = 1 << 19


class Sums:
    """What `add_rolled` fills. In the cube, neighbours are summed where it would be large.

    With `nbin`, the last axis holds the parts of the harmonics of so many bins.
    """

    def __init__(self, shape: tuple[int, ...], dtype: type, keep_cube: bool, nbin: int = 0) -> None:
        nsubint, nchan, width = shape
        rows = _MOST_ROWS if keep_cube else 1
        while rows > 16 and min(nsubint, rows) * min(nchan, rows) * width > _MOST_VALUES:
            rows //= 2
        self.cell_size = times, channels = -(-nsubint // rows), -(-nchan // rows)
        self.stored = np.empty((-(-nsubint // times), -(-nchan // channels), width), np.float32)
        self.subints: FloatArray = np.zeros((nsubint, width), dtype)
        self.subbands: FloatArray = np.empty((nchan, width), dtype)
        self._rows, self._nbin = rows, nbin

    def cube(self, freqs: FloatArray, times: FloatArray, *slips: FloatArray) -> Cube | None:
        """None unless it was kept, and where its numbers are too odd to refine by."""
        power = np.vdot(self.subints, self.subints)
        if self._rows == 1 or not 1e-22 < power < 1e37 or not freqs[-1] >= freqs[0]:
            return None
        axes = (freqs, times, *slips) if is_timeline(times) else (freqs,)
        if self.cell_size != (1, 1):
            axes = tuple(merge_rows(axis, self._rows) for axis in axes)
        return Cube(self.stored, *axes, nbin=self._nbin)  # type: ignore[misc, arg-type]


def blocks(count: int, values_each: int, most: int = 3 << 14) -> Iterator[slice]:
    """Small enough for a core's own cache, and to keep memory flat for any size of file."""
    step = max(1, most // values_each)
    return (slice(start, start + step) for start in range(0, count, step))


def is_timeline(times: FloatArray) -> bool:
    """Whether these could be the seconds to the middle of each row."""
    seconds = times.tolist()
    return all(map(lt, [0, *seconds], [*seconds, 1e9]))


def whole_bins(shifts: FloatArray) -> FloatArray:
    """Rounded half up, as PRESTO rounds them."""
    return np.floor(shifts + 0.5, dtype=np.float64)


def roll_left(profiles: FloatArray, shifts: FloatArray) -> FloatArray:
    """Roll each profile (last axis) left by its own number of `whole_bins`."""
    nbin = profiles.shape[-1]
    places = (np.arange(nbin) + whole_bins(shifts)[..., None] % nbin).astype(np.intp) % nbin
    return np.take_along_axis(profiles, np.broadcast_to(places, profiles.shape), axis=-1)


def sum_rolled(cube: FloatArray, shifts: FloatArray, *, keep_cube: bool = False) -> Sums:
    """Roll each profile left by `shifts[time, frequency]`. The panels keep their baselines.

    A value that is not finite counts as its profile's mean.
    """
    nsubint, nchan, nbin = cube.shape
    for mend in (np.asarray, _without_gaps):
        sums = Sums(cube.shape, np.float64, keep_cube)
        for times in blocks(nsubint, nchan * nbin, 1 << 18):
            # No copy is made of values in this machine's byte order, though a file leaves them
            # unaligned: the processors that we build for read those as well.
            block = np.ascontiguousarray(cube[times], np.float64).reshape(-1, nbin)
            add_rolled(mend(block), shifts[times], (times.start, 0), sums)
        if math.isfinite(np.vdot(sums.subints, sums.subints)):
            break
    return sums


def _without_gaps(profiles: FloatArray) -> FloatArray:
    valid = np.ma.masked_invalid(profiles)
    return np.where(valid.mask, valid.mean(axis=-1, keepdims=True).filled(0), profiles)
