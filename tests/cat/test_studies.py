from dataclasses import replace

import numpy as np
import pytest

import irtempo as irt
from irtempo import cat


@pytest.mark.parametrize(
    ("item_set", "mean", "covariance", "alpha", "persons"),
    [
        (1, [0.3, 0, 0], [[0.1, 0.15, 0], [0.15, 1, 0.25], [0, 0.25, 0.25]], (2, 4), (0, 0.25, 0.25)),
        (2, [0.3, 0, -0.25], [[0.1, 0.15, 0], [0.15, 1, 0.2], [0, 0.2, 0.16]], (0.5, 2.5), (0.25, 0.16, 0.2)),
    ],
)
def test_the_item_sets_have_the_papers_distributions(item_set, mean, covariance, alpha, persons):
    bank = cat.paper_bank(item_set, items=40_000, seed=1)
    items, cohort = bank.items, bank.cohort
    normal = np.array([np.log(items["discrimination"]), items["difficulty"], items["time_intensity"]])
    np.testing.assert_allclose(normal.mean(axis=1), mean, atol=0.02)
    np.testing.assert_allclose(np.cov(normal), covariance, atol=0.02)
    assert items["time_discrimination"].agg(["min", "max"]).tolist() == pytest.approx(alpha, abs=0.001)
    assert items["guessing"].mean() == pytest.approx(2 / 12, abs=0.002)
    assert (cohort.speed_mean, cohort.speed_sd**2, cohort.correlation * cohort.speed_sd) == pytest.approx(
        persons
    )


@pytest.mark.parametrize("item_set", [1, 2])
def test_the_clear_orderings_among_the_rules_appear(item_set):
    rules = {name: getattr(cat, name)() for name in ("MI", "MIT", "ASB", "ASBT", "BMIT", "Random")}
    rules |= {"MIB": cat.MIB(1), "short": cat.GMIT(0.3, 0.5, 1), "even": cat.GMIT(1.1, 0.5, 1)}
    table = cat.compare(cat.paper_bank(item_set, seed=1), rules, 400, length=50, estimator="ml", seed=1)
    error, time, spread, overlap = (
        table[c] for c in ("ability_rmse", "time_mean", "time_sd", "overlap_mean")
    )

    assert error["MI"] < error["ASB"] < error["Random"] == error.max()
    assert time["MIT"] < time["BMIT"] < time["MI"]
    assert time["MIT"] < time["ASBT"] < time["ASB"]
    assert time["short"] < 0.8 * time["MI"] < time["even"]
    assert spread["even"] < 0.85 * spread["MI"]
    assert (spread["MIB"] < spread["MI"] / 2) == (
        item_set == 1
    )  # it ignores the noise in times, large in set 2
    assert overlap["Random"] < overlap["ASB"] < overlap["even"] < overlap["MI"] < overlap["MIT"]
    assert overlap["Random"] == pytest.approx(50 / 500, abs=0.002)


def test_study_1_covers_both_sets():
    study = cat.study_1(items=20, persons=10, length=5, seed=1)
    assert study.tuning.groupby("set").size().to_dict() == {1: 93, 2: 93}
    marked = study.rules.xs("GMIT(v=1.1, w=0.5)", level="rule")
    assert marked["time_mean"].equals(study.tuning.xs((1.1, 0.5), level=["v", "w"])["time_mean"])


def test_abler_persons_take_longer_only_because_of_the_items_they_get():
    bank = cat.paper_bank(1, difficulty_time_correlation=0.65, seed=1)
    bank = replace(bank, cohort=replace(bank.cohort, speed_sd=0.25, correlation=0.0))
    adaptive, random = (
        cat.simulate(bank, rule, 1000, length=30, seed=1).persons for rule in (cat.MI(), cat.Random())
    )
    assert adaptive["true_ability"].corr(adaptive["time"]) > 0.5
    assert abs(random["true_ability"].corr(random["time"])) < 0.1
    assert abs(adaptive["ability"].corr(adaptive["speed"])) < 0.1


@pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")
def test_a_hierarchical_fit_is_not_misled_by_the_longer_tests_of_abler_persons():
    bank = cat.paper_bank(1, items=100, difficulty_time_correlation=0.8, seed=1)
    bank = replace(
        bank, response=irt.NormalOgive(), cohort=replace(bank.cohort, speed_sd=0.25, correlation=0.0)
    )
    result = cat.simulate(bank, cat.MI(), 500, length=12, seed=1)
    data, anchors = result.data.subset(items=result.exposure > 0), bank.only(*bank.response.names)

    sampler = irt.Gibbs(chains=2, draws=400, thin=1)
    fit = irt.calibrate(data, irt.Model(), anchors=anchors, sampler=sampler, seed=1, progress=False)

    rho = fit.correlations.loc["ability, speed"]
    assert result.persons["true_ability"].corr(result.persons["time"]) > 0.5
    assert abs(rho["correlation"]) < 3 * rho["correlation_sd"] < 0.3


@pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")
def test_study_2_recovers_the_time_parameters_and_leaves_the_others_alone():
    study = cat.study_2(
        items=30,
        persons=150,
        length=10,
        sampler=irt.Gibbs(chains=2, draws=200, thin=1),
        seed=1,
        progress=False,
    )
    truth, fixed = study.truth.items.loc[study.bank.labels], list(study.truth.response.names)
    np.testing.assert_allclose(study.bank.items[fixed], truth[fixed], rtol=1e-6)
    for name in "time_intensity", "time_discrimination":
        error = (study.fit.items[name] - truth[name]) / study.fit.items[f"{name}_sd"]
        assert error.abs().max() < 4
    assert study.bank.items["time_intensity"].corr(truth["time_intensity"]) > 0.95
    assert study.rules["time_mean"].idxmin() == "MIT"
    assert len(study.tuning) == 93
