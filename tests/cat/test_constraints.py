import numpy as np
import pytest
from scipy import stats

import irtempo as irt
from irtempo import cat


def test_a_pick_among_the_best_k_is_one_of_them_about_equally_often(bank):
    first = cat.simulate(bank, cat.MI(), 3000, length=1, random_start=0, top=5, seed=1).answers["item"]
    information = bank.response.information(bank.parameters, 0.0)
    assert set(first) == set(bank.labels[np.argsort(-information)[:5]])
    assert stats.chisquare(first.value_counts()).pvalue > 0.001


def test_sympson_hetter_probabilities_cap_exposure_on_new_persons(bank):
    probabilities = cat.sympson_hetter(bank, cat.MI(), 0.3, persons=2000, length=10, seed=1)
    free, capped = (
        cat.simulate(bank, cat.MI(), 10_000, length=10, exposure=p, seed=2) for p in (None, probabilities)
    )
    assert free.exposure.max() > 0.6
    # The rate errs by .0046 here, and its target by .0032 after averaging ten rounds of 2,000.
    assert capped.exposure.max() == pytest.approx(0.3, abs=4 * 0.0056)
    assert (capped.exposure[probabilities < 0.8] > 0.3 - 4 * 0.0056).all()


def test_a_selected_item_is_given_with_its_probability_and_otherwise_set_aside(small_bank):
    def in_order(state):
        return -np.arange(6)

    result = cat.simulate(small_bank, in_order, 4000, length=3, random_start=0, exposure={"Q1": 0.25}, seed=1)
    assert stats.binomtest(round(4000 * result.exposure["Q1"]), 4000, 0.25).pvalue > 0.001


def test_an_impossible_cap_is_refused_and_a_missed_one_is_reported(bank):
    with pytest.raises(ValueError, match=r"mean exposure rate of 0\.167"):
        cat.sympson_hetter(bank, cat.MI(), 0.1, length=10)
    shares = {"algebra": 1, "geometry": 1, "words": 3}
    with pytest.warns(irt.IrtempoWarning, match="still exceed the cap"):
        cat.sympson_hetter(
            bank, cat.MI(), 0.3, 300, rounds=3, length=10, balance="topic", shares=shares, seed=1
        )


@pytest.mark.parametrize("rule", [cat.MI(), cat.ASBT(), cat.Random()], ids=str)
@pytest.mark.parametrize(
    ("shares", "counts"),
    [
        (None, [12, 8, 4]),
        ({"algebra": 1, "geometry": 1, "words": 1}, [8, 8, 8]),
        ({"algebra": 0, "geometry": 1, "words": 3}, [0, 14, 10]),  # the words run out
    ],
)
def test_every_test_follows_the_content_shares(bank, rule, shares, counts):
    items = cat.simulate(bank, rule, 50, length=24, balance="topic", shares=shares, top=2, seed=1).answers[
        "item"
    ]
    topics = items.map(bank.content["topic"]).unstack()
    for topic, count in zip(["algebra", "geometry", "words"], counts, strict=True):
        assert ((topics == topic).sum(axis=1) == count).all()


@pytest.mark.parametrize("limit", [300, 420, 600])
def test_pace_admits_exactly_the_items_that_leave_time_for_the_rest(bank, limit):
    session = cat.Session(bank, cat.MI(), length=10, time_limit=limit, pace=True, reserve=20, random_start=0)
    while (item := session.next_item()) is not None:
        left = bank.items.drop(session.history["item"])
        time = np.exp(left["time_intensity"] - session.speed + 0.5 / left["time_discrimination"] ** 2)
        later = 9 - len(session.history)
        fits = [
            session.time_used + time[i] + np.sort(time.drop(i))[:later].sum() <= limit - 20
            for i in left.index
        ]
        columns = {name: left[name].to_numpy() for name in bank.response.names}
        information = bank.response.information(columns, session.ability)
        assert item == (left.index[np.argmax(information * fits)] if any(fits) else time.idxmin())
        session.record(item, later % 2, 1.2 * time[item])


def test_pace_by_expected_times_and_a_reserve_let_more_persons_finish(paper_bank):
    free, paced, spare = (
        cat.simulate(paper_bank, cat.MI(), 500, length=30, time_limit=40, seed=1, **more).criteria[
            "over_limit_share"
        ]
        for more in ({}, {"pace": True, "reserve": 0}, {"pace": True, "reserve": 4})
    )
    assert spare < paced / 3 < free / 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "Say when the test ends"),
        ({"length": 0}, "length must be"),
        ({"length": 2.5}, "length must be"),
        ({"lenght": 5}, "no setting 'lenght'. Choose from 'length'"),
        ({"length": 5, "min_length": 6}, "exceeds"),
        ({"time_limit": 60, "min_length": 6}, "min_length needs target_sd"),
        ({"target_sd": -1}, "target_sd must be"),
        ({"length": 5, "pace": True}, "time_limit"),
        ({"length": 5, "reserve": 10}, "reserve needs pace"),
        ({"length": 5, "estimator": "mode"}, "'eap', 'ml', 'eap_times'"),
        ({"length": 5, "exposure": 0.2}, "Series or a dict"),
        ({"length": 5, "exposure": {"I01": 2}}, "between 0 and 1.*'I01'"),
        ({"length": 5, "exposure": {"X": 0.5}}, "'X', which are not in the bank"),
        ({"length": 5, "balance": "area"}, "no content column 'area'. It has 'topic'"),
        ({"length": 5, "balance": "topic", "shares": {"algebra": 1}}, "each value of 'topic'"),
        ({"length": 5, "seed": -1}, "seed must be"),
    ],
)
def test_bad_settings_are_refused(bank, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cat.Session(bank, cat.MI(), **settings)
