import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import irtempo as irt


def simulated(dimensions, persons, **options):
    """Five items for each ability, and a last one that measures all."""
    rng, count = np.random.default_rng(1), 5 * dimensions + 1
    pattern = np.vstack([np.repeat(np.eye(dimensions), 5, axis=0), np.ones(dimensions)])
    slopes, intercepts = pattern * rng.uniform(0.6, 1.3, pattern.shape), rng.normal(0, 0.8, count)
    response = irt.Multidimensional({f"d{k}": np.flatnonzero(own) + 1 for k, own in enumerate(pattern.T)})
    items = pd.DataFrame(slopes, columns=[f"a{k + 1}" for k in range(dimensions)])
    items = items.assign(d=intercepts, time_discrimination=2.0, time_intensity=3.5)
    population = {"ability_correlation": 0.5, "ability_speed_correlation": 0.6, "population_speed_sd": 0.3}
    bank = irt.ItemBank.from_frame(items, response=response, form="a*theta+d", **population)
    data, truth = irt.Model(response=response).simulate(persons, bank.items, seed=1, **population, **options)
    return bank, data, truth, (slopes, intercepts)


@pytest.mark.parametrize(
    ("dimensions", "use_times", "limit"),
    [(2, False, None), (2, True, None), (2, True, 50.0), (3, False, None)],
)
def test_scores_are_the_brute_force_integral(dimensions, use_times, limit):
    bank, data, _, (slopes, intercepts) = simulated(dimensions, 3, time_limit=limit)
    axes = [np.linspace(-5, 5, 35)] * dimensions + [np.linspace(-1.5, 1.5, 41)] * use_times
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))
    covariance = np.full((dimensions + 1,) * 2, 0.5) + np.eye(dimensions + 1) / 2
    covariance[-1], covariance[:, -1], covariance[-1, -1] = 0.18, 0.18, 0.09
    log_prior = stats.multivariate_normal(cov=covariance[: len(axes), : len(axes)]).logpdf(grid)
    law, scores = stats.lognorm(0.5, scale=np.exp(3.5 - grid[:, -1:])), bank.score(data, use_times=use_times)
    for (person, answers), times in zip(
        data.wide_responses().iterrows(), data.wide_times().to_numpy(), strict=True
    ):
        terms = special.log_ndtr(
            (2 * answers.to_numpy() - 1) * (grid[:, :dimensions] @ slopes.T + intercepts)
        )
        joint = log_prior + np.nansum(terms, axis=1)
        if use_times:
            joint += np.where(times == limit, law.logsf(times), law.logpdf(times)).sum(axis=1)
        weights = special.softmax(joint)
        names = [*(f"ability_{name}" for name in bank.dimensions), *["speed"] * use_times]
        mean = weights @ grid
        expected = [*mean, *np.sqrt(weights @ (grid - mean) ** 2)]
        assert scores.loc[person, names + [f"{n}_sd" for n in names]].tolist() == pytest.approx(
            expected, abs=1e-3
        )


def test_four_abilities_have_honest_errors():
    bank, data, truth, _ = simulated(4, 60)
    scores, names = bank.score(data), [f"ability_{name}" for name in bank.dimensions]
    errors = (scores[names] - truth.persons[names]) / scores[[f"{name}_sd" for name in names]].to_numpy()
    assert errors.to_numpy().std() == pytest.approx(1, abs=0.15)


def test_the_bank_is_stored_and_says_what_it_cannot_do(tmp_path):
    bank, data, *_ = simulated(2, 3)
    bank.save(tmp_path / "bank.json")
    loaded = irt.ItemBank.load(tmp_path / "bank.json")
    assert loaded.score(data, use_times=True).equals(bank.score(data, use_times=True))
    assert irt.timing.assemble(bank, 2, 3, abilities=[]).deviation == pytest.approx(0, abs=1e-9)
    for refused in bank.information, lambda: bank.score(data, method="ml"):
        with pytest.raises(irt.DataError, match="needs a single ability"):
            refused()
