"""The graded response model (Samejima, 1969)."""

from dataclasses import dataclass

from irtempo.model.arrays import NUMPY, Array, Items, Namespace
from irtempo.model.classical import Classical
from irtempo.model.responses.dichotomous import Link, curve_of
from irtempo.model.responses.polytomous import OUT_OF_REACH, Polytomous


@dataclass(frozen=True, kw_only=True)
class Graded(Polytomous):
    """P(category k or higher) = F(discrimination (ability - threshold_k)), with increasing thresholds.

    Parameters
    ----------
    link
        "logit" makes F the logistic curve, without a scaling constant, and "probit" the normal ogive.
    parameters
        1 for a discrimination that all items share, 2 for one of their own.

    Examples
    --------
    >>> item = {"discrimination": 2.0, "threshold": [-1.0, 1.0]}
    >>> Graded().probabilities(item, ability=0.0).round(2)
    array([0.12, 0.76, 0.12])
    """

    link: Link = "logit"

    boundary = "threshold"

    def __post_init__(self) -> None:
        super().__post_init__()
        curve_of(self.link)

    @property
    def typical_slope(self) -> float:
        return 0.9 * curve_of(self.link).ogive_scale

    def equations(self) -> list[str]:
        formula = f"{curve_of(self.link).curve}(discrimination (ability - threshold_k))"
        return [f"P(category k or higher) = {formula}", *self.priors_in_words("LogNormal(0, 1)")]

    def probabilities(self, items: Items, ability: Array, xp: Namespace = NUMPY) -> Array:
        inner = self.intercepts(items, ability, xp)
        end = xp.full_like(inner[:1], OUT_OF_REACH)
        distance = items["discrimination"] * ability - xp.concatenate([-end, inner, end])
        reached, missed = curve_of(self.link).tails(distance, xp)
        # This is reached[:-1] - reached[1:], in a form that keeps its precision when both are near 1.
        return xp.maximum(reached[:-1] * missed[1:] - missed[:-1] * reached[1:], 0.0)

    def start(self, classical: Classical) -> dict[str, Array]:
        return self.start_from(*(curve_of(self.link).ogive_scale * x for x in self.ogive_start(classical)))

    def declare_gaps(self, dims: tuple[str, str]) -> Array:
        import pymc as pm

        return pm.LogNormal("gap", 0, 1, dims=dims)
