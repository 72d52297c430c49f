"""The tables behind the plots, where no single call of a lower layer gives them."""

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.bank import ItemBank
from irtempo.checks import Check, Checks, Verdict
from irtempo.checks.subject import Source
from irtempo.data import ResponseData, Status
from irtempo.fit import Fit
from irtempo.plots.style import NothingToPlot, in_words
from irtempo.timing.convolution import MOST_ITEMS


def covariance_draws(fit: Fit) -> dict[str, NDArray]:
    """The draws, chains x draws, of each variance and covariance of the second level that is estimated."""
    posterior = fit.idata["posterior"].dataset

    def value(name: str) -> NDArray:
        return posterior[name].to_numpy() if name in posterior else np.ones((1, 1))

    def add(names: list[str], sd: list[NDArray], correlation: Callable[[int, int], NDArray]) -> None:
        for j, k in combinations_with_replacement(range(len(names)), 2):
            name = f"var({names[j]})" if j == k else f"cov({names[j]}, {names[k]})"
            draws[in_words(name)] = sd[j] * sd[k] * (1 if j == k else correlation(j, k))

    draws: dict[str, NDArray] = {}
    model = fit.model
    traits = list(model.traits) or ["ability"] * bool(model.response) + ["speed"] * bool(model.time)
    spreads = [value(f"population_{trait}_sd") for trait in traits]
    if model.traits:
        add(traits, spreads, lambda j, k: value("trait_correlation")[..., j, k])
    else:
        add(traits, spreads, lambda j, k: value("ability_speed_correlation"))
    if "item_sd" in posterior:
        spreads = list(np.moveaxis(value("item_sd"), -1, 0))
        add(list(value("parameter")), spreads, lambda j, k: value("item_correlation")[..., j, k])
    return {name: values for name, values in draws.items() if np.ptp(values) > 0}


def bank_of(source: Fit | ItemBank) -> ItemBank:
    """The items of a fit or a bank."""
    if not isinstance(source, Fit | ItemBank):
        raise TypeError(f"This plot takes a Fit or an ItemBank, not {type(source).__name__}.")
    return source.bank() if isinstance(source, Fit) else source


def typical_seconds(bank: ItemBank) -> pd.Series:
    """Each item's median time at the population's mean speed, under any time model."""
    time = bank.time_model("A typical time")
    return pd.Series(time.quantile(bank.parameters, bank.cohort.speed_mean, 0.5), bank.labels)


def time_taken(data: ResponseData) -> pd.DataFrame:
    """By person: the sum of the recorded `seconds`, and whether the person `stopped` before the end.

    Where all had one test in one order, a blank last item counts as stopping, however blanks were read.
    """
    size = len(data.persons)
    seconds = np.bincount(data.times.person, data.times.seconds, size)
    stopped = np.bincount(data.person[data.status == Status.NOT_REACHED.value], minlength=size) > 0
    if data.order is data.item and is_one_test(data):
        stopped |= np.bincount(data.person[data.item == data.item.max()], minlength=size) == 0
    columns = {"seconds": np.where(seconds > 0, seconds, np.nan), "stopped": stopped & data.measured}
    return pd.DataFrame(columns, index=data.persons)


def is_one_test(data: ResponseData) -> bool:
    """Whether everybody was meant to take all items once, as against forms, adaptive tests and trials."""
    shares = np.bincount(data.person, minlength=len(data.persons))[data.measured] / len(np.unique(data.item))
    return not data.repeats.size and bool(np.median(shares) >= 0.9 or np.mean(shares == 1) >= 0.2)


def why_no_total(bank: ItemBank, data: ResponseData) -> str:
    """Why the model's total time for all items does not describe the test taken; empty if it does."""
    reasons = {
        "people did not all take the same questions once": not is_one_test(data),
        "questions had time limits of their own": data.times.censored.any(),
        "some questions have no times": not bank.timed.all(),
        f"there are more than {MOST_ITEMS:,} questions": len(bank) > MOST_ITEMS,
    }
    return next((reason for reason, holds in reasons.items() if holds), "")


def outcome(
    check: Callable[..., Check], source: Source, data: ResponseData | None, checks: Checks | None
) -> Check:
    """A check's result, from `checks` if they were run already."""
    result = check(source, data) if checks is None else checks[check.__name__]
    if result.verdict is Verdict.NOT_CHECKED:
        raise NothingToPlot(result.sentence)
    return result
