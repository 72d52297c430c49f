"""The interface of response models."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from irtempo.data import ResponseData
from irtempo.model.arrays import NUMPY, Array, Items, Namespace
from irtempo.model.plugin import Plugin
from irtempo.model.priors import Beta, Pooled

TINY = 1e-300
"""Added to probabilities before taking logs or dividing, so that far tails stay finite."""


class ResponseModel(Plugin):
    """A model of the response given ability.

    A subclass gives the probability of each category. Simulation, information, scoring and the fast path of
    NUTS all follow from that. Everywhere, `items` and `ability` broadcast against each other: pass one
    entry for each cell, or `against_grid(items)` with a vector of abilities.
    """

    location: ClassVar[str] = "difficulty"
    scale: ClassVar[str | None] = "discrimination"

    @property
    def dimensions(self) -> tuple[str, ...]:
        """The names of the abilities if there are several. `ability` then has a last axis for them."""
        return ()

    def most_categories(self, data: ResponseData, known: Items) -> int:
        """The length of the first axis of `probabilities`, in a fit to these data with these anchors."""
        return int(data.categories.max())

    @property
    def guessing_prior(self) -> Beta | Pooled | None:
        """The prior of `guessing`, if that is estimated outside the item domain. NUTS then allows for it."""
        return None

    @property
    def right_or_wrong(self) -> "ResponseModel":
        """The model that its items with two categories follow, in parameters that are no vectors."""
        return self

    @abstractmethod
    def probabilities(self, items: Items, ability: Array, xp: Namespace = NUMPY) -> Array:
        """The probability of each category, along a new first axis.

        Small probabilities must be accurate, so do not compute one as 1 minus the others. A category that
        an item lacks has probability 0.
        """

    def log_probabilities(self, items: Items, ability: Array, xp: Namespace = NUMPY) -> Array:
        """The logs of `probabilities`, which are always finite."""
        return xp.log(self.probabilities(items, ability, xp) + TINY)

    def slopes(self, items: Items, ability: Array) -> NDArray:
        """The derivative of `probabilities` with respect to ability."""
        step = 1e-5
        above, below = (self.probabilities(items, np.add(ability, shift)) for shift in (step, -step))
        return (above - below) / (2 * step)

    def information(self, items: Items, ability: Array) -> NDArray:
        """Fisher information about ability."""
        return (self.slopes(items, ability) ** 2 / (self.probabilities(items, ability) + TINY)).sum(axis=0)

    def expected_score(self, items: Items, ability: Array) -> NDArray:
        """The mean category: for a dichotomous item, the probability of a right answer."""
        probabilities = self.probabilities(items, ability)
        return np.tensordot(np.arange(len(probabilities)), probabilities, axes=1)

    def respond(self, items: Items, ability: Array, uniform: NDArray) -> NDArray:
        """The categories that uniform random numbers give."""
        return (uniform > np.cumsum(self.probabilities(items, ability)[:-1], axis=0)).sum(axis=0)
