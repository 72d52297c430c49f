"""The items' prior as the changes of variable see it: graphs of the unconstrained variables."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pymc as pm
from numpy.typing import NDArray

from irtempo._compiled.tape.graphs import evaluate
from irtempo.model import Array, Items
from irtempo.model.variables import DRIFT_COVARIANCE, DRIFT_MEAN, LOCATION, SHIFT


class ItemPriors(NamedTuple):
    """Each item's mean and covariance, in the item domain's coordinates. Items run along the first axis."""

    mean: NDArray
    covariance: NDArray


@dataclass(frozen=True)
class Domain:
    """Where a PyMC model, edited or not, has the items' prior.

    Attributes
    ----------
    location, covariance
        The item domain's mean, with a row for each item or one for all, and its covariance.
    own_mean, own_covariance
        The same, unless the items drift from a bank. Each then has a covariance of its own.
    """

    model: pm.Model
    location: Array
    covariance: Array
    own_mean: Array
    own_covariance: Array

    @classmethod
    def of(cls, model: pm.Model) -> Self | None:
        """None if an edit has taken it away."""
        named = model.named_vars
        if not {"item_mean", "item_covariance"} <= named.keys():
            return None
        location, covariance = named["item_mean"][None], named["item_covariance"]
        if SHIFT in named and (named[SHIFT] not in model.data_vars or evaluate([named[SHIFT]])[0].any()):
            location = location + named[SHIFT]
        location = named.get(LOCATION, location)
        own = named.get(DRIFT_MEAN, location), named.get(DRIFT_COVARIANCE, covariance)
        return cls(model, location, covariance, *own)

    def at(self, values: Items) -> ItemPriors:
        """The items' priors, given the kept values of a point."""
        given = {self.model[name]: v for name, v in values.items() if name in self.model.named_vars}
        mean, covariance = evaluate([self.own_mean, self.own_covariance], given)
        shape = len(self.model.coords["item"]), mean.shape[1]
        return ItemPriors(np.broadcast_to(mean, shape), np.broadcast_to(covariance, (*shape, shape[1])))
