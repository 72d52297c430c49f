"""The prior that takes the place of pooling difficulties, for the records of an adaptive test.

Such a test gives everybody about the same proportion correct. A pooled prior favours alike items, so it
would explain those records by items that barely discriminate. The prior here is about flat in an item's
proportion correct, which the data settle whatever its discrimination and guessing may be.
"""

from irtempo.model.arrays import NUMPY, Array, Items, Namespace

FEWEST_ANSWERS = 200
"""An item with fewer is always pooled, as its data do not settle that proportion."""

ROUNDING = 0.03
"""Where guessing exceeds the proportion correct, the density falls off over about this distance."""

REACH = 4.0
"""Beyond this difficulty it falls off fast. Otherwise an item could go flat, with a difficulty far away."""


def log_unpooled(
    items: Items, proportion_correct: Array, intercept_sd: float, xp: Namespace = NUMPY
) -> Array:
    """Each item's log density of the intercept, discrimination x difficulty, up to a constant.

    It is a vague density, times the rate at which the proportion correct changes with the intercept.
    That rate is about proportional to the share of takers who know the answer.
    """
    intercept = items["discrimination"] * items["difficulty"]
    knowing = (proportion_correct - items["guessing"]) / (1 - items["guessing"])
    vague = -((intercept / intercept_sd) ** 2) / 2 - (items["difficulty"] / REACH) ** 4
    return vague + xp.log(knowing + xp.sqrt(knowing**2 + ROUNDING**2))
