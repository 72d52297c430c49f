"""The plain NumPy sampler, against the fast one and against quadrature."""

from dataclasses import replace

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import special, stats

import irtempo as irt
from irtempo.samplers.gibbs import paper

pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")


def z_scores(first, second):
    """Differences of means and of SDs in Monte Carlo errors, for arrays shaped (quantity, chain, draw)."""
    for method, statistic in {"mean": np.mean, "sd": np.std}.items():
        error = np.hypot(*(array_stats.mcse(draws, method=method) for draws in (first, second)))
        yield (statistic(first, axis=(1, 2)) - statistic(second, axis=(1, 2))) / error


def test_it_agrees_with_the_fast_sampler():
    model = replace(irt.Model.van_der_linden_2007(), response=irt.NormalOgive(guessing=irt.Beta(5, 20)))
    data = irt.Model().simulate(persons=30, items=6, design=5, seed=1).data
    fit = irt.calibrate(data, model, sampler=irt.Gibbs(chains=1, draws=4000, thin=2), seed=1, progress=False)
    fast = {name: v.values[0] for name, v in fit.idata.posterior.dataset.items()}

    cells = data.wide_responses().astype(float), data.wide_times()
    plain = paper.sample(*cells, paper.PaperPriors(guessing=(5, 20)), draws=4000, tune=200, seed=1)

    sd, speed_sd = np.sqrt(np.diagonal(plain["sigma_i"], 0, 1, 2)), np.sqrt(plain["sigma_p"][:, 1, 1])
    rows, columns = np.triu_indices(4, 1)
    pairs = [
        (plain["theta"], fast["ability"]),
        (plain["tau"], fast["speed"]),
        (plain["a"], fast["discrimination"]),
        (plain["d"], fast["discrimination"] * fast["difficulty"]),
        (plain["alpha"], fast["time_discrimination"]),
        (plain["beta"], fast["time_intensity"]),
        (plain["mu_i"], fast["item_mean"]),
        (np.log(sd), np.log(fast["item_sd"])),
        (
            plain["sigma_i"][:, rows, columns] / (sd[:, rows] * sd[:, columns]),
            fast["item_correlation"][:, rows, columns],
        ),
        (speed_sd, fast["population_speed_sd"]),
        (plain["sigma_p"][:, 0, 1] / speed_sd, fast["ability_speed_correlation"]),
        (plain["c"], fast["guessing"]),
    ]
    z = np.array([*z_scores(*(np.column_stack(side).T[:, None] for side in zip(*pairs, strict=True)))])

    assert np.abs(z).max() < stats.norm.isf(0.001 / 2 / z.size)
    assert np.sqrt(np.mean(z**2)) < 1.3


@pytest.mark.parametrize("printed", [False, True])
def test_the_printed_order_of_steps_1_and_2_has_the_wrong_limit(printed):
    right, priors = np.array([1, 1, 1, 1]), paper.PaperPriors(guessing=0.25)
    chain = paper.PaperChain(np.tile(right, (9000, 1)), np.ones((9000, 4)), priors, np.random.default_rng(1))
    chain.a[:], chain.d[:] = 1.5, [-1, 0, 0.5, 1]
    steps = [chain.draw_knowledge, chain.draw_latent_responses]
    chain.draw_knowledge()
    for _ in range(40):
        for step in [*steps[:: -1 if printed else 1], chain.draw_abilities]:
            step()

    grid = np.linspace(-6, 6, 601)
    chance = 0.25 + 0.75 * special.ndtr(np.outer(grid, chain.a) - chain.d)
    mass = stats.norm.pdf(grid) * np.where(right, chance, 1 - chance).prod(axis=1)
    squares = (chain.theta - np.average(grid, weights=mass)) ** 2
    p_value = stats.ttest_1samp(squares, np.cov(grid, aweights=mass, ddof=0)).pvalue
    assert p_value < 1e-6 if printed else p_value > 0.001


@pytest.mark.parametrize(
    ("responses", "seconds"),
    [([[1, 2]], [[3, 4]]), ([[1, 0]], [[3, 0]]), ([1, 0], [3, 4]), ([[1, 0]], [[3]])],
)
def test_bad_cells_are_refused(responses, seconds):
    with pytest.raises(ValueError, match="seconds must be"):
        paper.sample(responses, seconds)
