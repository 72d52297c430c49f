"""NUTS from end to end."""

import _thread
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import irtempo as irt
from irtempo.graph.start import starting_values
from irtempo.persons import Grid
from irtempo.samplers.chains import Watch, appended
from irtempo.samplers.nuts.chain import run_chain
from irtempo.samplers.nuts.density import Density, Function
from irtempo.samplers.nuts.flat import Evaluator, FlatModel
from irtempo.samplers.nuts.geometry import approximate
from irtempo.samplers.nuts.grid import at_draw
from irtempo.samplers.nuts.reparameterise.whitening import Whitening
from irtempo.samplers.nuts.target import Target
from irtempo.suitability import suitable_problem

pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")

TWO = irt.Model(response=irt.NormalOgive(guessing=0))
SHORT = irt.NUTS(chains=2, draws=300)


def fit(data, model=TWO, sampler=SHORT, seed=1, **settings):
    return irt.calibrate(data, model, sampler=sampler, seed=seed, progress=False, **settings)


def covered(table, truth, names):
    return np.concatenate([truth[n].between(table[f"{n}_low"], table[f"{n}_high"]) for n in names])


@pytest.fixture(scope="module")
def small():
    return TWO.simulate(150, 12, seed=3).data


@pytest.fixture(scope="module")
def geometry():
    """The default model on a test with two items that are mostly guessed."""
    truth = irt.Model().simulate(items=24, seed=2).truth.items
    truth["discrimination"] *= np.exp(np.linspace(-0.6, 0.6, 24))
    truth.iloc[:2, :3] = [[0.4, 3.0, 0.3], [0.3, 3.5, 0.35]]
    data = irt.Model().simulate(900, truth, seed=2).data
    return approximate(Target(irt.Model().given(data)))


def test_the_sampled_density_is_the_stated_posterior_after_every_change_of_variable(geometry):
    problem, function = geometry.target.problem, geometry.function()
    assert geometry.ridges.item.size

    def stated(z):
        """The parameters on the scales of the priors, and their log posterior by SciPy."""
        v = function.values(z)
        items = np.column_stack(
            [
                np.log(v["discrimination"]),
                v["difficulty"],
                np.log(v["time_discrimination"]),
                v["time_intensity"],
            ]
        )
        logit, level = special.logit(v["guessing"]), v["mean_logit_guessing"]
        covariance = v["item_correlation"] * np.outer(v["item_sd"], v["item_sd"])
        logp = (
            stats.multivariate_normal(v["item_mean"], covariance).logpdf(items).sum()
            + stats.norm([0, 0, 0, np.log(problem.data.time).mean()], [0.6, 1.5, 1.5, 1.5])
            .logpdf(v["item_mean"])
            .sum()
            + stats.halfnorm.logpdf([*v["item_sd"], v["population_speed_sd"]], scale=[0.4, 1, 1, 1, 1]).sum()
            + np.linalg.slogdet(v["item_correlation"])[1]
            + stats.norm(level, 0.5).logpdf(logit).sum()
            + stats.norm(-1.7, 1.5).logpdf(level)
            + at_draw(problem, v, geometry.grid).log_evidence.sum()
        )
        second = [v["item_mean"], v["item_sd"], v["item_correlation"][np.triu_indices(4, 1)]]
        rest = [level, v["population_speed_sd"], v["ability_speed_correlation"]]
        return np.concatenate([items.ravel(), logit, *second, rest]), logp

    gaps, rng = [], np.random.default_rng(1)
    for _ in range(3):
        z = rng.standard_normal(len(geometry.origin))
        jacobian = [(stated(z + step)[0] - stated(z - step)[0]) / 2e-5 for step in 1e-5 * np.eye(len(z))]
        gaps.append(function(z)[0] - stated(z)[1] - np.linalg.slogdet(jacobian)[1])
    assert np.ptp(gaps) < 1e-4


def test_the_gradient_matches_finite_differences(geometry):
    function = replace(geometry, ridges=geometry.ridges.without_jumps()).function()
    z = np.random.default_rng(2).standard_normal(len(geometry.origin))
    numerical = [(function(z + step)[0] - function(z - step)[0]) / 2e-5 for step in 1e-5 * np.eye(len(z))]
    np.testing.assert_allclose(function(z)[1], numerical, atol=1e-3, rtol=1e-4)


def test_single_precision_changes_the_density_and_its_gradient_far_less_than_a_chain_can_notice(geometry):
    exact, rough = (Function(geometry.density, rough=rough) for rough in (False, True))
    for z in np.random.default_rng(3).standard_normal((5, len(geometry.origin))):
        assert 0 < abs(rough(z)[0] - exact(z)[0]) < 1e-3
        np.testing.assert_allclose(rough(z)[1], exact(z)[1], atol=1e-3)


def test_rounding_stays_small_for_many_persons_with_very_precise_times():
    model = irt.Model(response=None)
    data, truth = model.simulate(20_000, 20, seed=1)
    expected = (
        truth.items["time_intensity"].to_numpy()[data.item] - truth.persons["speed"].to_numpy()[data.person]
    )
    data = replace(data, time=np.exp(expected + (np.log(data.time) - expected) / 20))
    target = Target(suitable_problem(data, model, irt.NUTS(), None, None, drift=False))
    exact, rough = (Evaluator(target.plain_recording(), rough=rough).logp for rough in (False, True))
    points = target.start + np.random.default_rng(1).normal(size=(8, len(target.start))) / 1000
    assert np.std([rough(x)[0] - exact(x)[0] for x in points]) < 0.005
    assert abs(rough(target.start)[1] - exact(target.start)[1]).max() < 0.1 * 20_000**0.5


def test_defaults_converge_and_recover_the_truth_with_guessing():
    data, truth = irt.Model().simulate(600, 30, design=24, seed=5)
    result = fit(data, irt.Model(), irt.NUTS())

    assert result.convergence.ok
    items = covered(result.items, truth.items, truth.items.columns)
    persons = covered(result.persons, truth.persons, ["ability", "speed"])
    assert items.mean() > 0.95 - 3 * np.sqrt(0.05 * 0.95 / len(items))
    assert persons.mean() == pytest.approx(0.95, abs=3 * np.sqrt(0.05 * 0.95 / len(persons)))
    rho = result.correlations.loc["ability, speed"]
    assert abs(rho.correlation - 0.3) < 3 * rho.correlation_sd
    chains = result.idata["posterior"].dataset.mean("draw")
    for chain in range(4):
        assert np.corrcoef(chains["ability"][chain], data.wide_responses().mean(axis=1))[0, 1] > 0.8
        assert np.corrcoef(chains["speed"][chain], np.log(data.wide_times()).mean(axis=1))[0, 1] < -0.8
    assert len(set(chains["population_speed_sd"].to_numpy())) == 4


def test_data_without_guessing_get_almost_none():
    result = fit(TWO.simulate(1000, 30, seed=6).data, irt.Model())
    assert result.items.guessing.mean() < 0.02


def test_a_small_class_with_constant_items_converges_by_default():
    data = irt.Model().simulate(24, 20, seed=7).data
    responses = data.wide_responses().assign(I01=1, I02=0)
    result = fit(irt.ResponseData.from_wide(responses, data.wide_times()), irt.Model(), irt.NUTS())

    assert result.convergence.ok
    assert np.isfinite(result.items.drop(columns="note")).all(axis=None)
    assert list(result.items.index[result.items.note.str.contains("prior")]) == ["I01", "I02"]


def test_the_example_class_converges_by_default_to_plausible_discriminations():
    result = fit(irt.read(Path(__file__).parents[3] / "data" / "class.csv"), irt.Model(), irt.NUTS())

    assert result.convergence.ok
    assert result.items.discrimination.max() < 3  # the true ones are about .8


def test_a_class_with_a_backward_key_and_a_rusher_converges_by_default():
    data = irt.Model().simulate(30, 20, seed=8).data
    responses, times = data.wide_responses(), data.wide_times()
    responses["I04"] = 1 - responses["I04"]
    responses.iloc[0], times.iloc[0] = np.arange(20) % 4 // 3, times.iloc[0] / 15
    assert fit(irt.ResponseData.from_wide(responses, times), irt.Model(), irt.NUTS()).convergence.ok


def test_the_spread_of_discrimination_does_not_collapse_in_a_sparse_bank():
    data, truth = irt.Model().simulate(1000, 400, design=60, seed=1)
    mode = approximate(Target(irt.Model().given(data))).mode()
    assert mode["item_sd"][0] == pytest.approx(np.log(truth.items.discrimination).std(), rel=0.3)


def test_the_posterior_matches_plain_nuts_on_the_full_model():
    # Where items may all discriminate alike, the full form has a funnel and is no reference.
    items = pd.DataFrame({"discrimination": np.geomspace(0.3, 1.5, 12), "difficulty": np.cos(np.arange(12))})
    data = TWO.simulate(200, items, seed=3).data
    ours = fit(data, sampler=irt.NUTS(draws=500)).idata["posterior"].dataset
    names = ["discrimination", "difficulty", "time_discrimination", "time_intensity", "item_mean", "ability"]
    names += ["speed", "ability_speed_correlation", "population_speed_sd"]
    full = TWO.to_pymc(data)
    flat = FlatModel(full, starting_values(TWO.given(data)), [full[name] for name in names])
    density = Density(
        flat.plain_recording(), Whitening.identity(flat.start)
    )  # none of our changes of variable
    start, lengths = np.zeros_like(flat.start), {"tune": 400, "draws": 1000}
    chains = [run_chain(density, start, seed, lengths, False, Watch()).values for seed in (1, 2)]
    theirs = az.from_dict({"posterior": appended(None, chains)})["posterior"].dataset
    tables = [az.summary(posterior[names], round_to="none").reset_index() for posterior in (ours, theirs)]
    assert tables[1]["ess_bulk"].min() > 100
    for column in ("mean", "sd"):
        z = (tables[0][column] - tables[1][column]) / np.hypot(*(table[f"mcse_{column}"] for table in tables))
        assert z.abs().max() < stats.norm.isf(0.001 / len(z))


def test_the_time_unit_moves_only_the_intensities(small):
    stretched = irt.ResponseData.from_wide(small.wide_responses(), small.wide_times() * 1000)
    declared = irt.ResponseData.from_wide(small.wide_responses(), small.wide_times() * 1000, time_unit="ms")
    seconds, longer = fit(small), fit(stretched, seed=2)
    longer.idata["posterior"]["time_intensity"] -= np.log(1000)
    longer.idata["posterior"]["item_mean"][..., 3] -= np.log(1000)

    assert irt.compare_samplers(seconds, fit(declared, seed=3)).ok
    assert irt.compare_samplers(seconds, replace(longer, problem=seconds.problem)).ok


def test_one_seed_gives_one_fit_on_any_number_of_cores(small):
    one, four, other = (
        fit(small, sampler=irt.NUTS(draws=50, cores=cores), seed=seed)
        for cores, seed in [(1, 9), (4, 9), (4, 8)]
    )
    assert one.idata.equals(four.idata)
    pd.testing.assert_frame_equal(one.persons, four.persons)
    assert not one.idata.equals(other.idata)


def test_sampling_goes_on_until_the_verdict_is_good_or_the_cap_is_met(small, monkeypatch):
    monkeypatch.setattr("irtempo.fit.convergence.LEAST_ESS", 900)
    enough = fit(small, sampler=irt.NUTS(chains=1))
    with pytest.warns(irt.IrtempoWarning, match="NOT converged after 1 chain of 1,100 draws"):
        capped = fit(small, sampler=irt.NUTS(chains=1, max_draws=1100))

    assert enough.convergence.ok
    assert enough.convergence.draws > 1100
    assert not capped.convergence.ok


def test_the_grid_is_refined_for_a_very_precise_test():
    items = pd.DataFrame({"discrimination": 3.0, "difficulty": np.linspace(-1.5, 1.5, 60)})
    problem = TWO.given(TWO.simulate(300, items, seed=1).data)
    geometry = approximate(Target(problem))
    mode = geometry.mode()

    def total(grid):
        return at_draw(problem, mode, grid).log_evidence.sum()

    assert abs(total(Grid.standard()) - total(Grid.standard(8, 1024))) > 0.1
    assert total(geometry.grid) == pytest.approx(total(Grid.standard(8, 1024)), abs=0.03)


@pytest.mark.parametrize("side", ["responses", "times"])
def test_one_side_alone_agrees_with_gibbs(small, side):
    tables = (small.wide_responses(), None) if side == "responses" else (None, small.wide_times())
    data = irt.ResponseData.from_wide(*tables)
    ours = fit(data, sampler=irt.NUTS())

    assert ours.convergence.ok
    assert ("speed" in ours.persons) == (side == "times")
    assert irt.compare_samplers(ours, fit(data, sampler=irt.Gibbs(), seed=2)).ok


def test_ctrl_c_gives_no_fit_and_stops_the_chains_quietly(small, monkeypatch, capfd):
    def interrupt_once(self, steps=1):
        if not pressed and steps:
            pressed.append(True)
            _thread.interrupt_main()

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background starts without it
    pressed, before = [], set(threading.enumerate())
    monkeypatch.setattr("irtempo.samplers.progress.Progress.advance", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        fit(small, sampler=irt.NUTS(draws=100_000))
    chains = [t for t in set(threading.enumerate()) - before if t.name.startswith("ThreadPool")]
    for thread in chains:  # a pool does not wait for a thread that it was starting when interrupted
        thread.join(5)
    assert not any(thread.is_alive() for thread in chains)
    assert "panicked" not in capfd.readouterr().err


def test_a_later_process_compiles_nothing_for_another_model_and_other_data(small):
    fit(small, sampler=irt.NUTS(chains=1, draws=10))
    script = """
import irtempo as irt
from numba.core import event
model = irt.Model(response=irt.Logistic(), time=irt.Lognormal(loadings=True))
data = model.simulate(77, 9, design=7, seed=1).data
with event.install_recorder("numba:compile") as recorder:
    irt.calibrate(data, model, sampler=irt.NUTS(chains=1, draws=10), seed=1, progress=False)
print([e.data["dispatcher"].py_func.__name__ for _, e in recorder.buffer])
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout.strip() == "[]"


def test_real_correlations_agree_with_lnirt(real_data):
    """The references are posterior means and SDs from LNIRT 0.5.1, with speed loadings fixed at 1."""
    people = pd.read_csv(real_data / "credential_people.csv.gz")
    credential = irt.read(real_data / "credential.csv.gz").subset(
        persons=list(people.id[people.pretest == 6])
    )
    chess = irt.read(real_data / "chess_wide.csv.gz", missing_response=9, missing_time=10000)
    for data, mean, sd in [(credential, 0.410, 0.033), (chess, 0.535, 0.051)]:
        assert fit(data).correlations.correlation["ability, speed"] == pytest.approx(mean, abs=sd)
    assert (
        fit(irt.read(real_data / "mars_calibration.csv.gz")).correlations.correlation_high["ability, speed"]
        < 0
    )


@pytest.mark.parametrize("settings", [{"chains": 0}, {"draws": 2.5}, {"target_accept": 1.0}])
def test_impossible_settings_are_refused_by_name(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        irt.NUTS(**settings)


def test_a_cohort_is_placed_by_a_few_alike_items_that_are_all_known():
    items = pd.DataFrame(
        {
            "discrimination": [0.76, 0.79, 0.77, 0.68, 0.76, 0.73],
            "difficulty": [0.64, 0.49, 0.12, -0.14, -0.31, -0.33],
            "guessing": [0.06, 0.06, 0.07, 0.1, 0.07, 0.07],
        }
    )
    data, truth = irt.Model().simulate(60, items, seed=1)
    bank = irt.ItemBank.from_frame(truth.items, response=irt.NormalOgive(), population_speed_sd=0.25)
    speed = fit(data, irt.Model(), anchors=bank).hyperparameters.loc["population_speed_mean"]
    assert speed.estimate == pytest.approx(truth.persons.speed.mean(), abs=2 * speed.estimate_sd)
