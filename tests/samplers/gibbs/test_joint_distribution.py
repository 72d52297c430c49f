"""Geweke's (2004) test: new data and a sweep, taken in turn, must leave the prior unchanged.

Many short chains each start from an exact draw of the prior, so their changes are independent and average 0.
"""

import os
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

import irtempo as irt
from irtempo.model import Problem
from irtempo.model.cohort import POSTERIOR_NAMES
from irtempo.samplers.gibbs.accelerated import layout
from irtempo.samplers.gibbs.accelerated.chain import TRACED, Chain
from irtempo.samplers.gibbs.accelerated.state import COHORT, C

draw_prior = runpy.run_path(Path(__file__).parents[3] / "benchmarks" / "prior_draws.py")["draw_prior"]

CHAINS = int(os.environ.get("IRTEMPO_GEWEKE_CHAINS", 800))
ROUNDS, SWEEPS = 2, 3
ITEMS, LOG_LIMIT = 5, 0.5

LKJ = irt.LKJ(eta=2.0, sd_scale=0.5, mean_sd=0.5)
WISHART = irt.InverseWishart(scale=1.0, df=9.5, kappa=2.0)
PERSONS_WISHART = irt.InverseWishart(scale=[[2.0, 0.5], [0.5, 1.0]], df=5)


def case(prior=LKJ, coordinates="log", known=None, time=True, persons=6, **response):
    model = irt.Model(
        response=irt.NormalOgive(**response) if response else None,
        time=irt.Lognormal() if time else None,
        population=irt.Population(prior=LKJ if prior is LKJ else PERSONS_WISHART),
        item_domain=irt.ItemDomain(prior=prior, coordinates=coordinates, reference_time=1.0),
    )
    person, item = np.divmod(np.arange(persons * ITEMS), ITEMS)
    cells = np.delete(np.append(np.arange(len(item)), 12), [7, 14, 29])  # one repeated, and three absent
    ones = np.ones(len(cells))
    data = irt.ResponseData.from_cells(persons, ITEMS, person[cells], item[cells], ones, ones)
    known = {name: np.where(np.isin(range(ITEMS), at), 0.5, np.nan) for name, at in (known or {}).items()}
    return Problem(model, data, known)


CURVES = ("discrimination", "difficulty", "guessing")
CASES = {
    "pooled": case(guessing=irt.Pooled(mean_sd=0.7)),
    "beta-wishart-paper": case(WISHART, "paper", guessing=irt.Beta(2, 6)),
    "correlated-paper": case(LKJ, "paper", guessing="correlated"),
    "one-parameter-wishart": case(WISHART, parameters=1, guessing=0.2),
    "responses-alone": case(time=False, guessing=0),
    "times-alone-wishart": case(WISHART),
    "scattered-anchors": case(
        guessing="correlated",
        known={
            "discrimination": [0],
            "difficulty": [1],
            "guessing": [1, 2],
            "time_discrimination": [3],
            "time_intensity": [4],
        },
    ),
    "known-curves-wishart": case(WISHART, guessing=irt.Pooled(), known=dict.fromkeys(CURVES, range(ITEMS))),
    "one-anchor-paper": case(
        WISHART, "paper", guessing=irt.Pooled(), known=dict.fromkeys([*CURVES, "time_intensity"], (0,))
    ),
}


def prior_states(chain, problem, rng):
    """Draws from the prior, as the arrays of the sampler's state."""
    draws, linked = draw_prior(problem, CHAINS, rng), chain.priors.linked
    states = {name: np.repeat(getattr(chain.state, name)[None], CHAINS, 0) for name in (*TRACED, "precision")}
    states["items"] = layout.to_columns(draws, chain.priors)
    states["persons"] = np.stack([draws["ability"], draws["speed"]], axis=1)
    covariance = draws["item_correlation"] * draws["item_sd"][:, :, None] * draws["item_sd"][:, None, :]
    states["mean"][:, linked] = draws["item_mean"]
    states["covariance"][:, linked[:, None], linked] = covariance
    states["precision"][:, linked[:, None], linked] = np.linalg.inv(covariance)
    if chain.priors.pooled:
        states["mean"][:, C] = draws["mean_logit_guessing"]
    for field in problem.estimated:
        states["cohort"][:, COHORT.index(field)] = draws[POSTERIOR_NAMES[field]]
    return states


def predictions(states, priors, problem):
    """Each cell's chances of knowing and of guessing, and the mean and SD of its log time."""
    items = {k: v[:, problem.data.item] for k, v in layout.from_columns(states["items"], priors).items()}
    ability, speed = states["persons"][..., problem.data.person].swapaxes(0, 1)
    knowing = special.ndtr(items["discrimination"] * (ability - items["difficulty"]))
    return knowing, items["guessing"], items["time_intensity"] - speed, 1 / items["time_discrimination"]


def scalars(states, priors, problem, right, log_time):
    """Hyperparameters, two items, a person, and how well the state fits the data."""
    linked = priors.linked
    rows, columns = (linked[k] for k in np.triu_indices(len(linked)))
    knowing, guessing, mean, sd = predictions(states, priors, problem)
    parts = [
        states["mean"][:, np.union1d(linked, [C] if priors.pooled else linked)],
        states["covariance"][:, rows, columns],
        states["cohort"][:, priors.free_cohort],
        states["items"][:, :2][:, priors.free[:2]],
    ]
    if priors.has_responses:
        misfit = (right - knowing - guessing * (1 - knowing)) ** 2
        parts += [states["persons"][:, 0, 0], states["persons"][:, 0].std(axis=1), misfit.mean(axis=1)]
    if priors.has_times:
        misfit = ((np.minimum(log_time, LOG_LIMIT) - mean) / sd) ** 2
        parts += [states["persons"][:, 1, 0], states["persons"][:, 1].std(axis=1), misfit.mean(axis=1)]
    return np.column_stack(parts)


def geweke(problem, accelerate):
    """The p-value of no change in any mean, square or product, and the least share of chains that moved."""
    rng, priors = np.random.default_rng(1), layout.arrange_priors(problem)
    data = layout.arrange_data(problem)
    chain = Chain.start(problem, data, priors, np.random.SeedSequence(2), accelerate, thin=1)
    chain.tuning = chain.tuning._replace(climbing=False, attempts=np.arange(ITEMS) % 2 + 1, overrelaxed=0.5)
    if accelerate:  # every item that can jump does, from a survey of other data
        chain.survey()
        can_jump = chain.tuning.charted & priors.free[:, C]
        chain.tuning = chain.tuning._replace(jumps=1.0 * can_jump)
    states, cells = prior_states(chain, problem, rng), problem.data
    real, real_by_item = np.flatnonzero(data.answers.value), np.flatnonzero(data.answers_by_item.value)
    by_item = np.argsort(cells.item, kind="stable")
    places = np.column_stack([np.arange(len(cells.item)), cells.person, cells.item])
    first = None
    for _ in range(ROUNDS):
        knowing, guessing, mean, sd = predictions(states, priors, problem)
        knows, log_time = rng.random(knowing.shape) < knowing, rng.normal(mean, sd)
        right = knows | (rng.random(knowing.shape) < guessing)
        first = scalars(states, priors, problem, right, log_time) if first is None else first
        for k, sign in enumerate(2 * right - 1):
            for name, values in states.items():
                getattr(chain.state, name)[:] = values[k]
            if priors.has_responses:
                data.answers.value[real], data.answers_by_item.value[real_by_item] = sign, sign[by_item]
                if not accelerate:
                    chain.state.knows[real] = knows[k]
            if priors.has_times:
                data.times.value[:] = np.minimum(log_time[k], LOG_LIMIT)
                late = places[log_time[k] > LOG_LIMIT]
                chain.data = data._replace(censored=late, log_limit=np.full(len(late), LOG_LIMIT))
            chain.sweep(SWEEPS)
            for name, values in states.items():
                values[k] = getattr(chain.state, name)
    last = scalars(states, priors, problem, right, log_time)

    moved = (first != last).mean(axis=0)
    first, last = first[:, moved > 0], last[:, moved > 0]

    def features(values):
        bounded = np.tanh((values - np.median([first, last], (0, 1))) / stats.iqr([first, last], (0, 1)))
        rows, columns = np.triu_indices(bounded.shape[1])
        return np.column_stack([bounded, bounded[:, rows] * bounded[:, columns]])

    p_values = stats.ttest_rel(features(first), features(last)).pvalue
    return p_values.min() * len(p_values), moved.min()


@pytest.mark.parametrize("accelerate", [True, False], ids=["accelerated", "paper"])
@pytest.mark.parametrize("name", CASES)
def test_sweeps_leave_the_joint_distribution_unchanged(name, accelerate):
    p_value, moved = geweke(CASES[name], accelerate)

    assert p_value > 0.001
    assert moved > 0.9
