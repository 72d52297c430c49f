"""The hand-written numerics, against SciPy. All but the vectorised likelihood run as plain Python."""

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import irtempo as irt
from irtempo.samplers.gibbs.accelerated import chart, draws, layout, ogive

quick = settings(derandomize=True, deadline=None, max_examples=60)
slopes, intercepts, guessing = st.floats(0.05, 4), st.floats(-4, 4), st.just(0.0) | st.floats(0.001, 0.5)
LINKED = np.array([0, 1, 3])
SCALE = np.array([[2.0, 0.5, -0.3], [0.5, 1.0, 0.2], [-0.3, 0.2, 0.7]])


@pytest.fixture(scope="module")
def arranged():
    model = irt.Model(response=irt.NormalOgive(guessing=0), time=None)
    problem = model.given(model.simulate(persons=1003, items=3, design=2, seed=1).data)
    data, priors = layout.arrange_data(problem), layout.arrange_priors(problem)
    return problem, data, layout.starting_state(problem, data, priors, np.random.default_rng(1), latent=False)


@numba.njit
def item_likelihood(state, rows, a, d, c):
    ogive.tabulate_abilities(state)
    ogive.gather(state, rows, 1, 1)
    return ogive.item_likelihood(state, rows, 1, a, d, c, 0.0)


@quick
@given(a=slopes, d=intercepts | st.sampled_from([-14.0, 14.0]), c=guessing)
def test_the_fast_likelihood_is_the_normal_ogive(arranged, a, d, c):
    problem, data, state = arranged
    person, _, right = (column[problem.data.answers.item == 1] for column in problem.data.answers)

    def exact(a, d, c):
        eta = a * state.persons[0, person] - d
        log_right = np.logaddexp(special.log_ndtr(eta), np.log(c or 1e-300) + special.log_ndtr(-eta))
        return np.where(right, log_right, np.log1p(-c) + special.log_ndtr(-eta)).sum()

    total, gradient, _ = item_likelihood(state, data.answers_by_item, a, d, c)

    if np.abs(a * state.persons[0] - d).max() > ogive.FARTHEST:  # only the leading term is kept out there
        assert total == pytest.approx(exact(a, d, c), rel=2e-3)
    else:
        assert total == pytest.approx(exact(a, d, c), rel=2e-6)
        steps = 1e-6 * np.eye(3)[: 3 if c else 2]
        slope = [(exact(*(step + (a, d, c))) - exact(*(-step + (a, d, c)))) / 2e-6 for step in steps]  # noqa: RUF005
        np.testing.assert_allclose(gradient[: len(slope)], slope, rtol=1e-4, atol=0.01)


@quick
@given(a=slopes, d=intercepts, c=guessing)
def test_the_chart_is_one_to_one_with_the_derivatives_it_states(a, d, c):
    place, step = chart.locate(a, d, c), (3e-8, -2e-8, 5e-8)
    near = chart.locate(a + step[0], d + step[1], special.expit(special.logit(c) + step[2]))

    np.testing.assert_allclose(chart.curve_at(place.steepness, place.easiness, c), (a, d), atol=1e-8)
    np.testing.assert_allclose(
        chart.along(place, step), np.subtract(near[:2], place[:2]), rtol=1e-3, atol=1e-13
    )
    np.testing.assert_allclose(chart.step_for(place, *chart.along(place, step), step[2]), step, rtol=1e-6)


@pytest.mark.parametrize("bound", [-2.0, 0.0, 1.5, 40.0])
def test_truncated_normal_draws(bound):
    rng = np.random.default_rng(1)

    sample = [draws.normal_above(rng, bound) for _ in range(4000)]

    assert stats.kstest(sample, stats.truncnorm(bound, np.inf).cdf).pvalue > 0.001


def test_wishart_draws_use_the_linked_rows_only():
    rng, inside, root = np.random.default_rng(1), np.ix_(LINKED, LINKED), np.zeros((5, 5))
    root[inside] = SCALE
    draws.cholesky(root, LINKED)
    sample = np.zeros((2000, 5, 5))

    for result in sample:
        draws.wishart(rng, root.copy(), 4.5, LINKED, result)

    reference = stats.wishart(4.5, SCALE).rvs(len(sample), rng)
    assert stats.ks_2samp(sample[:, *inside], reference).pvalue.min() > 0.001
    assert not sample[:, 2].any()


def test_inversion_gives_the_log_determinant_or_nan():
    inside, (matrix, inverse) = np.ix_(LINKED, LINKED), np.zeros((2, 5, 5))
    matrix[inside] = SCALE

    assert draws.invert(matrix, LINKED, inverse) == pytest.approx(np.linalg.slogdet(SCALE)[1])
    np.testing.assert_allclose(inverse[inside], np.linalg.inv(SCALE))
    assert np.isnan(draws.invert(matrix - 0.9 * np.eye(5), LINKED, inverse))
