"""Going through all pairs of persons, to keep those that look most alike."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

FEWEST_COMMON, MOST_KEPT = 10, 30_000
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
    rows: list[tuple[NDArray, NDArray]], present: NDArray[np.bool_], partners: Partners, level: float
) -> tuple[NDArray, ...]:
    """The two persons of the most promising pairs, and a rough score for each, with the highest first.

    Each entry of `rows` has two matrices, whose products give a sum for every pair and its variance. The
    score is the highest standardised sum, alone or with the other, with a neighbour's advantage added. Pairs
    with few items `present` in common are passed over.
    """
    size, (near, far) = len(partners.centre), partners.needed(level)
    advantage, floor = (far - near).astype(np.float32), -10.0
    kept = [(np.empty(0, int), np.empty(0, int), np.empty(0, np.float32))]
    met = (
        None
        if 2 * present.sum(axis=1).min() - present.shape[1] >= FEWEST_COMMON
        else present.astype(np.float32)
    )
    for top in range(0, size, _TILE):
        for left in range(top, size, _TILE):
            down, across = slice(top, top + _TILE), slice(left, left + _TILE)
            each = [(x[down] @ x[across].T) / np.sqrt(v[down] @ v[across].T + 1e-6) for x, v in rows]
            score = each[0] if len(each) == 1 else np.maximum(np.maximum(*each), sum(each) * 0.5**0.5)
            score += (partners.centre[down, None] == partners.centre[across]) * advantage[down, None]
            if met is not None:
                score[met[down] @ met[across].T < FEWEST_COMMON] = -np.inf
            one, other = np.nonzero(np.triu(score > floor, 1) if top == left else score > floor)
            kept.append((one + top, other + left, score[one, other]))
            if sum(len(part[0]) for part in kept) > 2 * MOST_KEPT:
                kept = [_highest(kept)]
                floor = kept[0][2][-1]
    return _highest(kept)


def _highest(parts: list[tuple[NDArray, NDArray, NDArray]]) -> tuple[NDArray, NDArray, NDArray]:
    one, other, score = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(-score, kind="stable")[:MOST_KEPT]
    return one[order], other[order], score[order]
