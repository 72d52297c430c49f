"""Checks of a model that has testlets, and the advice that names a term."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import irtempo as irt
from irtempo import checks


def labels(count):
    return [f"Q{k}" for k in range(count)]


def passages(items, size, **options):
    return irt.Testlets({k: labels(items)[k : k + size] for k in range(0, items, size)}, **options)


@pytest.mark.parametrize("trials", [1, 2])
def test_the_chance_of_rapid_answers_counts_only_the_part_of_a_passage_that_was_met(trials):
    items = {"time_intensity": 3.0, "time_discrimination": 3.0, "testlet_time_loading": 0.3}
    terms = [passages(50, 10, on="time_intensity")]
    bank = irt.ItemBank.from_frame(pd.DataFrame(items, labels(50)), terms=terms, population_speed_sd=0.25)
    rushed = pd.DataFrame({"person": "rushed", "item": labels(50)[::5] * trials, "time": 2.0})
    calm = pd.DataFrame({"person": "calm", "item": labels(50), "time": 20.0})
    data = irt.ResponseData.from_long(pd.concat([rushed, calm]), time="time", repeated=True)

    p = checks.rapid_guessing(bank, data, threshold=5).table.loc["rushed", "p"]

    z = np.linspace(-8, 8, 401)
    weights = stats.norm.pdf(z) * (z[1] - z[0])
    chance = stats.norm.cdf(3 * (np.log(5) - 3 + 0.25 * z[:, None] + 0.3 * z))
    exact = weights @ (chance ** (2 * trials) @ weights) ** 5
    assert p == pytest.approx(exact, rel=0.05)


@pytest.mark.parametrize("loadings", [False, True])
def test_modelled_passages_leave_no_dependence_within_or_between_them(loadings):
    rng, passage = np.random.default_rng(1), np.arange(20) // 5
    a, b = rng.uniform(0.7, 1.5, 20), rng.normal(0, 0.8, 20)
    load = rng.uniform(0.15, 0.45, 20) if loadings else 0.3
    items = {"discrimination": a, "difficulty": b, "guessing": 0.0, "testlet_loading": 0.8}
    items |= {"time_intensity": 3.0, "time_discrimination": 2.0, "testlet_time_loading": 0.3}
    bank = irt.ItemBank.from_frame(
        pd.DataFrame(items | {"time_loading": load} if loadings else items, labels(20)),
        response=irt.NormalOgive(),
        time=irt.Lognormal(loadings=loadings),
        terms=[passages(20, 5)],
        population_speed_sd=1 if loadings else 0.3,
    )
    (ability, speed), (skill, pace) = (
        rng.normal(size=(2, 2000, 1)),
        rng.normal(size=(2, 2000, 4))[..., passage],
    )
    responses = (rng.normal(size=(2000, 20)) < a * (ability + 0.8 * skill - b)).astype(int)
    times = rng.lognormal(3 - load * speed - 0.3 * pace, 0.5)
    data = irt.ResponseData.from_wide(*(pd.DataFrame(x, columns=labels(20)) for x in (responses, times)))

    table = checks.local_dependence(bank, data).table

    within = passage[table.index.codes[1]] == passage[table.index.codes[2]]
    assert not table["flagged"].any()
    assert table["excess"].groupby([table.index.codes[0], within]).mean().abs().max() < 0.03
    assert table["z"][~within].groupby("side").mean().abs().max() < 0.25


def test_advice_names_only_what_the_model_would_take(simulated):
    bank, data = simulated(1000, 20, model=irt.Model(time=irt.Gamma()))
    first = data.item == 0
    times, responses = data.time.copy(), data.response.copy()
    times[data.item == 1], responses[data.item == 1] = times[first], responses[first]

    only_times = checks.local_dependence(bank, replace(data, time=times))
    only_answers = checks.local_dependence(bank, replace(data, response=responses))

    assert len(only_times.flags) == 1
    assert "Testlets" not in only_times.sentence
    assert "irt.Testlets('passage', on='difficulty')" in only_answers.sentence


def test_advice_says_when_its_term_replaces_one_of_the_model():
    model = irt.Model(response=irt.NormalOgive(guessing=0), terms=[irt.Testlets("passage", on="difficulty")])
    data, _ = model.simulate(500, pd.DataFrame({"passage": np.repeat([*"ABCD"], 4)}, labels(16)), seed=1)
    fit = irt.calibrate(data, model, sampler=irt.Laplace(), seed=1, progress=False)
    by_half = np.random.default_rng(1).lognormal(0, 0.5, (500, 2))[data.person, data.item // 8]

    said = checks.speed_trend(fit.bank(), replace(data, time=data.time * by_half)).sentence

    assert "irt.Testlets('passage') in place of the present one" in said


def test_misfit_from_rapid_guesses_points_to_them(simulated):
    bank, data = simulated(1000, 20)
    rng = np.random.default_rng(3)
    guessed = (data.person < 100) & (data.item >= 12)
    rushed = replace(
        data,
        time=np.where(guessed, rng.lognormal(0.3, 0.3, len(guessed)), data.time),
        response=np.where(guessed, rng.random(len(guessed)) < 0.2, data.response),
    )

    assert "rapid guesses" in checks.local_dependence(bank, rushed).sentence
    assert "rapid guesses" not in checks.local_dependence(bank, data).sentence


def test_testlets_in_the_answers_alone_leave_simulated_times_independent():
    model = irt.Model(terms=[irt.Testlets("passage", on="difficulty")])
    items = pd.DataFrame({"passage": np.repeat([*"ABCD"], 4)}, labels(16))
    data, truth = model.simulate(3000, items, seed=1)
    plain = irt.ItemBank.from_frame(
        truth.items.drop(columns="testlet_loading"), response=model.response, population_speed_sd=1
    )

    flags = checks.local_dependence(replace(plain, cohort=truth.cohort), data).flags

    assert set(flags.index.get_level_values("side")) == {"answers"}


def test_a_bank_that_models_guesses_does_not_take_them_for_misfit():
    model = irt.Model(terms=[irt.RapidGuessing()])
    data, truth = model.simulate(1500, 16, seed=2)
    bank = irt.ItemBank.from_frame(
        truth.items, response=model.response, terms=model.terms, population_speed_sd=1
    )

    results = checks.run_all(replace(bank, cohort=truth.cohort), data)

    assert len(results["rapid_guessing"].flags) > 50
    for name in ("time_item_fit", "conditional_independence", "local_dependence"):
        assert results[name].verdict == "ok", name


def test_a_common_trend_under_one_order_is_not_sent_to_position_effects(simulated):
    bank, data = simulated(300, 20)

    said = checks.speed_trend(bank, replace(data, time=data.time * np.exp(-data.item / 40))).sentence

    assert "irt.SpeedTrend()" in said
    assert "PositionEffect" not in said
