"""What `calibrate` does with anchors before it samples."""

import warnings

import numpy as np
import pandas as pd
import pytest

import irtempo as irt
from irtempo.samplers.base import Sampler


class Reached(Exception):
    """Carries the problem that sampling would have started on."""


class Stopper(Sampler):
    def rounds(self, problem, seed, progress, executor):
        raise Reached(problem)


def problem_of(data, response, bank):
    with pytest.raises(Reached) as reached:
        irt.calibrate(data, irt.Model(response=response), sampler=Stopper(), anchors=bank, progress=False)
    return reached.value.args[0]


def test_codes_are_counted_from_the_banks_lowest():
    """Nobody here chose 0, so these codes alone would seem to start at 1."""
    items = irt.Model(response=irt.Graded(), time=None).simulate(2, 3, categories=4, seed=1).truth.items
    bank = irt.ItemBank.from_frame(items, response=irt.Graded(), time=None, lowest_code=0)
    codes = pd.DataFrame(np.random.default_rng(1).integers(1, 4, (12, 3)), columns=items.index)
    data = irt.ResponseData.from_wide(codes, lowest_code=1)

    assert problem_of(data, irt.Graded(), bank).data.response.tolist() == codes.to_numpy().ravel().tolist()


def test_only_new_items_are_said_to_rest_on_the_prior():
    items = pd.DataFrame({"discrimination": [1.0, 1.2], "difficulty": [-3.0, 0.0]}, index=["known", "mixed"])
    bank = irt.ItemBank.from_frame(items, response=irt.Logistic(parameters=2), time=None)
    data = irt.ResponseData.from_wide(pd.DataFrame({"known": 1, "mixed": [0, 1, 1, 0], "new": 1}))
    with warnings.catch_warnings(record=True, action="always") as caught:
        problem_of(data, bank.response, bank)
    (message,) = (str(each.message) for each in caught if each.category is irt.IrtempoWarning)
    assert "1 item: 'new'." in message


def laplace_with_anchors_on_a_line(scatter):
    model, x = irt.Model(response=irt.NormalOgive(guessing=0)), np.linspace(-1, 1, 4)
    items = model.simulate(300, 10, seed=1).truth.items[:5].copy()
    line = np.column_stack([np.exp(0.2 * x), x, 2 * np.exp(-0.1 * x), 4 + 0.3 * x])
    names = ["discrimination", "difficulty", "time_discrimination", "time_intensity"]
    items.loc[items.index[:4], names] = line + scatter * np.random.default_rng(5).normal(size=(4, 4))
    bank = irt.ItemBank.from_frame(items[:4], response=model.response, population_speed_sd=0.25)

    data = model.simulate(300, items, seed=1).data
    return irt.calibrate(data, model, anchors=bank, sampler=irt.Laplace(), seed=1, progress=False)


def test_anchors_that_collapse_the_item_domain_give_laplace_a_refusal_or_numbers():
    with pytest.raises(irt.DataError, match="nearly on a line"):
        laplace_with_anchors_on_a_line(0)
    with pytest.warns(irt.IrtempoWarning, match="NOT a good approximation"):
        fit = laplace_with_anchors_on_a_line(0.02)

    assert np.isfinite(fit.items[["difficulty", "difficulty_sd"]]).all(axis=None)
