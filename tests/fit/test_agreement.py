import numpy as np
import pytest

import irtempo as irt

pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")

MODEL = irt.Model(response=irt.NormalOgive(guessing=0.2))
DATA = MODEL.simulate(persons=100, items=8, seed=1).data


def calibrate(model=MODEL, data=DATA, seed=2, **settings):
    sampler = irt.Gibbs(**{"chains": 2, "draws": 1000, "thin": 3} | settings)
    return irt.calibrate(data, model, sampler=sampler, seed=seed, progress=False)


@pytest.fixture(scope="module")
def fit():
    return calibrate(seed=1)


def test_different_steps_for_one_posterior_agree(fit):
    agreement = irt.compare_samplers(fit, calibrate(accelerate=False, thin=15, tune=100))

    assert agreement.ok
    assert "agree on the means and SDs" in str(agreement)
    assert len(agreement.table) == 4 * 8 + 2 * 100 + 4 + 4 + 6 + 2
    np.testing.assert_allclose(agreement.table[["mean_z", "sd_z"]].std(), 1, atol=0.25)


def test_slightly_wrong_guessing_shows_in_the_estimated_parameters(fit):
    agreement = irt.compare_samplers(fit, calibrate(irt.Model(response=irt.NormalOgive(guessing=0.17))))

    assert not agreement.ok
    assert (agreement.faults.loc["difficulty", "mean_z"] > 0).all()
    assert "DISAGREE" in str(agreement)


def test_a_slightly_wrong_prior_shows(fit):
    model = irt.Model(response=MODEL.response, item_domain=irt.ItemDomain(prior=irt.LKJ(eta=3.5)))

    faults = irt.compare_samplers(fit, calibrate(model)).faults

    assert (faults.loc["item_correlation", "sd_z"] > 0).all()


def test_chains_too_short_to_judge_do_not_agree(fit):
    agreement = irt.compare_samplers(fit, calibrate(draws=20))

    assert not agreement.ok
    assert "Cannot tell: the second fit" in str(agreement)


def test_fits_of_different_data_are_refused(fit):
    other = calibrate(data=MODEL.simulate(persons=100, items=8, seed=2).data, draws=20)

    with pytest.raises(irt.DataError, match="different data"):
        irt.compare_samplers(fit, other)


def test_a_fit_cannot_vouch_for_itself(fit):
    with pytest.raises(ValueError, match="same draws"):
        irt.compare_samplers(fit, fit)
