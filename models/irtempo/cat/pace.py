"""Time as a constraint on the choice of items: finishing within a limit, and equally speeded tests."""

from collections.abc import Sequence
from numbers import Real

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.blueprint import Constraints
from irtempo.cat.pool import Pool
from irtempo.cat.state import State
from irtempo.data.labels import as_index, locate, require_unique
from irtempo.errors import DataError, listed

_PLANNED_SHARE = 1 / 6
"""Each plan takes this share of the risk. The rest is for persons whom bad luck leaves no plan that fits, and
for real times, whose tails are heavier than a model's."""

_SD_TOLERANCE = 5
"""The SD of total time may miss its target by so many times the tolerance of the mean."""


def allowances(pool: Pool, state: State, places: int, risk: float) -> NDArray[np.float32]:
    """Seconds for each person and item, such that `places` items exceed their sum with little risk.

    An item's allowance is the quantile of the total of `places` items like it, divided by that number. The
    total is taken as lognormal. Doubt about speed is shared by all items, while their own noise averages out.
    """
    moments, score = pool.time_moments, -special.ndtri(risk * _PLANNED_SHARE)
    speed, sd = state.speed[:, 0], state.speed_sd[:, 0]
    mean = moments.log_mean(speed)
    from_speed = (moments.log_mean(speed - score * sd) - mean) / np.float32(score)
    noise = np.log1p(moments.relative_variance(speed) / np.float32(places))
    quantile = np.exp(mean + np.float32(score) * np.sqrt(from_speed**2 + noise) - noise / 2)
    return np.minimum(quantile, moments.limits)


def expected_times(pool: Pool, state: State) -> NDArray[np.float32]:
    """The mean seconds of each person on each item, which the item's own limit may cut off."""
    if pool.bank.time_limits is None:
        return state.expected_time
    return np.exp(pool.time_moments.log_mean(state.speed[:, 0]))


def leaving_time(time: NDArray, left: NDArray, places: int, unused: NDArray, eligible: NDArray) -> NDArray:
    """The eligible items after which the shortest of the rest still fit; failing any, the shortest."""
    later = places - 1
    shortest = np.partition(np.where(unused, time, np.inf), later, axis=1)[:, : later + 1]
    shortest = np.nan_to_num(shortest, posinf=0).astype(float)  # the person's items may run out sooner
    spare = left[:, None] - shortest[:, :later].sum(axis=1, keepdims=True)
    # An item that is itself among the shortest has to be replaced there by the next shortest.
    allowed = np.where(spare >= shortest[:, later:], spare, 0)
    least = np.where(eligible, time, np.inf).min(axis=1, keepdims=True)
    return eligible & (time <= np.maximum(allowed, least))


def equally_speeded(
    rules: Constraints, pool: Pool, target: float | Sequence[str], length: int, tolerance: float
) -> Constraints:
    """The rules, with the mean and variance of total time at the mean speed held near a target.

    The target is a reference form, or the mean in seconds; the variance is then that of typical items.
    """
    mean, variance = pool.time_moments.at_mean_speed
    if isinstance(target, Real):
        total = float(target)
        spread = total**2 / length * variance.mean() / mean.mean() ** 2
    else:
        require_unique(labels := as_index(target), "items of the reference form")  # type: ignore[arg-type]
        if ((form := locate(labels, pool.bank.labels)) < 0).any():
            raise DataError(f"The reference items {listed(labels[form < 0])} are not calibrated in the bank.")
        total, spread = mean[form].sum(), variance[form].sum()
    wide = _SD_TOLERANCE * tolerance
    for words, weights, low, high in (
        (
            f"a mean time within {100 * tolerance:g}% of {total:,.0f} s",
            mean,
            total * (1 - tolerance),
            total * (1 + tolerance),
        ),
        (
            f"an SD of time within {100 * wide:g}% of {np.sqrt(spread):,.0f} s",
            variance,
            spread * max(1 - wide, 0) ** 2,
            spread * (1 + wide) ** 2,
        ),
    ):
        rules = rules.with_row(words, np.bincount(pool.places, weights, rules.items), low, high)
    return rules
