import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import field, make_dataclass
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import irtempo as irt
from irtempo.model import Part
from irtempo.samplers.gibbs import sampler as gibbs
from irtempo.samplers.gibbs import scope
from irtempo.samplers.progress import Progress

pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")

MODEL = irt.Model(response=irt.NormalOgive(guessing=0.2))
SHORT = {"chains": 2, "draws": 20, "tune": 10, "thin": 1}


def calibrate(data, model=MODEL, anchors=None, executor=None, **settings):
    sampler = irt.Gibbs(**settings)
    return irt.calibrate(
        data, model, sampler=sampler, anchors=anchors, executor=executor, seed=1, progress=False
    )


def errors(table, truth, name):
    """How far the estimates are from the truth, in posterior SDs."""
    return (table[name] - truth[name]) / table[f"{name}_sd"]


@pytest.fixture(scope="module")
def small():
    return MODEL.simulate(persons=40, items=6, time_limit=60, seed=1).data


def test_a_default_fit_converges_on_the_truth_despite_absent_and_censored_cells():
    data, truth = MODEL.simulate(persons=400, items=15, design=12, time_limit=60, seed=1)

    fit = calibrate(data, chains=2, thin=2)

    assert data.times.censored.mean() > 0.1
    assert fit.convergence.ok
    for name in ("discrimination", "difficulty", "time_discrimination", "time_intensity"):
        assert errors(fit.items, truth.items, name).abs().max() < 4
    for name in ("ability", "speed"):
        assert errors(fit.persons, truth.persons, name).std() == pytest.approx(1, abs=0.15)
    assert (fit.idata.posterior["guessing"] == 0.2).all()


def test_known_curves_come_back_unchanged_while_times_and_cohort_are_calibrated():
    rng = np.random.default_rng(1)
    persons = MODEL.simulate(persons=400, items=5, seed=rng).truth.persons.eval("ability = 1 + 1.5 * ability")
    data, truth = MODEL.simulate(persons=persons, items=15, seed=rng)
    curves = truth.items[["discrimination", "difficulty", "guessing"]]
    bank = irt.ItemBank.from_frame(curves, response=irt.NormalOgive())

    fit = calibrate(data, irt.Model(), bank, draws=400, thin=1)

    assert fit.items[curves.columns].equals(curves)
    assert errors(fit.items, truth.items, "time_intensity").abs().max() < 4
    for name, true in {"population_ability_mean": 1, "population_ability_sd": 1.5}.items():
        estimate = fit.hyperparameters.loc[name]
        assert abs(estimate["estimate"] - true) < 4 * estimate["estimate_sd"] < 0.5


def test_anchors_with_one_discrimination_need_a_model_with_one():
    curves = pd.DataFrame({"discrimination": 1.0, "difficulty": np.linspace(-1, 1, 10)})
    rasch = irt.Model(response=irt.NormalOgive(parameters=1))
    data, truth = rasch.simulate(persons=200, items=curves, seed=1)
    bank = irt.ItemBank.from_frame(truth.items[curves.columns], response=irt.NormalOgive())

    with pytest.raises(irt.DataError, match=r"Every anchor has discrimination 1.*parameters=1"):
        calibrate(data, irt.Model(), bank, **SHORT)
    fit = calibrate(data, rasch, bank, draws=200, thin=1)
    assert errors(fit.items, truth.items, "time_intensity").abs().max() < 4


def test_draws_depend_on_the_seed_alone(small):
    alone = calibrate(small, cores=1, **SHORT).idata.posterior.dataset

    xr.testing.assert_equal(calibrate(small, cores=2, **SHORT).idata.posterior.dataset, alone)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        xr.testing.assert_equal(calibrate(small, executor=pool, **SHORT).idata.posterior.dataset, alone)
    assert (alone["speed"][0] != alone["speed"][1]).all()


@pytest.mark.parametrize(
    ("side", "present", "absent"), [("time", "ability", "speed"), ("response", "speed", "ability")]
)
def test_one_side_can_be_fitted_alone(small, side, present, absent):
    fit = calibrate(small, irt.Model(**{side: None}), **SHORT)

    assert np.isfinite(fit.persons[present]).all()
    assert not {absent, "ability_speed_correlation"} & set(fit.idata.posterior)


def test_many_person_draws_are_thinned_evenly_across_rounds(small, monkeypatch):
    def abilities():
        sampler = irt.Gibbs(chains=1, max_draws=1700, tune=10, thin=1)
        *_, last = sampler.rounds(MODEL.given(small), np.random.SeedSequence(1), Progress(False), None)
        return next(iter(last.persons()))["ability"]

    every = abilities()
    monkeypatch.setattr(gibbs, "MOST_PERSON_VALUES", 40 * 150)

    assert every.dtype == np.float32
    np.testing.assert_array_equal(abilities(), every[:, ::16])


@pytest.mark.parametrize(
    ("parts", "named"),
    [
        ({"response": irt.Logistic()}, "Logistic"),
        ({"time": irt.Lognormal(loadings=True)}, "loadings= of Lognormal"),
        ({"time": irt.Weibull()}, "Weibull"),
        ({"population": irt.Population(covariates="age")}, "covariates= of Population"),
    ],
)
def test_other_models_are_sent_to_nuts(small, parts, named):
    ages = small.person_table().assign(age=np.arange(40))

    with pytest.raises(ValueError, match=rf"{named}.*Use sampler=irt.NUTS\(\)"):
        calibrate(small.with_covariates(ages), irt.Model(**parts))


@pytest.mark.parametrize(
    ("parent", "model"),
    [
        (irt.Model, lambda own: own()),
        (irt.NormalOgive, lambda own: irt.Model(response=own())),
        (irt.Lognormal, lambda own: irt.Model(time=own())),
        (irt.Population, lambda own: irt.Model(population=own())),
        (irt.ItemDomain, lambda own: irt.Model(item_domain=own())),
        (irt.LKJ, lambda own: irt.Model(item_domain=irt.ItemDomain(prior=own()))),
        (irt.InverseWishart, lambda own: irt.Model(population=irt.Population(prior=own()))),
        (irt.Pooled, lambda own: irt.Model(response=irt.NormalOgive(guessing=own()))),
        (irt.Beta, lambda own: irt.Model(response=irt.NormalOgive(guessing=own(5, 20)))),
    ],
)
def test_a_subclass_of_any_part_is_refused(small, parent, model, monkeypatch):
    monkeypatch.setattr(Part, "registry", dict(Part.registry))

    with pytest.raises(ValueError, match=rf"Mine \(a subclass of {parent.__name__}\)"):
        calibrate(small, model(type("Mine", (parent,), {})))


def test_a_setting_that_gibbs_does_not_know_is_refused_unless_at_its_default(small, monkeypatch):
    monkeypatch.setattr(Part, "registry", dict(Part.registry))
    settings = [("extras", tuple, ()), ("rules", dict, field(default_factory=dict))]
    later = make_dataclass("Later", settings, bases=(irt.Model,), frozen=True, kw_only=True)
    monkeypatch.setitem(scope.IMPLEMENTED, later, scope.IMPLEMENTED[irt.Model])

    irt.Gibbs().check(later().given(small))
    for name, value in {"extras": (("a", irt.LKJ()), 1), "rules": {"a": 1}}.items():
        with pytest.raises(ValueError, match=f"the setting {name}= of Later"):
            irt.Gibbs().check(later(**{name: value}).given(small))


@pytest.mark.parametrize("thin", [0, 1.5])
def test_thin_must_be_a_count(thin):
    with pytest.raises(ValueError, match="thin must be a whole number"):
        irt.Gibbs(thin=thin)


def test_a_second_process_compiles_nothing_and_needs_no_pymc(small):
    calibrate(small, **SHORT)
    script = f"""
import sys
import irtempo as irt
from irtempo.samplers.gibbs.accelerated.sweep import run_accelerated_sweeps
run = run_accelerated_sweeps.__wrapped__
data = irt.Model().simulate(persons=20, items=5, seed=1).data
irt.calibrate(data, sampler=irt.Gibbs(**{SHORT}), progress=False)
print(len(run.stats.cache_misses), len(run.stats.cache_hits), bool({{"pymc", "pytensor"}} & set(sys.modules)))
"""

    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)

    assert result.stdout.split() == ["0", "1", "False"]
