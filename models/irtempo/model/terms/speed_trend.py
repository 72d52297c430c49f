"""Speed that changes through the test, for each person in their own way (Fox & Marianti, 2016)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

from numpy.typing import NDArray

from irtempo.errors import DataError
from irtempo.model.arrays import Array, Items, Namespace
from irtempo.model.classical import Classical
from irtempo.model.plugin import Parameter, Plugin
from irtempo.model.terms.base import Cell, Trait
from irtempo.model.terms.positions import OverPositions

SD_SCALE = 0.5
_TYPICAL = {"trend": (0.2, 0.3), "curvature": (0.1, 0.2)}
"""The mean and the residual SD in simulated tests."""


@dataclass(frozen=True)
class SpeedTrend(OverPositions):
    """Each person's speed is `speed` + `trend` progress, + `curvature` (4 progress^2 - 1/3) if quadratic.

    So `speed` is their average, `trend` is how much faster they are at the last position than at the first,
    and `curvature` how much faster at the two ends than in the middle. The changes are in log seconds. Trend
    and curvature are jointly normal with ability and speed, and are integrated out with them.

    Parameters
    ----------
    shape
        "linear" or "quadratic".
    average
        Whether the mean trend and curvature are estimated. By default they are if items were given at several
        positions. Under one order they are part of the time intensities.
    with_ability
        Whether the changes may correlate with ability. They do wherever there is a response model.
    """

    shape: Literal["linear", "quadratic"] = "linear"
    average: bool | None = None
    with_ability: bool = True

    changes = ("time_intensity",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.shape not in ("linear", "quadratic"):
            raise ValueError(f"shape must be 'linear' or 'quadratic', got {self.shape!r}.")

    def suited(self, response: Plugin | None, time: Plugin | None) -> Self:
        return self if response else replace(self, with_ability=False)

    def settled(self, read: Callable[[str], NDArray]) -> Self:
        term = super().settled(read)
        if self.average is None:
            return replace(term, average=term.is_shuffled(read))
        if self.average and self.span is None and not term.is_shuffled(read):
            raise DataError(
                "Each item was given at one position, so an average change of speed cannot be told from the "
                "items' own lengths. Leave `average` of SpeedTrend unset."
            )
        return term

    @cached_property
    def common(self) -> tuple[Parameter, ...]:  # type: ignore[override]
        """For each change: its mean, its regression on what comes before it, and its residual SD."""
        parameters = []
        for place, name in enumerate(self._changes):
            mean, sd = _TYPICAL[name]
            parameters += [Parameter(f"mean_{name}", typical=(mean, 0))] * (self.average is not False)
            before = [*self._traits, *self._changes[:place]]
            parameters += [Parameter(f"{name}_on_{other}", typical=(0, 0)) for other in before]
            parameters.append(Parameter(f"{name}_spread", typical=(sd, 0), centre=sd))
        return tuple(parameters)

    @property
    def loads(self) -> tuple[str, ...]:  # type: ignore[override]
        """The traits, and the standardised residual of each change."""
        return (*self._traits, *(f"{name}_residual" for name in self._changes))

    def traits(self, common: Items) -> dict[str, Trait]:
        traits: dict[str, Trait] = {}
        for name in self._changes:
            own = {other: common[f"{name}_on_{other}"] for other in self._traits}
            own[f"{name}_residual"] = common[f"{name}_spread"]
            for other, earlier in traits.items():
                slope = common[f"{name}_on_{other}"]
                own |= {k: own.get(k, 0.0) + slope * value for k, value in earlier.coefficients.items()}
            traits[name] = Trait(common[f"mean_{name}"] if self.average is not False else 0.0, own)
        return traits

    def curves(self, cell: Cell) -> Cell:
        curves = {"trend": cell["progress"], "curvature": 4 * cell["progress"] ** 2 - 1 / 3}
        return {name: curves[name] for name in self._changes}

    def changed(self, items: Items, cell: Cell, xp: Namespace) -> Items:
        curves = {} if self.average is False else self.curves(cell)
        average = sum(items[f"mean_{name}"] * curve for name, curve in curves.items())
        return {"time_intensity": items["time_intensity"] - average}

    def loadings(self, items: Items, cell: Cell, xp: Namespace) -> Items:
        curves, traits = self.curves(cell), self.traits(items)
        return {
            variable: sum(
                t.coefficients[variable] * curves[k] for k, t in traits.items() if variable in t.coefficients
            )
            for variable in self.loads
        }

    def equations(self) -> list[str]:
        bend = " + curvature (4 progress^2 - 1/3)" * (self.shape == "quadratic")
        lines = [f"ln(seconds) falls by trend progress{bend}", self.progress_in_words]
        for place, name in enumerate(self._changes):
            parts = [f"mean_{name}"] * (self.average is not False)
            parts += [f"{name}_on_{other} {other}" for other in self._traits]
            parts += [f"{name}_on_{other} ({other} less its mean)" for other in self._changes[:place]]
            lines.append(f"{name} ~ Normal({' + '.join(parts)}, {name}_spread^2)")
        return lines

    def priors(self) -> list[str]:
        pairs = zip(self.shared, super().priors(), strict=True)
        return [
            f"common_{k} ~ HalfNormal({SD_SCALE:g})" if k.endswith("_spread") else line for k, line in pairs
        ]

    def start(self, classical: Classical) -> dict[str, Array]:
        return super().start(classical) | {f"common_{p.name}": p.centre for p in self.common}

    def declare_shared(self, name: str, classical: Classical) -> Array:
        import pymc as pm

        from irtempo.graph.transforms import ShiftedLog

        if not name.endswith("_spread"):
            return super().declare_shared(name, classical)
        return pm.HalfNormal(f"common_{name}", SD_SCALE, default_transform=ShiftedLog())

    @property
    def _changes(self) -> tuple[str, ...]:
        return ("trend", "curvature") if self.shape == "quadratic" else ("trend",)

    @property
    def _traits(self) -> tuple[str, ...]:
        return ("ability", "speed") if self.with_ability else ("speed",)
