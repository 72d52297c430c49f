"""The full PyMC model against NumPy, and the form that NUTS runs against the full one, uncompiled."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytensor.compile.mode import Mode
from scipy import special, stats

import irtempo as irt
from irtempo._compiled.tensors import TENSORS
from irtempo.fit.persons import scores
from irtempo.graph.observed import rows_by_group
from irtempo.graph.start import starting_values, unconstrained
from irtempo.model import against_grid, take
from irtempo.model.item_table import items_from_columns

PYTHON = Mode(linker="py", optimizer=None)
SEVERAL = irt.Multidimensional({"a": ["I1", "I2", "I5"], "b": ["I3", "I4", "I5"]})
MODELS = [
    irt.Model(response=None, time=irt.ShiftedWeibull()),
    irt.Model(response=None, time=irt.Cox(intervals=3)),
    irt.Model(response=SEVERAL, time=irt.Lognormal(loadings=True)),
]


def evaluator(form, outputs):
    """Outputs as a function of unconstrained values by variable name."""
    function = form.compile_fn(
        form.replace_rvs_by_values(outputs), inputs=form.value_vars, mode=PYTHON, on_unused_input="ignore"
    )
    return lambda point: function({form.rvs_to_values[rv].name: point[rv.name] for rv in form.free_RVs})


def shaken(form, problem):
    rng = np.random.default_rng(1)
    start = unconstrained(form, starting_values(problem))
    return {name: values + 0.2 * rng.standard_normal(values.shape) for name, values in start.items()}


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model.time).__name__)
def test_sampling_offsets_is_an_exact_change_of_variables(model):
    data = model.simulate(6, 5, design=4, time_limit=55, seed=1).data
    data = data.subset(cells=data.person != 2)
    assert 0 < data.times.censored.mean() < 1
    fast, full = model.to_pymc(data, marginal=True), model.to_pymc(data)
    traits = ["speed", "ability"] if model.response else ["speed"]
    at = evaluator(fast, [fast.logp(), *(fast[name] for name in traits)])
    point = shaken(fast, model.given(data))
    logp, *persons = at(point)

    # A person's values depend on their own offsets alone, so one step in a column serves everybody.
    moves = [("speed_offset", 1.0)] + [("ability_offset", axis) for axis in np.eye(2) if model.response]
    moved = [np.column_stack(at(point | {name: point[name] + 1e-7 * step})[1:]) for name, step in moves]
    jacobian = (np.stack(moved, axis=-1) - np.column_stack(persons)[..., None]) / 1e-7

    items = evaluator(full, [full[name] for name in model.item_names])(
        point | dict(zip(traits, persons, strict=True))
    )
    items, (person, item, seconds, censored) = dict(zip(model.item_names, items, strict=True)), data.times
    cells = take(items, item), persons[0][person], seconds
    expected = np.where(censored, model.time.log_survival(*cells), model.time.log_density(*cells)).sum()
    second_level = [rv for rv in full.free_RVs if rv.name not in traits]
    values = {
        v.name: v for v in [*full.free_RVs, *full.deterministics] if "speed_sd" in v.name or "trait" in v.name
    }
    prior, *drawn = evaluator(
        fast, [fast.logp([fast[rv.name] for rv in second_level]), *(fast[k] for k in values)]
    )(point)
    drawn = dict(zip(values, drawn, strict=True))
    if model.response:
        person, item, category = data.answers
        logs = model.response.log_probabilities(take(items, item), persons[1][person])
        expected += logs[category, np.arange(len(item))].sum()
        expected += (
            stats.multivariate_normal(cov=drawn["trait_correlation"])
            .logpdf(np.column_stack(persons[::-1]))
            .sum()
        )
    else:
        expected += stats.norm(0, drawn.get("population_speed_sd", 1)).logpdf(persons[0]).sum()
    assert logp == pytest.approx(prior + expected + np.linalg.slogdet(jacobian)[1].sum(), abs=1e-4)

    if full.rvs_to_transforms[full["speed"]] is None:
        whole = evaluator(full, [full.logp()])(point | dict(zip(traits, persons, strict=True)))[0]
        assert whole == pytest.approx(prior + expected)


def test_the_full_form_never_reaches_the_floor_of_a_shifted_model():
    model = MODELS[0]
    data = model.simulate(6, 5, seed=1).data
    full = model.to_pymc(data)
    point = shaken(full, model.given(data)) | {"speed": np.linspace(-20, 2, 6)}
    assert np.isfinite(evaluator(full, [full.logp()])(point)[0])


@pytest.mark.parametrize(
    "model",
    [*MODELS, irt.Model(response=irt.Graded(), time=irt.BoxCox())],
    ids=lambda model: type(model.time).__name__,
)
def test_the_full_form_simulates_and_draws_its_graph(model):
    data = model.simulate(6, 5, seed=1).data
    full = model.to_pymc(data)
    times = pm.draw(full["time"], random_seed=1, mode=PYTHON)
    assert times.shape == (30,)
    assert (times >= 0).all()
    if model.response:
        responses = pm.draw(full["response"], random_seed=1, mode=PYTHON)
        assert (responses < data.categories[data.answers.item]).all()


def test_anchors_keep_categories_that_the_new_data_lack():
    model = irt.Model(response=irt.Graded(), time=None)
    data, truth = model.simulate(40, 4, categories=[5, 2, 3, 3], seed=1)
    bank = irt.ItemBank.from_frame(truth.items[:2], response=model.response, lowest_code=0)
    form = model.to_pymc(data.subset(cells=data.response < 3), marginal=True, anchors=bank)
    point = shaken(form, model.given(data.subset(cells=data.response < 3), bank))
    logp, thresholds = evaluator(form, [form.logp(), form["threshold"]])(point)
    assert np.isfinite(logp)
    np.testing.assert_array_equal(thresholds[:2], bank.parameters["threshold"])
    assert np.isnan(thresholds[2:]).sum(axis=1).tolist() == [2, 2]
    with pytest.raises(irt.DataError, match="more categories than the bank for the items 'I2'"):
        model.given(model.simulate(40, 4, seed=1).data, bank)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(counts=st.lists(st.integers(0, 300), min_size=1, max_size=12).filter(any), whole=st.booleans())
def test_rows_hold_each_cell_once_and_one_group_each(counts, whole):
    group = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    place, weight = rows_by_group(group, whole=whole)
    assert sorted(place[weight == 1]) == list(range(len(group)))
    assert (group[place] == group[place[:, :1]]).all()
    assert (
        len(place) == np.count_nonzero(counts) if whole else place.size <= 3 * len(group) + 12 * len(counts)
    )


def test_several_scores_match_a_fine_grid():
    data, truth = irt.Model(response=SEVERAL, time=None).simulate(8, 5, seed=2)
    items, covariance = items_from_columns(truth.items, SEVERAL.names), truth.cohort.ability_correlation
    grid = np.mgrid[-6:6:0.1, -6:6:0.1].reshape(2, -1).T
    logs = SEVERAL.log_probabilities(against_grid(items), grid)[
        data.wide_responses().to_numpy(int), np.arange(5)
    ]
    expected = (
        special.softmax(logs.sum(axis=1) + stats.multivariate_normal(cov=covariance).logpdf(grid), axis=1)
        @ grid
    )
    table = scores(
        irt.Model(response=SEVERAL, time=None).given(data), [items | {"trait_correlation": covariance}] * 8
    )
    np.testing.assert_allclose(table[[f"score_{name}" for name in SEVERAL.dimensions]], expected, atol=0.01)


@pytest.mark.parametrize(
    ("model", "persons", "cause"),
    [
        (irt.Model(response=None, time=irt.Gamma()), 50_001, "not lognormal.* at most 50,000 persons"),
        (irt.Model(response=SEVERAL), 16_667, "several abilities.* at most 16,666 persons"),
    ],
    ids=["speeds", "abilities"],
)
def test_more_persons_than_can_be_sampled_are_refused(model, persons, cause):
    with pytest.raises(irt.DataError, match=cause):
        irt.calibrate(model.simulate(persons, 5, seed=1).data, model, progress=False)


@pytest.mark.parametrize("residual", [0.0, 1e-9, -9e-6, 2e-5])
def test_a_student_time_censored_at_its_median_has_a_finite_gradient(residual):
    items, x = {"time_df": 5.0, "time_discrimination": 2.0}, pt.dscalar()
    log_survival = irt.LogStudent().residual_log_survival(items, x, TENSORS)
    value, slope = (y.eval({x: residual}, mode=PYTHON) for y in (log_survival, pt.grad(log_survival, x)))
    expected = stats.t(5, scale=0.5)
    assert value == pytest.approx(expected.logsf(residual), abs=1e-10)
    assert slope == pytest.approx(-expected.pdf(residual) / expected.sf(residual), rel=1e-5)
