"""Each item's drift: the part of its move from the bank's values that is not the bank's own error."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from irtempo.fit.curves import some_draws
from irtempo.model import Problem


def drift_draws(problem: Problem, posterior: xr.Dataset) -> dict[str, NDArray]:
    """By coordinate, draws x items, with NaN for an item that the bank lacks. Empty without drift."""
    drift, coordinates = problem.drift, getattr(problem.model, "coordinates", None)
    if drift is None or coordinates is None or not {"drift_sd", "drift_scale"} <= posterior.keys():
        return {}
    names = ["drift_sd", "drift_scale", *(parameter.name for parameter in coordinates.parameters)]
    draws = some_draws({name: np.concatenate(posterior[name].to_numpy()) for name in names})
    moves, rng = (coordinates.to_matrix(draws) - drift.centre)[..., drift.columns], np.random.default_rng(0)
    for item in np.flatnonzero(drift.errors.any(axis=(1, 2))):
        # Given their sum, a draw of two normal parts is a free draw of each, corrected by regression.
        errors = drift.errors[item][np.ix_(drift.columns, drift.columns)]
        sd = draws["drift_scale"][:, item, None] * draws["drift_sd"]
        free = sd * rng.standard_normal(sd.shape)
        total = free + rng.multivariate_normal(np.zeros(len(errors)), errors, len(sd), check_valid="ignore")
        gap = np.nan_to_num(moves[:, item] - total)
        shares = np.linalg.solve(errors + sd[:, None] ** 2 * np.eye(len(errors)), gap[..., None])[..., 0]
        moves[:, item] = np.where(np.isnan(moves[:, item]), np.nan, free + sd**2 * shares)
    return {coordinates.labels[column]: moves[..., k] for k, column in enumerate(drift.columns)}
