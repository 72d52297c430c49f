"""No parameter gets its default while a column may hold it, and a fit's table does not pass for its bank."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import irtempo as irt
from irtempo.advice import Message

A, B = np.array([0.8, 1.7, 1.1, 1.3]), np.array([-0.5, 1.2, 0.1, -1.4])
C, LOADINGS = np.array([0.2, 0.11, 0.31, 0.25]), np.array([0.8, 1.25, 0.5, 2.0])
LOGISTIC = {"response": irt.Logistic(), "scaling_constant": 1}
OURS = {"discrimination": A, "difficulty": B}
TIMES = {"time_discrimination": [2.0, 2.5, 1.5, 3.0], "time_intensity": [3.9, 3.4, 4.1, 3.0]}
TIMED = LOGISTIC | {"population_speed_sd": 0.3}


def made(columns, /, **conventions):
    return irt.ItemBank.from_frame(pd.DataFrame(columns), **conventions)


def advice(columns, /, **conventions):
    with pytest.raises(irt.DataError) as refusal:
        made(columns, **conventions)
    return [each.settings for each in Message(str(refusal.value)).advice]


@pytest.mark.parametrize(
    ("columns", "form"),
    [
        ({"a1": A, "d": -A * B, "logit(g)": special.logit(C), "logit(u)": 999}, "a*theta+d"),
        ({"a1": A, "d": -A * B, "logit.g.": special.logit(C), "SE.logit.g.": 0.4}, "a*theta+d"),
        ({"a": A, "b": A * B, "Item.Guessing": C}, "a*theta-d"),
        ({"a": A, "b": B, "c": C, "d": 1}, None),
        ({"Gussng": C, "Dffclt": B, "Dscrmn": A, "P(x=1|z=0)": [0.68, 0.21, 0.63, 0.9]}, None),
    ],
    ids=["mirt", "mirt through data.frame", "LNIRT", "catR", "ltm"],
)
def test_other_programs_guessing_is_read(columns, form):
    items = made(columns, **LOGISTIC, form=form).items

    np.testing.assert_allclose(items[["discrimination", "difficulty", "guessing"]].T, [A, B, C])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *(
            (name, C)
            for name in ("items.g", "c.i", "est_guess", "par3", "Ratewahrscheinlichkeit", "low_asym")
        ),
        ("V3", special.logit(C)),
        ("pseudo-chance", special.logit(C)),
    ],
)
def test_a_column_that_may_be_guessing_is_named_and_either_advice_works(name, values):
    columns = OURS | {name: values}
    it_is, it_is_not = advice(columns, **LOGISTIC)

    np.testing.assert_allclose(made(columns, **LOGISTIC, **it_is).parameters["guessing"], C)
    assert made(columns, **LOGISTIC, **it_is_not).content.columns.tolist() == [name]


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.floats(0.01, 0.5), min_size=4, max_size=4), st.integers(0, 99))
def test_any_plausible_guessing_under_a_meaningless_name_is_noticed(values, number):
    assert advice(OURS | {f"X{number}": values}, **LOGISTIC)[0] == {"columns": {"guessing": f"X{number}"}}


@pytest.mark.parametrize(
    ("columns", "conventions", "parameter"),
    [
        ({"b": B, "Item.Discrimination": A}, {"response": irt.Logistic(parameters=1)}, "discrimination"),
        ({"b": B, "B.Cat1.Dim1": 1.4}, {"response": irt.Logistic(parameters=1)}, "discrimination"),
        ({"b": B, "z1": 0.76}, {"response": irt.Logistic(parameters=1)}, "discrimination"),
        (OURS | {"est.guess": C}, {"response": irt.Logistic(parameters=2)}, "guessing"),
        (OURS | {"guess rate": ["20%", "25%", "20%", "50%"]}, LOGISTIC, "guessing"),
        (OURS | {"c": C, "items.u": [0.98, 0.9, 1, 0.95]}, LOGISTIC, "upper_asymptote"),
        (OURS | {"c": C, "par4": [0.98, 0.9, 1, 0.95]}, LOGISTIC, "upper_asymptote"),
        (OURS | TIMES | {"phi": LOADINGS}, TIMED, "time_loading"),
        (OURS | TIMES | {"V5": LOADINGS}, TIMED, "time_loading"),
        (OURS | {"lambda": TIMES["time_intensity"]}, LOGISTIC, "time_intensity"),
        (OURS | TIMES | {"deadline": [30, 60, None, 45]}, TIMED, "time_limit"),
    ],
)
def test_every_parameter_with_a_default_is_guarded(columns, conventions, parameter):
    assert advice(columns, **conventions)[0] == {"columns": {parameter: list(columns)[-1]}}


def test_an_upper_asymptote_is_refused_as_a_logit_too():
    with pytest.raises(irt.DataError, match="upper asymptote"):
        made(OURS | {"logit(g)": -999, "logit(u)": 2.5}, **LOGISTIC)


@pytest.mark.parametrize(
    "times",
    [
        {"Time.Discrimination": LOADINGS},
        {"Time.Discrimination": LOADINGS, "Sigma2": 0.25},
        {"time_discrimination": LOADINGS, "sigma2": 0.25},
    ],
)
def test_lnirts_time_discrimination_is_not_taken_for_ours(times):
    with pytest.raises(irt.DataError, match="LNIRT's time discrimination"):
        made({"Time.Intensity": TIMES["time_intensity"]} | times, population_speed_sd=0.3)


def test_ordinary_content_raises_no_alarm():
    content = {
        "p_value": [0.4, 0.3, 0.35, 0.5],
        "rit": C,
        "se_b": C,
        "b_lower": B - 2,
        "exposure": C,
        "infit": [0.9, 1.1, 1.02, 0.97],
        "N": 500,
        "M": [0.9, 0.95, 0.88, 0.7],
        "form_c": [0, 1, 1, 0],
        "guessing_note": "easy to guess",
        "words": [12, 40, 33, 8],
        "approved": [True, False, True, True],
        "written": pd.Timestamp("2020-01-02"),
        "blank": np.nan,
    }

    assert made(OURS | TIMES | content, **TIMED).content.columns.tolist() == list(content)
    assert made(OURS | {"V3": C}, response=irt.Logistic(guessing=0.2)).items["guessing"].eq(0.2).all()


def test_the_command_takes_its_own_advice(run):
    pd.DataFrame(OURS | {"V3": C}).to_csv("items.csv", sep=";", decimal=",", index=False)
    line = "bank items.csv --response logistic --out bank.json"

    assert "--columns guessing=V3. If not, pass --content-columns V3" in run(line, code=1)
    run(f"{line} --columns guessing=V3")
    assert irt.load("bank.json").parameters["guessing"].tolist() == C.tolist()
    assert "Content columns: 'V3'" in run(f"{line} --content-columns V3")
    assert "no parameter 'guesing'" in run(f"{line} --columns guesing=V3", code=1)


def test_a_fits_table_does_not_pass_for_its_bank(run):
    fit = irt.load(Path(__file__).parents[1] / "fit" / "fit_v1.nc")
    conventions = {"response": fit.model.response, "population_speed_sd": 0.3}
    fit.items.to_csv("items.csv")
    line = "bank items.csv --response normal-ogive --population-speed-sd 0.3"

    for table in (fit.items, fit.items[list(fit.model.item_names)], pd.read_csv("items.csv")):
        with pytest.raises(irt.DataError, match=r"fit\.bank\(\)"):
            irt.ItemBank.from_frame(table, **conventions)
    assert "--posterior-means" in run(line, code=1)
    run(f"{line} --posterior-means --out means.json")
    for bank in (
        irt.load("means.json"),
        irt.ItemBank.from_frame(fit.items, **conventions, posterior_means=True),
    ):
        again = irt.ItemBank.from_frame(bank.items[list(fit.model.item_names)], **conventions)
        np.testing.assert_allclose(again.parameters["difficulty"], fit.items["difficulty"])
