"""Tables as Qualtrics, Moodle, jsPsych and PsychoPy write them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import irtempo as irt
from irtempo import DataError, IrtempoWarning
from irtempo.data import Status


def qualtrics(quiz, timer, *, before=False, **last):
    about = {"StartDate": "2024-03-01 10:00:00", "EndDate": "2024-03-01 10:09:00", "Status": "IP Address"}
    about |= {"IPAddress": "192.0.2.1", "Progress": 100, "Finished": 1, "ResponseId": quiz.marks.index}
    table = pd.DataFrame(about, quiz.marks.index)
    for k, item in enumerate(quiz.marks, 1):
        time = quiz.times[item]
        clicks = {"First Click": time / 3, "Last Click": time / 2, "Page Submit": time, "Click Count": 2}
        parts = [{item: quiz.marks[item]}, {f"{timer(k)}_{name}": value for name, value in clicks.items()}]
        table = table.assign(**parts[before], **parts[not before])
    table = table.assign(SC0=quiz.marks.sum(axis=1), **last)
    top = [["Text of " + name for name in table], [f'{{"ImportId":"{name}"}}' for name in table]]
    preview = table[:1].assign(Status="Survey Preview", ResponseId="R_0")
    return quiz.saved(pd.concat([pd.DataFrame(top, columns=table.columns), preview, table]))


@pytest.mark.parametrize("before", [False, True])
@pytest.mark.parametrize("timer", ["Q{}".format, "Q{}_timer".format, "T{}".format, lambda k: f"Q{k + 20}"])
def test_qualtrics(quiz, timer, before):
    data = irt.read(qualtrics(quiz, timer, before=before))
    quiz.check(data)
    assert "IPAddress" not in data.covariates


def test_qualtrics_timers_that_could_belong_either_way(quiz, paste):
    quiz.check(paste(qualtrics(quiz, lambda k: f"Q{k + 20}", Q40=3)))


def moodle(quiz, questions):
    about = {"Surname": quiz.marks.index, "First name": "A", "State": "Finished", "Grade/10.00": "5.00"}
    table = pd.DataFrame(about, quiz.marks.index).join(questions)
    unfinished = dict.fromkeys(table, "-") | {"Surname": "Late", "First name": "B", "State": "In progress"}
    average = dict.fromkeys(questions, "0.50") | {"Surname": "Gesamtdurchschnitt", "Grade/10.00": "5.00"}
    return quiz.saved(pd.concat([table, pd.DataFrame([unfinished, average])]))


def test_moodle_grades(quiz):
    grades = quiz.marks.map(["0.00", "1.67"].__getitem__).rename(columns=lambda name: f"Q. {name[1:]} /1.67")
    wrong = np.flatnonzero(quiz.marks["Q6"] == 0)[0]
    grades.iloc[wrong, 5] = "-"
    data = irt.read(moodle(quiz, grades))
    quiz.check(data, timed=False, labels=False)
    assert np.flatnonzero(data.status == Status.SKIPPED).tolist() == [6 * wrong + 5]

    grades.iloc[:3, 0] = ["0.83", "1.67", "Requires grading"]
    assert_array_equal(irt.read(moodle(quiz, grades)).wide_responses().iloc[:3, 0], [1, 2, np.nan])


def test_moodle_responses(quiz):
    columns = {}
    for k, item in enumerate(quiz.marks, 1):
        columns |= {
            f"Response {k}": quiz.marks[item].map(["Lyon", "Paris"].__getitem__),
            f"Right answer {k}": "Paris",
        }
    quiz.check(irt.read(moodle(quiz, pd.DataFrame(columns))), timed=False, labels=False)


def test_jspsych(quiz, run):
    test = quiz.long.set_axis(["subject", "stimulus", "correct", "rt"], axis=1)
    test = test.assign(
        correct=test.correct.map(["false", "true"].__getitem__), rt=test.rt * 1000, task="test"
    )
    screens = test.assign(stimulus="<p>+</p>", correct="", rt="null", task="cross")
    log = pd.concat([test[::6].assign(task="practice", stimulus="easy.png"), screens, test])
    log = log.sort_index(kind="stable").assign(
        trial_type="html-keyboard-response", time_elapsed=range(len(log))
    )
    with pytest.warns(IrtempoWarning, match="practice"):
        quiz.check(irt.read(quiz.saved(log)))
    quiz.check(irt.read(quiz.saved(log), rows={"task": "test"}))
    assert "24 persons, 6 items" in run(f"audit {quiz.saved(log)} --rows task=test")
    with pytest.raises(DataError, match="No row has 'main' in column 'task'"):
        irt.read(log, rows={"task": "main"})


def test_psychopy(quiz):
    long = quiz.long
    trials = {"word": long.item, "trials.thisN": long.index % 6, "trials.thisIndex": long.index % 6}
    trials |= {"answer.keys": "left", "answer.corr": long.resp, "answer.rt": long.rt.map("[{}]".format)}
    practice = pd.DataFrame({"prac_resp.corr": 1, "prac_resp.rt": 2.5, "participant": long.id})
    welcome = pd.DataFrame({"go.keys": "space", "go.rt": 9.1, "participant": long.id.unique()})
    log = pd.concat([welcome, practice, pd.DataFrame(trials).assign(participant=long.id)])
    quiz.check(irt.read(quiz.saved(log.assign(expName="quiz"))))
