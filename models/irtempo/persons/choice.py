"""The posterior that a model and its cells call for."""

from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from irtempo.errors import DataError
from irtempo.model import Cohort, Items, ResponseModel, TimeModel
from irtempo.model.cells import Cells
from irtempo.model.first_level import Formulas, Sides, item_parameters
from irtempo.model.layout import is_linear
from irtempo.model.rounded import as_recorded
from irtempo.model.terms.rapid_guessing import mixing
from irtempo.persons.engine import Posterior
from irtempo.persons.linear_posterior import LinearPosterior


def posterior(model: Formulas, parameters: Items, cohort: Cohort, cells: Cells, **options: Any) -> Posterior:
    """The posterior of the persons in `cells`. The `options` are the later fields of `Posterior`.

    Examples
    --------
    >>> import numpy as np
    >>> from irtempo import Model
    >>> data, truth = Model().simulate(persons=3, items=20, seed=1)
    >>> items = {name: column.to_numpy() for name, column in truth.items.items()}
    >>> known = posterior(Model(), items, truth.cohort, Cells.of(data))
    >>> known.log_evidence.shape, list(known.draws(np.random.default_rng(1)))
    ((3,), ['ability', 'speed'])
    """
    if {term for term in model.terms if not term.mixes} != cells.terms:
        raise ValueError("The cells were laid out for other terms. Take them from an Alignment or a Problem.")
    items = item_parameters(model, parameters)
    if cells.extra is not None:
        options["log_extra"] = cells.extra.log_likelihood(items, cells.persons)
    items = cells.parameters(items)

    def engaged(cells: Cells) -> Posterior:
        plain = Posterior(model.response, model.time, items, cohort, cells, **options)
        if is_linear(model, cells) and plain.known_speed is None:
            return LinearPosterior.of(plain)
        return replace(plain, time=as_recorded(model.time, cells.resolution)) if cells.resolution else plain

    if cells.unanswered.any() and (own := [term for term in model.terms if term.bundles or term.mixes]):
        raise DataError(
            f"{type(own[0]).__name__} cannot allow for time-outs whose unknown answer bears on their time. "
            "Leave out the items that time out, or the term that makes times depend on answers."
        )
    if term := mixing(model.terms):
        from irtempo.persons.rapid import RapidPosterior

        return RapidPosterior.of(term, cells, engaged)
    return engaged(cells)


def marginal_log_likelihood(
    response: ResponseModel | None, time: TimeModel | None, items: Items, cohort: Cohort, cells: Cells
) -> NDArray:
    """The log density of each person's responses and times, with ability and speed integrated out."""
    return posterior(Sides(response, time, [*cells.terms]), items, cohort, cells).log_evidence
