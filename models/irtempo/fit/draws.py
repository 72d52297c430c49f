"""Single draws of a fit, as item parameters and a population."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from irtempo.errors import require_count

if TYPE_CHECKING:
    from irtempo.fit.fit import Fit

type Draw = dict[str, NDArray]

FEWEST_DRAWS = 400
"""That leave-one-out values rest on, unless the user chooses."""


def arrays(group: xr.Dataset) -> dict[str, NDArray]:
    """The variables of a group by name, each shaped (chain, draw, ...)."""
    return {str(name): values.to_numpy() for name, values in group.data_vars.items()}


def each_draw(group: xr.Dataset) -> Iterator[tuple[tuple[int, ...], Draw]]:
    """The positions of chain and draw, and the values there, chain by chain."""
    variables = arrays(group)
    for place in np.ndindex(group.sizes["chain"], group.sizes["draw"]):
        yield place, {name: values[place] for name, values in variables.items()}


def spread(total: int, most: int) -> NDArray:
    """At most so many positions among `total`, evenly and symmetrically spread, and at least one."""
    return np.linspace(0, total - 1, np.clip(most, 1, total)).round().astype(int)


def kept_draws(group: xr.Dataset, number: int) -> xr.DataArray:
    """The labels of evenly spread draws, the same in each chain, that make at most `number` in all."""
    require_count(20, draws=number)
    return group["draw"][spread(group.sizes["draw"], number // group.sizes["chain"])]


def spaced_draws(fit: "Fit", number: int, *, persons: bool = False) -> list[Draw]:
    """At most `number` draws, evenly spread over all chains; with `persons`, their variables too."""
    require_count(20, draws=number)
    group = _stored(fit, persons)
    return _picked(group, spread(group.sizes["chain"] * group.sizes["draw"], number))


def random_draws(fit: "Fit", number: int, rng: np.random.Generator, *, persons: bool = False) -> list[Draw]:
    """Draws chosen at random, none twice until all have been."""
    group = _stored(fit, persons)
    return _picked(group, np.resize(rng.permutation(group.sizes["chain"] * group.sizes["draw"]), number))


def without_persons(posterior: xr.Dataset) -> xr.Dataset:
    """The variables of items and of the second level."""
    return posterior.drop_dims("person", errors="ignore")


def _stored(fit: "Fit", persons: bool) -> xr.Dataset:
    posterior = fit.draws["posterior"].to_dataset()
    if persons and "person_posterior" in fit.draws.children:
        return fit.draws["person_posterior"].to_dataset().merge(posterior, join="left")
    return posterior if persons else without_persons(posterior)


def _picked(group: xr.Dataset, positions: Iterable[int]) -> list[Draw]:
    variables, length = arrays(group), group.sizes["draw"]
    return [{name: values[divmod(k, length)] for name, values in variables.items()} for k in positions]
