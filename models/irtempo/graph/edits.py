"""Finding what a user's edit changed, by holding the edited PyMC model against a fresh one."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace

import numpy as np
import pymc as pm
from numpy.typing import NDArray
from pymc.model.fgraph import ModelData, fgraph_from_model, model_from_fgraph
from pytensor.graph.traversal import ancestors

from irtempo._compiled.tape.graphs import evaluate
from irtempo._compiled.tensors import TENSORS
from irtempo.errors import DataError, listed
from irtempo.graph.declaration import declare
from irtempo.graph.marginal import declare_marginal
from irtempo.graph.sampled import check_sampled
from irtempo.graph.start import starting_values, unconstrained
from irtempo.model import Array, Problem
from irtempo.model.cohort import POSTERIOR_NAMES, SPREADS
from irtempo.model.edit import FIRST_LEVEL, Edit
from irtempo.model.shape import SHAPE

_REBUILD = "Edit the one that model.to_pymc gives for these same data, model and anchors."


def examined(problem: Problem, edited: pm.Model) -> Edit:
    """The differences from the problem's own model. Raises if `edited` did not start as that model."""
    if not isinstance(edited, pm.Model):
        raise TypeError(f"pymc_model must be a pymc.Model, not {type(edited).__name__}. {_REBUILD}")
    marginal = not {"response", "time", "ability", "speed"} & {rv.name for rv in edited.basic_RVs}
    fresh = declare(problem, marginal=marginal)
    _check_origin(problem, edited, fresh)
    values, terms = _some_values(problem, edited), [*edited.basic_RVs, *edited.potentials]
    added = [x.name for x in (*terms, *edited.deterministics) if x.name not in fresh.named_vars]
    own = [*fresh.basic_RVs, *fresh.potentials, *fresh.deterministics]
    persons = {
        edited[name] for name in ("ability", "ability_normal_score", "speed") if name in edited.named_vars
    }
    edit = Edit(
        added=tuple(added),
        changed=tuple(x.name for x in own if not _is_unchanged(x.name, edited, fresh, values)),
        on_persons=tuple(x.name for x in terms if x.name in added and persons & {*ancestors([x])}),
        marginal=marginal,
        pymc_model=edited,
    )
    uses_persons = any(
        persons & {*ancestors([edited[name]])}
        for name in (*added, *edit.changed)
        if name in edited.named_vars
    )
    if marginal or edit.first_level or uses_persons:
        return edit
    return replace(edit, marginal=True, pymc_model=_integrated_out(problem, edited))


def _integrated_out(problem: Problem, full: pm.Model) -> pm.Model:
    """The marginal form of a full model whose edit left the persons alone. It samples many times faster."""
    check_sampled(problem)
    initial = {rv.name: value for rv, value in full.rvs_to_initial_values.items() if value is not None}
    bare = copy(full)  # of which PyMC then makes a real copy, as it can only without initial values
    bare.rvs_to_initial_values = dict.fromkeys(full.rvs_to_initial_values)
    graph = fgraph_from_model(bare)[0]
    wanted = [x for x in graph.outputs if x.owner and x.owner.op.name not in FIRST_LEVEL]
    data = {x for x in wanted if isinstance(x.owner.op, ModelData) and _holds_cells(problem, x.owner.op.name)}
    for place in reversed(range(len(graph.outputs))):
        if graph.outputs[place] not in wanted or graph.outputs[place] in data:
            graph.remove_output(place)
    with model_from_fgraph(graph, mutate_fgraph=True) as model:
        for name, value in initial.items():
            if name not in FIRST_LEVEL:
                model.set_initval(model[name], value)
        items = {name: model[name] for name in problem.model.item_names}
        declare_marginal(
            problem,
            items,
            problem.model.cohort(model.named_vars, model.named_vars.get("covariates"), TENSORS),
        )
    return model


def _holds_cells(problem: Problem, name: str) -> bool:
    return (
        name.startswith(("response_", "time_", "timed_out_", "floor_"))
        and name not in problem.model.item_names
    )


def _check_origin(problem: Problem, edited: pm.Model, fresh: pm.Model) -> None:
    for dim in ("person", "item"):
        if tuple(edited.coords.get(dim) or ()) != fresh.coords[dim]:
            raise DataError(f"pymc_model was made for other {dim}s than those in the data. {_REBUILD}")
    reported = {
        *problem.model.item_names,
        *POSTERIOR_NAMES.values(),
        *SPREADS.values(),
        SHAPE,
        "ability_coefficient",
        "speed_coefficient",
    }
    if odd := sorted(reported & (edited.named_vars.keys() ^ fresh.named_vars.keys())):
        raise DataError(f"Only one of pymc_model and the model has {listed(odd)}. {_REBUILD}")
    for ours in fresh.data_vars:
        if _holds_cells(problem, ours.name) or ours.name.startswith(("known", "is_known")):
            theirs = edited.named_vars.get(ours.name)
            if theirs is not None and not np.array_equal(*evaluate([ours, theirs])):
                raise DataError(
                    f"pymc_model holds other data or anchors: its {ours.name!r} differs. {_REBUILD}"
                )


def _some_values(problem: Problem, edited: pm.Model) -> dict[str, NDArray]:
    """Every named variable at one point, which is near the start but has no special symmetry."""
    rng, start = np.random.default_rng(0), unconstrained(edited, starting_values(problem))
    point = {
        edited.rvs_to_values[edited[name]]: x + 0.1 * rng.standard_normal(x.shape)
        for name, x in start.items()
    }
    named = [*edited.free_RVs, *edited.deterministics, *edited.data_vars]
    return dict(
        zip((x.name for x in named), evaluate(edited.replace_rvs_by_values(named), point), strict=True)
    )


def _is_unchanged(name: str, edited: pm.Model, fresh: pm.Model, values: Mapping[str, NDArray]) -> bool:
    """Whether a variable or a term follows from the other named variables in the same way in both models."""
    if name not in edited.named_vars or (fresh[name] in fresh.basic_RVs) != (
        edited[name] in edited.basic_RVs
    ):
        return False
    results = []
    for model in (edited, fresh):
        others = (x for x in (*model.free_RVs, *model.deterministics) if x.name != name and x.name in values)
        try:
            results += evaluate([_definition(model, name, values)], {x: values[x.name] for x in others})
        except (ValueError, IndexError, TypeError):  # the edit changed a shape
            return False
    return np.shape(results[0]) == np.shape(results[1]) and np.allclose(
        results[0], results[1], rtol=1e-10, atol=0, equal_nan=True
    )


def _definition(model: pm.Model, name: str, values: Mapping[str, NDArray]) -> Array:
    variable = model[name]
    if variable not in model.basic_RVs:
        return variable
    value = model.rvs_to_values[variable] if variable in model.observed_RVs else values[name]
    return pm.logp(variable, value, warn_rvs=False)
