"""A normal curve in place of the posterior: quick estimates with standard errors."""

from collections.abc import Generator
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray

from irtempo.advice import call, use
from irtempo.model import Problem
from irtempo.samplers.base import Arrays, Draws, Sampler
from irtempo.samplers.progress import Progress

if TYPE_CHECKING:
    from irtempo.samplers.nuts.geometry import Geometry

DRAWS = 1000
MOST_GUESSED_ITEMS = 500
LEAST_PERSON_DRAWS = 50
PERSON_VALUES = 250_000
"""Persons are drawn for as many of the draws as make this many values. Their table does not rest on them."""

MOST_ITEM_DEPARTURE, MOST_SHARED_DEPARTURE = 1.0, 2.0
"""The limits of `_departing_items`. The SDs and correlations of a few items are always somewhat skewed."""

FEWEST_PROBES, MOST_PROBES = 16, 128
"""How many draws the verdict rests on. The fewest do where they show no sign of trouble."""


@dataclass(frozen=True, kw_only=True)
class Laplace(Sampler):
    """Approximate estimates and standard errors, for large data and first looks.

    Persons are integrated out as under `NUTS`. The posterior of the rest is replaced by a normal curve with
    the curvature at its mode, moved to allow for skew. No chains run: the fit holds 1,000 draws from that
    curve, and says that it is approximate. The more answers an item has, the better the approximation.
    `fit.convergence` is not ok where the posterior's slope at draws from the curve is far from the curve's.

    It serves one ability, with lognormal times or with none.
    """

    approximate: ClassVar[bool] = True

    def check(self, problem: Problem) -> None:
        response, time, items = problem.model.response, problem.model.time, len(problem.data.items)
        guessed = response is not None and response.guessing_prior and not problem.is_known("guessing").all()
        if guessed and items > MOST_GUESSED_ITEMS:
            raise ValueError(
                f"Laplace estimates guessing for at most {MOST_GUESSED_ITEMS} items, not {items:,}. "
                "Fix guessing at a number, or use " + use(sampler=call("NUTS")) + "."
            )
        if problem.model.dimensions:
            obstacle = "several abilities"
        elif time is None or problem.speed_in_closed_form:
            return
        else:
            obstacle = f"{type(time).__name__} times"
        raise ValueError(
            f"Laplace cannot fit {obstacle}, because it needs the persons to be integrated out. "
            "Use " + use(sampler=call("NUTS")) + "."
        )

    def rounds(
        self, problem: Problem, seed: np.random.SeedSequence, progress: Progress, executor: Executor | None
    ) -> Generator[Draws]:
        progress.stage("Setting up the model")
        from irtempo.samplers.nuts.normal import balanced_normals, fitted_normal, values_at
        from irtempo.samplers.nuts.persons import with_persons
        from irtempo.samplers.nuts.shape import settled
        from irtempo.samplers.nuts.target import Target

        target = Target(problem)
        progress.stage("Approximating the posterior")
        geometry, (for_items, for_persons) = settled(target, fitted_normal), seed.spawn(2)
        points = balanced_normals(np.random.default_rng(for_items), DRAWS, len(geometry.origin))
        stats, recorded = _departing_items(geometry, points), values_at(geometry, points)
        stride = min(-(-DRAWS * len(problem.data.persons) // PERSON_VALUES), DRAWS // LEAST_PERSON_DRAWS)
        yield with_persons(geometry, recorded, stats, for_persons, progress, workers=1, stride=stride)


def _departing_items(geometry: "Geometry", points: NDArray) -> Arrays:
    """Nothing, if the normal curve is a fair likeness of the posterior; or else where it fails, by draw.

    At a point z, the curve's log density has the slope -z. A coordinate departs by the error in that slope
    which a third of the draws exceed, so at 1 the error is as large as the slope itself. Unlike the error in
    the density, this does not grow with the number of items, and it shows which of them is at fault.

    The statistic `departing_item` is the row of the item that is furthest off at a draw, among those that
    depart beyond the limit. It is -1 for a parameter that is no item's own, and NaN for draws not probed.
    """
    function, item = geometry.function(), _item_of_coordinates(geometry)
    limits = np.where(item < 0, MOST_SHARED_DEPARTURE, MOST_ITEM_DEPARTURE)
    for count in (FEWEST_PROBES, MOST_PROBES):
        probed = np.arange(-count // 2, count // 2)  # pairs of opposites
        errors = np.nan_to_num([np.abs(function(z)[1] + z) / limits for z in points[probed]], nan=np.inf)
        departures = np.quantile(errors, 0.68, axis=0, method="nearest")
        if departures.max() < 0.6:
            break
    if not (failing := departures > 1).any():
        return {}
    rows = np.full(len(points), np.nan)
    rows[probed] = item[failing][errors[:, failing].argmax(axis=1)]
    return {"departing_item": rows[None]}


def _item_of_coordinates(geometry: "Geometry") -> NDArray:
    """For each coordinate, the row of its item, or -1."""
    target, fixed = geometry.target, geometry.target.problem.fixed
    item = np.full(len(geometry.origin), -1)
    for name, place in target.variables.slices.items():
        if name == target.item_matrix:
            item[place] = np.nonzero(~fixed)[0]
        elif target.dims.get(name, ())[:1] == ("item",):
            item[place] = np.repeat(np.arange(len(fixed)), len(item[place]) // len(fixed))
    return item
