"""Persons whose ability and speed differ from one condition to the next, declared in PyMC."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from irtempo.model.arrays import Array
from irtempo.other_models.centring import Rough, correlated_effects
from irtempo.other_models.standalone import RAW

LEVELS = ("between persons", "within persons", "within persons, net of conditions")
TRAITS = ("ability", "speed")


def declare_persons(rough: list[Rough], means: list[Array], seen_with: list[Array]) -> list[Array]:
    """Ability and speed, each persons x conditions.

    A person's average over the K conditions has covariance between + within / K, and is independent of the
    K - 1 orthonormal contrasts, which have covariance within. So the persons' means need not be sampled.
    """
    import pymc as pm

    basis = linalg.helmert(rough[0].estimate.shape[1])
    contrasts, count = pm.Data("contrasts", basis), pm.Data("conditions", float(basis.shape[1]))
    between, within = _Pair.declared("population", "between"), _Pair.declared("within", "within")
    effects = [pm.Normal(f"{trait}_effect{RAW}", dims="contrast") for trait in TRAITS]

    def combined(weights: NDArray) -> list[Rough]:
        return [Rough(x @ weights, 1 / (1 / (precision + 1e-9) @ weights**2)) for x, precision in rough]

    average = between.plus(within, 1 / count)
    averages = average.effects(
        TRAITS, combined(np.full(basis.shape[1], 1 / basis.shape[1])), seen_with, "person"
    )
    names = [f"{trait}_contrast" for trait in TRAITS]
    swings = within.effects(names, combined(basis.T), effects, ("person", "contrast"))

    spread = _Pair((effects[0] ** 2).mean(), (effects[1] ** 2).mean(), (effects[0] * effects[1]).mean())
    levels = between, within.plus(spread), within
    pm.Deterministic(
        "ability_speed_correlation", pm.math.stack([x.correlation for x in levels]), dims="level"
    )
    pm.Deterministic("trade_off_slope", levels[1].both / levels[1].speed)
    states = []
    for trait, mean, own, effect, swing in zip(TRAITS, means, averages, effects, swings, strict=True):
        pm.Deterministic(f"{trait}_effect", _summed(effect, contrasts), dims="condition")
        overall = pm.Deterministic(trait, mean + own, dims="person")
        state = overall[:, None] + _summed(effect + swing, contrasts)
        states.append(pm.Deterministic(f"condition_{trait}", state, dims=("person", "condition")))
    return states


def _summed(weights: Array, contrasts: Array) -> Array:
    """`weights @ contrasts`, which is too small to be worth a call to BLAS."""
    return (weights[..., None] * contrasts).sum(axis=-2)


@dataclass(frozen=True)
class _Pair:
    """The variances of ability and speed, and their covariance."""

    ability: Array
    speed: Array
    both: Array

    @classmethod
    def declared(cls, prefix: str, level: str) -> "_Pair":
        import pymc as pm

        ability, speed = (pm.HalfNormal(f"{prefix}_{trait}_sd", 1) for trait in TRAITS)
        return cls(ability**2, speed**2, pm.Uniform(f"{level}_correlation{RAW}", -1, 1) * ability * speed)

    @property
    def correlation(self) -> Array:
        return self.both / (self.ability * self.speed) ** 0.5

    def plus(self, other: "_Pair", weight: Array = 1.0) -> "_Pair":
        return replace(self, **{name: x + weight * getattr(other, name) for name, x in vars(self).items()})

    def effects(self, names: Array, rough: Array, seen_with: Array, dims: Array) -> tuple[Array, Array]:
        sds = self.ability**0.5, self.speed**0.5
        return correlated_effects(names, sds, self.correlation, rough, seen_with, dims)
