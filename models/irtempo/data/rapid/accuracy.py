"""Are very fast answers at about chance level? Persons may also be fast and know the answers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

HIGHEST_CHANCE = 0.5
"""That of two options, and the middle of a rating scale."""

_NEAR_CHANCE = 0.55
"""Answers that are significantly better than this are no guesses, however many they are."""

_KNOWING = 9.0, 1.0
"""The beta distribution of the proportion correct among those who know the answers by heart."""

_ABILITY_VARIANCE = 1.0
"""On the logit scale."""

_HABIT = 0.2
"""The log likelihood that a favourite option must gain an answer; the items' difficulties alone gain less."""

_OWN_EVIDENCE = np.log(100)
"""With less evidence than this in a person's own answers, the person is judged like the majority."""


class Chance(NamedTuple):
    """What the answers say of a group of fast times.

    Attributes
    ----------
    persons
        Whose fast answers are guesses.
    usual
        Whether that holds for most persons in the group.
    evidence
        The log likelihood that is gained by allowing for guessers.
    """

    persons: NDArray[np.bool_]
    usual: bool
    evidence: float


def at_chance(person: NDArray, item: NDArray, credit: NDArray, fast: NDArray[np.bool_]) -> Chance:
    """Sort persons by their `fast` answers into those who guess, answer as usual, and know by heart.

    A guess earns the same whoever gives it and however hard the item, and an ordinary answer does not. That
    tells them apart even on a test so hard that both are right equally often.

    Parameters
    ----------
    credit
        Each answer's share of its item's highest score; NaN where there is no answer.
    """
    guessing = np.zeros(person.max() + 1, dtype=bool)
    answered = ~np.isnan(credit)
    person, item, credit, fast = (values[answered] for values in (person, item, credit, fast))
    if fast.all() or not fast.any():
        return Chance(guessing, False, 0.0)
    rows = np.flatnonzero(np.bincount(person, fast))
    count, right = (np.bincount(person, fast * values)[rows] for values in (1, credit))
    ordinary = _ordinary(person, item, credit, fast)[rows]
    knowing = special.betaln(_KNOWING[0] + right, _KNOWING[1] + count - right) - special.betaln(*_KNOWING)

    who = np.searchsorted(rows, person[fast])
    guesses, shares = np.ones(len(rows)), np.array([0.6, 0.2, 0.2])
    others, other_shares = np.array([ordinary, knowing]), np.full(2, 0.5)
    for _ in range(50):
        level = min(float((guesses @ right + 0.5) / (guesses @ count + 2)), HIGHEST_CHANCE)
        at_random = right * np.log(level) + (count - right) * np.log1p(-level)
        by_habit = _by_habit(who, item[fast], credit[fast], guesses, level)
        habitual = guesses @ (by_habit - at_random) > _HABIT * guesses @ count
        kinds = np.vstack([by_habit if habitual else at_random, others])
        # Guessing is the usual cause of such times, and so starts one person ahead.
        (guesses, *_), shares = _mixed(kinds, shares, np.array([1, 0.01, 0.01]))
        _, other_shares = _mixed(others, other_shares, np.full(2, 0.01))
    own = kinds[0] - _total(others, shares[1:] / shares[1:].sum())
    chosen = np.where(np.abs(own) > _OWN_EVIDENCE, guesses > 0.5, shares[0] > 0.5)
    answers = count[chosen].sum()
    if right[chosen].sum() < _NEAR_CHANCE * answers + 1.645 * np.sqrt(answers / 4):
        guessing[rows] = chosen
    return Chance(guessing, shares[0] > 0.5, np.sum(_total(kinds, shares) - _total(others, other_shares)))


def _by_habit(who: NDArray, item: NDArray, credit: NDArray, guesses: NDArray, level: float) -> NDArray:
    """By person, the log probability of fast answers if guessers favour an option, such as the first.

    They are then right on the items of which it is the key, as the other guessers' answers show.
    """
    weight = guesses[who]
    right, count = (np.bincount(item, part)[item] - part for part in (weight * credit, weight))
    expected = (right + 2 * level) / (count + 2)
    return np.bincount(who, credit * np.log(expected) + (1 - credit) * np.log1p(-expected))


def _mixed(kinds: NDArray, shares: NDArray, prior: NDArray) -> tuple[NDArray, NDArray]:
    """One round of EM on log likelihoods, kinds x persons: the posteriors, and the kinds' new shares."""
    posterior = special.softmax(kinds + np.log(shares)[:, None], axis=0)
    counts = posterior.sum(axis=1) + prior
    return posterior, counts / counts.sum()


def _total(kinds: NDArray, shares: NDArray) -> NDArray:
    return special.logsumexp(kinds, axis=0, b=shares[:, None])


def _ordinary(person: NDArray, item: NDArray, credit: NDArray, fast: NDArray[np.bool_]) -> NDArray:
    """By person, the log probability of the fast answers given the others, under a rough Rasch model."""
    slow = ~fast
    overall = (credit[slow].sum() + 1) / (slow.sum() + 2)
    proportion = (np.bincount(item, credit * slow) + 4 * overall) / (np.bincount(item, slow) + 4)
    # Averaging over abilities flattens a logistic curve by about this factor.
    easiness = special.logit(proportion) * np.sqrt(1 + 0.35 * _ABILITY_VARIANCE)
    size = person.max() + 1
    concerned = (np.bincount(person, fast) > 0)[person]
    whole, others = (
        _marginal(person[kept], easiness[item[kept]], credit[kept], size)
        for kept in (concerned, concerned & slow)
    )
    return whole - others


def _marginal(person: NDArray, easiness: NDArray, credit: NDArray, size: int) -> NDArray:
    """Each person's log likelihood with ability integrated out, by Laplace's method."""
    ability = np.zeros(size)
    for _ in range(6):
        expected = special.expit(easiness + ability[person])
        precision = np.bincount(person, expected * (1 - expected), size) + 1 / _ABILITY_VARIANCE
        slope = np.bincount(person, credit - expected, size) - ability / _ABILITY_VARIANCE
        ability += np.clip(slope / precision, -1, 1)
    logit = easiness + ability[person]
    at_mode = np.bincount(person, credit * logit - np.logaddexp(0, logit), size)
    return at_mode - (ability**2 / _ABILITY_VARIANCE + np.log(precision * _ABILITY_VARIANCE)) / 2
