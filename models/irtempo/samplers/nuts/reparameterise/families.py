"""Families' effects as standardised offsets from where their items' data and their own prior would put them.

A `Transport` takes each item's likelihood to be normal. With the item integrated out, that is normal in the
item's mean too, so a family's effect has a normal posterior given the hyperparameters. Sampling the offset
from it leaves no funnel, whether families differ widely, hardly at all, or are known from few answers.
"""

import numpy as np
import pytensor.tensor as pt

from irtempo.graph.item_priors import inverse
from irtempo.model import Array, Problem
from irtempo.samplers.nuts.reparameterise.items import Transport, pivot_first


def family_offsets(
    problem: Problem, transport: Transport, sampled: Array, mean: Array, covariance: Array, factor: Array
) -> tuple[Array, Array]:
    """Graphs of the model's standard normal offsets, families x coordinates, and of the log Jacobian.

    `mean` is each item's without its family's effect, which is `factor` times the offset.
    """
    assert problem.item_design is not None
    member, families = problem.item_design.member, len(problem.item_design.families)
    jacobian, curvature = (pt.moveaxis(x, -1, 0) for x in (transport.jacobian, transport.curvature))
    image, slope, unit = transport.image.T, transport.slope.T, np.eye(problem.fixed.shape[1])
    if problem.drift is not None:  # what the item domain sees of such an item is the bank's value
        new = ~problem.drift.banked
        moving = new[:, pivot_first(problem.model.coordinates)]
        jacobian, slope = jacobian * (new[:, :, None] & moving[:, None]), slope * moving
        curvature = pt.where(moving[:, :, None] & moving[:, None], curvature, unit)
        image = pt.where(new, image, np.nan_to_num(problem.drift.centre))

    precision = inverse(covariance)[0]
    pull = jacobian.mT @ precision
    root = pt.linalg.cholesky(pull @ jacobian + curvature)
    absorbed = pt.linalg.solve_triangular(root, pull, lower=True, b_ndim=2)
    shift = pt.linalg.solve_triangular(root, slope, lower=True, b_ndim=1)
    weight = precision - absorbed.mT @ absorbed
    evidence = (absorbed.mT @ shift[..., None] + weight @ (image - mean)[..., None])[..., 0]

    weight = pt.zeros((families, *unit.shape))[member].inc(weight) * transport.fitted
    evidence = pt.zeros((families, len(unit)))[member].inc(evidence) * transport.fitted
    root = pt.linalg.cholesky(unit + factor.T @ weight @ factor)
    centre = pt.linalg.solve_triangular(root, evidence @ factor, lower=True, b_ndim=1)
    offset = pt.linalg.solve_triangular(root.mT, centre + sampled, lower=False, b_ndim=1)
    return offset, -pt.log(pt.diagonal(root, axis1=1, axis2=2)).sum()
