"""A bank, a rule and settings, checked against each other; and the choice of the next item."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from irtempo.bank import ItemBank
from irtempo.bank.item_times import pressure_warning
from irtempo.cat import kernels, pace
from irtempo.cat.decisions import standards_of
from irtempo.cat.pool import pool_of
from irtempo.cat.rules import Random, Rule, Selector, even_parts, rule_name
from irtempo.cat.settings import Settings
from irtempo.cat.shortlist import Shortlist
from irtempo.cat.state import State
from irtempo.cat.supply import supply_of
from irtempo.errors import warn


class Design:
    """All that is the same for every person.

    Attributes
    ----------
    bank : ItemBank
        The whole bank. `pool` has those of its items that can be scored, and numbers them anew.
    """

    def __init__(self, bank: ItemBank, rule: Selector, settings: Settings) -> None:
        if isinstance(rule, type) or not callable(rule):
            raise TypeError(f"rule must be a rule such as irt.cat.MI(), or a function; got {rule!r}.")
        self.bank, self.pool, self.rule, self.settings = bank, pool_of(bank), rule, settings
        self.tables = self.pool.tables(settings.length, with_prior=settings.estimator not in ("ml", "wle"))
        if getattr(rule, "uses_times", False):
            self.pool.require_times(rule_name(rule))
        if settings.paced:
            self.pool.require_times("Pacing")
        if settings.paced_by_risk and (hurried := pressure_warning(bank)):
            warn(hurried)
        if settings.estimator == "eap_times":
            bank.time_model("The estimator 'eap_times'")
        self.standards = standards_of(bank, settings)
        self._groups = rule.groups(self.pool) if isinstance(rule, Rule) else None
        if self._groups is not None:
            self._stages = self._fit_stages(self._groups)
        self.supply = supply_of(bank, settings, self._groups)
        self.shortlist = Shortlist(self.pool, self.tables, rule)

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel to worker processes without the tables, which are quicker to build than to send."""
        return Design, (self.bank, self.rule, self.settings)

    def rule_at(self, position: int) -> Selector:
        """The rule that picks the item after so many."""
        return Random() if position < self.settings.random_start else self.rule

    def places_left(self, position: int) -> int:
        """How many more items a test of full length has."""
        return min(self.settings.length or len(self.pool), len(self.pool)) - position

    def index(self, state: State) -> NDArray[np.float32]:
        """The rule's index, persons by items."""
        rule, shape = self.rule_at(state.position), (len(state.ability), len(self.pool))
        index = np.asarray(rule(state))
        if index.dtype.kind not in "biuf" or index.shape not in (shape, shape[1:], (1, shape[1])):
            raise ValueError(
                f"The rule {rule_name(rule)} must return a number for each person and item, shape {shape}; "
                f"it returned {index.dtype} of shape {index.shape}."
            )
        full = index if index.shape == shape else np.broadcast_to(index, shape)
        return np.require(full, np.float32, ["C", "W"])

    def in_stage(self, eligible: NDArray, position: int) -> NDArray[np.bool_]:
        """Those of the items that belong to the rule's current stratum or partition, if any do."""
        return (
            eligible if self._groups is None else _narrowed(eligible, self._groups == self._stages[position])
        )

    def time(self, state: State, pretest: NDArray) -> tuple[NDArray, NDArray] | None:
        """Under pacing, the seconds to allow for each item, and those left for the scored items.

        Each of the `pretest` items that a person still has to come counts as an average one.
        """
        settings = self.settings
        if not settings.paced or settings.time_limit is None:
            return None
        if settings.paced_by_risk:
            places = self.places_left(state.position)
            times = pace.allowances(self.pool, state, places, settings.accepted_risk)
        else:
            times = pace.expected_times(self.pool, state)
        unscored = (pretest >= 0).sum(axis=1)
        left = settings.time_limit - (settings.reserve or 0) - state.time_used[:, 0]
        return times, left - unscored * times.mean(axis=1) if unscored.any() else left

    def has_shortlist(self, position: int, persons: int) -> bool:
        """Whether `shortlist` can stand in for `choose` at this step."""
        settings = self.settings
        if not self.shortlist.serves(persons) or position < settings.random_start:
            return False
        return settings.top == 1 and not (settings.paced or settings.plans_whole_tests or settings.balance)

    def choose(
        self,
        index: NDArray[np.float32],
        position: int,
        seeds: NDArray,
        unused: NDArray,
        counts: NDArray,
        preferred: NDArray | None = None,
        time: tuple[NDArray, NDArray] | None = None,
    ) -> NDArray[np.int64]:
        """The next item of each person, given the items still `unused` and the `counts` in each area.

        The constraints narrow the choice in order of priority. One that would leave nothing is waived.
        """
        eligible = self.supply.balance.most_wanted(unused, counts, position)
        if time is not None:
            eligible = pace.leaving_time(*time, self.places_left(position), unused, eligible)
        eligible = self.in_stage(eligible, position)
        if preferred is not None:
            eligible = _narrowed(eligible, preferred)
        return kernels.pick(index.view(np.int32), eligible, seeds, position, int(self.settings.top))

    def _fit_stages(self, groups: NDArray) -> NDArray[np.intp]:
        name, length = rule_name(self.rule), self.settings.length
        if length is None:
            raise ValueError(f"{name} divides the test into stages, so it needs a length.")
        sizes = np.bincount(groups)
        if length < len(sizes):
            raise ValueError(f"{name} has {len(sizes)} stages, which a test of {length} items cannot hold.")
        stages = even_parts(length, len(sizes))
        for stage in np.flatnonzero(np.bincount(stages) > sizes):
            raise ValueError(
                f"Stage {stage + 1} of {name} needs {np.sum(stages == stage)} items, but its part of the "
                f"bank has {sizes[stage]}. Shorten the test."
            )
        return stages


def _narrowed(eligible: NDArray, wanted: NDArray) -> NDArray[np.bool_]:
    both = eligible & wanted
    none = ~both.any(axis=1)
    both[none] = eligible[none]
    return both
