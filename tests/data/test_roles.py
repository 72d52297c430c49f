"""Columns and rows get their roles from their values as well as their names."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import irtempo as irt
from irtempo import DataError, IrtempoWarning, ResponseData
from irtempo.data import Status


@pytest.fixture(autouse=True)
def no_unexpected_doubts():
    """Many of these tables rightly draw a warning."""
    with warnings.catch_warnings(action="ignore", category=IrtempoWarning):
        yield


def answers(quiz):
    """The pressed key, 1 or 2, and the right one."""
    key = quiz.long["item"].str[1:].astype(int) % 2 + 1
    return key.where(quiz.long["resp"] == 1, 3 - key), key


LONG = {
    "key pressed beside the mark": lambda q: q.long.assign(acc=q.long.resp, resp=answers(q)[0] - 1),
    "letters beside the mark": lambda q: q.long.assign(
        Correct=q.long.resp, resp=answers(q)[0].map(" fj".__getitem__)
    ),
    "a key called correct": lambda q: q.long.drop(columns="resp").assign(
        answer=answers(q)[0], correct=answers(q)[1]
    ),
    "a total called score": lambda q: q.long.rename(columns={"resp": "response"}).assign(
        score=q.long.groupby("id").resp.transform("sum")
    ),
    "full marks called points": lambda q: q.long.rename(columns={"resp": "y"}).assign(
        points=answers(q)[1] + 4
    ),
    "a wave called time": lambda q: q.long.rename(columns={"rt": "dwell_secs"}).assign(
        time=q.long.index // 60
    ),
    "a test's time called duration": lambda q: q.long.rename(columns={"rt": "time"}).assign(
        duration=q.long.groupby("id").rt.transform("sum")
    ),
    "a date called time": lambda q: q.long.rename(columns={"rt": "item_rt"}).assign(
        time=pd.date_range("2024-01-01", periods=len(q.long), freq="min")
    ),
    "rows counted by id": lambda q: q.long.rename(columns={"id": "name"}).assign(
        id=q.long.index, subject="Art"
    ),
    "a task beside the stimulus": lambda q: q.long.rename(columns={"item": "stimulus"}).assign(
        task=["a", "b"] * 72
    ),
    "a total for each person": lambda q: pd.concat(
        [q.long, q.long.groupby("id", as_index=False)[["resp", "rt"]].sum().assign(item="Total")]
    ),
    "practice and fixation": lambda q: pd.concat(
        [
            q.long.query("item == 'Q1'").assign(item="P1", phase="Practice"),
            q.long.assign(item="+", resp=None, rt=0.5, phase="fixation"),
            q.long.assign(phase="main"),
        ]
    ),
    "a key among the persons": lambda q: pd.concat(
        [q.long.assign(resp=answers(q)[0]), q.long.assign(id="KEY", resp=answers(q)[1], rt=None)[:6]]
    ),
    "a total under a foreign name": lambda q: pd.concat(
        [
            q.long,
            q.long.groupby("id", as_index=False)[["resp", "rt"]].sum().assign(item="Gesamt"),
        ]
    ),
    "means among the persons": lambda q: pd.concat(
        [q.long, q.long.groupby("item", as_index=False)[["resp", "rt"]].mean().assign(id="Schnitt")]
    ),
    "practice under a flag": lambda q: pd.concat(
        [q.long.query("item == 'Q1'").assign(item="P1", isPractice=1), q.long.assign(isPractice=0)]
    ),
    "the score so far": lambda q: q.long.rename(columns={"resp": "response"}).assign(
        score=q.long.groupby("id").resp.cumsum()
    ),
    "a response beside its response_time": lambda q: (
        q.long.set_axis(["subject_nr", "stim", "correct", "response_time"], axis=1)
    ).assign(response=answers(q)[0], acc=q.long.groupby("id").resp.expanding().mean().values * 100),
    "a condition that goes with the marks": lambda q: q.long.assign(
        easy=q.long.item.map(q.marks.mean() > q.marks.mean().median()).astype(int)
    ),
    "times that give their units": lambda q: q.long.assign(
        rt=[f"{time // 60:.0f} min {time % 60:.3f} secs" for time in q.long.rt]
    ),
    "spelt twice": lambda q: q.long.assign(
        id=q.long.id.mask(q.long.index == 1, "s1").mask(q.long.index == 8, "S2\N{ZERO WIDTH SPACE}"),
        item=q.long.item.mask(q.long.index == 14, "q3"),
    ),
}


def with_row(quiz, label, marks, times=np.nan, *, top=False):
    row = pd.DataFrame(
        [[label, *np.broadcast_to(marks, 6), *np.broadcast_to(times, 6)]], columns=quiz.wide.columns
    )
    return pd.concat([row, quiz.wide] if top else [quiz.wide, row], ignore_index=True)


def renamed(quiz, answer, time):
    return quiz.wide.set_axis(
        ["name", *(form.format(k) for form in (answer, time) for k in range(1, 7))], axis=1
    )


WIDE = {
    "full marks": lambda q: with_row(q, "Barème", 1, top=True),
    "sums": lambda q: with_row(q, "Gesamt", q.marks.sum(), q.times.sum()),
    "means": lambda q: with_row(q, "Moyenne", q.marks.mean().round(2), q.times.mean()),
    "means without a label": lambda q: with_row(q, "", q.marks.mean().round(2)),
    "extremes": lambda q: with_row(q, "Min", 0, q.times.min()),
    "means in the middle": lambda q: with_row(q, "Form 4a", q.marks.mean().round(2)).iloc[
        np.r_[:12, 24, 12:24]
    ],
    "a total numbered like an item": lambda q: q.wide.assign(Q7=q.marks.sum(axis=1).values),
    "means under a label with a number": lambda q: with_row(q, "Form 4a", q.marks.mean().round(2), 30.5),
    "a count of persons": lambda q: with_row(q, "N", 24, 24),
    "topics": lambda q: with_row(q, "Topic", ["algebra", "shape"] * 3, top=True),
    "percentages": lambda q: with_row(q, "p", [f"{p:.0%}" for p in q.marks.mean()]),
    "texts": lambda q: with_row(q, "Question", [f"What is {k} + 1?" for k in range(6)], top=True),
    "a total": lambda q: q.wide.assign(
        Punkte=q.marks.sum(axis=1).values, Punkte_time=q.times.sum(axis=1).values
    ),
    "subtotals": lambda q: q.wide.drop(columns=q.wide.columns[7:]).assign(
        Part1=q.marks.iloc[:, :3].sum(axis=1).values, Part2=q.marks.iloc[:, 3:].sum(axis=1).values
    ),
    "answers beside marks": lambda q: q.wide.rename(columns=lambda n: n + "_acc" * (len(n) == 2)).join(
        (2 - q.marks).add_suffix("_resp").reset_index(drop=True)
    ),
    "a key beside each answer": lambda q: q.wide.assign(
        **(3 - q.marks).reset_index(drop=True), **dict.fromkeys(q.marks.columns + "_key", 2)
    ),
    "a start and an end": lambda q: q.wide.iloc[:, :7].assign(
        **(q.times.cumsum(axis=1) - q.times).add_suffix("_start").reset_index(drop=True),
        **q.times.cumsum(axis=1).add_suffix("_end").reset_index(drop=True),
    ),
    "a school subject": lambda q: q.wide.assign(subject="Maths", task="Quiz 3"),
    "times in another language": lambda q: renamed(q, "Q{}", "Q{} durée"),
    "times under initials": lambda q: renamed(q, "iraw.{}", "idur.{}"),
}


@pytest.mark.parametrize("case", [*LONG, *WIDE])
def test_the_quiz_is_found_unaided(quiz, case):
    table = (LONG | WIDE)[case](quiz)
    for source in (quiz.saved(table), table):
        quiz.check(irt.read(source), timed=case != "subtotals")


def test_from_long_and_from_wide_judge_alike(quiz):
    quiz.check(ResponseData.from_long(LONG["key pressed beside the mark"](quiz)))
    marks, times = (table.assign(Summe=table.sum(axis=1)) * 1.0 for table in (quiz.marks, quiz.times))
    marks.loc["Mittel"], times.loc["Mittel"] = marks.mean(), times.mean()
    quiz.check(ResponseData.from_wide(marks, times))
    quiz.check(irt.read(quiz.saved(marks.reset_index()), times=quiz.saved(times.reset_index(), "times.csv")))


def number(labels):
    return labels.str[1:].astype(int)


ASKED = {
    "foreign names": lambda q: q.long.set_axis(["Schüler", "Aufgabe", "Punkte", "Dauer"], axis=1),
    "a mark under a foreign name": lambda q: q.long.assign(richtig=q.long.resp, resp=answers(q)[0]),
    "a key under a foreign name": lambda q: q.long.assign(
        resp=answers(q)[0].where(q.long.resp == 1, 3), soll=answers(q)[1]
    ),
    "a wave beside unnamed times": lambda q: q.long.rename(columns={"rt": "Dauer"}).assign(
        time=q.long.index % 5 % 2
    ),
    "one subject for all": lambda q: q.long.rename(columns={"id": "Kind"}).assign(subject="Maths"),
    "two times": lambda q: q.long.rename(columns={"rt": "latency"}).assign(duration=q.long.rt[::-1].values),
    "running totals": lambda q: q.long.assign(rt=q.clock),
    "running totals, wide": lambda q: q.wide.assign(
        **q.times.cumsum(axis=1).add_suffix("_time").reset_index(drop=True)
    ),
    "running totals in shuffled rows": lambda q: (
        q.long.assign(rt=q.clock)
        .sort_values("rt", ascending=False)
        .sort_values("id", key=number, kind="stable")
    ),
    "keys pressed beside a target": lambda q: q.long.assign(resp=answers(q)[0] - 1, target=answers(q)[1] - 1),
    "left and right beside a side": lambda q: q.long.assign(
        resp=answers(q)[0].map({1: "left", 2: "right"}), side=answers(q)[1].map({1: "left", 2: "right"})
    ),
    "a mark beside the score so far": lambda q: q.long.rename(columns={"resp": "ok"}).assign(
        score=q.long.groupby("id").resp.cumsum()
    ),
    "blocks called task": lambda q: q.long.rename(columns={"item": "word"}).assign(task=["a", "b"] * 72),
    "full marks under a label with a number": lambda q: with_row(q, "Max (1 pt)", 1, top=True),
    "items in milliseconds": lambda q: q.long.assign(rt=q.long.rt * np.where(q.long.item < "Q3", 1000, 1)),
    "copied rows": lambda q: pd.concat([q.long, q.long[:9]]),
    "visits": lambda q: pd.concat(
        [
            q.long.assign(rt=q.long.rt - (q.long.index < 9), resp=q.long.resp.mask(q.long.index < 9, 0)),
            q.long[:9].assign(rt=1),
        ]
    ),
    "an item after the times": lambda q: (
        q.wide.rename(columns={"Q6": "Extra"})
        .drop(columns="Q6_time")
        .pipe(lambda table: table[[*table.columns.drop("Extra"), "Extra"]])
    ),
    "a dash": lambda q: q.wide.assign(
        Q2=q.wide.Q2.astype(str).mask((q.wide.Q2 == 0) & (q.wide.index < 9), "-")
    ),
    "full marks among untimed persons": lambda q: with_row(q, "Barème", 1).iloc[:, :7],
    "several sets of times": lambda q: renamed(q, "Q{}", "Q{}_a").join(
        q.times.add_suffix("_b").reset_index(drop=True) / 2
    ),
    "a second attempt": lambda q: pd.concat([q.wide, q.wide[:2].assign(Q1=1, Q2=1)]),
}


@pytest.mark.parametrize("case", ASKED)
def test_one_message_leads_to_the_quiz(quiz, paste, case):
    data = paste(quiz.saved(ASKED[case](quiz)))
    quiz.check(data, timed=case not in ("an item after the times", "full marks among untimed persons"))


def test_marks_in_words_are_scored_by_one_option(quiz, paste):
    quiz.check(paste(quiz.saved(quiz.long.assign(resp=quiz.long.resp.map({1: "richtig", 0: "falsch"}))), 2))


def test_a_covariate_of_zeros_and_ones_draws_no_warning(exam):
    marks = exam(200, 8)[0].assign(bilingual=np.arange(200) % 2)
    assert irt.read(marks).notes == ()


def test_a_key_held_down_is_not_another_unit(exam):
    marks, times = exam(100, 12)
    rng = np.random.default_rng(0)
    marks[:10], times[:10] = rng.binomial(1, 0.2, (10, 12)), rng.lognormal(np.log(0.06), 0.3, (10, 12))
    assert "mixed_units" not in {
        found.kind for found in ResponseData.from_wide(marks, times).audit().findings
    }


def test_advice_on_codes_keeps_those_declared(quiz):
    table = quiz.long.assign(
        resp=quiz.long.resp.astype(str).mask(quiz.long.index < 3, pd.Series(["x", "y", "9"]))
    )
    with pytest.raises(DataError, match=r"missing_response=\['x', 'y'\]"):
        irt.read(table)
    with pytest.raises(DataError, match=r"missing_response=\['x', 'y', 9\]"):
        irt.read(table, missing_response=["x", "y"])


@pytest.mark.parametrize("sep", ",;\t|")
def test_a_small_table_is_found_under_many_titles(quiz, sep):
    path = quiz.folder / "titled.csv"
    path.write_text("A note on this quiz\n" * 12 + quiz.long[:2].round(1).to_csv(index=False, sep=sep))
    assert irt.read(path).time.tolist() == quiz.long.rt[:2].round(1).tolist()


@pytest.mark.parametrize("by_item", [False, True])
def test_a_header_may_take_two_lines(quiz, by_item):
    table = pd.concat({"Marks": quiz.marks, "Seconds": quiz.times}, axis=1)
    table = table.swaplevel(axis=1).sort_index(axis=1) if by_item else table
    above, below = (table.columns.get_level_values(k) for k in (0, 1))
    header = f",{','.join(above.where(~above.duplicated(), ''))}\nname,{','.join(below)}\n"
    (path := quiz.folder / "two.csv").write_text(header + table.to_csv(header=False))
    quiz.check(irt.read(path))


def test_unscored_options_are_not_passed_as_sound(exam):
    marks = exam(100, 12)[0]
    pressed = marks.where(np.arange(12) % 2 == np.zeros((100, 1)), 1 - marks)
    kinds = [
        {found.kind for found in ResponseData.from_wide(table).audit().findings} for table in (pressed, marks)
    ]
    assert "unrelated_answers" in kinds[0] - kinds[1]


def test_marks_that_disagree_are_not_chosen_between(quiz):
    table = quiz.long.assign(acc=quiz.long.resp[::-1].values)
    with pytest.raises(DataError, match="response='acc' or response='resp'"):
        irt.read(table)
    quiz.check(irt.read(table, response="resp"))


def test_persons_with_telling_names_or_results_stay(quiz):
    for label, marks, times in (
        ("Key", [1, 0, 1, 1, 0, 1], 20),
        ("S99", 1, np.nan),
        ("Zed", 1, 20),
        ("Max", 1, 20),
    ):
        assert irt.read(with_row(quiz, label, marks, times)).persons[-1] == label
    assert irt.read(with_row(quiz, "Total", 1), not_persons=[]).persons[-1] == "Total"


def test_labels_that_differ_in_case_stay_apart_if_they_share_an_item(quiz):
    assert len(irt.read(quiz.long.replace({"id": {"S2": "s1"}})).persons) == 24


@pytest.mark.parametrize("dtype", [object, "str"])
def test_a_trailing_nul_makes_no_second_person(quiz, dtype):
    quiz.check(irt.read(quiz.long.assign(id=quiz.long.id.mask(quiz.long.index == 0, "S1\0").astype(dtype))))


def test_an_item_among_the_items_is_scored_whatever_its_name(quiz):
    with pytest.warns(IrtempoWarning, match="'Bonus'"):
        data = irt.read(
            quiz.wide.rename(columns={"Q6": "Bonus"}).drop(columns="Q6_time").assign(female=[0, 1] * 12)
        )
    assert_array_equal(data.wide_responses(), quiz.marks)


def test_unnumbered_items_are_told_from_other_columns(quiz):
    marks = quiz.marks.set_axis(["cat", "dog", "elk", "fox", "gnu", "hen"], axis=1)
    data = irt.read(marks.assign(Alter=[11, 12] * 12, Klasse=["a", "b"] * 12, Punkte=marks.sum(axis=1)))
    quiz.check(data, timed=False)
    assert data.covariates.columns.tolist() == ["Alter", "Klasse", "Punkte"]


def test_times_alone_are_not_taken_for_responses(quiz, paste):
    assert_allclose(paste(quiz.saved(quiz.times.reset_index())).wide_times(), quiz.times)


def test_ratings_of_confidence_are_not_taken_for_times(quiz):
    confidence = np.random.default_rng(0).integers(1, 101, (24, 6))
    table = quiz.marks.join(pd.DataFrame(confidence, quiz.marks.index, quiz.marks.columns + "_conf"))
    with pytest.raises(DataError, match="time=None"):
        irt.read(table)


def test_a_dash_was_presented_unless_dashes_abound(quiz):
    table = quiz.marks.astype(str)
    table.iloc[0, 5] = "-"
    assert irt.read(table).status[5] == Status.SKIPPED
    table.iloc[::2, :3], table.iloc[1::2, 3:] = "-", "-"
    assert len(irt.read(table).item) == 71


def test_full_marks_in_a_table_without_labels_are_asked_about(quiz, paste):
    quiz.check(paste(quiz.saved(with_row(quiz, "", 1, top=True).drop(columns="name"))), labels=False)


def test_items_can_be_reversed_or_left_out(quiz):
    data = irt.read(quiz.wide, reverse="Q1", leave_out=["Q2"])
    assert_array_equal(data.wide_responses(), quiz.marks.assign(Q1=1 - quiz.marks.Q1).drop(columns="Q2"))


def test_a_fit_with_tuples_for_labels_can_be_saved(quiz, tmp_path):
    table = quiz.long.assign(
        id=[(1, (name, "a")) for name in quiz.long.id], item=[("x", q) for q in quiz.long.item]
    )
    fit = irt.calibrate(irt.read(table), sampler=irt.Laplace())
    fit.save(tmp_path / "fit.nc")
    back = irt.load(tmp_path / "fit.nc")
    assert (back.persons.index[0], back.items.index[0]) == ((1, ("S1", "a")), ("x", "Q1"))


def test_the_account_names_what_was_left_out(quiz):
    data = irt.read(quiz.saved(WIDE["means"](quiz).assign(age=11)), time_unit="min", rapid="keep")
    account = " ".join(data.reading)
    assert all(word in account for word in ("wide", "'name'", "'Moyenne'", "line 26", "'age'", "minutes"))
    back = ResponseData.from_dataset(data.subset(items=["Q1"]).to_dataset())
    assert (back.reading, back.rapid, back.time_unit) == (data.reading, "keep", 60)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(persons=st.integers(2, 40), items=st.integers(2, 8), seed=st.integers(0, 999), top=st.integers(1, 6))
def test_clean_tables_lose_nothing(exam, persons, items, seed, top):
    marks, times = exam(persons, items, seed)
    marks = marks * np.random.default_rng(seed).integers(1, top + 1, marks.shape)
    with warnings.catch_warnings(action="ignore"):
        data = irt.read(marks.join(times.add_suffix("_time")), lowest_code=0)
        for found in (data, irt.read(data.to_frame(), lowest_code=0)):
            assert_array_equal(found.wide_responses(), marks)
            assert_array_equal(found.wide_times(), times)
