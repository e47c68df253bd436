"""Align a time x frequency x phase cube and sum it into the two panels."""

import numpy as np
from numpy.typing import NDArray

from psrvet.candidate import FloatArray

IntArray = NDArray[np.integer]

# A block, its doubled copy and its rolled copy fit in a core's own cache together.
_BLOCK_BYTES = 200_000


def whole_bins(shift: FloatArray, nbin: int) -> IntArray:
    """Shifts rounded half up, as PRESTO rounds them, and wrapped into one turn."""
    return np.floor(shift + 0.5).astype(np.intp) % nbin


def roll_left(rows: NDArray, shifts: IntArray) -> NDArray:
    """Roll each row (last axis) left by its own whole number of bins, from 0 to nbin - 1."""
    nbin, width = rows.shape[-1], rows.itemsize
    # A rolled row is a window on that row written twice. Treating each window as one opaque item
    # makes both steps a memcpy a row, which also copes with values that are not aligned.
    doubled = rows.reshape(-1, nbin).view(np.uint8).repeat(2, axis=0)
    count = doubled.size // width
    windows = np.ndarray((count - nbin + 1,), f"V{nbin * width}", doubled, strides=(width,))
    starts = np.arange(0, count, 2 * nbin) + shifts.reshape(-1)
    return windows[starts].view(rows.dtype).reshape(rows.shape)


def sum_rolled(cube: FloatArray, shifts: IntArray) -> FloatArray:
    """Roll each profile left by `shifts[time, frequency]`, and sum over each axis in turn.

    Returns the sub-integrations stacked above the sub-bands, with their baselines.
    """
    nsubint, nchan, nbin = cube.shape
    panels = np.zeros((nsubint + nchan, nbin))
    subints, subbands = panels[:nsubint], panels[nsubint:].reshape(-1)
    step = max(1, _BLOCK_BYTES // (nchan * nbin * cube.itemsize))
    ones = np.ones(max(nchan, step))
    for start in range(0, nsubint, step):
        times = slice(start, start + step)
        block = roll_left(cube[times], shifts[times])
        np.matmul(ones[:nchan], block, out=subints[times])
        if not np.isfinite(subints[times].sum()):
            block = _without_gaps(block)
            np.matmul(ones[:nchan], block, out=subints[times])
        subbands += ones[: len(block)] @ block.reshape(len(block), -1)
    return panels


def remove_baselines(rows: FloatArray) -> None:
    """Subtract each row's mean in place. A row that varies only by rounding becomes zeros."""
    nbin = rows.shape[1]
    means = rows @ np.full(nbin, 1 / nbin)
    rows -= means[:, None]
    rows[np.abs(rows) @ np.ones(nbin) <= np.abs(means) * (nbin * 1e-13)] = 0


def _without_gaps(profiles: FloatArray) -> FloatArray:
    """Values that are not finite replaced by their profile's mean."""
    valid = np.ma.masked_invalid(profiles)
    return np.where(valid.mask, valid.mean(axis=-1, keepdims=True).filled(0), profiles)
