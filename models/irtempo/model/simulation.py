"""Simulated tests, with the true values behind them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from irtempo.data import ResponseData, Status
from irtempo.data.labels import as_text
from irtempo.model.arrays import Items, take
from irtempo.model.cohort import POSTERIOR_NAMES, Cohort, MultiCohort
from irtempo.model.coordinates import Coordinates
from irtempo.model.designs import sparse_cells, three_stage_cells
from irtempo.model.first_level import Formulas, Sides, add_guesses, draw_cells, draw_effects
from irtempo.model.item_table import item_columns, items_from_columns
from irtempo.model.part import require_positive
from irtempo.model.simulated_items import item_shifts
from irtempo.model.simulated_population import with_effects
from irtempo.model.terms.base import OUTCOMES, Term, traits_of_terms
from irtempo.model.terms.rapid_guessing import mixing
from irtempo.model.terms.slots import ITEM_PLACE

if TYPE_CHECKING:
    from irtempo.model.model import Model

PAPER_CORRELATIONS = {
    ("discrimination", "difficulty"): 0.03,
    ("discrimination", "time_discrimination"): -0.04,
    ("discrimination", "time_intensity"): -0.11,
    ("difficulty", "time_discrimination"): 0.23,
    ("difficulty", "time_intensity"): 0.30,
    ("time_discrimination", "time_intensity"): 0.18,
}
"""Table 1 of van der Linden (2007)."""

MOST_CELLS = 200_000_000


class Truth(NamedTuple):
    """The values that generated a simulated test, under the names that a fit gives its estimates.

    `population` has all that belongs to no item or person. For a `Model` that is also the `cohort`.
    """

    items: pd.DataFrame
    persons: pd.DataFrame
    population: pd.Series
    cohort: Cohort | None = None


class Simulated(NamedTuple):
    """Simulated data, and the truth behind them."""

    data: ResponseData
    truth: Truth


def simulate(
    model: "Model",
    persons: int | pd.DataFrame = 1104,
    items: int | pd.DataFrame = 96,
    *,
    design: Literal["complete", "three-stage"] | int = "complete",
    ability_speed_correlation: float = 0.3,
    population_speed_sd: float | None = None,
    population: Mapping[str, float] | None = None,
    ability_correlation: float = 0.5,
    categories: ArrayLike | None = None,
    item_correlation: Mapping[tuple[str, str], float] = PAPER_CORRELATIONS,
    item_effects: Mapping[str, float] | None = None,
    time_limit: float | None = None,
    seed: int | np.random.Generator | None = None,
) -> Simulated:
    """Simulate a test. The defaults have the size and the correlations of the paper's example.

    Parameters
    ----------
    persons
        How many to draw, or a table of their `ability`, their `speed` and any columns that terms read.
    items
        How many typical items to draw, or a table of their parameters and covariates. Parameters that it
        lacks are drawn.
    design
        "complete"; a number of items that each person gets at random; or "three-stage", the paper's design:
        a moderate subtest, then twice a moderate or a hard one, depending on the score so far.
    ability_speed_correlation, population_speed_sd
        The population. The SD is .25 unless the time model fixes it at 1.
    population
        The effects of the `Population`'s covariates and groups, and its shape, under their names in
        `Fit.hyperparameters`, such as "ability_coefficient[school=south]" or "ability_shape[skew]".
    ability_correlation
        That of each two abilities, if there are several. Their columns are `ability_<name>`.
    categories
        How many each item has, if the response model allows more than two: one number, or one for each item.
        By default 4.
    item_correlation
        Correlations between pairs of item parameters, in the model's coordinates. Other pairs get 0.
    item_effects
        What the `ItemDomain`'s covariates and families add to the items that are drawn, named as in
        `Fit.hyperparameters`, such as "item_coefficient[rules, difficulty]" or "family_sd[difficulty]".
    time_limit
        Seconds after which an item times out, unanswered.

    Examples
    --------
    >>> from irtempo import Model
    >>> data, truth = Model().simulate(persons=200, items=20, seed=1)
    >>> truth.items.shape
    (20, 5)
    """
    rng = np.random.default_rng(seed)
    if own := [type(term).__name__ for term in model.terms if term.has_likelihood]:
        raise ValueError(f"{own[0]} has a likelihood of its own, which cannot be simulated.")
    if not -1 <= ability_speed_correlation <= 1:
        raise ValueError(f"ability_speed_correlation must lie in [-1, 1], got {ability_speed_correlation}.")
    if population_speed_sd is None:
        population_speed_sd = 0.25 if "speed_sd" in model.estimated else 1.0
    require_positive(population_speed_sd=population_speed_sd)
    cohort = Cohort(speed_sd=population_speed_sd, correlation=ability_speed_correlation)
    if model.dimensions:
        cohort = _with_abilities(cohort, len(model.dimensions), ability_correlation)
    person_table, item_table = labelled_table(persons, "person"), labelled_table(items, "item")
    check_cells(len(person_table), len(item_table), design)
    true_values = {name: getattr(cohort, field) for field, name in POSTERIOR_NAMES.items()} | {
        **(population or {})
    }
    if population:
        cohort = with_effects(model, cohort, person_table, population)
    read = partial(_of_design, person_table, item_table, design)
    model = replace(model, terms=[term.settled(partial(read, term)) for term in model.terms])

    shifts = item_shifts(model, item_table, item_effects or {}, rng)
    parameters = _draw_items(model, item_table, item_correlation, shifts, categories, rng)
    names = [*(model.traits[: len(model.dimensions)] or ["ability"]), "speed"]
    drawn = zip(names, np.column_stack(cohort.draw(rng, len(person_table))).T, strict=True)
    person_table = person_table.assign(**{name: v for name, v in drawn if name not in person_table})
    ability = person_table[names[:-1] if model.dimensions else "ability"].to_numpy(dtype=float)
    speed = person_table["speed"].to_numpy(dtype=float)

    effects = draw_effects(model, ability, cohort.shape, rng)
    variables = {"ability": ability, "speed": speed} | effects
    further = traits_of_terms(model.terms, parameters)
    person_table = person_table.assign(**{name: trait.at(variables) for name, trait in further.items()})
    columns: dict[str, NDArray] = {}

    def draw(formulas: Formulas, person: NDArray, item: NDArray) -> tuple[NDArray, NDArray]:
        own = take(parameters, item), ability[person], speed[person]
        labels = {"item": _labels(item_table)[item]} if any("item" in t.reads for t in formulas.terms) else {}
        return draw_cells(formulas, *own, lambda _: rng.random(len(item)), columns | labels, effects, person)

    if design == "three-stage":
        if model.terms:
            raise ValueError("The three-stage design cannot be simulated with terms.")
        if "difficulty" not in parameters:
            raise ValueError("The three-stage design routes by score, so it needs a response model.")
        person, item, response = three_stage_cells(
            len(ability), parameters["difficulty"], lambda *cells: draw(Sides(model.response), *cells)[0], rng
        )
        time = draw(Sides(time=model.time), person, item)[1]
    else:
        person, item = sparse_cells(len(ability), len(item_table), design, rng)
        columns |= columns_for_terms(model.terms, person_table, person, rng)
        response, time = draw(model, person, item)
        if mixing(model.terms):
            guessed = add_guesses(model, parameters, person, item, (response, time), rng)
            person_table["guesses"] = np.bincount(person[guessed], minlength=len(person_table))

    true_items = pd.DataFrame(item_columns(parameters), index=item_table.index)
    truth = Truth(true_items, person_table, pd.Series({**true_values, **(item_effects or {})}), cohort)
    data = recorded(truth, person, item, response, time, time_limit, columns).data
    if own := [name for name in model.population.columns if name in person_table and name not in columns]:
        data = replace(data, covariates=person_table[own])
    features = item_table.drop(columns=true_items.columns, errors="ignore").rename(columns=str)
    return Simulated(replace(data, item_covariates=features) if features.size else data, truth)


def recorded(
    truth: Truth,
    person: NDArray,
    item: NDArray,
    response: NDArray,
    time: NDArray,
    time_limit: float | None = None,
    columns: Mapping[str, ArrayLike] | None = None,
) -> Simulated:
    """Simulated cells as data, in which an item times out unanswered after `time_limit` seconds."""
    status, limits = None, None
    if time_limit is not None:
        require_positive(time_limit=time_limit)
        late, limits = time >= time_limit, np.full(len(truth.items), float(time_limit))
        response, time = np.where(late, np.nan, response), np.minimum(time, time_limit)
        status = np.where(late, Status.TIMED_OUT, Status.ANSWERED)
    labels = truth.persons.index, truth.items.index
    data = ResponseData.from_cells(*labels, person, item, response, time, status, columns)
    return Simulated(replace(data, time_limits=limits), truth)


def columns_for_terms(
    terms: Iterable[Term], persons: pd.DataFrame, person: NDArray, rng: np.random.Generator
) -> dict[str, NDArray]:
    """What the terms read besides answers and times: each person's random order, and their own columns."""
    columns: dict[str, NDArray] = {}
    place = None
    for term in terms:
        if term.shown_at(np.zeros(1), np.ones(1)):
            if place is None:
                place = np.argsort(np.lexsort((rng.random(len(person)), person))) - np.searchsorted(
                    person, person
                )
            columns = {**term.shown_at(place, np.bincount(person)[person]), **columns}
        columns |= {name: _of_persons(term, persons, name)[person] for name in person_columns(term)}
    return columns


def person_columns(term: Term) -> list[str]:
    """Those that a term reads, which a simulation must be given."""
    made = (*OUTCOMES.values(), "item", *term.shown_at(np.zeros(1), np.ones(1)))
    return [name for name in term.reads if name not in made]


def _of_design(
    persons: pd.DataFrame, items: pd.DataFrame, design: str | int, term: Term, name: str
) -> NDArray:
    """What a term is settled on before any cell is drawn: each item at the first position and at the last."""
    place, length = np.tile(np.arange(len(items)), 2), design if isinstance(design, int) else len(items)
    ends = term.shown_at(np.repeat([0, length - 1], len(items)), np.array(length))
    made = {ITEM_PLACE: place, "item": _labels(items)[place], **ends}
    if name in term.of_items:
        if name not in items:
            raise ValueError(
                f"{type(term).__name__} reads '{name}'. Give items= as a table with that column."
            )
        return items[name].to_numpy()[place]
    return made[name] if name in made else _of_persons(term, persons, name)


def _labels(items: pd.DataFrame) -> NDArray:
    return np.asarray(as_text(items.index), dtype=object)


def _of_persons(term: Term, persons: pd.DataFrame, name: str) -> NDArray:
    if name not in persons:
        raise ValueError(f"{type(term).__name__} reads '{name}'. Give persons= as a table with that column.")
    return persons[name].to_numpy()


def _with_abilities(cohort: Cohort, count: int, correlation: float) -> MultiCohort:
    matrix = np.full((count + 1, count + 1), cohort.correlation, dtype=float)
    matrix[:count, :count] = correlation
    np.fill_diagonal(matrix, 1)
    if not np.linalg.eigvalsh(matrix).min() > 0:
        raise ValueError(
            "ability_correlation and ability_speed_correlation cannot both hold with these values."
        )
    return MultiCohort.extending(cohort, matrix, count)


def check_cells(persons: int, items: int, design: str | int) -> None:
    """Refuse a simulation that is too large."""
    if persons * (items if isinstance(design, str) else design) > MOST_CELLS:
        raise ValueError(f"At most {MOST_CELLS:,} cells can be simulated at once.")


def labelled_table(given: int | pd.DataFrame, kind: str) -> pd.DataFrame:
    """The user's table of persons or items, or an empty one with this many labels."""
    if isinstance(given, pd.DataFrame):
        return given.rename_axis(kind)
    require_positive(**{f"{kind}s": given})
    labels = [f"{kind[0].upper()}{number:0{len(str(given))}}" for number in range(1, given + 1)]
    return pd.DataFrame(index=pd.Index(labels, name=kind))


def _draw_items(
    model: "Model",
    table: pd.DataFrame,
    pairs: Mapping[tuple[str, str], float],
    shifts: NDArray,
    categories: ArrayLike | None,
    rng: np.random.Generator,
) -> Items:
    coordinates = model.coordinates
    names = [parameter.name for parameter in coordinates.parameters]
    if pairs is not PAPER_CORRELATIONS and (unknown := {name for pair in pairs for name in pair} - {*names}):
        raise ValueError(f"item_correlation names {sorted(unknown)}; the choices are {names}.")
    correlation = [[pairs.get((a, b), pairs.get((b, a), float(a == b))) for a in names] for b in names]
    given = items_from_columns(table, model.item_names)
    for plugin in model.plugins:
        given |= plugin.implied(given)
    items = _draw_linked(coordinates, correlation, shifts, rng) | given | {"label": table.index}
    if categories is not None:
        items["categories"] = counts = np.asarray(categories)
        if counts.dtype.kind not in "iu" or counts.shape not in ((), (len(table),)) or counts.min() < 2:
            raise ValueError("categories must be a whole number of at least 2, or one for each item.")
    for plugin in model.plugins:
        own = plugin.typical(items, rng)
        items |= {name: np.full(len(table), v) if np.ndim(v) == 0 else v for name, v in own.items()} | given
    return {name: items[name] for name in model.item_names}


def _draw_linked(
    coordinates: Coordinates, correlation: list[list[float]], shifts: NDArray, rng: np.random.Generator
) -> dict[str, NDArray]:
    mean, sd = np.transpose([parameter.typical for parameter in coordinates.parameters])
    if not np.linalg.eigvalsh(correlation).min() > 0:
        raise ValueError(
            "These item correlations cannot hold together: their matrix is not positive definite."
        )
    deviation = sd * (rng.standard_normal(shifts.shape) @ np.linalg.cholesky(correlation).T)
    positive = np.array([coordinates.paper and p.scale == "log" for p in coordinates.parameters])
    # Paper coordinates get the same centre and spread, folded in the rare case that a value is negative.
    return coordinates.to_items(
        np.where(positive, np.abs(np.exp(mean) * (1 + deviation) + shifts), mean + deviation + shifts)
    )
