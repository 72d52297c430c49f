import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import irtempo as irt
from irtempo.data.rapid import find_guesses, without_guesses


def engaged(persons, items=15, model=None, sd=None, **options):
    model = model or irt.Model()
    table = model.simulate(2, items, seed=2).truth.items
    table = table.assign(time_discrimination=1 / sd) if sd else table
    return model.simulate(persons, table, seed=3, **options).data


def hasty(data, cells, right=0.25, seconds=2.0, spread=0.35):
    rng = np.random.default_rng(1)
    return replace(
        data,
        time=np.where(cells, rng.lognormal(np.log(seconds), spread, len(cells)), data.time),
        response=np.where(cells, rng.random(len(cells)) < right, data.response).astype(np.float32),
    )


@pytest.mark.parametrize(
    ("persons", "guessers", "first", "how"),
    [
        (30, 1, 0, {}),
        (30, 7, 0, {"right": 0.5}),
        (30, 3, 10, {"right": 0.0}),
        (200, 50, 8, {"seconds": 4, "spread": 0.6}),
        (200, 20, 0, {"seconds": 1, "spread": 0}),
        (15_000, 30, 0, {}),
    ],
)
def test_planted_guesses_are_found_and_little_else(persons, guessers, first, how):
    data = engaged(persons)
    planted = (data.person < guessers) & (data.item >= first)

    found = find_guesses(hasty(data, planted, **how))

    assert np.isin(range(guessers), data.person[found]).mean() >= 0.9
    assert found[planted].mean() > 0.9
    assert found[~planted].mean() < 0.005


@pytest.mark.parametrize("persons", [30, 600])
@pytest.mark.parametrize(
    "design",
    [
        {"sd": 1.0},
        {"population_speed_sd": 1.0, "ability_speed_correlation": -0.7},
        {"model": irt.Model(time=irt.Exponential())},
        {"model": irt.Model(time=irt.Cox())},
        {"model": irt.Model(response=irt.Graded())},
        {"time_limit": 30.0},
    ],
)
def test_data_from_a_model_hold_no_guesses(persons, design):
    assert not find_guesses(engaged(persons, **design)).any()


def test_those_who_are_fast_and_right_stay_even_beside_guessers():
    data = engaged(100)
    knowing = hasty(data, data.person < 8, right=0.92)
    guessing = (data.person >= 8) & (data.person < 20)

    assert not find_guesses(knowing).any()
    assert set(data.person[find_guesses(hasty(knowing, guessing))]) == set(range(8, 20))


def test_neither_the_unit_of_time_nor_the_order_of_persons_matters():
    data = engaged(60)
    data = hasty(data, (data.person < 9) & (data.item > 6))
    turned = replace(data, time=data.time / 50).subset(persons=data.persons[::-1])

    found = find_guesses(data).reshape(60, -1)

    assert found.any()
    np.testing.assert_array_equal(find_guesses(turned).reshape(60, -1)[::-1], found)


def test_a_category_that_only_a_guesser_chose_stays_in_the_scale():
    data = irt.ResponseData.from_cells(4, 1, range(4), [0] * 4, [0, 1, 2, 1], [9, 9, 1, 1])

    rest = without_guesses(data, data.time < 2)

    np.testing.assert_array_equal(rest.response, [0, 1, 2, np.nan])
    np.testing.assert_array_equal(rest.time, [9, 9, np.nan, np.nan])


@given(st.integers(1, 12), st.integers(1, 6), st.floats(0, 1), st.floats(0, 6), st.integers(0, 99))
@settings(derandomize=True, deadline=None, max_examples=60)
def test_only_timed_answers_are_ever_guesses(persons, items, missing, spread, seed):
    rng, size = np.random.default_rng(seed), persons * items
    values = np.array([rng.integers(2, size=size), np.ceil(rng.lognormal(2, spread, size))])
    values[rng.random(values.shape) < missing] = np.nan
    status = rng.choice(4, size, p=[0.85, 0.05, 0.05, 0.05])
    data = irt.ResponseData.from_cells(persons, items, *np.divmod(np.arange(size), items), *values, status)

    with warnings.catch_warnings(action="error"):
        found = find_guesses(data)

    assert not found[np.isnan(data.time) | (data.status > 0)].any()


def test_the_guesses_in_real_matrices_are_at_chance_and_mostly_by_those_the_authors_excluded(real_data):
    frame = pd.read_csv(real_data / "mars_calibration.csv.gz").dropna(subset="rt")
    with warnings.catch_warnings(action="ignore", category=irt.IrtempoWarning):
        data = irt.ResponseData.from_long(frame)
    found, excluded = find_guesses(data), data.columns["excluded"].to_numpy() == 1

    assert data.response[found].mean() == pytest.approx(0.25, abs=0.045)  # four options; 3 standard errors
    assert excluded[found].mean() > 0.5 > 5 * excluded.mean()


def test_guessers_are_found_whatever_their_own_pace():
    data = engaged(400, 20, sd=0.45)
    planted = data.person < 100
    pace = np.random.default_rng(2).lognormal(np.log(2), 0.6, 400)[data.person]

    found = find_guesses(hasty(data, planted, seconds=pace, spread=0.3))

    assert found[planted].mean() > 0.9
    assert found[~planted].mean() < 0.005


def test_guessers_who_favour_the_key_of_the_easy_items_are_found():
    data = engaged(300, 20)
    planted = data.person < 30
    easy = data.wide_responses().mean().rank().to_numpy() > 15

    assert np.array_equal(find_guesses(hasty(data, planted, right=easy[data.item])), planted)
