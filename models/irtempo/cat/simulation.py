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
from irtempo.errors import listed, warn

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
        Stopping, estimation, blueprint, time and exposure: see `Settings`.

    Examples
    --------
    >>> from irtempo import cat
    >>> result = simulate(cat.paper_bank(1, seed=1), cat.MI(), persons=200, length=20, seed=1)
    >>> float(result.criteria["length_mean"])
    20.0
    """
    design = Design(bank, rule, Settings.of(settings))
    result = run(design, examinees(design, persons, generator(seed)), executor)
    _warn_of_shortfalls(result)
    return result


def run(design: Design, group: Generated, executor: Executor | None = None) -> Simulation:
    """Test examinees under a design."""
    blocks = (group.part(slice(start, start + _BATCH)) for start in range(0, len(group.seeds), _BATCH))
    results = (map if executor is None else executor.map)(partial(_run_block, design), blocks)
    first = next(results)
    require_room(first["length"].mean() * len(group.seeds))  # only now is an open-ended length known
    parts = [first, *results]
    columns = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    answers, scored = (
        Step(*(columns.pop(f"cell_{name}") for name in Step._fields)),
        columns.pop("cell_scored"),
    )
    columns["reason"] = pd.Categorical.from_codes(columns["reason"], REASONS)
    truth = {"true_ability": group.ability, "true_speed": group.speed}
    if (standards := design.standards) is not None:
        levels = np.where(np.isnan(group.ability), -1, standards.reached(group.ability))
        for name, codes in {"level": columns["level"], "true_level": levels}.items():
            columns[name] = pd.Categorical.from_codes(codes, standards.levels, ordered=True)
    table = pd.DataFrame(truth | columns | {"seed": group.seeds}, index=group.labels)
    bank = design.bank if design.settings.pretest else design.pool.bank
    return Simulation(bank, rule_name(design.rule), design.settings, table, answers, scored)


def _run_block(design: Design, group: Generated) -> dict[str, NDArray]:
    """The result of each person, and their answers in the order given."""
    batch, size, pretest = (
        Batch(design, group.seeds, group.offered()),
        len(group.seeds),
        design.supply.pretest,
    )
    rows, steps = np.arange(size), []
    results, level, sure = np.full((len(_RESULTS), size), np.nan), np.full(size, -1), np.full(size, np.nan)
    length, reason, time = np.zeros(size, np.int64), np.zeros(size, np.int8), np.zeros(size)
    while True:
        reasons = batch.reasons()
        if (over := reasons != GOING_ON).any():
            length[rows[over]], reason[rows[over]] = batch.position, reasons[over]
            if batch.position:
                results[:, rows[over]] = np.vstack(batch.estimates.reported())[:, over]
                if design.standards is not None:
                    level[rows[over]], sure[rows[over]] = (values[over] for values in batch.decisions())
            if over.all():
                break
            batch.keep(~over)
            rows = rows[~over]
        if pretest is not None and (some := np.flatnonzero((due := batch.unscored_due()) >= 0)).size:
            step = group.answer(pretest.simulated, rows[some], due[some], draw=1)
            step.category[~design.bank.scored[step.item]] = -1
            batch.record_unscored(some, step.item, step.time)
            steps.append((rows[some], step, False))
        else:
            step = group.answer(design.pool.bank, rows, batch.select())
            batch.record(step)
            steps.append((rows, step._replace(item=design.pool.places[step.item]) if pretest else step, True))
        time[steps[-1][0]] += step.time
    given = np.bincount(np.concatenate([rows[:0], *(rows for rows, _, _ in steps)]), minlength=size)
    totals = {"length": length, "time": np.where(given > 0, time, np.nan), "reason": reason}
    if pretest is not None:
        totals["pretest"] = given - length
    if design.standards is not None:
        totals |= {"level": level, "level_probability": sure}
    return dict(zip(_RESULTS, results, strict=True)) | totals | _by_person(steps, given)


def _by_person(steps: list[tuple[NDArray, Step, bool]], given: NDArray) -> dict[str, NDArray]:
    place = np.cumsum(given) - given
    cells = [np.empty(given.sum(), kind) for kind in (np.int32, np.int8, np.float64, np.bool_, np.bool_)]
    for rows, step, scored in steps:
        for column, values in zip(cells, (*step, scored), strict=True):
            column[place[rows]] = values
        place[rows] += 1
    return {f"cell_{name}": column for name, column in zip((*Step._fields, "scored"), cells, strict=True)}


def _warn_of_shortfalls(result: Simulation) -> None:
    """Say where the pool could not deliver what the settings promise."""
    settings, persons = result.settings, result.persons
    if settings.blueprint is not None and (empty := (persons["reason"] == "exhausted").to_numpy()).any():
        warn(
            f"The persons {listed(persons.index[empty])} did not answer the items for any test that meets "
            "the blueprint, and are left out."
        )
    if settings.paced_by_risk:
        risk, share = settings.accepted_risk, (persons["time"] > settings.time_limit).mean()
        if share > risk + 3 * np.sqrt(risk * (1 - risk) / len(persons)):
            warn(
                f"{share:.1%} of the persons ran out of time, against a risk of {100 * risk:g}%: even the "
                "quickest tests open to them take too long. Allow more time, or shorten the test."
            )
