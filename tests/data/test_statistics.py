import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from irtempo.data.statistics import fisher_p, hypergeometric, q_values, robust_sd

quick = settings(derandomize=True, deadline=None, max_examples=40)


@quick
@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_q_values_and_the_robust_sd_are_those_of_scipy(p):
    for method in "bh", "by":
        expected = stats.false_discovery_control(p, method=method)
        np.testing.assert_allclose(q_values(p, dependent=method == "by"), expected, atol=1e-15)
    assert robust_sd(p) == pytest.approx(stats.median_abs_deviation(p, scale="normal"))


@quick
@given(st.lists(st.integers(0, 8) | st.integers(0, 2000), min_size=4, max_size=4))
def test_exact_tests_are_those_of_scipy(counts):
    table = np.reshape(counts, (2, 2))
    assert fisher_p(*table) == pytest.approx(stats.fisher_exact(table).pvalue, rel=1e-6)
    if table.any():
        sizes = table.sum(), table[:, 0].sum(), table[0].sum()
        tail = stats.hypergeom.sf(counts[0] - 1, *sizes)
        assert hypergeometric(*sizes)[counts[0] :].sum() == pytest.approx(tail, rel=1e-6)
