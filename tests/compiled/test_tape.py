"""Tapes against PyTensor's own values and gradients, worked out by each operation's Python form."""

import pickle

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from scipy import stats

import irtempo as irt
from irtempo._compiled.calls import joined
from irtempo._compiled.tape.graphs import Reader, evaluate
from irtempo._compiled.tape.playing import Player
from irtempo._compiled.tape.recording import Tape, span
from irtempo._compiled.tensors import TENSORS
from irtempo.graph.start import starting_values
from irtempo.samplers.nuts.flat import Evaluator, FlatModel

INDEX = np.array([2, 0, 2, 1, 2])


def played(formula, *arrays):
    """A formula's values on a tape, and the gradient of their weighted sum; then the same by PyTensor."""
    variables = [pt.tensor(shape=np.shape(array)) for array in arrays]
    graph, tape = formula(*variables), Tape()
    size = evaluate([graph.size], dict(zip(variables, arrays, strict=True)))[0]
    cost = (graph.ravel() * np.cos(np.arange(size))).sum()
    inputs = [tape.new(np.shape(array), smooth=True) for array in arrays]
    values, number = Reader(dict(zip(variables, inputs, strict=True))).read([graph, cost])
    values = tape.contiguous(values)
    player = Player(tape.program(number))
    for place, array in zip(inputs, arrays, strict=True):
        player[span(place)][...] = array
    for _ in range(2):  # nothing may be left over from the first time
        joined(player.parts[0])()
    found = [player[span(values)], *(player[span(x, of_gradient=True)] for x in inputs)]
    gradients = pt.grad(cost, variables, disconnected_inputs="ignore")
    return found, lambda: evaluate([graph, *gradients], dict(zip(variables, arrays, strict=True)))


def assert_agree(formula, *arrays):
    found, expected = played(formula, *arrays)
    for one, other in zip(found, expected(), strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-9, atol=1e-11)


def spd(x):
    return x @ x.mT + np.eye(x.type.shape[-2])


FORMULAS = {
    "powers": lambda x, y: x**2 + y**-3 + abs(x) ** 0.5 + (x**2) ** y + pt.sqr(x) / y,
    "exponentials": lambda x, y: pt.exp(x) * pt.expm1(y) - pt.log(x**2) * pt.log1p(y**2),
    "logistic": lambda x, y: pt.sigmoid(9 * x) + pt.softplus(9 * y) * pt.tanh(x) + pt.cosh(y),
    "special": lambda x, y: pt.gammaln(x**2) + pt.erf(y) * pt.erfcx(x) + pt.erfcinv(pt.sigmoid(y)),
    "tails": lambda x, y: TENSORS.normal_tails(3 * x)[0] * y + pt.log(TENSORS.normal_tails(y)[1]),
    "choices": lambda x, y: pt.where((x > y) | ~(y <= 0.3), x, pt.clip(y, -0.5, 0.5)) + pt.sign(x) * y,
    "extremes": lambda x, y: pt.max(x, axis=1, keepdims=True) * pt.minimum(x, y) + pt.min(y) + x.prod(0),
    "sums": lambda x, y: x.sum(0) * y.sum() + pt.cumsum(x, axis=1) + pt.cumsum(x, axis=0).mean(1)[:, None],
    "softmax": lambda x, y: pt.special.softmax(x, axis=0) + pt.logsumexp(x * y, axis=1, keepdims=True),
    "indexing": lambda x, y: x[INDEX, ::-2] * y[::2] + x[1:, 3].sum() + pt.diagonal(x)[1],
    "setting": lambda x, y: x[1].set(y)[INDEX[:2], 2:].set(y[0]) * x[:, :3].inc(x[:, -3:]),
    "adding at": lambda x, y: x[INDEX].inc(y**2) * pt.zeros(3)[INDEX].inc(y[:5])[:, None],
    "joining": lambda x, y: pt.concatenate([x, y[None], pt.ones((1, 17))]).T.reshape((5, 17)) * y,
    "broadcasting": lambda x, y: pt.exp(pt.broadcast_to(y, (2, 3, 17))).sum(0) * pt.full((3, 17), x[0, 0]),
    "products": lambda x, y: (x @ y)[:, None] * (x @ x.T) + pt.outer(y[:3], y[3:6]),
    "factors": lambda x, y: pt.linalg.solve_triangular(pt.linalg.cholesky(spd(x)), x * y, lower=True),
    "stacks": lambda x, y: pt.linalg.cholesky(spd(x.T[..., None] * y[:2])),
    "densities": lambda x, y: pm.logp(pm.MvNormal.dist(y[:3], spd(x)), x.T) + pm.logcdf(pm.Normal.dist(), y),
    "left to PyTensor": lambda x, y: pt.sin(x) * y,
}


@pytest.mark.parametrize("name", FORMULAS)
def test_a_formula_has_pytensors_value_and_gradient(name):
    rng = np.random.default_rng(1)
    assert_agree(FORMULAS[name], rng.standard_normal((3, 17)), rng.standard_normal(17))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(mutually_broadcastable_shapes(num_shapes=3, max_dims=3, max_side=19), st.integers(0, 2))
def test_any_shapes_broadcast_and_reduce_alike(shapes, axis):
    def formula(a, b, c):
        values = pt.where(a < b, a * c, pt.exp(b) / (c**2 + 1)).T
        return values.sum(axis % values.ndim) if values.ndim else values

    rng = np.random.default_rng(1)
    assert_agree(formula, *(rng.standard_normal(shape) for shape in shapes.input_shapes))


STEPS = [
    lambda a, b: a + b,
    lambda a, b: a - b[::-1],
    lambda a, b: a * b,
    lambda a, b: pt.tanh(a) + b.sum(0),
    lambda a, b: pt.concatenate([a[:1], b[1:]]) + 1,
    lambda a, b: a[INDEX[:3]].inc(b),
    lambda a, b: pt.where(a > 0, b, pt.erfc(a)),
    lambda a, b: TENSORS.normal_tails(a)[1] + b[0, 0],
]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.tuples(st.sampled_from(STEPS), st.integers(1, 3), st.integers(1, 3)), min_size=1, max_size=7)
)
def test_results_may_be_used_once_often_or_never(steps):
    def formula(*values):
        for step, first, second in steps:
            values += (step(values[-first], values[-second]),)
        return values[-1]

    assert_agree(formula, *np.random.default_rng(1).standard_normal((3, 3, 17)))


def test_elementary_functions_keep_their_precision_and_their_limits():
    x = np.r_[np.linspace(-700, 700, 2001), -800, 800, -np.inf, np.inf, np.nan]
    positive = np.r_[np.geomspace(1e-300, 1e300, 2001), np.linspace(0.5, 2, 301), 0, -1, np.inf, np.nan]
    scores = np.linspace(-30, 30, 601)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(played(pt.exp, x)[0][0], np.exp(x), rtol=1e-14)
        np.testing.assert_allclose(played(pt.log, positive)[0][0], np.log(positive), rtol=1e-14, atol=1e-16)
    tails = played(lambda x: pt.stack(TENSORS.normal_tails(x)), scores)[0][0]
    np.testing.assert_allclose(tails, [stats.norm.cdf(scores), stats.norm.sf(scores)], rtol=1e-11)


def test_a_branch_that_is_not_taken_spoils_no_gradient():
    (_, gradient), _ = played(lambda x: pt.where(x > 0, pt.sqrt(x), 2 * x), np.array([4.0, -1.0]))
    np.testing.assert_allclose(gradient, [0.25, 2 * np.cos(1)])


RESPONSES = [irt.NormalOgive(), irt.Logistic(parameters=1), irt.Graded(), irt.PartialCredit()]
RESPONSES += [irt.Multidimensional({"a": ["I1", "I2", "I5"], "b": ["I3", "I4", "I5"]})]
TIMES = [irt.Weibull(), irt.Gamma(), irt.LogStudent(), irt.Exponential(), irt.ShiftedWeibull(), irt.BoxCox()]
TIMES += [irt.Cox(intervals=3), irt.LinearTransformation(intervals=3)]
MODELS = [irt.Model(response=part) for part in RESPONSES] + [irt.Model(response=None, time=t) for t in TIMES]


@pytest.mark.parametrize("model", [*MODELS, irt.Model.van_der_linden_2007()], ids=lambda model: model.title)
def test_every_model_with_its_kernels_has_the_density_and_gradient_of_its_stock_form(model):
    data = model.simulate(40, 5, design=4, seed=1).data
    form = model.to_pymc(data, marginal=True)
    flat = FlatModel(form, starting_values(model.given(data)), [])
    point = flat.start + 0.1 * np.random.default_rng(1).standard_normal(len(flat.start))
    direction = np.random.default_rng(2).standard_normal(len(point))

    def stock(point):
        return evaluate([form.logp()], flat.by_variable(flat.variables.split(point)))[0]

    logp, gradient = Evaluator(pickle.loads(pickle.dumps(flat.plain_recording()))).logp(point)

    assert logp == pytest.approx(stock(point), rel=1e-11)
    slope = (stock(point + 1e-6 * direction) - stock(point - 1e-6 * direction)) / 2e-6
    assert gradient @ direction == pytest.approx(slope, rel=1e-5, abs=1e-5)


def test_second_derivatives_of_the_marginal_model_are_those_of_its_gradient():
    model = irt.Model()
    data = model.simulate(20, 4, seed=1).data
    form = model.to_pymc(data, marginal=True)
    flat = FlatModel(form, starting_values(model.given(data)), [])
    direction = np.random.default_rng(1).standard_normal(len(flat.start))
    along = flat.variables.split(direction).values()
    slope = sum((g * v).sum() for g, v in zip(pt.grad(form.logp(), form.value_vars), along, strict=True))

    found = evaluate(pt.grad(slope, form.value_vars), flat.by_variable(flat.variables.split(flat.start)))

    evaluator = Evaluator(flat.plain_recording())
    above, below = (evaluator.logp(flat.start + step * direction)[1].copy() for step in (1e-6, -1e-6))
    np.testing.assert_allclose(np.concatenate([g.ravel() for g in found]), (above - below) / 2e-6, atol=1e-4)
