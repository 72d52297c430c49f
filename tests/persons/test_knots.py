"""Curves that are interpolated between positions, against those of every slot."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import irtempo as irt
from irtempo._compiled.tape.graphs import evaluate
from irtempo.graph.start import starting_values
from irtempo.model.item_table import items_from_columns
from irtempo.model.terms.knots import KNOTS, interpolation
from irtempo.persons import Grid, posterior
from irtempo.samplers.nuts.flat import Evaluator, FlatModel


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.sets(st.integers(0, 200), min_size=1, max_size=30), min_size=1, max_size=4))
def test_polynomials_are_reproduced_however_uneven_the_positions(positions):
    group = np.repeat(np.arange(len(positions)), [*map(len, positions)])
    x = np.concatenate([[*own] for own in positions]) / 200 - 0.5
    values = (x + group) ** (KNOTS - 1) - x

    knots, (sources, shares) = interpolation(group, x)

    assert len(knots) == sum(min(len(own), KNOTS) for own in positions)
    np.testing.assert_allclose((values[knots][sources] * shares).sum(axis=1), values, atol=1e-9)
    assert np.abs(shares).sum(axis=1).max() < 2**KNOTS


@pytest.mark.parametrize("response", [irt.NormalOgive(), irt.Graded()])
@pytest.mark.parametrize(("effect", "error"), [(0.5, 1e-5), (2.0, 0.01)])
def test_the_likelihood_is_that_of_every_slot(response, effect, error):
    model = irt.Model(response=response, terms=[irt.PositionEffect()])
    data, truth = model.simulate(100, pd.DataFrame({"difficulty_by_position": [effect] * 20}), seed=1)
    model, cells = (problem := model.given(data)).model, problem.cells
    items = items_from_columns(truth.items, model.item_names)
    assert cells.of_responses(response.names)[1].blends

    blended, exact = (
        posterior(model, items, truth.cohort, cells, grid=g) for g in (Grid.standard(7, 96), None)
    )

    np.testing.assert_allclose(blended.log_evidence, exact.log_evidence, atol=error)


def test_the_tape_has_the_density_and_the_gradient_of_the_stock_form():
    model, rng = irt.Model(terms=[irt.PositionEffect()]), np.random.default_rng(1)
    data = replace(model.simulate(60, 16, seed=1).data, rapid="keep")
    problem, form = model.given(data), model.to_pymc(data, marginal=True)
    assert problem.cells.of_responses(model.response.names)[1].blends
    flat = FlatModel(form, starting_values(problem), [])
    point, direction = flat.start + 0.1 * rng.normal(size=(2, len(flat.start)))

    logp, gradient = Evaluator(flat.plain_recording()).logp(point)

    below, at, above = (
        evaluate([form.logp()], flat.by_variable(flat.variables.split(point + step * direction)))[0]
        for step in (-1e-6, 0, 1e-6)
    )
    assert logp == pytest.approx(at, rel=1e-11)
    assert gradient @ direction == pytest.approx((above - below) / 2e-6, rel=1e-5)
