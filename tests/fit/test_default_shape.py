"""The default fit estimates the shape of ability where it is far from normal, and only there."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import irtempo as irt
from irtempo._compiled.tape.graphs import evaluate

SHORT = irt.NUTS(chains=1, draws=250, cores=1)
pytestmark = pytest.mark.filterwarnings("ignore:NOT ")


def simulated(distribution, persons, items, guessing):
    rng = np.random.default_rng(3)
    ability = distribution.ppf(rng.random(persons))
    people = pd.DataFrame({"ability": (ability - distribution.mean()) / distribution.std()})
    return irt.Model(response=irt.NormalOgive(guessing=guessing), time=None).simulate(people, items, seed=rng)


def test_a_floor_of_ability_is_not_taken_for_guessing(tmp_path):
    data, truth = simulated(stats.expon(), 300, 15, 0.2)  # not in the flexible family

    with pytest.warns(irt.IrtempoWarning, match="far from normal.*shape='normal'"):
        fit = irt.calibrate(data, sampler=SHORT, seed=1, progress=False)
    fit.save(tmp_path / "fit.nc")

    for name in ("difficulty", "guessing"):
        assert truth.items[name].between(fit.items[f"{name}_low"], fit.items[f"{name}_high"]).mean() > 0.85
    assert irt.load(tmp_path / "fit.nc").model.population.shape == "flexible"
    assert fit.bank().cohort.shape.features[0] > 0.3
    assert "not taken to be normal" in repr(fit)


@pytest.mark.parametrize(
    ("distribution", "guessing", "asked", "fitted"),
    [
        (stats.lognorm(1), 0, "auto", "flexible"),
        (stats.lognorm(1), 0, "normal", "normal"),
        (stats.norm(), 0, "auto", "auto"),
        (stats.norm(), 0.2, "auto", "auto"),  # guessing that the model leaves out looks like some skew
    ],
)
@pytest.mark.filterwarnings("ignore:Ability is far")
def test_only_a_gross_departure_changes_the_model(distribution, guessing, asked, fitted):
    data, _ = simulated(distribution, 1000, 15, guessing)
    model = irt.Model(response=irt.NormalOgive(guessing=0), population=irt.Population(shape=asked))

    fit = irt.calibrate(data, model, sampler=irt.Laplace(), seed=1, progress=False)

    assert fit.model.population.shape == fitted
    assert ("ability_shape" in fit.draws["posterior"]) == (fitted == "flexible")


@pytest.mark.parametrize(("persons", "items", "design"), [(400, 2, "complete"), (600, 60, 5)])
def test_a_normal_ability_stays_normal_where_each_person_has_few_answers(persons, items, design):
    data, _ = irt.Model().simulate(persons, items, design=design, seed=1)

    fit = irt.calibrate(data, sampler=irt.NUTS(chains=1, draws=50, cores=1), seed=1, progress=False)

    assert fit.model.population.shape == "auto"
    assert not irt.checks.ability_distribution(fit).table["flagged"].any()


@pytest.mark.parametrize(
    ("guessing", "priors", "level", "spread"),
    [
        (0.1, {}, stats.skewnorm(-4, -1.1, 1.5), stats.invgamma(4, scale=3)),
        (0.5, {"item_sd": irt.Prior("Exponential", 1)}, stats.norm(-1.7, 1.5), stats.expon()),
    ],
)
def test_the_priors_of_a_flexible_shape_spare_two_options_and_the_users_own(guessing, priors, level, spread):
    import pymc as pm

    data, _ = simulated(stats.norm(), 200, 20, guessing)
    model = irt.Model(population=irt.Population(shape="flexible"), priors=priors).to_pymc(data, marginal=True)

    logs = evaluate([pm.logp(model["mean_logit_guessing"], -0.5), pm.logp(model["item_sd"], [0.3, 0.3])[1]])

    np.testing.assert_allclose(logs, [level.logpdf(-0.5), spread.logpdf(0.3)], rtol=1e-6)


@pytest.mark.filterwarnings("error:The answers to some items agree")
def test_strong_testlets_are_taken_neither_for_another_shape_nor_for_a_fault():
    rng = np.random.default_rng(1)
    effects = rng.normal(size=(1500, 1)) + 1.5 * rng.normal(size=(1500, 3)).repeat(5, axis=1)
    right = effects - np.tile(np.linspace(-1, 1, 5), 3) + 0.7 * rng.normal(size=(1500, 15)) > 0
    data = irt.ResponseData.from_wide(pd.DataFrame(1 * right).add_prefix("Q"))
    passages = irt.Testlets({k: list(data.items[k : k + 5]) for k in (0, 5, 10)})
    model = irt.Model(response=irt.NormalOgive(guessing=0), time=None, terms=[passages])

    fit = irt.calibrate(data, model, sampler=irt.Laplace(), seed=1, progress=False)

    assert fit.model.population.shape == "auto"
    assert "irt.Testlets models it" in " ".join(repr(data.audit()).split())
