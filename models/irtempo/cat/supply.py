"""Which items a person can be given at all, and under which rules. Sessions share one `Supply`."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.bank import ItemBank
from irtempo.blueprint import Blueprint
from irtempo.cat.balance import Balance
from irtempo.cat.eligibility import Eligibility, require_reachable
from irtempo.cat.kernels import lottery
from irtempo.cat.overrun import SLOW, Overrun
from irtempo.cat.pace import equally_speeded
from irtempo.cat.pool import Pool, pool_of
from irtempo.cat.pretest import Pretest, new_items
from irtempo.cat.settings import Settings
from irtempo.cat.shadow import Plans, Program
from irtempo.cat.shadow.plans import opening
from irtempo.data.labels import as_text
from irtempo.errors import DataError, listed

_TRIAL_PERSONS = 50


class Start(NamedTuple):
    """What some persons begin with.

    Attributes
    ----------
    unused : ndarray of bool, shape (persons, items)
        The items that each can be given.
    preferred : ndarray of bool, shape (persons, items), or None
        Those to give as long as there are any.
    pretest, due : ndarray, shape (persons, count)
        As from `Pretest.draw`.
    """

    unused: NDArray[np.bool_]
    preferred: NDArray[np.bool_] | None
    plans: Plans | None
    pretest: NDArray
    due: NDArray


class Supply:
    """The part of a design that does not depend on the rule's index. Get one from `supply_of`.

    Attributes
    ----------
    usable : ndarray of bool, shape (items,)
        False for items that are barred, only for pretesting, or of content with a share of 0.
    program : Program or None
        The rules, if items are chosen by shadow tests.
    too_little_time : str
        Why the default risk of pacing cannot be kept; empty if it can. A stated risk is then refused.
    """

    def __init__(self, bank: ItemBank, settings: Settings, groups: NDArray | None) -> None:
        pool, new = pool_of(bank), new_items(bank, settings)
        self.balance = Balance(pool.bank.content, settings.balance, settings.shares)
        self.usable = (self.balance.shares[self.balance.area] > 0) & ~new[pool.places]
        self.program, rules, blueprint = None, None, settings.blueprint or Blueprint()
        if settings.plans_whole_tests:
            assert settings.length is not None
            usable = np.bincount(pool.places, self.usable, len(bank)) > 0
            rules = planned = blueprint.constraints(bank, usable=usable)
            self.usable = rules.allowed[pool.places]
            if settings.equal_time is not None:
                pool.require_times("Equal speededness")
                target = settings.equal_time, settings.length, settings.time_tolerance
                planned = equally_speeded(rules, pool, *target)
            strict = bool(blueprint) or settings.equal_time is not None
            self.program = Program(planned, pool.places, settings.length, self.balance, strict=strict)
        if not self.usable.any():
            raise DataError("These settings leave no item that could be scored.")
        self.pretest = Pretest(bank, pool, new, rules, settings) if settings.pretest else None
        self._chances = None if settings.exposure is None else _chances(bank, settings.exposure)
        self._eligibility = None
        if (cap := settings.max_exposure) is not None and cap < 1:
            self.require_reachable(cap, settings)
            strata = [self.balance.area, *([] if groups is None else [groups])]
            content = [pd.factorize(pool.bank.content[column])[0] for column in blueprint.content]
            self._eligibility = Eligibility(pool, self.usable, cap, self.program, strata, content)
        self.too_little_time = ""
        if settings.paced_by_risk and not settings.stops_when_sure:
            self.too_little_time = self._overrun(pool, settings).complaint(settings)
            if self.too_little_time and settings.risk is not None:
                raise DataError(self.too_little_time)

    def require_reachable(self, cap: float, settings: Settings) -> None:
        """Refuse a cap on exposure that the size of the pool, or of a balanced area, rules out."""
        items, pretest = int(self.usable.sum()), self.pretest
        fixed = settings.length is not None and (self.program is not None or not settings.may_end_early)
        length = min(settings.length if fixed and settings.length else settings.min_length, items)
        require_reachable(cap, length + (pretest.count if pretest and pretest.from_pool else 0), items)
        if pretest and not pretest.from_pool:
            require_reachable(cap, pretest.count, len(pretest.items), "pretest items")
        if settings.max_exposure is not None:
            for members, share, words in zip(
                self.balance.members, self.balance.shares, self.balance.words, strict=False
            ):
                require_reachable(cap, share * length, int((members & self.usable).sum()) or 1, words)

    def start(self, seeds: NDArray[np.int64], offered: NDArray[np.bool_] | None) -> Start:
        """Draw the lots of some persons, who can be given only what is `offered`."""
        unused = np.tile(self.usable, (len(seeds), 1)) if offered is None else self.usable & offered
        # Sympson and Hetter draw an item's lot when it is selected, at most once a test. Drawing all lots
        # beforehand comes to the same, and leaves nothing to remember.
        preferred = None if self._chances is None else lottery(seeds, self._chances)
        admitted = preferred if self._eligibility is None else self._eligibility.draw(seeds)
        program, plans, planned = self.program, None, None
        if program is not None:
            quotas, tests = program.quotas(unused), np.tile(program.start, (len(seeds), 1))
            if admitted is not None or offered is not None or self.pretest is not None:
                admitted = unused if admitted is None else admitted
                price = 0.0 if self._eligibility is None else self._eligibility.price
                tests, found = opening(program, seeds, unused, admitted, price)
                planned = tests[:, : program.items]
                unused &= (admitted | planned) & found[:, None]
            plans, preferred = Plans(program, tests, quotas), None
        elif self._eligibility is not None and admitted is not None:
            unused &= admitted
        none = np.zeros((len(seeds), 0), np.int64)
        seeded = (none, none) if self.pretest is None else self.pretest.draw(seeds, unused, planned)
        return Start(unused, preferred, plans, *seeded)

    def _overrun(self, pool: Pool, settings: Settings) -> Overrun:
        """The times of the quickest tests that the lots leave open. A seeded item counts as average."""
        alike = self._eligibility is None and self._chances is None
        start, cohort = self.start(np.arange(1 if alike else _TRIAL_PERSONS), None), pool.bank.cohort
        assert start.plans is not None
        slow = pool.time_moments.log_mean(np.array([cohort.speed_mean + SLOW * cohort.speed_sd]))[0]
        tests = start.plans.quickest(start.unused, np.exp(slow, dtype=float))
        return Overrun.of(pool, tests + settings.pretest / len(pool))


def supply_of(bank: ItemBank, settings: Settings, groups: NDArray | None) -> Supply:
    """The supply under these settings. The last few are kept, so that a server prepares a blueprint once."""
    stages = None if groups is None or settings.max_exposure is None else tuple(groups.tolist())
    return _recent_supply(bank, json.dumps(settings.stored()), stages)


@lru_cache(maxsize=16)
def _recent_supply(bank: ItemBank, settings: str, stages: tuple[int, ...] | None) -> Supply:
    return Supply(bank, Settings.of(json.loads(settings)), None if stages is None else np.array(stages))


def _chances(bank: ItemBank, given: Mapping[str, float]) -> NDArray:
    if unknown := sorted(given.keys() - set(as_text(bank.labels).tolist())):
        raise DataError(f"exposure names the items {listed(unknown)}, which are not in the bank.")
    return np.array([given.get(label, 1.0) for label in as_text(pool_of(bank).bank.labels).tolist()])
