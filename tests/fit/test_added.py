"""Where the variables that an edit adds end up in a fit's tables."""

import numpy as np
import pymc as pm
import pytest

import irtempo as irt

pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")

MODEL = irt.Model(response=irt.NormalOgive(guessing=0))
DATA = MODEL.simulate(60, 5, seed=1).data


def fitted(edited):
    return irt.calibrate(DATA, MODEL, pymc_model=edited, sampler=irt.Laplace(), seed=1, progress=False)


@pytest.mark.parametrize(
    ("name", "dim"), [("score", "person"), ("effort", "person"), ("difficulty_sd", "item"), ("note", "item")]
)
def test_a_name_that_is_a_column_is_refused(name, dim):
    with MODEL.to_pymc(DATA, marginal=True) as edited:
        pm.Normal(name, dims=dim)

    with pytest.raises(irt.DataError, match=f"already has a column named '{name}'"):
        fitted(edited)


@pytest.mark.parametrize("dim", ["item", "person"])
def test_a_variable_that_no_table_can_hold_is_refused_before_sampling(dim):
    with MODEL.to_pymc(DATA, marginal=True) as edited:
        pm.Normal("cube", dims=(dim, "parameter", "other_parameter"))

    with pytest.raises(irt.DataError, match="cannot hold 'cube'"):
        fitted(edited)


def test_a_variable_with_items_second_is_among_the_hyperparameters():
    with MODEL.to_pymc(DATA, marginal=True) as edited:
        edited.add_coord("school", ["north", "south"])
        pm.Normal("bias", np.array([[3], [7]]), 0.1, dims=("school", "item"))

    estimates = fitted(edited).hyperparameters.estimate

    assert estimates["bias[south, I2]"] == pytest.approx(7, abs=0.05)
