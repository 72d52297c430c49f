"""The model of Thissen (1983)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from irtempo.model.arrays import NUMPY, Array, Namespace
from irtempo.model.classical import Classical
from irtempo.other_models.centring import Rough, effect, item_effects, item_prior
from irtempo.other_models.rivals.base import RivalCells, Values, log_logistic
from irtempo.other_models.rivals.log_normal import LognormalRival


@dataclass(frozen=True, kw_only=True)
class Thissen(LognormalRival):
    """Two-parameter logistic responses, and log times that are regressed on their log odds.

    With logit = discrimination (ability - difficulty), P(right) = expit(logit) and ln(seconds) ~
    Normal(time_intensity - speed - time_slope logit, residual_sd^2). Thissen's slowness of the person is
    minus `speed`; his overall mean plus the item's slowness is `time_intensity`. Ability and speed are
    independent, since the data can hardly tell their correlation from `time_slope`.

    Examples
    --------
    >>> data, truth = Thissen().simulate(persons=50, items=8, time_slope=0.3, seed=1)
    >>> float(truth.population["time_slope"])
    0.3
    """

    typical: ClassVar[dict[str, float]] = {"time_slope": 0.15, "residual_sd": 0.5, "population_speed_sd": 0.3}

    @property
    def sides(self) -> dict[str, tuple[str, ...]]:
        return {"response": ("discrimination", "difficulty"), "time": ("time_intensity",)}

    def equations(self) -> dict[str, list[str]]:
        return {
            "Responses": ["P(right) = expit(logit), where logit = discrimination (ability - difficulty)"],
            "Times": [
                "ln(seconds) ~ Normal(time_intensity - speed - time_slope logit, residual_sd^2)",
                "time_slope ~ Normal(0, 0.5^2), residual_sd ~ HalfNormal(1)",
            ],
            "Persons": [
                "ability ~ Normal(0, 1) and, independently, speed ~ Normal(0, population_speed_sd^2)",
                "population_speed_sd ~ HalfNormal(1)",
            ],
            "Items": [
                "ln discrimination ~ Normal(0, 0.5^2), discrimination difficulty ~ Normal(0, 2^2)",
                item_prior("time_intensity + time_slope discrimination difficulty", "mean log time", 1),
            ],
        }

    def priors(self, classical: Classical) -> dict[str, Array]:
        import pymc as pm

        discrimination = pm.LogNormal("discrimination_raw", 0, 0.5, dims="item")
        intercept = pm.Normal("intercept_raw", 0, 2, dims="item")
        log_time, slowness = item_effects("log_time", 1)
        slope, sd = pm.Normal("time_slope", 0, 0.5), pm.HalfNormal("population_speed_sd", 1)
        ability = pm.Normal("ability_raw", dims="person")
        seen_with = slope * discrimination.mean() * ability - slowness
        return {
            "discrimination": discrimination,
            "difficulty": intercept / discrimination,
            "time_intensity": pm.Data("mean_log_time", classical.mean_log_time)
            + log_time
            - slope * intercept,
            "time_slope": slope,
            "residual_sd": pm.HalfNormal("residual_sd", 1),
            "ability": ability,
            "speed": effect("speed", sd, Rough.speed(classical).beyond(Rough.ability(classical)), seen_with),
        }

    def log_time(self, values: Values, cells: RivalCells, xp: Namespace = NUMPY) -> tuple[Array, Array]:
        base = cells.of_item(values["time_intensity"]) - cells.of_person(values["speed"])
        return base - values["time_slope"] * _logit(values, cells), xp.log(values["residual_sd"])

    def log_answer(self, values: Values, cells: RivalCells, right: Array, xp: Namespace = NUMPY) -> Array:
        return log_logistic(_logit(values, cells), right, xp)

    def draw_items(self, count: int, rng: np.random.Generator) -> dict[str, NDArray]:
        return {
            "discrimination": rng.lognormal(0.2, 0.25, count),
            "difficulty": rng.normal(-0.1, 0.8, count),
            "time_intensity": rng.normal(3.5, 0.45, count),
        }


def _logit(values: Values, cells: RivalCells) -> Array:
    lead = cells.of_person(values["ability"]) - cells.of_item(values["difficulty"])
    return cells.of_item(values["discrimination"]) * lead
