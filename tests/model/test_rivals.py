"""The rivals' formulas, simulators and PyMC models, against SciPy. Nothing here is compiled."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from IPython.core.formatters import DisplayFormatter
from numpy.testing import assert_allclose
from pytensor.compile.mode import Mode
from scipy import integrate, special, stats

import irtempo as irt
from irtempo.fit.rival_likelihood import integrated
from irtempo.model import Part
from irtempo.other_models.rivals.base import RivalCells

RIVALS = [irt.Verhelst(), irt.Roskam(), irt.Thissen(), irt.Rouder()]
every_rival = pytest.mark.parametrize("model", RIVALS, ids=repr)
with_answers = pytest.mark.parametrize("model", RIVALS[:3], ids=repr)


def reference(model, v):
    """The distribution of the time, and the chance of a right answer at a time, from values by cell."""
    if model == irt.Rouder():
        return stats.weibull_min(v["shape"], v["shift"], v["scale"]), None
    lead = v["ability"] - v["difficulty"]
    if model == irt.Verhelst():
        return stats.gamma(v["shape"], scale=np.exp(-v["speed"])), stats.expon(scale=np.exp(-lead)).cdf
    median = np.exp(v["time_intensity"] - v["speed"])
    if model == irt.Roskam():
        return stats.lognorm(1 / v["time_discrimination"], scale=median), lambda t: t / (t + np.exp(-lead))
    logit = v["discrimination"] * lead
    time = stats.lognorm(v["residual_sd"], scale=median * np.exp(-v["time_slope"] * logit))
    return time, lambda t: special.expit(logit)


def values_of(truth):
    return {**truth.population, **{k: v.to_numpy() for t in truth[:2] for k, v in t.items()}}


def by_cell(model, values, data):
    items = {name: values[name][data.item] for names in model.sides.values() for name in names}
    return values | items | {name: values[name][..., data.person] for name in model.person_names}


def log_likelihood(model, values, data):
    """By cell, for data whose only gaps are time-outs."""
    time, chance = reference(model, by_cell(model, values, data))
    late = data.times.censored
    answer = stats.bernoulli(chance(data.time)).logpmf(np.nan_to_num(data.response)) if chance else 0
    return np.where(late, time.logsf(data.time), time.logpdf(data.time) + answer)


def with_timeouts(model, persons, items, **settings):
    limit = np.quantile(model.simulate(persons, items, **settings).data.time, 0.8)
    return model.simulate(persons, items, time_limit=limit, **settings)


@every_rival
@settings(derandomize=True, deadline=None, max_examples=8)
@given(seed=st.integers(0, 10_000))
def test_the_likelihood_is_scipys(model, seed):
    data, truth = with_timeouts(model, 12, 6, design=4, seed=seed)
    values = values_of(truth)
    total = sum(terms.sum() for _, _, terms in model.log_likelihoods(values, data))
    assert_allclose(total, log_likelihood(model, values, data).sum(), rtol=1e-7)


@with_answers
def test_an_answer_without_a_time_is_averaged_over_times(model):
    data, truth = model.simulate(1, 1, seed=3)
    values, cell = values_of(truth), RivalCells(data.person, data.item)
    time, chance = reference(model, {name: np.ravel(v)[0] for name, v in values.items()})
    right = integrate.quad(lambda share: chance(time.ppf(share)), 0, 1)[0]
    found = [np.exp(model.log_answer(values, cell, np.array([answer])))[0] for answer in (0, 1)]
    assert_allclose(found, [1 - right, right], rtol=1e-6)


@every_rival
def test_simulated_cells_follow_the_model(model):
    data, truth = model.simulate(500, 20, design=12, seed=1)
    time, chance = reference(model, by_cell(model, values_of(truth), data))
    assert len(data.item) == 500 * 12
    assert stats.kstest(time.cdf(data.time), "uniform").pvalue > 0.01
    if chance:
        p = chance(data.time)
        for cells in (time.cdf(data.time) < 0.5, p < 0.5, p >= 0.5):
            assert abs((data.response - p)[cells].sum()) < 3 * np.sqrt((p * (1 - p))[cells].sum())


@every_rival
def test_the_pymc_model_has_that_likelihood_and_a_finite_prior(model):
    data = with_timeouts(model, 6, 4, seed=2).data
    pymc, rng = model.to_pymc(data), np.random.default_rng(1)
    plain = Mode(linker="py", optimizer=None)
    variables = [*pymc.free_RVs, *pymc.deterministics, *pymc.potentials]
    shapes = {rv: pymc.rvs_to_values[rv] for rv in pymc.free_RVs}
    sizes = {"person": 6, "item": 4}
    point = {}
    for rv, value in shapes.items():
        shape = [sizes[dim] - ("zerosum" in value.name) for dim in pymc.named_vars_to_dims.get(rv.name, ())]
        point[value.name] = rng.normal(0, 0.3, shape)
    outputs = [pymc.logp(), *pymc.replace_rvs_by_values(variables)]
    logp, *found = pymc.compile_fn(outputs, inputs=pymc.value_vars, mode=plain)(point)
    values = {variable.name: x for variable, x in zip(variables, found, strict=True)}

    total = sum(values.get(kind, 0) for kind in ("times", "timeouts", "timed_answers"))
    assert_allclose(total, log_likelihood(model, values, data).sum(), rtol=1e-7)
    assert np.isfinite(logp)


@every_rival
def test_persons_are_integrated_out_as_by_brute_force(model):
    data, truth = model.simulate(1, 10, seed=4)
    values, rng = values_of(truth), np.random.default_rng(1)
    persons = {name: x[:, None] for name, x in model.draw_persons(values, 100_000, rng).items()}
    weights = np.exp(log_likelihood(model, values | persons, data).sum(axis=1))
    picks = rng.choice(len(weights), 1000, p=weights / weights.sum())
    around = model.unbounded({name: x[picks] for name, x in persons.items()}, data)

    found = integrated(model, data, [values], around)

    error = weights.std() / weights.mean() / np.sqrt(len(weights))
    assert abs(found.item() - np.log(weights.mean())) < 4 * error


@every_rival
def test_a_model_prints_its_parameters_and_is_rebuilt_from_its_name(model):
    truth = model.simulate(3, 3, seed=1).truth
    assert all(name in str(model) for name in values_of(truth))
    assert Part.from_dict(model.to_dict()) == model


def test_simulation_takes_tables_and_population_values():
    items = pd.DataFrame({"difficulty": [3.0, 4.0]}, index=["easy", "hard"])
    data, truth = irt.Roskam().simulate(4000, items, ability_speed_correlation=-0.6, seed=1)
    assert list(data.items) == ["easy", "hard"]
    assert truth.items["difficulty"].tolist() == [3, 4]
    assert truth.persons.corr().iloc[0, 1] == pytest.approx(-0.6, abs=0.03)
    with pytest.raises(ValueError, match="no 'ability_speed_correlation'; it has 'time_slope'"):
        irt.Thissen().simulate(ability_speed_correlation=0.3)


def test_what_does_not_suit_is_refused_before_sampling():
    model = irt.Thissen()
    data, truth = model.simulate(10, 4, seed=1)
    bank = irt.ItemBank.from_frame(truth.items[["discrimination", "difficulty"]], response=irt.Logistic())
    refusals = {
        "needs times": (replace(data, time=data.time * np.nan), {}),
        "right-or-wrong items": (replace(data, response=data.response * 2), {}),
        "at least two items": (data.subset(items=["I1"]), {}),
        "at most 5,000 persons": (model.simulate(5001, 2, seed=1).data, {}),
        "takes no anchors": (data, {"anchors": bank}),
        "Gibbs cannot fit the Thissen model": (data, {"sampler": irt.Gibbs()}),
    }
    for message, (given_data, options) in refusals.items():
        with pytest.raises(ValueError, match=message):
            irt.calibrate(given_data, model, **options)


@pytest.mark.parametrize("model", [*RIVALS, irt.TradeOff()], ids=lambda model: model.title)
def test_a_notebook_shows_the_equations(model):
    shown, _ = DisplayFormatter().format(model)
    assert shown["text/plain"].startswith("Responses\n")
    assert "~" in shown["text/plain"]
