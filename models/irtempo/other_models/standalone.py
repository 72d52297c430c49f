"""Models outside the framework, which declare their whole PyMC model themselves.

They share no interface with the plug-ins. `calibrate` and `Fit` ask of them, as of `Model`, only `given`,
`sides` and `title`, and NUTS asks for `declare`.
"""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from irtempo.data import ResponseData
from irtempo.errors import DataError, listed
from irtempo.model.display import Displayed
from irtempo.model.part import Part
from irtempo.model.problem import Anchors, Problem, require_data

if TYPE_CHECKING:
    import pymc as pm

MOST_PERSONS, MOST_CELLS = 5_000, 1_000_000
"""Every person's parameters are sampled and kept, which bounds the data."""

RAW = "_raw"
"""Ends the names of PyMC variables that only serve to build others, and that a fit does not report."""

_OF_THE_FRAMEWORK = {
    "response",
    "time",
    "terms",
    "plugins",
    "population",
    "dimensions",
    "traits",
    "item_names",
}


class OutsideFramework(DataError, AttributeError):
    """Something that rests on the framework's parts was asked of a model that has none."""


class Standalone(Displayed, Part, ABC):
    """A whole model, to be passed to `calibrate` in place of a `Model`. Print it to see its equations."""

    @property
    @abstractmethod
    def sides(self) -> dict[str, tuple[str, ...]]:
        """What is modelled, of "response" and "time", each with the names of its item parameters."""

    @abstractmethod
    def equations(self) -> dict[str, list[str]]:
        """The formulas and priors, under headings."""

    @abstractmethod
    def declare(self, problem: Problem) -> None:
        """Add the priors and the likelihood to the enclosing PyMC model, which has `person` and `item`."""

    @property
    def title(self) -> str:
        """The model's name in tables and messages."""
        return type(self).__name__

    def check(self, data: ResponseData) -> None:
        """Raise `DataError` if the model cannot describe these data."""
        for side, cells in {"response": data.answers.item, "time": data.times.item}.items():
            if side in self.sides and not cells.size:
                raise DataError(f"The {self.title} model needs {side}s, and the data hold none.")
        if "response" in self.sides and (graded := data.categories > 2).any():
            raise DataError(
                f"The {self.title} model is for right-or-wrong items, but items {listed(data.items[graded])} "
                "have more than two categories."
            )
        if any(self.sides.values()) and len(data.items) < 2:
            raise DataError(f"The {self.title} model needs at least two items.")
        if len(data.persons) > MOST_PERSONS or len(data.item) > MOST_CELLS:
            raise DataError(
                f"The {self.title} model takes at most {MOST_PERSONS:,} persons and {MOST_CELLS:,} cells, "
                f"not {len(data.persons):,} and {len(data.item):,}. Fit a part of them, with data.subset()."
            )

    def known(self, data: ResponseData, anchors: Anchors) -> dict[str, NDArray]:
        """The item parameters that the anchors fix, with NaN for those to estimate."""
        raise DataError(f"The {self.title} model takes no anchors: a bank's parameters mean nothing in it.")

    def given(self, data: ResponseData, anchors: Anchors | None = None) -> Problem:
        """Join the model with data."""
        require_data(data)
        self.check(data)
        return Problem(cast(Any, self), data, {} if anchors is None else self.known(data, anchors))

    def to_pymc(self, data: ResponseData, *, anchors: Anchors | None = None) -> "pm.Model":
        """The model in PyMC as NUTS runs it, to read, extend and sample."""
        return self.declared(self.given(data, anchors))

    def declared(self, problem: Problem) -> "pm.Model":
        """The same, for a problem that `given` made."""
        import pymc as pm

        with pm.Model(coords={dim: list(labels) for dim, labels in problem.coords.items()}) as model:
            self.declare(problem)
        return model

    def refusal(self, what: str) -> OutsideFramework:
        """The error for a use that needs the framework."""
        return OutsideFramework(
            f"The {self.title} model lies outside the framework, so it has no {what}. Its fit has items, "
            "persons, correlations, hyperparameters and a report; for the rest, fit an irt.Model."
        )

    def __getattr__(self, name: str) -> Any:
        if name in _OF_THE_FRAMEWORK:
            raise self.refusal("response, time and population parts, on which this rests")
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")


def checked_values(typical: dict[str, float], chosen: dict[str, float]) -> dict[str, float]:
    """A simulation's population: the typical values, but for those chosen."""
    if unknown := chosen.keys() - typical.keys():
        raise ValueError(f"This model has no {listed(sorted(unknown))}; it has {listed(typical, 12)}.")
    for name, value in chosen.items():
        if not np.isfinite(value):
            raise ValueError(f"{name} must be finite, got {value}.")
        if name.endswith("_sd") and value <= 0:
            raise ValueError(f"{name} must be positive, got {value}.")
        if name.endswith("_correlation") and abs(value) > 1:
            raise ValueError(f"{name} must lie in [-1, 1], got {value}.")
    return typical | chosen
