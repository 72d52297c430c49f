"""Going through all pairs of persons, to keep those that look most alike."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

FEWEST_COMMON, MOST_KEPT = 10, 30_000
SPARSE_COST = 10
"""A product costs so many times as much for an entry of a sparse matrix as for one of a dense matrix."""

_TILE = 512


class Partners(NamedTuple):
    """Among how many others a partner is sought.

    With centres, those of the person's own and all others count as two halves, so that a neighbour needs less
    evidence than a stranger.
    """

    centre: NDArray[np.intp]
    near: NDArray
    far: float

    @classmethod
    def of(cls, centre: NDArray[np.intp] | None, persons: int) -> Self:
        """From each person's centre, which is -1 where it is unknown."""
        if centre is None:
            return cls(np.arange(persons), np.ones(persons), persons - 1)
        centre = np.where(centre < 0, centre.max() + 1 + np.arange(persons), centre)
        return cls(centre, 2 * np.maximum(np.bincount(centre)[centre] - 1, 1), 2 * (persons - 1))

    def sought(self, one: NDArray, other: NDArray) -> NDArray:
        """The factor by which a pair's p-value becomes that of a person."""
        return np.where(self.centre[one] == self.centre[other], self.near[one], self.far)

    def needed(self, level: float) -> tuple[NDArray, float]:
        """The normal scores at which a neighbour and a stranger give a person this p-value."""
        return -special.ndtri(level / self.near), -special.ndtri(level / self.far)


def closest(
    rows: list[tuple[sparse.csr_array, sparse.csr_array]],
    present: sparse.csr_array,
    partners: Partners,
    level: float,
) -> tuple[NDArray, ...]:
    """The two persons of the most promising pairs, and a rough score for each, with the highest first.

    Each entry of `rows` has two matrices, whose products give a sum for every pair and its variance. The
    score is the highest standardised sum, alone or with the other, with a neighbour's advantage added. Pairs
    with few items `present` in common are passed over.
    """
    size, (near, far) = len(partners.centre), partners.needed(level)
    advantage, floor = (far - near).astype(np.float32), -10.0
    kept = [(np.empty(0, int), np.empty(0, int), np.empty(0, np.float32))]
    all_meet = 2 * present.sum(axis=1).min() - present.shape[1] >= FEWEST_COMMON
    matrices = [present.astype(np.float32), *(matrix for both in rows for matrix in both)]
    if SPARSE_COST * present.nnz > size * present.shape[1]:
        matrices = [matrix.toarray() for matrix in matrices]
    for left in range(0, size, _TILE):
        across = np.arange(left, min(left + _TILE, size))
        met, *columns = (_columns(matrix[across]) for matrix in matrices)
        for top in range(0, left + 1, _TILE):
            down, enough = np.arange(top, min(top + _TILE, size)), None
            if not all_meet:  # in a large pool, few persons have anybody to be compared with
                enough = matrices[0][down] @ met >= FEWEST_COMMON
                down, enough = down[enough.any(axis=1)], enough[enough.any(axis=1)]
            sums = [matrix[down] @ others for matrix, others in zip(matrices[1:], columns, strict=True)]
            each = [x / np.sqrt(v + 1e-6) for x, v in zip(sums[::2], sums[1::2], strict=True)]
            score = each[0] if len(each) == 1 else np.maximum(np.maximum(*each), sum(each) * 0.5**0.5)
            score += (partners.centre[down, None] == partners.centre[across]) * advantage[down, None]
            passed = score > floor if enough is None else (score > floor) & enough
            one, other = np.nonzero(passed & (down[:, None] < across) if top == left else passed)
            kept.append((down[one], across[other], score[one, other]))
            if sum(len(part[0]) for part in kept) > 2 * MOST_KEPT:
                kept = [_highest(kept)]
                floor = kept[0][2][-1]
    return _highest(kept)


def _columns(rows: NDArray | sparse.csr_array) -> NDArray:
    return rows.T if isinstance(rows, np.ndarray) else rows.T.toarray(order="C")


def _highest(parts: list[tuple[NDArray, NDArray, NDArray]]) -> tuple[NDArray, NDArray, NDArray]:
    one, other, score = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(-score, kind="stable")[:MOST_KEPT]
    return one[order], other[order], score[order]
