"""Priors on correlations: LKJ, but for those to which the user has given priors of their own."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from irtempo.errors import DataError
from irtempo.graph.priors import chosen, exchanged
from irtempo.graph.transforms import PartialCorrelations
from irtempo.model.arrays import Array
from irtempo.model.cohort import POSTERIOR_NAMES
from irtempo.model.distributions import Prior

type Pairs = dict[tuple[int, int], tuple[str, Prior]]


def declare_correlation(eta: float) -> Array:
    """Add the correlation of ability and speed to the enclosing PyMC model."""
    name = POSTERIOR_NAMES["correlation"]
    prior = chosen(name, "ability, speed", "speed, ability")
    if prior is None or prior.distribution == "LKJCorr":
        eta = prior.parameters["eta"] if prior else eta
        return pm.Deterministic(name, 2 * pm.Beta("correlation_share", eta, eta) - 1)
    variable, settings = exchanged(pm.Uniform.dist(-1, 1), (), (name, prior), {})
    return pm.modelcontext(None).register_rv(variable, name, **settings)


def declare_root(name: str, labels: Sequence[str], eta: float, order: slice = slice(None)) -> Array:
    """Add the prior of a correlation matrix to the enclosing PyMC model; return R, where R R' is the matrix.

    Under LKJ alone, R has the rows of a Cholesky factor in the given `order`.
    """
    whole, size = chosen(name), len(labels)
    if whole and whole.distribution == "LKJCorr":
        eta, whole = whole.parameters["eta"], None
    pairs: Pairs = {}
    for j, k in combinations(range(size), 2):
        pair, reverse = f"{labels[j]}, {labels[k]}", f"{labels[k]}, {labels[j]}"
        if prior := chosen(pair, reverse, f"{name}[{pair}]", f"{name}[{reverse}]") or whole:
            pairs[j, k] = f"the correlation of {labels[j]} and {labels[k]}", prior
    if pairs:
        return _declare_vine(name, size, eta, pairs)
    return pm.LKJCorr(f"{name}_root", n=size, eta=eta, default_transform=PartialCorrelations(size))[order]


def _declare_vine(name: str, size: int, eta: float, pairs: Pairs) -> Array:
    """Correlations with exactly the chosen priors, and the others as LKJ has them given those.

    Variables join one at a time. Under LKJ, a newcomer's correlation with any one of the earlier ones and
    its partial correlations with the rest are independent and beta (Lewandowski, Kurowicka and Joe, 2009).
    So that first correlation can have any prior.
    """
    partners = _partners(name, size, pairs)
    rows, columns = np.tril_indices(size, -1)
    shapes = eta + (size - 2 - columns) / 2
    entries: dict[tuple[int, ...], tuple[str, Prior]] = {}
    for place, (variable, partner) in enumerate(partners.items()):
        if partner is not None:
            entries[place * (place - 1) // 2,] = pairs[min(variable, partner), max(variable, partner)]
    usual = pm.CustomDist.dist(
        shapes,
        dist=lambda shape, size: 2 * pm.Beta.dist(shape, shape, size=size) - 1,
        logp=lambda value, shape: pm.logp(pm.Beta.dist(shape, shape), (value + 1) / 2) - np.log(2),
        support_point=lambda _, size, shape: pt.zeros_like(shape),
        class_name="PartialCorrelation",
    )
    ends = np.full(len(rows), -1.0), np.ones(len(rows))
    variable, settings = exchanged(usual, rows.shape, (name, None), entries, allowed=ends)
    vine = pm.modelcontext(None).register_rv(variable, f"{name}_vine", **settings)

    order, axes = list(partners), np.eye(size)
    root = {order[0]: pt.as_tensor(axes[0])}
    for place, newcomer in enumerate(order[1:], start=1):
        basis: list[Array] = []
        row, left = pt.zeros(size), 1.0
        for k, earlier in enumerate(sorted(order[:place], key=lambda other: other != partners[newcomer])):
            direction = root[earlier] - sum((root[earlier] * axis).sum() * axis for axis in basis)
            basis.append(direction / pt.sqrt((direction**2).sum()))
            partial = vine[place * (place - 1) // 2 + k]
            row, left = row + left * partial * basis[-1], left * pt.sqrt(1 - partial**2)
        root[newcomer] = row + left * axes[place]
    return pt.stack([root[variable] for variable in range(size)])


def _partners(name: str, size: int, pairs: Pairs) -> dict[int, int | None]:
    """The variables in an order in which each is in at most one chosen pair with an earlier one: that one."""
    partners: dict[int, int | None] = {}
    while waiting := [k for k in range(size) if k not in partners]:
        links = {k: [j for j in partners if (j, k) in pairs or (k, j) in pairs] for k in waiting}
        newcomer = max(waiting, key=lambda k: len(links[k]))
        if len(links[newcomer]) > 1:
            raise DataError(
                f"The correlations in {name} that were given priors form a loop, as those among three "
                "variables do. Such correlations limit each other, so they cannot each have a prior of their "
                "own. Leave one of the loop out, or give the whole matrix the prior LKJCorr."
            )
        partners[newcomer] = next(iter(links[newcomer]), None)
    return partners
