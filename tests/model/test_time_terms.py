"""The terms for dependence, changing speed and position, as users meet them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import irtempo as irt

pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")

OGIVE = irt.NormalOgive(guessing=0)


def model_of(*terms, **parts):
    return irt.Model(**{"response": OGIVE} | parts, terms=terms)


def quick_fit(data, model, **options):
    return irt.calibrate(data, model, sampler=irt.Laplace(), seed=1, progress=False, **options)


def errors(table, name, true):
    return (table[name] - true) / table[f"{name}_sd"]


def in_one_order(data):
    return replace(data, columns=data.columns.drop(columns="position", errors="ignore"))


@pytest.fixture(scope="module")
def fitted():
    model = model_of(irt.TimeByResponse(), irt.CrossLoadings(), irt.SpeedTrend())
    items = pd.DataFrame({"trend_on_ability": 0.15, "trend_spread": 0.5}, index=list("ABCDEFGHIJ"))
    data, truth = model.simulate(300, items, time_limit=90, seed=1)
    return quick_fit(data, model), truth


def test_three_terms_together_are_recovered_through_time_outs(fitted):
    fit, truth = fitted

    assert fit.data.times.censored.mean() > 0.03
    for name in {*fit.model.item_names} - {"guessing"}:
        assert errors(fit.items, name, truth.items[name]).abs().max() < 3.3, name
    assert fit.items["cross_loading"].sum() == pytest.approx(0, abs=1e-9)
    assert errors(fit.persons, "trend", truth.persons["trend"]).std() == pytest.approx(1, abs=0.12)
    true_sd = np.hypot(0.15, 0.5)
    assert abs(errors(fit.hyperparameters, "estimate", true_sd)["population_trend_sd"]) < 3
    assert abs(errors(fit.correlations, "correlation", 0.15 / true_sd)["ability, trend"]) < 3


def test_the_terms_reach_files_scores_and_predictions(fitted, tmp_path):
    fit = fitted[0]
    fit.save(tmp_path / "fit.nc")
    fit.bank().save(tmp_path / "bank.json")
    bank, scores = irt.load(tmp_path / "bank.json"), fit.bank().score(fit.data, use_times=True)
    some = fit.data.subset(persons=fit.data.persons[:3])
    slower = replace(fit.data, time=fit.data.time * np.where(fit.data.status == 0, 0.8, 1))

    assert irt.load(tmp_path / "fit.nc").model == fit.model
    assert bank.terms[2] == irt.SpeedTrend(span=(1, 10), average=True)
    np.testing.assert_allclose(bank.score(some, use_times=True)["ability"], scores["ability"][:3], atol=1e-6)
    np.testing.assert_allclose(scores["ability"], fit.persons["ability"], atol=0.15)
    np.testing.assert_array_equal(bank.score(slower)["score"], bank.score(fit.data)["score"])
    new = fit.predict(1500, time_limit=np.inf, seed=1).to_frame()
    assert -9 * np.polyfit(new["position"], np.log(new["rt"]), 1)[0] == pytest.approx(0.2, abs=0.12)
    with pytest.raises(irt.DataError, match="TimeByResponse"):
        irt.timing.time_limit(bank)


def test_a_skewed_parameter_of_the_whole_test_puts_no_note_on_the_items():
    data, _ = model_of().simulate(300, 10, seed=1)

    fit = quick_fit(data, model_of(irt.SpeedTrend("quadratic")))

    spread = fit.draws["posterior"]["common_curvature_spread"]
    assert spread.mean() - spread.median() > 0.25 * spread.std()
    assert (fit.items["note"] == "").all()


def test_checks_name_the_terms_only_where_the_model_lacks_them(fitted):
    fit = fitted[0]
    plain = replace(fit.bank(), terms=(), errors=None)

    assert "TimeByResponse" in irt.checks.conditional_independence(plain, fit.data).sentence
    assert "SpeedTrend" in irt.checks.speed_trend(plain, fit.data).sentence
    assert irt.checks.speed_trend(fit).verdict == irt.checks.conditional_independence(fit).verdict == "ok"


def test_under_one_order_the_items_give_it_and_hold_the_average_trend():
    data = in_one_order(irt.Model().simulate(20, 5, seed=1).data)

    problem = model_of(irt.SpeedTrend()).given(data)

    (term,) = problem.model.terms
    assert (term.order, term.average) == (("I1", "I2", "I3", "I4", "I5"), False)
    backwards = problem.model.given(data.subset(items=data.items[::-1]))
    np.testing.assert_allclose(backwards.cells.slots.features[0]["progress"], [0.5, 0.25, 0, -0.25, -0.5])
    assert "position" not in model_of(term).simulate(5, 5, seed=1).data.columns


def test_position_moves_the_thresholds_of_ratings():
    model = model_of(irt.PositionEffect(), response=irt.Graded(), time=None)
    items = pd.DataFrame({"difficulty_by_position": [1.0] * 6})

    frame = model.simulate(1000, items, seed=1).data.to_frame()

    assert np.polyfit(frame["position"], frame["resp"], 1)[0] < -0.08


def test_a_trend_takes_over_the_common_effect_of_position_on_times():
    names = model_of(irt.PositionEffect(), irt.SpeedTrend()).item_names

    assert {"difficulty_by_position", "mean_trend"} <= {*names}
    assert "time_by_position" not in names
    assert "trend_on_ability" not in model_of(irt.SpeedTrend(), response=None).item_names


def scored_wrong(data):
    return replace(data, response=np.nan_to_num(data.response))


@pytest.mark.parametrize(
    ("use", "reason"),
    [
        (lambda data: model_of(irt.TimeByResponse()).given(scored_wrong(data)), "timed_out='missing'"),
        (lambda data: model_of(irt.PositionEffect()).given(in_one_order(data)), "no column gives"),
        (lambda data: model_of(irt.SpeedTrend(average=True)).given(in_one_order(data)), "one position"),
        (lambda data: model_of(irt.SpeedTrend(position="step")).given(data), "reads 'step'"),
        (lambda data: model_of(irt.SpeedTrend(order=["A", "B"])).given(data), "lacks the items 'C'"),
        (lambda data: model_of(irt.SpeedTrend(), time=irt.Weibull()), "lognormal times, not Weibull"),
        (lambda data: model_of(irt.CrossLoadings(), response=None), "needs a response model"),
        (lambda data: model_of(irt.SpeedTrend(), irt.PositionEffect(by_item=True)), "average=False"),
        (lambda data: irt.SpeedTrend("cubic"), "'linear' or 'quadratic'"),
        (lambda data: irt.SpeedTrend(span=(3, 3)), "first and the last"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_the_reason(fitted, use, reason):
    with pytest.raises(ValueError, match=reason):
        use(fitted[0].data)
