"""Priors that users can choose: for guessing, and for the covariances of the second level."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from irtempo.model.arrays import Array, Items
from irtempo.model.part import Part, frozen, require_positive


@dataclass(frozen=True)
class Beta(Part):
    """Independent Beta(alpha, beta) priors on the guessing parameters.

    Parameters
    ----------
    alpha, beta
        Like so many right and wrong guesses: the prior's mean is alpha / (alpha + beta).
    """

    alpha: float
    beta: float

    variable: ClassVar[str] = "beta_guessing"
    sd: ClassVar[float] = 1.0
    """How far logit guessing moves when the unconstrained form of `variable` moves by one."""

    def __post_init__(self) -> None:
        require_positive(alpha=self.alpha, beta=self.beta)

    def __str__(self) -> str:
        return f"guessing ~ Beta({self.alpha:g}, {self.beta:g})"

    @property
    def centre(self) -> float:
        """A typical value."""
        return self.alpha / (self.alpha + self.beta)

    def declare(self) -> Array:
        """Add the prior to the enclosing PyMC model and return the guessing parameters."""
        import pymc as pm

        return pm.Beta(self.variable, self.alpha, self.beta, dims="item")

    def log_density(self, logit: NDArray, draw: Items) -> NDArray:
        """The log density of logit guessing, up to a constant."""
        return self.alpha * logit - (self.alpha + self.beta) * np.logaddexp(0, logit)

    def draw(self, rng: np.random.Generator, size: int) -> NDArray:
        """Guessing parameters for a simulated test."""
        return rng.beta(self.alpha, self.beta, size)


@dataclass(frozen=True, kw_only=True)
class Pooled(Part):
    """Guessing that is alike across items, at a level that the data decide.

    logit(guessing) ~ Normal(m, sd^2) and m ~ Normal(mean, mean_sd^2). On open-answer tests m sinks, and
    the items get almost no guessing.

    Parameters
    ----------
    mean, mean_sd
        The prior of the level m, in logits. A mean of -1.7 is a guessing of .15.
    sd
        How much the items' logits differ from that level.
    """

    mean: float = -1.7
    mean_sd: float = 1.5
    sd: float = 0.5

    variable: ClassVar[str] = "guessing_offset"

    def __post_init__(self) -> None:
        require_positive(mean_sd=self.mean_sd, sd=self.sd)

    def __str__(self) -> str:
        return f"logit guessing ~ Normal(m, {self.sd:g}^2),  m ~ Normal({self.mean:g}, {self.mean_sd:g}^2)"

    @property
    def centre(self) -> float:
        """A typical value."""
        return float(1 / (1 + np.exp(-self.mean)))

    def declare(self) -> Array:
        """Add the prior to the enclosing PyMC model and return the guessing parameters."""
        import pymc as pm

        from irtempo.graph.transforms import RootOdds

        level = pm.Normal("mean_logit_guessing", self.mean, self.mean_sd, default_transform=RootOdds())
        return pm.math.sigmoid(level + self.sd * pm.Normal(self.variable, dims="item"))

    def log_density(self, logit: NDArray, draw: Items) -> NDArray:
        """The log density of logit guessing at the level in a posterior draw, up to a constant."""
        return -(((logit - draw["mean_logit_guessing"]) / self.sd) ** 2) / 2

    def draw(self, rng: np.random.Generator, size: int) -> NDArray:
        """Guessing parameters for a simulated test, around the prior's centre."""
        return 1 / (1 + np.exp(-rng.normal(self.mean, self.sd, size)))


@dataclass(frozen=True)
class LKJ(Part):
    """Correlations ~ LKJ(eta), SDs ~ HalfNormal(sd_scale) and means ~ Normal(centre, mean_sd^2).

    With two variables, eta = 1 makes their correlation uniform. Larger values favour weaker correlations.

    Parameters
    ----------
    eta
        The shape of the LKJ distribution.
    sd_scale
        The scale of the half-normal prior on each SD.
    mean_sd
        The prior SD of each mean that is estimated.
    """

    eta: float = 2.0
    sd_scale: float = 1.0
    mean_sd: float = 1.5

    def __post_init__(self) -> None:
        require_positive(eta=self.eta, sd_scale=self.sd_scale, mean_sd=self.mean_sd)


@dataclass(frozen=True, kw_only=True)
class InverseWishart(Part):
    """Covariance ~ InverseWishart(scale, df), as in SciPy, and means ~ Normal(centre, covariance / kappa).

    Parameters
    ----------
    scale
        A matrix, or a number that multiplies the identity. By default 0.1 for items, and diag(1, 0.1) for
        ability and speed.
    df
        Degrees of freedom. By default one more than the number of item parameters, and 2 for persons.
    kappa
        How many observations the prior on the means is worth.
    """

    scale: float | tuple[tuple[float, ...], ...] | None = None
    df: float | None = None
    kappa: float = 0.01

    def __post_init__(self) -> None:
        self._set(scale=frozen(self.scale))
        require_positive(kappa=self.kappa)
        if self.scale is not None:
            matrix = np.atleast_2d(self.scale)
            square = matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1]
            if not (square and np.allclose(matrix, matrix.T) and np.linalg.eigvalsh(matrix).min() > 0):
                raise ValueError("scale must be a positive number or a symmetric positive-definite matrix.")

    def settled(self, default_scale: NDArray, default_df: float) -> tuple[NDArray, float]:
        """The scale matrix and the degrees of freedom, with the defaults of the level that uses them."""
        size = len(default_scale)
        scale = np.asarray(default_scale if self.scale is None else self.scale, dtype=float)
        df = default_df if self.df is None else self.df
        if scale.ndim and len(scale) != size:
            raise ValueError(f"The inverse-Wishart scale must be {size} x {size} here, not {scale.shape}.")
        if not size - 1 < df < np.inf:
            raise ValueError(f"With {size} variables the inverse-Wishart needs df > {size - 1}, got {df}.")
        return (scale if scale.ndim else scale * np.eye(size)), df
