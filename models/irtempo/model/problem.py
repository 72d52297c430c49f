"""A model joined with its data and any known items: all that a sampler needs."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import call, use
from irtempo.data import ResponseData, Status
from irtempo.data.audit.audit import Audit
from irtempo.data.rapid import timed_answers, without_guesses
from irtempo.errors import DataError, listed
from irtempo.model.arrays import Array, Items
from irtempo.model.cells import Cells, selected
from irtempo.model.classical import Classical
from irtempo.model.cohort import Cohort
from irtempo.model.drift import Drift
from irtempo.model.edit import Edit
from irtempo.model.item_design import ItemDesign
from irtempo.model.layout import cells_of, is_linear
from irtempo.model.plugin import Plugin
from irtempo.model.priors import LKJ
from irtempo.model.rounded import as_recorded
from irtempo.model.terms.rapid_guessing import mixing
from irtempo.model.terms.testlets import Testlets
from irtempo.model.times.base import TimeModel

if TYPE_CHECKING:
    from irtempo.model.model import Model

DIMS = {
    "item_mean": ("parameter",),
    "item_sd": ("parameter",),
    "item_correlation": ("parameter", "other_parameter"),
    "ability_coefficient": ("covariate",),
    "speed_coefficient": ("covariate",),
}
"""The dimensions of the second level's variables that are not scalars."""


class Anchors(Protocol):
    """Known item parameters, such as an `ItemBank`."""

    def known(self, model: "Model", items: pd.Index) -> dict[str, NDArray]:
        """The parameters to hold fixed, in the order of `items`, with NaN for those to estimate."""


def as_anchors_read(data: ResponseData, sides: Collection[str], anchors: Any) -> ResponseData:
    """The data under the time limits and the response codes that come with a bank."""
    if not hasattr(anchors, "censored"):
        return data
    data = anchors.censored(data)
    return (
        data.with_lowest_code(anchors.lowest_code)
        if anchors.reading_defaults and "response" in sides
        else data
    )


def require_data(data: object) -> None:
    """Refuse anything but `ResponseData`."""
    if not isinstance(data, ResponseData):
        raise TypeError(
            f"data must be ResponseData, not {type(data).__name__}. "
            "Use irt.read(path), irt.ResponseData.from_long(frame) or from_wide(responses, times)."
        )


@dataclass(frozen=True, eq=False)
class Problem:
    """The posterior to be sampled. Make one with `Model.given`.

    Attributes
    ----------
    known
        Item parameters that are held fixed, with NaN for those that are estimated.
    edit
        How the PyMC model that is sampled differs from the model's own, if the user edited it.
    drift
        A bank's values that are not held fixed, but are the centres of their parameters' priors.
    """

    model: "Model"
    data: ResponseData
    known: dict[str, NDArray]
    edit: Edit | None = None
    drift: Drift | None = None

    @classmethod
    def checked(cls, model: "Model", data: ResponseData, anchors: Anchors | None) -> Self:
        """Refuse data that do not suit the model or the anchors."""
        for plugin in model.plugins:
            plugin.check(data)
        for term in model.terms:
            term.check_time_outs(data)
        known = {} if anchors is None else anchors.known(model, data.items)
        problem = cls(model, data, {name: v for name, v in known.items() if not np.isnan(v).all()})
        if anchors is not None:
            problem._check_links(known.keys())
            problem._check_anchors()
        for plugin in model.plugins:
            plugin.check_anchors(data, problem.known)
        _ = (
            problem.design,
            problem.item_design,
            problem.cells,
            problem.weights,
            model.population.units_in(data),
        )
        problem._check_unanswered()
        return problem

    @cached_property
    def classical(self) -> Classical:
        """Rough statistics of the data, without the answers that a term allows to be guesses."""
        data = self.data
        if not self.standalone and (term := mixing(self.model.terms)):
            data = without_guesses(data, term.is_fast(data.time) & timed_answers(data))
        return Classical(data, frozenset(name for name in self.known if self.is_known(name).any()))

    @cached_property
    def design(self) -> tuple[pd.DataFrame, NDArray] | None:
        """The persons' covariates and the prior SDs of their coefficients, if the population has any."""
        return self.model.population.design(self.data)

    @cached_property
    def weights(self) -> NDArray | None:
        """The persons' sampling weights, with a mean of 1, if the population has any."""
        return None if self.standalone else self.model.population.weights_in(self.data)

    @property
    def counted(self) -> NDArray:
        """How many times each person counts in the likelihood."""
        return np.ones(len(self.data.persons)) if self.weights is None else self.weights

    def total(self, log_likelihoods: Array, persons: NDArray | slice = slice(None)) -> Array:
        """The sum of the log likelihoods of these persons, under any weights."""
        return (log_likelihoods if self.weights is None else log_likelihoods * self.weights[persons]).sum()

    @cached_property
    def item_design(self) -> ItemDesign | None:
        """The items' covariates and families, if the item domain has any."""
        return self.model.item_domain.design(self.data)

    @cached_property
    def banked(self) -> dict[str, NDArray]:
        """The parameters that come from a bank, whether they are `known` or may drift."""
        return self.known if self.drift is None else self.known | self.drift.values(self.model.coordinates)

    @cached_property
    def estimated(self) -> frozenset[str]:
        """The fields of `Cohort` that are estimated: more of them where known items set the scale."""
        free = set(self.model.estimated)
        for trait, plugin in (("ability", self.model.response), ("speed", self.model.time)):
            if plugin is None:
                continue
            located = self.anchored(plugin, plugin.location)
            if located:
                free.add(f"{trait}_mean")
            if plugin.scale and (self.anchored(plugin, plugin.scale) or located > 1):
                free.add(f"{trait}_sd")
        return frozenset(free)

    @cached_property
    def prior_mean(self) -> NDArray:
        """The centre of the prior on `item_mean`."""
        return self.model.item_domain.prior_mean(
            self.model.coordinates.parameters, self.classical.mean_log_time
        )

    @cached_property
    def fixed(self) -> NDArray[np.bool_]:
        """Which entries of the items x linked parameters matrix are known."""
        return np.column_stack([self.is_known(p.name) for p in self.model.coordinates.parameters])

    def audit(self) -> Audit:
        """The audit of the data, allowing for what is known."""
        terms = () if self.standalone else self.model.terms
        numbers = (t.number(self.data.items) for t in terms if isinstance(t, Testlets) and t.bundles)
        return Audit(self.data, self.settled, next(numbers, None))

    @cached_property
    def start(self) -> dict[str, Array]:
        """Starting values of the item parameters and of the plug-ins' own variables."""
        start: dict[str, Array] = {}
        for plugin in self.model.plugins:
            start |= plugin.start(self.classical)
        for name in self.banked.keys() & start.keys():
            start[name] = np.where(np.isnan(self.banked[name]), start[name], self.banked[name])
        return start

    @cached_property
    def rough_items(self) -> Items:
        """The starting values of the item parameters, with typical ones for those that have none."""
        items, count = {"label": self.data.items, **self.start}, len(self.data.items)
        for plugin in self.model.plugins:
            items = plugin.typical(items, np.random.default_rng(0)) | items
        names = self.model.item_names
        return {name: items[name] if np.ndim(items[name]) else np.full(count, items[name]) for name in names}

    @cached_property
    def is_linear(self) -> bool:
        """Whether the times go through the integral of `persons.linear`."""
        return not self.standalone and is_linear(self.model, self.cells)

    @property
    def recorded_time(self) -> TimeModel | None:
        """The time model, allowing for any rounding."""
        return as_recorded(self.model.time, self.data.time_resolution)

    @cached_property
    def speed_in_closed_form(self) -> bool:
        """Whether the times leave speed normal, apart from any intervals, so that it is integrated out."""
        time = self.model.time
        return self.is_linear or (
            time is not None and not self.model.dimensions and time.normal_form(self.start) is not None
        )

    @cached_property
    def cells(self) -> Cells:
        """The answers and times that the model describes."""
        terms, sides = () if self.standalone else self.model.terms, self.model.sides
        cells = cells_of(terms, self.data, self.rough_items if terms else {})
        return replace(
            cells,
            answers=selected(cells.answers, slice(None if "response" in sides else 0)),
            times=selected(cells.times, slice(None if "time" in sides else 0)),
        )

    @property
    def categories(self) -> int:
        """The most categories that an item has, in the data or among the anchors."""
        assert self.model.response is not None
        return self.model.response.most_categories(self.data, self.known)

    @property
    def coords(self) -> dict[str, pd.Index]:
        """The labels of the dimensions that every fit has."""
        coords = {"person": self.data.persons, "item": self.data.items}
        if self.standalone:
            return coords
        parameters = pd.Index(self.model.coordinates.labels)
        coords |= {"parameter": parameters, "other_parameter": parameters}
        coords |= {} if self.item_design is None else self.item_design.coords
        if self.model.dimensions:
            traits = pd.Index(self.model.traits)
            coords |= {"dimension": pd.Index(self.model.dimensions), "trait": traits, "other_trait": traits}
        if self.design is not None:
            coords["covariate"] = columns = self.design[0].columns
            if self.model.population.spreads(self.model.sides):
                coords["contrast"] = columns[len(self.model.population.covariates) :]
        return coords

    @property
    def standalone(self) -> Any:
        """The model if it lies outside the framework, where only what concerns the data applies; or None."""
        return self.model if hasattr(self.model, "refusal") else None

    @property
    def has_formulas(self) -> bool:
        """Whether the model's own formulas say how a person answers. Banks, scores and checks need that."""
        return not self.standalone and (self.edit is None or not self.edit.first_level)

    def require_formulas(self, what: str) -> None:
        """Refuse a use that rests on them, if they do not."""
        if self.standalone:
            raise self.standalone.refusal(what)
        if self.edit is not None:
            self.edit.require_first_level(what)

    def is_known(self, name: str) -> NDArray[np.bool_]:
        """For each item, whether this parameter is held fixed."""
        return self._holds(self.known, name)

    def is_banked(self, name: str) -> NDArray[np.bool_]:
        """For each item, whether a bank gives this parameter, to be held fixed or to drift."""
        return self._holds(self.banked, name)

    def _holds(self, parameters: Items, name: str) -> NDArray[np.bool_]:
        values = parameters.get(name, np.full(len(self.data.items), np.nan))
        return ~np.isnan(values).reshape(len(values), -1).all(axis=1)

    @property
    def settled(self) -> NDArray[np.bool_]:
        """For each item, whether anchors fix its place on the ability scale, so that no answers need to."""
        response = getattr(self.model, "response", None)
        return self.is_banked(response.location) if response else np.zeros(len(self.data.items), dtype=bool)

    def cohort(self, draw: Items) -> Cohort:
        """The population in one posterior draw, with each person's own means if there are covariates."""
        return self.model.cohort(draw, None if self.design is None else self.design[0].to_numpy())

    def anchored(self, plugin: Plugin, name: str) -> int:
        """How many items have both this parameter from a bank and data that bear on it."""
        cells = self.data.answers if plugin is self.model.response else self.data.times
        return int(
            (self.is_banked(name) & (np.bincount(cells.item, minlength=len(self.data.items)) > 0)).sum()
        )

    def _check_unanswered(self) -> None:
        """Refuse time-outs that hide an answer on which their time depends, unless both can be summed."""
        if not (terms := [term for term in self.model.terms if term.times_by_answer]):
            return
        data = self.data
        late = (data.status == Status.TIMED_OUT.value) & np.isnan(data.response)
        count = np.count_nonzero(late & np.isin(data.item, data.answers.item))
        simple = not any(term.loads or "time_loading" in term.changes for term in terms)
        if count and not (simple and self.is_linear and count == self.cells.unanswered.sum()):
            raise DataError(
                f"{type(terms[0]).__name__} makes times depend on answers, and {count:,} cells timed out "
                "before an answer. That is allowed for with right-or-wrong items, one ability, lognormal "
                "times and a known "
                + use(time_limit=...)
                + ". Otherwise leave out the items that time out, or the term."
            )

    def _check_links(self, banked: Collection[str]) -> None:
        """Ability and speed are each on the bank's scale only if data on its items link them to it."""
        if not any(self.anchored(plugin, name) for plugin in self.model.plugins for name in plugin.names):
            raise DataError(
                "Nobody answered an anchor item, so nothing links these data to the bank's scale. "
                f"The data's items are {listed(self.data.items)}; check that the bank uses the same labels."
            )
        response, time = self.model.response, self.model.time
        for trait, cells, plugin, other in (
            ("ability", "answer", response, time),
            ("speed", "time", time, response),
        ):
            if plugin is None or not any(name in banked for name in plugin.names):
                continue
            links = [plugin.location] if plugin.location in self.known else plugin.names
            if any(self.anchored(plugin, name) for name in links):
                continue
            anchors = self.data.items[np.any([self.is_known(name) for name in self.known], axis=0)]
            kept = ", ".join(repr(name) for name in (other.names if other else ()) if name in self.known)
            raise DataError(
                f"The anchors ({listed(anchors)}) have no {cells}s that the bank has parameters for, so "
                f"nothing links {trait} to the bank's scale, and the cohort's mean {trait} would be put at 0 "
                f"whatever it is. Add the {cells}s to those items"
                + f", or let this cohort set the scale of {trait} with anchors=bank.only({kept})" * bool(kept)
                + "."
            )

    def _check_anchors(self) -> None:
        for name in (parameter.name for parameter in self.model.coordinates.parameters):
            values = self.known[name][self.is_known(name)] if name in self.known else np.empty(0)
            # The SD of such a parameter would have an infinite density at 0.
            if len(values) > 1 and np.ptp(values) == 0 and isinstance(self.model.item_domain.prior, LKJ):
                common = "parameters=1 in the response model, or " * (name == "discrimination")
                raise DataError(
                    f"Every anchor has {name} {values[0]:g}, but this model estimates how it varies among "
                    f"items. Use {common}"
                    + use(item_domain=call("ItemDomain", prior=call("InverseWishart")))
                    + "."
                )
        loose = self.is_known("difficulty") & ~self.is_known("discrimination")
        if "intercept" in self.model.coordinates.labels and loose.any():
            raise DataError(
                "In paper coordinates a difficulty can be fixed only together with its discrimination, "
                f"which items {listed(self.data.items[loose])} lack. Use " + use(coordinates="log") + "."
            )
