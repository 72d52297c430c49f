"""The first level: how a person answers, given the items. Every simulator draws its cells here."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from irtempo.data import ResponseData
from irtempo.model.arrays import Items, take
from irtempo.model.responses.base import ResponseModel
from irtempo.model.times.base import TimeModel

_BLOCK = 2**14


class Formulas(Protocol):
    """A `Model`, an `ItemBank` or `Sides`."""

    @property
    def response(self) -> ResponseModel | None: ...

    @property
    def time(self) -> TimeModel | None: ...


class Sides(NamedTuple):
    """A first level on its own."""

    response: ResponseModel | None = None
    time: TimeModel | None = None


def item_parameters(model: Formulas, draw: Items) -> Items:
    """Those of a draw's values that the formulas read."""
    return {name: draw[name] for side in (model.response, model.time) if side for name in side.names}


def draw_cells(
    model: Formulas, items: Items, ability: NDArray, speed: NDArray, uniform: Callable[[str], NDArray]
) -> tuple[NDArray, NDArray]:
    """A category and seconds for each cell, or NaN for a side that the model lacks.

    The parameters have an entry for each cell. `uniform` gives the random numbers of "response" or "time".
    """
    response, seconds = np.full((2, len(speed)), np.nan)
    if model.response is not None:
        response[:] = model.response.respond(items, ability, uniform("response"))
    if model.time is not None:
        seconds[:] = model.time.quantile(items, speed, uniform("time"))
    return response, seconds


def replicate(
    model: Formulas,
    draw: Items,
    ability: NDArray | None,
    speed: NDArray | None,
    data: ResponseData,
    rng: np.random.Generator,
) -> tuple[NDArray, NDArray]:
    """`draw_cells` for all cells of the data, given the parameters by item and the traits by person."""
    items = item_parameters(model, draw)
    traits = [np.zeros(len(data.persons)) if values is None else values for values in (ability, speed)]
    drawn = np.empty((2, len(data.item)))
    for first in range(0, len(data.item), _BLOCK):
        some = slice(first, first + _BLOCK)
        person, item = data.person[some].astype(np.intp), data.item[some].astype(np.intp)
        uniform = dict(zip(("response", "time"), rng.random((2, len(item))), strict=True))
        own = take(items, item), traits[0][person], traits[1][person]
        drawn[:, some] = draw_cells(model, *own, uniform.__getitem__)
    return drawn[0], drawn[1]
