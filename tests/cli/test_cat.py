import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import irtempo as irt


@pytest.fixture
def bank(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bank = irt.cat.paper_bank(1, items=40, seconds=60, seed=1)
    bank = bank.with_content(pd.Series(["a", "b"] * 20, bank.labels, name="topic"))
    bank.save("bank.json")
    return bank


@pytest.fixture
def run(run):
    return lambda line, code=0: run(f"cat {line}", code, stderr=code != 0)


def test_simulate_writes_what_the_library_computes(bank, run):
    text = run(
        "simulate bank.json --persons 50 --length 6 --balance topic --shares a=2,b=1 --seed 1 --out out"
    )
    criteria = pd.read_csv("out/cat_criteria.csv", index_col="rule")
    expected = irt.cat.simulate(
        bank, irt.cat.MIB(), 50, length=6, balance="topic", shares={"a": 2, "b": 1}, seed=1
    )
    np.testing.assert_allclose(criteria.loc["MIB"], expected.criteria, rtol=1e-5)
    assert len(criteria) == 8
    assert "GMIT(v=1.1, w=0.5)" in text
    assert (
        pd.read_csv("out/cat_persons.csv").query("rule == 'MIB'")["seed"].tolist()
        == expected.persons["seed"].tolist()
    )


def test_a_live_test_takes_a_blueprint_a_cut_and_seeded_items(bank, run):
    rules = {"content": {"topic": {"a": 2}}}
    Path("rules.json").write_text(json.dumps(rules))
    options = "--length 3 --blueprint rules.json --max-exposure 0.5 --cut pass=0,merit=1 --equal-time 200"
    status = json.loads(
        run(f"start bank.json ann.json {options} --pretest 1 --pretest-items I01,I02 --seed 1")
    )
    Path("rules.json").unlink()  # the session holds the rules
    test = {"blueprint": rules, "max_exposure": 0.5, "cut": {"pass": 0, "merit": 1}, "equal_time": 200}
    twin = irt.cat.Session(
        bank, irt.cat.MI(), length=3, pretest=1, pretest_items=["I01", "I02"], seed=1, **test
    )
    while (item := twin.next_item()) is not None:
        assert status["next_item"] == item
        twin.record(item, 1, 30.0)
        status = json.loads(run(f"record bank.json ann.json --item {item} --response 1 --time 30"))
    assert (status["answered"], status["level"]) == (4, twin.level)


def test_by_default_only_the_rules_that_suit_are_compared(bank, run):
    irt.ItemBank.from_frame(bank.items, response=bank.response, time=None).save("untimed.json")
    lines = run("simulate untimed.json --persons 20 --target-sd 0.5").splitlines()
    assert [line.split()[0] for line in lines[2:]] == ["MI", "Random"]


def test_replay_reads_a_data_file(bank, run):
    irt.cat.simulate(bank, irt.cat.Random(), 30, length=10, seed=1).data.to_frame().to_csv(
        "exam.csv", index=False
    )
    run("replay bank.json exam.csv --rule gmit:v=0.8 --length 10 --out out")
    assert (
        pd.read_csv("out/cat_criteria.csv", index_col="rule").loc["GMIT(v=0.8, w=0.5)", "ability_rmse"] < 1e-5
    )


def test_tune_on_two_workers_equals_the_library(bank, run):
    run(
        "tune bank.json --v 0.5,1 --w 1 --weights time_sd=1 --persons 30 --length 5 --seed 2 "
        "--workers 2 --out out"
    )
    expected = irt.cat.tune(bank, 30, v=[0.5, 1], w=[1], weights={"time_sd": 1}, length=5, seed=2)
    np.testing.assert_allclose(pd.read_csv("out/cat_tuning.csv")["time_sd"], expected["time_sd"], rtol=1e-5)


def test_exposure_probabilities_feed_a_simulation(bank, run):
    run("exposure bank.json --max 0.3 --length 5 --persons 500 --rounds 12 --seed 1 --out p.csv")
    run("simulate bank.json --rule MI --length 5 --exposure p.csv --seed 2 --out out")
    assert pd.read_csv("out/cat_exposure.csv")["MI"].max() < 0.36


def test_a_live_test_goes_through_its_state_file(bank, run, tmp_path):
    session = irt.cat.Session(bank, irt.cat.MIT(), length=2, seed=3)
    status = json.loads(run("start bank.json ann.json --rule MIT --length 2 --seed 3"))
    before = (tmp_path / "ann.json").read_text()
    assert "already exists" in run("start bank.json ann.json --length 2", code=1)
    assert "positive number" in run("record bank.json ann.json --item I01 --response 1 --time 0", code=1)
    assert (tmp_path / "ann.json").read_text() == before
    while item := status["next_item"]:
        assert item == session.next_item()
        session.record(item, 1, 42.5)
        status = json.loads(run(f"record bank.json ann.json --item {item} --response 1 --time 42.5"))
    assert (status["stop_reason"], status["ability"]) == ("length", session.ability)
    assert json.loads(run("show bank.json ann.json")) == status


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("simulate bank.json", "--length, --target-sd, --confidence or --time-allowed"),
        ("simulate bank.json --length 5 --rule best", "no rule 'best'"),
        ("simulate bank.json --length 5 --rule GMIT:x=1", "It has v, w, reference_time"),
        ("simulate bank.json --length 5 --balance area", "no content column"),
        ("tune bank.json --length 5 --v high", "--v takes numbers"),
        ("exposure bank.json --length 5 --max 0.3 --out bank.json", "would replace"),
        ("show bank.json nobody.json", "Cannot read"),
    ],
)
def test_mistakes_get_a_message(bank, run, line, message):
    assert message in run(line, code=1)
