from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import irtempo as irt

CONVENTIONS = (
    "--response normal-ogive --time-unit s --population-speed-sd 0.25 --ability-speed-correlation 0.3"
)


@pytest.fixture
def run(run):
    data, truth = irt.Model().simulate(60, 40, design="three-stage", seed=1)
    data.to_frame().to_csv("exam.csv", index=False)
    items = truth.items.set_axis(["a", "b", "c", "alpha", "beta"], axis=1)
    items.assign(topic=np.resize(["algebra", "logic"], 40)).to_csv("items.csv")

    run(f"bank items.csv {CONVENTIONS} --out bank.json")
    return run


def test_scores_are_the_librarys_and_say_how_they_were_made(run):
    output = run("score bank.json exam.csv --out scores.csv --method map --use-times")
    expected = irt.ItemBank.load("bank.json").score(irt.read("exam.csv"), method="map", use_times=True)
    written = pd.read_csv("scores.csv", index_col="person")
    np.testing.assert_allclose(written["ability"], expected["ability"], rtol=1e-5)
    assert set(written["method"]) == {"MAP from responses and times"}
    assert "60 of 60 persons: MAP from responses and times" in output


def test_assembled_forms_go_on_to_time_limits(run):
    run("forms bank.json --length 8 --content topic=logic:3-4 --tolerance 0.1 --out forms.csv")
    forms = pd.read_csv("forms.csv")
    assert forms.query("topic == 'logic'").groupby("form").size().between(3, 4).all()
    second = irt.ItemBank.load("bank.json").subset(forms.query("form == 2")["item"])
    assert f"With {irt.timing.time_limit(second, 0.02):,.0f} s" in run(
        "limit bank.json --items forms.csv#2 --risk 0.02"
    )
    assert "has the forms '1', '2'" in run("limit bank.json --items forms.csv", 1)


def test_forms_and_panels_take_a_blueprint_file(run):
    Path("rules.toml").write_text('required = ["I07"]\ncontent.topic.logic = 4')
    options = "bank.json --length 9 --blueprint rules.toml --tolerance 0.2"
    assert "pass_rate_at_0.5" in run(f"forms {options} --cuts 0.5 --out forms.csv")
    assert "pass_rate_at_merit" in run(f"forms {options} --cuts merit=0.5 --out named.csv")
    assert pd.read_csv("forms.csv").query("item == 'I07'")["form"].tolist() == [1, 2]
    run(f"panels {options} --stages 0/-1,1 --out panel")
    logic = pd.read_csv("panel/items.csv").eval("n = topic == 'logic'").groupby("module")["n"].sum()
    assert logic["1A"] + logic["2A"] == logic["1A"] + logic["2B"] == 4
    assert pd.read_csv("panel/routing.csv")["next"].tolist() == ["2A", "2B"]


def test_risks_by_person(run):
    bank, data = irt.ItemBank.load("bank.json"), irt.read("exam.csv")
    run("person-risk bank.json exam.csv --time-allowed 90 --items I01,I02 --out risks.csv")
    expected = irt.timing.person_risk(bank, data, 90, items=["I01", "I02"])
    np.testing.assert_allclose(pd.read_csv("risks.csv")["risk"], expected["risk"], rtol=1e-5)
    assert irt.timing.speededness(bank, data, 1200).summary in run(
        "speededness bank.json exam.csv --time-allowed 1200"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("bank items.csv --response logistic", "--scaling-constant 1.702"),
        ("bank items.csv --response 3pl", "one of Graded, Logistic"),
        ("bank bank.json --time-unit ms", "--time-unit is for tables"),
        ("score items.csv exam.csv --out scores.csv", "irtempo bank"),
        ("score bank.json exam.csv --out exam.csv", "would replace 'exam.csv'"),
        ("forms bank.json --length 30 --out forms.csv", "requirements conflict"),
        ("forms bank.json --length 5 --content topic --out forms.csv", "topic=algebra:5"),
        ("panels bank.json --length 9 --stages 3-3 --out panel", "--stages needs a first stage"),
    ],
)
def test_mistakes_are_explained_in_the_commands_words(run, arguments, message):
    assert message in run(arguments, 1)
