"""Items that are harder, or quicker, later in the test."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from numpy.typing import NDArray

from irtempo.errors import DataError
from irtempo.model.arrays import Items, Namespace
from irtempo.model.plugin import Parameter, Plugin
from irtempo.model.terms.base import Cell, Term
from irtempo.model.terms.positions import OverPositions
from irtempo.model.terms.speed_trend import SpeedTrend

_EFFECTS = {
    "difficulty": Parameter("difficulty_by_position", typical=(0.3, 0.15)),
    "time_intensity": Parameter("time_by_position", typical=(-0.2, 0.1)),
}


@dataclass(frozen=True)
class PositionEffect(OverPositions):
    """From the first position to the last, difficulty and log time each rise by an amount of their own.

    These are `difficulty_by_position` and `time_by_position`, and an item's other parameters are those in the
    middle of the test. Items must have been given at several positions.

    Parameters
    ----------
    responses, times
        Which of the two effects there are, as far as the model has that side.
    by_item
        Whether each item has its own effects, which are pooled. By default all items share them.
    boundary
        The parameter that moves with difficulty where items have several categories. The model fills it in.
    """

    responses: bool = True
    times: bool = True
    by_item: bool = False
    boundary: str | None = None

    smooth = "progress"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.responses or self.times):
            raise ValueError("PositionEffect needs an effect on responses or on times, and a model of them.")

    def suited(self, response: Plugin | None, time: Plugin | None) -> Self:
        responses = self.responses and bool(response)
        boundary = getattr(response, "boundary", None) if responses else None
        return replace(self, responses=responses, times=self.times and bool(time), boundary=boundary)

    def among(self, terms: Sequence[Term]) -> Self:
        """Beside a `SpeedTrend`, whose mean is the effect on times, only that on difficulty remains."""
        if not (self.times and any(isinstance(t, SpeedTrend) and t.average is not False for t in terms)):
            return self
        if self.by_item or not self.responses:
            raise ValueError(
                "PositionEffect and SpeedTrend both give the average change of time with position. "
                "Use SpeedTrend(average=False), or PositionEffect(times=False)."
            )
        return replace(self, times=False)

    def settled(self, read: Callable[[str], NDArray]) -> Self:
        term = super().settled(read)
        if self.span is None and not term.is_shuffled(read):
            raise DataError(
                "PositionEffect needs items that were given at several positions, and here "
                + ("no column gives the positions" if term.order else "each has one")
                + ". Under one order, an effect of position cannot be told from the items' own parameters."
            )
        return term

    @property
    def changes(self) -> tuple[str, ...]:  # type: ignore[override]
        """Those of difficulty and time intensity that were chosen."""
        return (*self._moved, *filter(None, [self.boundary]))

    @property
    def _moved(self) -> tuple[str, ...]:
        return ("difficulty",) * self.responses + ("time_intensity",) * self.times

    @property
    def linked(self) -> tuple[Parameter, ...]:  # type: ignore[override]
        """The effects, if each item has its own."""
        return tuple(_EFFECTS[name] for name in self._moved if self.by_item)

    @property
    def common(self) -> tuple[Parameter, ...]:  # type: ignore[override]
        """The effects, if all items share them."""
        return tuple(_EFFECTS[name] for name in self._moved if not self.by_item)

    def equations(self) -> list[str]:
        rises = (f"{name} rises by {_EFFECTS[name].name} progress" for name in self._moved)
        return ["; ".join(rises), self.progress_in_words]

    def changed(self, items: Items, cell: Cell, xp: Namespace) -> Items:
        rises = {name: items[_EFFECTS[name].name] * cell["progress"] for name in self._moved}
        if self.boundary:
            rises[self.boundary] = rises["difficulty"][:, None]
        return {name: items[name] + rise for name, rise in rises.items()}
