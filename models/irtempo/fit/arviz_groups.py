"""`Fit.to_arviz`: the likelihood, the priors and the predictions, beside the draws."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
import xarray as xr
from numpy.typing import NDArray

from irtempo.data import Status
from irtempo.errors import DataError, warn
from irtempo.fit import priors
from irtempo.fit.draws import FEWEST_DRAWS, Draw, each_draw, kept_draws, spread, without_persons
from irtempo.fit.inference_data import statistics, with_free_variables
from irtempo.fit.likelihood import PersonLikelihood
from irtempo.fit.predictive import time_limits, traits_of
from irtempo.graph.declaration import declare
from irtempo.model import Problem, take
from irtempo.model.cells import Cells
from irtempo.model.first_level import item_parameters, replicate
from irtempo.model.responses.base import TINY
from irtempo.persons import posterior as persons_posterior
from irtempo.samplers.base import MOST_PERSON_VALUES

if TYPE_CHECKING:
    from irtempo.fit.fit import Fit

MOST_WORK = 1_200_000_000
"""Of draws x `PersonLikelihood.work`, by default: about a minute at most."""

MOST_REPLICATED_CELLS = 20_000_000
"""Of draws x cells. Each takes 13 bytes."""

PRIOR_DRAWS = 1000


def with_all_groups(fit: "Fit", draws: int | None, seed: int) -> xr.DataTree:
    """The tree that `Fit.to_arviz` describes."""
    export = _Export(fit, draws, np.random.default_rng(seed))
    export.add("log_likelihood", export.log_likelihood)
    export.add("posterior_predictive", export.posterior_predictive)
    export.add("log_prior", export.log_prior)
    export.add("prior", export.prior)
    if export.notes:
        warn(" ".join(export.notes))
    tree = xr.DataTree.from_dict(export.groups)
    tree.attrs["notes"] = " ".join([*export.notes, *export.remarks])
    return tree


class _Export:
    """The groups so far. `notes` say what changes ArviZ's results, and `remarks` what does not."""

    def __init__(self, fit: "Fit", draws: int | None, rng: np.random.Generator) -> None:
        self.fit, self.problem, self.rng = fit, fit.problem, rng
        self.notes: list[str] = []
        self.remarks: list[str] = []
        self.likelihood = PersonLikelihood(fit)
        stored, measured = fit.draws["posterior"].to_dataset(), len(self.likelihood.measured)
        room = max(min(MOST_PERSON_VALUES // measured, MOST_WORK // self.likelihood.work), FEWEST_DRAWS)
        kept = kept_draws(stored, room if draws is None else draws)
        self.count, total = stored.sizes["chain"] * len(kept), stored.sizes["chain"] * stored.sizes["draw"]
        if self.count < total:
            (self.notes if draws is None else self.remarks).append(
                f"The draws are thinned from {total:,} to {self.count:,}, so judge convergence on all of "
                "them, by fit.convergence."
            )
        self.groups = {name: node.to_dataset() for name, node in fit.idata.children.items()}
        self.groups.pop("person_posterior", None)
        if "item_posterior" in self.groups:
            self.groups["posterior"] = self._without_persons(self.groups.pop("item_posterior").sel(draw=kept))
        if self.count < self.groups["posterior"].sizes["chain"] * self.groups["posterior"].sizes["draw"]:
            self.groups["posterior"] = self.groups["posterior"].sel(draw=kept)
        if "sample_stats" in self.groups:
            self.groups["sample_stats"] = statistics(fit.draws["sample_stats"].to_dataset(), kept)
        self.posterior = self.groups["posterior"]
        self.sample = {dim: self.posterior[dim] for dim in ("chain", "draw")}

    def add(self, name: str, build: Callable[[], xr.Dataset]) -> None:
        """Add a group, or else a note of why this fit cannot have it."""
        try:
            self.groups[name] = build()
        except DataError as reason:
            self.groups.pop(name, None)
            self.notes.append(f"There is no {name}. {reason}")

    def log_likelihood(self) -> xr.Dataset:
        """Of each person's whole `record`, with their ability and speed integrated out."""
        measured = self.likelihood.measured
        rows = measured[spread(len(measured), MOST_PERSON_VALUES // self.count)]
        values = np.hstack([*self.likelihood.blocks(self.posterior, rows)])
        if len(rows) < len(measured):
            self.notes.append(
                f"The log likelihood covers {len(rows):,} of {len(measured):,} persons, so psense "
                "understates its weight. irt.checks.loo covers them all."
            )
        record = ("chain", "draw", "person"), values.reshape(self.posterior.sizes["chain"], -1, len(rows))
        return xr.Dataset(
            {"record": record}, self.sample | {"person": np.asarray(self.fit.data.persons[rows])}
        )

    def posterior_predictive(self) -> xr.Dataset:
        """The cells of some persons again. It adds their `observed_data`, and their own log likelihoods.

        Those are coordinates of `log_likelihood`: `loo_pit` finds them there by name, while `loo` and
        `psense`, which take the group's variables, still see each person once.
        """
        self.problem.require_formulas("predictions")
        model, whole, measured = self.problem.model, self.problem.data, self.likelihood.measured
        room = len(measured) * MOST_REPLICATED_CELLS // (self.count * len(whole.item))
        rows = measured[spread(len(measured), room)]
        data = whole.subset(persons=np.isin(np.arange(len(whole.persons)), rows))
        limits, cells = time_limits(whole)[data.item], self.problem.cells.take(rows)
        timed = ~np.isnan(data.time) & ((data.status != Status.TIMED_OUT.value) | np.isfinite(limits))
        places = {
            "response": np.flatnonzero(~np.isnan(data.response) & (model.response is not None)),
            "log_time": np.flatnonzero(timed & (model.time is not None)),
        }
        places = {name: at for name, at in places.items() if at.size}

        def shown(response: NDArray, seconds: NDArray) -> dict[str, NDArray]:
            values = {"response": response, "log_time": np.log(np.minimum(seconds, limits))}
            return {
                k: values[k][at].astype(np.int8 if k == "response" else np.float32)
                for k, at in places.items()
            }

        observed, shape = shown(data.response, data.time), [len(x) for x in self.sample.values()]
        again = {name: np.empty((*shape, len(x)), x.dtype) for name, x in observed.items()}
        logs = {name: np.empty((*shape, len(x)), np.float32) for name, x in observed.items()}
        for place, draw in each_draw(self.posterior):
            traits = self._traits(draw, rows, cells)
            densities = _cell_log_likelihood(self.problem, draw, *traits, cells)
            if model.time is not None:
                densities["log_time"] = densities["log_time"][timed[~np.isnan(data.time)]]
            for name, values in shown(*replicate(model, draw, *traits, data, self.rng)).items():
                again[name][place], logs[name][place] = values, densities[name]

        labels = {
            f"{name}_{kind}": (f"{name}_cell", np.asarray(index[position[at]]))
            for name, at in places.items()
            for kind, index, position in (
                ("person", data.persons, data.person),
                ("item", data.items, data.item),
            )
        }
        self.groups["observed_data"] = xr.Dataset({k: (f"{k}_cell", x) for k, x in observed.items()}, labels)
        if "log_likelihood" in self.groups:
            self.groups["log_likelihood"] = self.groups["log_likelihood"].assign_coords(_by_cell(logs))
        if len(rows) < len(measured):
            self.remarks.append(f"The predictions are for {len(rows):,} of {len(measured):,} persons.")
        return xr.Dataset(_by_cell(again), self.sample | labels)

    def log_prior(self) -> xr.Dataset:
        """Of the priors at the top of the hierarchy, with any potentials that an edit added to them."""
        if self.problem.standalone:
            raise DataError(f"A fit of the {self.fit.model.title} model keeps only its reported variables.")
        return priors.log_prior(self._model, self.posterior, self._added_potentials)

    def prior(self) -> xr.Dataset:
        """Of the items and the hyperparameters."""
        if self._added_potentials:
            raise DataError("The edit of the PyMC model added a potential, which prior draws would ignore.")
        reported = without_persons(self.posterior)
        return priors.prior_draws(self._model, [*map(str, reported)], self.rng, PRIOR_DRAWS)

    @cached_property
    def _model(self) -> pm.Model:
        if self.problem.standalone:
            return self.problem.standalone.declared(self.problem)
        if (edit := self.problem.edit) is None:
            return declare(self.problem, marginal=False)
        if edit.pymc_model is None:
            raise DataError("An edited PyMC model is code, so the saved fit does not hold its priors.")
        return edit.pymc_model

    @property
    def _added_potentials(self) -> list[str]:
        added = {*self.problem.edit.added} - {*self.problem.edit.on_persons} if self.problem.edit else set()
        return [x.name for x in self._model.potentials if x.name in added]

    def _without_persons(self, items: xr.Dataset) -> xr.Dataset:
        self.notes.append("The posterior has no persons, who are too many. Their draws are in fit.idata.")
        if self.problem.standalone:
            return items
        return with_free_variables(self.problem, declare(self.problem, marginal=False), items, self.rng)

    def _traits(self, draw: Draw, rows: NDArray, cells: Cells) -> tuple[Any, Any]:
        """The abilities and speeds of some persons: as the draw has them, or else drawn given its items."""
        if "person" in self.posterior.dims:
            ability, speed = (
                x if x is None else x[rows].astype(float) for x in traits_of(self.problem.model, draw)
            )
            return ability, speed
        if self.problem.edit is not None:
            self.problem.edit.require_whole_likelihood("persons for these draws")
        drawn = persons_posterior(self.problem.model, draw, self.problem.cohort(draw).of(rows), cells)
        return traits_of(self.problem.model, drawn.draws(self.rng))


def _cell_log_likelihood(
    problem: Problem, draw: Draw, ability: Any, speed: Any, cells: Cells
) -> dict[str, Any]:
    """Of each answer, and of each log time, given the person's ability and speed."""
    model, items, logs = problem.model, cells.parameters(item_parameters(problem.model, draw)), {}
    if model.response is not None:
        person, item, category = cells.answers
        chances = model.response.probabilities(take(items, item), ability[person])
        logs["response"] = np.log(chances[category, np.arange(len(item))] + TINY)
    if model.time is not None:
        person, item, seconds, late = cells.times
        logs["log_time"] = model.time.log_density(take(items, item), speed[person], seconds) + np.log(seconds)
        logs["log_time"][late] = model.time.log_survival(
            take(items, item[late]), speed[person[late]], seconds[late]
        )
    return logs


def _by_cell(arrays: dict[str, NDArray]) -> dict[str, tuple]:
    return {name: (("chain", "draw", f"{name}_cell"), values) for name, values in arrays.items()}
