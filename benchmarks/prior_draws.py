"""Draws from a model's prior, made with NumPy and SciPy alone, to hold both samplers against."""

import numpy as np
from scipy import special, stats

import irtempo as irt
from irtempo.model.cohort import POSTERIOR_NAMES


def draw_prior(problem, size, rng):
    """Independent draws of every variable, under its name in a fit, along a new first axis."""
    return _items(problem, size, rng) | _persons(problem, size, rng)


def _items(problem, size, rng):
    model, count = problem.model, len(problem.data.items)
    batches = []
    while sum(len(batch["item_mean"]) for batch in batches) < size:
        mean, covariance = _domain(problem, size, rng)
        noise = rng.standard_normal((size, count, mean.shape[1]))
        matrix = mean[:, None] + noise @ np.linalg.cholesky(covariance).mT
        sd = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
        draws = model.coordinates.to_items(matrix) | {"item_mean": mean, "item_sd": sd}
        draws["item_correlation"] = covariance / (sd[:, :, None] * sd[:, None, :])
        # The paper's coordinates restrict the whole joint prior, so the hyperparameters are rejected too.
        slopes = [values for name, values in draws.items() if name.endswith("discrimination")]
        positive = np.all([(values > 0).all(axis=1) for values in slopes] + [np.full(size, True)], axis=0)
        batches.append({name: values[positive] for name, values in draws.items()})
    draws = {name: np.concatenate([batch[name] for batch in batches])[:size] for name in batches[0]}
    if model.response is None:
        return draws
    if model.response.parameters == 1:
        draws["discrimination"] = rng.lognormal(0, 1, (size, 1)) * np.ones(count)
    guessing = model.response.guessing
    if isinstance(guessing, irt.Pooled):
        level = draws["mean_logit_guessing"] = rng.normal(guessing.mean, guessing.mean_sd, size)
        centre = np.where(
            problem.is_known("guessing"), guessing.mean, level[:, None]
        )  # anchors are not pooled
        draws["guessing"] = special.expit(rng.normal(centre, guessing.sd))
    elif isinstance(guessing, irt.Beta):
        draws["guessing"] = rng.beta(guessing.alpha, guessing.beta, (size, count))
    elif guessing != "correlated":
        draws["guessing"] = np.full((size, count), guessing)
    return draws


def _domain(problem, size, rng):
    domain, centre = problem.model.item_domain, problem.prior_mean
    prior, p = domain.prior, len(centre)
    noise = rng.standard_normal((size, p))
    if isinstance(prior, irt.InverseWishart):
        scale, df = domain.wishart(p)
        covariance = stats.invwishart(df, scale).rvs(size, rng).reshape(size, p, p)
        return centre + np.matvec(np.linalg.cholesky(covariance / prior.kappa), noise), covariance
    # The correlations of a Wishart matrix with these degrees of freedom are LKJ(eta).
    wishart = stats.wishart(2 * prior.eta + p - 1, np.eye(p)).rvs(size, rng).reshape(size, p, p)
    widths = domain.widths(problem.model.coordinates)
    factor = np.abs(rng.normal(0, widths * prior.sd_scale, (size, p))) / np.sqrt(
        np.diagonal(wishart, 0, 1, 2)
    )
    return centre + widths * prior.mean_sd * noise, wishart * factor[:, :, None] * factor[:, None, :]


def _persons(problem, size, rng):
    population = problem.model.population
    prior = population.separate
    free = {
        "ability_mean": rng.normal(0, prior.mean_sd, size),
        "speed_mean": rng.normal(0, prior.mean_sd, size),
        "ability_sd": rng.lognormal(0, 1, size),
        "speed_sd": np.abs(rng.normal(0, prior.sd_scale, size)),
        "correlation": 2 * rng.beta(prior.eta, prior.eta, size) - 1,
    }
    if isinstance(population.prior, irt.InverseWishart):
        scale, df = population.wishart()
        (xx, xy), (_, yy) = stats.invwishart(df, scale).rvs(size, rng).reshape(size, 2, 2).T
        free["speed_sd"] = np.sqrt(yy)
        if "correlation" in problem.estimated:  # the regression of speed on ability is independent of xx
            free["speed_sd"] = np.sqrt(yy - xy**2 / xx + (xy / xx) ** 2)
            free["correlation"] = xy / xx / free["speed_sd"]
    draws = {POSTERIOR_NAMES[field]: free[field] for field in sorted(problem.estimated)}
    cohort = problem.cohort({name: values[:, None] for name, values in draws.items()})
    ability, speed = cohort.draw(rng, (size, len(problem.data.persons)))
    return draws | {"ability": ability, "speed": speed}
