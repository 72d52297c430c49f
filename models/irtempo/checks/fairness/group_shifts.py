"""Each group's shifts in difficulty and in time, from the calibrated items and without sampling again."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from irtempo.checks.cell_residuals import AnswerResiduals
from irtempo.checks.groups import Groups, ratio
from irtempo.checks.item_fit import FEWEST_TIMES
from irtempo.checks.shifts import Shifts, time_sums
from irtempo.checks.subject import Subject
from irtempo.model import Cohort, Items, against_grid
from irtempo.model.cells import Cells
from irtempo.persons import posterior

_SHIFT_SD, _STRETCH_SD = 3.0, 0.5
"""Of weak priors, which keep the estimates finite: on a shift in SDs of ability, and on a log slope."""

_FEWEST_ANSWERS = 10
_MOST_STEPS, _SETTLED = 15, 0.1
"""Scoring ends when no estimate moves by more than this many standard errors."""


@dataclass(frozen=True, eq=False)
class GroupCurves:
    """The maximum-likelihood difficulties of the items in each group, of which the first is the reference.

    Each group has its own mean and SD of ability. The slopes, which the groups share, are estimated again
    too: in one calibration of all, an item that is harder for a less able group passes for a steeper one.

    Attributes
    ----------
    shift, information, centre : ndarray, shape (groups, items)
        The change from the calibrated difficulty; the information about it, which is NaN if answers are too
        few; and how far above the item's difficulty that information lies.
    stretch, stretch_information : ndarray, shape (items,)
        The change of the log slope, and the information about it within groups.
    abilities : list of (ndarray, ndarray)
        The posterior means and SDs of each group's persons.
    """

    subject: Subject
    shift: NDArray
    information: NDArray
    centre: NDArray
    stretch: NDArray
    stretch_information: NDArray
    abilities: list[tuple[NDArray, NDArray]]

    @classmethod
    def of(cls, subject: Subject, members: list[NDArray]) -> Self:
        """By Fisher scoring, for groups that are given as the positions of their persons."""
        response, size, sd = subject.response, len(subject.bank), float(np.mean(subject.cohort.ability_sd))
        answered = subject.cells.answer_counts > 0
        parts = [subject.cells.take(rows[answered[rows]]) for rows in members]
        counts = np.array([np.bincount(p.item_of(p.answers.item), minlength=size) for p in parts])
        start = Cohort(ability_mean=float(np.mean(subject.cohort.ability_mean)), ability_sd=sd)
        cohorts, free = [start] * len(parts), any(p.name == response.scale for p in response.linked)
        shift, stretch, prior = np.zeros((len(parts), size)), np.zeros(size), (_SHIFT_SD * sd) ** -2
        for _ in range(_MOST_STEPS):
            items = (_moved(subject, own, stretch) for own in shift)
            sums, abilities = zip(*map(_sums, [subject] * len(parts), items, cohorts, parts), strict=True)
            score, tilt, information, first, second = np.stack(sums, axis=1)
            score, information = score - prior * shift, information + prior
            centre = first / information
            within = (second - centre * first).sum(axis=0) + _STRETCH_SD**-2
            turn = free * ((tilt + centre * score).sum(axis=0) - stretch / _STRETCH_SD**2) / within
            turn = np.clip(turn - np.average(turn, weights=within), -0.3, 0.3)
            step = np.clip(score / information + centre * turn, -sd, sd)
            # What all of a group's items share belongs to the group's mean, which the EM step moves.
            step -= np.average(step, axis=1, weights=information, keepdims=True)
            shift, stretch = shift + step, stretch + turn
            cohorts = [_population(means, sds, start) for means, sds in abilities]
            if np.max(step**2 * information) < _SETTLED**2:
                break
        information = np.where(counts >= _FEWEST_ANSWERS, information, np.nan)
        within = within if free else np.full(size, np.inf)
        return cls(subject, shift, information, centre, stretch, within, list(abilities))

    @property
    def reference(self) -> tuple[float, float]:
        """The mean and SD of ability in the reference group."""
        cohort = _population(*self.abilities[0], Cohort())
        return cohort.ability_mean, cohort.ability_sd

    def shifts(self, group: int) -> Shifts:
        """How much harder each item is for a group than for the reference."""
        variance = 1 / self.information[group] + 1 / self.information[0]
        variance += (self.centre[group] - self.centre[0]) ** 2 / self.stretch_information
        return Shifts.from_median(self.shift[group] - self.shift[0], variance)

    def expected(self, shift: NDArray, abilities: NDArray) -> NDArray:
        """Items x abilities: the expected scores of the reference group's items, made so much harder."""
        items = _moved(self.subject, self.shift[0] + np.nan_to_num(shift), self.stretch)
        return np.nan_to_num(self.subject.response.expected_score(against_grid(items), abilities))

    def ability(self, group: int) -> NDArray:
        """The estimates of a group's persons, on the scale on which the median item has no shift."""
        offset = self.shift[group] - self.shift[0] - self.shifts(group).shift
        return self.abilities[group][0] - (0 if np.isnan(offset).all() else np.nanmean(offset))


def time_shifts(subject: Subject, members: list[NDArray]) -> list[Shifts]:
    """How much longer each item takes each group but the first, at the same speed."""
    size, code = len(subject.data.items), np.full(len(subject.data.persons), len(members))
    for number, rows in enumerate(members):
        code[rows] = number
    groups = Groups(code[subject.data.person] * size + subject.data.item, (len(members) + 1) * size)
    residual = subject.times.expectation()
    counts, squares = groups.count(residual), groups.sum(groups.centred(residual) ** 2)
    shift, variance, counts, squares = (
        values.reshape(-1, size)[:-1] for values in (*time_sums(subject, groups), counts, squares)
    )
    # A group's times may scatter more than the model has it: in all, and on some items more than on others.
    df = np.maximum(counts - 1, 0)
    overall = ratio(squares.sum(axis=1), df.sum(axis=1))[:, None]
    variance = np.where(counts >= FEWEST_TIMES, variance * (squares + 200 * overall) / (df + 200), np.nan)
    return [
        Shifts.from_median(shift[k] - shift[0], variance[k] + variance[0]) for k in range(1, len(members))
    ]


def _moved(subject: Subject, shift: NDArray, stretch: NDArray) -> Items:
    response, items = subject.response, dict(subject.bank.parameters)
    items[response.location] = items[response.location] + shift
    if boundary := getattr(response, "boundary", None):
        items[boundary] = items[boundary] + shift[:, None]
    if response.scale:
        items[response.scale] = items[response.scale] * np.exp(stretch)
    return items


def _sums(subject: Subject, items: Items, cohort: Cohort, cells: Cells) -> tuple[NDArray, tuple]:
    """By item, the scores for difficulty and log slope and their information; and the persons' moments."""
    sums, moments = np.zeros((5, len(subject.bank))), [np.empty((2, 0))]
    for _, block in cells.blocks():
        alone = posterior(subject.bank, items, cohort, block).without_times
        answers = AnswerResiduals.from_means(block.answers.category, alone.answers_left_out())
        item = block.item_of(block.answers.item)
        weight, above = (
            answers.slope / answers.variance,
            answers.ability - items[subject.response.location][item],
        )
        score, information = weight * answers.difference, weight * answers.slope
        terms = -score, score * above, information, information * above, information * above**2
        sums += [np.bincount(item, values, sums.shape[1]) for values in terms]
        moments.append(np.array(alone.ability))
    return sums, tuple(np.concatenate(moments, axis=1))


def _population(means: NDArray, sds: NDArray, start: Cohort) -> Cohort:
    if not len(means):
        return start
    return replace(start, ability_mean=means.mean(), ability_sd=np.sqrt(means.var() + np.mean(sds**2)))
