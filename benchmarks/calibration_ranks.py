"""Simulation-based calibration (Talts et al., 2018): is the truth's rank among the draws uniform?

    python benchmarks/calibration_ranks.py gibbs|nuts [replications] [lkj|wishart] [Dask scheduler]

Each replication draws every parameter from the prior, simulates 60 persons on 8 items, and fits them.
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from prior_draws import draw_prior
from scipy import stats

import irtempo as irt
from irtempo.cli.workers import executor_for
from irtempo.fit.summary import scalars
from irtempo.model import take

PERSONS, ITEMS, KEPT, BINS = 60, 8, 99, 10
SAMPLERS = {
    "gibbs": irt.Gibbs(chains=1, draws=4 * KEPT, tune=50),
    "nuts": irt.NUTS(chains=1, draws=5 * KEPT),
}
# The default priors are so wide that most tests drawn from them are all right, all wrong or perfectly scaled.
NARROW = irt.LKJ(eta=2.0, sd_scale=0.4, mean_sd=0.4)
MODELS = {
    "lkj": irt.Model(
        response=irt.NormalOgive(guessing=irt.Pooled(mean_sd=0.7)),
        population=irt.Population(prior=irt.LKJ(eta=1.0, sd_scale=0.5)),
        item_domain=irt.ItemDomain(discrimination_width=1, prior=NARROW, reference_time=30),
    ),
    "wishart": irt.Model(
        response=irt.NormalOgive(guessing=irt.Beta(5, 20)),
        population=irt.Population(prior=irt.InverseWishart(scale=[[4, 0], [0, 0.5]], df=6)),
        item_domain=irt.ItemDomain(
            prior=irt.InverseWishart(scale=0.5, df=10, kappa=1), coordinates="paper", reference_time=30
        ),
    ),
}


def log_likelihoods(model, data, values):
    """A quantity that depends on the data, so that a sampler which ignored them would fail too."""
    items = take({name: values[name] for name in model.item_names}, data.item)
    wrong, right = model.response.log_probabilities(items, values["ability"][data.person])
    times = model.time.log_density(items, values["speed"][data.person], data.time)
    return np.where(data.response, right, wrong).sum(), times.sum()


def replicate(model, sampler, truth, seed):
    """The truth's rank for each hyperparameter, the first item, the first person and the log likelihoods."""
    warnings.simplefilter("ignore", irt.IrtempoWarning)
    persons = pd.DataFrame({name: truth[name] for name in ("ability", "speed")})
    items = pd.DataFrame({name: truth[name] for name in model.item_names})
    data = model.simulate(persons, items, seed=seed).data
    fit = irt.calibrate(data, model, sampler=sampler, seed=seed, progress=False)
    posterior = fit.idata["posterior"].dataset[list(truth)].thin(draw=sampler.draws // KEPT)
    ranks = {}
    for name, variable in posterior.data_vars.items():
        below = (variable < truth[name]).isel(item=0, person=0, missing_dims="ignore")
        ranks |= {" ".join([name, *labels]): draws.sum() for labels, draws in scalars(below)}
    arrays = {name: posterior[name].to_numpy()[0] for name in truth}
    drawn = [log_likelihoods(model, data, {name: v[k] for name, v in arrays.items()}) for k in range(KEPT)]
    below = np.less(drawn, log_likelihoods(model, data, truth)).sum(axis=0)
    ranks |= {"log likelihood of responses": below[0], "log likelihood of times": below[1]}
    return ranks, fit.convergence.divergences


def main(sampler, replications="200", prior="lkj", scheduler=None):
    model, count = MODELS[prior], int(replications)
    problem = model.given(model.simulate(PERSONS, ITEMS, seed=0).data)
    truths = draw_prior(problem, count, np.random.default_rng(2007))
    each = [{name: values[k] for name, values in truths.items()} for k in range(count)]
    with executor_for(scheduler=scheduler) as executor:
        run = map if executor is None else executor.map
        results = list(run(partial(replicate, model, SAMPLERS[sampler]), each, range(count)))
    ranks, divergences = pd.DataFrame([ranks for ranks, _ in results]), np.array([n for _, n in results])
    counts = ranks.apply(lambda column: np.bincount(column * BINS // (KEPT + 1), minlength=BINS)).T
    p_values = stats.chisquare(counts, axis=1).pvalue
    print(counts.assign(p=p_values.round(3)).to_string())
    verdict = "uniform" if p_values.min() * len(p_values) > 0.01 else "NOT UNIFORM"
    covered = ((ranks >= 5) & (ranks < 95)).mean(axis=None)
    print(f"{sampler}, {prior}, {count} replications in {time.process_time():.0f} CPU s: {verdict}.")
    print(f"Least of {len(p_values)} p-values {p_values.min():.3f}; 90% intervals cover {covered:.1%}.")
    print(f"{divergences.sum()} divergences, in {np.count_nonzero(divergences)} fits.")


if __name__ == "__main__":
    main(*sys.argv[1:])
