"""The model of Rouder, Sun, Speckman, Lu and Zhou (2003)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy import special

from irtempo.data import ResponseData
from irtempo.model.arrays import NUMPY, Array, Namespace
from irtempo.model.classical import Classical
from irtempo.other_models.centring import Rough, effect
from irtempo.other_models.rivals.base import Rival, RivalCells, Values

_POOLED = ("log_shift", "log_scale", "log_excess_shape")


@dataclass(frozen=True, kw_only=True)
class Rouder(Rival):
    """Shifted Weibull times whose three parameters are each person's own. Items and answers play no part.

    ((seconds - shift) / scale)^shape ~ Exponential(1). The shape exceeds 1, so that the density is bounded.
    The logs of shift, scale and shape - 1 are each normal across persons.

    Examples
    --------
    >>> data, truth = Rouder().simulate(persons=20, items=50, seed=1)
    >>> list(truth.persons)
    ['shift', 'scale', 'shape']
    """

    person_names: ClassVar[tuple[str, ...]] = ("shift", "scale", "shape")
    typical: ClassVar[dict[str, float]] = {
        "log_shift_mean": -1.0,
        "log_shift_sd": 0.25,
        "log_scale_mean": -1.0,
        "log_scale_sd": 0.3,
        "log_excess_shape_mean": -0.3,
        "log_excess_shape_sd": 0.3,
    }

    @property
    def sides(self) -> dict[str, tuple[str, ...]]:
        return {"time": ()}

    def equations(self) -> dict[str, list[str]]:
        return {
            "Responses": ["not modelled"],
            "Times": ["seconds - shift ~ Weibull(shape, scale), with all three the person's own"],
            "Persons": [
                "ln shift ~ Normal(log_shift_mean, log_shift_sd^2)",
                "ln scale ~ Normal(log_scale_mean, log_scale_sd^2)",
                "ln(shape - 1) ~ Normal(log_excess_shape_mean, log_excess_shape_sd^2)",
                "log_shift_mean ~ Normal(mean log time - 1, 1), log_shift_sd ~ LogNormal(-1, 0.5^2)",
                "log_scale_mean ~ Normal(mean log time, 2^2), log_scale_sd ~ HalfNormal(1)",
                "log_excess_shape_mean ~ Normal(0, 1), log_excess_shape_sd ~ HalfNormal(0.5)",
            ],
            "Items": ["no parameters"],
        }

    def priors(self, classical: Classical) -> dict[str, Array]:
        import pymc as pm

        data, reference = classical.data, pm.Data("mean_log_time", classical.mean_log_time)
        least, average = pm.Data("least_time", _least(data)), pm.Data("mean_time", _average(data))
        # The shift cannot pass the person's least time, so the sampler moves in its share of that.
        shift = least * pm.Uniform("shift_raw", 0, 1, dims="person")
        shifts = pm.LogNormal.dist(
            pm.Normal("log_shift_mean", reference - 1, 1), pm.LogNormal("log_shift_sd", -1, 0.5)
        )
        pm.Potential("shift_prior", (pm.logp(shifts, shift) + pm.math.log(least)).sum())

        mean, sd = pm.Normal("log_scale_mean", reference, 2), pm.HalfNormal("log_scale_sd", 1)
        count = np.bincount(data.times.person, minlength=len(data.persons))
        rough = Rough(np.log(_average(data) - 0.8 * _least(data)), 2.0 * count)
        log_scale = mean + effect("scale", sd, rough, mean - pm.math.log(average - shift))

        mean, sd = pm.Normal("log_excess_shape_mean", 0, 1), pm.HalfNormal("log_excess_shape_sd", 0.5)
        log_excess = mean + effect("shape", sd, _rough_shape(data, count), mean)
        return {"shift": shift, "scale": pm.math.exp(log_scale), "shape": 1 + pm.math.exp(log_excess)}

    def log_density(self, values: Values, cells: RivalCells, xp: Namespace = NUMPY) -> Array:
        log_z, shape = _log_standardised(values, cells, xp), cells.of_person(values["shape"])
        constant = cells.of_person(xp.log(values["shape"] / values["scale"]))
        return constant + (shape - 1) * log_z - xp.exp(shape * log_z)

    def log_survival(self, values: Values, cells: RivalCells, xp: Namespace = NUMPY) -> Array:
        return -xp.exp(cells.of_person(values["shape"]) * _log_standardised(values, cells, xp))

    def draw_times(self, values: Values, cells: RivalCells, rng: np.random.Generator) -> NDArray:
        shift, scale, shape = (cells.of_person(values[name]) for name in self.person_names)
        return shift + scale * rng.weibull(shape)

    def draw_persons(self, values: Values, count: int, rng: np.random.Generator) -> dict[str, NDArray]:
        shift, scale, excess = (rng.lognormal(values[f"{x}_mean"], values[f"{x}_sd"], count) for x in _POOLED)
        return {"shift": shift, "scale": scale, "shape": 1 + excess}

    def unbounded(self, persons: Values, data: ResponseData) -> NDArray:
        share = np.minimum(persons["shift"] / _least(data), 1 - 1e-7)  # draws are kept in single precision
        excess = np.maximum(persons["shape"] - 1, 1e-7)
        return np.stack([special.logit(share), np.log(persons["scale"]), np.log(excess)], axis=-1)

    def bounded(self, points: NDArray, data: ResponseData) -> dict[str, NDArray]:
        odds, log_scale, log_excess = np.moveaxis(points, -1, 0)
        shift = _least(data) * special.expit(odds)
        return {"shift": shift, "scale": np.exp(log_scale), "shape": 1 + np.exp(log_excess)}

    def log_population(self, values: Values, points: NDArray, data: ResponseData) -> NDArray:
        odds, *others = np.moveaxis(points, -1, 0)
        log_share = special.log_expit(odds)
        logs = zip(_POOLED, [np.log(_least(data)) + log_share, *others], strict=True)
        densities = (
            scipy.stats.norm.logpdf(x, values[f"{name}_mean"], values[f"{name}_sd"]) for name, x in logs
        )
        return sum(densities, start=log_share - odds)


def _log_standardised(values: Values, cells: RivalCells, xp: Namespace) -> Array:
    beyond = xp.maximum(xp.exp(cells.log_seconds) - cells.of_person(values["shift"]), 1e-100)
    return xp.log(beyond) - cells.of_person(xp.log(values["scale"]))


def _least(data: ResponseData) -> NDArray:
    """The bound on each person's shift: the least time that was not cut off, or one far above all times."""
    person, _, seconds, censored = data.times
    least = np.full(len(data.persons), 100 * seconds.max())
    np.minimum.at(least, person[~censored], seconds[~censored])
    return least


def _average(data: ResponseData) -> NDArray:
    """Each person's mean time, kept above the bound on the shift."""
    person, _, seconds, _ = data.times
    count, total = (np.bincount(person, weights, len(data.persons)) for weights in (None, seconds))
    return np.maximum(total / np.maximum(count, 1), 1.1 * _least(data))


def _rough_shape(data: ResponseData, count: NDArray) -> Rough:
    """ln(shape - 1), given that the mean of a Weibull variable over its SD is about its shape."""
    person, _, seconds, _ = data.times
    average = _average(data)
    variance = np.bincount(person, (seconds - average[person]) ** 2, len(count)) / np.maximum(count, 1)
    excess = np.clip((average - _least(data)) / np.sqrt(variance + 1e-12) - 1, 0.2, 5)
    return Rough(np.log(excess), 0.5 * count * np.median(excess / (1 + excess)) ** 2)
