"""Adaptive tests under every plug-in, against scoring and against the plug-in's own formulas."""

import inspect

import numpy as np
import pandas as pd
import pytest

import irtempo as irt
from irtempo import cat
from irtempo.model import Part, ResponseModel, TimeModel

COLUMNS = ["ability", "ability_sd", "speed", "speed_sd"]
KINDS = [
    kind
    for kind in Part.registry.values()
    if issubclass(kind, ResponseModel | TimeModel)
    and kind.__module__.startswith("irtempo.")
    and not inspect.isabstract(kind)
    and kind.__name__ != "Multidimensional"
]


@pytest.fixture(scope="module", params=KINDS, ids=lambda kind: kind.__name__)
def bank(request):
    model = irt.Model(**{"response" if issubclass(request.param, ResponseModel) else "time": request.param()})
    _, truth = model.simulate(persons=2, items=30, seed=1)
    population = {"population_speed_sd": truth.cohort.speed_sd, "ability_speed_correlation": 0.6}
    return irt.ItemBank.from_frame(truth.items, response=model.response, time=model.time, **population)


@pytest.mark.parametrize("estimator", ["eap", "eap_times"])
def test_running_estimates_equal_the_scores_of_the_finished_test(bank, estimator):
    result = cat.simulate(bank, cat.GMIT(), 20, length=12, estimator=estimator, seed=1)
    scores = bank.score(result.data, use_times=estimator == "eap_times")
    np.testing.assert_allclose(result.persons[COLUMNS], scores[COLUMNS], atol=1e-3)


def test_a_rule_sees_the_plug_ins_information_and_expected_time(bank):
    def check(state):
        items = {name: values[None] for name, values in bank.parameters.items()}
        np.testing.assert_allclose(
            state.information, bank.response.information(items, state.ability), rtol=1e-3
        )
        mean, median = (
            bank.time.expected_time(items, state.speed),
            bank.time.quantile(items, state.speed, 0.5),
        )
        np.testing.assert_allclose(state.expected_time, np.where(np.isinf(mean), median, mean), rtol=1e-3)
        positions.append(state.position)
        return state.information

    positions = []
    cat.simulate(bank, check, 5, length=3, seed=1)
    assert positions == [1, 2]


def test_every_rule_gives_a_live_session_the_simulated_test(bank):
    for rule in cat.ASBT(2), cat.BMIT(), cat.MIB():
        result = cat.simulate(bank, rule, 3, length=4, estimator="ml", seed=1)
        session = cat.Session(bank, rule, length=4, estimator="ml", seed=result.persons["seed"].iloc[0])
        for item, response, time, _ in result.answers.loc[1].itertuples(index=False):
            assert session.next_item() == item
            session.record(item, response, time)
        assert session.speed == pytest.approx(result.persons["speed"].iloc[0])


def test_a_session_resumes_on_the_saved_bank(bank, tmp_path):
    session = cat.Session(bank, cat.MIT(), length=4, seed=1)
    session.record(session.next_item(), 1, 30.0)
    bank.save(tmp_path / "bank.json")
    restored = cat.Session.from_json(session.to_json(), irt.ItemBank.load(tmp_path / "bank.json"))
    assert restored.history.equals(session.history)


def test_each_graded_item_accepts_its_own_categories():
    items = pd.DataFrame(
        {"discrimination": 1.0, "difficulty": 0.0, "threshold_1": [-1.0, 0.0], "threshold_2": [1.0, np.nan]}
    )
    bank = irt.ItemBank.from_frame(items, response=irt.Graded(), lowest_code=1)
    session = cat.Session(bank, cat.MI(), length=2)
    session.record(1, 3)
    assert session.ability > 0
    with pytest.raises(irt.DataError, match="from 1 to 2, got 3"):
        session.record(2, 3)
