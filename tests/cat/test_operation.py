"""What a live programme is promised: time, exposure, decisions and records that calibrate new items."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import irtempo as irt
from irtempo import cat
from irtempo.model import against_grid
from irtempo.model.shape import Shape


def lognormal_moments(bank, items):
    table = bank.items.loc[list(items)]
    times = stats.lognorm(1 / table["time_discrimination"], scale=np.exp(table["time_intensity"]))
    return times.mean().sum(), np.sqrt(times.var().sum())


@pytest.mark.parametrize("pace", [{"pace": True}, {"risk": 0.15, "balance": "topic"}])
def test_pacing_keeps_the_stated_risk(bank, pace):
    free, paced = (
        cat.simulate(bank, cat.MI(), 600, length=6, time_limit=480, seed=1, **more) for more in ({}, pace)
    )
    assert free.criteria["over_limit_share"] > 0.25
    assert paced.criteria["over_limit_share"] <= pace.get("risk", 0.05)
    if "balance" in pace:
        full = paced.answers.loc[paced.persons.query("length == 6").index, "item"]
        assert (full.map(bank.content["topic"]).eq("geometry").groupby("person").sum() == 2).all()


def test_a_risk_that_the_pool_cannot_keep_is_reported(bank):
    with pytest.warns(irt.IrtempoWarning, match="ran out of time, against a risk of 5%"):
        cat.simulate(bank, cat.MI(), 40, length=6, time_limit=100, pace=True, seed=1)


def test_a_stated_risk_is_refused_if_even_the_quickest_test_breaks_it(bank):
    table, rng = bank.items, np.random.default_rng(1)
    times = stats.lognorm(1 / table["time_discrimination"], scale=np.exp(table["time_intensity"]))
    speed = rng.normal(bank.cohort.speed_mean, bank.cohort.speed_sd, 20_000)
    totals = times.rvs((20_000, 60), rng)[:, np.argsort(times.mean())[:6]].sum(axis=1) * np.exp(-speed)
    test = {"length": 6, "time_limit": np.quantile(totals, 0.85)}
    with pytest.raises(irt.DataError, match="no room for a risk of 5%") as refusal:
        cat.Session(bank, cat.MI(), risk=0.05, **test)
    share, advised = map(float, re.search(r"about (.+)% of .* to about (\d+) s", str(refusal.value)).groups())
    assert share == pytest.approx(15, abs=1)
    with pytest.warns(irt.IrtempoWarning, match="no room for a risk of 5%"):
        cat.Session(bank, cat.MI(), pace=True, **test)
    test = {"length": 6, "time_limit": advised, "risk": 0.05}
    assert cat.simulate(bank, cat.MI(), 1000, seed=1, **test).criteria["over_limit_share"] <= 0.05
    with pytest.raises(irt.DataError, match="raise max_exposure"):  # the cap hides most of the quick items
        cat.Session(bank, cat.MI(), max_exposure=0.2, **test)


def test_a_risk_from_hurried_times_draws_a_warning(bank):
    with pytest.warns(irt.IrtempoWarning, match="calibrated under time pressure"):
        cat.Session(
            replace(bank, provenance={"time_pressure": 3000}), cat.MI(), length=6, time_limit=900, risk=0.05
        )


def test_limits_on_single_items_cut_times_off_and_leave_room_for_long_items(bank):
    limited, test = bank.with_time_limits(40), {"length": 5, "seed": 1}
    uncut, cut = (cat.simulate(one, cat.Random(), 50, **test) for one in (bank, limited))
    np.testing.assert_allclose(cut.answers["time"], uncut.answers["time"].clip(upper=40))
    assert cut.answers["timed_out"].equals(uncut.answers["time"] >= 40)
    np.testing.assert_allclose(limited.score(cut.data)["speed"], cut.persons["speed"], atol=1e-3)
    best = cat.simulate(limited, cat.MI(), 50, random_start=0, **test).answers
    for pace in {}, {"reserve": 1}:  # no test can take more than 200 s, so pacing has nothing to do
        paced = cat.simulate(limited, cat.MI(), 50, random_start=0, time_limit=202, pace=True, **test, **pace)
        assert paced.answers.equals(best)


def test_equally_speeded_tests_match_the_mean_and_sd_of_a_reference_form(bank):
    form = bank.labels[:8]
    mean, sd = lognormal_moments(bank, form)
    for target in form, mean:
        answers = cat.simulate(bank, cat.MI(), 15, length=8, equal_time=target, seed=1).answers
        own = np.array([lognormal_moments(bank, items) for _, items in answers["item"].groupby("person")])
        np.testing.assert_allclose(own[:, 0], mean, rtol=0.02)
        if target is form:
            np.testing.assert_allclose(own[:, 1], sd, rtol=0.1)
    with pytest.raises(irt.DataError, match="a mean time within 2% of 10 s"):
        cat.Session(bank, cat.MI(), length=8, equal_time=10)


@pytest.mark.parametrize("ability", [-3.0, 0.0, 3.0])
@pytest.mark.parametrize("rule", [cat.MI(), cat.ASB(2)], ids=str)
def test_exposure_is_capped_at_each_ability(bank, rule, ability):
    result = cat.simulate(bank, rule, [ability] * 3000, length=12, max_exposure=0.3, balance="topic", seed=1)
    assert result.exposure.max() < 0.3 + 4 * np.sqrt(0.3 * 0.7 / 3000)
    assert (result.answers["item"].map(bank.content["topic"]).eq("words").groupby("person").sum() == 2).all()


def test_exposure_is_capped_where_a_persons_part_of_the_pool_often_holds_no_test(bank):
    rare = bank.with_content(pd.Series(np.arange(60) % 10 == 0, bank.labels, name="rare").map({True: "y"}))
    rules = {"content": {"topic": {"words": 1}, "rare": {"y": 2}}, "required": ["I02"]}
    exposure = cat.simulate(
        rare, cat.MI(), [2.0] * 800, length=4, blueprint=rules, max_exposure=0.4, seed=1
    ).exposure
    assert exposure.pop("I02") == 1
    assert exposure.max() < 0.4 + 3.5 * np.sqrt(0.4 * 0.6 / 800)
    with pytest.raises(irt.DataError, match=r"needs the items .* max_exposure cannot be 0\.2"):
        cat.Session(rare, cat.MI(), length=4, blueprint=rules, max_exposure=0.2)


@pytest.mark.parametrize("estimator", ["map", "wle"])
def test_map_and_wle_are_those_of_the_bank(bank, estimator):
    result = cat.simulate(bank, cat.MI(), 100, length=7, estimator=estimator, seed=1)
    scores = bank.score(result.data, method=estimator)
    for name in "ability", "ability_sd", "speed":
        np.testing.assert_allclose(result.persons[name], scores[name], atol=2e-4)


@pytest.mark.parametrize("estimator", ["eap", "eap_times"])
def test_a_skewed_population_is_the_prior_as_it_is_in_the_bank(bank, estimator):
    skewed = replace(bank, cohort=replace(bank.cohort, shape=Shape((0.25, 0, 0, 0, 0))))
    result = cat.simulate(skewed, cat.MI(), 30, length=5, estimator=estimator, seed=1)
    scores = skewed.score(result.data, use_times=estimator == "eap_times")
    np.testing.assert_allclose(result.persons[["ability", "speed"]], scores[["ability", "speed"]], atol=5e-3)


def test_a_test_at_the_cut_stops_when_the_level_is_sure(bank):
    graded = bank.with_standards(cuts={"pass": -0.5, "merit": 1.0})
    session = cat.Session(graded, cat.MI(), confidence=0.9, select_at="cut", random_start=0)

    while (item := session.next_item()) is not None:
        cut = -0.5 if session.ability <= 0.25 else 1.0
        information = pd.Series(bank.response.information(bank.parameters, cut), bank.labels)
        assert item == information.drop(session.history["item"]).idxmax()
        assert session.level_probability < 0.9
        session.record(item, 1)
    nodes = np.linspace(-6, 6, 241)
    answered = against_grid(bank.subset(session.history["item"]).parameters)
    heights = bank.response.probabilities(answered, nodes)[1].prod(axis=0) * stats.norm.pdf(nodes)
    above = integrate.simpson(heights[140:], x=nodes[140:]) / integrate.simpson(heights, x=nodes)
    assert (session.stop_reason, session.level) == ("decision", "merit")
    assert session.level_probability == pytest.approx(above, abs=1e-4)
    assert above >= 0.9


def test_sure_decisions_are_as_often_right_as_they_claim(bank):
    persons = cat.simulate(bank, cat.MI(), 3000, length=25, cut=0.3, confidence=0.9, seed=1).persons
    right = persons["level"].eq("pass") == (persons["true_ability"] >= 0.3)
    assert right.mean() == pytest.approx(persons["level_probability"].mean(), abs=4 * 0.3 / np.sqrt(3000))
    assert right.equals(persons["level"] == persons["true_level"])


def test_seeded_items_are_random_unscored_and_in_the_records(bank):
    new = bank.labels[::10]
    result = cat.simulate(bank, cat.MI(), 1500, length=8, pretest=2, pretest_items=new, seed=1)
    answers = result.answers.join(result.persons["true_ability"])
    seeded = answers[~answers["scored"]]
    assert answers["item"].isin(new).equals(~answers["scored"])
    assert len(seeded) == 3000
    assert stats.chisquare(seeded["item"].value_counts()).pvalue > 0.001
    assert stats.f_oneway(*(x for _, x in seeded.groupby("item")["true_ability"])).pvalue > 0.001
    assert seeded.reset_index()["position"].nunique() == 9
    old = bank.subset(~bank.labels.isin(new)).score(result.data, skip_unknown=True)
    np.testing.assert_allclose(result.persons[["ability", "speed"]], old[["ability", "speed"]], atol=1e-6)
    np.testing.assert_allclose(result.persons["time"], answers["time"].groupby("person").sum())


def test_seeding_from_the_whole_pool_keeps_enemies_apart_and_sets_together(bank):
    passages = pd.Series([f"P{k // 3}" for k in range(30)], bank.labels[:30], name="passage")
    rules = irt.Blueprint(
        enemies=np.reshape(bank.labels[30:], (-1, 3)), item_sets="passage", set_count=(1, 2)
    )
    pool = bank.with_content(passages.reindex(bank.labels))
    answers = cat.simulate(pool, cat.MI(), 40, length=7, pretest=3, blueprint=rules, seed=1).answers
    for _, items in answers["item"].groupby("person"):
        assert (len(items), rules.violations(pool, items)) == (10, [])
        places = pd.Series(range(10)).groupby(items.map(passages).to_numpy())
        assert (places.max() - places.min() == 2).all()


def test_items_without_parameters_are_seeded_live_and_in_simulation(bank):
    blank = {name: np.where(np.arange(60) < 3, np.nan, values) for name, values in bank.parameters.items()}
    pool, test = (
        replace(bank, parameters=blank),
        {"length": 4, "pretest": 2, "time_limit": 2000, "pace": True},
    )
    result = cat.simulate(pool, cat.MI(), 3, seed=1, **test)
    session = cat.Session(pool, cat.MI(), seed=result.persons.loc[1, "seed"], **test)
    for answer in result.answers.loc[1].fillna({"response": 0}).itertuples():
        assert session.next_item() == answer.item
        session.record(answer.item, answer.response, answer.time)
    assert session.history["item"].isin(bank.labels[:3]).equals(~session.history["scored"])
    assert (len(session.history), len(result.data.item)) == (6, 12)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"risk": 0.05}, "risk needs time_limit"),
        ({"risk": 5, "time_limit": 60}, "risk must lie between"),
        ({"risk": 0.1, "time_limit": 60, "pace": True, "reserve": 5}, "not both"),
        ({"confidence": 0.9}, "needs cut, or a bank with cuts"),
        ({"cut": 0, "select_at": "cuts"}, "'estimate', 'cut'"),
        ({"max_exposure": 30}, "share above 0"),
        ({"max_exposure": 0.05}, "mean exposure rate of 0.0833"),
        (
            {"max_exposure": 0.2, "balance": "topic", "shares": {"algebra": 0, "geometry": 1, "words": 4}},
            "'words'",
        ),
        ({"pretest": 1, "pretest_items": ["X"]}, "'X' are not in the bank"),
        ({"pretest": 2, "pretest_items": ["I01"]}, "only 1 items"),
        ({"equal_time": True}, "takes seconds"),
        ({"length": None, "target_sd": 0.3, "blueprint": {"required": ["I01"]}}, "blueprint needs length"),
    ],
)
def test_bad_settings_are_refused(bank, settings, message):
    with pytest.raises(ValueError, match=message):
        cat.Session(bank, cat.MI(), **{"length": 5} | settings)
