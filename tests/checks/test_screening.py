import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from irtempo.checks.screening import Screening, chi_square_score


def screened(z, fdr=0.05, null="auto", **options):
    return Screening.of(np.asarray(z, dtype=float), fdr, null, too_few="none", **options)


@given(st.lists(st.floats(-6, 6), min_size=1, max_size=40), st.floats(0.001, 0.4))
@settings(derandomize=True, deadline=None, max_examples=50)
def test_flags_follow_benjamini_and_hochberg_and_an_empirical_null_adds_none(z, fdr):
    p = stats.norm.sf(z)
    passing = np.sort(p)[np.sort(p) <= fdr * np.arange(1, len(p) + 1) / len(p)]

    flagged = screened([*z, np.nan], fdr, "model").flagged

    np.testing.assert_array_equal(flagged, [*(p <= passing.max(initial=-1)), False])
    assert not (screened([*z, np.nan], fdr, "empirical").flagged & ~flagged).any()


def test_widespread_misfit_gets_an_empirical_null_and_says_so():
    z = np.r_[np.random.default_rng(1).normal(0.5, 2, 2000), [14, 15]]

    result = screened(z)

    assert screened(z, null="model").flagged.sum() > 200
    assert list(np.flatnonzero(result.flagged)) == [2000, 2001]
    assert (result.centre, result.spread) == pytest.approx((0.5, 2), abs=0.15)
    assert "empirical null" in result.caveats("person")[0]


def test_a_few_culprits_leave_the_models_null_in_place():
    result = screened(np.r_[np.random.default_rng(1).standard_normal(1000), np.full(30, 6)])

    assert not result.empirical
    assert result.flagged[1000:].all()


def test_asking_for_an_empirical_null_does_not_make_sound_data_misfit():
    result = screened(stats.norm.ppf(np.linspace(0.01, 0.99, 200)) + 0.01, null="empirical")

    assert result.verdict == "ok"
    assert result.caveats("person")[0].startswith("As asked, each person is held against the others")


def test_misfit_is_not_widespread_if_nobody_is_significant():
    result = screened(np.repeat([-1.0, 0.5], [300, 700]))

    assert result.verdict == "ok"
    assert not result.caveats("person")


def test_chi_square_scores_keep_their_order_where_the_tail_underflows():
    z = chi_square_score(np.array([0, 3, 30, 3000, 30000.0]), 5)

    np.testing.assert_allclose(z[1:3], stats.norm.isf(stats.chi2.sf([3, 30], 5)))
    assert np.isfinite(z).all()
    assert (np.diff(z) > 0).all()


@pytest.mark.parametrize(("options", "words"), [({"fdr": 5}, "between 0 and 1"), ({"null": "x"}, "'auto'")])
def test_bad_settings_are_refused(options, words):
    with pytest.raises(ValueError, match=words):
        screened([1.0], **options)
