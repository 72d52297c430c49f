"""Differential speededness: whether the items that persons get take longer at some abilities."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from irtempo.bank import Alignment, ItemBank
from irtempo.bank.item_times import ItemTimes
from irtempo.data import ResponseData
from irtempo.errors import DataError, listed
from irtempo.timing.convolution import Totals, chunks
from irtempo.timing.limits import log_limit, person_speeds, require_timed, speed_range

_FORMS_AT_ONCE = 1024, 8192
"""Where total time is tabulated at many speeds, and where one speed serves for all."""


@dataclass(frozen=True, eq=False)
class Speededness:
    """The result of `speededness`.

    Attributes
    ----------
    persons : DataFrame
        `ability` (EAP from responses alone), the number of `items` presented, and their `load`: the seconds
        that they take on average at the population's mean speed. With a limit also `risk`, the share of the
        population who would run out on these items, and `own_risk`, that at the person's own speed.
    groups : DataFrame
        The means of those columns in groups of equal size, from the least able to the most.
    correlation : float
        Of load with ability. It comes from item selection alone, and is 0 if all loads are equal.
    """

    persons: pd.DataFrame
    groups: pd.DataFrame
    correlation: float

    @property
    def summary(self) -> str:
        """What was found, in a sentence."""
        if self.correlation == 0:
            return "Everybody's items take equally long, so the test is not differentially speeded."
        low, high = self.groups.iloc[0], self.groups.iloc[-1]
        change = high["load"] / low["load"] - 1
        risks = (
            f"; the risk of running out is {high['risk']:.1%} against {low['risk']:.1%}"
            if "risk" in low
            else ""
        )
        return (
            f"At equal speed, the items of the ablest group take {abs(change):.0%} "
            f"{'more' if change > 0 else 'less'} time than those of the least able ({high['load']:,.0f} s "
            f"against {low['load']:,.0f} s; correlation with ability {self.correlation:.2f}){risks}."
        )

    def __repr__(self) -> str:
        return f"{self.summary}\n\n{self.groups.round(3)}"


def speededness(
    bank: ItemBank, data: ResponseData, limit: float | None = None, *, groups: int = 5
) -> Speededness:
    """Compare the time that each person's own items take, in an adaptive or multistage test.

    Every item presented counts, answered or not. Persons without responses are in no group. Limits on single
    items are those that the data declare, if they declare any, and else the bank's.

    Parameters
    ----------
    limit
        Seconds for the whole test, if risks are wanted.
    groups
        The number of ability groups.
    """
    bank.time_model("Speededness")
    bank.response_model("Speededness")
    bank.require_fixed_items("Speededness", "response", "time")
    bank.require_one_ability("Speededness")
    aligned = Alignment(bank, data, skip_unknown=True)
    used, column = np.unique(data.item, return_inverse=True)
    if (unknown := data.items[used[aligned.position[used] < 0]]).size:
        raise DataError(f"The items {listed(unknown)} are not in the bank, so their times are unknown.")
    require_timed(met := bank.subset(bank.labels[aligned.position[used]]))
    if data.time_limits is not None:
        met = replace(met, time_limits=data.time_limits[used])
    forms = sparse.csr_array((np.ones(len(column)), (data.person, column)), (len(data.persons), len(met)))

    persons = bank.score(data)[["ability"]].assign(items=forms.sum(axis=1).astype(int))
    persons["load"] = forms @ ItemTimes.of(met).moments(bank.cohort.speed_mean)[0]
    measured = persons["ability"].notna()
    if not 2 <= groups <= measured.sum():
        raise ValueError(f"groups must lie between 2 and the {measured.sum():,} persons with responses.")
    if limit is not None:
        speeds = person_speeds(aligned)[["speed", "speed_sd"]].to_numpy().T
        persons["risk"], persons["own_risk"] = _risks(met, forms, log_limit(limit), *speeds)

    kept = persons[measured]
    # Tied abilities stay together, so that the order of the persons cannot matter.
    group = np.ceil(kept["ability"].round(9).rank(pct=True) * groups).astype(int).rename("group")
    table = kept.groupby(group).mean()
    table.insert(0, "persons", group.value_counts())
    varies = np.ptp(kept["load"]) > 1e-9 * kept["load"].mean() and np.ptp(kept["ability"]) > 0
    return Speededness(persons, table, float(kept["load"].corr(kept["ability"])) if varies else 0.0)


def _risks(bank: ItemBank, forms: sparse.csr_array, log_limit: float, mean: NDArray, sd: NDArray) -> NDArray:
    """The population's risk on each person's items, and their own. Persons on one route share the work."""
    takers: dict[bytes, list[int]] = {}
    for person in np.flatnonzero(np.diff(forms.indptr)).tolist():
        cells = slice(*forms.indptr[person : person + 2])
        takers.setdefault(forms.indices[cells].tobytes() + forms.data[cells].tobytes(), []).append(person)
    routes, risks = list(takers.values()), np.full((2, len(mean)), np.nan)
    mean, sd = np.append(mean, bank.cohort.speed_mean), np.append(sd, bank.cohort.speed_sd)
    times = ItemTimes.of(bank)
    for block in chunks(len(routes), _FORMS_AT_ONCE[times.scale_with_speed]):
        distinct = forms[[rows[0] for rows in routes[block]]]
        totals = Totals(times, distinct, speed_range(mean, sd))
        for form, rows in enumerate(routes[block]):
            risk = totals.risk(form, log_limit, mean[[-1, *rows]], sd[[-1, *rows]])
            risks[0, rows], risks[1, rows] = risk[0], risk[1:]
    return risks
