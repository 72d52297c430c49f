"""The effects of covariates and families on simulated items."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.errors import listed
from irtempo.model.item_design import ItemDesign

if TYPE_CHECKING:
    from irtempo.model.model import Model


def item_shifts(
    model: "Model", items: pd.DataFrame, effects: Mapping[str, float], rng: np.random.Generator
) -> NDArray:
    """Items x coordinates: what `effects`, named as in `Fit.hyperparameters`, add to typical items."""
    domain, labels = model.item_domain, model.coordinates.labels
    shifts, waiting = np.zeros((len(items), len(labels))), dict(effects)
    columns = [*domain.covariates, *([domain.family] if domain.family else [])]
    if lacking := [name for name in columns if name not in items]:
        raise ValueError(f"The item domain reads {listed(lacking)}. Give items= as a table with that column.")
    offered = []
    if columns:
        design = ItemDesign(items[list(domain.covariates)], items[domain.family] if domain.family else None)
        for k, label in enumerate(labels):
            for covariate, values in design.matrix.items():
                offered.append(f"item_coefficient[{covariate}, {label}]")
                shifts[:, k] += waiting.pop(offered[-1], 0.0) * values.to_numpy()
            if domain.family:
                offered.append(f"family_sd[{label}]")
                shifts[:, k] += rng.normal(0, waiting.pop(offered[-1], 0.0), len(design.families))[
                    design.member
                ]
    if waiting:
        choices = listed(offered, 12) if offered else "none"
        raise ValueError(f"The item domain has no effect {listed(waiting)}. It has {choices}.")
    return shifts
