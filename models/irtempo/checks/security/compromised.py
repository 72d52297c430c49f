"""A search for leaked items: those on which one class of persons is both faster and more often right."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from irtempo.checks.grouping import Column, Grouping
from irtempo.checks.groups import Groups, ratio, where_known
from irtempo.checks.matrices import as_matrix
from irtempo.checks.result import Check, NotCheckable, Verdict, check
from irtempo.checks.screening import FDR, Screening, require_settings
from irtempo.checks.shifts import Shifts
from irtempo.checks.subject import Source, Subject
from irtempo.data import ResponseData
from irtempo.errors import counted

FEWEST_PERSONS, FEWEST_ITEMS = 50, 10
LEAST_SPEED, LEAST_SCORE = 0.3, 0.25
"""An item is flagged if the class gains this much speed and any score on it, or this share of its score."""

_FOLDS, _STEPS, _FEWEST_PEERS = 5, 30, 20
_SHARES = 0.01, 0.25
"""The bounds on the share of the persons that the class is expected to hold."""

_BOUND = 3.5


class _Side(NamedTuple):
    """By cell: a standardised residual that is high where help would put it, and its slope in the trait."""

    value: NDArray
    slope: NDArray

    def beyond_trait(self, persons: Groups, kept: NDArray[np.bool_]) -> NDArray:
        """The kept residuals, with the person's trait fitted to them alone."""
        value = np.where(kept, self.value, np.nan)
        slope = where_known(value, self.slope)
        return value - slope * ratio(persons.sum(slope * value), persons.sum(slope**2))[persons.of_cell]


@check("Compromised items")
def compromised_items(
    source: Source, data: ResponseData | None = None, *, group: Column | None = None, fdr: float = FDR
) -> Check:
    """Search for items that a minority of persons seems to have known, without a list of either.

    The persons are taken as a mixture of two classes, of which the smaller gains on some items. To keep the
    search from confirming itself, each item is tested with classes that were found without it. Gains are
    relative to the median item, so a leak of most items shows only in `fast_and_right`.

    Parameters
    ----------
    group
        A covariate or column whose groups have strengths of their own, such as a country's curriculum. What a
        whole group shares is then no evidence, not even a leak.
    source, data, fdr
        As in `response_item_fit`.

    Returns
    -------
    Check
        By item: the class's `speed_gain` and its `score_gain` in points. If items are flagged,
        ``details["persons"]`` has each person's chance of `membership`; `preknowledge` tests them.
    """
    require_settings(fdr)
    subject = Subject.of(source, data)
    cells, items = subject.data, subject.by_item
    sides = _sides(subject, Grouping.of(cells, group))
    tested = items.count(_joined([side.value for side in sides.values()])) >= FEWEST_PERSONS
    if tested.sum() < FEWEST_ITEMS:
        raise NotCheckable(f"This search needs {FEWEST_ITEMS} items that {FEWEST_PERSONS} persons met.")
    fold = ((np.cumsum(tested) - 1) % _FOLDS)[cells.item]
    weights = np.array([_membership(subject, sides, fold != k) for k in range(_FOLDS)])[fold, cells.person]

    shifts = _gains(subject, _joined([side.value for side in sides.values()]), weights, tested)
    if np.isnan(shifts.z).all():
        return Check(Verdict.OK, "No class of persons gains on some of the items.")
    gains = {name: _gains(subject, side.value, weights, tested).shift for name, side in sides.items()}
    evidence, large = {}, np.zeros(items.size, dtype=bool)
    if "score" in sides:
        evidence["score_gain"] = gains["score"] * np.sqrt(items.mean(subject.answers.variance))
        large |= evidence["score_gain"] >= LEAST_SCORE * (cells.categories - 1)
    if "speed" in sides:
        evidence["speed_gain"] = ratio(gains["speed"], items.mean(sides["speed"].slope))
        large |= (evidence["speed_gain"] >= LEAST_SPEED) & ~(gains.get("score", np.nan * large) <= 0)
    screening = Screening.of(shifts.z, fdr, too_few="", large=large)
    said = [screening.finding(cells.items, "item", "being easier or quicker for one class of persons")]
    details, statistics = {}, screening.statistics
    if screening.flagged.any():
        membership = _membership(subject, sides, np.ones(len(fold), dtype=bool))
        details["persons"] = subject.person_table({"membership": membership})
        statistics["class_size"] = float(membership.sum())
        said.append(f"The class holds about {counted(round(membership.sum()), 'person')}.")
        said += _composition(cells, membership)
        said.append(
            "A shared course or language leaves the same trace as a leak, so a flag is no proof of one."
        )
    verdict = Verdict.FLAGGED if screening.flagged.any() else Verdict.OK
    return Check(
        verdict, " ".join(said), subject.item_table(evidence | screening.columns), details, statistics
    )


def _sides(subject: Subject, grouping: Grouping) -> dict[str, _Side]:
    sides = {}
    if subject.has("time") or not subject.has("response"):
        sides["speed"] = _Side(-subject.times.within, subject.times.sensitivity)
    if subject.has("response"):
        answers, sd = subject.answers, np.sqrt(subject.answers.variance)
        sides["score"] = _Side(answers.difference / sd, answers.slope / sd)
    peers = grouping.by_item(subject.data, _FEWEST_PEERS)
    honest = {name: side.beyond_trait(subject.by_person, ~subject.guesses) for name, side in sides.items()}
    return {
        name: side._replace(value=peers.centred(honest[name].clip(-_BOUND, _BOUND)))
        for name, side in sides.items()
    }


def _joined(scores: list[NDArray]) -> NDArray:
    return ratio(np.nansum(scores, axis=0), np.sqrt((~np.isnan(scores)).sum(axis=0)))


def _membership(subject: Subject, sides: dict[str, _Side], kept: NDArray[np.bool_]) -> NDArray:
    """Each person's chance of being in the class that gains, by the EM algorithm on the kept cells."""
    persons = subject.by_person
    score = _joined([side.beyond_trait(persons, kept) for side in sides.values()])
    values, present = as_matrix(subject.data, score), as_matrix(subject.data, where_known(score, 1))
    counts, met = persons.count(score), subject.by_item.count(score) > 0
    if not met.any():
        return np.zeros(persons.size)
    outlying = persons.sum(np.maximum(score - 1, 0)) / np.sqrt(np.maximum(counts, 1))
    weights = (outlying >= np.quantile(outlying, 0.95)).astype(float)
    for _ in range(_STEPS):
        gain = (weights @ values) / (weights @ present + 2)
        gain = np.maximum(gain - np.quantile(gain[met], 0.4), 0) * met
        mean = (present @ gain) / np.maximum(counts, 1)  # which the person's own trait takes up
        log_ratio = values @ gain - mean * persons.sum(score) - (present @ gain**2 - counts * mean**2) / 2
        share = np.clip(weights.mean(), *_SHARES)
        before, weights = weights, special.expit(log_ratio + special.logit(share)) * (counts > 0)
        if np.abs(weights - before).max() < 0.01:
            break
    return weights


def _gains(subject: Subject, values: NDArray, weights: NDArray, tested: NDArray[np.bool_]) -> Shifts:
    """By item, the slope of the residuals on membership. Each person's own scatter gives its variance."""
    items, persons = subject.by_item, subject.by_person
    contrast = items.centred(where_known(values, weights))
    scatter = ((persons.sum(values**2) + 5) / (persons.count(values) + 4))[persons.of_cell]
    size = items.sum(contrast**2)
    size[~tested | (size < 0.1)] = np.nan  # next to nobody in the class met the item
    return Shifts.from_median(items.sum(contrast * values) / size, items.sum(contrast**2 * scatter) / size**2)


def _composition(data: ResponseData, membership: NDArray) -> list[str]:
    """Name the covariate that best tells the class from the rest, if one explains much of it."""
    best, said = 0.15, []
    for name, values in data.covariates.items():
        code, labels = pd.factorize(values, use_na_sentinel=False)
        inside, overall = np.bincount(code, membership) / membership.sum(), np.bincount(code) / len(code)
        error = np.sqrt(overall * (1 - overall) / membership.sum())
        excess = np.where(
            (inside - overall > 4 * error) & (inside * membership.sum() >= 5), inside - overall, 0
        )
        if excess.max() > best:
            best, top = excess.max(), excess.argmax()
            said = [
                f"Of it, {inside[top]:.0%} have {name} '{labels[top]}', against {overall[top]:.0%} of all."
            ]
    return said
