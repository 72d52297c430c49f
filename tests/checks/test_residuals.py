"""Leave-one-out residuals, against closed forms and brute force."""

import inspect
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import irtempo as irt
from irtempo import checks
from irtempo.checks.cell_residuals import completed
from irtempo.model import Part, TimeModel, against_grid

TIME_MODELS = [
    kind()
    for kind in Part.registry.values()
    if issubclass(kind, TimeModel) and kind.__module__.startswith("irtempo.") and not inspect.isabstract(kind)
]


def name(plugin):
    return type(plugin).__name__


@pytest.mark.parametrize("loadings", [False, True])
def test_lognormal_residuals_are_those_of_weighted_least_squares_without_the_cell(simulated, loadings):
    bank, data = simulated(3, 6, irt.Model(time=irt.Lognormal(loadings=loadings)))
    alpha, beta = bank.parameters["time_discrimination"], bank.parameters["time_intensity"]
    loading, expected = bank.parameters.get("time_loading", np.ones(6)), []
    for logs in np.log(data.wide_times().to_numpy()):
        for item, others in enumerate(~np.eye(6, dtype=bool)):
            design = (alpha * loading)[others]
            (speed,), *_ = np.linalg.lstsq(design[:, None], (alpha * (beta - logs))[others])
            sd = np.sqrt(alpha[item] ** -2 + loading[item] ** 2 / (design @ design))
            expected.append((logs[item] - beta[item] + loading[item] * speed) / sd)

    np.testing.assert_allclose(checks.residuals(bank, data)["time_residual"], expected)


@pytest.mark.parametrize("time", TIME_MODELS, ids=name)
def test_other_residuals_are_normal_scores_of_the_predictive_distribution(simulated, time):
    bank, data = simulated(4, 8, irt.Model(response=None, time=time))
    limit = data.wide_times().max(axis=1).min() * 0.99  # everybody times out, so nobody has a closed form
    data = replace(data, time=np.minimum(data.time, limit), status=np.int8(3) * (data.time > limit))
    z, items, expected = np.linspace(-8, 8, 4001), against_grid(bank.parameters), []
    for seconds in data.wide_times().to_numpy()[..., None]:
        with np.errstate(all="ignore"):
            log_survival = time.log_survival(items, bank.cohort.speed_sd * z, seconds)
            log_density = time.log_density(items, bank.cohort.speed_sd * z, seconds)
        terms = np.fmax(np.where(seconds == limit, log_survival, log_density), -np.inf)
        for item in range(8):
            weights = special.softmax(np.delete(terms, item, axis=0).sum(axis=0) - z**2 / 2)
            expected.append(stats.norm.isf(weights @ np.exp(log_survival[item])))

    np.testing.assert_allclose(checks.residuals(bank, data)["time_residual"], expected, atol=0.01)


@pytest.mark.parametrize("response", [irt.NormalOgive(), irt.Graded(), irt.PartialCredit()], ids=name)
def test_expected_answers_are_predictive_means_given_the_others(simulated, response):
    bank, data = simulated(3, 7, irt.Model(response=response, time=None))
    ability = np.linspace(-8, 8, 2001)
    curves, expected = response.probabilities(against_grid(bank.parameters), ability), []
    for answers in data.wide_responses().to_numpy(int):
        for item in range(7):
            weights = stats.norm.pdf(ability) * np.delete(curves[answers, np.arange(7)], item, 0).prod(axis=0)
            chances = curves[:, item] @ weights / weights.sum()
            predictive = stats.rv_discrete(values=(np.arange(len(chances)), chances))
            expected.append([predictive.mean(), (answers[item] - predictive.mean()) / predictive.std()])

    table = checks.residuals(bank, data)

    np.testing.assert_allclose(table[["expected_response", "response_residual"]], expected, atol=1e-5)


@given(st.floats(-6, 5))
@settings(derandomize=True, deadline=None, max_examples=20)
def test_a_censored_residual_counts_as_the_mean_of_the_tail(bound):
    result = completed(np.square, np.array([bound, bound]), np.array([True, False]))

    np.testing.assert_allclose(result, [stats.truncnorm(bound, np.inf).moment(2), bound**2], rtol=1e-3)


@given(st.floats(0.05, 20))
@settings(derandomize=True, deadline=None, max_examples=10)
def test_working_evenly_faster_changes_no_time_residual(simulated, factor):
    bank, data = simulated(5, 8)
    faster = replace(data, time=np.where(data.person == 2, data.time / factor, data.time))

    before, after = (checks.residuals(bank, one)["time_residual"] for one in (data, faster))

    np.testing.assert_allclose(before, after, atol=1e-9)


def test_one_persons_evidence_is_in_the_order_shown(simulated):
    bank, data = simulated(5, 4)
    data = replace(data, columns=data.columns.assign(position=4 - data.item))

    record = checks.residuals(bank, data, person="P3")

    assert list(record.index) == ["I4", "I3", "I2", "I1"]
    np.testing.assert_array_equal(record["seconds"], data.wide_times().loc["P3"][::-1])
    with pytest.raises(irt.DataError, match="'Zoe'"):
        checks.residuals(bank, data, person="Zoe")


def test_item_curves_follow_the_formula(simulated):
    bank, _ = simulated(5, 4)
    a, b = bank.items.loc["I2", ["discrimination", "difficulty"]]

    curve = checks.item_curves(bank)["I2"]

    np.testing.assert_allclose(curve, stats.norm.cdf(a * (curve.index - b)))
