"""From a sampler's arrays to a labelled `Fit`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from irtempo.fit.convergence import Convergence
from irtempo.fit.fit import Fit
from irtempo.fit.persons import BALANCED_DRAWS, SCORE_DRAWS, digest, scores, spread_draws
from irtempo.model import Problem
from irtempo.other_models import Standalone
from irtempo.samplers.base import Arrays, Draws, Sampler


def labelled(problem: Problem, draws: Draws) -> xr.DataTree:
    """The draws of items and hyperparameters as a DataTree in ArviZ's layout."""
    groups = {"posterior": _dataset(draws.posterior, draws.dims, {**draws.coords, **problem.coords})}
    if draws.stats:
        groups["sample_stats"] = _dataset(draws.stats, {}, {})
    return xr.DataTree.from_dict(groups)


def finished(problem: Problem, sampler: Sampler, seed: int, draws: Draws, convergence: Convergence) -> Fit:
    """Add the persons to the last round of draws."""
    data, tree = problem.data, labelled(problem, draws)
    posterior = tree["posterior"].to_dataset()
    some = spread_draws(posterior, BALANCED_DRAWS if sampler.approximate else SCORE_DRAWS)
    table, kept, numbers = digest(problem, draws, some, approximate=sampler.approximate)
    answers, times = (np.bincount(cells.person, minlength=len(table)) for cells in (data.answers, data.times))
    sides = problem.model.sides
    if "response" in sides and not isinstance(problem.model, Standalone):
        score = scores(problem, some)
        score.loc[answers == 0] = np.nan
        table = pd.concat([score, table], axis=1)
    unmeasured = answers * ("response" in sides) + times * ("time" in sides) == 0
    table.loc[unmeasured] = np.nan
    table = table.assign(answers=answers, times=times, note=np.where(unmeasured, "unmeasured", ""))

    persons = _dataset(kept, dict.fromkeys(kept, ("person",)), {**problem.coords, "draw": numbers})
    if persons.sizes["draw"] == posterior.sizes["draw"]:
        tree["posterior"] = posterior.merge(persons)
    else:
        tree["person_posterior"] = persons
    table.index = data.persons.rename("person")
    return Fit(
        problem=problem, sampler=sampler, seed=seed, idata=tree, persons=table, convergence=convergence
    )


def _dataset(arrays: Arrays, dims: Mapping[str, Sequence[str]], coords: Mapping[str, Any]) -> xr.Dataset:
    dataset = xr.Dataset({name: (("chain", "draw", *dims.get(name, ())), v) for name, v in arrays.items()})
    labels = {dim: np.asarray(coords.get(str(dim), range(size))) for dim, size in dataset.sizes.items()}
    return dataset.assign_coords(labels)
