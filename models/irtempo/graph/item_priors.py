"""In PyMC, what gives items priors of their own: covariates, families, and a bank from which they drift."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray

from irtempo.graph.correlations import declare_root
from irtempo.graph.transforms import ShiftedLog
from irtempo.model.arrays import Array
from irtempo.model.drift import SD_SCALE, TAIL
from irtempo.model.problem import Problem
from irtempo.model.variables import DRIFT_COVARIANCE, DRIFT_MEAN, FAMILY_FACTOR, FAMILY_OFFSET, LOCATION

_BY_ITEM = ("item", "parameter")


def declare_locations(problem: Problem, mean: Array) -> Array:
    """Add the effects of covariates and families, if there are any; return each item's mean."""
    design, domain = problem.item_design, problem.model.item_domain
    if design is None:
        return mean
    labels, widths = problem.model.coordinates.labels, domain.widths(problem.model.coordinates)
    if design.matrix.size:
        covariates = pm.Data("item_covariates", design.matrix.to_numpy(), dims=("item", "item_covariate"))
        prior_sd = np.outer(design.prior_sd, widths)
        mean += covariates @ pm.Normal("item_coefficient", 0, prior_sd, dims=("item_covariate", "parameter"))
    if design.family is not None:
        prior = domain.between_families
        sd = pm.HalfNormal(
            "family_sd", widths * prior.sd_scale, dims="parameter", default_transform=ShiftedLog()
        )
        root = pt.eye(1)
        if len(labels) > 1:
            root = declare_root("family_correlation", labels, prior.eta, slice(None, None, -1))
        pm.Deterministic("family_correlation", root @ root.T, dims=("parameter", "other_parameter"))
        factor = pm.Deterministic(FAMILY_FACTOR, sd[:, None] * root, dims=("parameter", "other_parameter"))
        offset = pm.Normal(FAMILY_OFFSET, dims=("family", "parameter"))
        effect = pm.Deterministic("family_effect", offset @ factor.T, dims=("family", "parameter"))
        mean += effect[design.member]
    return pm.Deterministic(LOCATION, mean, dims=_BY_ITEM)


def declare_drift(problem: Problem, mean: Array, covariance: Array) -> tuple[Array, Array]:
    """Add the priors of drift; return each item's mean and covariance.

    As with anchors, the bank's values count as observations of the item domain, and what the bank lacks is
    normal given them.
    """
    assert problem.drift is not None
    drift, labels = problem.drift, problem.model.coordinates.labels
    unit, new = np.eye(len(labels)), ~drift.banked
    pm.modelcontext(None).add_coord("drifting_parameter", [labels[k] for k in drift.columns])
    sd = pm.HalfNormal("drift_sd", SD_SCALE, dims="drifting_parameter", default_transform=ShiftedLog(0.02))
    scale = pm.LogNormal("drift_scale", 0, TAIL, dims="item")
    variance = (scale[:, None] * (sd @ unit[drift.columns])) ** 2 * drift.banked
    own = pm.Data("known_errors", drift.errors) + variance[:, :, None] * unit
    centre = pm.Data("known_centre", np.nan_to_num(drift.centre), dims=_BY_ITEM)

    log_determinant = 0.0
    if new.any():
        patterns, pattern = np.unique(new, axis=0, return_inverse=True)
        both = patterns[:, :, None] & patterns[:, None]
        precision = inverse(covariance)[0]
        given_bank, log_determinants = inverse(precision * both + unit * ~patterns[:, None])
        given_bank = (given_bank * both)[pattern]
        centre += (given_bank @ ((mean - centre) @ precision)[..., None])[..., 0]
        own, log_determinant = own + given_bank, log_determinants @ np.bincount(pattern).astype(float)
    # The joint density at the conditional mean, over the conditional density there, is the marginal one.
    joint = pm.logp(pm.MvNormal.dist(mean, cov=covariance), centre).sum()
    pm.Potential("item_domain", joint + (new.sum() * np.log(2 * np.pi) - log_determinant) / 2)
    return (
        pm.Deterministic(DRIFT_MEAN, centre, dims=_BY_ITEM),
        pm.Deterministic(DRIFT_COVARIANCE, own, dims=(*_BY_ITEM, "other_parameter")),
    )


def own_priors_start(problem: Problem, matrix: NDArray) -> dict[str, Array]:
    """Starting values of the variables that are declared here, from the items' own."""
    start: dict[str, Array] = {"family_sd": np.hypot(matrix.std(axis=0), 0.1) / 2}
    if problem.drift is not None:
        start |= {"drift_sd": np.full(len(problem.drift.columns), 0.05), "drift_scale": np.ones(len(matrix))}
    return start


def inverse(matrices: Array) -> tuple[Array, Array]:
    """The inverses of positive-definite matrices, and the log determinants of the matrices themselves."""
    root = pt.linalg.cholesky(matrices)
    inverse_root = pt.linalg.solve_triangular(root, pt.eye(root.shape[-1]), lower=True, b_ndim=2)
    return inverse_root.mT @ inverse_root, 2 * pt.log(pt.diagonal(root, axis1=-2, axis2=-1)).sum(axis=-1)
