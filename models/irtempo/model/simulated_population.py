"""The population of a simulated test, from values under the names of a fit's hyperparameters."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from irtempo.data import ResponseData
from irtempo.errors import listed
from irtempo.model.cohort import POSTERIOR_NAMES, Cohort
from irtempo.model.shape import FEATURES, SHAPE

if TYPE_CHECKING:
    from irtempo.model.model import Model


def with_effects(
    model: "Model", cohort: Cohort, persons: pd.DataFrame, effects: Mapping[str, float]
) -> Cohort:
    """The cohort with these effects of covariates and groups, and this shape. Any that is not given is 0."""
    population = replace(model.population, weights=None)
    labels: dict[str, list[str]] = {}
    if lacking := [name for name in population.covariates + population.groups if name not in persons]:
        raise ValueError(f"The population depends on {listed(lacking)}. Give persons= as a table with them.")
    design = population.design(
        replace(ResponseData.from_cells(persons.index, 1, [], [], [], []), covariates=persons)
    )
    if design is not None:
        columns = [*design[0].columns]
        labels |= dict.fromkeys(("ability_coefficient", "speed_coefficient"), columns)
        labels |= dict.fromkeys(population.spreads(model.sides), columns[len(population.covariates) :])
    if population.shape == "flexible":
        labels[SHAPE] = [*FEATURES]
    entries = {name: [f"{name}[{label}]" for label in own] for name, own in labels.items()}
    choices = [entry for own in entries.values() for entry in own]
    if unknown := [name for name in effects if name not in choices]:
        raise ValueError(
            f"This population has no {listed(unknown)}. It has {listed(choices, 30) or 'no effects'}."
        )
    if not np.isfinite([*effects.values()]).all():
        raise ValueError(f"population must hold finite numbers, got {effects}.")
    values = {name: getattr(cohort, field) for field, name in POSTERIOR_NAMES.items()}
    values |= {name: np.array([effects.get(entry, 0.0) for entry in own]) for name, own in entries.items()}
    return Cohort.from_values(values, None if design is None else design[0].to_numpy())
