"""Each kind of fault is planted in clean data, and must be named, and only that."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import irtempo as irt
from irtempo import DataError, IrtempoWarning, ResponseData


def cells(responses, times):
    """The data as they are, past the checks on reading."""
    table = responses if times is None else times
    person, item = np.indices(table.shape).reshape(2, -1)
    values = (None if side is None else np.ravel(side) for side in (responses, times))
    return ResponseData.from_cells(table.index, table.columns, person, item, *values)


def found(responses, times):
    return {one.kind: one.labels for one in cells(responses, times).audit().findings}


@pytest.fixture
def saved(tmp_path):
    def save(responses, times):
        table = pd.concat([responses, times.add_suffix("_time")], axis=1).rename_axis("id")
        table.to_csv(tmp_path / "exam.csv")
        return tmp_path / "exam.csv"

    with warnings.catch_warnings(action="default", category=IrtempoWarning):
        yield save


NOT_DURATIONS = {
    "cumulative": (lambda t: t.cumsum(axis=1), "running_times"),
    "reset at half time": (lambda t: t.T.groupby(np.arange(12) // 6).cumsum().T, "running_times"),
    "remaining": (lambda t: 3000 - t.cumsum(axis=1), "running_times"),
    "epoch": (lambda t: 1.7e9 + t.cumsum(axis=1).round(), "running_times"),
    "shuffled clock": (
        lambda t: (32_400 + t.cumsum(axis=1)).sample(frac=1, axis=1, random_state=1),
        "running_times",
    ),
    "whole test": (lambda t: (0 * t).add(t.sum(axis=1), axis=0), "constant_times"),
    "item's number": (lambda t: 0 * t + np.arange(1, 13), "constant_times"),
    "one item fixed": (lambda t: t.assign(Q3=8.0), "constant_times"),
    "pages": (lambda t: t.T.groupby(np.arange(12) // 4).transform("mean").T.round(), "shared_times"),
    "one page": (lambda t: t.assign(Q4=t["Q3"]), "shared_times"),
    "copied": (lambda t: t.assign(Q9=t["Q3"] / 2), "copied_times"),
}


@pytest.mark.parametrize("persons", [30, 400])
@pytest.mark.parametrize("fault", NOT_DURATIONS)
def test_times_that_are_no_durations_are_refused_unless_left_out(exam, fault, persons):
    responses, times = exam(persons)
    spoil, kind = NOT_DURATIONS[fault]
    audit = cells(responses, spoil(times)).audit()
    assert [one.kind for one in audit.findings] == [kind]
    audit.require_sound(["response"])
    with pytest.raises(DataError, match="No sound fit"):
        irt.calibrate(audit.data)


@pytest.mark.parametrize("factor", [1000, 1 / 1000, 1 / 60])
def test_items_and_persons_in_another_unit_are_named(exam, factor):
    responses, times = exam()
    by_item, by_person = times.copy(), times.copy()
    by_item[["Q2", "Q7"]] *= factor
    by_person.iloc[:20] *= factor
    assert found(responses, by_item)["unit_in_doubt" if factor == 1 / 60 else "mixed_units"] == ("Q2", "Q7")
    assert found(responses, by_person)["mixed_units"] == tuple(times.index[:20])


def test_a_part_of_some_records_in_milliseconds_is_found(exam):
    responses, times = exam()
    times.iloc[:40, :3] *= 1000
    assert found(responses, times)["mixed_units"] == tuple(times.index[:40])


@pytest.mark.parametrize("start", [0, 6, 10])
@pytest.mark.parametrize("seconds", [0.5, 2])
def test_rapid_guesses_are_no_unit_and_no_dependence(exam, start, seconds):
    (responses, times), rng = exam(), np.random.default_rng(1)
    shape = 50, 12 - start
    responses.iloc[:50, start:] = 1.0 * (rng.random(shape) < 0.25)
    times.iloc[:50, start:] = seconds * rng.lognormal(0, 0.3, shape)
    assert found(responses, times) == {}


def test_an_essay_among_short_items_is_no_unit(exam):
    responses, times = exam()
    assert found(responses, times.assign(Q12=times["Q12"] * 50) / 4) == {}


@pytest.mark.parametrize("logged", ["at the limit", "a little late", "blank", "wrong"])
def test_the_advice_on_a_deadline_censors_the_late_answers(exam, saved, logged):
    responses, times = exam()
    late = times >= 60
    delay = np.random.default_rng(1).uniform(0, 0.4, late.shape)
    times = times.mask(late, {"at the limit": 60, "a little late": 60 + delay}.get(logged, np.nan))
    responses = responses.mask(late, np.nan if logged == "blank" else 0)
    path = saved(responses, (1000 * times).round())
    data = irt.read(path, time_unit="ms")
    (advice,) = (one.message.advice[0] for one in data.audit().findings if one.kind == "time_limit")
    data = irt.read(path, time_unit="ms", **advice.settings)
    assert data.times.censored.sum() == late.sum(axis=None)
    assert data.audit().findings == ()


def test_a_deadline_on_one_item_is_found(exam):
    responses, times = exam(1000)
    late = (times > times["Q5"].quantile(0.8)) & (times.columns == "Q5")
    assert found(responses.mask(late, 0), times.mask(late)) == {"time_limit": ("Q5",)}


def test_a_typing_error_is_refused_until_declared(exam, saved, paste):
    responses, times = exam(30, 6)
    responses.loc["S4", "Q2"] = 2
    path = saved(responses, times)
    with pytest.warns(IrtempoWarning, match="person 'S4' on item 'Q2'"):
        data = irt.read(path)
    with pytest.raises(DataError, match="missing_response=2"):
        irt.calibrate(data, irt.Model(response=irt.Graded()))
    data.subset(items=["Q1", "Q3"]).audit().require_sound(["response"])
    assert paste(path, 0).categories.max() == 2
    assert paste(path, 1).categories.max() == 3


@pytest.mark.parametrize(("code", "share"), [(0, 0.004), (6, 0.004), (0, 0.05), (6, 0.05)])
def test_a_code_beside_a_rating_scale_is_doubted(code, share):
    ratings = (
        irt.Model(response=irt.Graded()).simulate(300, 8, categories=5, seed=1).data.wide_responses() + 1
    )
    ResponseData.from_wide(ratings)
    with pytest.warns(IrtempoWarning, match=f"missing_response={code}"):
        ResponseData.from_wide(ratings.mask(np.random.default_rng(1).random(ratings.shape) < share, code))


def test_one_item_with_a_second_mark_is_no_stray_code(exam):
    responses, _ = exam()
    responses["Q1"] += responses.pop("Q2")
    assert ResponseData.from_wide(responses).notes == ()


def test_a_logarithm_below_zero_is_not_taken_for_a_code(exam):
    responses, times = exam()
    times.iloc[0, 0] = 0.883
    with pytest.raises(DataError, match="log_times=True"):
        ResponseData.from_wide(responses, np.log(times))


@pytest.mark.parametrize("turned", [7, 10])
def test_reversed_items_are_refused_and_turned_back(exam, saved, paste, turned):
    responses, times = exam(300, 20)
    spoilt = responses.copy()
    spoilt.iloc[:, :turned] = 1 - spoilt.iloc[:, :turned]
    with pytest.raises(DataError, match=f"{turned} items run against"):
        irt.calibrate(cells(spoilt, times))
    agreement = (paste(saved(spoilt, times)).wide_responses() == responses).mean(axis=None)
    assert agreement in ((0, 1) if turned == 10 else (1,))


def test_a_key_on_a_distractor_is_named(exam):
    responses, times = exam(300, 15)
    responses["Q4"] = (1 - responses["Q4"]) * (np.random.default_rng(1).random(300) < 0.4)
    assert found(responses, times) == {"backward_key": ("Q4",)}


def test_unreached_items_are_found_without_times(exam):
    responses, _ = exam(300, 20)
    assert found(responses, None) == {}
    responses.iloc[:60, 11:] = 0
    (named,) = found(responses, None).values()
    assert len(set(named) & set(responses.index[:60])) > max(15, 0.8 * len(named))


@pytest.mark.parametrize("mirrored", [0, 1])
def test_copied_answers_are_refused_and_left_out(exam, saved, paste, mirrored):
    responses, times = exam()
    responses["Q9"] = (responses["Q1"] - mirrored).abs()
    with pytest.raises(DataError, match="'Q1' and 'Q9'"):
        irt.calibrate(cells(responses, times))
    assert paste(saved(responses, times)).items.tolist() == responses.columns.drop("Q9").tolist()


def test_items_that_build_on_others_are_named(exam):
    responses, times = exam(1000)
    chained, including = responses.assign(Q2=responses["Q2"] * responses["Q1"]), times["Q3"] + times["Q8"] / 4
    assert found(chained, times) == {"dependent_answers": ("Q1", "Q2")}
    assert found(responses, times.assign(Q8=including)) == {"dependent_times": ("Q3", "Q8")}


def test_a_copy_is_found_in_a_sparse_design(exam):
    responses, _ = exam(1500, 200)
    responses["Q150"] = responses["Q7"]
    seen = np.random.default_rng(1).random(responses.shape) < 0.08
    seen[:, 149] = seen[:, 6]
    data = cells(responses, None).subset(cells=seen.ravel())
    assert [(one.kind, one.labels) for one in data.audit().findings] == [("copied_answers", ("Q7", "Q150"))]


def test_the_audit_opens_with_how_the_file_was_read(exam, saved):
    data = irt.read(saved(*exam()))
    text, page = " ".join(data.audit().text().split()), data.audit()._repr_html_()
    assert text.index(data.reading[0]) < text.index("200 persons, 12 items")
    assert page.index("<li>") < page.index("200 persons, 12 items")


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.data(), st.tuples(st.integers(1, 40), st.integers(1, 8)))
def test_any_cells_can_be_audited(data, shape):
    responses = data.draw(arrays(float, shape, elements=st.sampled_from([0, 1, 1, 2, np.nan])))
    times = data.draw(arrays(float, shape, elements=st.sampled_from([0.01, 1, 2, 30, 61.5, 9000, np.nan])))
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        audit = cells(pd.DataFrame(responses), pd.DataFrame(times)).audit()
        assert all("{" not in one.message.split("time_limit=")[0] for one in audit.findings)


@pytest.mark.parametrize("name", ["credential", "spatial_rotation", "act_form_x", "reading_testlets"])
def test_real_tests_draw_no_alarm(real_data, name):
    with warnings.catch_warnings(action="ignore", category=IrtempoWarning):
        table = pd.read_csv(real_data / f"{name}.csv.gz")
        data = (ResponseData.from_long if "item" in table else ResponseData.from_wide)(table)
    assert {one.kind for one in data.audit().findings} <= {"zero_times"}


def test_the_audit_names_a_likelier_key(exam):
    responses, _ = exam(400)
    chosen = pd.DataFrame(np.random.default_rng(1).choice(list("BCD"), responses.shape), *responses.axes)
    key = dict.fromkeys(responses.columns, "A") | {"Q4": "C"}
    audit = ResponseData.from_wide(chosen.mask(responses == 1, "A"), key=key).audit()
    assert audit.options.query("likelier_key").index.tolist() == [("Q4", "A")]
    assert ("likelier_key", ("Q4",)) in [(one.kind, one.labels) for one in audit.findings]
