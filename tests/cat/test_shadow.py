import itertools
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse

import irtempo as irt
from irtempo import cat
from irtempo.cat.shadow.search import Rows, improve

RULES = {
    "content": {"topic": {"algebra": 5, "geometry": (3, 4), "words": (2, None)}},
    "sums": {"words": (550, 650)},
    "enemies": [["I13", "I14", "I15"], ["I20", "I41"], ["I33", "I52"]],
    "item_sets": "passage",
    "set_size": (2, 3),
    "set_count": (1, 2),
    "required": ["I20"],
    "barred": ["I21"],
}


@pytest.fixture(scope="module")
def pool(bank):
    passage = [f"P{k // 4}" if k < 12 or 44 <= k < 52 else None for k in range(60)]
    words = np.random.default_rng(1).integers(10, 100, 60)
    return bank.with_content(pd.DataFrame({"passage": passage, "words": words}, bank.labels))


def assert_meets_the_rules(pool, items):
    held = pool.content.loc[list(items)]
    topics, passages = held["topic"].value_counts(), held["passage"].value_counts()
    assert (topics["algebra"], topics["geometry"] in (3, 4), topics["words"] >= 2) == (5, True, True)
    assert 550 <= held["words"].sum() <= 650
    assert all(len(set(group) & set(items)) <= 1 for group in RULES["enemies"])
    assert len(passages) in (1, 2)
    assert passages.between(2, 3).all()
    assert {"I20", "I21"} & set(items) == {"I20"}
    runs = [name for name, _ in itertools.groupby(held["passage"].fillna("")) if name]
    assert len(runs) == len(passages)  # each passage is read once


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.integers(0, 2**32), st.integers(1, 6))
def test_an_unhurried_search_agrees_with_trying_every_test(seed, height):
    rng = np.random.default_rng(seed)
    matrix = rng.integers(-1, 4, (height, 10)) * (rng.random((height, 10)) < 0.6)
    low = rng.integers(-1, 6, height).astype(float)
    high, worth = low + rng.choice([0, 2, np.inf], height), rng.normal(size=10).round(1)
    lower, upper = rng.random(10) < 0.1, rng.random(10) < 0.9
    upper |= lower
    tests = np.array(list(itertools.product([False, True], repeat=10)))
    sums = tests @ matrix.T
    legal = tests[((sums >= low) & (sums <= high)).all(1) & ((tests >= lower) & (tests <= upper)).all(1)]
    packed, best = sparse.csr_array(matrix.astype(float)), rng.random(10) < 0.5
    rows = Rows(packed.indptr.astype(np.int64), packed.indices.astype(np.int64), packed.data, low, high)

    assert improve(rows, worth, lower, upper, 0.0, 8, 10**6, best) == bool(len(legal))
    if len(legal):
        assert (legal == best).all(axis=1).any()
        assert worth @ best == pytest.approx((legal @ worth).max())


def gentle(state):
    return np.where(state.difficulty_gap > -0.5, state.information, -np.inf)


@pytest.mark.parametrize(
    "rule",
    [cat.MI(), cat.ASBT(3), cat.GMIT(), cat.Random(), gentle],
    ids=lambda rule: getattr(rule, "__name__", str(rule)),
)
def test_every_test_meets_the_blueprint(pool, rule):
    result = cat.simulate(pool, rule, 25, length=12, blueprint=RULES, top=2, seed=1)
    assert (result.persons["length"] == 12).all()
    for _, items in result.answers["item"].groupby("person"):
        assert_meets_the_rules(pool, items)


def test_the_item_given_is_the_best_of_a_test_as_good_as_scipy_finds(pool):
    words = pool.content["words"].to_numpy()
    rules = irt.Blueprint(content={"topic": {"words": 3}}, sums={"words": (None, 200)})
    session = cat.Session(pool, cat.MI(), length=8, blueprint=rules, random_start=0, seed=1)
    rows = optimize.LinearConstraint(
        [np.ones(60), pool.content["topic"] == "words", words], [8, 3, 0], [8, 3, 200]
    )
    while (item := session.next_item()) is not None:
        done = pool.labels.isin(session.history["item"])
        worth = pool.response.information(pool.parameters, session.ability) * ~done
        led_by_item = optimize.Bounds(done | (pool.labels == item), worth <= worth[pool.labels == item])
        best, ours = (
            -optimize.milp(-worth, integrality=1, bounds=bounds, constraints=rows).fun
            for bounds in (optimize.Bounds(done, 1), led_by_item)
        )
        assert ours >= 0.99 * best
        session.record(item, len(session.history) % 2, 30.0)


@pytest.mark.parametrize(
    "more",
    [
        {"max_exposure": 0.6, "time_limit": 900, "risk": 0.45, "pretest": 2, "estimator": "wle"},
        {"cut": 0.0, "confidence": 0.8, "select_at": "cut", "estimator": "map"},
        {"equal_time": 800, "exposure": {"I30": 0.5}, "time_limit": 1000, "pace": True, "reserve": 50},
    ],
)
@pytest.mark.filterwarnings("ignore:.*ran out of time")
def test_a_session_that_is_stored_at_every_step_gives_the_simulated_test(pool, more):
    test = {"length": 12, "blueprint": irt.Blueprint(**RULES), **more}
    result = cat.simulate(pool, cat.MIT(), 12, seed=1, **test)
    for person, row in result.persons.iloc[::6].iterrows():
        session = cat.Session(pool, cat.MIT(), seed=row["seed"], **test)
        for answer in result.answers.loc[person].itertuples():
            assert session.next_item() == answer.item
            session.record(answer.item, answer.response, answer.time)
            session = cat.Session.from_json(session.to_json(), pool)
        assert (session.stop_reason, session.ability) == (row["reason"], pytest.approx(row["ability"]))


def test_a_test_stops_early_only_once_it_meets_the_blueprint(pool):
    rules = {"content": {"topic": {"words": (3, None)}}, "item_sets": "passage", "set_size": (2, 3)}
    result = cat.simulate(pool, cat.MI(), 30, length=20, target_sd=2, blueprint=rules, seed=1)
    for _, items in result.answers["item"].groupby("person"):
        assert not irt.Blueprint(**rules).violations(pool, items)
    assert (result.persons["reason"] == "precision").all()
    assert result.persons["length"].max() <= 3 + 3 + 2  # a first set, the three, and a set to hold one


def test_an_item_off_the_plan_is_taken_if_and_only_if_the_blueprint_can_still_be_met(pool):
    session = cat.Session(pool, cat.MI(), length=12, blueprint=RULES, seed=1)
    for item in "I13", "I01", "I02", "I58":
        session.record(item, 1, 30.0)
    before = session.to_json(), session.next_item()
    for item, why in ("I14", "no longer meet"), ("I41", "no longer"), ("I03", "no longer"), ("I21", "barred"):
        with pytest.raises(irt.DataError, match=why):
            session.record(item, 1, 30.0)
    assert (session.to_json(), session.next_item()) == before
    while (item := session.next_item()) is not None:
        session.record(item, 0, 30.0)
    assert_meets_the_rules(pool, session.history["item"])


def test_highs_keeps_the_blueprint_when_the_search_achieves_nothing(pool, monkeypatch):
    monkeypatch.setattr("irtempo.cat.shadow.program._MOST_PIVOTS", 0)
    session = cat.Session(replace(pool), cat.MI(), length=12, blueprint=RULES, seed=1)
    session.record("I58", 1, 30.0)
    while (item := session.next_item()) is not None:
        session.record(item, 0, 30.0)
    assert_meets_the_rules(pool, session.history["item"])


def test_an_impossible_blueprint_names_what_conflicts(pool):
    with pytest.raises(irt.DataError, match=r"(?s)conflict.*9 items with topic 'words'.*8 items in each"):
        cat.Session(pool, cat.MI(), length=8, blueprint={"content": {"topic": {"words": 9}}})


def test_a_replay_plans_with_what_each_person_answered(pool):
    data, rules = cat.simulate(pool, cat.Random(), 30, length=20, seed=1).data, {"required": ["I20"]}
    with pytest.warns(irt.IrtempoWarning, match="did not answer the items"):
        result = cat.simulate(pool, cat.MI(), data, length=5, blueprint=rules, seed=1)
    able = data.wide_responses()["I20"].notna()
    assert result.persons["length"].tolist() == (5 * able).tolist()
    assert result.exposure["I20"] == 1


def test_a_stored_session_of_the_second_format_goes_on_as_it_did(small_bank):
    text = Path(__file__).with_name("session_v2.json").read_text()
    session = cat.Session.from_json(text, small_bank)
    assert json.loads(session.to_json()) == json.loads(text)
    assert session.next_item() == "Q4"


def test_a_stored_session_is_refused_if_what_its_blueprint_reads_has_changed(pool):
    text = cat.Session(pool, cat.MI(), length=12, blueprint=RULES).to_json()
    with pytest.raises(irt.DataError, match="another bank"):
        cat.Session.from_json(text, pool.with_content(pool.content["words"] + 1))
