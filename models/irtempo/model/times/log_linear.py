"""What the models share in which speed and the item shift the logarithm of time."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from irtempo.model.arrays import NUMPY, Array, Items, Namespace
from irtempo.model.classical import Classical
from irtempo.model.plugin import Parameter
from irtempo.model.times.base import TIME_INTENSITY, TIME_LOADING, TimeModel, starting_loadings


@dataclass(frozen=True, kw_only=True)
class LogLinear(TimeModel):
    """ln(time) = time_intensity - speed + residual. A subclass gives the distribution of the residual.

    Parameters
    ----------
    loadings
        Whether speed is multiplied by each item's own `time_loading`. The SD of speed is then 1.
    """

    loadings: bool = False

    spread: ClassVar[Parameter]
    """The item parameter that makes the residuals narrow."""

    def __post_init__(self) -> None:
        if not isinstance(self.loadings, bool):
            raise ValueError(f"loadings must be True or False, got {self.loadings!r}.")

    @abstractmethod
    def residual_log_density(self, items: Items, residual: Array, xp: Namespace) -> Array:
        """The log density of the residual."""

    @abstractmethod
    def residual_log_survival(self, items: Items, residual: Array, xp: Namespace) -> Array:
        """The log probability of a larger residual."""

    @abstractmethod
    def residual_quantile(self, items: Items, probability: Array, xp: Namespace) -> Array:
        """The residual that is not exceeded with the given probability."""

    @property
    def linked(self) -> tuple[Parameter, ...]:
        return (self.spread, TIME_INTENSITY) + (TIME_LOADING,) * self.loadings

    @property
    def scale(self) -> str | None:  # type: ignore[override]
        """Loadings set the scale of speed, where there are any."""
        return TIME_LOADING.name if self.loadings else None

    @property
    def speed_scales_time(self) -> bool:
        return not self.loadings

    @property
    def centre_in_words(self) -> str:
        """`centre`, for the equations."""
        return f"time_intensity - {'time_loading ' * self.loadings}speed"

    def centre(self, items: Items, speed: Array) -> Array:
        """The log time at a residual of 0."""
        return items["time_intensity"] - (items["time_loading"] * speed if self.loadings else speed)

    def start(self, classical: Classical) -> dict[str, Array]:
        loadings = {"time_loading": starting_loadings(classical)} if self.loadings else {}
        return {self.spread.name: 1 / classical.residual_sd, "time_intensity": classical.intensity} | loadings

    def log_density(self, items: Items, speed: Array, time: Array, xp: Namespace = NUMPY) -> Array:
        log_time = xp.log(time)
        return self.residual_log_density(items, log_time - self.centre(items, speed), xp) - log_time

    def log_survival(self, items: Items, speed: Array, time: Array, xp: Namespace = NUMPY) -> Array:
        return self.residual_log_survival(items, xp.log(time) - self.centre(items, speed), xp)

    def quantile(self, items: Items, speed: Array, probability: Array, xp: Namespace = NUMPY) -> Array:
        return xp.exp(self.centre(items, speed) + self.residual_quantile(items, probability, xp))
