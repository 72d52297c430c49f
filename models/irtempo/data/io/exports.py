"""What Qualtrics, Moodle, jsPsych and PsychoPy write, brought into the shape of an ordinary table."""

import re
from collections.abc import Hashable
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from irtempo.advice import use
from irtempo.data.io.draft import MOST_NAMED, Draft
from irtempo.data.io.numbers import to_numbers
from irtempo.data.io.pairing import family
from irtempo.data.io.roles import close_call
from irtempo.data.io.values import STAMP, is_filled
from irtempo.data.names import candidates, numbers_in, plain
from irtempo.errors import DataError, listed

_TIMER = re.compile(r"(.+?)[\W_]+(Page.Submit|First.Click|Last.Click|Click.Count)", re.IGNORECASE)
_QUALTRICS = re.compile(
    "startdate|enddate|status|ipaddress|progress|durationinseconds|finished|recordeddate|responseid|recipient.*"
    "|external(data)?reference|locationl.*|distributionchannel|userlanguage"
)
_OUT_OF = re.compile(r"(.+?) ?/ ?([0-9]+[.,][0-9]+)")  # Q. 1 /1.00 and Grade/10.00
_UNGRADED = dict.fromkeys(["requires grading", "not yet graded"], np.nan)


def is_trial_log(table: pd.DataFrame) -> bool:
    """Whether jsPsych or PsychoPy wrote a table, which is then long."""
    return _is_jspsych(table) or _is_psychopy(table)


def adapt_long(draft: Draft) -> None:
    """Choose the rows, columns and unit of a log of trials."""
    if _is_jspsych(draft.table):
        _jspsych(draft)
    elif _is_psychopy(draft.table):
        _psychopy(draft)


def adapt_wide(draft: Draft) -> None:
    """Choose the rows and columns of a survey's or a quiz's results."""
    names = [str(name) for name in draft.table.columns]
    if sum(bool(_QUALTRICS.fullmatch(plain(name))) for name in names[:20]) >= 6 or any(map(_is_timer, names)):
        _qualtrics(draft)
    elif (
        sum("/" in name and bool(_OUT_OF.fullmatch(name)) for name in names) > 1 or "Right answer 1" in names
    ):
        _moodle(draft)


def _is_jspsych(table: pd.DataFrame) -> bool:
    return {"trial_type", "time_elapsed"} <= set(table.columns)


def _is_psychopy(table: pd.DataFrame) -> bool:
    return any(str(name).endswith((".thisN", ".thisTrialN")) or name == "expName" for name in table.columns)


def _is_timer(name: Hashable) -> bool:
    return plain(name).endswith("pagesubmit") and bool(_TIMER.fullmatch(str(name)))


def _jspsych(draft: Draft) -> None:
    draft.say("The table is a jsPsych log.")
    if draft.rules.time_unit is None and str(draft.named("time") or "rt") in ("rt", "time_elapsed"):
        draft.rules = replace(draft.rules, time_unit="ms")
    # Every screen has a row. Only the trials of the test were marked, or else had an answer to give.
    names = [name for role in ("mark", "key") for name in candidates(role, draft.table.columns)]
    if names := [name for name in names if is_filled(draft.table[name]).any()]:
        marked = np.any([is_filled(draft.table[name]) for name in names], axis=0)
        if not draft.rules.rows:
            draft.leave_out(~marked, f"they are screens with nothing in {listed(names)}")
    elif not draft.rules.rows and {"response", "stimulus"} <= set(draft.table.columns):
        answered = pd.Series(is_filled(draft.table["response"])).groupby(draft.table["stimulus"].to_numpy())
        draft.leave_out(
            ~answered.transform("any").eq(True).to_numpy(), "they are screens that nobody answers"
        )


def _psychopy(draft: Draft) -> None:
    """A keyboard called key_resp writes key_resp.keys, .corr and .rt, on the rows of its own loop."""
    draft.say("The table is a PsychoPy log.")
    names = [str(name) for name in draft.table.columns]
    ending = ".corr" if draft.rules.key is None and any(name.endswith(".corr") for name in names) else ".keys"
    filled = {name: is_filled(draft.table[name]).sum() for name in names if name.endswith(ending)}
    own = [name for name in filled if not re.search("prac|train|instr", name.lower())] or list(filled)
    own = [name for name in own if 2 * filled[name] > max(filled[other] for other in own)]
    if (response := draft.named("response")) is None and own:
        response = own[0] if len(own) == 1 else close_call("response", list(own))
        draft.assume(response=response)
    if component := str(response).rpartition(".")[0]:
        ran = [draft.table[name] for name in names if name.rpartition(".")[0] == component]
        rows = np.any([column.notna() & (column != "") for column in ran], axis=0)
        draft.leave_out(~rows, f"they are not trials of '{component}'")
    if (time := f"{component}.rt") in names:
        draft.assume(time=time)
    texts = draft.table.select_dtypes(exclude="number").filter(regex=r"\.(rt|time)$").astype("str")
    first = {name: text.str.replace(r"^\[([^,\]]*).*", r"\1", regex=True) for name, text in texts.items()}
    draft.revise(draft.table.assign(**first))  # of several presses or clicks
    conditions = [name for name in names if name.endswith(".thisIndex") and draft.sample[name].filled.all()]
    if conditions and not candidates("item", names):
        draft.assume(item=max(conditions, key=lambda name: len(draft.sample[name].distinct)))


def _qualtrics(draft: Draft) -> None:
    draft.say("The table is a Qualtrics export.")
    about = [name for name in draft.table.columns if _QUALTRICS.fullmatch(plain(name))]
    timers = [name for name in draft.table.columns if _is_timer(name)]
    plainly = {plain(name): name for name in about}
    if (witness := plainly.get("startdate", next(iter(timers), None))) is not None:
        headings = np.zeros(len(draft.table), dtype=bool)
        headings[:2] = np.isinf(top := draft.sample[witness].numbers[:2]) & (top != STAMP)
        draft.leave_out(headings, "they hold the questions' texts and Qualtrics's own names")
    if "status" in plainly and not any(plain(name) == "status" for name in draft.rules.rows or {}):
        status = draft.table[plainly["status"]].astype("str").str.lower()
        draft.leave_out(
            status.str.fullmatch(r"(1|2|8|9|12|17)(\.0)?|.*(preview|test|spam).*").to_numpy(bool),
            "they are previews, tests or spam",
        )
    if "responseid" in plainly:
        draft.assume(person=plainly["responseid"])
    draft.select_rows()
    draft.rules = replace(draft.rules, rows=None)
    draft.drop_columns([name for name in about if name != draft.named("person")], "they describe the session")
    if draft.columns.time_columns is None:
        clicks = [name for name in draft.table.columns if _TIMER.fullmatch(str(name)) and name not in timers]
        draft.drop_columns(clicks, "they count or time clicks")
        draft.timers = _timed_questions(draft, timers)
        lost = [name for name in timers if name not in draft.timers.values()]
        draft.drop_columns(lost, "they do not time a page with one question")


def _timed_questions(draft: Draft, timers: list[Hashable]) -> dict[Hashable, Hashable]:
    """The timer of each question: the one named after it, or else the one beside it."""
    names = list(draft.table.columns)
    questions = [
        name
        for name in names
        if name not in timers
        and name != draft.named("person")
        and not re.fullmatch(r"SC[0-9]+|.*_TEXT|.*_DO(_.*)?", str(name))
    ]
    stems = {timer: _TIMER.sub(r"\1", str(timer)) for timer in timers}
    by_name = {plain(name): name for name in questions}
    bare = {
        timer: re.sub("^t(?=[a-z]*[0-9])|tim(ing|er|e)|(?<=[0-9])t$", "", plain(stem))
        for timer, stem in stems.items()
    }
    named = {
        by_name[own]: timer
        for timer in timers
        for own in (bare[timer], "q" + bare[timer], plain(stems[timer]))
        if own in by_name
    }
    if 2 * len(named) >= len(timers):
        return named
    # The questions between each timer and the next; a timer stands either before or after its question.
    edges = [-1, *map(names.index, timers), len(names)]
    gaps = [[name for name in names[low + 1 : high] if name in questions] for low, high in pairwise(edges)]
    gaps[0], gaps[-1] = gaps[0][-1:], gaps[-1][:1]
    after, before = (
        {gap[0]: timer for gap, timer in zip(side, timers, strict=True) if len(gap) == 1}
        for side in (gaps[:-1], gaps[1:])
    )
    if len(after) == len(before) > 0:
        if draft.columns.response_columns is not None:
            return {}
        alike = [side for side in (after, before) if len(set(map(family, side))) == 1]
        if len(alike) == 1:  # the other side takes in a question such as "consent" or "age"
            return alike[0]
        raise DataError(
            f"The timers {listed(timers, 3)} could time the questions before them or after them. Pass "
            + use(response_columns=list(after), time_columns=list(after.values()))
            + " or "
            + use(response_columns=list(before), time_columns=list(before.values()))
            + "."
        )
    return max(after, before, key=len)


def _moodle(draft: Draft) -> None:
    draft.say("The table is a Moodle quiz report.")
    names = list(draft.table.columns)
    out_of = {name: match for name in names if (match := _OUT_OF.fullmatch(str(name)))}
    questions = [name for name, match in out_of.items() if numbers_in(match[1])]
    if grade := next((name for name in out_of if name not in questions), None):
        if about := names[2 : names.index(grade)]:
            stated = np.any([is_filled(draft.table[name]) for name in about], axis=0)
            draft.leave_out(~stated & stated.any(), "they are averages and not attempts")
        draft.leave_out((draft.table[grade] == "-").to_numpy(dtype=bool), "the attempt was not finished")
    draft.cell_keys = {
        name: key
        for name in names
        if re.fullmatch("Response [0-9]+", str(name)) and (key := "Right answer" + name[8:]) in names
    }
    if draft.columns.response_columns is None:
        draft.columns = replace(draft.columns, response_columns=questions or list(draft.cell_keys))
    draft.drop_columns(
        [n for n in names if re.fullmatch("Question [0-9]+", str(n))], "they hold question texts"
    )
    draft.dash_is_wrong = True
    steps = {name: _steps(draft, name, float(out_of[name][2].replace(",", "."))) for name in questions}
    if changed := {name: column for name, column in steps.items() if column is not None}:
        draft.say(f"The marks on {listed(changed, MOST_NAMED)} are counted in equal steps up to full marks.")
        draft.revise(draft.table.assign(**changed))


def _steps(draft: Draft, name: Hashable, full: float) -> pd.Series | None:
    """Marks such as 0, 1.25 and 2.50 as 0, 1 and 2; None if they are 0 and 1 already."""
    column = draft.table[name]
    share = to_numbers(column, decimal=draft.rules.decimal, words=_UNGRADED) / (full or 1)
    known = ~np.isnan(share)
    text = column.astype("str")
    ungraded = text.str.lower().isin(list(_UNGRADED))
    if full == 1 and np.isin(share[known], [0, 1]).all() and not ungraded.any():
        return None
    for steps in range(1, 13):  # Moodle rounds marks to two decimals
        if (np.abs(share * steps - np.round(share * steps))[known] <= steps * 0.0101 / (full or 1)).all():
            return text.mask(ungraded, "").mask(known, np.char.mod("%.0f", np.nan_to_num(share * steps)))
    return None
