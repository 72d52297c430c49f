"""Testlet effects, against Gauss-Hermite sums and multivariate normal densities that use only SciPy."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import irtempo as irt
from irtempo._compiled.patterns import Products
from irtempo._compiled.tape.graphs import evaluate
from irtempo.model import Cohort
from irtempo.model.item_table import items_from_columns
from irtempo.persons import Grid, posterior
from irtempo.samplers.nuts.flat import Evaluator
from irtempo.samplers.nuts.target import Target

TESTLETS = {"A": ["I1", "I4", "I5"], "B": ["I2", "I3"], "C": ["I7", "I8", "I9"]}
NUMBER = np.array([0, 1, 1, 0, 0, 3, 2, 2, 2])
ABILITY = np.linspace(-7, 7, 141)
EFFECTS, WEIGHTS = np.polynomial.hermite_e.hermegauss(81)
CASES = {
    "complete": {},
    "sparse": {"design": 5},
    "mixed formats": {"response": irt.MixedFormat(polytomous=irt.Graded(link="probit"))},
}


def simulated(response=irt.NormalOgive(), persons=30, **options):
    model = irt.Model(response=response, terms=[irt.Testlets(TESTLETS, bifactor=True)])
    data, truth = model.simulate(persons, 9, ability_speed_correlation=0.6, seed=1, **options)
    return model.given(data), items_from_columns(truth.items, model.item_names), truth


def reached(items, item, ability):
    """The probability of each category or a higher one."""
    steps = items["threshold"][item] if "threshold" in items else items["difficulty"][item, None]
    curves = [special.ndtr(items["discrimination"][item] * (ability - b)) for b in steps[~np.isnan(steps)]]
    floor = items["guessing"][item]
    return [1, *(floor + (1 - floor) * curve for curve in curves), 0]


def chance(items, item, answer, ability):
    above = reached(items, item, ability)
    return above[int(answer)] - above[int(answer) + 1]


def of_answers(data, items, cells):
    """By testlet, the likelihood at abilities x effects, times the effects' weights."""
    parts = np.tile(WEIGHTS / WEIGHTS.sum(), (4, len(ABILITY), 1))
    for item, answer in zip(data.item[cells], data.response[cells], strict=True):
        parts[NUMBER[item]] *= chance(
            items, item, answer, ABILITY[:, None] + items["testlet_loading"][item] * EFFECTS
        )
    return parts


def brute_force(data, items):
    """By person and ability, the joint density with all the cells; and the likelihood of the answers."""
    joint, answers = [], []
    for person in range(len(data.persons)):
        item, logs = data.item[cells := data.person == person], np.log(data.time[cells])
        loading = items["testlet_time_loading"][item]
        covariance = np.outer(loading, loading) * np.equal.outer(NUMBER[item], NUMBER[item])
        covariance += 0.2**2 + np.diag(items["time_discrimination"][item] ** -2.0)
        residuals = logs - items["time_intensity"][item] + 0.15 * ABILITY[:, None]
        times = stats.multivariate_normal(cov=covariance).pdf(residuals) / np.exp(logs.sum())
        answers.append(of_answers(data, items, cells).sum(axis=2).prod(axis=0))
        joint.append(0.1 * stats.norm.pdf(ABILITY) * times * answers[-1])
    return np.array(joint), np.array(answers)


def log_likelihood_in(graph, values):
    known = {graph[name]: np.asarray(value) for name, value in values.items() if name in graph.named_vars}
    observed = [pm.logp(rv, graph.rvs_to_values[rv], warn_rvs=False) for rv in graph.observed_RVs]
    return sum(map(np.sum, evaluate([*graph.potentials, *observed], known)))


@pytest.mark.parametrize("options", CASES.values(), ids=CASES)
def test_the_engine_and_both_pymc_forms_agree_with_brute_force(options):
    problem, items, truth = simulated(**options)
    data, joint = problem.data, brute_force(problem.data, items)[0]
    evidence = joint.sum(axis=1)

    for grid in None, Grid.standard(7, 96):
        known = posterior(problem.model, items, truth.cohort, problem.cells, grid=grid)
        np.testing.assert_allclose(known.log_evidence, np.log(evidence), atol=1e-5)
        np.testing.assert_allclose(known.ability[0], joint @ ABILITY / evidence, atol=1e-5)

    values = {**items, **truth.population, **truth.persons[["ability", "speed"]]}
    marginal = log_likelihood_in(problem.model.to_pymc(data, marginal=True), values)
    assert marginal == pytest.approx(np.log(evidence).sum(), abs=1e-4)

    effects = np.random.default_rng(1).normal(size=(2, len(evidence), 4))
    values |= {"testlet_effect": effects[0, :, :3], "testlet_time_effect": effects[1, :, :3]}
    ability, speed = truth.persons[["ability", "speed"]].to_numpy()[data.person].T
    own, effect = (
        {name: x[data.item] for name, x in items.items()},
        effects[:, data.person, NUMBER[data.item]],
    )
    cells = zip(data.item, data.response, ability + own["testlet_loading"] * effect[0], strict=True)
    median = np.exp(own["time_intensity"] - speed - own["testlet_time_loading"] * effect[1])
    expected = stats.lognorm(1 / own["time_discrimination"], scale=median).logpdf(data.time).sum()
    expected += np.log([chance(items, *cell) for cell in cells]).sum()
    assert log_likelihood_in(problem.model.to_pymc(data), values) == pytest.approx(expected)


def test_an_answer_is_predicted_from_the_others_in_its_testlet_too():
    problem, items, truth = simulated(persons=6, design=7, **CASES["mixed formats"])
    data, expected = problem.data, []
    for cell, (person, item) in enumerate(zip(data.person, data.item, strict=True)):
        parts = of_answers(data, items, (data.person == person) & (np.arange(len(data.item)) != cell))
        others = np.delete(parts.sum(axis=2), NUMBER[item], axis=0).prod(axis=0) * stats.norm.pdf(ABILITY)
        score = sum(reached(items, item, ABILITY[:, None] + items["testlet_loading"][item] * EFFECTS)[1:])
        expected.append(np.average(score, weights=others[:, None] * parts[NUMBER[item]]))

    found = posterior(problem.model, items, truth.cohort, problem.cells).answers_left_out()[0]

    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_map_estimate_is_the_mode_and_warms_is_refused():
    problem, items, truth = simulated()
    known = posterior(problem.model, items, truth.cohort, problem.cells).without_times
    density = brute_force(problem.data, items)[1] * stats.norm.pdf(ABILITY)

    mode = known.mode("map")

    np.testing.assert_allclose(mode.ability, ABILITY[density.argmax(axis=1)], atol=0.051)
    assert mode.sd.mean() == pytest.approx(known.ability[1].mean(), rel=0.1)
    with pytest.raises(irt.DataError, match="independent items"):
        known.mode("wle")


def test_the_kernel_has_the_value_and_the_gradient_of_the_stock_form():
    target = Target(simulated(design=7)[0])
    point, direction = target.start + 0.1 * np.random.default_rng(1).normal(size=(2, len(target.start)))
    logp, gradient = Evaluator(target.plain_recording()).logp(point)

    def stock(x):
        return evaluate([target.model.logp()], target.by_variable(target.variables.split(x)))[0]

    assert logp == pytest.approx(stock(point), abs=1e-6)
    slope = (stock(point + 1e-6 * direction) - stock(point - 1e-6 * direction)) / 2e-6
    assert gradient @ direction == pytest.approx(slope, rel=1e-6)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=9), min_size=1, max_size=12))
def test_shared_products_are_the_products(factors):
    values = [2, 3, 5, 7]
    product = np.repeat(np.arange(len(factors)), [*map(len, factors)])
    merges, ends = Products.of(product, np.concatenate(factors), len(values))
    for left, right in merges:
        values.append(values[left] * values[right])
    assert [values[end] for end in ends] == [np.prod([values[k] for k in own]) for own in factors]


def test_the_likelihood_of_the_reading_test_is_that_of_mirts_bfactor(real_data):
    """The estimates and the log likelihood are mirt's, with each item's two slopes tied."""
    slopes = [1.498664, 1.857458, 1.293878, 0.903623, 0.674905, 0.735589]
    slopes += [1.229164, 1.401806, 4.003248, 0.889736, 1.45561, 0.8552]
    intercepts = [2.493547, 1.738612, 0.389673, -0.186178, 1.016284, 0.030442]
    intercepts += [2.912164, 1.091685, 10.74614, 1.293497, 3.494833, 1.415186]
    items = {"discrimination": np.array(slopes), "difficulty": -np.divide(intercepts, slopes)}
    items |= {"guessing": np.zeros(12), "testlet_loading": np.repeat([0.476332, 0.39788, 1.433839], 4)}
    data = irt.ResponseData.from_wide(pd.read_csv(real_data / "reading_testlets.csv.gz"))
    term = irt.Testlets({passage: [f"{passage}{k}" for k in range(1, 5)] for passage in "ABC"})
    problem = irt.Model(response=irt.Logistic(guessing=0), terms=[term]).given(data)

    found = posterior(problem.model, items, Cohort(), problem.cells).log_evidence.sum()

    assert found == pytest.approx(-1923.312, abs=0.05)
