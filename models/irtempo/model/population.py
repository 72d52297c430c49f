"""The second level for persons: ability and speed are jointly normal."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.data import ResponseData
from irtempo.errors import DataError, listed
from irtempo.model.arrays import Array
from irtempo.model.cohort import POSTERIOR_NAMES
from irtempo.model.part import Part, frozen
from irtempo.model.priors import LKJ, InverseWishart

MOST_GROUPS = 200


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
        Person columns whose values name groups. Each group is compared with the first in sorted order, with
        a Normal(0, 1) prior on the difference.

    Notes
    -----
    With covariates or groups, the SDs and the correlation are those of the residuals.
    """

    prior: LKJ | InverseWishart = LKJ(eta=1.0)
    covariates: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in ("covariates", "groups"):
            value = getattr(self, name)
            self._set(**{name: (value,) if isinstance(value, str) else frozen(value)})
        if not isinstance(self.prior, LKJ | InverseWishart):
            raise TypeError(f"prior must be irt.LKJ() or irt.InverseWishart(), got {self.prior!r}.")
        if isinstance(self.prior, InverseWishart):
            self.wishart()

    def wishart(self) -> tuple[NDArray, float]:
        """The scale matrix and degrees of freedom of an inverse-Wishart prior."""
        assert isinstance(self.prior, InverseWishart)
        return self.prior.settled(np.diag([1.0, 0.1]), 2)

    def design(self, data: ResponseData) -> tuple[pd.DataFrame, NDArray] | None:
        """The centred persons x covariates matrix and the prior SD of each coefficient, if there are any."""
        if not self.covariates + self.groups:
            return None
        table = data.person_table([*self.covariates, *self.groups])
        columns: dict[str, pd.Series] = {}
        prior_sd = []
        for name, values in table.items():
            if values.isna().any():
                raise DataError(f"{name!r} is missing for persons {listed(table.index[values.isna()])}.")
            levels = sorted(values.unique())
            if len(levels) == 1:
                raise DataError(f"{name!r} is the same for everybody, so its effect cannot be estimated.")
            if name in self.groups:
                if len(levels) > MOST_GROUPS:
                    raise DataError(f"{name!r} names {len(levels):,} groups; the limit is {MOST_GROUPS}.")
                columns |= {f"{name}={level}": values == level for level in levels[1:]}
                prior_sd += [1.0] * (len(levels) - 1)
            elif pd.api.types.is_numeric_dtype(values):
                columns[str(name)] = values
                prior_sd.append(1 / values.std())
            else:
                raise DataError(
                    f"{name!r} is not numeric. If its values name groups, list it in " + use(groups=...) + "."
                )
        matrix = pd.DataFrame(columns).astype(float)
        return matrix - matrix.mean(), np.array(prior_sd)

    def check(self, traits: Sequence[str]) -> None:
        """Refuse settings that need a single ability, if `traits` names several."""
        if traits and self != Population(prior=self.separate):
            raise ValueError("With several abilities the population takes an LKJ prior, and nothing else.")

    def equations(self, free: Collection[str], traits: Sequence[str] = ()) -> list[str]:
        """The distribution and its priors, in words."""
        lines = ["ability and speed are normal; means are 0 and SDs 1 unless they have a prior here"]
        if self.covariates + self.groups:
            lines.append(f"the means are linear in {', '.join(self.covariates + self.groups)}")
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
