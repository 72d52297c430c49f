"""The speed-accuracy trade-off within persons, beside the correlation between them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.data import ResponseData
from irtempo.errors import DataError, listed
from irtempo.model.arrays import Array, Items, Namespace, take
from irtempo.model.cohort import Cohort
from irtempo.model.model import Model
from irtempo.model.part import require_positive
from irtempo.model.problem import Anchors, Problem
from irtempo.model.responses.dichotomous import Dichotomous, NormalOgive
from irtempo.model.simulation import Simulated, Truth, check_cells, labelled_table, recorded
from irtempo.model.times.lognormal import Lognormal
from irtempo.other_models.centring import Rough, item_effects, item_prior
from irtempo.other_models.standalone import RAW, Standalone, checked_values
from irtempo.other_models.within_persons import LEVELS, TRAITS, declare_persons

MOST_CONDITIONS = 50
_TWO_PARAMETERS = NormalOgive(guessing=0)


@dataclass(frozen=True, kw_only=True)
class TradeOff(Standalone):
    """Each person works at another ability and speed in each condition, such as a deadline or an instruction.

    The pair is the person's mean, plus the condition's effect, plus a deviation; means and deviations are
    bivariate normal. `fit.correlations` has a row "between persons", for the means, and one "within
    persons", for effects and deviations together. A trade-off makes the latter negative.

    Parameters
    ----------
    condition
        The column of the data that names each cell's condition.
    response
        `NormalOgive` or `Logistic`, with a discrimination for each item and fixed guessing.

    Examples
    --------
    >>> data, truth = TradeOff().simulate(persons=30, items=5, trials=4, seed=1)
    >>> data.columns["condition"].unique().tolist()
    ['accuracy', 'speed']
    """

    condition: str = "condition"
    response: Dichotomous = _TWO_PARAMETERS

    time: ClassVar[Lognormal] = Lognormal()
    typical: ClassVar[dict[str, float]] = {
        "population_ability_sd": 0.8,
        "population_speed_sd": 0.25,
        "between_correlation": 0.4,
        "within_ability_sd": 0.4,
        "within_speed_sd": 0.15,
        "within_correlation": -0.5,
    }

    def __post_init__(self) -> None:
        if not isinstance(self.condition, str):
            raise ValueError(f"condition must be the name of a column, got {self.condition!r}.")
        response = self.response
        if not (isinstance(response, Dichotomous) and isinstance(response.guessing, float)) or (
            response.parameters == 1
        ):
            raise ValueError(
                "response must have a discrimination for each item and fixed guessing, as "
                f"irt.Logistic(guessing=0.25) has; got {response!r}."
            )

    @property
    def sides(self) -> dict[str, tuple[str, ...]]:
        return {"response": self.response.names, "time": self.time.names}

    def equations(self) -> dict[str, list[str]]:
        return {
            "Responses": self.response.equations(),
            "Times": self.time.equations(),
            "Persons": [
                f"(ability, speed) in each '{self.condition}' = own mean + condition's effect + deviation",
                "means and deviations ~ bivariate normal",
                "their SDs ~ HalfNormal(1), their correlations ~ Uniform(-1, 1)",
                "effects ~ Normal(0, 1) and summing to 0",
                "the population's means are 0 or, where anchors set the scale, ~ Normal(0, 2^2)",
            ],
            "Items": [
                "ln discrimination ~ Normal(0, 0.5^2), summing to 0 unless anchors set the scale",
                item_prior("difficulty", "0", 1.5),
                "ln time_discrimination ~ Normal(0.5, 1)",
                item_prior("time_intensity", "mean log time", 1),
                "beside anchors, difficulty ~ Normal(0, 2^2) and time_intensity ~ Normal(mean log time, 2^2)",
            ],
        }

    def conditions(self, data: ResponseData) -> tuple[NDArray, list[str]]:
        """Each cell's condition as a position, and the conditions' labels."""
        if self.condition not in data.columns:
            others = f" They have {listed(data.columns, 12)}." if len(data.columns.columns) else ""
            raise DataError(f"The data have no column '{self.condition}' to name the conditions.{others}")
        codes, labels = pd.factorize(data.columns[self.condition], sort=True)
        if (blank := np.flatnonzero(codes < 0)).size:
            raise DataError(
                f"'{self.condition}' is blank in {blank.size:,} cells, as for {data.name_cell(blank[0])}."
            )
        return codes, [str(label) for label in labels]

    def check(self, data: ResponseData) -> None:
        super().check(data)
        codes, labels = self.conditions(data)
        if not 2 <= len(labels) <= MOST_CONDITIONS:
            raise DataError(
                f"A trade-off needs 2 to {MOST_CONDITIONS} conditions, and '{self.condition}' has "
                f"{len(labels):,}: {listed(labels)}."
            )
        for kind, cells in {"response": ~np.isnan(data.response), "time": ~np.isnan(data.time)}.items():
            seen = np.zeros((len(data.persons), len(labels)), dtype=bool)
            seen[data.person[cells], codes[cells]] = True
            if (seen.sum(axis=1) > 1).sum() < 2:
                raise DataError(
                    f"Fewer than two persons have {kind}s under more than one '{self.condition}', so nothing "
                    "varies within persons. For a condition that varies between them, use irt.Population."
                )
            if (empty := ~seen.any(axis=0)).any():
                raise DataError(f"There is no {kind} in the conditions {listed(np.array(labels)[empty])}.")

    def known(self, data: ResponseData, anchors: Anchors) -> dict[str, NDArray]:
        return Model(response=self.response, time=self.time).given(data, anchors).known

    def declare(self, problem: Problem) -> None:
        import pymc as pm

        from irtempo._compiled.tensors import TENSORS

        data, (codes, labels) = problem.data, self.conditions(problem.data)
        coords = {"condition": labels, "contrast": range(len(labels) - 1), "level": LEVELS}
        pm.modelcontext(None).add_coords(coords)
        items, means, seen_with = self._declare_items(problem)
        unit, shape = data.person * len(labels) + codes, (len(data.persons), len(labels))
        rough = [
            Rough(
                *(
                    x.reshape(shape)
                    for x in of(problem.classical, unit[~np.isnan(cells)], shape[0] * shape[1])
                )
            )
            for of, cells in ((Rough.ability, data.response), (Rough.speed, data.time))
        ]
        ability, speed = declare_persons(rough, means, seen_with)
        pm.Potential("cells", self.log_likelihood(items, ability.ravel(), speed.ravel(), data, unit, TENSORS))

    def log_likelihood(
        self, items: Items, ability: Array, speed: Array, data: ResponseData, unit: NDArray, xp: Namespace
    ) -> Array:
        """The log likelihood, where cell c has `ability[unit[c]]` and `speed[unit[c]]`.

        Repeated trials are first reduced to counts, means and sums of squares, so they cost nothing.
        """

        def columns(kind: str, table: pd.DataFrame) -> dict[str, Array]:
            return {str(k): xp.data(f"{kind}_{k}", v.to_numpy(copy=True)) for k, v in table.items()}

        cells = pd.DataFrame({"unit": unit, "item": data.item, "right": data.response.astype(float)})
        groups = cells.dropna().groupby(["unit", "item"])["right"]
        answers = columns("answers", groups.agg(["sum", "count"]).astype(float).reset_index())
        logs = self.response.log_probabilities(take(items, answers["item"]), ability[answers["unit"]], xp)
        total = (logs[0] * (answers["count"] - answers["sum"]) + logs[1] * answers["sum"]).sum()

        cells = cells[~np.isnan(data.time)].drop(columns="right").assign(log=np.log(data.times.seconds))
        groups = cells[~data.times.censored].groupby(["unit", "item"])["log"]
        times = columns("times", groups.agg(["mean", "count", "var"]).fillna(0).astype(float).reset_index())
        own = take(items, times["item"])
        at_mean = self.time.log_density(own, speed[times["unit"]], xp.exp(times["mean"]), xp)
        around = own["time_discrimination"] ** 2 * times["var"] * (times["count"] - 1) / 2
        total += (times["count"] * at_mean - around).sum()
        if data.times.censored.any():
            late = columns("timeouts", cells[data.times.censored].value_counts(sort=False).reset_index())
            logs = self.time.log_survival(
                take(items, late["item"]), speed[late["unit"]], xp.exp(late["log"]), xp
            )
            total += (late["count"] * logs).sum()
        return total

    def _declare_items(self, problem: Problem) -> tuple[Items, list[Array], list[Array]]:
        """The items; the means of ability and speed; and the terms that the likelihood adds to each."""
        import pymc as pm

        items, means, seen_with = {}, [], []
        reference = pm.Data("mean_log_time", problem.classical.mean_log_time)
        for trait, name, centre, sd in (
            ("ability", "difficulty", 0, 1.5),
            ("speed", "time_intensity", reference, 1),
        ):
            if problem.anchored(self.response if trait == "ability" else self.time, name):
                values = pm.Normal(name + RAW, 0, 2, dims="item")
                means.append(pm.Normal(f"population_{trait}_mean", 0, 2))
                seen_with.append(means[-1])
            else:
                values, mean = item_effects(name, sd)
                means.append(0.0)
                seen_with.append(-mean)
            items[name] = centre + values
        slopes, places = (problem.anchored(self.response, name) for name in ("discrimination", "difficulty"))
        family = pm.Normal if slopes or places > 1 else pm.ZeroSumNormal
        items["discrimination"] = pm.math.exp(family(f"log_discrimination{RAW}", sigma=0.5, dims="item"))
        items["guessing"] = pm.Data(
            "fixed_guessing", np.full(len(problem.data.items), self.response.guessing)
        )
        items["time_discrimination"] = pm.LogNormal(f"time_discrimination{RAW}", 0.5, 1, dims="item")
        for name, known in problem.known.items():
            fixed = pm.Data(f"is_known_{name}", ~np.isnan(known))
            items[name] = pm.math.where(fixed, pm.Data(f"known_{name}", np.nan_to_num(known)), items[name])
        return {name: pm.Deterministic(name, x, dims="item") for name, x in items.items()}, means, seen_with

    def simulate(
        self,
        persons: int = 100,
        items: int | pd.DataFrame = 10,
        *,
        conditions: Mapping[str, tuple[float, float]] | None = None,
        trials: int = 1,
        seed: int | np.random.Generator | None = None,
        **population: float,
    ) -> Simulated:
        """Simulate an experiment in which everybody meets every item in every condition.

        Parameters
        ----------
        persons, items
            How many to draw. Items may also be a table of their parameters.
        conditions
            Each condition's effect on (ability, speed); their means are taken off. By default "accuracy" is
            (.3, -.15) and "speed" the opposite.
        trials
            How often each item is repeated in each condition.
        **population
            Values in place of those in `typical`. `within_correlation` is that of the deviations alone.
        """
        rng, values = np.random.default_rng(seed), checked_values(self.typical, population)
        conditions = conditions or {"accuracy": (0.3, -0.15), "speed": (-0.3, 0.15)}
        require_positive(trials=trials)
        if len(conditions) < 2:
            raise ValueError("A trade-off needs at least two conditions.")
        effects = np.array([*conditions.values()], dtype=float) - np.mean([*conditions.values()], axis=0)
        model, labels = Model(response=self.response, time=self.time), labelled_table(persons, "person").index
        table = model.simulate(1, items, seed=rng).truth.items
        if not isinstance(items, pd.DataFrame):  # the scale on which a fit without anchors reports
            table["discrimination"] /= np.exp(np.log(table["discrimination"]).mean())
        check_cells(persons * len(effects) * trials, len(table), "complete")

        def drawn(prefix: str, correlation: str, count: int) -> NDArray:
            ability_sd, speed_sd = values[f"{prefix}_ability_sd"], values[f"{prefix}_speed_sd"]
            cohort = Cohort(ability_sd=ability_sd, speed_sd=speed_sd, correlation=values[correlation])
            return np.column_stack(cohort.draw(rng, count))

        states = drawn("population", "between_correlation", persons)[:, None] + effects
        states += drawn("within", "within_correlation", states.size // 2).reshape(states.shape)
        runs = pd.DataFrame(np.repeat(states.reshape(-1, 2), trials, axis=0), columns=TRAITS)
        cells = model.simulate(runs, table, seed=rng).data
        person, condition = np.divmod(cells.person // trials, len(effects))
        column = {self.condition: np.array([*conditions])[condition]}
        for trait, column_of_effects in zip(TRAITS, effects.T, strict=True):
            values |= {f"{trait}_effect[{k}]": v for k, v in zip(conditions, column_of_effects, strict=True)}
        averages = pd.DataFrame(states.mean(axis=1), labels, TRAITS)
        truth = Truth(table, averages, pd.Series(values))
        return recorded(truth, person, cells.item, cells.response, cells.time, columns=column)
