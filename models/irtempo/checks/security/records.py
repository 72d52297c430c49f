"""Persons' choices and times as rows that can be compared in pairs."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from irtempo.checks.estimates import Fitted
from irtempo.checks.grouping import Grouping
from irtempo.checks.groups import Groups, ratio, where_known
from irtempo.checks.matrices import first_trials
from irtempo.checks.saddlepoint import saddlepoint
from irtempo.checks.screening import t_score
from irtempo.checks.security.pairs import FEWEST_COMMON
from irtempo.checks.subject import Subject
from irtempo.data import ResponseData, Status
from irtempo.model.responses.base import TINY

MOST_DISTRACTORS = 6
_FEWEST_PEERS = 20
_COMMONPLACE = 0.15
"""A match weighs 1 / (chance + this), which is close to the likelihood ratio for copying a third."""

_BOUND = 3.0
"""Time residuals are cut here, so that one shared pause cannot carry a correlation."""


class Choices(NamedTuple):
    """Persons x items: the option `chosen`, or -1; and with a last axis for options, their `chances`.

    Option 0 is the commonest wrong answer, or the lowest category. Further distractors follow the categories.
    `wrong` marks the options that earn nothing.
    """

    chosen: NDArray[np.int8]
    chances: NDArray[np.float32]
    wrong: NDArray[np.bool_]

    @classmethod
    def of(cls, subject: Subject, grouping: Grouping) -> Self:
        """Blanks and rapid guesses are no choices, and have no say in the ability either."""
        data = subject.data
        kept = (data.status == Status.ANSWERED.value) & ~subject.guesses & first_trials(data)
        fitted = Fitted.of(subject, kept)
        categories, kept = len(fitted.probabilities), ~np.isnan(fitted.probabilities[0])
        distractor = _distractors(data, kept)
        shares = _shares(subject, distractor, fitted.ability[data.person]) * fitted.probabilities[0]
        chances = np.vstack([shares[:1], fitted.probabilities[1:], shares[1:]])
        chosen = np.where(distractor > 0, categories - 1 + distractor, np.where(kept, data.response, -1))
        if len(grouping.labels) > 1:
            peers = grouping.by_item(data, _FEWEST_PEERS)
            for k, own in enumerate(chances):
                own *= ((peers.sum(chosen == k) + 1) / (peers.sum(own) + 1))[peers.of_cell]
            chances /= chances.sum(axis=0)
        kept &= distractor < MOST_DISTRACTORS
        shape, place = (len(data.persons), len(data.items)), (data.person[kept], data.item[kept])
        result = cls(
            np.full(shape, -1, np.int8),
            np.zeros((*shape, len(chances)), np.float32),
            ~np.isin(np.arange(len(chances)), range(1, categories)),
        )
        result.chosen[place], result.chances[place] = chosen[kept], chances[:, kept].T
        return result

    @property
    def present(self) -> NDArray[np.bool_]:
        """Where there is a choice."""
        return self.chosen >= 0

    def rows(self) -> tuple[NDArray, NDArray]:
        """Rows whose products are a pair's weighted excess of matches, and about its variance."""
        chances = self.chances
        weight = 1 / (chances + _COMMONPLACE)
        own = chances * weight
        square = (own**2 * (1 - 2 * chances)).sum(axis=2) + (own * chances).sum(axis=2) ** 2
        return self._surprise(slice(None)).reshape(len(chances), -1), np.sqrt(np.maximum(square, 0))

    def compare(self, one: NDArray, other: NDArray) -> dict[str, NDArray]:
        """The evidence for some pairs. `answer_z` is the weaker of the two ways in which one could copy."""
        both = (self.chosen[one] >= 0) & (self.chosen[other] >= 0)
        match = both & (self.chosen[one] == self.chosen[other])
        chance = np.einsum("pik,pik->pi", self.chances[one], self.chances[other], dtype=float)
        z = np.minimum(self._given(one, other, both), self._given(other, one, both))
        return {
            "answers": both.sum(axis=1),
            "matches": match.sum(axis=1),
            "expected_matches": chance.sum(axis=1),
            "wrong_matches": (match & self.wrong[self.chosen[one]]).sum(axis=1),
            "omega": ratio((match - chance).sum(axis=1), np.sqrt((chance * (1 - chance)).sum(axis=1))),
            "answer_z": np.where(both.sum(axis=1) >= FEWEST_COMMON, z, np.nan),
        }

    def _surprise(self, rows: NDArray | slice) -> NDArray:
        chances = self.chances[rows]
        chosen = self.chosen[rows, :, None] == np.arange(chances.shape[2])
        return (chosen - chances) / np.sqrt(chances + _COMMONPLACE)

    def _given(self, source: NDArray, copier: NDArray, both: NDArray[np.bool_]) -> NDArray:
        """The normal score of the weighted matches, with the source's choices taken as they are."""
        pair, item = np.nonzero(both)
        pairs, chances = Groups(pair, len(both)), self.chances[copier[pair], item].T.astype(float, order="C")
        chances /= chances.sum(axis=0)
        terms = self._surprise(source)[pair, item].T / np.sqrt(chances + _COMMONPLACE)
        terms -= (chances * terms).sum(axis=0)
        terms /= np.sqrt(pairs.sum((chances * terms**2).sum(axis=0)) + TINY)[pair]
        total = pairs.sum(terms[self.chosen[copier[pair], item], np.arange(len(pair))])
        return saddlepoint(pairs, np.log(chances + TINY), terms, total)


def _distractors(data: ResponseData, kept: NDArray[np.bool_]) -> NDArray[np.intp]:
    """By cell, a wrong option's rank in its item by popularity, with the rarest as one; or else -1."""
    rank = np.full(len(kept), -1)
    if data.key is None or data.options is None:
        return rank
    option = pd.factorize(data.options)[0]
    wrong = kept & (data.response == 0) & (option >= 0) & np.array([*map(bool, data.key)])[data.item]
    width = option.max() + 1
    keys, cell, counts = np.unique(
        data.item[wrong] * np.int64(width) + option[wrong], return_inverse=True, return_counts=True
    )
    ranks = pd.Series(-counts).groupby(keys // width).rank(method="first").to_numpy(dtype=int) - 1
    rank[wrong] = np.minimum(ranks, MOST_DISTRACTORS)[cell]
    return rank


def _shares(subject: Subject, distractor: NDArray, ability: NDArray) -> NDArray:
    """Distractors x cells: how wrong answers divide at the person's ability, by discriminant analysis."""
    items, logits = subject.by_item, []
    ability = ability - np.nan_to_num(items.mean(np.where(distractor >= 0, ability, np.nan)))[items.of_cell]
    variance = (items.sum(ability**2 * (distractor >= 0)) + 1) / (items.sum(distractor >= 0) + 1)
    for k in range(max(distractor.max(initial=0), 0) + 1):
        count = items.sum(distractor == k)
        mean = items.sum(ability * (distractor == k)) / (count + 10)
        level = np.log(count + (TINY if k else 1e-9)) - mean**2 / variance / 2
        logits.append(level[items.of_cell] + (mean / variance)[items.of_cell] * ability)
    return special.softmax(logits, axis=0)


class Paces(NamedTuple):
    """Persons x items: the time `residual` beyond the person's own speed and trend, where `present`."""

    residual: NDArray[np.float32]
    present: NDArray[np.bool_]

    @classmethod
    def of(cls, subject: Subject, grouping: Grouping) -> Self:
        """Many persons speed up towards the end, which would make them alike, so each one's trend goes."""
        data, times, persons = subject.data, subject.times, subject.by_person
        kept = (times.censored == 0) & (data.status == Status.ANSWERED.value) & ~subject.guesses
        value = np.where(kept & first_trials(data), times.within, np.nan)
        slope = where_known(value, times.sensitivity)
        for direction in slope, slope * persons.centred(where_known(value, data.order), slope**2):
            fitted = np.nan_to_num(ratio(persons.sum(direction * value), persons.sum(direction**2)))
            value = value - np.nan_to_num(direction) * fitted[data.person]
        value = ratio(value, np.sqrt(persons.mean(value**2))[data.person]).clip(-_BOUND, _BOUND)
        peers = grouping.by_item(data, _FEWEST_PEERS)
        value -= (peers.sum(value) / (peers.count(value) + 10))[peers.of_cell]
        kept, shape = ~np.isnan(value), (len(data.persons), len(data.items))
        result, place = (
            cls(np.zeros(shape, np.float32), np.zeros(shape, bool)),
            (data.person[kept], data.item[kept]),
        )
        result.residual[place], result.present[place] = value[kept], True
        return result

    def rows(self) -> tuple[NDArray, NDArray]:
        """As `Choices.rows`."""
        return self.residual, self.present.astype(np.float32)

    def compare(self, one: NDArray, other: NDArray) -> dict[str, NDArray]:
        """The correlation over the common items, and the normal score of its t test."""
        both = self.present[one] & self.present[other]
        x, y, count = self.residual[one] * both.astype(float), self.residual[other] * both, both.sum(axis=1)
        r = ratio(np.vecdot(x, y), np.sqrt(np.vecdot(x, x) * np.vecdot(y, y))).clip(-1 + 1e-9, 1 - 1e-9)
        df = np.where(count >= FEWEST_COMMON, count - 3, np.nan)
        return {"times": count, "time_correlation": r, "time_z": t_score(r * np.sqrt(df / (1 - r**2)), df)}
