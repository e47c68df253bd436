"""Align a time x frequency x phase cube, and sum it into the two panels and a cube to refine."""

import math
from collections.abc import Callable
from operator import lt

import numpy as np
from numpy.typing import DTypeLike

from psrvet.candidate import Cube, FloatArray
from psrvet.folds.harmonics import merge_rows
from psrvet.folds.kernels.cubes import add_rolled

_BLOCK_VALUES = 1 << 18
_MOST_ROWS = 128
_MOST_VALUES = 1 << 19


class Sums:
    """Takes blocks of profiles. In the cube, neighbours are summed where it would be large."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike, *, keep_cube: bool) -> None:
        nsubint, nchan, nbin = shape
        rows = _MOST_ROWS if keep_cube else 1
        while rows > 16 and min(nsubint, rows) * min(nchan, rows) * nbin > _MOST_VALUES:
            rows //= 2
        cells = [-(-size // -(-size // rows)) for size in (nsubint, nchan)]
        self.subints = np.zeros((nsubint, nbin), dtype)
        self.subbands = np.empty((nchan, nbin), dtype)
        self._values = np.empty((*cells, nbin), np.float32)
        self._rows = rows

    def add(
        self, block: FloatArray, time: int, channel: int, shifts: FloatArray | None = None
    ) -> None:
        """Profiles from this row and channel on, each rolled left by its shift."""
        shifts = np.zeros(block.shape[:2]) if shifts is None else shifts
        add_rolled(block, shifts, time, channel, self.subints, self.subbands, self._values)

    def cube(self, freqs: FloatArray, times: FloatArray, *slips: FloatArray) -> Cube | None:
        """None unless it was kept, and where its numbers are too odd to refine by."""
        power = np.vdot(self.subints, self.subints)
        if self._rows == 1 or not 1e-22 < power < 1e37 or not freqs[-1] >= freqs[0]:
            return None
        axes = (freqs, times, *slips) if is_timeline(times) else (freqs,)
        return Cube(self._values, *[merge_rows(axis, self._rows) for axis in axes])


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
    twice = np.ascontiguousarray(np.concatenate([profiles.reshape(-1, nbin)] * 2, axis=1))
    starts = (whole_bins(shifts) % nbin + np.zeros(profiles.shape[:-1])).astype(np.intp)
    steps = (*twice.strides, twice.itemsize)
    windows = np.ndarray((len(twice), nbin, nbin), twice.dtype, twice, strides=steps)
    return windows[np.arange(len(twice)), starts.ravel()].reshape(profiles.shape)


def sum_rolled(cube: FloatArray, shifts: FloatArray, *, keep_cube: bool = False) -> Sums:
    """Roll each profile left by `shifts[time, frequency]`. The panels keep their baselines.

    A value that is not finite counts as its profile's mean.
    """

    def summed(mend: Callable[[FloatArray], FloatArray]) -> Sums:
        sums = Sums(cube.shape, np.float64, keep_cube=keep_cube)
        step = max(1, _BLOCK_VALUES // cube[0].size)
        for time in range(0, len(cube), step):
            # No copy is made of values in this machine's byte order, though a file leaves them
            # unaligned: the processors that we build for read those as well.
            block = np.ascontiguousarray(cube[time : time + step], np.float64)
            sums.add(mend(block), time, 0, shifts[time : time + step])
        return sums

    sums = summed(np.asarray)
    return sums if math.isfinite(sums.subints.sum()) else summed(_without_gaps)


def _without_gaps(profiles: FloatArray) -> FloatArray:
    valid = np.ma.masked_invalid(profiles)
    return np.where(valid.mask, valid.mean(axis=-1, keepdims=True).filled(0), profiles)
