"""Right-or-wrong items with one, two or three parameters."""

from abc import abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.advice import use
from irtempo.data import ResponseData
from irtempo.errors import DataError, listed
from irtempo.model.arrays import NUMPY, Array, Items, Namespace
from irtempo.model.classical import Classical
from irtempo.model.plugin import Parameter
from irtempo.model.priors import Beta, Pooled
from irtempo.model.responses.base import ResponseModel

DIFFICULTY = Parameter("difficulty", typical=(-0.1, 0.8))
GUESSING = Parameter("guessing", "logit", typical=(-1.4, 0.3), centre=-1.7)


@dataclass(frozen=True, kw_only=True)
class Dichotomous(ResponseModel):
    """P(right) = guessing + (1 - guessing) F(discrimination (ability - difficulty)).

    Parameters
    ----------
    parameters
        1 for a discrimination that all items share, 2 for one of their own, 3 to estimate guessing too.
    guessing
        0 or another fixed probability; a prior, `Pooled()` or `Beta(5, 20)`; or "correlated", which puts its
        logit in the item domain. By default it is pooled with three parameters, and 0 with fewer.
    """

    parameters: Literal[1, 2, 3] | None = None
    guessing: float | Beta | Pooled | Literal["correlated"] | None = None

    curve: ClassVar[str]
    ogive_scale: ClassVar[float]
    """The discrimination that is about as steep as a normal ogive with discrimination 1."""

    def __post_init__(self) -> None:
        if self.parameters not in (None, 1, 2, 3):
            raise ValueError(f"parameters must be 1, 2 or 3, got {self.parameters!r}.")
        if self.guessing is None:
            self._set(guessing=Pooled() if self.parameters in (None, 3) else 0.0)
        if isinstance(self.guessing, Real) and 0 <= float(self.guessing) < 1:
            self._set(guessing=float(self.guessing))
        elif not (isinstance(self.guessing, Beta | Pooled) or self.guessing == "correlated"):
            raise ValueError(
                "guessing must be a probability below 1, irt.Pooled(), irt.Beta(5, 20) or 'correlated', "
                f"got {self.guessing!r}."
            )
        elif self.parameters in (1, 2):
            raise ValueError(f"With parameters={self.parameters}, guessing can only be a fixed number.")
        self._set(parameters=self.parameters or (2 if self.guessing == 0 else 3))

    @abstractmethod
    def tails(self, x: Array, xp: Namespace) -> tuple[Array, Array]:
        """F(x) and 1 - F(x)."""

    @abstractmethod
    def density(self, x: NDArray) -> NDArray:
        """The derivative of F."""

    @property
    def linked(self) -> tuple[Parameter, ...]:
        slope = Parameter("discrimination", "log", typical=(np.log(self.ogive_scale) - 0.2, 0.25))
        return (
            (slope,) * (self.parameters != 1) + (DIFFICULTY,) + (GUESSING,) * (self.guessing == "correlated")
        )

    @property
    def names(self) -> tuple[str, ...]:
        return ("discrimination", "difficulty", "guessing")

    @property
    def guessing_prior(self) -> Beta | Pooled | None:
        return self.guessing if isinstance(self.guessing, Beta | Pooled) else None

    def equations(self) -> list[str]:
        lines = [f"P(right) = guessing + (1 - guessing) {self.curve}(discrimination (ability - difficulty))"]
        if self.parameters == 1:
            lines.append("discrimination is common to all items and ~ LogNormal(0, 1)")
        if isinstance(self.guessing, float):
            lines.append(f"guessing = {self.guessing:g}")
        elif self.guessing != "correlated":
            lines.append(str(self.guessing))
        return lines

    def check(self, data: ResponseData) -> None:
        if (graded := data.categories > 2).any():
            raise DataError(
                f"{type(self).__name__} is for right-or-wrong items, but items {listed(data.items[graded])} "
                f"have more than two categories, first for {data.name_cell(np.argmax(data.response > 1))}. "
                "Mend any typing error, choose the Graded or PartialCredit response model (or MixedFormat, "
                "which keeps guessing for the other items) or, if the extra codes stand for no answer, "
                "declare them with "
                + use(missing_response=...)
                + ". If they are the options that people chose, score them with "
                + use(key=...)
                + "."
            )

    def probabilities(self, items: Items, ability: Array, xp: Namespace = NUMPY) -> Array:
        knows, does_not = self.tails(items["discrimination"] * (ability - items["difficulty"]), xp)
        guessing = items["guessing"]
        return xp.stack([(1 - guessing) * does_not, knows + guessing * does_not])

    def slopes(self, items: Items, ability: Array) -> NDArray:
        steepness = (1 - items["guessing"]) * items["discrimination"]
        slope = steepness * self.density(items["discrimination"] * (ability - items["difficulty"]))
        return np.stack([-slope, slope])

    def start(self, classical: Classical) -> dict[str, Array]:
        guessing = (
            self.guessing if isinstance(self.guessing, float) else getattr(self.guessing, "centre", 0.15)
        )
        knows = np.clip((classical.proportion - guessing) / (1 - guessing), 0.05, 0.98)
        loading = classical.biserial
        return {
            "discrimination": self.ogive_scale * loading / np.sqrt(1 - loading**2),
            "difficulty": np.clip(-special.ndtri(knows) / loading, -4, 4),
            "guessing": np.full_like(knows, guessing),
        }

    def declare(self, linked: Items, classical: Classical) -> dict[str, Array]:
        import pymc as pm

        own = {}
        if self.parameters == 1:
            own["discrimination"] = pm.LogNormal("common_discrimination", 0, 1)
        if isinstance(self.guessing, Beta | Pooled):
            own["guessing"] = self.guessing.declare()
        elif self.guessing != "correlated":
            own["guessing"] = pm.Data("fixed_guessing", self.guessing)
        return own

    def typical(self, linked: Items, rng: np.random.Generator) -> dict[str, Array]:
        own: dict[str, Array] = {"discrimination": 0.8 * self.ogive_scale} if self.parameters == 1 else {}
        if isinstance(self.guessing, Beta | Pooled):
            own["guessing"] = self.guessing.draw(rng, len(linked["difficulty"]))
        elif self.guessing != "correlated":
            own["guessing"] = self.guessing
        return own


class NormalOgive(Dichotomous):
    """The normal-ogive model, with three parameters unless you say otherwise.

    P(right) = guessing + (1 - guessing) Phi(discrimination (ability - difficulty)).

    Examples
    --------
    >>> NormalOgive(guessing=0).parameters
    2
    """

    curve = "Phi"
    ogive_scale = 1.0

    def tails(self, x: Array, xp: Namespace) -> tuple[Array, Array]:
        return xp.normal_tails(x)

    def density(self, x: NDArray) -> NDArray:
        return np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi)


class Logistic(Dichotomous):
    """The logistic model, without a scaling constant (D = 1)."""

    curve = "expit"
    ogive_scale = 1.702

    def tails(self, x: Array, xp: Namespace) -> tuple[Array, Array]:
        return xp.expit(x), xp.expit(-x)

    def density(self, x: NDArray) -> NDArray:
        return special.expit(x) * special.expit(-x)


type Link = Literal["logit", "probit"]


def curve_of(link: Link) -> Dichotomous:
    """The model whose curve another model's `link` setting names."""
    if link not in ("logit", "probit"):
        raise ValueError(f"link must be 'logit' or 'probit', got {link!r}.")
    return Logistic() if link == "logit" else NormalOgive()
