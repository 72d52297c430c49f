"""The two changes of variable that make the posterior look like a standard normal.

Both are exact: they change how fast NUTS moves, never where it ends up. Their kernels share this file
because numba's cache watches only the file of the cached function.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numba
import numpy as np
from numpy.typing import NDArray

kernel = numba.njit(
    cache=True,
    nogil=True,
    error_model="numpy",
    fastmath={"contract", "reassoc", "nsz"},
    no_cfunc_wrapper=True,
)


class Whitening(NamedTuple):
    """x = centre + B (z + D' diag(stretch) D z).

    B is block diagonal, with a block for each item, and is stored by its entries. The rows of D are the few
    directions that the blocks miss, such as shifting all abilities and difficulties together.
    """

    centre: NDArray
    rows: NDArray
    columns: NDArray
    entries: NDArray
    directions: NDArray
    stretch: NDArray

    @classmethod
    def identity(cls, centre: NDArray) -> Self:
        """The map that only moves the origin."""
        diagonal = np.arange(len(centre), dtype=np.int32)
        return cls(centre, diagonal, diagonal, np.ones(len(centre)), np.empty((0, len(centre))), np.empty(0))


@kernel
def _stretched(z: NDArray, directions: NDArray, stretch: NDArray) -> NDArray:
    result = z.copy()
    for d in range(len(stretch)):
        along = 0.0
        for k in range(len(z)):
            along += directions[d, k] * z[k]
        along *= stretch[d]
        for k in range(len(z)):
            result[k] += along * directions[d, k]
    return result


@kernel
def _add_product(out: NDArray, rows: NDArray, columns: NDArray, entries: NDArray, vector: NDArray) -> NDArray:
    for k in range(len(entries)):
        out[np.uintp(rows[k])] += entries[k] * vector[np.uintp(columns[k])]
    return out


@kernel
def colour(
    z: NDArray,
    centre: NDArray,
    rows: NDArray,
    columns: NDArray,
    entries: NDArray,
    directions: NDArray,
    stretch: NDArray,
) -> NDArray:
    """Apply a `Whitening`."""
    return _add_product(centre.copy(), rows, columns, entries, _stretched(z, directions, stretch))


@kernel
def colour_pullback(
    gradient: NDArray,
    rows: NDArray,
    columns: NDArray,
    entries: NDArray,
    directions: NDArray,
    stretch: NDArray,
) -> NDArray:
    """The gradient with respect to z, from that with respect to x."""
    return _stretched(
        _add_product(np.zeros(len(gradient)), columns, rows, entries, gradient), directions, stretch
    )


def on_eigenvalues(matrices: NDArray, change: Callable[[NDArray], NDArray]) -> NDArray:
    """Apply a function to the eigenvalues of a stack of nearly symmetric matrices."""
    values, vectors = np.linalg.eigh((matrices + matrices.mT) / 2)
    return (vectors * change(values)[:, None, :]) @ vectors.mT


# The linear stage of `Transport`. Items run along the last axis, so that the inner loops vectorise.

_NEITHER, _LEFT, _RIGHT = np.arange(3)  # not Python numbers, for each of which numba would compile again


@kernel
def _product(left: NDArray, right: NDArray, flips: int) -> NDArray:
    """The matrix product for each item, with the factors that `flips` names transposed."""
    flip_left, flip_right = flips == _LEFT, flips == _RIGHT
    rows, inner = (left.shape[1], left.shape[0]) if flip_left else (left.shape[0], left.shape[1])
    out = np.zeros((rows, right.shape[0 if flip_right else 1], left.shape[2]))
    for row in range(rows):
        for column in range(out.shape[1]):
            for k in range(inner):
                a, b = (k, row) if flip_left else (row, k)
                c, d = (column, k) if flip_right else (k, column)
                for item in range(out.shape[2]):
                    out[row, column, item] += left[a, b, item] * right[c, d, item]
    return out


@kernel
def _sum(left: NDArray, right: NDArray) -> NDArray:
    """Like +, without the broadcasting that is slow to compile."""
    out, other = left.flatten(), right.ravel()
    for k in range(out.size):
        out[k] += other[k]
    return out.reshape(left.shape)


@kernel
def _inverse_cholesky(matrix: NDArray) -> NDArray:
    """L^-1 for each item, where L L' is its matrix, by elimination. The matrix is overwritten."""
    size, _, items = matrix.shape
    inverse, factor = np.zeros(matrix.shape), np.empty(items)
    for k in range(size):
        for item in range(items):
            inverse[k, k, item] = 1.0
        for row in range(k + 1, size):
            for item in range(items):
                factor[item] = matrix[row, k, item] / matrix[k, k, item]
            for column in range(size):
                target = inverse if column <= k else matrix
                for item in range(items):
                    target[row, column, item] -= factor[item] * target[k, column, item]
        for column in range(k + 1):
            for item in range(items):
                inverse[k, column, item] /= math.sqrt(matrix[k, k, item])
    return inverse


@kernel
def transport(
    offset: NDArray,
    mean: NDArray,
    precision: NDArray,
    centre: NDArray,
    image: NDArray,
    jacobian: NDArray,
    curvature: NDArray,
    slope: NDArray,
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """w, and the log Jacobian of all its coordinates but the first, on which the others do not depend.

    Then, for the pullback, L^-1 and L' (mean of w - centre), where L L' = P.
    """
    size, items = centre.shape
    domain, gap = np.empty((size, size, items)), np.empty((size, 1, items))
    for row in range(size):
        for item in range(items):
            gap[row, 0, item] = mean[row] - image[row, item]
            for column in range(size):
                domain[row, column, item] = precision[row, column]
    pull = _product(jacobian, domain, _LEFT)
    inverse = _inverse_cholesky(_sum(_product(pull, jacobian, _NEITHER), curvature))
    shift = _product(inverse, _sum(_product(pull, gap, _NEITHER), slope.reshape(gap.shape)), _NEITHER)
    move = _product(inverse, _sum(shift, offset.reshape(gap.shape)), _LEFT)
    log_jacobian = np.zeros(1)
    for item in range(items):
        determinant = 1.0
        for k in range(1, size):
            determinant *= inverse[k, k, item]
        log_jacobian[0] += math.log(determinant)
    working = _sum(move, centre.reshape(gap.shape))
    return working.reshape(centre.shape), log_jacobian, inverse, shift.reshape(centre.shape)


@kernel
def transport_pullback(
    d_working: NDArray,
    d_log_jacobian: NDArray,
    inverse: NDArray,
    shift: NDArray,
    offset: NDArray,
    mean: NDArray,
    precision: NDArray,
    image: NDArray,
    jacobian: NDArray,
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """The gradients with respect to the offsets, the mean, the precision and the slope."""
    size, items = offset.shape
    d_offset = _product(inverse, d_working.reshape((size, 1, items)), _NEITHER)
    inner = np.empty((size, size, items))  # the gradient with respect to L^-1 P L^-T
    for row in range(size):
        for column in range(size):
            weight = 1.0 if row > column else 0.5 * (row == column)  # the derivative of a Cholesky factor
            for item in range(items):
                spread = (
                    offset[row, item] * d_offset[column, 0, item] + (row == column > 0) * d_log_jacobian[0]
                )
                inner[row, column, item] = -weight * spread - d_offset[row, 0, item] * shift[column, item]
    outer = _product(jacobian, inverse, _RIGHT)
    d_gap = _product(outer, d_offset, _NEITHER)
    terms = _product(_product(outer, inner, _NEITHER), outer, _RIGHT)
    d_mean, d_precision = np.zeros(size), np.zeros((size, size))
    for row in range(size):
        for column in range(size):
            for item in range(items):
                d_precision[row, column] += terms[row, column, item] + d_gap[row, 0, item] * (
                    mean[column] - image[column, item]
                )
                d_mean[column] += precision[row, column] * d_gap[row, 0, item]
    return (
        d_offset.reshape(offset.shape),
        d_mean,
        d_precision,
        _product(inverse, d_offset, _LEFT).reshape(offset.shape),
    )
