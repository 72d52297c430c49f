"""Who takes a simulated test: generated persons, or real ones whose answers are replayed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from irtempo.advice import setting
from irtempo.bank import ItemBank
from irtempo.bank.alignment import Alignment
from irtempo.cat.design import Design
from irtempo.cat.estimation import Step
from irtempo.cat.kernels import Stream, uniforms
from irtempo.cat.settings import SEEDS
from irtempo.data import ResponseData, locate
from irtempo.data.labels import as_index, require_unique
from irtempo.errors import DataError, listed, require_count, warn
from irtempo.model import take
from irtempo.model.cells import Cells
from irtempo.model.first_level import draw_cells
from irtempo.persons.tails import normal_scores

type Persons = int | pd.DataFrame | ResponseData | ArrayLike

MOST_CELLS = 50_000_000


@dataclass(frozen=True)
class Generated:
    """Persons who answer as the bank's models say.

    A person's answer and time on an item depend on their seed alone, so they are the same under every rule.
    """

    labels: pd.Index
    ability: NDArray
    speed: NDArray
    seeds: NDArray[np.int64]

    def part(self, rows: slice) -> Self:
        """Some of the persons."""
        return replace(self, **{name: getattr(self, name)[rows] for name in Generated.__dataclass_fields__})

    def offered(self) -> NDArray[np.bool_] | None:
        """Persons by items: what each can be given, if not everything."""
        return None

    def answer(self, bank: ItemBank, rows: NDArray, item: NDArray[np.int64], draw: int = 0) -> Step:
        """What the persons in `rows` do on one item each. Another `draw` has other random numbers.

        An item's own limit cuts the time off. The response is as the item's curve says all the same, since
        that curve describes the recorded responses, however time-outs were scored.
        """
        own, seeds = (take(bank.parameters, item), self.ability[rows], self.speed[rows]), self.seeds[rows]
        category, time = draw_cells(
            bank, *own, lambda side: uniforms(seeds, Stream[side.upper()].value, item + (draw << 32))
        )
        time[~bank.timed[item]] = np.nan
        limits = np.nan if bank.time_limits is None else bank.time_limits[item]
        late = time >= limits
        return Step(item, category.astype(np.int64), np.where(late, limits, time), late)


@dataclass(frozen=True)
class Replayed(Generated):
    """Real persons, who can be given only what they answered. Their full scores stand for the truth."""

    cells: Cells
    needs_times: bool

    def part(self, rows: slice) -> Self:
        return replace(
            super().part(rows), cells=self.cells.take(np.arange(*rows.indices(self.cells.persons)))
        )

    def offered(self) -> NDArray[np.bool_]:
        category, time, _ = self._matrices
        return (category >= 0) & ~(self.needs_times & np.isnan(time))

    def answer(self, bank: ItemBank, rows: NDArray, item: NDArray[np.int64], draw: int = 0) -> Step:
        category, time, timed_out = (matrix[rows, item] for matrix in self._matrices)
        return Step(item, category.astype(np.int64), time, timed_out)

    @cached_property
    def _matrices(self) -> tuple[NDArray, NDArray, NDArray]:
        shape, answers, times = (self.cells.persons, self.cells.items), self.cells.answers, self.cells.times
        category, time, timed_out = np.full(shape, -1, np.int8), np.full(shape, np.nan), np.zeros(shape, bool)
        category[answers.person, answers.item] = answers.category
        time[times.person, times.item], timed_out[times.person, times.item] = times.seconds, times.censored
        return category, time, timed_out


def examinees(design: Design, persons: Persons, rng: np.random.Generator) -> Generated:
    """The persons that a user asks for: a number, abilities, a table of ability and speed, or real data."""
    pool, settings = design.pool, design.settings
    if settings.time_limit is not None:
        pool.require_times("Simulating a time limit")
    if isinstance(persons, ResponseData):
        return _replayed(design, persons, rng)
    drawn = np.ndim(persons) == 0
    if drawn:
        require_count(persons=persons)
    count: int = persons if drawn else len(persons)  # type: ignore[arg-type, assignment]
    require_room(count * (min(settings.length or 100, len(pool)) + settings.pretest))
    table = pd.DataFrame(index=as_index(count)) if drawn else _person_table(persons)
    cohort = pool.bank.cohort
    ability, speed = cohort.draw(rng, count)
    if "ability" in table:
        ability = _numbers(table["ability"])
        mean, variance = cohort.speed_given_ability(normal_scores(cohort, ability))
        speed = mean + np.sqrt(variance) * rng.standard_normal(count)
    if "speed" in table:
        speed = _numbers(table["speed"])
    if pool.bank.time is None:
        speed = np.full(count, np.nan)
    unknown = ~np.isfinite(ability) | (~np.isfinite(speed) & (pool.bank.time is not None))
    if unknown.any():
        raise DataError(f"The persons {listed(table.index[unknown])} lack a finite ability or speed.")
    return Generated(table.index.rename("person"), ability, speed, rng.integers(SEEDS, size=count))


def require_room(cells: float) -> None:
    """Refuse a simulation of too many answers."""
    if cells > MOST_CELLS:
        raise ValueError(f"At most {MOST_CELLS:,} answers can be simulated at once. Use fewer persons.")


def _numbers(column: pd.Series) -> NDArray:
    """NaN for whatever is not a number."""
    return np.array(pd.to_numeric(column, errors="coerce").astype(float))


def _person_table(persons: pd.DataFrame | ArrayLike) -> pd.DataFrame:
    if np.ndim(persons) == 1:
        abilities = persons if isinstance(persons, pd.Series) else np.asarray(persons)
        labels = None if isinstance(persons, pd.Series) else as_index(len(abilities))
        persons = pd.DataFrame({"ability": abilities}, index=labels)
    if not isinstance(persons, pd.DataFrame) or "ability" not in persons or persons.empty:
        raise DataError(
            "A table of persons needs at least one row and a column 'ability', and may have 'speed'. "
            "To replay answers, pass ResponseData."
        )
    require_unique(persons.index, "persons")
    return persons


def _replayed(design: Design, data: ResponseData, rng: np.random.Generator) -> Replayed:
    if data.repeats.size:
        raise DataError(f"Repeated trials cannot be replayed, such as {data.name_cell(data.repeats[0])}.")
    bank, settings = design.pool.bank, design.settings
    if settings.pretest:
        raise ValueError("Real answers cannot be replayed with " + setting("pretest") + ". Leave it out.")
    cells = Alignment(bank, data, skip_unknown=True).whole()
    if not cells.times.item.size and (getattr(design.rule, "uses_times", False) or settings.time_limit):
        raise DataError("This test depends on times, and the data hold none on the bank's items.")
    if (unknown := locate(data.items, bank.labels) < 0).any():
        warn(f"The items {listed(data.items[unknown])} are not calibrated in the bank, and are left out.")
    scores = bank.score(data, skip_unknown=True).reindex(columns=["ability", "speed"])
    ability, speed = np.array(scores, dtype=float).T
    seeds = rng.integers(SEEDS, size=len(scores))
    return Replayed(
        data.persons.rename("person"), ability, speed, seeds, cells, settings.time_limit is not None
    )
