"""A bank, a rule and settings, checked against each other; and the choice of the next item."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.bank import ItemBank
from irtempo.cat import kernels
from irtempo.cat.pool import pool_of
from irtempo.cat.rules import Random, Rule, Selector, even_parts, rule_name
from irtempo.cat.settings import Settings
from irtempo.cat.state import State
from irtempo.data.labels import as_text
from irtempo.errors import DataError, listed


class Design:
    """All that is the same for every person.

    Attributes
    ----------
    usable : ndarray of bool, shape (items,)
        False for items whose content has a share of 0.
    exposure : ndarray, shape (items,), or None
        The probability with which each item is admitted to a test.
    area, shares : ndarray
        Each item's content area, and each area's share. Without balancing there is one area.
    """

    def __init__(self, bank: ItemBank, rule: Selector, settings: Settings) -> None:
        if isinstance(rule, type) or not callable(rule):
            raise TypeError(f"rule must be a rule such as irt.cat.MI(), or a function; got {rule!r}.")
        self._bank, self.pool, self.rule, self.settings = bank, pool_of(bank), rule, settings
        self.tables = self.pool.tables(settings.length)
        if getattr(rule, "uses_times", False):
            self.pool.require_times(rule_name(rule))
        if settings.pace:
            self.pool.require_times("pace")
        if settings.estimator == "eap_times":
            bank.time_model("The estimator 'eap_times'")
        self.area, self.shares = self._content()
        self.usable = self.shares[self.area] > 0
        self.exposure = self._exposure(bank)
        self._groups = rule.groups(self.pool) if isinstance(rule, Rule) else None
        if self._groups is not None:
            self._stages = self._fit_stages(self._groups)

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel to worker processes without the tables, which are quicker to build than to send."""
        return Design, (self._bank, self.rule, self.settings)

    def choose(
        self, state: State, seeds: NDArray, unused: NDArray, admitted: NDArray, counts: NDArray
    ) -> NDArray[np.int64]:
        """The next item of each person, given the items still `unused` and the `counts` in each area.

        The constraints narrow the choice in order of priority. One that would leave nothing is waived.
        """
        eligible = unused
        if len(self.shares) > 1:
            eligible = eligible & self._most_wanted(unused, counts, state.position)
        if self.settings.pace:
            eligible = self._within_time(state, unused, eligible)
        if self._groups is not None:
            eligible = _narrowed(eligible, self._groups == self._stages[state.position])
        if self.exposure is not None:
            eligible = _narrowed(eligible, admitted)
        rule = Random() if state.position < self.settings.random_start else self.rule
        index = _as_index(rule, state, eligible.shape)
        return kernels.pick(index.view(np.int32), eligible, seeds, state.position, int(self.settings.top))

    def _most_wanted(self, unused: NDArray, counts: NDArray, position: int) -> NDArray[np.bool_]:
        """The items of the areas furthest behind their share, among areas that have items left."""
        left = np.column_stack(
            [(unused & (self.area == area)).any(axis=1) for area in range(counts.shape[1])]
        )
        behind = np.where(left, self.shares * (position + 1) - counts, -np.inf)
        return (behind >= behind.max(axis=1, keepdims=True) - 1e-9).take(self.area, axis=1)

    def _within_time(self, state: State, unused: NDArray, eligible: NDArray) -> NDArray[np.bool_]:
        """The items after which the shortest of the rest still fit the limit; failing any, the shortest."""
        length, limit = self.settings.length or 0, (self.settings.time_limit or 0) - self.settings.reserve
        later = min(length, len(self.pool)) - state.position - 1
        time = state.expected_time
        shortest = np.partition(np.where(unused, time, np.inf), later, axis=1)[:, : later + 1]
        shortest = np.nan_to_num(shortest, posinf=0).astype(float)  # the person's items may run out sooner
        spare = limit - state.time_used - shortest[:, :later].sum(axis=1, keepdims=True)
        # An item that is itself among the shortest has to be replaced there by the next shortest.
        allowed = np.where(spare >= shortest[:, later:], spare, 0)
        least = np.where(eligible, time, np.inf).min(axis=1, keepdims=True)
        return eligible & (time <= np.maximum(allowed, least))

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

    def _content(self) -> tuple[NDArray[np.intp], NDArray]:
        content, column, shares = self.pool.bank.content, self.settings.balance, self.settings.shares
        if column is None:
            return np.zeros(len(self.pool), np.intp), np.ones(1)
        if column not in content:
            has = listed(content.columns, 12) or "none; add one with bank.with_content(table)"
            raise DataError(f"The bank has no content column '{column}'. It has {has}.")
        if (blank := content[column].isna()).any():
            raise DataError(f"The items {listed(content.index[blank])} have no value of '{column}'.")
        area, names = pd.factorize(as_text(content[column]))
        if shares is not None and set(shares) != set(names):
            raise ValueError(
                f"shares must name each value of '{column}', which are {listed(names, 12)}; "
                f"it names {listed(shares, 12)}. A share may be 0."
            )
        weights = np.bincount(area) if shares is None else np.array([shares[name] for name in names])
        if not weights.any():
            raise ValueError("At least one share must be positive.")
        return area, weights / weights.sum()

    def _exposure(self, bank: ItemBank) -> NDArray | None:
        if (given := self.settings.exposure) is None:
            return None
        if unknown := sorted(given.keys() - set(as_text(bank.labels).tolist())):
            raise DataError(f"exposure names the items {listed(unknown)}, which are not in the bank.")
        return np.array([given.get(label, 1.0) for label in as_text(self.pool.bank.labels).tolist()])


def _narrowed(eligible: NDArray, wanted: NDArray) -> NDArray[np.bool_]:
    both = eligible & wanted
    none = ~both.any(axis=1)
    both[none] = eligible[none]
    return both


def _as_index(rule: Selector, state: State, shape: tuple[int, ...]) -> NDArray[np.float32]:
    index = np.asarray(rule(state))
    if index.dtype.kind not in "biuf" or index.shape not in (shape, shape[1:], (1, shape[1])):
        raise ValueError(
            f"The rule {rule_name(rule)} must return a number for each person and item, shape {shape}; "
            f"it returned {index.dtype} of shape {index.shape}."
        )
    full = index if index.shape == shape else np.broadcast_to(index, shape)
    return np.require(full, np.float32, ["C", "W"])
