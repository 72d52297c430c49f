"""The hierarchical model as code: plug-ins for responses and times, the population and the item domain."""

from typing import Any

from irtempo.model.arrays import NUMPY, Array, Items, Namespace, against_grid, take
from irtempo.model.cohort import Cohort
from irtempo.model.distributions import Prior
from irtempo.model.item_domain import ItemDomain
from irtempo.model.model import Model
from irtempo.model.part import Part
from irtempo.model.plugin import Parameter
from irtempo.model.population import Population
from irtempo.model.priors import LKJ, Beta, InverseWishart, Pooled
from irtempo.model.problem import Problem
from irtempo.model.responses.base import ResponseModel
from irtempo.model.terms.base import Term
from irtempo.model.times.base import TimeModel

__all__ = [
    "LKJ",
    "NUMPY",
    "Array",
    "Beta",
    "Cohort",
    "InverseWishart",
    "ItemDomain",
    "Items",
    "Model",
    "Namespace",
    "Parameter",
    "Part",
    "Pooled",
    "Population",
    "Prior",
    "Problem",
    "ResponseModel",
    "Term",
    "TimeModel",
    "against_grid",
    "take",
]


def __getattr__(name: str) -> Any:
    if name == "Standalone":  # its documented name, although it lies in a higher layer
        from irtempo.other_models.standalone import Standalone

        return Standalone
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
