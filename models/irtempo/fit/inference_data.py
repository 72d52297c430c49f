"""`Fit.idata`: the stored draws, completed so that PyMC and ArviZ find all that they look for."""

from typing import TYPE_CHECKING

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.graph.traversal import ancestors

from irtempo._compiled.tape.graphs import evaluate
from irtempo.errors import listed, warn
from irtempo.fit.draws import arrays, each_draw
from irtempo.fit.free_variables import Reported
from irtempo.fit.priors import given_the_rest, labelled
from irtempo.graph.declaration import declare
from irtempo.model import Problem
from irtempo.model.variables import EFFECTS, TESTLET_EFFECT, TESTLET_TIME_EFFECT
from irtempo.persons import Grid
from irtempo.persons import posterior as of_persons
from irtempo.samplers.base import MOST_PERSON_VALUES

if TYPE_CHECKING:
    from irtempo.fit.fit import Fit

MOST_TREE_DEPTH = 10
"""Where nutpie gives up. On a nearly normal posterior our paths are cut shorter, which is no fault."""


def completed(fit: "Fit") -> xr.DataTree:
    """The tree that `Fit.idata` describes. It shares the stored arrays."""
    groups = {name: node.to_dataset() for name, node in fit.draws.children.items()}
    rng, items = np.random.default_rng(fit.seed), groups["posterior"]
    if "person_posterior" in groups:
        persons = groups["person_posterior"]
        if fit.approximate and fit.problem.edit is None:
            persons = _more_persons(fit, items, persons, rng)
        groups["posterior"] = items.sel(draw=persons["draw"]).merge(persons)
        if persons.sizes["draw"] < items.sizes["draw"]:
            groups["item_posterior"] = items
    if "sample_stats" in groups:
        groups["sample_stats"] = statistics(groups["sample_stats"], groups["posterior"]["draw"])
    if not fit.problem.standalone:
        model = declare(fit.problem, marginal=False)
        groups["posterior"] = with_free_variables(fit.problem, model, groups["posterior"], rng)
        groups["constant_data"] = _constant_data(model)
    return xr.DataTree.from_dict(groups)


def statistics(stats: xr.Dataset, kept: xr.DataArray) -> xr.Dataset:
    """The sampler's, under ArviZ's names. A kept draw also answers for trouble in those dropped after it."""
    if "depth" in stats:
        stats = stats.assign(
            tree_depth=stats["depth"], reached_max_treedepth=stats["depth"] >= MOST_TREE_DEPTH
        )
    starts, thinned = stats.indexes["draw"].get_indexer(kept.to_numpy()), stats.sel(draw=kept)
    for name in {"diverging", "reached_max_treedepth"} & stats.keys():
        thinned[name] = thinned[name].dims, np.logical_or.reduceat(stats[name].to_numpy(), starts, axis=1)
    return thinned


def _more_persons(fit: "Fit", items: xr.Dataset, stored: xr.Dataset, rng: np.random.Generator) -> xr.Dataset:
    """Persons for as many draws as memory allows. To be quick, an approximation draws them for only a few."""
    problem, history = fit.problem, fit.convergence.history
    stride = -(-items.sizes["chain"] * items.sizes["draw"] * len(problem.data.persons) // MOST_PERSON_VALUES)
    if (items := items.thin(draw=stride)).sizes["draw"] <= stored.sizes["draw"]:
        return stored
    persons = stored.reindex(draw=items["draw"])
    grid = Grid.standard(reach=history.grid_reach or 6.0, size=history.grid_nodes or 128)
    for (chain, number), draw in each_draw(items):
        if items.indexes["draw"][number] not in stored.indexes["draw"]:
            known = of_persons(problem.model, draw, problem.cohort(draw), problem.cells, grid=grid)
            for name, values in known.draws(rng).items():
                persons[name].to_numpy()[chain, number] = values
    return persons


def with_free_variables(
    problem: Problem, model: pm.Model, posterior: xr.Dataset, rng: np.random.Generator
) -> xr.Dataset:
    """The posterior with those free variables of the full model that it lacks, but for absent persons."""
    reported, lost = Reported(problem, model, arrays(posterior)), []
    for variable in model.free_RVs:
        if variable.name in posterior or (
            variable.name in ("ability", "speed") and "person" not in posterior
        ):
            continue
        if (values := reported.derive(variable.name)) is None:
            # No fit draws the effects that no trait shows.
            if variable.name not in (EFFECTS, TESTLET_EFFECT, TESTLET_TIME_EFFECT):
                lost.append(variable.name)
            continue
        if np.isnan(values).any():  # what the data do not touch keeps its prior
            values = np.where(np.isnan(values), given_the_rest(model, variable.name, posterior, rng), values)
        posterior = posterior.assign({variable.name: labelled(model, variable.name, values, posterior)})
    if "free_item_parameters" in posterior:  # for a model that was made without the anchors
        posterior["item_parameters"] = ("chain", "draw", "item", "parameter"), reported.item_parameters()
    if lost and problem.edit is None:
        warn(
            f"This fit holds no draws of {listed(lost)}, so PyMC would take them from their prior. "
            "Fit again before you pass fit.idata to PyMC."
        )
    return posterior


def _constant_data(model: pm.Model) -> xr.Dataset:
    """The data on which the priors rest. Without them, PyMC warns that they may have changed."""
    behind = {*ancestors(model.free_RVs)}
    data = [x for x in model.data_vars if x in behind]
    return xr.Dataset({x.name: labelled(model, x.name, v) for x, v in zip(data, evaluate(data), strict=True)})
