"""Log times with Student-t errors, for data with wild times."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from irtempo.model.arrays import Array, Items, Namespace
from irtempo.model.classical import Classical
from irtempo.model.part import require_positive
from irtempo.model.times.base import TIME_DISCRIMINATION
from irtempo.model.times.log_linear import LogLinear


@dataclass(frozen=True, kw_only=True)
class LogStudent(LogLinear):
    """ln(time) = time_intensity - speed + e / time_discrimination, where e has Student's t distribution.

    A time that is far too long or too short hardly moves the estimates. The mean time is infinite.

    Parameters
    ----------
    df
        The degrees of freedom, `time_df`, which all items share. By default they are estimated.
    loadings
        As in `Lognormal`.
    """

    df: float | None = None

    spread = TIME_DISCRIMINATION
    shared = ("time_df",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.df is not None:
            require_positive(df=self.df)

    def equations(self) -> list[str]:
        return [
            f"ln(seconds) ~ StudentT(time_df, {self.centre_in_words}, scale 1 / time_discrimination)",
            f"time_df = {self.df:g}"
            if self.df
            else "time_df is common to all items and ~ Gamma(2, rate 0.1)",
        ]

    def start(self, classical: Classical) -> dict[str, Array]:
        return super().start(classical) | {"common_time_df": 6.0}

    def declare_shared(self, name: str, classical: Classical) -> Array:
        import pymc as pm

        return pm.Data("fixed_time_df", float(self.df)) if self.df else pm.Gamma("common_time_df", 2, 0.1)

    def typical(self, linked: Items, rng: np.random.Generator) -> dict[str, Array]:
        return {"time_df": float(self.df or 5)}

    def residual_log_density(self, items: Items, residual: Array, xp: Namespace) -> Array:
        df, steepness = items["time_df"], items["time_discrimination"] / xp.sqrt(items["time_df"])
        at_mode = xp.gammaln((df + 1) / 2) - xp.gammaln(df / 2) + xp.log(steepness / np.sqrt(np.pi))
        return at_mode - (df + 1) / 2 * xp.log1p((steepness * residual) ** 2)

    def residual_log_survival(self, items: Items, residual: Array, xp: Namespace) -> Array:
        # The tangent serves near 0, where the incomplete beta function behind `stdtr` has no finite slope.
        central, at_mode = xp.abs(residual) < 1e-5, xp.exp(self.residual_log_density(items, 0.0, xp))
        beyond = xp.stdtr(items["time_df"], -items["time_discrimination"] * xp.where(central, 1.0, residual))
        return xp.log(xp.where(central, 0.5 - at_mode * residual, beyond))

    def residual_quantile(self, items: Items, probability: Array, xp: Namespace) -> Array:
        return xp.stdtrit(items["time_df"], probability) / items["time_discrimination"]

    def expected_time(self, items: Items, speed: Array) -> NDArray:
        return self.centre(items, speed) + np.inf
