"""The risk of running out of time, and the limit for a chosen risk.

Everything is in seconds, and assumes that persons keep their speed as the limit nears. An item with a
limit of its own takes no longer than that. A bank that was calibrated under time pressure draws a warning.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray
from scipy import sparse

from irtempo.bank import Alignment, ItemBank
from irtempo.bank.item_times import ItemTimes, pressure_warning
from irtempo.data import ResponseData
from irtempo.data.labels import as_text
from irtempo.data.records import TIMED_WITH
from irtempo.data.totals import require_limit
from irtempo.errors import DataError, listed, warn
from irtempo.persons import posterior
from irtempo.timing.convolution import Totals

LEAST_RISK = 1e-6
RISKS = (0.99, 0.95, 0.9, 0.75, 0.5, 0.25, 0.1, 0.05, 0.01, 0.001)


def time_limit(bank: ItemBank, risk: float = 0.05, *, items: Any = None, speed: float | None = None) -> float:
    """The limit, in seconds, within which all but a share `risk` of the population finish.

    Parameters
    ----------
    items
        The labels of the form; by default the whole bank is one test.
    speed
        A person's known speed, in place of the population.

    Examples
    --------
    One item with a median of 30 seconds:

    >>> items = pd.DataFrame({"time_discrimination": [2.0], "time_intensity": [np.log(30)]})
    >>> round(time_limit(ItemBank.from_frame(items, population_speed_sd=0.3), risk=0.5), 1)
    30.0
    """
    return float(total_time(bank, [risk], items=items, speed=speed)["seconds"].iloc[0])


def time_risk(bank: ItemBank, limit: float, *, items: Any = None, speed: float | None = None) -> float:
    """The share of the population who need more than `limit` seconds. The keywords are as in `time_limit`."""
    totals, mean, sd = _population(bank, items, speed)
    return float(totals.risk(0, log_limit(limit), mean, sd)[0])


def total_time(
    bank: ItemBank, risks: Iterable[float] = RISKS, *, items: Any = None, speed: float | None = None
) -> pd.DataFrame:
    """The distribution of total time: the `seconds` and `minutes` that are exceeded with each risk.

    The keywords are as in `time_limit`.
    """
    index = pd.Index(list(risks), name="risk", dtype=float)
    if not ((index >= LEAST_RISK) & (index <= 1 - LEAST_RISK)).all():
        raise ValueError(
            f"A risk is a probability between {LEAST_RISK:g} and 1, such as 0.05 for 5%; got {listed(index)}."
        )
    totals, mean, sd = _population(bank, items, speed)
    seconds = limits_for(totals, 0, index, mean, sd)
    return pd.DataFrame({"seconds": seconds, "minutes": seconds / 60}, index=index)


def limits_for(totals: Totals, form: int, risks: Iterable[float], mean: NDArray, sd: NDArray) -> NDArray:
    """The seconds that one of the forms exceeds with each risk, for one normal distribution of speed."""
    low, high = speed_range(mean, sd)
    bracket = totals.at_speed(form, high)[0] - 0.1, totals.at_speed(form, low)[-1] + 0.1

    def excess(log_seconds: float, risk: float) -> float:
        return totals.risk(form, log_seconds, mean, sd)[0] - risk

    roots = np.array([scipy.optimize.brentq(excess, *bracket, args=(risk,), xtol=1e-9) for risk in risks])
    return np.exp(roots + 2e-9)  # the safe side of the jump in risk where every item times out


def person_risk(bank: ItemBank, data: ResponseData, limit: float, *, items: Any = None) -> pd.DataFrame:
    """Each person's `risk` of needing more than `limit` seconds for a form, judging by their times so far.

    Speed is taken as normal, with the posterior mean `speed` and SD `speed_sd`. A person without `times`
    has the population's. `items` are the labels of the form; by default the whole bank.
    """
    table = person_speeds(Alignment(bank, data, skip_unknown=True))
    mean, sd = table["speed"].to_numpy(), table["speed_sd"].to_numpy()
    return table.assign(risk=_one_form(bank, items, mean, sd).risk(0, log_limit(limit), mean, sd))


def person_speeds(aligned: Alignment) -> pd.DataFrame:
    """The posterior mean and SD of speed, and the number of times behind them."""
    bank = aligned.bank
    bank.time_model("A person's speed")
    parts = []
    for _, cells in aligned.blocks():
        speed = posterior(bank, bank.parameters, bank.cohort, cells).given_times
        parts.append((*speed.moments, cells.time_counts))
    columns = zip(("speed", "speed_sd", "times"), map(np.concatenate, zip(*parts, strict=True)), strict=True)
    return pd.DataFrame(dict(columns), index=aligned.data.persons)


def speed_range(mean: NDArray, sd: NDArray) -> tuple[float, float]:
    """The speeds outside of which some normal distributions have no mass worth counting."""
    return float(np.min(mean - 5.5 * sd)), float(np.max(mean + 5.5 * sd))


def log_limit(limit: float) -> float:
    """The logarithm of a valid limit."""
    require_limit(limit)
    return float(np.log(limit))


def pressure_noted(bank: ItemBank) -> ItemBank:
    """The bank without its warning of time pressure, for a caller who reports that in other words."""
    return replace(bank, provenance={k: v for k, v in bank.provenance.items() if k != "time_pressure"})


def require_timed(bank: ItemBank) -> None:
    """Refuse items whose times are unknown, and warn of hurried ones: both make a test look shorter."""
    if hurried := pressure_warning(bank):
        warn(hurried)
    if TIMED_WITH in bank.content:
        raise DataError("These items were timed a screen at a time, and this needs a time for each item.")
    if (untimed := bank.labels[~bank.timed]).size:
        raise DataError(
            f"The items {listed(untimed)} have no time parameters, so the total time is unknown. "
            "Leave them out, and allow for them separately."
        )


def _population(bank: ItemBank, items: Any, speed: float | None) -> tuple[Totals, NDArray, NDArray]:
    if speed is not None and not np.isfinite(speed):
        raise ValueError(f"speed must be a finite number, got {speed}.")
    mean, sd = np.array(
        [[bank.cohort.speed_mean], [bank.cohort.speed_sd]] if speed is None else [[speed], [0.0]]
    )
    return _one_form(bank, items, mean, sd), mean, sd


def _by_screen(bank: ItemBank, form: ItemBank) -> ItemBank:
    """A form of whole screens as the items that hold their times."""
    if TIMED_WITH not in bank.content:
        return form
    every, own = bank.content[TIMED_WITH], form.content[TIMED_WITH]
    lacking = [*every.index[every.isin(own)].difference(form.labels), *{*own} - {*as_text(form.labels)}]
    if lacking:
        raise DataError(
            f"The items {listed(dict.fromkeys(lacking))} were timed on one screen with others of this form, "
            "and a part of a screen has no time. Take whole screens."
        )
    holders = form.subset(own.to_numpy() == as_text(form.labels))
    return replace(holders, content=holders.content.drop(columns=TIMED_WITH))


def _one_form(bank: ItemBank, items: Any, mean: NDArray, sd: NDArray) -> Totals:
    form = _by_screen(bank, bank.subset(items))
    times = ItemTimes.of(form)
    require_timed(form)
    return Totals(times, sparse.csr_array(np.ones((1, len(form)))), speed_range(mean, sd))
