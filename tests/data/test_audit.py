import numpy as np
import pytest
from numpy.testing import assert_allclose

from irtempo import IrtempoWarning, ResponseData
from irtempo.data.audit.audit import Audit


def findings(responses, times, **options):
    return {
        found.kind: found.labels
        for found in ResponseData.from_wide(responses, times, **options).audit().findings
    }


def test_tables_match_pandas(exam):
    responses, times = exam()
    audit = ResponseData.from_wide(responses, times).audit()
    rest = responses.rsub(responses.sum(axis=1), axis=0)

    assert_allclose(audit.items["proportion_right"], responses.mean())
    assert_allclose(audit.items["median_time"], times.median())
    assert_allclose(audit.items["rest_correlation"], responses.corrwith(rest), atol=1e-5)
    assert_allclose(audit.persons["median_time"], times.median(axis=1))


@pytest.mark.parametrize(("persons", "items", "runs"), [(30, 20, 100), (1000, 9, 20)])
def test_clean_data_rarely_draw_a_finding(exam, persons, items, runs):
    tables = (exam(persons, items, seed) for seed in range(runs))
    kinds = [findings(responses, times.round()).keys() - {"constant_items"} for responses, times in tables]
    assert np.mean([bool(found) for found in kinds]) <= 0.05


def test_absentees_do_not_hide_a_backward_key(exam):
    responses, times = exam(300, 20)
    responses["Q4"] = 1 - responses["Q4"]
    responses.iloc[:60] = 0
    found = findings(responses, times)
    assert found["backward_key"] == ("Q4",)
    assert set(responses.index[:60]) <= set(found["all_zero_rows"])


def test_constant_untimed_and_unseen_items_and_an_empty_row(exam):
    responses, times = exam(24, 10)
    responses["Q1"], responses["Q2"], responses["Q3"], times[["Q3", "Q4"]] = 1.0, 0.0, np.nan, np.nan
    responses.loc["S2"] = times.loc["S2"] = np.nan
    assert findings(responses, times) == {
        "constant_items": ("Q1", "Q2"),
        "unseen_items": ("Q3",),
        "untimed_items": ("Q4",),
        "empty_persons": ("S2",),
    }


def test_forms_are_unlinked_until_an_item_is_shared(exam):
    responses, _ = exam()
    responses.iloc[:100, 6:] = responses.iloc[100:, :5] = np.nan
    assert "unlinked_forms" not in findings(responses, None)
    responses.iloc[100:, 5] = np.nan
    assert findings(responses, None)["unlinked_forms"] == ("Q1", "Q7")


def test_a_tail_coded_wrong_is_warned_of_once(exam):
    responses, times = exam()
    responses.iloc[:8, -5:], times.iloc[:8, -5:] = 0, np.nan
    with pytest.warns(IrtempoWarning, match="8 persons end the test"):
        data = ResponseData.from_wide(responses, times)
    data.audit().warn()
    assert [found.kind for found in data.audit().findings] == ["wrong_tail"]


def test_times_lost_at_random_are_no_tail(exam):
    responses, times = exam(2000)
    assert findings(responses, times.mask(np.random.default_rng(1).random(times.shape) < 0.2)) == {}


def test_an_undeclared_limit_is_warned_of_before_fitting(exam):
    responses, times = exam()
    with pytest.warns(IrtempoWarning, match="maximum, 60 s"):
        ResponseData.from_wide(responses, times.clip(upper=60)).audit().warn()
    assert findings(responses, times.clip(upper=60), time_limit=60) == {}


def test_a_time_of_many_hours_is_named_and_kept(exam):
    responses, times = exam()
    times.loc["S3", "Q2"] = 72_000
    with pytest.warns(IrtempoWarning, match="20.0 hours, for person 'S3' on item 'Q2'"):
        assert ResponseData.from_wide(responses, times).time.max() == 72_000


def test_anchored_items_need_no_varied_answers(exam):
    responses, times = exam(24, 10)
    responses["Q1"], responses["Q2"], responses["Q3"], times["Q3"] = 1.0, 0.0, np.nan, np.nan
    data = ResponseData.from_wide(responses, times)
    (found,) = Audit(data, anchored=data.items.isin(["Q1", "Q3"])).findings
    assert (found.kind, found.labels) == ("constant_items", ("Q2",))


def staircase(adaptive, backward=None):
    """Rasch answers to 20 of 100 items, each the nearest to the ability so far, or else drawn at random."""
    rng, difficulty = np.random.default_rng(1), np.linspace(-3, 3, 100)
    ability, guess, responses = rng.normal(size=2000), np.zeros(2000), np.full((2000, 100), np.nan)
    for step in range(20):
        distance = np.abs(guess[:, None] - difficulty) * adaptive + 0.3 * rng.random(responses.shape)
        item = np.where(np.isnan(responses), distance, np.inf).argmin(axis=1)
        right = rng.logistic(size=2000) < 1.7 * (ability - difficulty[item])
        responses[np.arange(2000), item] = right ^ (item == backward)
        guess += (right - 0.5) * 2.5 / (step + 2)
    return responses


def test_an_adaptive_test_is_said_to_need_its_bank_unless_its_items_are_known():
    data = ResponseData.from_wide(staircase(adaptive=True))

    def kinds(anchored):
        return {found.kind for found in Audit(data, anchored).findings}

    assert "unanchored" in kinds(np.arange(100) % 10 == 0)
    assert "unanchored" not in kinds(np.arange(100) % 10 != 0)


def test_an_adaptive_test_casts_no_doubt_on_its_keys():
    audit = ResponseData.from_wide(staircase(adaptive=True)).audit()
    assert {found.kind for found in audit.findings} - {"constant_items", "unseen_items"} == {
        "adaptive",
        "unanchored",
    }
    assert audit.items["rest_correlation"].isna().all()


def test_a_backward_key_is_still_found_among_randomly_drawn_items():
    found = findings(staircase(adaptive=False, backward=50), None)
    assert found["backward_key"] == (51,)
    assert "adaptive" not in found
