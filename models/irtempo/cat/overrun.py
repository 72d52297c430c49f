"""The share of persons who run out of time however items are chosen, below which no risk can be promised."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.advice import setting
from irtempo.bank.item_times import SCORES, WEIGHTS
from irtempo.cat.pool import Pool
from irtempo.cat.settings import Settings

SLOW = -1.645
"""Tests are compared at the speed of this normal score, since it is slow persons who run out."""

_MOST, _ADVISED = 0.8, 0.6
"""The shares of a risk that may, and should, go to persons whom no test fits. The plans need the rest."""


class Overrun(NamedTuple):
    """The total time of some tests, each as likely as any other. It is lognormal at each speed."""

    log_median: NDArray
    log_sd: NDArray

    @classmethod
    def of(cls, pool: Pool, tests: NDArray) -> "Overrun":
        """`tests` is tests x items, and says how often each item counts."""
        speed = pool.bank.cohort.speed_mean + pool.bank.cohort.speed_sd * SCORES
        means = np.exp(pool.time_moments.log_mean(speed).astype(float))
        mean, variance = tests @ means.T, tests @ (means**2 * pool.time_moments.relative_variance(speed)).T
        spread = np.log1p(variance / mean**2)
        return cls(np.log(mean) - spread / 2, np.sqrt(spread) + 1e-9)

    def share(self, limit: float) -> float:
        """The share of the population who need longer."""
        late = special.ndtr((self.log_median - np.log(limit)) / self.log_sd)
        return float(late.mean(axis=0) @ WEIGHTS)

    def limit(self, share: float, start: float) -> float:
        """A limit from `start` upwards that at most this share exceed."""
        while self.share(start) > share:
            start *= 1.02
        return start

    def complaint(self, settings: Settings) -> str:
        """Why the risk of these settings cannot be kept with such tests; empty if it can."""
        limit, risk = settings.time_limit, settings.accepted_risk
        assert limit is not None
        if (share := self.share(limit)) <= _MOST * risk:
            return ""
        loosen = ", raise " + setting("max_exposure") if settings.max_exposure else ""
        return (
            f"Even on the quickest tests open to them, about {share:.1%} of the population would need "
            f"over {limit:,.0f} s, which leaves no room for a risk of {100 * risk:g}%. Raise "
            + setting("time_limit")
            + f" to about {self.limit(_ADVISED * risk, limit):,.0f} s"
            + loosen
            + ", loosen the blueprint" * (settings.blueprint is not None)
            + " or shorten the test."
        )
