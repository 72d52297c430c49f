"""Answers as a mixture of engaged ones and rapid guesses."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.data import ResponseData
from irtempo.data.rapid import find_guesses, timed_answers
from irtempo.errors import DataError
from irtempo.model.arrays import NUMPY, Array, Items, Namespace
from irtempo.model.classical import Classical
from irtempo.model.part import require_positive
from irtempo.model.plugin import Plugin, entry_dims
from irtempo.model.responses.base import TINY
from irtempo.model.terms.base import Term

RATES = np.array([0.0, 0.03, 0.15, 0.5, 0.9])
"""The shares of their answers that persons may guess. With fixed rates no two classes can swap places."""

SPREADS, MOST_SUCCESS = (0.1, 1.5), 0.6
"""The bounds of two uniform priors. Answers that are fast and mostly right are no guesses."""

SHARE_PRIOR = (-4.0, 2.0)
"""The mean and SD of the log odds of each rate against never guessing."""


@dataclass(frozen=True, kw_only=True)
class RapidGuessing(Term):
    """Each timed answer is either engaged or a rapid guess, in the manner of Wang and Xu (2015).

    An engaged answer follows the response and time models. A guess takes a lognormal time with the median
    `guess_time`, and is right with the probability `guess_success`, whatever the item and the person. Persons
    guess 0, 3, 15, 50 or 90% of their answers, and `guesser_share` holds the shares of the last four.

    A fit gives the probability that each answer was engaged in `fit.engagement`, and each person's mean of
    those in the column `engagement` of `fit.persons`. No cell is set aside.

    Parameters
    ----------
    within
        Guesses take less than so many seconds. By default this covers the guesses that a first search of the
        data finds, and lies between a fifth and a half of the median time. The fitted model holds the value.
    success
        The probability of a right guess, if it is known.
    """

    within: float | None = None
    success: float | None = None

    mixes = True

    def __post_init__(self) -> None:
        if self.within is not None:
            require_positive(within=self.within)
        if self.success is not None and not 0 < self.success < 1:
            raise ValueError(f"success must lie between 0 and 1, got {self.success}.")

    @property
    def names(self) -> tuple[str, ...]:
        return ("guess_time", "guess_time_spread", "guess_success", "guesser_share")

    def suited(self, response: Plugin | None, time: Plugin | None) -> Self:
        if response is None or time is None:
            raise ValueError(
                "RapidGuessing tells guesses by their answers and their times, so it needs both."
            )
        if getattr(response, "dimensions", ()):
            raise ValueError("RapidGuessing needs a single ability, and this response model has several.")
        if not getattr(time, "is_lognormal", False):
            raise ValueError(f"RapidGuessing needs Lognormal times, not {type(time).__name__}.")
        return self

    def among(self, terms: Sequence[Term]) -> Self:
        if others := [type(term).__name__ for term in terms if term.loads or term.bundles]:
            raise ValueError(
                f"RapidGuessing cannot be combined with {others[0]}: it integrates over one ability and one "
                "speed, to which that term adds. Without RapidGuessing, clear guesses are set aside."
            )
        return self

    def check(self, data: ResponseData) -> None:
        if self.within is not None and data.time_resolution > self.within / 3:
            raise DataError(
                f"The times are rounded to {data.time_resolution:g} s, which is too coarse for RapidGuessing "
                f"to describe guesses of under {self.within:g} s."
            )

    def with_data(self, data: ResponseData) -> Self:
        if self.within is not None:
            return self
        guesses = find_guesses(data)
        if not (engaged := data.time[timed_answers(data) & ~guesses]).size:
            raise DataError("RapidGuessing needs answers with times, and these data have none.")
        median, logs = np.median(engaged), np.log(data.time[guesses])
        reach = np.exp(logs.mean() + 3 * logs.std()) if logs.size else 0.0
        return replace(self, within=float(f"{np.clip(reach, median / 5, median / 2):.2g}"))

    def equations(self) -> list[str]:
        limit = "a limit that the data set" if self.within is None else f"{self.within:g} s"
        return [
            f"each timed answer is a guess at the person's rate: {', '.join(f'{r:g}' for r in RATES)}",
            "for a guess, P(right) = guess_success",
            "for a guess, ln(seconds) ~ Normal(ln(guess_time), guess_time_spread^2)",
            f"guesses take less than {limit}",
        ]

    def priors(self) -> list[str]:
        success = f"~ Uniform(0, {MOST_SUCCESS:g})" if self.success is None else f"= {self.success:g}"
        return [
            "common_log_guess_time ~ Normal(ln(limit / 4), 0.7^2)",
            "common_guess_time_spread ~ Uniform({:g}, {:g})".format(*SPREADS),
            f"common_guess_success {success}",
            "guesser_log_odds ~ Normal({:g}, {:g}^2)".format(*SHARE_PRIOR),
        ]

    def start(self, classical: Classical) -> dict[str, Array]:
        return {"common_guess_time_spread": 0.45, "common_guess_success": 0.25}

    def declare(self, linked: Items, classical: Classical) -> dict[str, Array]:
        import pymc as pm
        import pytensor.tensor as pt

        from irtempo.graph.transforms import RootOdds

        assert self.within is not None
        pm.modelcontext(None).add_coord("rate", [f"{rate:g}" for rate in RATES[1:]])
        odds = pt.exp(pm.Normal("guesser_log_odds", *SHARE_PRIOR, dims="rate", default_transform=RootOdds()))
        shares = pm.Deterministic("common_guesser_share", odds / (1 + odds.sum()), dims="rate")
        entry_dims("guesser_share", len(RATES) - 1)
        return {
            "guess_time": pt.exp(pm.Normal("common_log_guess_time", np.log(self.within / 4), 0.7)),
            "guess_time_spread": pm.Uniform("common_guess_time_spread", *SPREADS),
            "guess_success": self.success or pm.Uniform("common_guess_success", 0, MOST_SUCCESS),
            "guesser_share": pt.broadcast_to(shares, (len(classical.data.items), len(RATES) - 1)),
        }

    def typical(self, linked: Items, rng: np.random.Generator) -> dict[str, Array]:
        return {
            "guess_time": 2.0 if self.within is None else self.within / 4,
            "guess_time_spread": 0.4,
            "guess_success": self.success or 0.25,
            "guesser_share": np.tile([0.05, 0.04, 0.03, 0.03], (len(linked["label"]), 1)),
        }

    def common_values(self, items: Items) -> dict[str, Array]:
        """The parameters without their axis of items, for some of which a bank may not know them."""
        first = items["guess_time"]
        row = int(np.argmin(np.isnan(first))) if isinstance(first, np.ndarray) else 0
        return {name: items[name][row] for name in self.names}

    def log_shares(self, common: Items, xp: Namespace = NUMPY) -> Array:
        """The log of the share of persons at each of `RATES`."""
        shares = common["guesser_share"]
        return xp.log(xp.concatenate([1 - shares.sum(keepdims=True), shares]) + TINY)

    def is_fast(self, seconds: NDArray) -> NDArray[np.bool_]:
        """Whether answers that took these times can be guesses."""
        return seconds < (self.within or np.inf)

    def log_time_density(
        self, common: Items, low: NDArray, high: NDArray, step: float, xp: Namespace
    ) -> Array:
        """That of a guess, for fast times that were rounded to `step` and have these bounds in log time."""
        spread, reach = common["guess_time_spread"], xp.log(self._below_limit(common, step, xp))
        start, end = ((logs - xp.log(common["guess_time"])) / spread for logs in (low, high))
        if not step:
            return -(start**2) / 2 - xp.log(np.sqrt(2 * np.pi) * spread) - low - reach
        (before, after_start), (before_end, after) = xp.normal_tails(start), xp.normal_tails(end)
        return xp.log((before_end * after_start - before * after) / step + TINY) - reach

    def log_answers(self, common: Items, highest: Array, size: int, xp: Namespace = NUMPY) -> Array:
        """The log probabilities of a guess, for `size` categories x items with these highest categories.

        They are beta-binomial, so a success of .5 makes all the categories of a scale equally likely.
        """
        success, category = common["guess_success"], np.arange(size)[:, None]
        logs = xp.log((highest >= category) / (highest + 1.0) + TINY)
        for k in range(size - 1):
            for count, weight in (category, 2 * success), (highest - category, 2 - 2 * success):
                logs = logs + xp.log((weight + k) / (k + 1)) * (count > k)
        return logs

    def guesses(
        self, items: Items, highest: NDArray, person: NDArray, rng: np.random.Generator
    ) -> tuple[NDArray, NDArray, NDArray]:
        """Draw which cells are guesses, and their categories and seconds. `highest` is by cell."""
        common = self.common_values(items)
        rate = rng.choice(RATES, person.max(initial=0) + 1, p=np.exp(self.log_shares(common)))
        cells = np.flatnonzero(rng.random(len(person)) < rate[person])
        chances = np.exp(self.log_answers(common, highest[cells], int(highest.max(initial=1)) + 1))
        category = (rng.random(len(cells)) > chances.cumsum(axis=0)[:-1]).sum(axis=0)
        score = special.ndtri(rng.random(len(cells)) * self._below_limit(common, 0.0, NUMPY))
        return cells, category, common["guess_time"] * np.exp(common["guess_time_spread"] * score)

    def _below_limit(self, common: Items, step: float, xp: Namespace) -> Array:
        if self.within is None:
            return 1.0
        limit = (np.ceil(self.within / step - 1e-9) - 0.5) * step if step else self.within
        return xp.ndtr(xp.log(limit / common["guess_time"]) / common["guess_time_spread"])


def mixing(terms: Iterable[Term]) -> RapidGuessing | None:
    """The term under which answers may be guesses, if there is one."""
    return next((term for term in terms if isinstance(term, RapidGuessing)), None)


def highest_categories(table: Array) -> Array:
    """For each item, from the probabilities of categories x items x abilities."""
    return (table.max(axis=2) > 1e-200).sum(axis=0) - 1
