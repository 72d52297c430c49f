"""The second level for persons: how ability and speed are distributed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import setting, use
from irtempo.data import ResponseData
from irtempo.errors import DataError, listed
from irtempo.model.arrays import Array
from irtempo.model.cohort import POSTERIOR_NAMES, SPREADS
from irtempo.model.part import Part, frozen
from irtempo.model.priors import LKJ, InverseWishart
from irtempo.model.shape import FEATURES, SHAPE

MOST_GROUPS = 200
SPREAD_SD = 0.5
"""Of the prior on the difference between two groups in a log SD, or in Fisher's z of the correlation."""


@dataclass(frozen=True, kw_only=True)
class Population(Part):
    """The distribution of ability and speed, and the prior on it.

    Ability has mean 0 and SD 1, and speed has mean 0, unless known items identify them.

    Parameters
    ----------
    prior
        The prior on the correlation and on the SD of speed. An inverse-Wishart is conditioned on the
        variance of ability being 1.
    covariates
        Numeric person columns on which ability and speed are regressed. Coefficients are per unit of the
        column, with a Normal(0, 1) prior on the effect of one SD.
    groups
        Person columns whose values name groups, each with its own means, SDs and correlation. A group is
        compared with the first in sorted order. The prior on a difference is Normal(0, 1) for a mean, and
        Normal(0, .5^2) for a log SD and for Fisher's z of the correlation. Several columns add their effects.
    common
        What all groups share instead: any of "sd" and "correlation".
    shape
        "flexible" estimates the distribution of ability, which may then be skewed, heavy-tailed or bimodal.
        Ability is then an increasing function of a normal score, to which the other settings refer. "auto"
        is "normal", unless a test before sampling finds ability far from that.
    weights
        The person column of sampling weights, by which each person's log likelihood is multiplied.
    clusters, strata
        The person columns that name the primary sampling units, such as schools, and the strata within which
        those were drawn. With the weights, they decide the standard errors in the fit's tables.

    Notes
    -----
    With covariates or groups, the SDs and the correlation are those of the residuals. The values that
    identify the scale then hold for the average person: a mean over all, and a geometric mean of the SDs.
    """

    prior: LKJ | InverseWishart = LKJ(eta=1.0)
    covariates: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    common: tuple[str, ...] = ()
    shape: Literal["auto", "normal", "flexible"] = "auto"
    weights: str | None = None
    clusters: str | None = None
    strata: str | None = None

    def __post_init__(self) -> None:
        for name in ("covariates", "groups", "common"):
            value = getattr(self, name)
            self._set(**{name: (value,) if isinstance(value, str) else frozen(value)})
        if len({*(columns := self.covariates + self.groups)}) < len(columns):
            raise ValueError(f"Name a column only once among the covariates and groups: {listed(columns)}.")
        if not {*self.common} <= {"sd", "correlation"}:
            raise ValueError(setting("common") + f" takes 'sd' and 'correlation', got {listed(self.common)}.")
        if self.shape not in ("auto", "normal", "flexible"):
            raise ValueError(
                setting("shape") + f" must be 'auto', 'normal' or 'flexible', got {self.shape!r}."
            )
        for name in ("weights", "clusters", "strata"):
            if not isinstance(getattr(self, name), str | None):
                raise TypeError(
                    f"{name} must be the name of a column. Attach it with data.with_covariates()."
                )
        if not isinstance(self.prior, LKJ | InverseWishart):
            raise TypeError(f"prior must be irt.LKJ() or irt.InverseWishart(), got {self.prior!r}.")
        if isinstance(self.prior, InverseWishart):
            self.wishart()

    def wishart(self) -> tuple[NDArray, float]:
        """The scale matrix and degrees of freedom of an inverse-Wishart prior."""
        assert isinstance(self.prior, InverseWishart)
        return self.prior.settled(np.diag([1.0, 0.1]), 2)

    @property
    def columns(self) -> list[str]:
        """All person columns that the population reads."""
        return [*dict.fromkeys([*self.covariates, *self.groups, *self.design_columns])]

    @property
    def design_columns(self) -> list[str]:
        """Those that say how the sample was drawn."""
        return [name for name in (self.weights, self.clusters, self.strata) if name]

    def design(
        self, data: ResponseData, new: pd.DataFrame | None = None
    ) -> tuple[pd.DataFrame, NDArray] | None:
        """The centred persons x covariates matrix and the prior SD of each coefficient, if there are any.

        With a table of `new` persons, the matrix is theirs, coded and centred as that of the data.
        """
        if not self.covariates + self.groups:
            return None
        old = _complete(data, [*self.covariates, *self.groups])
        table = old if new is None else pd.concat([old, new[old.columns]], ignore_index=True)
        columns: dict[str, pd.Series] = {}
        prior_sd = []
        for name, values in table.items():
            levels = levels_of(old[name])
            if len(levels) == 1:
                raise DataError(f"{name!r} is the same for everybody, so its effect cannot be estimated.")
            if name in self.groups:
                if len(levels) > MOST_GROUPS:
                    raise DataError(f"{name!r} names {len(levels):,} groups; the limit is {MOST_GROUPS}.")
                if len(unknown := values[~values.isin(levels)].unique()):
                    raise DataError(f"The fit knows no {name} {listed(unknown)}; it has {listed(levels)}.")
                columns |= {f"{name}={level}": values == level for level in levels[1:]}
                prior_sd += [1.0] * (len(levels) - 1)
            elif pd.api.types.is_numeric_dtype(values):
                columns[str(name)] = values
                prior_sd.append(1 / old[name].std())
            else:
                raise DataError(
                    f"{name!r} is not numeric. If its values name groups, list it in " + use(groups=...) + "."
                )
        matrix = pd.DataFrame(columns).astype(float)
        matrix -= np.average(matrix[: len(old)], axis=0, weights=self.weights_in(data))
        return matrix if new is None else matrix[len(old) :], np.array(prior_sd)

    def weights_in(self, data: ResponseData) -> NDArray | None:
        """The persons' sampling weights, scaled to a mean of 1 among those who have data."""
        if self.weights is None:
            return None
        given = _complete(data, [self.weights])[self.weights]
        values = pd.to_numeric(given, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
        if (wrong := ~(np.isfinite(values) & (values >= 0))).any():
            raise DataError(
                f"The weights in {self.weights!r} must be finite numbers of at least 0, and are not for "
                f"persons {listed(given.index[wrong])}; the first has {listed(given[wrong][:1])}."
            )
        if np.count_nonzero(values[data.measured]) < 2:
            raise DataError(f"At least two persons with data need a weight above 0 in {self.weights!r}.")
        return values / values[data.measured].mean()

    def units_in(self, data: ResponseData) -> tuple[NDArray, NDArray] | None:
        """For a sample with a design, the number of each person's sampling unit, and each unit's stratum."""
        if not self.design_columns:
            return None
        table, everybody = _complete(data, [*filter(None, (self.strata, self.clusters))]), len(data.persons)
        stratum, names = pd.factorize(table[self.strata] if self.strata else np.zeros(everybody))
        cluster = pd.factorize(table[self.clusters])[0] if self.clusters else np.arange(everybody)
        _, first, unit = np.unique(stratum * everybody + cluster, return_index=True, return_inverse=True)
        if (lonely := np.bincount(stratum[first]) < 2).any():
            where = f" in each stratum. Merge {listed(names[lonely])} of {self.strata!r} with a similar one"
            raise DataError(f"Standard errors need at least two sampling units{where * bool(self.strata)}.")
        return unit, stratum[first]

    def spreads(self, sides: Collection[str]) -> list[str]:
        """The variables that hold the groups' differences in SD and correlation, given what is modelled."""
        needs = {"ability_sd": {"response"}, "speed_sd": {"time"}, "correlation": {"response", "time"}}
        return [
            SPREADS[field]
            for field, needed in needs.items()
            if self.groups and needed <= {*sides} and not field.endswith(self.common)
        ]

    def check(self, traits: Sequence[str]) -> None:
        """Refuse settings that need a single ability, if `traits` names several."""
        if traits and self not in (Population(prior=self.separate, shape=x) for x in ("auto", "normal")):
            raise ValueError("With several abilities the population takes an LKJ prior, and nothing else.")

    def equations(self, free: Collection[str], traits: Sequence[str] = ()) -> list[str]:
        """The distribution and its priors, in words."""
        lines = ["ability and speed are normal; means are 0 and SDs 1 unless they have a prior here"]
        if self.shape == "flexible":
            lines += [
                "but ability is an increasing function of that normal score, with the same mean and SD",
                f"{SHAPE}[{', '.join(FEATURES)}] ~ Normal(0, {(*FEATURES.values(),)}^2)",
                "with estimated guessing, the default SD of difficulty is InverseGamma(4, 3),",
                "    and m is SkewNormal(-1.1, 1.5, -4) if hard items rule out guessing of one half",
            ]
        if self.covariates + self.groups:
            lines.append(f"the means are linear in {', '.join(self.covariates + self.groups)}")
        scales = {"sd": "the log SDs", "correlation": "Fisher's z of the correlation"}
        if self.groups and (own := [words for name, words in scales.items() if name not in self.common]):
            lines.append(f"groups differ in {' and '.join(own)} by Normal(0, {SPREAD_SD:g}^2)")
        if self.weights:
            lines.append(
                f"each person's log likelihood is multiplied by {self.weights}, scaled to a mean of 1"
            )
        if isinstance(self.prior, InverseWishart) and "speed_sd" in free:
            scale, df = self.wishart()
            return [
                *lines,
                f"covariance ~ InverseWishart({scale.tolist()}, df={df:g}) given var(ability) = 1",
            ]
        if "speed_sd" in free:
            lines.append(f"population_speed_sd ~ HalfNormal({self.separate.sd_scale:g})")
        if traits:
            lines.append(f"the correlations of {', '.join(traits)} ~ LKJ({self.separate.eta:g})")
        elif "correlation" in free:
            eta = self.separate.eta
            lines.append(f"ability_speed_correlation ~ {'Uniform(-1, 1)' if eta == 1 else f'LKJ({eta:g})'}")
        return lines

    @property
    def separate(self) -> LKJ:
        """The priors of whatever an inverse-Wishart does not cover."""
        return self.prior if isinstance(self.prior, LKJ) else LKJ(eta=1.0)

    def declare(self, free: Collection[str], traits: Sequence[str] = ()) -> dict[str, Array]:
        """Add priors for the named fields of `Cohort` to the enclosing PyMC model.

        Means that anchors set free are Normal(0, mean_sd^2), and the SD of ability is LogNormal(0, 1),
        under either kind of prior. With several abilities, `traits` get one correlation matrix.
        """
        import pymc as pm

        from irtempo.graph.correlations import declare_correlation

        names, prior = POSTERIOR_NAMES, self.separate
        values = {
            field: pm.Normal(names[field], 0, prior.mean_sd)
            for field in ("ability_mean", "speed_mean")
            if field in free
        }
        if "ability_sd" in free:
            values["ability_sd"] = pm.LogNormal(names["ability_sd"], 0, 1)
        if isinstance(self.prior, InverseWishart) and "speed_sd" in free:
            values |= self._declare_regression(correlated="correlation" in free)
        else:
            if "speed_sd" in free:
                values["speed_sd"] = pm.HalfNormal(names["speed_sd"], prior.sd_scale)
            if "correlation" in free and not traits:
                values["correlation"] = declare_correlation(prior.eta)
        declared = {names[field]: value for field, value in values.items()}
        return declared | self._declare_traits(traits) if traits else declared

    def declare_departures(self, sides: Collection[str]) -> dict[str, Array]:
        """Add the priors of the shape of ability, and of the groups' differences in SD and correlation."""
        import pymc as pm

        values = {name: pm.Normal(name, 0, SPREAD_SD, dims="contrast") for name in self.spreads(sides)}
        if self.shape == "flexible" and "response" in sides:
            pm.modelcontext(None).add_coord("shape_feature", [*FEATURES])
            values[SHAPE] = pm.Normal(SHAPE, 0, [*FEATURES.values()], dims="shape_feature")
        return values

    def _declare_traits(self, traits: Sequence[str]) -> dict[str, Array]:
        import pymc as pm

        from irtempo.graph.correlations import declare_root

        root = declare_root("trait_correlation", traits, self.separate.eta)
        dims = ("trait", "other_trait")
        return {"trait_correlation": pm.Deterministic("trait_correlation", root @ root.T, dims=dims)}

    def _declare_regression(self, correlated: bool) -> dict[str, Array]:
        """The inverse-Wishart given var(ability) = 1, as speed | ability ~ N(slope ability, residual)."""
        import pymc as pm

        ((s11, s12), (_, s22)), df = self.wishart()
        if not correlated:  # times alone: the marginal prior of the variance of speed
            variance = pm.InverseGamma("speed_residual_variance", (df - 1) / 2, s22 / 2)
            return {"speed_sd": pm.Deterministic(POSTERIOR_NAMES["speed_sd"], variance**0.5)}
        residual = pm.InverseGamma("speed_residual_variance", df / 2, (s22 - s12**2 / s11) / 2)
        slope = pm.Normal("speed_slope", s12 / s11, (residual / s11) ** 0.5)
        sd = pm.Deterministic(POSTERIOR_NAMES["speed_sd"], (slope**2 + residual) ** 0.5)
        return {"speed_sd": sd, "correlation": pm.Deterministic(POSTERIOR_NAMES["correlation"], slope / sd)}


def levels_of(values: pd.Series) -> list:
    """The distinct values in sorted order. Where numbers and text are mixed, the numbers come first."""
    return sorted(values.drop_duplicates().tolist(), key=lambda value: (isinstance(value, str), value))


def _complete(data: ResponseData, names: list[str]) -> pd.DataFrame:
    table = data.person_table(names)
    for name, values in table.items():
        if values.isna().any():
            raise DataError(f"{name!r} is missing for persons {listed(table.index[values.isna()])}.")
    return table
