from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

import irtempo as irt
from irtempo import checks

TIMES = irt.Model(response=None)


def with_data(fit, data):
    return replace(fit, problem=replace(fit.problem, data=data))


def test_loo_agrees_with_refitting_without_the_person(simulated, calibrated):
    _, data = simulated(60, 4, TIMES)
    refit = calibrated(data.subset(persons=data.persons[1:]), TIMES, draws=1000).idata["posterior"]
    logs = np.log(data.wide_times().to_numpy()[0])
    draws = (
        refit[name].values[0] for name in ("time_intensity", "time_discrimination", "population_speed_sd")
    )
    densities = [
        stats.multivariate_normal.logpdf(logs, beta, np.diag(alpha**-2.0) + sd**2) - logs.sum()
        for beta, alpha, sd in zip(*draws, strict=True)
    ]

    table = checks.loo(calibrated(data, TIMES, draws=1000), draws=1000)

    error = 4 * np.std(densities) * np.sqrt(2 / 500)  # two estimates, each from about 500 effective draws
    assert table["elpd"].iloc[0] == pytest.approx(special.logsumexp(densities) - np.log(1000), abs=error)
    assert table["parameters"].sum() == pytest.approx(8, abs=3)


def test_the_generating_model_wins_and_a_twin_cannot_be_told_apart(fit, calibrated):
    guessing = calibrated(fit.data, irt.Model(response=irt.NormalOgive(guessing=0.35)))

    result = irt.compare_models({"guessing": guessing, "true": fit}, draws=60)
    twins = irt.compare_models([fit, with_data(fit, fit.data)], draws=30)

    assert result.table["clearly_worse"].to_dict() == {"true": False, "guessing": True}
    assert "'true' predicts new persons best" in result.sentence
    assert "cannot tell it from '2: NormalOgive + Lognormal'" in twins.sentence


def test_the_order_of_persons_does_not_matter(fit):
    backward = with_data(fit, fit.data.subset(persons=fit.data.persons[::-1]))

    table = irt.compare_models([fit, backward], draws=30).table

    np.testing.assert_allclose(table[["difference", "difference_sd"]], 0, atol=1e-6)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda data: data.subset(persons=data.persons[1:]), "persons 'P001'"),
        (lambda data: data.subset(items=data.items[:-1]), "items 'I15'"),
        (lambda data: data.subset(cells=np.arange(4500) != 7), "4,500 and 4,499 answers"),
        (lambda data: replace(data, time=1000 * data.time), "same time unit"),
        (lambda data: replace(data, status=np.int8(3) * (np.arange(4500) == 16)), "'P002' on item 'I02'"),
        (lambda data: replace(data, response=1 - data.response), "of their answers are not the same"),
    ],
)
def test_fits_of_different_cells_are_refused(fit, change, words):
    with pytest.raises(irt.DataError, match=words):
        irt.compare_models([fit, with_data(fit, change(fit.data))])


def test_a_joint_fit_is_not_compared_with_one_of_times_alone(fit, calibrated):
    with pytest.raises(irt.DataError, match="only one of them models the responses"):
        irt.compare_models([fit, calibrated(fit.data, TIMES)])
    with pytest.raises(ValueError, match="at least two"):
        irt.compare_models([fit])
    with pytest.raises(TypeError, match="list of fits"):
        irt.compare_models([fit, fit.bank()])
