"""The prior for the records of an adaptive test."""

import numpy as np
import pytest
from pytensor.compile.mode import Mode
from scipy import special, stats

import irtempo as irt
from irtempo.samplers.gibbs.accelerated import densities, layout

pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")

RESPONSE = irt.NormalOgive(guessing=0.2)


def model(pool=None, response=RESPONSE, **domain):
    return irt.Model(response=response, time=None, item_domain=irt.ItemDomain(pool_difficulty=pool, **domain))


@pytest.fixture(scope="module")
def bank():
    return irt.ItemBank.from_frame(model().simulate(2, 100, seed=1).truth.items, response=RESPONSE)


def records(bank, rule=None, persons=2500):
    return irt.cat.simulate(bank, rule or irt.cat.ASB(), persons, length=20, seed=1).data


def test_only_ample_adaptive_records_of_unknown_items_go_without_pooling(bank):
    def unpooled(data, chosen=None, anchors=None):
        return (chosen or model()).given(data, anchors).unpooled

    data = records(bank)

    assert (unpooled(data) == (np.bincount(data.item) >= 200)).all()
    assert "in place of the pooled difficulty" in str(model().given(data).model)
    assert not unpooled(data, model(pool=True)).any()
    assert not unpooled(data, anchors=bank.subset(bank.labels[:80])).any()
    assert not unpooled(data, anchors=bank.only("discrimination", "guessing")).any()
    assert not unpooled(records(bank, persons=500)).any()
    assert not unpooled(records(bank, irt.cat.Random())).any()


def test_adaptive_records_keep_their_discriminations(bank, tmp_path):
    data, sampler = records(bank), irt.Gibbs(chains=2, draws=250, thin=1)

    default, pooled = (
        irt.calibrate(data, model(pool), sampler=sampler, seed=1, progress=False) for pool in (None, True)
    )
    default.save(tmp_path / "fit.nc")

    truth = bank.items["discrimination"].mean()
    assert pooled.items["discrimination"].mean() < 0.8 * truth
    assert default.items["discrimination"].mean() == pytest.approx(truth, rel=0.15)
    assert default.items["difficulty"].std() == pytest.approx(bank.items["difficulty"].std(), rel=0.2)
    assert irt.load(tmp_path / "fit.nc").model == model(pool=False)


@pytest.mark.parametrize("coordinates", ["log", "paper"])
def test_both_samplers_exchange_the_pooled_density_for_the_vague_one(coordinates):
    chosen = model(pool=False, response=irt.NormalOgive(), coordinates=coordinates)
    problem, rng = chosen.given(chosen.simulate(200, 8, seed=1).data), np.random.default_rng(1)
    declared, priors = chosen.to_pymc(problem.data), layout.arrange_priors(problem)
    state = layout.starting_state(problem, layout.arrange_data(problem), priors, rng, latent=False)
    mean, sd = np.linspace(-12, 12, 1201)[:, None, None], np.linspace(0.01, 12, 1200)[:, None]

    def exchanges():
        a, b, c = rng.uniform(0.5, 1.5, 8), rng.normal(0, 0.8, 8), rng.uniform(0.05, 0.3, 8)
        items = {"discrimination": a, "difficulty": b, "guessing": c}
        pooled, slope = (b, a) if coordinates == "log" else (a * b, 1)
        knowing = (problem.classical.proportion - c) / (1 - c)
        vague = (
            stats.norm.logpdf(a * b, 0, 3)
            - (b / 4) ** 4
            + np.log(slope * (knowing + np.hypot(knowing, 0.03)))
        )
        expected = vague.sum() - special.logsumexp(stats.norm.logpdf(pooled, mean, sd).sum(axis=-1))
        given = {declared[name]: values for name, values in items.items()}
        nuts = declared["unpooled_difficulty"].eval(given, mode=Mode(linker="py", optimizer=None))
        state.items[:] = layout.to_columns(items, priors)
        usual = priors._replace(unpooled=np.zeros(8, bool))
        own = [densities.log_own_prior(state, p, i) for p in (priors, usual) for i in range(8)]
        return np.array([expected, nuts, sum(own[:8]) - sum(own[8:]) - densities.log_pooling(state, priors)])

    expected, nuts, gibbs = exchanges() - exchanges()

    assert nuts == pytest.approx(expected, abs=1e-3)
    assert gibbs == pytest.approx(expected, abs=1e-3)


def test_a_model_without_an_intercept_refuses_the_setting():
    with pytest.raises(ValueError, match="does not apply to Graded"):
        model(pool=False, response=irt.Graded())
