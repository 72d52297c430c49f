"""Changes of variables, against numerical Jacobians."""

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import irtempo as irt
from irtempo.graph import transforms


def log_jacobian(function, point, step=1e-5):
    columns = [(function(point + shift) - function(point - shift)) for shift in step * np.eye(len(point))]
    return np.linalg.slogdet(np.array(columns) / (2 * step))[1]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    response=st.sampled_from(
        [None, irt.NormalOgive(), irt.Logistic(parameters=1), irt.NormalOgive(guessing="correlated")]
    ),
    kind=st.sampled_from(["log", "paper"]),
    values=arrays(float, 5, elements=st.floats(-2, 2)),
)
def test_coordinates_invert_and_report_their_jacobian(response, kind, values):
    coordinates = irt.Model(response=response, item_domain=irt.ItemDomain(coordinates=kind)).coordinates
    working = values[: len(coordinates.labels)]

    items = coordinates.to_items(working, working=True)
    own, log_slopes = coordinates.from_working(working)

    np.testing.assert_allclose(coordinates.to_matrix(items, working=True), working, atol=1e-12)
    np.testing.assert_allclose(coordinates.to_matrix(items), own, atol=1e-12)
    np.testing.assert_allclose([*coordinates.to_items(own).values()], [*items.values()], atol=1e-12)
    expected = log_jacobian(lambda point: coordinates.from_working(point)[0], working)
    assert log_slopes.sum() == pytest.approx(expected, abs=1e-7)


def test_paper_coordinates_are_the_papers():
    items = {"discrimination": 2.0, "difficulty": 0.3, "time_discrimination": 1.5, "time_intensity": 4.0}

    np.testing.assert_allclose(irt.Model.van_der_linden_2007().coordinates.to_matrix(items), [2, 0.6, 1.5, 4])


@pytest.mark.parametrize(
    ("transform", "size", "free"),
    [
        (transforms.ShiftedLog(), 1, slice(None)),
        (transforms.RootOdds(), 1, slice(None)),
        (transforms.PartialCorrelations(2), 1, np.tril_indices(2, -1)),
        (transforms.PartialCorrelations(4), 6, np.tril_indices(4, -1)),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_transforms_invert_and_report_their_jacobian(transform, size, free):
    x = pt.vector()
    outputs = [value := transform.backward(x), transform.forward(value), transform.log_jac_det(x).sum()]
    evaluate = pytensor.function([x], outputs, mode=pytensor.compile.Mode("py", None))

    for point in np.random.default_rng(1).normal(0, 1, (5, size)):
        value, back, reported = evaluate(point)
        np.testing.assert_allclose(back, point, atol=1e-9)
        assert reported == pytest.approx(log_jacobian(lambda at: evaluate(at)[0][free], point), abs=1e-6)
        if value.ndim == 2:
            np.testing.assert_allclose(np.diag(value @ value.T), 1)
