"""What the rival models share: the likelihood's bookkeeping, normal persons, and simulation."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd
import scipy  # its subpackages load on first use, and stats is slow to
from numpy.typing import NDArray

from irtempo.data import ResponseData, Status
from irtempo.model.arrays import NUMPY, Array, Namespace
from irtempo.model.classical import Classical
from irtempo.model.cohort import Cohort
from irtempo.model.designs import sparse_cells
from irtempo.model.problem import Problem
from irtempo.model.simulation import Simulated, Truth, check_cells, labelled_table, recorded
from irtempo.other_models.centring import Rough, correlated_effects
from irtempo.other_models.standalone import Standalone, checked_values

type Values = Mapping[str, Array]
"""Every parameter by name. Those of persons may have leading axes."""

CORRELATED_PERSONS = [
    "(ability, speed) ~ bivariate normal; ability has mean 0",
    "population_ability_sd ~ HalfNormal(2), population_speed_sd ~ HalfNormal(1)",
    "ability_speed_correlation ~ Uniform(-1, 1)",
]


class RivalCells(NamedTuple):
    """Some cells of the data. `log_seconds` is None for those without a time."""

    person: Array
    item: Array
    log_seconds: Array = None

    def of_person(self, values: Array) -> Array:
        """Each cell's entry of a person parameter."""
        return values[..., self.person]

    def of_item(self, values: Array) -> Array:
        """Each cell's entry of an item parameter."""
        return values[self.item]


class Rival(Standalone):
    """A model with one formula for a cell's time and, unless it is of times alone, one for its answer."""

    person_names: ClassVar[tuple[str, ...]] = ("ability", "speed")
    typical: ClassVar[dict[str, float]]
    """The parameters that belong to no item or person, with their values in simulations."""

    @abstractmethod
    def priors(self, classical: Classical) -> dict[str, Array]:
        """Add the priors to the enclosing PyMC model, and return all that the formulas read."""

    @abstractmethod
    def log_density(self, values: Values, cells: RivalCells, xp: Namespace = NUMPY) -> Array:
        """The log density of each time, in seconds."""

    @abstractmethod
    def log_survival(self, values: Values, cells: RivalCells, xp: Namespace = NUMPY) -> Array:
        """The log probability of needing longer than each time."""

    @abstractmethod
    def draw_times(self, values: Values, cells: RivalCells, rng: np.random.Generator) -> NDArray:
        """Random seconds."""

    def log_answer(self, values: Values, cells: RivalCells, right: Array, xp: Namespace = NUMPY) -> Array:
        """The log probability of each answer, 0 or 1: given its time, or over all times if there is none."""
        raise NotImplementedError

    def draw_items(self, count: int, rng: np.random.Generator) -> dict[str, NDArray]:
        """Typical items."""
        return {}

    def draw_persons(self, values: Values, count: int, rng: np.random.Generator) -> dict[str, NDArray]:
        """Random persons from the population."""
        return dict(zip(self.person_names, Cohort.from_values(values).draw(rng, count), strict=True))

    def unbounded(self, persons: Values, data: ResponseData) -> NDArray:
        """Person parameters as points, along a new last axis, on scales where any value is possible."""
        return np.stack([persons[name] for name in self.person_names], axis=-1)

    def bounded(self, points: NDArray, data: ResponseData) -> dict[str, NDArray]:
        """The inverse of `unbounded`."""
        return dict(zip(self.person_names, np.moveaxis(points, -1, 0), strict=True))

    def log_population(self, values: Values, points: NDArray, data: ResponseData) -> NDArray:
        """The population's log density at `unbounded` points."""
        cohort = Cohort.from_values(values)
        ability, speed = points[..., 0] / cohort.ability_sd, points[..., 1] - cohort.speed_mean
        rest = cohort.speed_sd * np.sqrt(1 - cohort.correlation**2)
        given = scipy.stats.norm.logpdf(speed, cohort.correlation * cohort.speed_sd * ability, rest)
        return scipy.stats.norm.logpdf(ability) - np.log(cohort.ability_sd) + given

    def log_likelihoods(
        self, values: Values, data: ResponseData, xp: Namespace = NUMPY
    ) -> Iterator[tuple[str, Array, Array]]:
        """The log likelihood, for each kind of cell that the data hold: its name, persons and terms."""
        timed, answered = ~np.isnan(data.time), ~np.isnan(data.response) & ("response" in self.sides)
        late = data.status == Status.TIMED_OUT.value
        kinds = {
            "times": timed & ~late,
            "timeouts": timed & late,
            "timed_answers": answered & timed,
            "untimed_answers": answered & ~timed,
        }
        for kind, rows in kinds.items():
            if not rows.any():
                continue
            cells = RivalCells(
                xp.data(f"{kind}_person", data.person[rows]),
                xp.data(f"{kind}_item", data.item[rows]),
                None
                if kind == "untimed_answers"
                else xp.data(f"{kind}_log_seconds", np.log(data.time[rows])),
            )
            if kind.endswith("answers"):
                right = xp.data(f"{kind}_right", data.response[rows].astype(float))
                yield kind, cells.person, self.log_answer(values, cells, right, xp)
            else:
                formula = self.log_density if kind == "times" else self.log_survival
                yield kind, cells.person, formula(values, cells, xp)

    def declare(self, problem: Problem) -> None:
        import pymc as pm

        from irtempo._compiled.tensors import TENSORS

        values = self.priors(problem.classical)
        item_names = [name for names in self.sides.values() for name in names]
        for dim, names in {"item": item_names, "person": self.person_names}.items():
            for name in names:
                pm.Deterministic(name, values[name], dims=dim)
        for kind, _, terms in self.log_likelihoods(values, problem.data, TENSORS):
            pm.Potential(kind, terms.sum())

    def simulate(
        self,
        persons: int | pd.DataFrame = 500,
        items: int | pd.DataFrame = 20,
        *,
        design: Literal["complete"] | int = "complete",
        time_limit: float | None = None,
        seed: int | np.random.Generator | None = None,
        **population: float,
    ) -> Simulated:
        """Simulate a test, and give the true values behind it.

        Parameters
        ----------
        persons, items
            How many to draw, or a table of their parameters. Columns that it lacks are drawn.
        design
            "complete", or the number of items that each person gets at random.
        time_limit
            Seconds after which an item times out, unanswered.
        **population
            Values in place of those in the model's `typical`, such as ``population_speed_sd=0.4``.
        """
        if design == "three-stage":
            raise ValueError("design must be 'complete' or a number of items.")
        rng, population = np.random.default_rng(seed), checked_values(self.typical, population)
        person_table, item_table = labelled_table(persons, "person"), labelled_table(items, "item")
        check_cells(len(person_table), len(item_table), design)
        item_table = _completed(item_table, self.draw_items(len(item_table), rng))
        person_table = _completed(person_table, self.draw_persons(population, len(person_table), rng))
        values = population | {k: v.to_numpy() for t in (item_table, person_table) for k, v in t.items()}

        person, item = sparse_cells(len(person_table), len(item_table), design, rng)
        time, response = self.draw_times(values, RivalCells(person, item), rng), np.full(len(item), np.nan)
        if "response" in self.sides:
            chance = np.exp(self.log_answer(values, RivalCells(person, item, np.log(time)), 1))
            response[:] = rng.random(len(item)) < chance
        truth = Truth(item_table, person_table, pd.Series(population))
        return recorded(truth, person, item, response, time, time_limit)


def correlated_persons(classical: Classical, seen_with: tuple[Array, Array]) -> tuple[Array, Array]:
    """Declare ability and speed around 0, with the priors of `CORRELATED_PERSONS`."""
    import pymc as pm

    sds = pm.HalfNormal("population_ability_sd", 2), pm.HalfNormal("population_speed_sd", 1)
    correlation = pm.Uniform("ability_speed_correlation", -1, 1)
    rough = Rough.ability(classical), Rough.speed(classical)
    return correlated_effects(("ability", "speed"), sds, correlation, rough, seen_with)


def log_logistic(logit: Array, right: Array, xp: Namespace) -> Array:
    """The log probability of an answer, 0 or 1, whose log odds of being right are `logit`."""
    return -xp.log1p(xp.exp((1 - 2 * right) * logit))


def _completed(table: pd.DataFrame, drawn: dict[str, NDArray]) -> pd.DataFrame:
    return pd.DataFrame(
        drawn | {name: table[name].astype(float) for name in drawn if name in table}, table.index
    )
