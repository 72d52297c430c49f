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


def gap_draws(problem: Problem, groups: xr.Dataset) -> xr.Dataset:
    """From `group_draws`, each group's distance from the largest of its column, in that group's SDs."""
    rows = []
    for name, values in problem.data.person_table(problem.model.population.groups).items():
        levels = list(levels_of(values))
        largest = max(levels, key=lambda level: problem.counted[(values == level).to_numpy(dtype=bool)].sum())
        rows += [(name, str(level), str(largest)) for level in levels if level != largest]
    own, other = (groups.sel(group=[f"{row[0]}={row[k]}" for row in rows]).drop_vars("group") for k in (1, 2))
    gaps = {
        f"{trait}_gap": (own[mean] - other[mean]) / other[f"population_{trait}_sd"]
        for trait in ("ability", "speed")
        if (mean := f"population_{trait}_mean") in groups
    }
    return xr.Dataset(gaps, attrs={"rows": rows})


def gap_table(draws: xr.Dataset) -> pd.DataFrame:
    """The table that `Fit.gaps` describes."""
    table = pd.DataFrame(draws.attrs["rows"], columns=["column", "group", "reference"])
    for name, variable in draws.data_vars.items():
        table = table.assign(**summarise(str(name), variable.to_numpy()))
    return table.set_index(["column", "group"])


def group_table(draws: xr.Dataset) -> pd.DataFrame:
    """The table that `Fit.groups` describes."""
    values = np.stack([variable.to_numpy() for variable in draws.data_vars.values()], axis=-1)
    index = pd.MultiIndex.from_product([draws["group"].to_numpy(), [*draws]], names=["group", "parameter"])
    return pd.DataFrame(summarise("estimate", values.reshape(*values.shape[:2], -1)), index)
