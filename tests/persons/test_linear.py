"""The one integral for terms that load on times, for rounded times and for time-outs without an answer."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import irtempo as irt
from irtempo import CrossLoadings, PositionEffect, SpeedTrend, TimeByResponse
from irtempo._compiled.tape.graphs import evaluate
from irtempo.data import Status
from irtempo.model.item_table import items_from_columns
from irtempo.model.rounded import rounded
from irtempo.persons import Grid, posterior
from irtempo.samplers.nuts.flat import Evaluator
from irtempo.samplers.nuts.reparameterise.guessing import Ridges
from irtempo.samplers.nuts.target import Target

pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")

OGIVE, ITEMS, SPEED_SD, RHO = irt.NormalOgive(guessing=0), 10, 0.25, 0.5


@dataclass(frozen=True)
class Halves(irt.Term):
    """An effect for each half of the test."""

    common = (irt.Parameter("half_sd", typical=(0.2, 0)),)
    reads, changes, loads = ("position",), ("time_intensity",), ("early", "late")

    def equations(self):
        return ["halves"]

    def changed(self, items, cell, xp):
        return {"time_intensity": items["time_intensity"]}

    def loadings(self, items, cell, xp):
        late = cell["position"] > ITEMS / 2
        return {"early": items["half_sd"] * ~late, "late": items["half_sd"] * late}


TESTLETS = irt.Testlets({"A": ["Q0", "Q3", "Q4", "Q9"], "B": ["Q1", "Q5", "Q6"]}, on="time_intensity")

CASES = {
    "cross": ([CrossLoadings()], {}, 1e-6),
    "quadratic": ([SpeedTrend("quadratic"), PositionEffect(), TimeByResponse()], {"design": 8}, 1e-5),
    "curves alone": ([SpeedTrend("quadratic")], {"design": 8}, 1e-5),
    "a user's own": ([Halves()], {}, 1e-5),
    "testlets": ([TESTLETS, CrossLoadings()], {"design": 5}, 1e-5),
    "rounded testlets": ([TESTLETS], {"step": 20, "time_limit": 70}, 0.005),
    "time-outs": ([TimeByResponse()], {"time_limit": 65}, 0.005),
    "trend and time-outs": ([SpeedTrend(), CrossLoadings(), TimeByResponse()], {"time_limit": 65}, 0.02),
    "rounded": ([], {"step": 20}, 0.005),
    "rounded trend": ([SpeedTrend()], {"step": 20, "time_limit": 70}, 0.005),
}
"""The terms, the design, and the error allowed: only exact times have an exact closed form."""


def simulated(terms, step=0.0, persons=8, **options):
    model = irt.Model(response=OGIVE, terms=terms)
    given = {
        "trend_on_ability": 0.1,
        "trend_on_speed": -0.4,
        "curvature_on_trend": 0.3,
        "curvature_on_speed": 0.2,
    }
    items = pd.DataFrame(given, index=[f"Q{k}" for k in range(ITEMS)])
    items = items[[name for name in given if name in model.item_names]]
    data, truth = model.simulate(persons, items, ability_speed_correlation=RHO, seed=3, **options)
    late = data.status == Status.TIMED_OUT
    data = replace(data, time=np.where(late, data.time, rounded(data.time, step)), time_resolution=step)
    return model.given(data), truth


def log_cells(data, items, ability, speed, first, second):
    """Every case written out by hand, for cells along the last axis. An absent term has no effect."""
    own = items.iloc[data.item]

    def get(name):
        return own[name].to_numpy() if name in own else 0.0

    position = np.asarray(data.columns.get("position", 1))
    x = (position - 1) / max(position.max() - 1, 1) - 0.5
    trend = get("trend_on_ability") * ability + get("trend_on_speed") * speed + get("trend_spread") * first
    bend = (
        get("curvature_on_speed") * speed
        + get("curvature_on_trend") * trend
        + get("curvature_spread") * second
    )
    pace = (
        speed
        + get("cross_loading") * ability
        + get("half_sd") * np.where(position > ITEMS / 2, second, first)
    )
    in_first = np.isin(data.items[data.item], TESTLETS.members[0][1])
    pace = pace + get("testlet_time_loading") * np.where(in_first, first, second)
    pace = pace + (get("mean_trend") + trend) * x + (get("mean_curvature") + bend) * (4 * x**2 - 1 / 3)
    z = get("discrimination") * (ability - get("difficulty") - get("difficulty_by_position") * x)
    total, step, alpha = 0.0, data.time_resolution, get("time_discrimination")
    for answer in (0, 1):
        mean = get("time_intensity") + get("correct_time_shift") * (answer - 0.5) - pace
        score = alpha * (np.log(data.time) - mean)
        time = np.exp(-(score**2) / 2) * alpha / (np.sqrt(2 * np.pi) * data.time)
        if step:
            ends = np.round(data.time / step) * step + [[-step / 2], [step / 2]]
            low, high = (special.ndtr(alpha * (np.log(np.maximum(end, 1e-9)) - mean)) for end in ends)
            time = (high - low) / step
        time = np.where(data.status == Status.TIMED_OUT, special.ndtr(-score), time)
        total = total + (data.response != 1 - answer) * special.ndtr(z if answer else -z) * time
    return np.log(total + 1e-300)


def brute_force(problem, truth):
    """Each person's evidence, and the posterior means of ability, speed and the first effect."""
    data, effects = (
        problem.data,
        len({n for t in problem.model.terms for n in t.loads} - {"ability", "speed"})
        + (TESTLETS in problem.model.terms),
    )
    z, (nodes, weights) = np.linspace(-5.5, 5.5, 34), np.polynomial.hermite_e.hermegauss(12)
    axes = [(z, stats.norm.pdf(z) * (z[1] - z[0]))] * 2 + [(nodes, weights / weights.sum())] * effects
    axes += [([0.0], [1.0])] * (2 - effects)
    ability, rest, first, second = (x[..., None] for x in np.ix_(*(axis[0] for axis in axes)))
    prior = np.einsum("a,b,c,d->abcd", *(axis[1] for axis in axes))[..., None]
    speed = SPEED_SD * (RHO * ability + np.sqrt(1 - RHO**2) * rest)
    cells = log_cells(data, truth.items, ability, speed, first, second)
    mass = prior * np.exp(cells @ np.equal.outer(data.person, np.arange(len(data.persons))))
    sums = [(mass * x).sum(axis=(0, 1, 2, 3)) for x in (1.0, ability, speed, first)]
    return np.log(sums[0]), *(sums[1:] / sums[0])


def known_of(problem, truth, **options):
    items = items_from_columns(truth.items, problem.model.item_names)
    return posterior(problem.model, items, truth.cohort, problem.cells, **options)


def log_likelihood_in(graph, values):
    import pymc as pm

    given = {graph[name]: np.asarray(value) for name, value in values.items() if name in graph.named_vars}
    observed = [pm.logp(rv, graph.rvs_to_values[rv], warn_rvs=False) for rv in graph.observed_RVs]
    potentials = [x for x in graph.potentials if not x.name.startswith("centred")]
    return sum(map(np.sum, evaluate([*potentials, *observed], given)))


@pytest.mark.parametrize(("terms", "options", "error"), CASES.values(), ids=CASES)
def test_the_engine_and_both_pymc_forms_agree_with_brute_force(terms, options, error):
    problem, truth = simulated(terms, **options)
    evidence, ability, speed, _ = brute_force(problem, truth)

    for grid in None, Grid.standard(7, 96):
        known = known_of(problem, truth, grid=grid)
        np.testing.assert_allclose(known.log_evidence, evidence, atol=error)
        np.testing.assert_allclose([known.ability[0], known.speed[0]], [ability, speed], atol=5 * error)

    data = replace(problem.data, rapid="keep")
    values = {**truth.items, **truth.population, **truth.persons[["ability", "speed"]]}
    marginal = log_likelihood_in(problem.model.to_pymc(data, marginal=True), values)
    assert marginal == pytest.approx(evidence.sum(), abs=error * len(evidence))

    full, effects = problem.model.to_pymc(data), np.random.default_rng(1).normal(size=(len(evidence), 2))
    values["person_effect"] = effects[:, : len(full.coords.get("effect", ()))]
    values["testlet_time_effect"] = effects
    persons = np.column_stack([truth.persons[["ability", "speed"]], effects])[data.person]
    assert log_likelihood_in(full, values) == pytest.approx(log_cells(data, truth.items, *persons.T).sum())


@pytest.mark.parametrize("case", ["curves alone", "trend and time-outs", "rounded trend", "rounded testlets"])
def test_the_tape_has_the_gradient_of_its_density(case):
    target = Target(simulated(CASES[case][0], persons=20, **CASES[case][1])[0])
    logp = Evaluator(target.at(target.untransported, Ridges.none(), Grid.standard())).logp
    rng = np.random.default_rng(1)
    point, direction = target.start + 0.1 * rng.normal(size=(2, len(target.start)))

    slope = (logp(point + 1e-6 * direction)[0] - logp(point - 1e-6 * direction)[0]) / 2e-6

    assert logp(point)[1] @ direction == pytest.approx(slope, rel=1e-5)


def test_drawn_and_tabled_trends_are_those_of_brute_force():
    problem, truth = simulated([SpeedTrend(), CrossLoadings()])
    _, ability, speed, residual = brute_force(problem, truth)
    known, rng = known_of(problem, truth), np.random.default_rng(1)

    table = known.intervals()
    draws = np.array([known.draws(rng)["trend"] for _ in range(1000)])

    np.testing.assert_allclose(table["trend"], 0.2 + 0.1 * ability - 0.4 * speed + 0.3 * residual, atol=1e-5)
    assert (abs(draws.mean(axis=0) - table["trend"]) < 4 * table["trend_sd"] / 1000**0.5).all()
    np.testing.assert_allclose(draws.std(axis=0), table["trend_sd"], rtol=0.09)


@pytest.mark.parametrize(
    ("terms", "step"),
    [([SpeedTrend("quadratic"), CrossLoadings()], 0), ([], 20), ([TESTLETS, SpeedTrend()], 0)],
)
def test_left_out_times_have_standard_normal_scores(terms, step):
    score, _, speed, innovation = known_of(*simulated(terms, step, persons=500)).times_left_out()

    assert min(stats.kstest(values, "norm").pvalue for values in (score, innovation)) > 0.01
    assert abs(np.corrcoef(speed, innovation)[0, 1]) < 0.05


def test_rounded_times_of_another_model_count_as_intervals():
    model = irt.Model(response=None, time=irt.Weibull())
    data, truth = model.simulate(5, 6, seed=1)
    data = replace(data, time=rounded(data.time, 30), time_resolution=30)
    items, z = items_from_columns(truth.items, model.item_names), np.linspace(-7, 7, 281)
    own, speed = {k: v[data.item] for k, v in items.items()}, truth.cohort.speed_sd * z[:, None]
    low, high = (
        model.time.cdf(own, speed, np.maximum(30 * np.round(data.time / 30) + x, 1e-9)) for x in (-15, 15)
    )
    expected = 0.05 * stats.norm.pdf(z) @ ((high - low) / 30).reshape(len(z), 5, 6).prod(axis=2)

    known = posterior(model, items, truth.cohort, model.given(data).cells)

    np.testing.assert_allclose(known.log_evidence, np.log(expected), atol=1e-4)
