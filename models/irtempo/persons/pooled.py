"""Means, SDs and HPD intervals of persons, over some equally likely draws of the items."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo._compiled.intervals import shortest_intervals
from irtempo.persons.mixtures import mixture_moments
from irtempo.persons.shaped import ShapedMixture

if TYPE_CHECKING:
    from irtempo.persons.engine import Posterior

type Columns = dict[str, NDArray]

NODES = range(64, 512)
_SHARES = (np.arange(1000) + 0.5) / 1000


def summary(posteriors: Sequence[Posterior], probability: float, ability: str = "ability") -> Columns:
    """The columns of the mixture of posteriors of the same persons, with this name for ability.

    Speed given the times counts as normal, which it is under lognormal times. As its mean is linear in
    ability, it is then very nearly normal given the responses too.
    """
    first = posteriors[0]
    if first.response is not None and first.response.dimensions:
        return _several(posteriors, probability, [f"{ability}_{name}" for name in first.response.dimensions])
    columns: Columns = {}
    if first.response is not None:
        grid = first.resolving_grid
        nodes = grid.with_size(np.clip(grid.size, NODES.start, NODES.stop)).nodes
        masses = np.zeros((first.cells.persons, len(nodes)))
        shaped = first.cohort.shape and ShapedMixture([one.cohort for one in posteriors], nodes, len(masses))
        for one in posteriors:
            one.add_masses(nodes, own := np.zeros_like(masses) if shaped else masses)
            if shaped:
                shaped.add(one.cohort, own)
                masses += own
        scores = of_density(ability, nodes, masses, probability)
        columns = _columns(ability, *shaped.summary(probability)) if shaped else scores
    if first.time is None:
        return columns
    known = (scores[ability], scores[f"{ability}_sd"]) if columns else None
    further = [replace(one).further_traits(known) for one in posteriors]
    if known is None:
        moments = (replace(one, normal_speed=True).given_times.moments for one in posteriors)
        given = [(mean[:, None], sd[:, None] ** 2) for mean, sd in moments]
    else:
        given = [one.speed_given(known) for one in posteriors]
    means, variances = np.concatenate(given, axis=2)
    share = np.array(1 / len(given))
    columns |= _of_normals(share, means, variances, probability)
    for name in further[0]:
        means, sds = np.stack([traits[name] for traits in further], axis=2)
        columns |= _of_normals(share, means, sds**2, probability, name)
    return columns


def of_density(name: str, nodes: NDArray, density: NDArray, probability: float) -> Columns:
    """The columns of each row of `density`, on even nodes up to an SD apart."""
    centre = nodes.mean()
    mass, first, second = (density @ np.vander(nodes - centre, 3, increasing=True)).T
    sd = np.sqrt(np.maximum(second / mass - (first / mass) ** 2, 0))
    low, high = nodes[0] + (nodes[1] - nodes[0]) * shortest_intervals(density, probability)
    return _columns(name, centre + first / mass, sd, low, high)


def _of_normals(
    weights: NDArray, means: NDArray, variances: NDArray, probability: float, name: str = "speed"
) -> Columns:
    mean, sd = mixture_moments(weights, means, variances)
    reach = special.ndtri((1 + probability) / 2) * sd
    return _columns(name, mean, sd, mean - reach, mean + reach)


def _several(posteriors: Sequence[Posterior], probability: float, names: list[str]) -> Columns:
    columns: Columns = {}
    samples, held = [one.sample for one in posteriors], round(probability * len(_SHARES))
    weights, *speed = (np.hstack([sample[k] for sample in samples]) for k in (1, 2, 3))
    weights /= len(samples)
    for name, values in zip(names, np.concatenate([sample.abilities for sample in samples]).T, strict=True):
        ends = np.quantile(values, _SHARES, axis=1, weights=weights, method="inverted_cdf")
        first = (ends[held:] - ends[:-held]).argmin(axis=0)
        low, high = np.take_along_axis(ends, first + np.array([[0], [held]]), axis=0)
        columns |= _columns(name, *mixture_moments(weights, values, np.zeros(1)), low, high)
    return columns | (_of_normals(weights, speed[0], speed[1], probability) if posteriors[0].time else {})


def _columns(name: str, *values: NDArray) -> Columns:
    return dict(zip((name, f"{name}_sd", f"{name}_low", f"{name}_high"), values, strict=True))
