"""The priors of a PyMC model, drawn from and worked out without compiling anything."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr
from numpy.typing import NDArray
from pytensor.compile.mode import Mode
from pytensor.graph import clone_replace, vectorize_graph
from pytensor.graph.traversal import ancestors

from irtempo._compiled.tape.graphs import evaluate
from irtempo.fit.draws import each_draw
from irtempo.graph.dims import dims_of
from irtempo.model import Array


def prior_draws(model: pm.Model, names: Collection[str], rng: np.random.Generator, count: int) -> xr.Dataset:
    """Draws of the named variables, but for those that rest on the persons or on a flat prior."""
    excluded = {x for x in model.free_RVs if _is_flat(x) or "person" in dims_of(model, x.name, 0)}
    variables = [
        x
        for x in (*model.free_RVs, *model.deterministics)
        if x.name in names and not excluded & {*ancestors([x])}
    ]
    draw = _sampler(variables, [], rng)
    columns = zip(*(draw() for _ in range(count)), strict=True)
    prior = xr.Dataset(coords={"chain": [0], "draw": range(count)})
    return prior.assign(
        {
            x.name: labelled(model, x.name, np.array([v]), prior)
            for x, v in zip(variables, columns, strict=True)
        }
    )


def given_the_rest(model: pm.Model, name: str, posterior: xr.Dataset, rng: np.random.Generator) -> NDArray:
    """A variable's prior, drawn once for each posterior draw of those on which it depends."""
    parents = _parents(model, model[name])
    draw = _sampler([model[name]], parents, rng)
    values = [draw(*(one[x.name] for x in parents))[0] for _, one in each_draw(posterior)]
    return np.reshape(values, (posterior.sizes["chain"], posterior.sizes["draw"], *values[0].shape))


def log_prior(model: pm.Model, posterior: xr.Dataset, potentials: Sequence[str] = ()) -> xr.Dataset:
    """The log density of each prior at the top of the hierarchy, and of the named `potentials`.

    The distributions of items and of persons are left out, as their parameters are estimated: to scale
    those densities would change the model rather than its priors (Kallioinen et al., 2024).
    """
    values = {x: x.type() for x in model.free_RVs if x.name in posterior}
    terms = {name: model[name] for name in potentials}
    for x, value in values.items():
        dims = dims_of(model, x.name, 0)
        if not (_is_flat(x) or "person" in dims or ("item" in dims and _parents(model, x))):
            terms[x.name] = pm.logp(x, value, warn_rvs=False)
    batches = {x: pt.tensor(dtype=x.dtype, shape=(None, *x.type.shape)) for x in values}
    graphs = vectorize_graph(
        [term.sum() for term in terms.values()], batches | {values[x]: batches[x] for x in values}
    )
    chains = [
        evaluate(graphs, {batches[x]: posterior[x.name].to_numpy()[chain] for x in values})
        for chain in range(posterior.sizes["chain"])
    ]
    return xr.Dataset(
        {name: (("chain", "draw"), np.array(v)) for name, *v in zip(terms, *chains, strict=True)},
        coords={dim: posterior[dim] for dim in ("chain", "draw")},
    )


def labelled(model: pm.Model, name: str, values: NDArray, like: xr.Dataset | None = None) -> xr.DataArray:
    """A variable's values under the model's labels, after the chains and draws of `like` if that is given."""
    leading = () if like is None else ("chain", "draw")
    dims = (*leading, *dims_of(model, name, np.ndim(values) - len(leading)))
    coords = {}
    for dim, size in zip(dims, np.shape(values), strict=True):
        labels = model.coords.get(dim) or range(size)
        coords[dim] = like[dim] if like is not None and dim in like.coords else _array(labels)
    return xr.DataArray(values, coords, dims)


def _array(labels: Sequence) -> NDArray:
    return np.asarray(pd.Index(labels, tupleize_cols=False))


def _is_flat(variable: Array) -> bool:
    return isinstance(variable.owner.op, pm.Flat | pm.HalfFlat)


def _parents(model: pm.Model, variable: Array) -> list[Array]:
    behind = {*ancestors(variable.owner.inputs)}
    return [x for x in model.free_RVs if x in behind]


def _sampler(variables: list[Array], given: list[Array], rng: np.random.Generator) -> Callable[..., list]:
    """A function from values of the `given` variables to a new draw. It runs in Python."""
    python, inputs = Mode("py", None), [x.type() for x in given]
    outputs, seed = clone_replace(variables, dict(zip(given, inputs, strict=True))), int(rng.integers(2**62))

    def draw(*values: NDArray) -> list:
        with pytensor.config.change_flags(mode=python, cxx=""):  # inner graphs are made on their first use
            return sample(*values)

    with pytensor.config.change_flags(mode=python, cxx=""):
        sample = pm.compile(inputs, outputs, random_seed=seed, mode=python, on_unused_input="ignore")
    return draw
