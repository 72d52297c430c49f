import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import irtempo as irt
from irtempo import cat

OPERATIONAL = {
    "length": 14,
    "target_sd": 0.4,
    "min_length": 5,
    "time_limit": 800,
    "pace": True,
    "reserve": 30,
    "top": 3,
    "balance": "topic",
    "exposure": {f"I{number:02}": 0.5 for number in range(1, 61, 2)},
}


@pytest.mark.parametrize(
    ("rule", "settings"),
    [(rule, {"length": 10}) for rule in cat.paper_rules()]
    + [(cat.GMIT(), OPERATIONAL | {"estimator": estimator}) for estimator in ("eap", "ml", "eap_times")],
    ids=lambda value: value.get("estimator", "") if isinstance(value, dict) else str(value),
)
def test_a_simulated_test_equals_a_live_session_given_the_same_answers(bank, rule, settings):
    result = cat.simulate(bank, rule, 1100, seed=1, **settings)
    for person, row in result.persons.iloc[::270].iterrows():
        session = cat.Session(bank, rule, seed=row["seed"], **settings)
        for item, response, time, _ in result.answers.loc[person].itertuples(index=False):
            assert session.next_item() == item
            session.record(item, response, time)
        assert session.stop_reason == row["reason"]
        live = session.ability, session.ability_sd, session.speed, session.speed_sd, session.time_used
        assert live == pytest.approx(
            tuple(row[["ability", "ability_sd", "speed", "speed_sd", "time"]]), abs=1e-12
        )


def test_a_session_resumes_exactly_after_every_answer(bank):
    session = cat.Session(bank, cat.GMIT(1.2, 0.75), **OPERATIONAL, seed=np.int64(7))
    while (item := session.next_item()) is not None:
        step = len(session.history)
        session.record(item, np.int8(step % 2), 31.7 + step / 3, timed_out=step == 6)
        so_far = (session.history[name] for name in ("item", "response", "time", "timed_out"))
        from_answers = cat.Session.resume(bank, cat.GMIT(1.2, 0.75), *so_far, seed=7, **OPERATIONAL)
        for restored in from_answers, cat.Session.from_json(session.to_json(), bank):
            assert restored.history.equals(session.history)
            assert (restored.next_item(), restored.stop_reason) == (session.next_item(), session.stop_reason)
    assert len(session.to_json()) < 1200


def test_a_session_without_a_seed_draws_one_and_survives_saving_the_bank(bank, tmp_path):
    session = cat.Session(bank, cat.Random(), length=5)
    bank.save(tmp_path / "bank.json")
    restored = cat.Session.from_json(session.to_json(), irt.ItemBank.load(tmp_path / "bank.json"))
    assert restored.next_item() == session.next_item() == session.next_item()
    assert session.seed != cat.Session(bank, cat.Random(), length=5).seed


def test_a_state_of_the_first_release_still_opens(small_bank):
    session = cat.Session.from_json(Path(__file__).with_name("session_v1.json").read_text(), small_bank)
    data = irt.ResponseData.from_long(session.history.assign(id="Ann")[["id", "item", "response", "time"]])
    assert session.ability == pytest.approx(small_bank.score(data)["ability"].item(), abs=1e-6)
    assert session.history["item"].tolist() == ["Q6", "Q2"]
    # The random numbers must stay too, or a test in progress would go on differently after an upgrade.
    assert session.next_item() == "Q3"
    fresh = [cat.Session(small_bank, cat.Random(), length=2, seed=seed).next_item() for seed in range(6)]
    assert fresh == ["Q2", "Q3", "Q1", "Q3", "Q5", "Q2"]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (("Q9", 1, 5.0), "'Q9' is not among"),
        ((None, 1, 5.0), "'None' is not among"),
        (("Q1", 1, 5.0), "'Q1' has already been answered"),
        *(
            (("Q2", bad, 5.0), "'Q2' must be a whole number from 0 to 1")
            for bad in (2, -1, 0.5, "1", None, np.nan)
        ),
        *((("Q2", 1, bad), "time on item 'Q2'") for bad in (0, -1, np.nan, np.inf, "5", True)),
        (("Q2", 1, None), "time limit needs every time"),
        (("Q2", 1, 1.8e9), "clock reading"),
    ],
)
def test_a_bad_answer_is_named_and_changes_nothing(small_bank, answer, message):
    session = cat.Session(small_bank, cat.MIT(), length=4, time_limit=600, seed=1)
    session.record("Q1", True, 12)
    before = session.to_json(), session.next_item(), session.ability, session.speed, session.time_used
    with pytest.raises(irt.DataError, match=message):
        session.record(*answer)
    assert before == (
        session.to_json(),
        session.next_item(),
        session.ability,
        session.speed,
        session.time_used,
    )


@pytest.mark.parametrize(
    ("settings", "reason", "answered"),
    [
        ({"length": 2}, "length", 2),
        ({"length": 9}, "exhausted", 6),
        ({"time_limit": 25}, "time", 3),
        ({"target_sd": 2, "min_length": 4}, "precision", 4),
    ],
)
def test_the_test_ends_and_says_why(small_bank, settings, reason, answered):
    session = cat.Session(small_bank, cat.MI(), seed=1, **settings)
    while (item := session.next_item()) is not None:
        session.record(item, 1, 10.0)
    assert (session.finished, session.stop_reason, len(session.history)) == (True, reason, answered)
    with pytest.raises(irt.DataError, match="is over"):
        session.record("Q1", 1, 10.0)


def test_a_bank_without_times_takes_its_own_labels_and_codes():
    items = pd.DataFrame(
        {"discrimination": [1.0, np.nan, 1.0], "difficulty": [0.0, np.nan, 1.0], "guessing": [0, np.nan, 0]}
    )
    bank = irt.ItemBank.from_frame(items, response=irt.Logistic(), lowest_code=1)
    session = cat.Session(bank, cat.MI(), length=3, random_start=0)
    session.record(str(session.next_item()), 2)
    restored = cat.Session.from_json(session.to_json(), bank)
    assert restored.ability > 0
    assert np.isnan(restored.speed)
    assert restored.next_item() == 3  # item 2 is not calibrated
    with pytest.raises(irt.DataError, match="needs time parameters"):
        cat.Session(bank, cat.GMIT(), length=2)


def test_a_rule_of_ones_own_must_be_passed_again(small_bank):
    def slowest(state):
        return state.expected_time

    text = cat.Session(small_bank, slowest, length=3, random_start=0).to_json()
    assert cat.Session.from_json(text, small_bank, slowest).next_item() == "Q4"
    for rule in None, cat.MI():
        with pytest.raises(irt.DataError, match="slowest"):
            cat.Session.from_json(text, small_bank, rule)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "other"}, "not the state"),
        ({"version": 3}, "upgrade"),
        ({"answers": [["Q1"]]}, "damaged"),
        ({"rule": {"kind": "Model"}}, "damaged"),
        ({"seed": None}, "damaged"),
        ({"settings": []}, "damaged"),
        ({"answers": [["Q1", 1, 4, "false"]]}, "timed_out must be True or False"),
        ({"answers": [["Q1", 1, -4, False]]}, "time on item 'Q1'"),
    ],
)
def test_a_foreign_or_damaged_state_is_refused(small_bank, change, message):
    state = json.loads(cat.Session(small_bank, cat.MI(), length=3).to_json())
    with pytest.raises(irt.DataError, match=message):
        cat.Session.from_json(json.dumps(state | change), small_bank)


def test_a_state_is_refused_by_a_recalibrated_bank(small_bank):
    harder = {**small_bank.parameters, "difficulty": small_bank.parameters["difficulty"] + 0.01}
    with pytest.raises(irt.DataError, match="another bank"):
        cat.Session.from_json(
            cat.Session(small_bank, cat.MI(), length=3).to_json(), replace(small_bank, parameters=harder)
        )


def test_a_state_is_refused_by_a_bank_whose_model_has_other_settings():
    items = pd.DataFrame({"discrimination": 1.0, "threshold_1": [-1, 0], "threshold_2": 1})
    logit, probit = (
        irt.ItemBank.from_frame(items, response=irt.Graded(link=link)) for link in ("logit", "probit")
    )
    with pytest.raises(irt.DataError, match="another bank"):
        cat.Session.from_json(cat.Session(logit, cat.MI(), length=2).to_json(), probit)


def test_changed_content_matters_only_to_a_test_that_balances_it(bank, tmp_path):
    plain, balanced = (cat.Session(bank, cat.MI(), length=5, balance=column) for column in (None, "topic"))
    relabelled = replace(bank, content=bank.content.assign(topic=bank.content["topic"].to_numpy()[::-1]))
    bank.save(tmp_path / "bank.json")
    for session, same in (plain, relabelled), (balanced, irt.ItemBank.load(tmp_path / "bank.json")):
        assert cat.Session.from_json(session.to_json(), same).next_item() == session.next_item()
    with pytest.raises(irt.DataError, match="another bank"):
        cat.Session.from_json(balanced.to_json(), relabelled)


def test_a_history_with_an_unmeasured_time_resumes(small_bank):
    session = cat.Session(small_bank, cat.MIT(), length=4, seed=1)
    for time in None, 20.0:
        session.record(session.next_item(), 1, time)
    so_far = [session.history[name] for name in ("item", "response", "time")]
    assert cat.Session.resume(small_bank, cat.MIT(), *so_far, seed=1, length=4).to_json() == session.to_json()
    with pytest.raises(irt.DataError, match="2 times and 1 values of timed_out"):
        cat.Session.resume(small_bank, cat.MIT(), *so_far, [False], seed=1, length=4)


def test_adaptive_testing_does_not_import_pymc():
    code = "import sys, irtempo.cat; sys.exit(bool({'pymc', 'pytensor', 'arviz'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
