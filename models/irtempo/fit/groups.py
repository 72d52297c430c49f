"""The means, SDs and correlation of each group."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from irtempo.advice import use
from irtempo.errors import DataError
from irtempo.fit.draws import each_draw, without_persons
from irtempo.fit.summary import summarise
from irtempo.model import Problem
from irtempo.model.cohort import POSTERIOR_NAMES
from irtempo.model.population import levels_of

_NEEDS = {"ability": {"response"}, "speed": {"time"}, "correlation": {"response", "time"}}


def group_draws(problem: Problem, posterior: xr.Dataset) -> xr.Dataset:
    """Each group's moments in each draw: those of its members together, whatever their covariates."""
    if problem.standalone or not problem.model.population.groups:
        raise DataError(
            "This fit has no groups. Name a column for the population with " + use(groups=...) + "."
        )
    assert problem.design is not None
    model, (design, kind) = problem.model, np.unique(problem.design[0], axis=0, return_inverse=True)
    labels, members = [], []
    for name, values in problem.data.person_table(model.population.groups).items():
        for level in levels_of(values):
            labels.append(f"{name}={level}")
            own = (values == level).to_numpy(dtype=bool)
            weights = problem.counted * own if problem.counted[own].any() else own
            members.append(sparse.csr_array(np.bincount(kind, weights, len(design))[None]))
    fields = [field for field in POSTERIOR_NAMES if _NEEDS[field.split("_")[0]] <= model.sides.keys()]
    moments = np.empty((len(fields), posterior.sizes["chain"], posterior.sizes["draw"], len(labels)))
    matrix = sparse.vstack(members).tocsr()
    for (chain, number), draw in each_draw(without_persons(posterior)):
        cohort = model.cohort(draw, design).pooled(matrix).as_normal()
        moments[:, chain, number] = [getattr(cohort, field) for field in fields]
    dims = "chain", "draw", "group"
    return xr.Dataset(
        {POSTERIOR_NAMES[k]: (dims, v) for k, v in zip(fields, moments, strict=True)}, {"group": labels}
    )


def group_table(draws: xr.Dataset) -> pd.DataFrame:
    """The table that `Fit.groups` describes."""
    values = np.stack([variable.to_numpy() for variable in draws.data_vars.values()], axis=-1)
    index = pd.MultiIndex.from_product([draws["group"].to_numpy(), [*draws]], names=["group", "parameter"])
    return pd.DataFrame(summarise("estimate", values.reshape(*values.shape[:2], -1)), index)
