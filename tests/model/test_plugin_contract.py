"""Every plug-in against a reference that shares no code with it."""

import inspect
import json
from types import SimpleNamespace

import numpy as np
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import irtempo as irt
from irtempo._compiled.tape.graphs import evaluate
from irtempo._compiled.tensors import TENSORS
from irtempo.model import Part, against_grid, take
from irtempo.model.item_table import items_from_columns
from irtempo.model.plugin import Plugin

ERRORS = {"normal": stats.norm, "logistic": stats.logistic, "extreme": stats.gumbel_l}
STRUCTURE = {"verbal": ["I1", "I2", "I4"], "maths": ["I3", "I4"]}


def scale(item, speed):
    return np.exp(item.time_intensity - getattr(item, "time_loading", 1) * speed)


def of_transformed(distribution, forward, slope):
    return SimpleNamespace(
        sf=lambda t: distribution.sf(forward(t)), pdf=lambda t: distribution.pdf(forward(t)) * slope(t)
    )


def broken(knots, slopes):
    """A piecewise linear function and its slope."""
    heights = np.cumsum([0, *np.diff(knots) * slopes])
    return lambda x: np.interp(x, knots, heights), lambda x: slopes[np.searchsorted(knots, x) - 1]


def student(_, item, speed):
    logs = stats.t(item.time_df, np.log(scale(item, speed)), 1 / item.time_discrimination)
    return of_transformed(logs, np.log, np.reciprocal)


def shifted_weibull(_, item, speed):
    unit = item.reference_time
    whole = stats.weibull_min(item.time_shape, unit * (item.time_shift - speed), unit / item.time_rate)
    return SimpleNamespace(sf=lambda t: whole.sf(t) / whole.sf(0), pdf=lambda t: whole.pdf(t) / whole.sf(0))


def box_cox(_, item, speed):
    power, unit, sd = item.time_power, item.reference_time, 1 / item.time_discrimination
    mean = item.time_intensity - np.log(unit) - speed
    ends = (special.boxcox(np.array([1e-300, 1e300]), power) - mean) / sd
    normal = stats.truncnorm(*ends, mean, sd)
    return of_transformed(
        normal, lambda t: special.boxcox(t / unit, power), lambda t: (t / unit) ** power / t
    )


def cox(_, item, speed):
    line = broken([0, *item.time_cut, 1e9], item.hazard)
    return of_transformed(stats.expon(scale=np.exp(-item.time_loading * speed)), *line)


def transformation(plugin, item, speed):
    line, slope = broken([-99, *np.log(item.time_cut), 99], item.time_slope)
    errors = ERRORS[plugin.errors]
    shifted = errors(line(item.time_intensity) - errors.median() - item.time_loading * speed)
    return of_transformed(shifted, lambda t: line(np.log(t)), lambda t: slope(np.log(t)) / t)


def curve(plugin):
    return stats.norm.cdf if "Phi" in plugin.equations()[0] else stats.logistic.cdf


def dichotomous(plugin, item, ability):
    along = np.dot(getattr(item, "direction", 1), ability)
    distance = item.discrimination * (along - item.difficulty)
    wrong, known = (1 - item.guessing) * curve(plugin)([-distance, distance])
    return [wrong, item.guessing + known]


def graded(plugin, item, ability):
    return -np.diff([1, *np.nan_to_num(curve(plugin)(item.discrimination * (ability - item.threshold))), 0])


def partial_credit(_, item, ability):
    odds = np.nan_to_num(np.cumprod([1, *np.exp(item.discrimination * (ability - item.step))]))
    return odds / odds.sum()


def mixed_format(plugin, item, ability):
    boundaries = getattr(item, plugin.boundary)
    if np.isnan(boundaries[1]):
        return [*dichotomous(plugin, item, ability), *[0] * (len(boundaries) - 1)]
    return REFERENCES[type(plugin.polytomous).__name__](plugin, item, ability)


REFERENCES = {
    "Lognormal": lambda _, i, speed: stats.lognorm(1 / i.time_discrimination, scale=scale(i, speed)),
    "LogStudent": student,
    "Weibull": lambda _, i, speed: stats.weibull_min(i.time_shape, scale=scale(i, speed)),
    "Gamma": lambda _, i, speed: stats.gamma(i.time_shape, scale=scale(i, speed) / i.time_shape),
    "Exponential": lambda _, i, speed: stats.expon(
        scale=2 / (np.exp(speed) / i.reference_time + np.exp(-i.time_intensity))
    ),
    "ShiftedWeibull": shifted_weibull,
    "BoxCox": box_cox,
    "Cox": cox,
    "LinearTransformation": transformation,
    "NormalOgive": dichotomous,
    "Logistic": dichotomous,
    "Multidimensional": dichotomous,
    "Graded": graded,
    "PartialCredit": partial_credit,
    "MixedFormat": mixed_format,
}


def case(plugin, **changes):
    """A plug-in with the parameters of four simulated items."""
    side = "response" if hasattr(plugin, "probabilities") else "time"
    truth = irt.Model(**{side: plugin}).simulate(2, 4, categories=[2, 3, 5, 4], seed=3).truth
    items = items_from_columns(truth.items.assign(**changes), plugin.names)
    return pytest.param(plugin, items, id=f"{plugin!r}{changes or ''}"[:70])


TIMES = [
    case(irt.Lognormal()),
    case(irt.Lognormal(loadings=True)),
    case(irt.LogStudent()),
    case(irt.LogStudent(df=2, loadings=True)),
    case(irt.Weibull()),
    case(irt.Gamma()),
    case(irt.Exponential()),
    case(irt.ShiftedWeibull()),
    case(irt.ShiftedWeibull(), time_shift=-0.4),
    *(case(irt.BoxCox(), time_power=power) for power in (0.3, 0.0, -0.5, 1.0)),
    case(irt.Cox()),
    case(irt.Cox(intervals=2)),
    *(case(irt.LinearTransformation(errors=errors)) for errors in ERRORS),
]
RESPONSES = [
    case(irt.NormalOgive()),
    case(irt.Logistic(parameters=1)),
    case(irt.Graded()),
    case(irt.Graded(link="probit", parameters=1)),
    case(irt.PartialCredit()),
    case(irt.MixedFormat()),
    case(irt.MixedFormat(polytomous=irt.Graded(link="probit"), guessing=0.25)),
    case(irt.Multidimensional(STRUCTURE)),
    case(irt.Multidimensional(STRUCTURE, link="logit", guessing=0.2)),
]
every_time_model = pytest.mark.parametrize(("plugin", "items"), TIMES)
every_response_model = pytest.mark.parametrize(("plugin", "items"), RESPONSES)


def reference(plugin, item, trait):
    return REFERENCES[type(plugin).__name__](plugin, SimpleNamespace(**item), trait)


def abilities(plugin, values):
    return np.multiply.outer(values, [1, -0.4]) if plugin.dimensions else np.asarray(values)


def tensors(items):
    return {name: pt.as_tensor(values) for name, values in items.items()}


def test_no_plugin_is_left_out():
    kinds = [kind for kind in Part.registry.values() if kind.__module__.startswith("irtempo.model.")]
    plugins = {kind for kind in kinds if issubclass(kind, Plugin) and not inspect.isabstract(kind)}
    sides = {kind for kind in plugins if not issubclass(kind, irt.Term)}
    assert sides == {type(each.values[0]) for each in TIMES + RESPONSES}


@pytest.mark.parametrize(("plugin", "items"), TIMES + RESPONSES)
def test_settings_survive_json_and_implied_parameters_agree(plugin, items):
    assert Part.from_dict(json.loads(json.dumps(plugin.to_dict()))) == plugin
    for name, values in plugin.implied(items).items():
        np.testing.assert_allclose(values, items[name])


@every_time_model
@pytest.mark.parametrize("speed", [-0.6, 0.9])
def test_density_survival_and_quantiles_match_the_reference(plugin, items, speed):
    shares = np.array([1e-4, 0.02, 0.2, 0.45, 0.8, 0.97, 1 - 1e-4])
    for item in (take(items, k) for k in range(4)):
        expected, times = reference(plugin, item, speed), plugin.quantile(item, speed, shares)
        np.testing.assert_allclose(expected.sf(times), 1 - shares, rtol=1e-6)
        np.testing.assert_allclose(plugin.cdf(item, speed, times), shares, rtol=1e-5)
        np.testing.assert_allclose(
            np.exp(plugin.log_density(item, speed, times)), expected.pdf(times), rtol=1e-6
        )


@every_time_model
def test_the_density_integrates_to_one_and_gives_the_expected_time(plugin, items):
    item, logs = take(items, 1), 3.5 + np.sinh(np.linspace(-6, 6, 200_001))
    with np.errstate(over="ignore"):
        density = np.exp(plugin.log_density(item, 0.2, np.exp(logs)) + logs)
    assert integrate.trapezoid(density, logs) == pytest.approx(1, abs=2e-4)
    mean = integrate.trapezoid(density * np.exp(logs), logs)
    if np.isfinite(expected := plugin.expected_time(item, 0.2)):
        assert expected == pytest.approx(mean, rel=1e-3)
    else:
        assert mean > 1e6


@every_time_model
def test_simulated_times_follow_the_reference(plugin, items):
    model = irt.Model(response=None, time=plugin)
    truth = model.simulate(2000, 1, seed=1).truth
    data = model.simulate(truth.persons.assign(speed=0.3), truth.items, seed=2).data
    item, times = take(items_from_columns(truth.items, plugin.names), 0), data.times.seconds
    assert stats.kstest(reference(plugin, item, 0.3).sf(times), "uniform").pvalue > 0.01
    if np.isfinite(expected := plugin.expected_time(item, 0.3)):
        assert times.mean() == pytest.approx(expected, abs=4 * stats.sem(times))


@every_time_model
@settings(derandomize=True, deadline=None, max_examples=15)
@given(speed=st.floats(-2, 2), share=st.floats(0.001, 0.999))
def test_higher_speed_shortens_times_as_the_shortcuts_say(plugin, items, speed, share):
    times = plugin.quantile(items, speed, share)
    assert (plugin.quantile(items, speed + 0.1, share) < times).all()
    if plugin.speed_scales_time:
        np.testing.assert_allclose(times, np.exp(-speed) * plugin.quantile(items, 0.0, share))
    if (form := plugin.normal_form(items)) is not None:
        logs = stats.norm(form.intensity - form.loading * speed, form.precision**-0.5)
        np.testing.assert_allclose(np.log(times), logs.ppf(share))
    if (floor := plugin.least_speed(items, times)) is not None:
        assert np.isfinite(plugin.log_density(items, floor + 1e-9, times)).all()
        assert np.isneginf(plugin.log_density(items, floor - 1e-9, times)).all()


@every_time_model
def test_pytensor_computes_the_same_times(plugin, items):
    speed, shares = np.array([-0.5, 0.1, 0.3, 0.8]), np.array([0.03, 0.4, 0.7, 0.99])
    times = plugin.quantile(items, speed, shares)
    cases = [(plugin.log_density, times), (plugin.log_survival, times), (plugin.quantile, shares)]
    graphs = [formula(tensors(items), pt.as_tensor(speed), pt.as_tensor(x), TENSORS) for formula, x in cases]
    expected = [formula(items, speed, x) for formula, x in cases]
    np.testing.assert_allclose(evaluate(graphs), expected, rtol=1e-6)


@every_response_model
def test_probabilities_and_information_match_the_reference(plugin, items):
    nodes = abilities(plugin, [-2.0, 0.3, 1.7])
    table, information = (f(against_grid(items), nodes) for f in (plugin.probabilities, plugin.information))
    for k, node in np.ndindex(4, 3):
        expected = np.array(reference(plugin, take(items, k), nodes[node]))
        np.testing.assert_allclose(table[:, k, node], expected, rtol=1e-8)
        steps = 1e-5 * np.eye(2) if plugin.dimensions else [1e-5]
        above, below = (
            [reference(plugin, take(items, k), nodes[node] + s * h) for h in steps] for s in (1, -1)
        )
        slopes = (np.subtract(above, below) / 2e-5)[:, expected > 0]
        matrix = slopes / expected[expected > 0] @ slopes.T
        np.testing.assert_allclose(information[k, node], matrix.squeeze(), rtol=1e-4, atol=1e-12)


@every_response_model
@settings(derandomize=True, deadline=None, max_examples=15)
@given(ability=st.floats(-12, 12))
def test_far_tails_keep_a_positive_probability(plugin, items, ability):
    probabilities = plugin.probabilities(items, abilities(plugin, ability))
    np.testing.assert_allclose(probabilities.sum(axis=0), 1)
    assert ((probabilities > 0) == (plugin.probabilities(items, abilities(plugin, 0.0)) > 0)).all()


@every_response_model
def test_simulated_responses_follow_the_reference(plugin, items):
    item, ability, size = take(items, 3), abilities(plugin, 0.4), 5000
    many = abilities(plugin, np.full(size, 0.4))
    counts = np.bincount(plugin.respond(item, many, np.random.default_rng(1).random(size)))
    expected = np.trim_zeros(np.array(reference(plugin, item, ability)))
    assert stats.chisquare(counts, size * expected).pvalue > 0.01


@every_response_model
def test_pytensor_computes_the_same_probabilities_and_padding_spoils_no_gradient(plugin, items):
    nodes, variables = abilities(plugin, [-2.0, 0.3, 1.7]), tensors(items)
    table = plugin.probabilities(against_grid(variables), pt.as_tensor(nodes), TENSORS)
    gradients = pt.grad(pt.log(table + 1e-300).sum(), list(variables.values()), disconnected_inputs="ignore")
    values, *gradients = evaluate([table, *gradients])
    np.testing.assert_allclose(
        values, plugin.probabilities(against_grid(items), nodes), rtol=1e-7, atol=1e-200
    )
    assert all(np.isfinite(gradient).all() for gradient in gradients)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: irt.Lognormal(loadings="yes"), "True or False"),
        (lambda: irt.LogStudent(df=0), "df must be positive"),
        (lambda: irt.BoxCox(reference_time=-1), "reference_time must be positive"),
        (lambda: irt.Cox(intervals=1), "from 2 to 15"),
        (lambda: irt.LinearTransformation(errors="cauchy"), "'logistic', 'normal' or 'extreme'"),
        (lambda: irt.Graded(link="log"), "'logit' or 'probit'"),
        (lambda: irt.PartialCredit(parameters=3), "1 or 2"),
        (lambda: irt.Multidimensional(), "2 to 10 dimensions"),
        (lambda: irt.Multidimensional(["verbal", "maths"]), "2 to 10 dimensions"),
        (lambda: irt.Multidimensional({"low": [1], "b": [2]}), "column names"),
        (lambda: irt.Model(response=irt.Graded()).simulate(5, 3, categories=[2, 3]), "one for each item"),
        (
            lambda: irt.Model(
                response=irt.Multidimensional(STRUCTURE), population=irt.Population(groups="g")
            ),
            "several abilities",
        ),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    ("structure", "message"),
    [
        ({"a": ["I1"], "b": ["I2"]}, "No dimension lists the items 'I3'"),
        ({"a": ["I1", "I2"], "b": ["I3", "I9"]}, "'b' lists 'I9'"),
        ({"a": ["I1", "I2", "I3"], "b": ["I3"]}, "measures 'b' alone"),
    ],
)
def test_a_structure_must_suit_the_data(structure, message):
    with pytest.raises(irt.DataError, match=message):
        irt.calibrate(
            irt.Model().simulate(20, 3, seed=1).data, irt.Model(response=irt.Multidimensional(structure))
        )
