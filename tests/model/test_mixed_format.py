"""Items with guessing beside items with part marks."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import irtempo as irt

MODEL = irt.Model(response=irt.MixedFormat(open_ended=["I01"]), time=None)


def test_a_fit_recovers_the_items_and_gives_guessing_only_where_it_can_be(tmp_path):
    data, truth = MODEL.simulate(1500, 16, design=12, seed=1)
    irt.calibrate(data, MODEL, sampler=irt.Laplace(), seed=1, progress=False).save(tmp_path / "fit.nc")
    fit = irt.load(tmp_path / "fit.nc")

    guessed = (data.categories == 2) & (data.items != "I01")
    np.testing.assert_array_equal(fit.items["guessing"] > 0, guessed)
    for name in ("discrimination", "difficulty", "guessing", "step_3"):
        errors = (fit.items[name] - truth.items[name]) / fit.items[f"{name}_sd"]
        assert errors.abs().max() < 3.5
    assert np.isfinite(fit.idata["posterior"]["guessing_offset"]).all()
    bank = fit.bank().items
    np.testing.assert_allclose(bank["step_1"][data.categories == 2], bank["difficulty"][data.categories == 2])


def test_a_published_table_with_blanks_scores_as_the_formulas_say():
    table = pd.DataFrame(
        {"discrimination": [1.5, 0.8], "difficulty": [0.3, None], "guessing": [0.2, None]}
        | {"step_1": [None, -0.5], "step_2": [None, 1.0]},
        index=["choice", "essay"],
    )
    bank = irt.ItemBank.from_frame(table, response=irt.MixedFormat(), lowest_code=0)
    data = irt.ResponseData.from_cells(["Ann"], table.index, [0, 0], [0, 1], [1, 2], None)

    ability = np.linspace(-8, 8, 801)
    essay = special.softmax([0 * ability, 0.8 * (ability + 0.5), 0.8 * (2 * ability - 0.5)], axis=0)[2]
    weights = stats.norm.pdf(ability) * (0.2 + 0.8 * special.expit(1.5 * (ability - 0.3))) * essay
    assert bank.score(data)["score"].item() == pytest.approx(np.average(ability, weights=weights))


def test_an_unknown_open_ended_item_is_named():
    with pytest.raises(irt.DataError, match="open_ended lists 'I01'"):
        MODEL.given(MODEL.simulate(20, 4, seed=1).data)
