"""Drawing the same persons again under each of many draws of the items."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from irtempo.model import Cohort, Items
from irtempo.model.cells import Cells
from irtempo.model.cohort import POSTERIOR_NAMES
from irtempo.model.first_level import Formulas, item_parameters
from irtempo.persons.choice import posterior
from irtempo.persons.grid import Grid

BATCH_CELLS = 2**17

type Given = tuple[Items, Cohort, NDArray | None]
"""A draw of the items, the population in it, and the persons' speeds if they were sampled too."""


def drawn_persons(
    model: Formulas, draws: Iterator[Given], cells: Cells, grid: Grid, rng: np.random.Generator
) -> Iterator[dict[str, NDArray]]:
    """The persons' traits, as arrays of draws x persons, for some of the `draws` at a time.

    In a small test, setting up a posterior takes longer than drawing from it. Several draws are therefore
    taken as one larger test, in which each has persons and items of its own. A term or a shape belongs to
    all of a test, so with those the draws go one by one.
    """
    size = BATCH_CELLS // max(len(cells.answers.item), len(cells.times.item), cells.items * grid.size // 4)
    for first in draws:
        batch = [first, *islice(draws, 0 if model.terms or first[1].shape else max(size - 1, 0))]
        items, cohort, speed = batch[0] if len(batch) == 1 else _together(model, batch, cells.persons)
        copies = cells if len(batch) == 1 else cells.derived(_copies, len(batch))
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


def _copies(cells: Cells, count: int) -> Cells:
    copies = cells.take(np.tile(np.arange(cells.persons), count))

    def shifted(record: Any) -> Any:
        return record._replace(item=record.item + record.person // cells.persons * cells.items)

    return replace(
        copies, items=count * cells.items, answers=shifted(copies.answers), times=shifted(copies.times)
    )
