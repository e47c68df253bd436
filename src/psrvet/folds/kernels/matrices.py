"""Products and sums of matrices that are too small to be worth a call to BLAS."""

import cython

from .arrays import Matrix, Single, Vector
from .memory import blank, vector, zeros
from .sums import add_to, dot, median


def product(left: Matrix, right: Matrix) -> Matrix:
    """In tiles of 4 by 16, which stay in the processor's registers. The last tiles overlap."""
    if not cython.compiled:
        return left @ right
    nrow, ncolumn = len(left), right.shape[1]
    result, tile = blank(nrow, ncolumn), cython.declare(cython.float[64])
    if nrow < 4 or ncolumn < 16:
        for row in range(nrow):
            result[row, :] = weighted_sum(left[row], right)
        return result
    for across in range((ncolumn + 15) // 16):
        for down in range((nrow + 3) // 4):
            top, at = min(4 * down, nrow - 4), min(16 * across, ncolumn - 16)
            for row in range(4):
                for column in range(16):
                    tile[16 * row + column] = left[top + row, 0] * right[0, at + column]
            for term in range(1, len(right)):
                for row in range(4):
                    for column in range(16):
                        tile[16 * row + column] += left[top + row, term] * right[term, at + column]
            for row in range(4):
                for column in range(16):
                    result[top + row, at + column] = tile[16 * row + column]
    return result


def weighted_sum(weights: Vector, matrix: Matrix) -> Vector:
    """Of as many rows as there are weights."""
    sums = vector(matrix.shape[1])
    for row in range(len(weights)):
        add_to(sums, matrix[row], weights[row])
    return sums


def row_dots(matrix: Matrix, weights: Vector) -> Vector:
    dots = vector(len(matrix))
    for row in range(len(matrix)):
        dots[row] = dot(weights, matrix[row])
    return dots


def in_groups(matrix: Matrix, count: int) -> Matrix:
    """Neighbouring rows, summed into so many."""
    sums = zeros(count, matrix.shape[1])
    for row in range(len(matrix)):
        add_to(sums[row * count // len(matrix)], matrix[row])
    return sums


def scaled(matrix: Matrix, factors: Vector) -> Matrix:
    """Each row times its factor."""
    result = blank(len(matrix), matrix.shape[1])
    for row in range(len(matrix)):
        factor: Single = factors[row]
        for column in range(matrix.shape[1]):
            result[row, column] = matrix[row, column] * factor
    return result


def transposed(matrix: Matrix) -> Matrix:
    result = blank(matrix.shape[1], len(matrix))
    for row in range(len(matrix)):
        for column in range(len(result)):
            result[column, row] = matrix[row, column]
    return result


def medians(matrix: Matrix) -> Vector:
    """Of each row."""
    found = vector(len(matrix))
    for row in range(len(matrix)):
        found[row] = median(matrix[row])
    return found
