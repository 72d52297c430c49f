"""What response models and time models have in common: item parameters, priors and starting values."""

import math
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import ClassVar, Literal

import numpy as np

from irtempo.data import ResponseData
from irtempo.model.arrays import Array, Items, Namespace
from irtempo.model.classical import Classical
from irtempo.model.part import Part


@dataclass(frozen=True)
class Parameter:
    """An item parameter that enters the item domain, where it is normal and correlated with the others.

    Parameters
    ----------
    name
        Its one name in posteriors, tables and files.
    scale
        The scale on which it is normal. The other settings refer to that scale.
    typical
        Its mean and SD in simulated tests.
    centre
        The prior mean of its mean.
    log_seconds
        Whether it is a log time. The mean log time of the data is then added to `centre`, so that results
        do not depend on the unit.
    """

    name: str
    scale: Literal["identity", "log", "logit"] = "identity"
    typical: tuple[float, float] = (0.0, 1.0)
    centre: float = 0.0
    log_seconds: bool = False


class Plugin(Part, ABC):
    """A first-level model, with parameters for each item."""

    location: ClassVar[str]
    """The item parameter that, once known, identifies the mean of the person parameter."""

    scale: ClassVar[str | None] = None
    """The item parameter that, once known, identifies an SD that is otherwise fixed at 1."""

    shared: ClassVar[tuple[str, ...]] = ()
    """Item parameters with one value for all items, which anchors therefore fix for new items too."""

    @property
    @abstractmethod
    def linked(self) -> tuple[Parameter, ...]:
        """The parameters that enter the item domain."""

    @property
    def names(self) -> tuple[str, ...]:
        """All item parameters that the formulas read."""
        return tuple(parameter.name for parameter in self.linked) + self.shared

    @abstractmethod
    def equations(self) -> list[str]:
        """The model's formula, followed by the priors that `declare` adds."""

    @abstractmethod
    def start(self, classical: Classical) -> dict[str, Array]:
        """Starting values of the linked parameters, and of any PyMC variables that `declare` adds."""

    def declare(self, linked: Items, classical: Classical) -> dict[str, Array]:
        """Add priors of its own to the enclosing PyMC model, and return the item parameters they give."""
        return {}

    def declare_shared(self, name: str, classical: Classical) -> Array:
        """Add the prior of one of the `shared` parameters to the enclosing PyMC model, and return it."""
        raise NotImplementedError

    def implied(self, items: Items) -> dict[str, Array]:
        """Linked parameters that follow from those of the others that are given."""
        return {}

    def typical(self, linked: Items, rng: np.random.Generator) -> dict[str, Array]:
        """Plausible values of the parameters that are not linked, for simulation.

        `linked` also holds each item's `label` and, if the user chose them, its number of `categories`.
        """
        return {}

    def sharpness(self, items: Items, xp: Namespace) -> Array:
        """Up to a factor, the root of each item's information. A poor guess only slows NUTS."""
        return math.prod((items[p.name] for p in self.linked if p.scale == "log"), start=1.0)

    def check(self, data: ResponseData) -> None:
        """Raise `DataError` if the model cannot describe these data."""
        return None

    def check_anchors(self, data: ResponseData, known: Items) -> None:
        """Raise `DataError` if these parameters, NaN where unknown, cannot be held fixed for these data."""
        return None


def entry_dims(name: str, width: int) -> tuple[str, str]:
    """Give the enclosing PyMC model the entries, numbered from 1, of a parameter that is a vector."""
    import pymc as pm

    pm.modelcontext(None).add_coord(f"{name}_entry", range(1, width + 1))
    return "item", f"{name}_entry"


def import_plugins(package: str, path: Iterable[str]) -> None:
    """Import every module of a package, so that adding a file is enough to add a plug-in."""
    for module in pkgutil.iter_modules(path):
        import_module(f"{package}.{module.name}")
