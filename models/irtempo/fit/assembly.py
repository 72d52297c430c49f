"""From a sampler's arrays to a labelled `Fit`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from irtempo.data import ResponseData
from irtempo.fit.convergence import Convergence
from irtempo.fit.engagement import engagement
from irtempo.fit.fit import Fit
from irtempo.fit.guesses import Guesses
from irtempo.fit.persons import BALANCED_DRAWS, SCORE_DRAWS, digest, scores, spread_draws
from irtempo.model import Cohort, Problem
from irtempo.model.terms.rapid_guessing import mixing
from irtempo.persons.mixtures import person_means
from irtempo.samplers.base import Arrays, Draws, Sampler


def labelled(problem: Problem, draws: Draws) -> xr.DataTree:
    """The draws of items and hyperparameters as a DataTree in ArviZ's layout."""
    groups = {"posterior": _dataset(draws.posterior, draws.dims, {**draws.coords, **problem.coords})}
    if draws.stats:
        groups["sample_stats"] = _dataset(draws.stats, {}, {})
    return xr.DataTree.from_dict(groups)


def finished(
    problem: Problem,
    sampler: Sampler,
    seed: int,
    draws: Draws,
    convergence: Convergence,
    *,
    guesses: Guesses | None = None,
    reference: Cohort | None = None,
) -> Fit:
    """Add the persons to the last round of draws."""
    data, tree = problem.data, labelled(problem, draws)
    guesses = guesses or Guesses(data, np.zeros(len(data.item), dtype=bool))
    posterior = tree["posterior"].to_dataset()
    some = spread_draws(posterior, BALANCED_DRAWS if sampler.approximate else SCORE_DRAWS)
    table, kept, numbers = digest(problem, draws, some, approximate=sampler.approximate)
    table.loc[_unmeasured(problem, data)] = np.nan
    parts = [table]
    if mixing(getattr(problem.model, "terms", ())) and problem.has_formulas:
        engaged, timed = engagement(problem, posterior), ~np.isnan(data.time)
        guesses = Guesses(data, engaged < 0.5, modelled=True)
        table.insert(0, "engagement", person_means(engaged[timed], data.person[timed], len(data.persons)))
    if guesses.data.times.item.size and guesses.data.answers.item.size:
        parts.insert(0, pd.DataFrame(guesses.columns()))
    if "response" in problem.model.sides and problem.has_formulas:
        parts.insert(0, _scores(problem, some, guesses, reference))
    answers, times = _counts(guesses.data)
    note = np.where(_unmeasured(problem, guesses.data), "unmeasured", "").astype(object)
    note[guesses.data.person[guesses.cells]] = f"rapid guesses {guesses.fate}"
    table = pd.concat(parts, axis=1).assign(answers=answers, times=times, note=note.astype(str))

    persons = _dataset(kept, dict.fromkeys(kept, ("person",)), {**problem.coords, "draw": numbers})
    posterior = posterior.merge(_dataset(draws.auxiliary, draws.dims, {**draws.coords, **problem.coords}))
    thinned = bool(kept) and persons.sizes["draw"] != posterior.sizes["draw"]
    tree["posterior"] = posterior if thinned else posterior.merge(persons)
    if thinned:
        tree["person_posterior"] = persons
    table.index = data.persons.rename("person")
    return Fit(
        problem=problem,
        sampler=sampler,
        seed=seed,
        draws=tree,
        persons=table,
        convergence=convergence,
        guesses=guesses,
        reference=reference,
    )


def _scores(
    problem: Problem, draws: list[Arrays], guesses: Guesses, reference: Cohort | None
) -> pd.DataFrame:
    """The score from every answer and, where answers were timed, that without the rapid guesses."""

    def scored(data: ResponseData) -> pd.DataFrame:
        table = scores(problem if data is problem.data else replace(problem, data=data), draws, reference)
        table.loc[_counts(data)[0] == 0] = np.nan
        return table

    score = scored(guesses.data)
    if not guesses.data.times.item.size:
        return score
    moderated, rows = score.copy(), np.unique(guesses.data.person[guesses.cells])
    if rows.size:
        moderated.iloc[rows] = scored(guesses.engaged).iloc[rows]
    return pd.concat([score, moderated.add_prefix("moderated_")], axis=1)


def _counts(data: ResponseData) -> list[NDArray]:
    return [np.bincount(cells.person, minlength=len(data.persons)) for cells in (data.answers, data.times)]


def _unmeasured(problem: Problem, data: ResponseData) -> NDArray[np.bool_]:
    (answers, times), sides = _counts(data), problem.model.sides
    return answers * ("response" in sides) + times * ("time" in sides) == 0


def _dataset(arrays: Arrays, dims: Mapping[str, Sequence[str]], coords: Mapping[str, Any]) -> xr.Dataset:
    dataset = xr.Dataset({name: (("chain", "draw", *dims.get(name, ())), v) for name, v in arrays.items()})
    labels = {dim: np.asarray(coords.get(str(dim), range(size))) for dim, size in dataset.sizes.items()}
    return dataset.assign_coords(labels)
