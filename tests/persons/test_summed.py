import itertools

import numpy as np
import pytest

from irtempo.persons.summed import summed_score_probabilities


@pytest.mark.parametrize("seed", range(4))
def test_the_recursion_equals_a_sum_over_all_patterns(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 5, size=5)
    chances = rng.random((4, 5, 3)) * (np.arange(4)[:, None] < counts)[..., None]
    chances /= chances.sum(axis=0)
    expected = np.zeros(((counts - 1).sum() + 1, 3))
    for pattern in itertools.product(*map(range, counts)):
        expected[sum(pattern)] += chances[pattern, range(5)].prod(axis=0)

    np.testing.assert_allclose(summed_score_probabilities(chances), expected)
