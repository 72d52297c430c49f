"""A bank's values as the centres of priors, from which its items may have drifted.

An item's parameters, in the item domain's coordinates, are

    the bank's values + the bank's calibration error + drift,    drift ~ Normal(0, (scale x drift_sd)^2),

where each item has a lognormal scale of its own. Most items stay put and a few move far, which one normal
distribution would shrink away. Anchors are the case in which error and drift are both 0.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.data.labels import locate
from irtempo.errors import DataError, listed
from irtempo.model.coordinates import Coordinates

if TYPE_CHECKING:
    from irtempo.model.problem import Problem

SD_SCALE = 0.25
"""Of the half-normal prior on `drift_sd`."""

TAIL = 0.5
"""The SD of the log of an item's scale. At 1, intervals are too narrow where all items drift a little."""


@dataclass(frozen=True, eq=False)
class Drift:
    """What a bank says of the items of a fit, in the item domain's coordinates.

    Attributes
    ----------
    centre
        Items x coordinates, with NaN where the bank has no value.
    errors
        For each item, the covariance of the bank's calibration errors.
    """

    centre: NDArray
    errors: NDArray

    @property
    def banked(self) -> NDArray[np.bool_]:
        """Which entries of `centre` there are."""
        return ~np.isnan(self.centre)

    @property
    def columns(self) -> NDArray[np.intp]:
        """The coordinates in which any item can drift."""
        return np.flatnonzero(self.banked.any(axis=0))

    def values(self, coordinates: Coordinates) -> dict[str, NDArray]:
        """The bank's values of the parameters that drift."""
        return {name: v for name, v in coordinates.to_items(self.centre).items() if not np.isnan(v).all()}


def drifting(problem: "Problem", bank: Any) -> "Problem":
    """An anchored problem, with the bank's values in the item domain set free to drift.

    Parameters outside the item domain, such as guessing, stay at the bank's values.
    """
    if bank is None:
        raise ValueError(
            use(drift=True) + " needs the bank to drift from. Give it with " + use(anchors=...) + "."
        )
    if problem.standalone:
        raise problem.standalone.refusal("item domain in which to estimate drift")
    coordinates, known = problem.model.coordinates, problem.known
    if coordinates.paper:
        raise ValueError("Drift is estimated in log coordinates. Use " + use(coordinates="log") + ".")
    names = [parameter.name for parameter in coordinates.parameters]
    for plugin in problem.model.plugins:
        if implied := plugin.implied(known):
            kept = ", ".join(repr(name) for name in names if name in known)
            raise DataError(
                f"Under {type(plugin).__name__}, {listed(implied)} follows from parameters that stay at the "
                f"bank's values, so it cannot drift. To estimate those afresh, give bank.only({kept})."
            )
    values = {name: known.get(name, np.full(len(problem.data.items), np.nan)) for name in names}
    with np.errstate(divide="ignore"):
        centre = coordinates.to_matrix(values)
    if np.isnan(centre).all():
        raise DataError(f"The bank has no values of {listed(names)}, so nothing can drift.")
    if (edge := np.isinf(centre).any(axis=1)).any():
        raise DataError(
            f"The items {listed(problem.data.items[edge])} have a parameter at the end of its range, such as "
            "a guessing of 0, from which it cannot drift."
        )
    errors = np.zeros((*centre.shape, len(names)))
    if getattr(bank, "errors", None) is not None:
        nudged = coordinates.to_matrix({name: v + 1e-7 for name, v in values.items()})
        slopes = np.nan_to_num((nudged - centre) / 1e-7)
        errors = bank.errors.of(names)[locate(problem.data.items, bank.labels)]
        errors = errors * slopes[:, :, None] * slopes[:, None]
    held = {name: v for name, v in known.items() if name not in names}
    return replace(problem, known=held, drift=Drift(centre, errors))
