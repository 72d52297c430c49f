"""The whole hierarchical model, as an immutable description."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from irtempo.data import ResponseData
from irtempo.data.rapid import find_guesses, without_guesses
from irtempo.errors import DataError
from irtempo.model.arrays import NUMPY, Array, Items, Namespace
from irtempo.model.cohort import Cohort, MultiCohort
from irtempo.model.coordinates import Coordinates
from irtempo.model.diagram import diagram
from irtempo.model.display import Displayed, without_priors
from irtempo.model.distributions import Prior, checked_priors
from irtempo.model.drift import drifting
from irtempo.model.first_level import plugins_of
from irtempo.model.item_domain import ItemDomain
from irtempo.model.part import FrozenDict, Part
from irtempo.model.plugin import Plugin
from irtempo.model.population import Population
from irtempo.model.priors import InverseWishart
from irtempo.model.problem import Anchors, Problem, as_anchors_read, require_data
from irtempo.model.responses.base import ResponseModel
from irtempo.model.responses.dichotomous import NormalOgive
from irtempo.model.simulation import simulate
from irtempo.model.terms.base import Term, changing, checked_terms
from irtempo.model.terms.rapid_guessing import mixing
from irtempo.model.terms.slots import read_column
from irtempo.model.times.base import TimeModel
from irtempo.model.times.lognormal import Lognormal

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, kw_only=True)
class Model(Displayed, Part):
    """Van der Linden's (2007) hierarchical model of speed and accuracy, in replaceable parts.

    Print or display a model to see its equations and priors; `diagram` draws its hierarchy.

    Parameters
    ----------
    response
        The model of responses given ability, or None to fit times alone.
    time
        The model of times given speed, or None to fit responses alone.
    terms
        Further parts of the first level, which see the whole cell: see `Term`. The list may also hold the
        response and time models.
    population
        The distribution of ability and speed.
    item_domain
        The distribution of the item parameters.
    priors
        A `Prior` for any hyperparameter, in place of the one that its part gives it. The names are those in
        `Fit.hyperparameters` and `Fit.correlations`, such as "item_sd[difficulty]"; "item_sd" is all entries.

    Examples
    --------
    >>> Model(response=NormalOgive(guessing=0.2)).coordinates.labels
    ['log_discrimination', 'difficulty', 'log_time_discrimination', 'time_intensity']
    """

    response: ResponseModel | None = NormalOgive()
    time: TimeModel | None = Lognormal()
    terms: Sequence[Term] = ()
    population: Population = Population()
    item_domain: ItemDomain = ItemDomain()
    priors: Mapping[str, Prior] = FrozenDict()

    simulate = simulate
    diagram = diagram

    def __post_init__(self) -> None:
        self._set(priors=checked_priors(self.priors))
        self._take_sides_from_terms()
        kinds: dict[str, Any] = {
            "response": (ResponseModel | None, "irt.NormalOgive()"),
            "time": (TimeModel | None, "irt.Lognormal()"),
            "population": (Population, "irt.Population()"),
            "item_domain": (ItemDomain, "irt.ItemDomain()"),
        }
        for name, (kind, example) in kinds.items():
            if not isinstance(getattr(self, name), kind):
                raise TypeError(f"{name} must be a part such as {example}, got {getattr(self, name)!r}.")
        if not (self.response or self.time):
            raise ValueError("A model needs a response model, a time model or both.")
        self._set(terms=checked_terms(self.terms, self.response, self.time))
        if more := [
            name for term in self.terms for name in term.groups if name not in self.population.groups
        ]:
            groups = dict.fromkeys([*self.population.groups, *more])
            self._set(population=replace(self.population, groups=(*groups,)))
        self.item_domain.check(self.coordinates)
        self.population.check(self.traits)

    def _take_sides_from_terms(self) -> None:
        for side, kind in ("response", ResponseModel), ("time", TimeModel):
            terms = self.terms if isinstance(self.terms, list | tuple) else ()
            if not (found := [term for term in terms if isinstance(term, kind)]):
                continue
            if len(found) > 1 or getattr(self, side) is not getattr(Model, side):
                raise ValueError(
                    f"A model has one {side} model. Give it once, as {side}= or among the terms."
                )
            self._set(**{side: found[0]}, terms=[term for term in terms if term is not found[0]])

    @classmethod
    def van_der_linden_2007(cls) -> Self:
        """The model of the paper's example, with its priors and guessing fixed at .2.

        One thing differs: the prior of time intensity is centred on the mean log time and not on 0, which
        would make the item correlations depend on the time unit.
        """
        scale: Any = np.linalg.inv(1 + 9 * np.eye(4))
        return cls(
            response=NormalOgive(guessing=0.2),
            population=Population(prior=InverseWishart(scale=1.0, df=2, kappa=1.0), shape="normal"),
            item_domain=ItemDomain(prior=InverseWishart(scale=scale, df=4, kappa=1.0), coordinates="paper"),
        )

    @property
    def plugins(self) -> tuple[Plugin, ...]:
        """The first level as a list: the response model, the time model, and then the further terms."""
        return plugins_of(self)

    @property
    def sides(self) -> dict[str, tuple[str, ...]]:
        """What is modelled, of "response" and "time", each with the names of its item parameters.

        Those of a term count to the first side that it changes.
        """
        parts = {side: part for side, part in (("response", self.response), ("time", self.time)) if part}
        sides = {side: part.names for side, part in parts.items()}
        for term in self.terms:
            sides[next((side for side in parts if changing([term], parts[side])), next(iter(parts)))] += (
                term.names
            )
        return sides

    @property
    def title(self) -> str:
        """The model's name in tables and messages."""
        return " + ".join(type(plugin).__name__ for plugin in self.plugins)

    @property
    def coordinates(self) -> Coordinates:
        """The item parameters that are jointly normal, and on which scales."""
        linked = tuple(parameter for plugin in self.plugins for parameter in plugin.linked)
        return Coordinates(linked, paper=self.item_domain.coordinates == "paper")

    @property
    def item_names(self) -> tuple[str, ...]:
        """The names of all item parameters."""
        return tuple(name for plugin in self.plugins for name in plugin.names)

    @property
    def estimated(self) -> frozenset[str]:
        """The fields of `Cohort` that are estimated when no item is known."""
        spread = ["speed_sd"] if self.time and self.time.scale is None else []
        return frozenset(spread + (["correlation"] if self.time and self.response else []))

    @property
    def dimensions(self) -> tuple[str, ...]:
        """The names of the abilities if there are several; otherwise empty."""
        return self.response.dimensions if self.response else ()

    @property
    def traits(self) -> tuple[str, ...]:
        """With several abilities, the names of all person parameters; otherwise empty."""
        abilities = tuple(f"ability_{name}" for name in self.dimensions)
        return (*abilities, "speed") if abilities and self.time else abilities

    def cohort(self, values: Items, covariates: Array | None = None, xp: Namespace = NUMPY) -> Cohort:
        """The population that these values of its parameters describe."""
        cohort = Cohort.from_values(values, covariates, xp)
        if not self.dimensions:
            return cohort
        return MultiCohort.extending(cohort, values["trait_correlation"], len(self.dimensions))

    def given(self, data: ResponseData, anchors: Anchors | None = None) -> Problem:
        """Join the model with data, leaving out a side of which the data hold nothing."""
        require_data(data)
        response = self.response if data.answers.item.size else None
        time = self.time if data.times.item.size else None
        if response is None and time is None:
            raise DataError(f"The data hold no {'responses' if self.response else 'times'} to fit.")
        try:
            model = replace(self, response=response, time=time)
        except ValueError as error:
            lacking = "responses" if response is None else "times"
            raise DataError(f"The data hold no {lacking}, which this model needs. " + str(error)) from None
        model = replace(
            model,
            terms=[term.settled(partial(read_column, term, data)).with_data(data) for term in model.terms],
        )
        return Problem.checked(model, data, anchors)

    def to_pymc(
        self,
        data: ResponseData,
        *,
        marginal: bool = False,
        anchors: Anchors | None = None,
        drift: bool = False,
    ) -> "pm.Model":
        """The model in PyMC, to read, edit and sample, on the cells that `calibrate` would use.

        Give an edited one back as ``calibrate(data, model, pymc_model=edited)``.

        Parameters
        ----------
        marginal
            False gives the full hierarchy, with a variable for each ability and speed. True gives what NUTS
            runs: the same priors, with persons integrated out.
        anchors, drift
            An `ItemBank` of parameters to hold fixed, or from which to drift, as in `calibrate`.
        """
        from irtempo.graph.declaration import declare

        require_data(data)
        if self.population.weights and not marginal:
            raise ValueError(
                "Sampling weights are right only with persons integrated out: pass marginal=True."
            )
        if data.rapid == "set_aside" and not mixing(self.terms):
            data = without_guesses(data, find_guesses(data))
        problem = self.given(as_anchors_read(data, self.sides, anchors), anchors)
        return declare(drifting(problem, anchors) if drift else problem, marginal=marginal)

    def equations(self) -> dict[str, list[str]]:
        """The formulas and priors, under headings."""
        terms = [line for term in self.terms for line in (*term.equations(), *term.priors())]
        sections = {
            "Responses": self.response.equations() if self.response else ["not modelled"],
            "Times": self.time.equations() if self.time else ["not modelled"],
            **({"Terms": terms} if terms else {}),
            "Persons": self.population.equations(self.estimated, self.traits),
            "Items": self.item_domain.equations(self.coordinates),
        }
        if not self.priors:
            return sections
        own = [f"{name} ~ {prior}" for name, prior in self.priors.items()]
        sections = {title: without_priors(lines, self.priors) for title, lines in sections.items()}
        return sections | {
            "Chosen priors": [*own, "these replace any above, and are cut off at each parameter's range"]
        }

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            fitting = " To fit it, use irt.calibrate(data, model)." * (name in ("fit", "sample", "calibrate"))
            raise AttributeError(f"'Model' object has no attribute {name!r}.{fitting}", name=name, obj=self)
