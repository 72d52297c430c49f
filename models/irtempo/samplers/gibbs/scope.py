"""What the Gibbs sampler implements. Its steps are written by hand, so it would ignore anything else."""

from collections.abc import Iterator
from dataclasses import MISSING, Field, fields
from typing import Any

import numpy as np

from irtempo.advice import call, use
from irtempo.errors import DataError, listed
from irtempo.model import LKJ, Beta, InverseWishart, ItemDomain, Model, Part, Pooled, Population, Problem
from irtempo.model.responses.dichotomous import NormalOgive
from irtempo.model.times.lognormal import Lognormal

IMPLEMENTED: dict[type, set[str]] = {
    Problem: {"model", "data", "known"},
    Model: {"response", "time", "population", "item_domain"},
    NormalOgive: {"parameters", "guessing"},
    Lognormal: set(),
    Population: {"prior"},
    ItemDomain: {
        "prior",
        "coordinates",
        "centre",
        "reference_time",
        "discrimination_width",
    },
    LKJ: {"eta", "sd_scale", "mean_sd"},
    InverseWishart: {"scale", "df", "kappa"},
    Pooled: {"mean", "mean_sd", "sd"},
    Beta: {"alpha", "beta"},
}
"""Each class, without its subclasses, and the settings that may differ from their defaults."""


def require_implemented(problem: Problem) -> None:
    """Refuse a model of which Gibbs would sample only a part, or a look-alike."""
    if lacking := list(_not_implemented(problem)):
        raise ValueError(
            f"Gibbs does not implement {' or '.join(lacking)}. It serves only irtempo's own NormalOgive "
            "responses and plain Lognormal times, with the built-in priors and one population without "
            "covariates. Use " + use(sampler=call("NUTS")) + "."
        )
    if problem.model.time is not None and (step := problem.data.time_resolution):
        raise DataError(
            f"The times are rounded to {step:g} s, and Gibbs would take them as exact, which biases the time "
            "discriminations. Use "
            + use(sampler=call("NUTS"))
            + ", or read them with "
            + use(time_resolution=0)
            + "."
        )
    if "logit_guessing" in problem.model.coordinates.labels and np.any(
        never := problem.known.get("guessing") == 0
    ):
        raise DataError(
            f"Items {listed(problem.data.items[never])} have guessing fixed at 0, which has no logit. "
            "Use " + use(guessing=call("Pooled")) + " in place of 'correlated'."
        )


def _not_implemented(part: Any) -> Iterator[str]:
    kind = type(part)
    if kind not in IMPLEMENTED:
        parents = [parent.__name__ for parent in kind.__mro__ if parent in IMPLEMENTED]
        yield kind.__name__ + (f" (a subclass of {parents[0]})" if parents else "")
        return
    for setting in fields(part):
        value = getattr(part, setting.name)
        if (kind, setting.name) == (Population, "shape") and value == "normal":  # as it takes "auto" to be
            continue
        if setting.name not in IMPLEMENTED[kind]:
            if not _is_default(setting, value):
                yield f"the setting {setting.name}= of {kind.__name__}"
        elif isinstance(value, Part):
            yield from _not_implemented(value)


def _is_default(setting: Field, value: Any) -> bool:
    default: Any = setting.default if setting.default_factory is MISSING else setting.default_factory()
    return value is default or np.array_equal(value, default)
