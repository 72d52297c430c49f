"""Drawing the same persons again under each of many draws of the items."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.patterns import Patterns
from irtempo.model import Cohort, Items
from irtempo.model.cells import Cells
from irtempo.model.cohort import POSTERIOR_NAMES
from irtempo.model.first_level import Formulas, item_parameters
from irtempo.persons.choice import posterior
from irtempo.persons.grid import Grid

BATCH_DRAWS, BATCH_CELLS, BATCH_NODES = 20, 2**21, 2**19
"""The most that a batch may have. Nodes count once for each item, as in the table of its curves."""

type Given = tuple[Items, Cohort, NDArray | None]
"""A draw of the items, the population in it, and the persons' speeds if they were sampled too."""


def drawn_persons(
    model: Formulas, draws: Iterator[Given], cells: Cells, grid: Grid, rng: np.random.Generator
) -> Iterator[dict[str, NDArray]]:
    """The persons' traits, as arrays of draws x persons, for some of the `draws` at a time.

    Unless a test is large, setting up a posterior takes longer than drawing from it. So several draws are
    taken as one larger test, in which each has persons and items of its own. A term or a shape belongs to
    all of a test, so with those the draws go one by one.
    """
    count = max(len(cells.answers.item), len(cells.times.item), 1)
    size = min(BATCH_DRAWS, BATCH_CELLS // count, BATCH_NODES // (cells.items * grid.size))
    copied = lru_cache(1)(partial(_Copies.made, cells))
    for first in draws:
        batch = [first, *islice(draws, 0 if model.terms or first[1].shape else max(size - 1, 0))]
        items, cohort, speed = batch[0] if len(batch) == 1 else _together(model, batch, cells.persons)
        copies = cells if len(batch) == 1 else copied(len(batch))
        drawn = posterior(model, items, cohort, copies, grid=grid, known_speed=speed).draws(rng)
        yield {name: values.reshape(len(batch), cells.persons) for name, values in drawn.items()}


def _together(model: Formulas, batch: Sequence[Given], persons: int) -> Given:
    draws, cohorts, speeds = zip(*batch, strict=True)
    fields: dict[str, Any] = {name: np.empty((len(batch), persons)) for name in POSTERIOR_NAMES}
    for k, cohort in enumerate(cohorts):
        for name, values in fields.items():
            values[k] = getattr(cohort, name)
    return (
        {name: np.concatenate([draw[name] for draw in draws]) for name in item_parameters(model, draws[0])},
        Cohort(**{name: values.ravel() for name, values in fields.items()}),
        None if speeds[0] is None else np.concatenate(speeds),
    )


@dataclass(frozen=True, eq=False)
class _Copies(Cells):
    """Copies of some cells, each with its own persons and items. Cells made from these have no `original`."""

    original: Cells | None = field(default=None, init=False)

    @classmethod
    def made(cls, cells: Cells, count: int) -> Cells:
        def tiled(record: Any) -> Any:
            copy = np.arange(count, dtype=np.int32)[:, None]
            places = record.person + copy * cells.persons, record.item + copy * cells.items
            return type(record)(*map(np.ravel, places), *(np.tile(values, count) for values in record[2:]))

        sizes = count * cells.persons, count * cells.items
        copies = cls(*sizes, tiled(cells.answers), tiled(cells.times), resolution=cells.resolution)
        object.__setattr__(copies, "original", cells)
        return copies

    def sum_by_time(self, coefficients: Sequence[NDArray]) -> NDArray:
        if self.original is None:
            return super().sum_by_time(coefficients)
        columns = [values.reshape(-1, self.original.items).T for values in coefficients]
        return self.original.sum_by_time(columns).T.ravel()

    def patterns(self, categories: int) -> Patterns:
        return super().patterns(categories) if self.original is None else self.derived(_tiled, categories)


def _tiled(copies: Any, categories: int) -> Patterns:
    items, own = copies.original.items, copies.original.patterns(categories)
    copy = np.arange(copies.items // items)[:, None]
    table = np.arange(categories * copies.items).reshape(categories, len(copy), items).swapaxes(0, 1)
    merged = table.size + copy * len(own.merges) + np.arange(len(own.merges))
    new = np.hstack([table.reshape(len(copy), -1), merged]).astype(np.int32)  # by copy and original row
    starts = np.append(0, own.starts[1:] + copy * len(own.rows)).astype(np.int32)
    merges = new.take(own.merges, axis=1).reshape(-1, 2)
    return own._replace(merges=merges, starts=starts, rows=new.take(own.rows, axis=1).ravel())
