"""Persons who are very fast and right throughout, which no contrast between items can show."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.checks.estimates import Fitted
from irtempo.checks.grouping import Column, Grouping
from irtempo.checks.groups import ratio
from irtempo.checks.result import Check, check
from irtempo.checks.screening import FDR, Screening, t_score
from irtempo.checks.shifts import excess_sd
from irtempo.checks.subject import Source, Subject
from irtempo.data import ResponseData

FEWEST_PEERS, FEWEST_TIMES = 30, 5
_EFFICIENCY = 0.37
"""A robust SD has as many degrees of freedom as this share of the persons."""


@check("Fast and right")
def fast_and_right(
    source: Source, data: ResponseData | None = None, *, group: Column | None = None, fdr: float = FDR
) -> Check:
    """Find persons who are far faster than their peers, and who do at least as well as the average.

    Somebody who knows the whole test fits the model, as a fast and able person. So speed is held against a
    normal distribution with the median and robust SD of the peers, which the fastest do not widen. Those
    whose ability is clearly below average, such as guessers, are not flagged.

    Parameters
    ----------
    group
        A covariate or column whose groups may differ in speed. Each of 30 persons or more is then its own
        peers. Do not give the test centre, since a whole centre may have had help.
    source, data, fdr
        As in `response_item_fit`.

    Returns
    -------
    Check
        By person: the number of `times`; the `time_share`, by which 0.5 is half the time that the median peer
        takes for the same items; and the `mean_response` and `ability`.
    """
    subject = Subject.of(source, data)
    _ = subject.time
    fitted, persons = Fitted.of(subject), subject.by_person
    speed, sd = _speeds(subject)
    counts = subject.cells.time_counts
    usable = (counts >= FEWEST_TIMES) & ~np.isnan(speed + sd)
    peers = Grouping.of(subject.data, group).pooled(FEWEST_PEERS)
    z, lead, average = np.full((3, len(speed)), np.nan)
    for code in np.unique(peers[usable]):
        own = usable & (peers == code)
        among = own if own.sum() >= FEWEST_PEERS else usable
        if among.sum() >= FEWEST_PEERS:
            centre, df = np.median(speed[among]), _EFFICIENCY * among.sum()
            spread, average[own] = excess_sd(speed[among] - centre, sd[among]), fitted.ability[among].mean()
        else:
            cohort = subject.bank.cohort
            centre, df, spread, average[own] = (
                cohort.speed_mean,
                np.inf,
                cohort.speed_sd,
                np.mean(cohort.ability_mean),
            )
        lead[own] = speed[own] - centre
        z[own] = t_score(lead[own] / np.hypot(spread, sd[own]), df)
    right = (fitted.ability + 1.645 * fitted.ability_sd >= average) & (subject.cells.answer_counts > 0)
    # Fast guessers must not count as discoveries, or they would lower the bar for everybody else.
    screening = Screening.of(
        np.where(right, z, np.minimum(z, 0)), fdr, too_few=f"Nobody has {FEWEST_TIMES} times."
    )
    screening = replace(screening, z=z, p=special.ndtr(-z))
    evidence = {
        "times": counts,
        "time_share": _time_share(subject, lead),
        "mean_response": persons.mean(subject.data.response) + subject.data.lowest_code,
        "ability": fitted.ability,
    }
    return screening.of_persons(subject.person_table(evidence), "being very fast and right throughout")


def _speeds(subject: Subject) -> tuple[NDArray, NDArray]:
    """Each person's speed and its error, without the population's pull or its covariates' effects."""
    parts = []
    for rows, cells in subject.cells.blocks():
        cohort = subject.cohort.of(rows)
        mean, sd = subject.posterior(cells, cohort).given_times.moments
        variance = ratio(1, sd**-2.0 - cohort.speed_sd**-2.0)
        parts.append(
            [
                np.mean(subject.cohort.speed_mean) + (mean - cohort.speed_mean) * variance / sd**2,
                np.sqrt(variance),
            ]
        )
    speed, sd = np.concatenate(parts, axis=1)
    return speed, sd


def _time_share(subject: Subject, lead: NDArray) -> NDArray:
    """From the slope of the median item's log time in speed, which is 1 without loadings."""
    bank, step = subject.bank, 0.01
    slow, fast = (subject.time.quantile(bank.parameters, bank.cohort.speed_mean + s, 0.5) for s in (0, step))
    return np.exp(lead * np.nanmedian(np.log(fast / slow)) / step)
