"""One set of parameters for each item, whose curve stands for the whole posterior.

Discrimination, difficulty and guessing make up for each other, and an item can have two modes: weak and
seldom guessed, or hard and mostly guessed. Their separate means or medians may then give a curve that is
like neither.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from irtempo.model import Cohort, Items, ResponseModel, against_grid, take

MOST_DRAWS = 1000
NODES = np.linspace(-3.5, 3.5, 15)
ROOT_WEIGHTS = np.exp(-(NODES**2) / 4)
_STEPS, _NUDGE, _VALUES_AT_ONCE = 20, 1e-6, 20_000


def representative(response: ResponseModel, draws: Items, start: Items, cohort: Cohort) -> dict[str, NDArray]:
    """Move the `start` values until each curve is nearest to the posterior mean curve.

    The distance is Hellinger's, averaged over the population. A parameter stays within the central 95% of
    its `draws`, which are shaped (draw, item); so one that is known stays as it is, as does one that items
    share. Nothing moves in a model with vector parameters, whose entries may have an order to keep.
    """
    start = {name: start[name] for name in response.names}
    if (binary := response.right_or_wrong) is not response:
        return _of_mixed_format(binary, draws, start, cohort)
    if response.dimensions or any(values.ndim > 1 for values in start.values()):
        return start
    free = [parameter.name for parameter in response.linked] + ["guessing"] * bool(response.guessing_prior)
    abilities = cohort.ability_mean + cohort.ability_sd * NODES
    some = some_draws({name: draws[name] for name in response.names})
    target = np.sqrt(_mean_curves(response, some, abilities))
    sample = np.stack([some[name] for name in free], axis=-1)
    low, high = np.quantile(sample, [0.025, 0.975], axis=0)

    def named(values: NDArray) -> dict[str, NDArray]:
        return start | dict(zip(free, values.T, strict=True))

    def gaps(values: NDArray) -> NDArray:
        roots = np.sqrt(response.probabilities(against_grid(named(values)), abilities))
        return np.hstack((roots - target) * ROOT_WEIGHTS)

    # A search cannot cross between modes, so a steep and a flat draw of each item are starts too.
    ends = np.argsort(sample[..., 0], axis=0)[[len(sample) // 20, -1 - len(sample) // 20]]
    starts = [np.column_stack([start[name] for name in free]), *sample[ends, np.arange(len(low))]]
    found = np.array([_least_squares(gaps, np.clip(values, low, high), low, high) for values in starts])
    best = np.argmin([(gaps(values) ** 2).sum(axis=1) for values in found], axis=0)
    return named(found[best, np.arange(len(low))])


def _of_mixed_format(binary: ResponseModel, draws: Items, start: Items, cohort: Cohort) -> dict[str, NDArray]:
    """The items with guessing move. The only boundary of each is its difficulty."""
    guessed, result = start["guessing"] > 0, {name: values.copy() for name, values in start.items()}
    if guessed.any():
        own = take({name: draws[name] for name in binary.names}, (slice(None), guessed))
        moved = representative(binary, own, take(start, guessed), cohort)
        for name, values in result.items():
            values[(guessed, 0)[: values.ndim]] = moved.get(name, moved["difficulty"])
    return result


def some_draws(draws: Items) -> dict[str, NDArray]:
    """At most `MOST_DRAWS`, evenly spread."""
    total = len(next(iter(draws.values())))
    return take(draws, np.unique(np.linspace(0, total - 1, MOST_DRAWS).round().astype(int)))


def _least_squares(
    gaps: Callable[[NDArray], NDArray], values: NDArray, low: NDArray, high: NDArray
) -> NDArray:
    """Levenberg and Marquardt's method for every row at once, in units of high - low."""
    gap, width, damping, units = gaps(values), high - low, np.full(len(values), 1e-2), np.eye(values.shape[1])
    for _ in range(_STEPS):
        slopes = np.stack([(gaps(values + _NUDGE * width * unit) - gap) / _NUDGE for unit in units], axis=1)
        slopes *= np.where(np.matvec(slopes, gap) < 0, values < high, values > low)[..., None]
        curvature = slopes @ slopes.mT + damping[:, None, None] * units
        step = np.linalg.solve(curvature, slopes @ gap[..., None])[..., 0]
        trial = np.clip(values - width * step, low, high)
        trial_gap = gaps(trial)
        better = np.vecdot(trial_gap, trial_gap) < np.vecdot(gap, gap)
        values[better], gap[better] = trial[better], trial_gap[better]
        damping = np.maximum(damping * np.where(better, 0.3, 5), 1e-8)
    return values


def _mean_curves(response: ResponseModel, draws: Items, abilities: NDArray) -> NDArray:
    """The mean probabilities, categories x items x abilities."""
    count, items = draws[response.location].shape
    blocks = np.array_split(np.arange(count), min(1 + count * items // _VALUES_AT_ONCE, count))
    sums = (
        response.probabilities(take(draws, (block, ..., None)), abilities).sum(axis=1) for block in blocks
    )
    return sum(sums, np.zeros(1)) / count
