"""The second level for items: their parameters are jointly normal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from irtempo.data import ResponseData
from irtempo.model.arrays import Array
from irtempo.model.coordinates import Coordinates
from irtempo.model.item_design import ItemDesign
from irtempo.model.part import Part, frozen, require_positive
from irtempo.model.plugin import Parameter
from irtempo.model.priors import LKJ, InverseWishart
from irtempo.model.selection import selection_covariates


@dataclass(frozen=True, kw_only=True)
class ItemDomain(Part):
    """The multivariate normal distribution from which items come, and the prior on it.

    Parameters
    ----------
    prior
        The prior on the means and the covariance.
    coordinates
        "log" makes (ln a, b, ln alpha, beta) normal. "paper" makes (a, a b, alpha, beta) normal, restricted
        to positive a and alpha, as in van der Linden's sampler. These are different models.
    centre
        The prior mean of the item means, in those coordinates. The entry for time intensity is relative to
        the mean log time. By default discriminations are centred on 1, and the rest on 0.
    reference_time
        A time in seconds to use in place of the geometric mean of the observed times, for a prior that does
        not look at the data.
    discrimination_width
        Under `LKJ`, the share of `mean_sd` and `sd_scale` that log discrimination gets. Few answers cannot
        tell a steep item from a vertical one, so at full width a class's discriminations reach the thousands.
    covariates
        Item columns on which every parameter in the item domain is regressed. `item_coefficient` is per
        unit of a numeric column, and compares each level of any other with its first. The effect of one SD
        or of one level is Normal(0, 1), times `discrimination_width` for log discrimination.
    family
        An item column that names each item's family, such as the template of which it is a clone. A
        family's items share a `family_effect`, which is normal with `family_sd` and `family_correlation`.
    adaptive
        Whether to add covariates that describe how an adaptive test chose its items, for records whose bank
        is lost. The data need a column `position`.

    Notes
    -----
    Covariates are centred, so `item_mean` is still the mean item. `item_sd` and `item_correlation` describe
    what covariates and families leave unexplained.
    """

    prior: LKJ | InverseWishart = LKJ()
    coordinates: Literal["log", "paper"] = "log"
    centre: tuple[float, ...] | None = None
    reference_time: float | None = None
    discrimination_width: float = 0.4
    covariates: Sequence[str] = ()
    family: str | None = None
    adaptive: bool = False

    def __post_init__(self) -> None:
        self._set(centre=frozen(self.centre))
        require_positive(discrimination_width=self.discrimination_width)
        if self.coordinates not in ("log", "paper"):
            raise ValueError(f"coordinates must be 'log' or 'paper', got {self.coordinates!r}.")
        names = (self.covariates,) if isinstance(self.covariates, str) else self.covariates
        if not (isinstance(names, Sequence) and all(isinstance(name, str) for name in names)):
            raise TypeError(
                "covariates must be the names of columns. Attach a table with data.with_item_covariates()."
            )
        self._set(covariates=tuple(dict.fromkeys(names)))
        if not isinstance(self.family, str | None):
            raise TypeError(f"family must be the name of one column, got {type(self.family).__name__}.")
        if self.family in self.covariates:
            raise ValueError(f"{self.family!r} can be a covariate or the family, but not both.")
        if not isinstance(self.adaptive, bool):
            raise TypeError(f"adaptive must be True or False, got {self.adaptive!r}.")
        if not isinstance(self.prior, LKJ | InverseWishart):
            raise TypeError(f"prior must be irt.LKJ() or irt.InverseWishart(), got {self.prior!r}.")
        if self.reference_time is not None and not 0 < self.reference_time < np.inf:
            raise ValueError(f"reference_time must be positive, got {self.reference_time}.")

    def check(self, coordinates: Coordinates) -> None:
        """Refuse settings whose size does not suit the item parameters."""
        if self.centre is not None and len(self.centre) != len(coordinates.labels):
            raise ValueError(f"centre needs one value for each of {', '.join(coordinates.labels)}.")
        if isinstance(self.prior, InverseWishart):
            self.wishart(len(coordinates.labels))

    def design(self, data: ResponseData) -> ItemDesign | None:
        """The items' covariates and families, if the domain has any."""
        if not (self.covariates or self.family or self.adaptive):
            return None
        table = data.item_table(self.covariates)
        table = table.assign(**selection_covariates(data)) if self.adaptive else table
        return ItemDesign(table, data.item_table(self.family)[self.family] if self.family else None)

    @property
    def between_families(self) -> LKJ:
        """The prior on the families' SDs and correlations, which an inverse-Wishart does not cover."""
        return self.prior if isinstance(self.prior, LKJ) else LKJ()

    @property
    def explanatory(self) -> tuple[str, ...]:
        """What the items are regressed on, in words."""
        return (*self.covariates, *["the adaptive design"] * self.adaptive)

    def prior_mean(self, parameters: tuple[Parameter, ...], mean_log_time: float) -> NDArray:
        """The centre of the prior on the item means."""
        paper = self.coordinates == "paper"
        usual = [np.exp(p.centre) if paper and p.scale == "log" else p.centre for p in parameters]
        shift = mean_log_time if self.reference_time is None else np.log(self.reference_time)
        return np.add(self.centre or usual, [shift * p.log_seconds for p in parameters])

    def widths(self, coordinates: Coordinates) -> NDArray:
        """For each coordinate, the factor on an LKJ prior's `mean_sd` and `sd_scale`."""
        return np.where(np.equal(coordinates.labels, "log_discrimination"), self.discrimination_width, 1.0)

    def wishart(self, size: int) -> tuple[NDArray, float]:
        """The scale matrix and degrees of freedom of an inverse-Wishart prior."""
        assert isinstance(self.prior, InverseWishart)
        return self.prior.settled(0.1 * np.eye(size), size + 1)

    def equations(self, coordinates: Coordinates) -> list[str]:
        """The distribution and its priors, in words."""
        means = self.prior_mean(coordinates.parameters, 0.0)
        relative = " + mean log time" if self.reference_time is None else ""
        pairs = zip(means, coordinates.parameters, strict=True)
        centre = "(" + ", ".join(f"{mean:.3g}{relative * p.log_seconds}" for mean, p in pairs) + ")"
        widths = self.widths(coordinates)

        def by_coordinate(scale: float) -> str:
            return "(" + ", ".join(f"{width * scale:g}" for width in widths) + ")"

        mean = "item_mean" + " + covariates item_coefficient" * bool(self.explanatory)
        mean += " + family_effect" * bool(self.family)
        lines = [f"({', '.join(coordinates.labels)}) ~ Normal({mean}, covariance)"]
        if self.explanatory:
            lines.append(f"the covariates are {', '.join(self.explanatory)}, centred")
            lines.append(f"item_coefficient ~ Normal(0, {by_coordinate(1)}^2) for one SD or one level")
        if self.family:
            between = self.between_families
            lines.append(f"family_effect is normal about 0, and shared by the items of one {self.family}")
            lines.append(
                f"family_sd ~ HalfNormal{by_coordinate(between.sd_scale)},  "
                f"family_correlation ~ LKJ({between.eta:g})"
            )
        if isinstance(self.prior, LKJ):
            mean_sd, sd_scale = by_coordinate(self.prior.mean_sd), by_coordinate(self.prior.sd_scale)
            return [
                *lines,
                f"item_mean ~ Normal({centre}, {mean_sd}^2)",
                f"item_sd ~ HalfNormal{sd_scale},  item_correlation ~ LKJ({self.prior.eta:g})",
            ]
        scale, df = self.wishart(len(means))
        return [
            *lines,
            f"item_mean ~ Normal({centre}, covariance / {self.prior.kappa:g})",
            f"covariance ~ InverseWishart({scale.round(4).tolist()}, df={df:g})",
        ]

    def start(self, matrix: NDArray) -> dict[str, Array]:
        """Starting values of the variables that `declare` adds, from the items' own."""
        sd = np.hypot(matrix.std(axis=0), 0.1)
        if isinstance(self.prior, LKJ):
            return {"item_mean": matrix.mean(axis=0), "item_sd": sd}
        root = np.linalg.cholesky(self.wishart(len(sd))[0])
        return {"item_mean": matrix.mean(axis=0), "bartlett_diagonal": (np.diag(root) / sd) ** 2}

    def declare(self, coordinates: Coordinates, centre: Array) -> tuple[Array, Array]:
        """Add the priors to the enclosing PyMC model; return the mean and the covariance."""
        import pymc as pm
        import pytensor.tensor as pt

        from irtempo.graph.correlations import declare_root
        from irtempo.graph.transforms import ShiftedLog

        size, widths = len(coordinates.labels), self.widths(coordinates)
        if isinstance(self.prior, LKJ):
            mean = pm.Normal("item_mean", centre, widths * self.prior.mean_sd, dims="parameter", shape=size)
            sd = pm.HalfNormal(
                "item_sd",
                widths * self.prior.sd_scale,
                dims="parameter",
                shape=size,
                default_transform=ShiftedLog(),
            )
            root = pt.eye(1)
            if size > 1:
                # Reversed, so that discrimination, which is least well known, is conditioned on the rest.
                root = declare_root(
                    "item_correlation", coordinates.labels, self.prior.eta, slice(None, None, -1)
                )
            factor = sd[:, None] * root
        else:
            factor = _inverse_wishart_factor(*self.wishart(size))
            mean_factor = factor / np.sqrt(self.prior.kappa)
            mean = pm.MvNormal("item_mean", centre, chol=mean_factor, dims="parameter", shape=size)
            sd = pm.Deterministic("item_sd", pt.sqrt((factor**2).sum(axis=1)), dims="parameter")
            root = factor / sd[:, None]
        pm.Deterministic("item_correlation", root @ root.T, dims=("parameter", "other_parameter"))
        return mean, pm.Deterministic(
            "item_covariance", factor @ factor.T, dims=("parameter", "other_parameter")
        )


def _inverse_wishart_factor(scale: NDArray, df: float) -> Array:
    """The Cholesky factor of an inverse-Wishart matrix, by Bartlett's decomposition.

    Unlike `pm.Wishart`, this allows fractional degrees of freedom and needs no general inverse.
    """
    import pymc as pm
    import pytensor.tensor as pt

    size = len(scale)
    bartlett = pt.diag(pt.sqrt(pm.ChiSquared("bartlett_diagonal", df - size + 1 + np.arange(size))))
    if size > 1:
        below = pm.Normal("bartlett_below", shape=size * (size - 1) // 2)
        bartlett = bartlett[np.tril_indices(size, -1)].set(below)
    return np.linalg.cholesky(scale) @ pt.linalg.solve_triangular(bartlett, pt.eye(size), lower=True)
