"""New arrays, and other views of old ones, without a call to numpy for each.

Such a call costs more than most loops over a panel, so compiled code sets a view's shape by hand.
"""

from functools import lru_cache

import cython
import numpy as np

from .arrays import Matrix, Rows, Single, Vector

_BLOCK_SIZE = 32768


class _Reals:
    values: Matrix


class _Complexes:
    """Laid out as `_Reals` is, so that a cast between the two changes the kind of their view."""

    values: Rows


_unused = cython.declare(Matrix, np.empty((1, 1), np.float32))
_cast = cython.declare(_Reals, _Reals())


def blank(nrow: int, size: int) -> Matrix:
    """To be written whole. A small one is cut from a block, which is freed with its last piece."""
    global _unused
    if nrow * size > _BLOCK_SIZE // 2:
        return np.empty((nrow, size), np.float32)
    if _unused.shape[1] <= nrow * size:
        _unused = np.empty((1, _BLOCK_SIZE), np.float32)
    piece = reshaped(_unused, nrow, size)
    _unused = _unused[:, nrow * size :]
    return piece


def zeros(nrow: int, size: int) -> Matrix:
    matrix = blank(nrow, size)
    matrix[:, :] = 0
    return matrix


def vector(size: int, value: Single = 0) -> Vector:
    values: Vector = blank(1, size)[0]
    values[:] = value
    return values


def reshaped(matrix: Matrix, nrow: int, size: int) -> Matrix:
    """Its first values, which may have no gaps between them."""
    if not cython.compiled:
        return matrix.ravel()[: nrow * size].reshape(nrow, size)
    view = matrix
    view.shape[0], view.shape[1], view.strides[0] = nrow, size, size * view.strides[1]
    return view


def as_rows(parts: Matrix) -> Rows:
    """From real and imaginary parts side by side."""
    if not cython.compiled:
        return parts.view(np.complex64)
    _cast.values = parts
    rows = cython.cast(_Complexes, _cast).values
    rows.shape[1], rows.strides[1] = parts.shape[1] // 2, parts.strides[1] * 2
    return rows


def as_parts(rows: Rows) -> Matrix:
    """The reverse. Only this view of harmonics may be copied whole, or handed to Python."""
    if not cython.compiled:
        return rows.view(np.float32)
    cython.cast(_Complexes, _cast).values = rows
    parts = _cast.values
    parts.shape[1], parts.strides[1] = rows.shape[1] * 2, rows.strides[1] // 2
    return parts


def table(call: tuple) -> Matrix:
    """What a function returns for the arguments that follow it, worked out once. Only read it."""
    return cython.cast(_Reals, _tabulated(call)).values


@lru_cache(maxsize=1024)
def _tabulated(call: tuple) -> object:
    held: _Reals = _Reals()
    held.values = np.ascontiguousarray(call[0](*call[1:]), np.float32)
    return held
