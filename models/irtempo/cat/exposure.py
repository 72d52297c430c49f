"""A cap on exposure rates, by the method of Sympson and Hetter (1985)."""

from concurrent.futures import Executor
from typing import Any

import numpy as np
import pandas as pd

from irtempo.bank import ItemBank
from irtempo.cat.design import Design
from irtempo.cat.examinees import Persons, examinees
from irtempo.cat.rules import Selector
from irtempo.cat.settings import Settings, generator, require_cap
from irtempo.cat.simulation import run
from irtempo.errors import listed, require_count, warn


def sympson_hetter(
    bank: ItemBank,
    rule: Selector,
    max_exposure: float,
    persons: Persons = 2000,
    *,
    rounds: int = 30,
    seed: int | None = None,
    executor: Executor | None = None,
    **settings: Any,
) -> pd.Series:
    """Find the probabilities to pass as `exposure=`, so that no item is given in more than a share of tests.

    An item that the rule selects is given with its probability, and is otherwise set aside for that test.
    Each round simulates fresh persons and scales each probability by cap / exposure rate, up to 1. The last
    third of the rounds is averaged, and one more checks the result: there is a warning if the cap is missed.

    Parameters
    ----------
    max_exposure
        The cap. It holds on average over the population, not within each level of ability as the
        setting `max_exposure` does.
    persons, **settings
        As in `simulate`. Use the settings of the real test: the probabilities hold for no other.

    Returns
    -------
    Series
        The probability of each item, by label.
    """
    require_count(3, rounds=rounds)
    if "exposure" in settings:
        raise TypeError("sympson_hetter computes exposure; leave that setting out.")
    design, rng = Design(bank, rule, Settings.of(settings)), generator(seed)
    require_cap(max_exposure)
    design.supply.require_reachable(max_exposure, design.settings)

    def rates(probabilities: pd.Series) -> tuple[pd.Series, int]:
        controlled = Design(bank, rule, Settings.of(settings | {"exposure": probabilities}))
        result = run(controlled, examinees(controlled, persons, rng), executor)
        return result.exposure, len(result.persons)

    path = [pd.Series(1.0, design.pool.bank.labels)]
    for _ in range(rounds):
        # The floor keeps a probability from leaping up after a round in which its item never came up.
        path.append((path[-1] * max_exposure / rates(path[-1])[0].clip(lower=max_exposure / 2)).clip(1e-6, 1))
    probabilities = pd.concat(path[-(rounds // 3) :], axis=1).mean(axis=1).rename("probability")
    exposure, tests = rates(probabilities)
    if (over := exposure > max_exposure + 4.5 * np.sqrt(max_exposure * (1 - max_exposure) / tests)).any():
        warn(
            f"The items {listed(exposure[over].sort_values(ascending=False).index)} still exceed the cap of "
            f"{max_exposure:g}, with rates up to {exposure.max():.3f}. Try more rounds; if stages, content "
            "or pace leave too few items, only a higher cap or more items will help."
        )
    return probabilities
