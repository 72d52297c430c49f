"""The posterior that a model and its cells call for."""

from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from irtempo.model import Cohort, Items, ResponseModel, TimeModel
from irtempo.model.cells import Cells
from irtempo.model.first_level import Formulas, Sides, item_parameters
from irtempo.model.layout import is_linear
from irtempo.model.rounded import as_recorded
from irtempo.persons.engine import Posterior
from irtempo.persons.linear_posterior import LinearPosterior


def posterior(model: Formulas, parameters: Items, cohort: Cohort, cells: Cells, **options: Any) -> Posterior:
    """The posterior of the persons in `cells`. The `options` are the later fields of `Posterior`.

    Examples
    --------
    >>> from irtempo import Model
    >>> data, truth = Model().simulate(persons=3, items=20, seed=1)
    >>> items = {name: column.to_numpy() for name, column in truth.items.items()}
    >>> known = posterior(Model(), items, truth.cohort, Cells.of(data))
    >>> known.log_evidence.shape, list(known.draws(np.random.default_rng(1)))
    ((3,), ['ability', 'speed'])
    """
    if {*model.terms} != cells.terms:
        raise ValueError("The cells were laid out for other terms. Take them from an Alignment or a Problem.")
    items = item_parameters(model, parameters)
    if cells.extra is not None:
        options["log_extra"] = cells.extra.log_likelihood(items, cells.persons)
    plain = Posterior(model.response, model.time, cells.parameters(items), cohort, cells, **options)
    if is_linear(model, cells) and plain.known_speed is None:
        return LinearPosterior.of(plain)
    return replace(plain, time=as_recorded(model.time, cells.resolution)) if cells.resolution else plain


def marginal_log_likelihood(
    response: ResponseModel | None, time: TimeModel | None, items: Items, cohort: Cohort, cells: Cells
) -> NDArray:
    """The log density of each person's responses and times, with ability and speed integrated out."""
    return posterior(Sides(response, time, [*cells.terms]), items, cohort, cells).log_evidence
