"""The model of Verhelst, Verstralen and Jansen (1997)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from irtempo.model.arrays import NUMPY, Array, Namespace
from irtempo.model.classical import Classical
from irtempo.model.responses.base import TINY
from irtempo.other_models.centring import item_effects, item_prior
from irtempo.other_models.rivals.base import CORRELATED_PERSONS, Rival, RivalCells, Values, correlated_persons
from irtempo.other_models.standalone import RAW


@dataclass(frozen=True, kw_only=True)
class Verhelst(Rival):
    """Gamma times, and a chance of success that grows towards 1 with the time spent.

    seconds ~ Gamma(shape, rate exp(speed)) and P(right | seconds) = 1 - exp(-seconds exp(ability -
    difficulty)). Over all times, P(wrong) = (1 + exp(ability - speed - difficulty))^-shape, which is the
    Rasch model where the shape is 1.

    Examples
    --------
    >>> data, truth = Verhelst().simulate(persons=50, items=8, seed=1)
    >>> list(truth.items)
    ['difficulty', 'shape']
    """

    typical: ClassVar[dict[str, float]] = {
        "population_ability_sd": 0.7,
        "population_speed_mean": -2.0,
        "population_speed_sd": 0.3,
        "ability_speed_correlation": 0.3,
    }

    @property
    def sides(self) -> dict[str, tuple[str, ...]]:
        return {"response": ("difficulty",), "time": ("shape",)}

    def equations(self) -> dict[str, list[str]]:
        return {
            "Responses": ["P(right | seconds) = 1 - exp(-seconds exp(ability - difficulty))"],
            "Times": ["seconds ~ Gamma(shape, rate exp(speed))"],
            "Persons": [
                *CORRELATED_PERSONS,
                "population_speed_mean ~ Normal(mean ln shape - mean log time, 2^2)",
            ],
            "Items": [item_prior("difficulty", "mean log time", 1.5), item_prior("ln shape", "1", 1)],
        }

    def priors(self, classical: Classical) -> dict[str, Array]:
        import pymc as pm

        reference = pm.Data("mean_log_time", classical.mean_log_time)
        difficulty, hardness = item_effects("difficulty", 1.5)
        log_shape, mean_log_shape = item_effects("log_shape", 1)
        pace = pm.Normal(f"population_speed_mean{RAW}", 0, 2)
        mean = pm.Deterministic("population_speed_mean", 1 + mean_log_shape - reference + pace)
        ability, speed = correlated_persons(classical, (-hardness, pace))
        return {
            "difficulty": reference + difficulty,
            "shape": pm.math.exp(1 + log_shape),
            "ability": ability,
            "speed": mean + speed,
        }

    def log_density(self, values: Values, cells: RivalCells, xp: Namespace = NUMPY) -> Array:
        work = cells.log_seconds + cells.of_person(values["speed"])
        constant = cells.of_item(xp.gammaln(values["shape"]))
        return cells.of_item(values["shape"]) * work - xp.exp(work) - constant - cells.log_seconds

    def log_survival(self, values: Values, cells: RivalCells, xp: Namespace = NUMPY) -> Array:
        work = cells.log_seconds + cells.of_person(values["speed"])
        return xp.log(xp.gammaincc(cells.of_item(values["shape"]), xp.exp(work)) + TINY)

    def log_answer(self, values: Values, cells: RivalCells, right: Array, xp: Namespace = NUMPY) -> Array:
        lead = cells.of_person(values["ability"]) - cells.of_item(values["difficulty"])
        if cells.log_seconds is None:
            odds = xp.exp(lead - cells.of_person(values["speed"]))
            log_wrong = -cells.of_item(values["shape"]) * xp.log1p(odds)
        else:
            log_wrong = -xp.exp(lead + cells.log_seconds)
        return right * xp.log(TINY - xp.expm1(log_wrong)) + (1 - right) * log_wrong

    def draw_items(self, count: int, rng: np.random.Generator) -> dict[str, NDArray]:
        return {"difficulty": rng.normal(3.4, 0.6, count), "shape": rng.lognormal(1.4, 0.3, count)}

    def draw_times(self, values: Values, cells: RivalCells, rng: np.random.Generator) -> NDArray:
        return rng.gamma(cells.of_item(values["shape"]), np.exp(-cells.of_person(values["speed"])))
