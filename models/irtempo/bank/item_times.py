"""The time that single items take, each cut off at its own limit if it has one."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.bank.item_bank import ItemBank
from irtempo.model import Items, TimeModel, against_grid, take

SCORES = np.linspace(-5.3, 5.3, 531)
"""The normal scores at which quantiles are kept; they reach probabilities of 6e-8."""

WEIGHTS = special.softmax(-(SCORES**2) / 2)


class ItemTimes(NamedTuple):
    """A time model with its items and their `limits`, which are infinite where there is none."""

    model: TimeModel
    items: Items
    limits: NDArray

    @classmethod
    def of(cls, bank: ItemBank) -> Self:
        """The times of all items of a bank."""
        bank.require_fixed_items("Total time", "time")
        limits = np.full(len(bank), np.nan) if bank.time_limits is None else bank.time_limits
        return cls(bank.time_model("Total time"), bank.parameters, np.where(np.isnan(limits), np.inf, limits))

    @property
    def scale_with_speed(self) -> bool:
        """Whether every time is exp(-speed) times that at speed 0. A limit does not move with speed."""
        return self.model.speed_scales_time and bool(np.isinf(self.limits).all())

    def take(self, rows: NDArray) -> Self:
        """The times of some items."""
        return type(self)(self.model, take(self.items, rows), self.limits[rows])

    def quantiles(self, speed: float, shares: NDArray) -> NDArray:
        """The seconds within which these shares of persons are done, items x shares."""
        return np.minimum(self.model.quantile(against_grid(self.items), speed, shares), self.limits[:, None])

    def masses(self, speed: float, edges: NDArray) -> NDArray:
        """The probabilities of equal bins with these upper edges, items x bins.

        Time-outs are split between the two nearest bins so as to keep their mean. Rounded, they would all
        err the same way.
        """
        limits = self.limits[:, None]
        seconds = edges if np.isinf(limits).all() else np.minimum(edges, limits)
        with np.errstate(over="ignore", divide="ignore"):
            cdf = self.model.cdf(against_grid(self.items), speed, seconds)
        if seconds is not edges:
            share = np.clip((edges - limits) / (edges[1] - edges[0]) + 0.5, 0, 1)
            cdf = cdf + (1 - cdf) * share
        return np.diff(cdf, prepend=0)

    def moments(self, speed: float) -> tuple[NDArray, NDArray]:
        """The mean and variance of each item's time. If the mean is infinite, times are capped at 99.9%."""
        mean, limited = self.model.expected_time(self.items, speed), np.isfinite(self.limits)
        heavy = np.isinf(mean) & ~limited
        times = self.quantiles(speed, np.minimum(special.ndtr(SCORES), np.where(heavy, 0.999, 1)[:, None]))
        mean = np.where(heavy | limited, times @ WEIGHTS, mean)
        return mean, (times - mean[:, None]) ** 2 @ WEIGHTS


def pressure_warning(bank: ItemBank) -> str:
    """What to know of a bank that was calibrated under time pressure; empty for any other."""
    if not (ceiling := bank.provenance.get("time_pressure")):
        return ""
    return (
        f"These items were calibrated under time pressure, from a limit of about {ceiling:,.0f} s "
        f"({ceiling / 60:,.1f} min). Limits and risks from such hurried times are too low, and cannot show "
        "that a limit is enough."
    )
