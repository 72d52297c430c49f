"""The generalized partial credit model (Muraki, 1992)."""

import numpy as np

from irtempo.model.arrays import NUMPY, Array, Items, Namespace
from irtempo.model.classical import Classical
from irtempo.model.responses.polytomous import Polytomous


class PartialCredit(Polytomous):
    """P(category k) / P(category k - 1) = exp(discrimination (ability - step_k)). Steps need not increase.

    Parameters
    ----------
    parameters
        2 gives each item its own discrimination. 1 gives them a common one, which is Masters' (1982) model.

    Examples
    --------
    >>> item = {"discrimination": 2.0, "step": np.array([-1.0, 1.0])}
    >>> PartialCredit().probabilities(item, ability=0.0).round(2)
    array([0.11, 0.79, 0.11])
    """

    boundary = "step"
    typical_slope = 1.0

    def equations(self) -> list[str]:
        return [
            "P(category k) / P(category k - 1) = exp(discrimination (ability - step_k))",
            *self.priors_in_words("Normal(0.5, 2^2)"),
        ]

    def probabilities(self, items: Items, ability: Array, xp: Namespace = NUMPY) -> Array:
        steps = self.intercepts(items, ability, xp)
        climbed = xp.cumsum(xp.concatenate([xp.zeros_like(steps[:1]), steps]), axis=0)
        category = xp.arange(climbed.shape[0])[(slice(None), *[None] * (climbed.ndim - 1))]
        return xp.softmax(category * items["discrimination"] * ability - climbed, axis=0)

    def start(self, classical: Classical) -> dict[str, Array]:
        slope = 1.7 * self.ogive_start(classical)[0] / np.sqrt(classical.data.categories - 1)
        return self.start_from(slope, -np.diff(np.log(self.category_counts(classical))))

    def declare_gaps(self, dims: tuple[str, str]) -> Array:
        import pymc as pm

        return pm.Normal("gap", 0.5, 2, dims=dims)
