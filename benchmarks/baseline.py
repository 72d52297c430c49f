"""The model as a PyMC user would write it: the yardstick for our samplers."""

import time

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt

WIDTHS = np.array([0.4, 1, 1, 1])
"""Of the priors on (ln a, b, ln alpha, beta), as in the default `ItemDomain`."""


def sample(responses, log_times, guessing, seed):
    """Draws of the item parameters and hyperparameters, and the CPU seconds of sampling without compiling.

    Persons are variables, items are centred, and nutpie runs with its defaults. `guessing` is a number or a
    pair of Beta parameters.
    """
    persons, items = responses.shape
    timed = ~np.isnan(log_times)
    with pm.Model() as model:
        mean = pm.Normal("item_mean", [0, 0, 0, np.nanmean(log_times)], 1.5 * WIDTHS)
        root, correlation, sd = pm.LKJCholeskyCov("item", n=4, eta=2, sd_dist=pm.HalfNormal.dist(WIDTHS))
        item = pm.MvNormal("item_parameters", mean, chol=root, shape=(items, 4))
        pm.Deterministic("item_spread", pt.concatenate([sd, correlation[np.triu_indices(4, 1)]]))
        rho, speed_sd = (
            pm.Uniform("ability_speed_correlation", -1, 1),
            pm.HalfNormal("population_speed_sd", 1),
        )
        ability = pm.Normal("ability", shape=persons)
        speed = pm.Normal("speed", rho * speed_sd * ability, speed_sd * pt.sqrt(1 - rho**2))
        if isinstance(guessing, tuple):
            guessing = pm.Beta("guessing", *guessing, shape=items)
        knows = pm.math.invprobit(pt.exp(item[:, 0]) * (ability[:, None] - item[:, 1]))
        pm.Bernoulli("response", p=guessing + (1 - guessing) * knows, observed=responses)
        times = pm.Normal.dist(item[:, 3] - speed[:, None], pt.exp(-item[:, 2]))
        pm.Potential("log_time", (timed * pm.logp(times, np.nan_to_num(log_times))).sum())

    score = responses.sum(axis=1)
    compiled = nutpie.compile_pymc_model(
        model, initial_points={"ability": (score - score.mean()) / score.std()}
    )
    began = time.process_time()
    trace = nutpie.sample(
        compiled, chains=4, cores=1, draws=1000, seed=seed, progress_bar=False, save_warmup=False
    )
    seconds = time.process_time() - began
    names = [
        "item_mean",
        "item_spread",
        "item_parameters",
        "ability_speed_correlation",
        "population_speed_sd",
        "guessing",
    ]
    return [trace["posterior"][name].to_numpy() for name in names if name in trace["posterior"]], seconds
