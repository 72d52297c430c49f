"""Many adaptive tests at once."""

from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.bank import ItemBank
from irtempo.cat.batch import GOING_ON, REASONS, Batch
from irtempo.cat.design import Design
from irtempo.cat.estimation import Step
from irtempo.cat.examinees import Generated, Persons, examinees, require_room
from irtempo.cat.results import Simulation
from irtempo.cat.rules import Selector, rule_name
from irtempo.cat.settings import Settings, generator

_BATCH = 1024
_RESULTS = ("ability", "ability_sd", "speed", "speed_sd")


def simulate(
    bank: ItemBank,
    rule: Selector,
    persons: Persons = 1000,
    *,
    seed: int | None = None,
    executor: Executor | None = None,
    **settings: Any,
) -> Simulation:
    """Give an adaptive test to many persons.

    Parameters
    ----------
    persons
        How many to draw from the bank's population; their abilities; a table of their `ability` and perhaps
        `speed`; or `ResponseData`, whose answers and times are then replayed.
    seed
        With one seed, every rule meets the same persons, who answer a given item in the same way.
    executor
        Spreads blocks of persons over workers, with identical results.
    **settings
        Stopping, estimation, exposure and content: see `Settings`.

    Examples
    --------
    >>> from irtempo import cat
    >>> result = simulate(cat.paper_bank(1, seed=1), cat.MI(), persons=200, length=20, seed=1)
    >>> float(result.criteria["length_mean"])
    20.0
    """
    design = Design(bank, rule, Settings.of(settings))
    return run(design, examinees(design, persons, generator(seed)), executor)


def run(design: Design, group: Generated, executor: Executor | None = None) -> Simulation:
    """Test examinees under a design."""
    blocks = (group.part(slice(start, start + _BATCH)) for start in range(0, len(group.seeds), _BATCH))
    results = (map if executor is None else executor.map)(partial(_run_block, design), blocks)
    first = next(results)
    require_room(first["length"].mean() * len(group.seeds))  # only now is an open-ended length known
    parts = [first, *results]
    columns = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    answers = Step(*(columns.pop(f"cell_{name}") for name in Step._fields))
    columns["reason"] = pd.Categorical.from_codes(columns["reason"], REASONS)
    truth = {"true_ability": group.ability, "true_speed": group.speed}
    table = pd.DataFrame(truth | columns | {"seed": group.seeds}, index=group.labels)
    return Simulation(design.pool.bank, rule_name(design.rule), design.settings, table, answers)


def _run_block(design: Design, group: Generated) -> dict[str, NDArray]:
    """The result of each person, and their answers in the order given."""
    batch, size = Batch(design, group.seeds, group.offered()), len(group.seeds)
    rows, steps = np.arange(size), []
    results = np.full((len(_RESULTS), size), np.nan)
    length, reason, time = np.zeros(size, np.int64), np.zeros(size, np.int8), np.zeros(size)
    while True:
        reasons = batch.reasons()
        if (over := reasons != GOING_ON).any():
            length[rows[over]], reason[rows[over]] = batch.position, reasons[over]
            if batch.position:
                results[:, rows[over]] = np.vstack(batch.estimates.reported())[:, over]
            if over.all():
                break
            batch.keep(~over)
            rows = rows[~over]
        step = group.answer(design.pool.bank, rows, batch.select())
        batch.record(step)
        time[rows] += step.time
        steps.append((rows, step))
    totals = {"length": length, "time": np.where(length > 0, time, np.nan), "reason": reason}
    return dict(zip(_RESULTS, results, strict=True)) | totals | _by_person(steps, length)


def _by_person(steps: list[tuple[NDArray, Step]], length: NDArray) -> dict[str, NDArray]:
    first = np.cumsum(length) - length
    cells = [np.empty(length.sum(), kind) for kind in (np.int32, np.int8, np.float64, np.bool_)]
    for position, (rows, step) in enumerate(steps):
        for column, values in zip(cells, step, strict=True):
            column[first[rows] + position] = values
    return {f"cell_{name}": column for name, column in zip(Step._fields, cells, strict=True)}
