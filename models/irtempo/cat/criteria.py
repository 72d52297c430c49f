"""How good a set of adaptive tests was."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.cat.kernels import squared_coincidences

PAPER_CRITERIA = ("ability_rmse", "speed_rmse", "time_mean", "time_sd", "overlap_mean", "overlap_sd")
"""The six of Choe, Kern and Chang (2018). Lower is better for each."""


def criteria_names(time_limit: float | None, *, decides: bool) -> list[str]:
    """The names of all criteria, in order."""
    more = ["ability_bias", "speed_bias", "length_mean", "exposure_max", "unused_share"]
    more += ["over_limit_share"] * (time_limit is not None) + ["misclassified_share"] * decides
    return [*PAPER_CRITERIA, *more]


def items_given(persons: pd.DataFrame) -> NDArray:
    """How many items each person got, scored or not."""
    return np.array(persons["length"] + persons.get("pretest", 0))


def criteria(persons: pd.DataFrame, item: NDArray, items: int, time_limit: float | None) -> pd.Series:
    """Sum up tests, given a row for each and their items one test after another."""
    persons = persons[items_given(persons) > 0]
    errors = {name: persons[name] - persons[f"true_{name}"] for name in ("ability", "speed")}
    length, time = persons["length"], persons["time"].dropna()
    rates = exposure_rates(item, items, len(persons))
    overlap_mean, overlap_sd = overlap(item, items_given(persons), items)
    values = {
        **{f"{name}_rmse": np.sqrt((error**2).mean()) for name, error in errors.items()},
        "time_mean": time.mean(),
        "time_sd": time.std(),
        "overlap_mean": overlap_mean,
        "overlap_sd": overlap_sd,
        **{f"{name}_bias": error.mean() for name, error in errors.items()},
        "length_mean": length.mean(),
        "exposure_max": rates.max(),
        "unused_share": (rates == 0).mean() if len(persons) else np.nan,
        "over_limit_share": (time > (time_limit or np.inf)).mean(),
    }
    if decides := "level" in persons:
        values["misclassified_share"] = (persons["level"] != persons["true_level"]).mean()
    return pd.Series(values, pd.Index(criteria_names(time_limit, decides=decides), name="criterion"), float)


def exposure_rates(item: NDArray, items: int, tests: int) -> NDArray:
    """The share of tests that hold each item."""
    return np.bincount(item, minlength=items) / (tests or np.nan)


def overlap(item: NDArray, length: NDArray, items: int) -> tuple[float, float]:
    """The mean and SD, over all pairs of tests, of the items they share as a part of the mean length.

    No pair is visited: the sum and the sum of squares follow from how often items occur, and occur together.

    Examples
    --------
    >>> overlap(np.array([0, 1, 0, 1, 0, 1]), np.array([2, 2, 2]), items=4)
    (1.0, 0.0)
    """
    pairs = len(length) * (len(length) - 1) // 2
    if not pairs:
        return np.nan, np.nan
    starts = np.concatenate([[0], np.cumsum(length)])
    total = (int((np.bincount(item) ** 2).sum()) - len(item)) // 2
    squares = (int(squared_coincidences(starts, item.astype(np.int32), items)) - int((length**2).sum())) // 2
    variance = (squares * pairs - total**2) / (pairs * (pairs - 1)) if pairs > 1 else np.nan
    return float(total / pairs / length.mean()), float(np.sqrt(variance) / length.mean())
