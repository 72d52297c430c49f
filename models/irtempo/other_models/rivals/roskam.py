"""The response model of Roskam (1987), with lognormal times."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from irtempo.model.arrays import NUMPY, Array, Namespace
from irtempo.model.classical import Classical
from irtempo.other_models.centring import item_effects, item_prior
from irtempo.other_models.rivals.base import (
    CORRELATED_PERSONS,
    RivalCells,
    Values,
    correlated_persons,
    log_logistic,
)
from irtempo.other_models.rivals.log_normal import LognormalRival

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(12)


@dataclass(frozen=True, kw_only=True)
class Roskam(LognormalRival):
    """A Rasch model in which the odds of success are proportional to the time spent.

    P(right | seconds) = expit(ability + ln(seconds) - difficulty). That says nothing of the times themselves,
    so they get the framework's lognormal model, and a comparison of the two tests the response model alone.

    Examples
    --------
    >>> print(Roskam().equations()["Responses"][0])
    P(right | seconds) = expit(ability + ln(seconds) - difficulty)
    """

    typical: ClassVar[dict[str, float]] = {
        "population_ability_sd": 1.0,
        "population_speed_sd": 0.3,
        "ability_speed_correlation": 0.3,
    }

    @property
    def sides(self) -> dict[str, tuple[str, ...]]:
        return {"response": ("difficulty",), "time": ("time_discrimination", "time_intensity")}

    def equations(self) -> dict[str, list[str]]:
        return {
            "Responses": ["P(right | seconds) = expit(ability + ln(seconds) - difficulty)"],
            "Times": ["ln(seconds) ~ Normal(time_intensity - speed, 1 / time_discrimination^2)"],
            "Persons": [*CORRELATED_PERSONS, "speed has mean 0"],
            "Items": [
                item_prior("difficulty", "mean log time", 1.5),
                "ln time_discrimination ~ Normal(0.5, 1)",
                item_prior("time_intensity", "mean log time", 1),
            ],
        }

    def priors(self, classical: Classical) -> dict[str, Array]:
        import pymc as pm

        reference = pm.Data("mean_log_time", classical.mean_log_time)
        difficulty, hardness = item_effects("difficulty", 1.5)
        intensity, slowness = item_effects("time_intensity", 1)
        ability, speed = correlated_persons(classical, (-hardness, -slowness))
        return {
            "difficulty": reference + difficulty,
            "time_discrimination": pm.LogNormal("time_discrimination_raw", 0.5, 1, dims="item"),
            "time_intensity": reference + intensity,
            "ability": ability,
            "speed": speed,
        }

    def log_time(self, values: Values, cells: RivalCells, xp: Namespace = NUMPY) -> tuple[Array, Array]:
        mean = cells.of_item(values["time_intensity"]) - cells.of_person(values["speed"])
        return mean, cells.of_item(-xp.log(values["time_discrimination"]))

    def log_answer(self, values: Values, cells: RivalCells, right: Array, xp: Namespace = NUMPY) -> Array:
        lead = cells.of_person(values["ability"]) - cells.of_item(values["difficulty"])
        if cells.log_seconds is not None:
            return log_logistic(lead + cells.log_seconds, right, xp)
        mean, log_sd = self.log_time(values, cells, xp)
        logit = ((2 * right - 1) * (lead + mean))[..., None] + xp.exp(log_sd)[..., None] * _NODES
        return xp.log((xp.expit(logit) * (_WEIGHTS / _WEIGHTS.sum())).sum(axis=-1))

    def draw_items(self, count: int, rng: np.random.Generator) -> dict[str, NDArray]:
        return {
            "difficulty": rng.normal(3.3, 0.9, count),
            "time_discrimination": rng.lognormal(0.65, 0.2, count),
            "time_intensity": rng.normal(3.5, 0.45, count),
        }
