from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import irtempo as irt
from irtempo.timing import assemble


@pytest.fixture(scope="module")
def bank():
    items = irt.Model().simulate(2, 90, seed=1).truth.items
    items = items.assign(topic=np.resize(["algebra", "logic", "words"], 90), picture=np.arange(90) < 20)
    return irt.ItemBank.from_frame(items, response=irt.NormalOgive(), population_speed_sd=0.25)


def sums(form):
    law = stats.lognorm(1 / form.items["time_discrimination"], scale=np.exp(form.items["time_intensity"]))
    return np.array([law.mean().sum(), law.var().sum(), *form.information([-1, 0, 1])["information"]])


def test_forms_match_and_obey_every_rule(bank):
    content = {"topic": {"algebra": 6, "logic": (2, 4)}, "picture": {True: (5, None)}}
    enemies = [bank.labels[20:50]]

    forms = assemble(bank, 2, 14, content=content, enemies=enemies, tolerance=0.05)

    assert forms.items.index.get_level_values("item").is_unique
    for number in (1, 2):
        form = forms[number]
        topics = form.content["topic"].value_counts()
        assert (len(form), topics["algebra"]) == (14, 6)
        assert 2 <= topics["logic"] <= 4
        assert form.content["picture"].sum() >= 5
        assert form.labels.isin(enemies[0]).sum() <= 1
        np.testing.assert_allclose(sums(form), forms.target, rtol=0.0501)
        np.testing.assert_allclose(sums(form), forms.summary.iloc[number - 1, :5], rtol=1e-3)
    assert forms.summary["risk"].max() == pytest.approx(0.05)


def test_a_new_form_matches_the_reference_without_its_items(bank):
    reference = bank.labels[:12]
    form = assemble(bank, 1, reference=reference, tolerance=0.03)[1]
    assert not form.labels.isin(reference).any()
    np.testing.assert_allclose(sums(form), sums(bank.subset(reference)), rtol=0.0301)


def test_an_unreachable_tolerance_gives_the_best_form_there_is(bank):
    small, reference = bank.subset(bank.labels[:11]), bank.labels[:3]
    target = sums(small.subset(reference))
    best = min(np.abs(sums(small.subset(c)) / target - 1).max() for c in combinations(small.labels[3:], 3))
    with pytest.warns(irt.IrtempoWarning, match="best forms found"):
        assert assemble(small, 1, reference=reference).deviation == pytest.approx(best, rel=2e-3)


def test_bounds_move_the_targets(bank):
    forms = assemble(bank, 2, 12, min_information={0: 4.5}, max_mean_time=420, abilities=[0], tolerance=0.05)
    assert (forms.summary["information_at_0"] >= 4.5).all()
    assert (forms.summary["time_mean"] <= 420).all()


@pytest.mark.parametrize(
    ("request_", "conflict"),
    [
        ({"length": 50}, ["50 items in each form", "no item in more than 1 of the 2 forms"]),
        (
            {"length": 10, "content": {"topic": {"algebra": 6, "logic": 5, "words": (0, 9)}}},
            ["10 items in each", "6 items with topic 'algebra'", "5 items with topic 'logic'"],
        ),
        ({"length": 30, "content": {"picture": {True: 11}}}, ["11 items with picture", "no item in more"]),
        ({"length": 5, "min_information": {0: 12}}, ["5 items in each", "information of at least 12"]),
    ],
)
def test_an_infeasible_request_names_just_what_conflicts(bank, request_, conflict):
    with pytest.raises(irt.DataError) as error:
        assemble(bank, 2, **request_)
    named = str(error.value).splitlines()[1:]
    assert all(words in line for words, line in zip(conflict, named, strict=True))


def test_misspelt_content_is_named(bank):
    with pytest.raises(irt.DataError, match="no content column 'Topic'"):
        assemble(bank, 2, 5, content={"Topic": {"logic": 1}})
    with pytest.raises(irt.DataError, match="The values are 'algebra'"):
        assemble(bank, 2, 5, content={"topic": {"Logic": 1}})


def test_items_may_be_shared_and_times_may_be_absent():
    items = pd.DataFrame({"discrimination": 1.0, "difficulty": [-1.0, 0.0, 1.0]})
    forms = assemble(irt.ItemBank.from_frame(items, response=irt.Logistic()), 2, 3, max_uses=2)
    assert len(forms.items) == 6
    assert forms.deviation == pytest.approx(0, abs=1e-9)
