"""Persons' choices and times as rows that can be compared in pairs."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse, special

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


class Places(NamedTuple):
    """Persons x items: the place of each kept cell in an array by cell, whose last entry is for the rest."""

    numbers: sparse.csr_array  # counted from 1

    @classmethod
    def of(cls, data: ResponseData, kept: NDArray[np.bool_]) -> Self:
        numbers, where = np.arange(1, kept.sum() + 1, dtype=np.int32), (data.person[kept], data.item[kept])
        return cls(sparse.csr_array((numbers, where), (len(data.persons), len(data.items))))

    def of_persons(self, persons: NDArray) -> NDArray[np.int32]:
        """The places of some persons' cells."""
        return self.numbers[persons].toarray() - 1

    def rows(self, values: NDArray) -> sparse.csr_array:
        """A row for each person, with each item's `values` side by side."""
        numbers, width = self.numbers, values[0].size
        columns = numbers.indices[:, None] * width + np.arange(width, dtype=numbers.indices.dtype)
        entries = values[numbers.data - 1].astype(np.float32, copy=False).ravel()
        shape = numbers.shape[0], numbers.shape[1] * width
        return sparse.csr_array((entries, columns.ravel(), numbers.indptr * width), shape)


class Choices(NamedTuple):
    """At some `places`: the option `chosen`, or -1; and with a last axis for options, their `chances`.

    Option 0 is the commonest wrong answer, or the lowest category. Further distractors follow the categories.
    `wrong` marks the options that earn nothing.
    """

    places: Places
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
        return cls(
            Places.of(data, kept),
            np.append(chosen[kept], -1).astype(np.int8),
            np.vstack([chances[:, kept].T, np.zeros(len(chances))], dtype=np.float32),
            ~np.isin(np.arange(len(chances)), range(1, categories)),
        )

    def rows(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Rows whose products are a pair's weighted excess of matches, and about its variance."""
        chances = self.chances
        own = chances / (chances + _COMMONPLACE)
        square = (own**2 * (1 - 2 * chances)).sum(axis=1) + (own * chances).sum(axis=1) ** 2
        return self.places.rows(self._surprise(slice(None))), self.places.rows(np.sqrt(np.maximum(square, 0)))

    def compare(self, one: NDArray, other: NDArray) -> dict[str, NDArray]:
        """The evidence for some pairs. `answer_z` is the weaker of the two ways in which one could copy."""
        one, other = map(self.places.of_persons, (one, other))
        both = (one >= 0) & (other >= 0)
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

    def _surprise(self, places: NDArray | slice) -> NDArray:
        chances = self.chances[places]
        chosen = self.chosen[places, None] == np.arange(chances.shape[1])
        return (chosen - chances) / np.sqrt(chances + _COMMONPLACE)

    def _given(self, source: NDArray, copier: NDArray, both: NDArray[np.bool_]) -> NDArray:
        """The normal score of the weighted matches, with the source's choices taken as they are."""
        pair, source, copier = np.nonzero(both)[0], source[both], copier[both]
        pairs, chances = Groups(pair, len(both)), self.chances[copier].T.astype(float, order="C")
        chances /= chances.sum(axis=0)
        terms = self._surprise(source).T / np.sqrt(chances + _COMMONPLACE)
        terms -= (chances * terms).sum(axis=0)
        terms /= np.sqrt(pairs.sum((chances * terms**2).sum(axis=0)) + TINY)[pair]
        total = pairs.sum(terms[self.chosen[copier], np.arange(len(pair))])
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
    """At some `places`: the time `residual` beyond the person's own speed and trend."""

    places: Places
    residual: NDArray[np.float32]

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
        kept = ~np.isnan(value)
        return cls(Places.of(data, kept), np.append(value[kept], 0).astype(np.float32))

    def rows(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """As `Choices.rows`."""
        return self.places.rows(self.residual), self.places.rows(np.ones_like(self.residual))

    def compare(self, one: NDArray, other: NDArray) -> dict[str, NDArray]:
        """The correlation over the common items, and the normal score of its t test."""
        one, other = map(self.places.of_persons, (one, other))
        both = (one >= 0) & (other >= 0)
        x, y, count = self.residual[one] * both.astype(float), self.residual[other] * both, both.sum(axis=1)
        r = ratio(np.vecdot(x, y), np.sqrt(np.vecdot(x, x) * np.vecdot(y, y))).clip(-1 + 1e-9, 1 - 1e-9)
        df = np.where(count >= FEWEST_COMMON, count - 3, np.nan)
        return {"times": count, "time_correlation": r, "time_z": t_score(r * np.sqrt(df / (1 - r**2)), df)}
