"""The interface of terms, and the rules that keep a list of them a probability model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.data import ResponseData, Status
from irtempo.errors import DataError, listed
from irtempo.model.arrays import NUMPY, Array, Items, Namespace
from irtempo.model.classical import Classical
from irtempo.model.coordinates import Coordinates
from irtempo.model.plugin import Parameter, Plugin
from irtempo.model.variables import TESTLET_TIME_EFFECT

type Cell = Mapping[str, NDArray]
"""What is known of some cells, by name."""

OUTCOMES = {"response": "answer", "time": "seconds"}
"""For each side, the name under which a term reads what it models."""

TRAITS = ("ability", "speed")


class Trait(NamedTuple):
    """Something that a term measures of a person: a level plus a sum of the variables that the term loads."""

    level: Array
    coefficients: Items

    def at(self, values: Items) -> Array:
        """Its value where the variables have these."""
        return self.level + sum(weight * values[name] for name, weight in self.coefficients.items())


@dataclass(frozen=True)
class Term(Plugin):
    """A part of the first level that sees the whole cell.

    A subclass names its parameters and what it reads. It then changes the item parameters cell by cell, in
    `changed`, or adds a density in which the person plays no part, in `log_likelihood`, or does both.

    Attributes
    ----------
    linked : tuple of Parameter
        Parameters that each item has of its own. They join the item domain.
    common : tuple of Parameter
        Parameters with one value for all items. On its scale each is Normal(centre, 1), and is reported as
        `common_<name>`, for which `Model` takes another prior.
    reads : tuple of str
        Any of "answer" (counted from 0) and "seconds", which are NaN where they are missing; "position";
        "status"; "item" (its label, as text); and the names of other columns of the cells or of the persons.
    changes : tuple of str
        The parameters of the response and time models that `changed` returns.
    loads : tuple of str
        The variables of the person for which `loadings` gives values: "ability", "speed", or effects of the
        term's own, which are standard normal and independent of all else. All are integrated out.
    centred : tuple of str
        Linked parameters that sum to 0 over the timed items, unless anchors fix some of them.
    of_items : tuple of str
        Covariates of the items that `settled` reads. They may be blank.
    """

    linked: ClassVar[tuple[Parameter, ...]] = ()
    common: ClassVar[tuple[Parameter, ...]] = ()
    reads: ClassVar[tuple[str, ...]] = ()
    changes: ClassVar[tuple[str, ...]] = ()
    loads: ClassVar[tuple[str, ...]] = ()
    centred: ClassVar[tuple[str, ...]] = ()
    of_items: ClassVar[tuple[str, ...]] = ()

    smooth: ClassVar[str | None] = None
    """One of its `features`, in which the responses' log probabilities are smooth enough to interpolate."""

    # What only `Testlets` and `RapidGuessing` do, each through an integral of its own.
    bundles: ClassVar[int] = 0
    mixes: ClassVar[bool] = False

    @property
    def varies_with(self) -> tuple[str, ...]:
        """What the parameters that it changes depend on, in words."""
        return tuple(map(repr, self.reads)) or tuple(f"the person's {name}" for name in self.loads)

    @property
    def groups(self) -> tuple[str, ...]:
        """Person columns whose groups must have their own place in the population. The model adds them."""
        return ()

    def suited(self, response: Plugin | None, time: Plugin | None) -> Self:
        """The term as it applies to these response and time models."""
        return self

    def among(self, terms: Sequence["Term"]) -> Self:
        """The term as it applies beside these, which include itself."""
        return self

    def shown_at(self, place: NDArray, count: NDArray) -> Cell:
        """The columns that tell the term of the order, for simulated cells at `place` (from 0) of `count`."""
        return {"position": 1.0 + place} if "position" in self.reads else {}

    def settled(self, read: Callable[[str], NDArray]) -> Self:
        """The term with any settings that follow from the data, such as the names of groups.

        `read` gives one of `reads` for each cell. Fits and banks hold the result.
        """
        return self

    def with_data(self, data: ResponseData) -> Self:
        """As `settled`, for settings that take all the data and that a simulation does without."""
        return self

    def features(self, cell: Cell) -> Cell:
        """What the formulas need of the values that were read; by default all of them.

        Cells of an item that have the same features share their work, so the fewer values the faster. A
        cell's features must not depend on any other cell.
        """
        return cell

    def changed(self, items: Items, cell: Cell, xp: Namespace) -> Items:
        """The parameters named in `changes`, for cells with these item parameters and `features`."""
        return {}

    def loadings(self, items: Items, cell: Cell, xp: Namespace) -> Items:
        """For each of `loads`, how much a unit of it takes off each cell's log time."""
        return {}

    def traits(self, common: Items) -> dict[str, Trait]:
        """What the table of persons is to show besides ability and speed, given the common parameters."""
        return {}

    def curves(self, cell: Cell) -> Cell:
        """If all that the term does is to take each of its `traits` times a fixed number off log time: those.

        Each trait must then add one effect to those of the traits before it. This only saves work.
        """
        return {}

    def log_likelihood(self, items: Items, cell: Cell, xp: Namespace) -> Array:
        """For each cell, the log density of something other than its answer and time."""
        raise NotImplementedError

    @property
    def has_likelihood(self) -> bool:
        """Whether the term has a `log_likelihood`."""
        return type(self).log_likelihood is not Term.log_likelihood

    @property
    def shared(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(parameter.name for parameter in self.common)

    def priors(self) -> list[str]:
        """Those of the common parameters, in words."""
        labels = zip(Coordinates(self.common).labels, self.common, strict=True)
        return [f"common_{label} ~ Normal({parameter.centre:g}, 1)" for label, parameter in labels]

    @property
    def times_by_answer(self) -> bool:
        """Whether the term makes times depend on answers."""
        return bool(self.changes) and "answer" in self.reads

    def check_time_outs(self, data: ResponseData) -> None:
        """Refuse to let times depend on marks that a time limit gave in place of an answer.

        The slow cells would all count as not right, which can turn the sign of the effect.
        """
        if not self.times_by_answer:
            return
        marks = data.response[(data.status == Status.TIMED_OUT.value) & ~np.isnan(data.response)]
        if marks.size and not marks.any():
            raise DataError(
                f"{type(self).__name__} makes times depend on answers, and all {marks.size:,} cells that "
                "timed out are marked as wrong, though their answers are unknown. Read the data with "
                + use(timed_out="missing")
                + ". Each then counts as right or wrong with its probability."
            )

    def start(self, classical: Classical) -> dict[str, Array]:
        every = (*self.linked, *self.common)
        return Coordinates(every).to_items(np.tile([p.centre for p in every], (len(classical.data.items), 1)))

    def declare_shared(self, name: str, classical: Classical) -> Array:
        import pymc as pm

        parameter = self.common[self.shared.index(name)]
        value = pm.Normal(f"common_{Coordinates((parameter,)).labels[0]}", parameter.centre, 1)
        return {"log": pm.math.exp, "logit": pm.math.sigmoid}.get(parameter.scale, lambda same: same)(value)

    def typical(self, linked: Items, rng: np.random.Generator) -> dict[str, Array]:
        return Coordinates(self.common).to_items(np.array([p.typical[0] for p in self.common]))


def with_changes(terms: Sequence[Term], items: Items, cells: Sequence[Cell], xp: Namespace = NUMPY) -> Items:
    """The parameters of some cells after each term in turn, given the features that each takes from them."""
    result = dict(items)
    for term, cell in zip(terms, cells, strict=True):
        changed = term.changed({**items, **{name: result[name] for name in term.changes}}, cell, xp)
        if {*changed} != {*term.changes}:
            raise ValueError(
                f"{type(term).__name__}.changed must return {list(term.changes)}, which its `changes` names, "
                f"but returns {list(changed)}."
            )
        result |= changed
    return result


def with_loadings(terms: Sequence[Term], items: Items, cells: Sequence[Cell], xp: Namespace = NUMPY) -> dict:
    """By variable, the loadings that all the terms give some cells."""
    total: dict[str, Array] = {}
    for term, cell in zip(terms, cells, strict=True):
        own = term.loadings(items, cell, xp)
        if {*own} != {*term.loads}:
            raise ValueError(
                f"{type(term).__name__}.loadings must return {list(term.loads)}, not {list(own)}."
            )
        total |= {name: total[name] + value if name in total else value for name, value in own.items()}
    return total


def effects_of(terms: Sequence[Term]) -> list[str]:
    """The names of the variables that the terms give each person once."""
    names = dict.fromkeys(name for term in terms for name in term.loads)
    return [name for name in names if name not in (*TRAITS, TESTLET_TIME_EFFECT)]


def traits_of_terms(terms: Sequence[Term], items: Items, xp: Namespace = NUMPY) -> dict[str, Trait]:
    """The terms' further traits. A bank holds no common value for an item without data."""

    def value(values: Array) -> Array:
        return np.fmax.reduce(values) if xp is NUMPY else values[0]

    loading = (term for term in terms if term.loads)
    each = (term.traits({name: value(items[name]) for name in term.shared}) for term in loading)
    return {name: trait for traits in each for name, trait in traits.items()}


def changing(terms: Sequence[Term], plugin: Plugin | None) -> list[Term]:
    """The terms that change a parameter of a response or time model."""
    return [term for term in terms if plugin and {*term.changes} & {*plugin.names}]


def checked_terms(terms: Any, response: Plugin | None, time: Plugin | None) -> tuple[Term, ...]:
    """The terms as a tuple, if together with these models they give a joint distribution of the cells."""
    if not isinstance(terms, list | tuple) or not all(isinstance(term, Term) for term in terms):
        raise TypeError(f"terms must be a list of instances of irt.Term, got {terms!r}.")
    terms = [term.suited(response, time) for term in terms]
    terms = [term.among(terms) for term in terms]
    sides = {side: plugin for side, plugin in (("response", response), ("time", time)) if plugin}
    names = [name for plugin in sides.values() for name in plugin.names]
    needs: dict[str, str] = {}
    changeable = tuple(names)
    for term in terms:
        title = type(term).__name__
        if loose := [k for k in ("linked", "common", "reads", "changes", "loads") if not _is_tuple(term, k)]:
            raise TypeError(f"{title}.{loose[0]} must be a tuple. One of a single entry needs a comma: (x,).")
        if unknown := [name for name in term.changes if name not in changeable]:
            raise ValueError(
                f"{title} changes {listed(unknown)}, but the model has {listed(changeable, 12)}."
            )
        if bool(term.changes) != (type(term).changed is not Term.changed) or not (
            term.changes or term.has_likelihood or term.mixes
        ):
            raise ValueError(f"{title} needs both `changes` and the method `changed`, or a `log_likelihood`.")
        if taken := [name for name in term.names if name in names]:
            raise ValueError(
                f"{title} has a parameter {listed(taken)}, and so has another part of the model."
            )
        names += term.names
        _check_loads(term, response, time)
        for side, plugin in sides.items():
            if changing([term], plugin):
                needs |= _needs(term, side, sides)
    if len(needs) > 1:
        raise ValueError(
            f"{needs['response']} makes answers depend on times, and {needs['time']} times on answers. "
            "Together they give no joint distribution, so choose one."
        )
    return tuple(terms)


def _check_loads(term: Term, response: Any, time: Any) -> None:
    if not term.loads:
        return
    title = type(term).__name__
    if "time_intensity" not in term.changes:
        raise ValueError(f"{title} has `loads`, so its `changes` must name 'time_intensity'.")
    if not time.is_lognormal:
        raise ValueError(f"{title} needs lognormal times, not {type(time).__name__}.")
    if response is not None and response.dimensions:
        raise ValueError(f"{title} needs a single ability, and this model has {listed(response.dimensions)}.")
    if response is None and "ability" in term.loads:
        raise ValueError(f"{title} lets ability change the times, which needs a response model.")


def _is_tuple(term: Term, attribute: str) -> bool:
    return isinstance(getattr(term, attribute), tuple)


def _needs(term: Term, side: str, sides: Mapping[str, Plugin]) -> dict[str, str]:
    """By side, the term's name if it makes that side depend on the other."""
    title, other = type(term).__name__, "time" if side == "response" else "response"
    if circular := [name for name in term.reads if name in (OUTCOMES[side], "status")]:
        raise ValueError(
            f"{title} reads {listed(circular)} and changes the {side} model, which would then depend on "
            "what it is to explain."
        )
    if OUTCOMES[other] not in term.reads:
        return {}
    if other not in sides:
        raise ValueError(f"{title} reads '{OUTCOMES[other]}', which needs a {other} model.")
    return {side: title}
