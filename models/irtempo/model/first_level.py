"""The first level: how a person answers, given the items. Every simulator draws its cells here."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from irtempo.data import ResponseData
from irtempo.model.arrays import Items, against_grid, take
from irtempo.model.cohort import Cohort
from irtempo.model.plugin import Plugin
from irtempo.model.responses.base import ResponseModel
from irtempo.model.rounded import rounded
from irtempo.model.shape import Shape
from irtempo.model.terms.base import Cell, Term, effects_of, with_changes, with_loadings
from irtempo.model.terms.rapid_guessing import highest_categories, mixing
from irtempo.model.terms.slots import features_of, read_cells
from irtempo.model.terms.testlets import LOADING, Testlets
from irtempo.model.times.base import TimeModel
from irtempo.model.variables import TESTLET_EFFECT

_BLOCK = 2**14


class Formulas(Protocol):
    """A `Model`, an `ItemBank` or `Sides`."""

    @property
    def response(self) -> ResponseModel | None: ...

    @property
    def time(self) -> TimeModel | None: ...

    @property
    def terms(self) -> Sequence[Term]: ...


class Sides(NamedTuple):
    """A first level on its own."""

    response: ResponseModel | None = None
    time: TimeModel | None = None
    terms: Sequence[Term] = ()


def plugins_of(model: Formulas) -> tuple[Plugin, ...]:
    """The first level as a list: the response model, the time model, and then any further terms."""
    return tuple(part for part in (model.response, model.time, *model.terms) if part is not None)


def item_parameters(model: Formulas, draw: Items) -> Items:
    """Those of a draw's values that the formulas read."""
    return {name: draw[name] for plugin in plugins_of(model) for name in plugin.names}


def reads_times(model: Formulas) -> bool:
    """Whether a term makes the answers depend on the times."""
    return any(term.changes and "seconds" in term.reads for term in model.terms)


def draw_cells(
    model: Formulas,
    items: Items,
    ability: NDArray,
    speed: NDArray,
    uniform: Callable[[str], NDArray],
    columns: Cell | None = None,
    effects: Cell | None = None,
    person: NDArray | None = None,
) -> tuple[NDArray, NDArray]:
    """A category and seconds for each cell, or NaN for a side that the model lacks.

    The parameters and any `columns` that the terms read have an entry for each cell, and the `effects` of
    `draw_effects` one for each `person`. `uniform` gives the random numbers of "response" or "time". The side
    on which the other depends is drawn first.
    """
    response, seconds = np.full((2, len(speed)), np.nan)
    terms = [term for term in model.terms if term.changes]
    cell = {**(columns or {}), "answer": response, "seconds": seconds}
    for side in ("time", "response") if reads_times(model) else ("response", "time"):
        features = [features_of(term, cell, len(speed)) for term in terms]
        own = dict(with_changes(terms, items, features))
        testlet = next(
            (c["testlet"] for t, c in zip(terms, features, strict=True) if isinstance(t, Testlets)), 0
        )
        values = {"ability": ability, "speed": speed}
        values |= {k: x[person, testlet] if x.ndim > 1 else x[person] for k, x in (effects or {}).items()}
        if side == "response" and model.response is not None:
            moved = ability + own[LOADING] * values[TESTLET_EFFECT] if TESTLET_EFFECT in values else ability
            response[:] = model.response.respond(own, moved, uniform(side))
        elif side == "time" and model.time is not None:
            for name, loading in with_loadings(terms, own, features).items():
                own["time_intensity"] = own["time_intensity"] - loading * values[name]
            seconds[:] = model.time.quantile(own, speed, uniform(side))
    return response, seconds


def draw_effects(
    model: Formulas, ability: NDArray, shape: Shape | None, rng: np.random.Generator
) -> dict[str, NDArray]:
    """New values by person of what the terms load, apart from the traits; and ability's normal score."""
    effects = {name: rng.standard_normal(len(ability)) for name in effects_of(model.terms)}
    for term in (term for term in model.terms if isinstance(term, Testlets)):
        effects |= {name: rng.standard_normal((len(ability), len(term.members))) for name in term.effects}
    return effects if shape is None else effects | {"ability": shape.score(ability)}


def add_guesses(
    model: Formulas,
    items: Items,
    person: NDArray,
    item: NDArray,
    drawn: Sequence[NDArray],
    rng: np.random.Generator,
) -> NDArray[np.bool_]:
    """Replace some of the `drawn` categories and seconds by any rapid guesses, and say which."""
    guessed = np.zeros(len(person), dtype=bool)
    if (term := mixing(model.terms)) and model.response:
        own = against_grid({name: items[name] for name in model.response.names})
        highest = highest_categories(model.response.probabilities(own, np.linspace(-4, 4, 5)))
        cells, drawn[0][cells], drawn[1][cells] = term.guesses(items, highest[item], person, rng)
        guessed[cells] = True
    return guessed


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
    columns = read_cells((term for term in model.terms if term.changes), data)
    effects = draw_effects(model, traits[0], Cohort.from_values(draw).shape, rng)
    drawn = np.empty((2, len(data.item)))
    for first in range(0, len(data.item), _BLOCK):
        some = slice(first, first + _BLOCK)
        person, item = data.person[some].astype(np.intp), data.item[some].astype(np.intp)
        uniform = dict(zip(("response", "time"), rng.random((2, len(item))), strict=True))
        own = take(items, item), traits[0][person], traits[1][person]
        drawn[:, some] = draw_cells(model, *own, uniform.__getitem__, take(columns, some), effects, person)
    add_guesses(model, items, data.person, data.item, [*drawn], rng)
    return drawn[0], rounded(drawn[1], data.time_resolution)
