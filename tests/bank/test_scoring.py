from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

import irtempo as irt
from irtempo.bank import Alignment, Cells, marginal_log_likelihood
from irtempo.model import cells

METHODS = ["eap", "map", "ml", "wle"]
FINE = np.linspace(-14, 14, 28001)


def simulated(persons=12, items=15, response=None, correlation=0.6, **options):
    model = irt.Model(response=response or irt.Logistic())
    population = {"ability_speed_correlation": correlation, "population_speed_sd": 0.4}
    data, truth = model.simulate(persons, items, seed=1, **population, **options)
    return irt.ItemBank.from_frame(truth.items, response=model.response, **population), data, truth


def bank_of(a, b, c=0.0, response=None, **conventions):
    items = pd.DataFrame({"discrimination": a, "difficulty": b, "guessing": c})
    return irt.ItemBank.from_frame(items, response=response or irt.Logistic(), **conventions)


def patterns(rows):
    rows = np.array(rows, dtype=float)
    person, item = np.nonzero(~np.isnan(rows))
    return irt.ResponseData.from_cells(*rows.shape, person, item, rows[person, item], None)


def right(bank, ability):
    a, b, c = bank.items[["discrimination", "difficulty", "guessing"]].to_numpy().T[..., None]
    curve = special.expit if isinstance(bank.response, irt.Logistic) else special.ndtr
    return c + (1 - c) * curve(a * (ability - b))


def log_likelihood(bank, answers, ability):
    seen = ~np.isnan(answers)
    return stats.bernoulli.logpmf(answers[seen, None], right(bank, ability)[seen]).sum(axis=0)


def moments(log_density, nodes):
    weights = special.softmax(log_density)
    mean = weights @ nodes
    return mean, np.sqrt(weights @ (nodes - mean) ** 2)


@pytest.mark.parametrize("response", [irt.Logistic(), irt.NormalOgive()])
@pytest.mark.parametrize("design", ["complete", 2])
def test_eap_is_the_brute_force_integral(response, design):
    bank, data, _ = simulated(6, 30, response, design=design)
    expected = [
        moments(log_likelihood(bank, row, FINE) - FINE**2 / 2, FINE)
        for row in data.wide_responses().to_numpy()
    ]
    np.testing.assert_allclose(bank.score(data)[["ability", "ability_sd"]], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("a", "b", "answers", "nodes"),
    [
        (2.0, np.linspace(0, 0.6, 3000), np.arange(3000) % 2, np.linspace(0, 0.6, 301)),
        (40.0, [0.31], [1], FINE),
        (3.0, np.full(20, 9.0), np.ones(20), FINE),
    ],
    ids=["long", "steep", "far out"],
)
def test_the_grid_follows_the_posterior(a, b, answers, nodes):
    bank = bank_of(a, b)
    expected = moments(log_likelihood(bank, np.array(answers, float), nodes) - nodes**2 / 2, nodes)
    np.testing.assert_allclose(
        bank.score(patterns([answers]))[["ability", "ability_sd"]], [expected], atol=1e-6
    )


@pytest.mark.parametrize("method", ["map", "ml"])
def test_modes_are_those_of_an_optimiser(method):
    bank, data, _ = simulated(items=25)
    scores = bank.score(data, method=method, bounds=(-4, 4))
    nodes = np.linspace(-4, 4, 801)
    for row, estimate in zip(data.wide_responses().to_numpy(), scores["ability"], strict=True):

        def cost(x, row=row):
            return (method == "map") * x**2 / 2 - log_likelihood(bank, row, x)

        best = nodes[cost(nodes).argmin()]
        near = max(best - 0.01, -4), min(best + 0.01, 4)
        found = optimize.minimize_scalar(lambda x: cost(x)[0], bounds=near, options={"xatol": 1e-8})
        assert estimate == pytest.approx(found.x, abs=1e-5)


def test_equal_rasch_items_have_closed_forms():
    bank, data = bank_of(1.0, np.zeros(10)), patterns(np.tri(11, 10, -1))
    score = np.arange(11)
    ml, wle = (bank.score(data, method=method) for method in ("ml", "wle"))
    np.testing.assert_allclose(wle["ability"], special.logit((score + 0.5) / 11), atol=1e-6)
    np.testing.assert_allclose(ml["ability"], special.logit(score / 10).clip(-4, 4), atol=1e-6)
    np.testing.assert_allclose(ml["ability_sd"][1:-1], (score * (1 - score / 10))[1:-1] ** -0.5, rtol=1e-6)
    assert ml["at_bound"].tolist() == [True] + [False] * 9 + [True]


@pytest.mark.parametrize("time_limit", [None, 45.0])
def test_joint_scores_and_marginal_likelihood_are_the_double_integral(time_limit):
    bank, data, _ = simulated(5, 6, time_limit=time_limit)
    assert data.times.censored.any() == (time_limit is not None)
    ability, speed = np.linspace(-7, 7, 141), np.linspace(-3, 3, 201)
    population = stats.multivariate_normal(cov=[[1, 0.24], [0.24, 0.16]])
    log_prior = population.logpdf(np.dstack(np.meshgrid(ability, speed, indexing="ij")))
    alpha, beta = bank.items[["time_discrimination", "time_intensity"]].to_numpy().T[..., None]
    law = stats.lognorm(1 / alpha, scale=np.exp(beta - speed))
    expected = []
    for answers, times in zip(
        data.wide_responses().to_numpy(), data.wide_times().to_numpy()[..., None], strict=True
    ):
        of_times = np.where(times == time_limit, law.logsf(times), law.logpdf(times)).sum(axis=0)
        joint = log_prior + log_likelihood(bank, answers, ability)[:, None] + of_times
        margins = moments(special.logsumexp(joint, 1), ability), moments(special.logsumexp(joint, 0), speed)
        expected.append([*margins[0], *margins[1], special.logsumexp(joint) + np.log(0.1 * 0.03)])

    scores = bank.score(data, use_times=True)[["ability", "ability_sd", "speed", "speed_sd"]]
    marginal = marginal_log_likelihood(bank.response, bank.time, bank.parameters, bank.cohort, Cells.of(data))

    np.testing.assert_allclose(np.column_stack([scores, marginal]), expected, atol=1e-6)


def test_times_do_not_touch_ability_unless_asked_and_the_table_says_so():
    bank, data, _ = simulated()
    slow = irt.ResponseData.from_cells(
        data.persons, data.items, data.person, data.item, data.response, 3 * data.time
    )
    pd.testing.assert_series_equal(bank.score(slow)["ability"], bank.score(data)["ability"])
    for method in ("eap", "map"):
        usual, slowed = (bank.score(d, method=method, use_times=True) for d in (data, slow))
        assert (slowed["ability"] < usual["ability"]).all()
        assert set(usual["method"]) == {f"{method.upper()} from responses and times"}
    assert set(bank.score(data)["method"]) == {"EAP from responses alone"}
    np.testing.assert_array_equal(*(bank.score(slow).filter(regex=f"^{x}") for x in ("score", "ability")))
    assert bank.score(slow, use_times=True).filter(like="score").empty


@pytest.mark.parametrize("method", ["eap", "map", "ml"])
@pytest.mark.parametrize("response", [irt.Logistic(), irt.NormalOgive()])
def test_a_miss_on_hard_items_never_raises_the_estimate(method, response):
    bank = bank_of(1.5, np.linspace(2.1, 4, 30), 0.2, response)
    rows = np.where(np.tri(30), 0.0, np.nan)
    assert (np.diff(bank.score(patterns(rows), method=method)["ability"]) <= 1e-12).all()


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 10**6), st.integers(1, 40), st.sampled_from([irt.Logistic(), irt.NormalOgive()]))
def test_turning_an_answer_right_never_lowers_ability(seed, length, response):
    rng = np.random.default_rng(seed)
    bank = bank_of(
        rng.uniform(0.3, 3, length), rng.normal(0, 1.5, length), rng.uniform(0, 0.3, length), response
    )
    data = patterns(np.tri(length + 1, length, -1))
    for method in ("eap", "map", "ml"):
        ability = bank.score(data, method=method)["ability"]
        assert np.isfinite(ability).all()
        assert (np.diff(ability) >= -1e-9).all()


@pytest.mark.parametrize("method", METHODS)
def test_bounds_hold_and_are_flagged(method):
    bank = bank_of(2.0, np.linspace(-2, 2, 20), response=irt.NormalOgive())
    scores = bank.score(patterns([[0] * 20, [1] * 10 + [0] * 10, [1] * 20]), method=method, bounds=(-1, 1.5))
    np.testing.assert_allclose(scores["ability"], [-1, 0, 1.5], atol=1e-6)
    assert scores["at_bound"].tolist() == [True, False, True]


def test_a_likelihood_that_is_flat_to_rounding_peaks_at_the_bound():
    bank = bank_of(4.0, [-3.0, -2.5], 0.2, irt.NormalOgive())
    assert bank.score(patterns([[1, 1]]), method="ml")["ability"].tolist() == [4]


@pytest.mark.parametrize("method", METHODS)
def test_an_empty_row_keeps_its_place(method):
    bank, data, _ = simulated()
    scores = bank.score(data.subset(cells=data.person != 3), method=method)
    assert scores.index.equals(data.persons)
    assert scores["measured"].tolist() == [k != 3 for k in range(12)]
    assert scores.iloc[3][["ability", "ability_sd", "speed"]].isna().all()
    pd.testing.assert_frame_equal(scores.drop("P04"), bank.score(data, method=method).drop("P04"))


@pytest.mark.parametrize("method", METHODS)
def test_scores_follow_the_scale_of_the_bank(method):
    a, b, data = np.array([0.8, 1.2, 2.0]), np.array([-1, 0.2, 1]), patterns([[1, 0, 0], [1, 1, 1]])
    reported = bank_of(a / 100, 500 + 100 * b, population_ability_mean=500, population_ability_sd=100)
    expected = 500 + 100 * bank_of(a, b).score(data, method=method)["ability"]
    np.testing.assert_allclose(reported.score(data, method=method)["ability"], expected, atol=1e-3)


def test_blocks_item_order_and_executors_change_nothing(monkeypatch):
    bank, data, _ = simulated(50, design=8)
    expected = bank.score(data, use_times=True)
    monkeypatch.setattr(cells, "BLOCK_CELLS", 30)
    assert len(list(Alignment(bank, data).blocks())) == 17
    in_blocks = bank.score(data, use_times=True)
    pd.testing.assert_frame_equal(in_blocks, expected, atol=1e-12)
    pd.testing.assert_frame_equal(bank.subset(bank.labels[::-1]).score(data, use_times=True), expected)
    with ThreadPoolExecutor(2) as executor:
        pd.testing.assert_frame_equal(
            bank.score(data, use_times=True, executor=executor), in_blocks, check_exact=True
        )


def test_untimed_items_still_count():
    bank, data, truth = simulated()
    items = truth.items.copy()
    items.loc[items.index[:5], ["time_discrimination", "time_intensity"]] = np.nan
    scores = irt.ItemBank.from_frame(items, response=bank.response, population_speed_sd=0.4).score(data)
    np.testing.assert_allclose(scores["ability"], bank.score(data)["ability"])
    np.testing.assert_allclose(scores["speed"], bank.score(data.subset(items=items.index[5:]))["speed"])


def test_unknown_items_are_refused_unless_skipped():
    bank, data, _ = simulated()
    fewer = bank.subset(bank.labels[1:])
    with pytest.raises(irt.DataError, match="no parameters for the items 'I01'"):
        fewer.score(data)
    pd.testing.assert_frame_equal(
        fewer.score(data, skip_unknown=True), bank.score(data.subset(items=fewer.labels))
    )
    with pytest.raises(irt.DataError, match="knows none of these items"):
        bank.score(patterns([[1, 0]]), skip_unknown=True)


def test_a_category_that_the_item_lacks_is_refused():
    with pytest.raises(irt.DataError, match="response 2 for person '1' on item '2'"):
        bank_of(1.0, [0.0, 1.0]).score(patterns([[1, 2]]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "mle"}, "one of 'eap'"),
        ({"method": "ml", "use_times": True}, "needs 'eap' or 'map'"),
        ({"bounds": (2, -2)}, "the lower first"),
        ({"bounds": (-1e9, 1e9), "method": "ml"}, "on one scale"),
    ],
)
def test_bad_settings_are_refused(options, message):
    bank, data, _ = simulated()
    with pytest.raises(ValueError, match=message):
        bank.score(data, **options)


def test_information_is_the_closed_form():
    bank, ability = simulated()[0], np.array([-1.0, 0.5])
    p, (a, c) = right(bank, ability), bank.items[["discrimination", "guessing"]].to_numpy().T[..., None]
    expected = a**2 * (1 - p) / p * ((p - c) / (1 - c)) ** 2
    np.testing.assert_allclose(bank.item_information(ability), expected)
    np.testing.assert_allclose(
        bank.information(ability), np.column_stack([expected.sum(0), expected.sum(0) ** -0.5, p.sum(0)])
    )


def test_reliability_is_the_squared_correlation_with_the_truth():
    bank, data, truth = simulated(8000, 40)
    scores = bank.score(data)
    observed = scores[["ability", "speed"]].corrwith(truth.persons) ** 2
    assert bank.reliability(scores) == pytest.approx(observed["ability"], abs=0.01)
    assert bank.reliability(scores, "speed") == pytest.approx(observed["speed"], abs=0.005)
    assert bank.reliability() == pytest.approx(observed["ability"], abs=0.015)
    assert truth.persons["ability"].between(
        scores["ability_low"], scores["ability_high"]
    ).mean() == pytest.approx(0.95, abs=0.01)


def test_the_banks_limits_censor_times_as_if_the_data_had_declared_them():
    bank, data, _ = simulated()
    tables = data.wide_responses(), data.wide_times().clip(upper=35)
    undeclared, declared = (irt.ResponseData.from_wide(*tables, time_limit=limit) for limit in (None, 35))
    expected = bank.score(declared)["speed"]

    assert (bank.score(undeclared)["speed"] - expected).max() > 0.1
    pd.testing.assert_series_equal(bank.with_time_limits(35).score(undeclared)["speed"], expected)
    partly = irt.ResponseData.from_wide(*tables, time_limit={"I01": 35})
    pd.testing.assert_series_equal(bank.with_time_limits(35).score(partly)["speed"], expected)


def test_the_banks_limits_are_ignored_where_times_run_past_them():
    bank, data, _ = simulated()
    pd.testing.assert_frame_equal(bank.with_time_limits(35).score(data), bank.score(data))


def test_empty_cells_that_may_be_time_outs_are_refused():
    bank, data, _ = simulated()
    cells = data.to_frame()[["id", "item", "resp", "rt"]]
    cells.loc[cells["rt"] > 35, ["resp", "rt"]] = np.nan
    with pytest.raises(irt.DataError, match=r"may be time-outs.*35 s"):
        bank.with_time_limits(35).score(irt.ResponseData.from_long(cells))
