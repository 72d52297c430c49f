"""Groups, DIF, the shape of ability and sampling weights, against brute force."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import irtempo as irt
from irtempo._compiled.tape.graphs import evaluate
from irtempo.graph.shifts import shared_level
from irtempo.graph.start import constrained, starting_values
from irtempo.model import Part
from irtempo.model.shape import FEATURES, Shape
from irtempo.persons import Grid, posterior
from irtempo.persons.pooled import summary
from irtempo.samplers.nuts.flat import Evaluator
from irtempo.samplers.nuts.reparameterise.guessing import Ridges
from irtempo.samplers.nuts.target import Target

OGIVE = irt.NormalOgive(guessing=0)
PEOPLE = pd.DataFrame({"land": [*"aabbacba"], "w": [1, 2, 3, 1, 0, 2, 1, 2]})
pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")


def lognormal(z, skew):
    return (np.exp(skew * z - skew**2 / 2) - 1) / np.expm1(skew**2) ** 0.5


def simulated(model, people=PEOPLE, **options):
    data, _ = model.simulate(people, 5, seed=1, **options)
    return replace(data, covariates=people.set_axis(data.persons), columns=data.columns.filter(["position"]))


def at_a_point(model, data, **chosen):
    """The marginal model's likelihood, and the values of all variables, somewhere away from the start."""
    problem, graph, rng = model.given(data), model.to_pymc(data, marginal=True), np.random.default_rng(1)
    point = {
        graph[name]: chosen.get(
            name, x + 0.3 * rng.normal(size=x.shape) * ("coeff" in name or "dif_" in name)
        )
        for name, x in constrained(graph, starting_values(problem)).items()
    }
    named = [*graph.free_RVs, *graph.deterministics]
    values = dict(zip((x.name for x in named), evaluate(named, point), strict=True))
    likelihood = [x for x in graph.potentials if not x.name.startswith("centred_")]
    return problem, sum(evaluate(likelihood, point)), values


def brute_force(data, values, person, skew):
    """One person's joint density on a lattice of normal scores and speeds, written out by hand."""
    land, z, speed = data.covariates["land"], np.linspace(-7, 7, 701)[:, None], np.linspace(-2, 2, 201)
    dummies = np.column_stack([land == "b", land == "c"])
    x = dummies[person] - np.average(dummies, axis=0, weights=data.covariates["w"])
    sds = [np.exp(x @ values[f"log_{trait}_sd_coefficient"]) for trait in ("ability", "speed")]
    sds[1] *= values["population_speed_sd"]
    rho = np.tanh(
        np.arctanh(values["ability_speed_correlation"]) + x @ values["atanh_correlation_coefficient"]
    )
    means = [x @ values[f"{trait}_coefficient"] for trait in ("ability", "speed")]
    normal = stats.multivariate_normal(means, np.outer(sds, sds) * [[1, rho], [rho, 1]])
    density, ability = normal.pdf(np.stack(np.broadcast_arrays(z, speed), axis=-1)), lognormal(z, skew)
    for cell in np.flatnonzero(data.person == person):
        i, group = data.item[cell], land.iloc[person]
        b, beta = (
            values[name][i] + (values[f"{name}_shift_land_{group}"][i] if group != "a" else 0)
            for name in ("difficulty", "time_intensity")
        )
        sign = 2 * data.response[cell] - 1
        density = density * special.ndtr(sign * values["discrimination"][i] * (ability - b))
        density *= stats.lognorm(1 / values["time_discrimination"][i], scale=np.exp(beta - speed)).pdf(
            data.time[cell]
        )
    return ability.ravel(), speed, density * 0.02 * 0.02


def test_groups_dif_shape_and_weights_together_match_brute_force():
    model = irt.Model(
        response=OGIVE, terms=[irt.DIF("land")], population=irt.Population(shape="flexible", weights="w")
    )
    data = simulated(model)
    problem, total, values = at_a_point(
        model, data, ability_shape=np.array([0.6, 0, 0, 0, 0]), correlation_share=np.array(0.75)
    )
    known = posterior(problem.model, values, problem.cohort(values), problem.cells)
    table, rng = summary([known], 0.95), np.random.default_rng(1)
    on_grid = replace(known, grid=Grid.standard(6.0, 96))
    drawn = np.array([on_grid.draws(rng)["ability"] for _ in range(400)])
    logs = []
    for person in range(len(PEOPLE)):
        ability, speed, density = brute_force(data, values, person, 0.6)
        logs.append(np.log(density.sum()))
        masses = density.sum(axis=1) / density.sum()
        mean, below = masses @ ability, np.cumsum(masses) - masses / 2
        sd = np.sqrt(masses @ (ability - mean) ** 2)
        ends = np.interp([table["ability_low"][person], table["ability_high"][person]], ability, below)

        assert (known.ability[0][person], known.ability[1][person]) == pytest.approx((mean, sd), abs=1e-4)
        assert (table["ability"][person], table["ability_sd"][person]) == pytest.approx((mean, sd), abs=1e-4)
        assert ends[1] - ends[0] == pytest.approx(0.95, abs=0.004)
        assert known.speed[0][person] == pytest.approx(density.sum(axis=0) @ speed / density.sum(), abs=1e-5)
        assert drawn[:, person].mean() == pytest.approx(mean, abs=4 * sd / 20)
    np.testing.assert_allclose(known.log_evidence, logs, atol=1e-5)
    assert total == pytest.approx(np.average(logs, weights=PEOPLE["w"]) * len(PEOPLE), abs=1e-4)


def test_a_weight_of_two_is_the_person_twice_in_the_compiled_gradient():
    people = pd.DataFrame({"w": [2, 0, 1, 3, 0, 0, 1, 1]})
    plain = irt.Model(response=OGIVE)
    data, rows = simulated(plain, people), np.repeat(np.arange(8), people["w"])
    copies = irt.ResponseData.from_wide(
        *(table.iloc[rows].reset_index(drop=True) for table in (data.wide_responses(), data.wide_times()))
    )
    domain, results = irt.ItemDomain(reference_time=30), []
    for weights, own in ("w", data), (None, copies):
        target = Target(
            replace(plain, population=irt.Population(weights=weights), item_domain=domain).given(own)
        )
        transport = results[0][1] if results else target.untransported
        point = np.random.default_rng(1).normal(0, 0.2, len(target.start)) + (
            results[0][2] if results else target.start
        )
        value, slope = Evaluator(target.at(transport, Ridges.none(), Grid.standard())).logp(point)
        results.append((np.append(value, slope), transport, target.start))

    np.testing.assert_allclose(results[0][0], results[1][0], rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize("seed", range(10))
def test_any_shape_rises_and_keeps_the_mean_and_sd(seed):
    rng = np.random.default_rng(seed)
    shape, z = Shape(rng.normal(0, [*FEATURES.values()]), 0.5, 2.0), np.linspace(-9, 9, 2001)
    ability = shape.ability(0.5 + 2 * z)

    moments = [integrate.simpson((ability - 0.5) ** k * stats.norm.pdf(z), x=z) for k in (1, 2)]

    assert (np.diff(ability) > 0).all()
    assert moments == pytest.approx([0, 4], abs=2e-3)
    np.testing.assert_allclose(shape.score(ability[600:1400]), 0.5 + 2 * z[600:1400], atol=1e-3)


@pytest.mark.parametrize("skew", [1e-9, 9e-5, 2e-4, -0.5, 1.0])
def test_skew_alone_is_the_lognormal_distribution(skew):
    z = np.linspace(-4, 4, 9)
    expected = np.sign(skew) * lognormal(z, skew)

    np.testing.assert_allclose(Shape((skew, 0, 0, 0, 0)).ability(z), expected, atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize("error", [0.05, 0.15])
def test_shifts_that_all_run_one_way_are_covered_and_leave_the_level_to_the_rest(error):
    rng = np.random.default_rng(1)
    true = np.where(np.arange(20)[:, None] < 4, rng.uniform(0.3, 0.9, (20, 200)), 0)
    estimates = true + error * rng.normal(size=true.shape) + rng.normal(size=200)  # at any level
    draws = estimates + error * rng.normal(size=(50, *true.shape))

    shifts = np.array([x - shared_level(x, np.full((20, 1), error**2), 0.8) for x in draws])

    covered = abs(shifts.mean(axis=0) - true) < 1.96 * shifts.std(axis=0)
    assert [covered[:4].mean(), covered[4:].mean()] == pytest.approx([0.95, 0.95], abs=0.035)


def test_anchored_shifts_set_the_level_of_the_others():
    model = irt.Model(response=OGIVE, time=None, terms=[irt.DIF("land", reference="a", levels=["b", "c"])])
    data, truth = model.simulate(PEOPLE, 5, seed=1)
    bank = irt.ItemBank.from_frame(truth.items[:2], response=OGIVE, terms=model.terms)

    def shifts(**anchors):
        graph = model.to_pymc(data, marginal=True, **anchors)
        return evaluate([graph["difficulty_shift_land_b"]], {graph["dif_land"]: np.full((5, 2), 0.3)})[0]

    np.testing.assert_allclose(shifts(), 0, atol=1e-12)
    np.testing.assert_allclose(
        shifts(anchors=bank), [*truth.items["difficulty_shift_land_b"][:2], *[0.3] * 3]
    )


def test_dif_moves_every_threshold_and_takes_its_groups_from_the_data():
    model = irt.Model(response=irt.Graded(), time=None, terms=[irt.DIF("land", reference="b")])
    problem, _, values = at_a_point(model, simulated(model))
    (term,), slots = (
        problem.model.terms,
        problem.cells.parameters({k: values[k] for k in problem.model.item_names}),
    )

    assert (term.on, term.levels, problem.model.population.groups) == (("difficulty",), ("a", "c"), ("land",))
    moved = values["threshold"] + values["difficulty_shift_land_c"][:, None]
    np.testing.assert_allclose(slots["threshold"][2::3], moved)
    np.testing.assert_allclose(slots["threshold"][::3], values["threshold"])
    assert Part.from_dict(problem.model.to_dict()) == problem.model


@pytest.mark.parametrize(
    ("settings", "column", "message"),
    [
        ({"weights": "x"}, [1, -1, 1, 1, 1, 1, 1, 1], "at least 0, and are not for persons '1'"),
        ({"weights": "x"}, [*"11111x11"], "the first has 'x'"),
        ({"weights": "x"}, [1, np.nan, 1, 1, 1, 1, 1, 1], "missing for persons '1'"),
        ({"weights": "x"}, [1, 0, 0, 0, 0, 0, 0, 0], "At least two persons"),
        ({"clusters": "x"}, [1] * 8, "at least two sampling units"),
        ({"strata": "x"}, [*"nnnnnnns"], "Merge 's' of 'x'"),
    ],
)
def test_a_bad_design_is_refused_by_name(settings, column, message):
    data = simulated(irt.Model(), pd.DataFrame({"x": column}))

    with pytest.raises(irt.DataError, match=message):
        irt.Model(population=irt.Population(**settings)).given(data)


def test_what_cannot_be_right_is_refused():
    data, weighted = simulated(irt.Model()), irt.Population(weights="w")

    with pytest.raises(ValueError, match="marginal=True"):
        irt.Model(population=weighted).to_pymc(data)
    with pytest.raises(irt.DataError, match="needs lognormal times"):
        irt.Model(time=irt.Weibull(), population=weighted).to_pymc(data, marginal=True)
    with pytest.raises(ValueError, match="shape= of Population"):
        irt.Gibbs().check(irt.Model(population=irt.Population(shape="flexible")).given(data))
    with pytest.raises(irt.DataError, match="'z' is no land"):
        irt.Model(terms=[irt.DIF("land", reference="z")]).given(data)
    with pytest.raises(irt.DataError, match="knows no land 'c'"):
        irt.Model(terms=[irt.DIF("land", reference="a", levels=["b"])]).given(data)


@pytest.mark.parametrize("term", [irt.SpeedTrend(), irt.TimeByResponse(), irt.RapidGuessing()], ids=repr)
def test_other_terms_honour_groups_shape_and_weights(term):
    model = irt.Model(
        response=OGIVE, terms=[term], population=irt.Population(groups="land", shape="flexible", weights="w")
    )
    chosen = {"ability_shape": np.array([0.4, 0.1, 0.2, 0, -0.2]), "correlation_share": np.array(0.75)}

    problem, total, values = at_a_point(model, simulated(model), **chosen)

    each = posterior(problem.model, values, problem.cohort(values), problem.cells).log_evidence
    assert total == pytest.approx(np.average(each, weights=PEOPLE["w"]) * len(PEOPLE), abs=1e-3)
