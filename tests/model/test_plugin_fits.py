"""Two plug-ins from simulation to a saved fit. benchmarks/plugins.py recovers all the others."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import irtempo as irt


def assert_recovered(fit, truth, columns):
    assert fit.convergence.ok
    errors = pd.concat([(fit.items[name] - truth.items[name]) / fit.items[f"{name}_sd"] for name in columns])
    assert errors.abs().max() < 4
    assert 0.6 < errors.std() < 1.4


def test_the_docs_page_adds_a_time_model_that_recovers_under_a_time_limit(run_page):
    page = run_page("docs/own-models.md")

    fit, truth = page["fit"], page["truth"]
    assert fit.data.times.censored.mean() > 0.05
    assert_recovered(fit, truth, ["discrimination", "difficulty", "time_shape", "time_intensity"])
    covered = truth.persons["speed"].between(fit.persons["speed_low"], fit.persons["speed_high"])
    assert covered.mean() == pytest.approx(0.95, abs=0.05)


def test_graded_items_of_unequal_length_recover_from_codes_that_start_at_one(tmp_path):
    model = irt.Model(response=irt.Graded(), time=None)
    # The sample sets the scale, so a random one would shift all errors together.
    persons = pd.DataFrame({"ability": stats.norm.ppf((np.arange(400) + 0.5) / 400)})
    data, truth = model.simulate(persons, 10, design=8, categories=[2, 3, 4, 4, 3] * 2, seed=1)
    irt.calibrate(irt.ResponseData.from_wide(data.wide_responses() + 1), model, seed=1).save(
        tmp_path / "fit.nc"
    )

    fit, thresholds = irt.load(tmp_path / "fit.nc"), [f"threshold_{k}" for k in (1, 2, 3)]
    assert_recovered(fit, truth, ["discrimination", *thresholds])
    np.testing.assert_array_equal(fit.items[thresholds].isna(), truth.items[thresholds].isna())
    assert fit.bank().categories.tolist() == [2, 3, 4, 4, 3] * 2
    assert fit.bank().lowest_code == 1
