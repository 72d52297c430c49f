"""The coordinates in which items are normal, and those in which NUTS moves."""

from dataclasses import dataclass
from functools import cached_property

from irtempo.model.arrays import NUMPY, Array, Items, Namespace
from irtempo.model.plugin import Parameter


@dataclass(frozen=True)
class Coordinates:
    """Maps between item parameters and a matrix with one row for each item.

    *Log* coordinates are (ln a, b, ln alpha, beta); *paper* coordinates are (a, a b, alpha, beta). The item
    domain is normal in one of them. Samplers prefer the *working* coordinates (ln a, a b, ln alpha, beta),
    which are unbounded and in which the likelihood is close to normal.
    """

    parameters: tuple[Parameter, ...]
    paper: bool = False

    @cached_property
    def labels(self) -> list[str]:
        """What each column holds."""
        return [
            "intercept"
            if self.paper and self._is_intercept(parameter)
            else parameter.name
            if self._scale(parameter) == "identity"
            else f"{parameter.scale}_{parameter.name}"
            for parameter in self.parameters
        ]

    @cached_property
    def has_intercept(self) -> bool:
        """Whether the working coordinates begin with log discrimination and the intercept."""
        return any(map(self._is_intercept, self.parameters))

    def to_matrix(self, items: Items, xp: Namespace = NUMPY, *, working: bool = False) -> Array:
        """Item parameters in these coordinates, or in the working ones."""
        columns = []
        for parameter in self.parameters:
            value, scale = items[parameter.name], self._scale(parameter, working)
            if (working or self.paper) and self._is_intercept(parameter):
                value = value * items["discrimination"]
            columns.append(value if scale == "identity" else getattr(xp, scale)(value))
        return xp.stack(columns, axis=-1)

    def to_items(self, matrix: Array, xp: Namespace = NUMPY, *, working: bool = False) -> dict[str, Array]:
        """The inverse of `to_matrix`."""
        items: dict[str, Array] = {}
        for column, parameter in enumerate(self.parameters):
            value, scale = matrix[..., column], self._scale(parameter, working)
            if (working or self.paper) and self._is_intercept(parameter):
                value = value / items["discrimination"]
            items[parameter.name] = {"log": xp.exp, "logit": xp.expit}.get(scale, lambda same: same)(value)
        return items

    def from_working(self, working: Array, xp: Namespace = NUMPY) -> tuple[Array, Array]:
        """These coordinates from the working ones, and the log derivative of each entry.

        The map is triangular, so the sum of a row of log derivatives is its log Jacobian.
        """
        columns, log_slopes = [], []
        by_name = {parameter.name: working[..., k] for k, parameter in enumerate(self.parameters)}
        for parameter in self.parameters:
            value = by_name[parameter.name]
            log_slope = xp.zeros_like(value)
            if self.paper and parameter.scale == "log":
                value, log_slope = xp.exp(value), value
            elif not self.paper and self._is_intercept(parameter):
                log_slope = -by_name["discrimination"]
                value = value * xp.exp(log_slope)
            columns.append(value)
            log_slopes.append(log_slope)
        return xp.stack(columns, axis=-1), xp.stack(log_slopes, axis=-1)

    def _scale(self, parameter: Parameter, working: bool = False) -> str:
        return "identity" if self.paper and not working and parameter.scale == "log" else parameter.scale

    def _is_intercept(self, parameter: Parameter) -> bool:
        return parameter.name == "difficulty" and self.parameters[0].name == "discrimination"
