"""The second level as the paper shows it: variances and covariances, in place of SDs and correlations."""

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from irtempo.fit.fit import Fit


def covariance_draws(fit: Fit) -> dict[str, NDArray]:
    """The draws, chains x draws, of each variance and covariance of the second level that is estimated."""
    posterior = fit.draws["posterior"].dataset

    def value(name: str) -> NDArray:
        return posterior[name].to_numpy() if name in posterior else np.ones((1, 1))

    def add(names: list[str], sd: list[NDArray], correlation: Callable[[int, int], NDArray]) -> None:
        for j, k in combinations_with_replacement(range(len(names)), 2):
            name = f"var({names[j]})" if j == k else f"cov({names[j]}, {names[k]})"
            draws[name] = sd[j] * sd[k] * (1 if j == k else correlation(j, k))

    draws: dict[str, NDArray] = {}
    model = fit.model
    traits = list(model.traits) or ["ability"] * bool(model.response) + ["speed"] * bool(model.time)
    spreads = [value(f"population_{trait}_sd") for trait in traits]
    if model.traits:
        add(traits, spreads, lambda j, k: value("trait_correlation")[..., j, k])
    else:
        add(traits, spreads, lambda j, k: value("ability_speed_correlation"))
    if "item_sd" in posterior:
        spreads = list(np.moveaxis(value("item_sd"), -1, 0))
        add(list(value("parameter")), spreads, lambda j, k: value("item_correlation")[..., j, k])
    return {name: values for name, values in draws.items() if np.ptp(values) > 0}
