"""Who gets which items in a simulated test."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray


def sparse_cells(
    persons: int, items: int, design: str | int, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """The person and item of each cell, when everybody gets all items or that many random ones."""
    if design == "complete":
        return np.repeat(np.arange(persons, dtype=np.int32), items), np.tile(np.arange(items), persons)
    if isinstance(design, str) or not 1 <= design <= items:
        raise ValueError(
            f"design must be 'complete', 'three-stage' or a number of items up to {items}, got {design!r}."
        )
    chosen = [rng.choice(items, design, replace=False) for _ in range(persons)]
    return np.repeat(np.arange(persons), design), np.concatenate(chosen)


def three_stage_cells(
    persons: int,
    difficulty: NDArray,
    respond: Callable[[NDArray, NDArray], NDArray],
    rng: np.random.Generator,
) -> tuple[NDArray, NDArray, NDArray]:
    """The person, item and response of each cell in a test of three stages and five subtests.

    The paper does not give its routing rule. Ours sends those who did better than the median of the people
    on the same subtest to the hard one, and ties too if they are on a hard one already.
    """
    if len(difficulty) < 5:
        raise ValueError("The three-stage design needs at least five items.")
    order = np.argsort(difficulty + rng.normal(0, difficulty.std(), len(difficulty)))
    easier, harder = np.split(order, [len(order) - 2 * (len(order) // 5)])
    moderate, hard = [easier[k::3] for k in range(3)], [harder[:0], harder[::2], harder[1::2]]
    on_hard, cells = np.zeros(persons, dtype=bool), []
    for subtests in zip(moderate, hard, strict=True):
        groups = np.flatnonzero(~on_hard), np.flatnonzero(on_hard)
        for is_hard, (takers, subtest) in enumerate(zip(groups, subtests, strict=True)):
            if takers.size:
                person, item = np.repeat(takers, len(subtest)), np.tile(subtest, len(takers))
                response = respond(person, item)
                score = response.reshape(len(takers), -1).sum(axis=1)
                on_hard[takers] = score >= np.median(score) if is_hard else score > np.median(score)
                cells.append((person, item, response))
    person, item, response = map(np.concatenate, zip(*cells, strict=True))
    return person, item, response
