"""What a fit shows, in words that need no statistics."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from irtempo.checks import Verdict
from irtempo.checks.review.items import LEAST_CORRELATION, low_correlations
from irtempo.checks.screening import NO_PROOF
from irtempo.data import Status
from irtempo.data.audit.audit import Audit
from irtempo.errors import counted
from irtempo.model.shape import SHAPE
from irtempo.reporting import structure
from irtempo.reporting.blocks import Consequence, Finding, ordered
from irtempo.reporting.facts import SMALL_GROUP, Facts
from irtempo.reporting.pace import rushed, time_allowed, without_the_rushed
from irtempo.reporting.wording import duration, joined, named, people, percent, with_values

DOUBTFUL_KEY = -0.1
"""A correlation with the rest score below this is mentioned, though it be too weak for the audit."""

GRAVE = Consequence.ESTIMATES
APPROXIMATE = Finding(
    "These estimates are approximate",
    "They come from a quick approximation. Fit again with the default sampler for final results.",
    "convergence",
    GRAVE,
)

_DOUBTS = {
    "likelier_key": Consequence.RESULTS,
    **dict.fromkeys(("zero_times", "long_times", "untimed_items", "constant_items"), Consequence.READING),
}
"""The audit's findings that concern a few cells or items. Any other puts all estimates in doubt."""

_OF_PERSONS = {
    "preknowledge": (
        "Gains on suspected questions",
        "did better or went faster on the questions that may have leaked than on the rest",
    ),
    "response_person_fit": (
        "Unusual answers",
        "answered unlike others with such a score, for instance missing easy questions but not hard ones",
    ),
}
_TOLD_ELSEWHERE = {"adaptive", "backward_key", "empty_persons"}
_TREATMENTS = {
    "no response": "left out, and not counted as wrong",
    "scored wrong": "counted as wrong",
    "response as recorded": "any answer counts as it was recorded",
    "no time": "no time is used",
    "time censored at the limit": "the time is known only to be at least the limit",
}


def findings(facts: Facts) -> list[Finding]:
    """Everything worth saying, the gravest first."""
    topics: list[Callable[[Facts], Iterator[Finding]]] = [trust, *[_keys] * facts.scored, _anchors]
    topics += [time_allowed] * facts.timed + [_unusual, rushed, structure.findings, _shape]
    topics += [_weak, _hard] * facts.scored + [_slow] * facts.timed + [_scores] * facts.scored
    topics += [speed_and_ability, _unanswered, _model_fit, _small_group]
    return ordered(finding for topic in topics for finding in topic(facts))


def trust(facts: Facts) -> Iterator[Finding]:
    """What undermines the estimates: the chains, or the data."""
    convergence = facts.fit.convergence
    if convergence.approximate and not convergence.ok:
        yield Finding("Do not rely on these estimates yet", str(convergence), "convergence", GRAVE)
    elif not convergence.ok:
        text = (
            "The calculation did not settle on one answer (it did not converge), so scores, ranges and flags "
            "may be wrong. Counts, shares and recorded times are not affected. The section on convergence "
            "says what to do."
        )
        yield Finding("Do not rely on these estimates yet", text, "convergence", GRAVE)
    elif convergence.approximate:
        yield APPROXIMATE
    yield from doubts(facts.audit)


def doubts(audit: Audit) -> Iterator[Finding]:
    """The audit's findings, which are as grave as the worst of them."""
    found = [(_DOUBTS.get(x.kind, GRAVE), x.message) for x in audit.findings if x.kind not in _TOLD_ELSEWHERE]
    if found:
        weights, messages = zip(*sorted(found, key=lambda pair: pair[0]), strict=True)
        more = f" The section on the data lists {len(found) - 2} more." * (len(found) > 2)
        text = " ".join(messages[:2])
        options = " The options named here are those for reading the data." * ("=" in text)
        yield Finding("Check the data", text + options + more, "data", weights[0])


def _unusual(facts: Facts) -> Iterator[Finding]:
    for name, (heading, what) in _OF_PERSONS.items():
        if name in facts.checks and len(flags := facts.checks[name].flags):
            text = f"{people(len(flags))} {what}: {named(flags.index, 'person')}. {NO_PROOF}"
            yield Finding(heading, text, "checks", Consequence.PERSONS, len(flags) / facts.size)
    if (check := facts.checks.get("preknowledge")) is not None and check.flags.empty:
        yield Finding(_OF_PERSONS["preknowledge"][0], check.sentence, "checks")


def _weak(facts: Facts) -> Iterator[Finding]:
    items = facts.audit.items
    weak = low_correlations(items["rest_correlation"], items["responses"], LEAST_CORRELATION)
    if len(weak := weak.drop([label for labels in suspect_keys(facts) for label in labels], errors="ignore")):
        text = (
            f"On {counted(len(weak), 'question')}, stronger people did little better than weaker ones (a "
            f"link with the rest below {LEAST_CORRELATION}): {named(weak.index, 'question')}. Such questions "
            "add little to the scores."
        )
        yield Finding("Questions that tell little", text, "items", Consequence.READING)


def _shape(facts: Facts) -> Iterator[Finding]:
    if (check := facts.checks.get("ability_distribution")) and check.verdict is Verdict.WIDESPREAD:
        yield Finding("Ability may not follow a bell curve", check.sentence, "checks", Consequence.READING)
    elif SHAPE in facts.fit.draws["posterior"]:
        text = "Its distribution was estimated from the answers, and the items and scores allow for it."
        yield Finding("Ability is not taken to follow a bell curve", text, "checks", Consequence.READING)


def _top(values: pd.Series) -> pd.Series:
    """The largest three, or fewer of a very short test."""
    return values.dropna().nlargest(int(np.clip(values.count() // 2, 1, 3)))


def _hard(facts: Facts) -> Iterator[Finding]:
    credit, basis = facts.recorded.items["proportion_right"], ""
    if not facts.one_test and facts.average_credit is not None:
        credit = facts.average_credit
        basis = " Not all took the same questions once, so these are estimated for an average person."
    unit = "right" if facts.right_or_wrong else "of the scale"
    lowest, highest = (
        with_values(credit[_top(sign * credit).index], "question", lambda share: f"{percent(share)} {unit}")
        for sign in (-1, 1)
    )
    if credit.count() > 1 and credit.nunique() == 1:
        yield Finding("Hard questions", f"All came out alike: {percent(credit.max())} {unit}.", "items")
    elif facts.right_or_wrong:
        yield Finding("Hard questions", f"Hardest: {lowest}. Easiest: {highest}.{basis}", "items")
    else:
        yield Finding("Low-scoring questions", f"Lowest: {lowest}. Highest: {highest}.{basis}", "items")


def _slow(facts: Facts) -> Iterator[Finding]:
    medians = facts.recorded.items["median_time"]
    text = (
        f"By the median time, the slowest: {with_values(_top(medians), 'question', duration)}. "
        f"A typical question took {duration(medians.median())}."
    )
    yield Finding("Slow questions", text, "items")


def suspect_keys(facts: Facts) -> tuple[pd.Index, pd.Index]:
    """The items that clearly run against the rest of the test, and those that may; the worst first."""
    correlation = facts.audit.items["rest_correlation"].sort_values()
    flagged = [
        label for found in facts.audit.findings if found.kind == "backward_key" for label in found.labels
    ]
    clear = correlation.index.isin(flagged)
    return correlation.index[clear], correlation.index[~clear & (correlation < DOUBTFUL_KEY)]


def _keys(facts: Facts) -> Iterator[Finding]:
    clear, doubtful = suspect_keys(facts)
    said = []
    if len(clear):
        said.append(
            f"Check the answer key of {named(clear, 'question')}: stronger people did worse there than "
            "weaker ones. If a key is wrong, correct it and run this again, as it affects the scores."
        )
    elif facts.audit.items["rest_correlation"].isna().all():
        said.append("The answers are too few, or too much alike, to tell.")
    else:
        said.append("No question runs clearly against the rest of the test, as one with a wrong key would.")
    if len(doubtful):
        said.append(f"There is a weak sign of that in {named(doubtful, 'question')}, which may be chance.")
    weight = Consequence.RESULTS if len(clear) else Consequence.NONE
    yield Finding("Possibly mis-keyed questions", " ".join(said), "items", weight)


def _scores(facts: Facts) -> Iterator[Finding]:
    data = facts.data
    out_of_time = np.isin(data.status, [Status.NOT_REACHED, Status.TIMED_OUT]) & (data.response == 0)
    pace = ", so working slowly does not lower it"
    if out_of_time.any():
        pace = "; pace affects it only where a question that time ran out on counts as wrong"
    said = [
        f"Each score rests on the answers alone{pace}. Read it as a range: where two ranges overlap much, "
        "the test does not show who is stronger."
    ]
    if facts.marks is not None:
        width = (facts.marks["high"] - facts.marks["low"]).median()
        said.append(f"A typical range spans {counted(round(width), 'mark')} out of {facts.full_marks:,}.")
    for column in facts.score_columns:
        persons = facts.fit.persons.dropna(subset=column)
        mean, dimension = persons[column].mean(), _dimension(column)
        above, below = (persons[f"{column}_low"] > mean).sum(), (persons[f"{column}_high"] < mean).sum()
        said.append(
            f"Clearly above this group's average{dimension}: {above:,} of {len(persons):,}; clearly below: "
            f"{below:,}. Reliability is {facts.reliability(column):.2f}, where 1 is a test without error."
        )
    yield Finding("Scores", " ".join(said), "persons")


def speed_and_ability(facts: Facts) -> Iterator[Finding]:
    """Their correlation between persons."""
    for column in facts.score_columns:
        if (pair := f"{column.replace('score', 'ability', 1)}, speed") not in facts.fit.correlations.index:
            continue
        mean, _, low, high = facts.fit.correlations.loc[pair]
        figures = f"(correlation {mean:.2f}, likely between {low:.2f} and {high:.2f})"
        text = f"These data do not show whether those who score higher work faster or slower {figures}."
        if low > 0 or high < 0:
            text = (
                f"Those who score higher tend to work {'faster' if mean > 0 else 'more slowly'} {figures}. "
                "That compares people; it does not say what a change of pace would do for any one of them."
            )
        text += without_the_rushed(facts, column)
        yield Finding(f"Speed and ability{_dimension(column)}", text, "model")


def _dimension(column: str) -> str:
    """Words for the ability that a column of scores measures, if there are several."""
    return column.removeprefix("score").replace("_", " in ", 1)


def _unanswered(facts: Facts) -> Iterator[Finding]:
    data, said = facts.data, []
    treatments = {rule: treatment for rule, _, treatment in data.exclusions}
    for status in list(Status)[1:]:
        if (cells := data.status == status.value).any():
            unscored = np.isnan(data.response[cells]).all()
            recorded = treatments.get(status.label, "no response" if unscored else "response as recorded")
            words = "; ".join(_TREATMENTS.get(part, part) for part in recorded.split("; "))
            cells &= data.measured[data.person]
            said += [f"{status.label.capitalize()}, {_times(int(cells.sum()))}: {words}."] * int(cells.any())
    blanks = facts.size * len(data.items) - np.count_nonzero(data.measured[data.person])
    if facts.one_test and blanks > 0:
        said.append(f"Blank, {_times(int(blanks))}: {_TREATMENTS['no response']}.")
        stopped = facts.stopped.difference(
            data.persons[data.person[data.item == data.item.max()]], sort=False
        )
        if len(stopped) and data.order is data.item:
            said.append(
                f"That includes the last question for {named(stopped, 'person')}, who did not get to the end."
            )
    if not said:
        said.append("No question was skipped, not reached or timed out.")
    if len(absent := data.persons[~data.measured]):
        said.append(f"No data, and so no result, for {named(absent, 'person')}.")
    yield Finding("Unanswered questions", " ".join(said), "data")


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"


def _model_fit(facts: Facts) -> Iterator[Finding]:
    told = "ability_distribution", "rapid_guessing", "time_pressure", "anchor_drift", *_OF_PERSONS

    def titles(verdict: Verdict) -> str:
        chosen = [c for c in facts.checks.values() if c.verdict is verdict and c.name not in told]
        return joined((f"“{check.title}”" for check in chosen), most=len(facts.checks))

    said = []
    if widespread := titles(Verdict.WIDESPREAD):
        said.append(
            f"The model describes these data only roughly: see {widespread}. That is common with real tests, "
            "and is a reason to take estimates as approximate."
        )
    if flagged := titles(Verdict.FLAGGED):
        said.append(f"Some questions, people or times stand out in {flagged}.")
    if said and facts.many_set_aside:
        said.append("The checks include the rapid guesses, which alone can cause this.")
    if not said:
        ran = bool(titles(Verdict.OK))
        said.append("The other checks found nothing unusual." if ran else "The data are too few to check.")
    weight = Consequence.READING if widespread else Consequence.NONE
    yield Finding("Does the model fit?", " ".join(said), "checks", weight)


def _anchors(facts: Facts) -> Iterator[Finding]:
    if len(drifted := facts.checks["anchor_drift"].flags):
        text = (
            f"Held at banked values, but no longer behaving as banked: {named(drifted.index, 'question')}. "
            "Take them out of the anchors and fit again."
        )
        yield Finding("Anchors that have drifted", text, "checks", Consequence.RESULTS)


def _small_group(facts: Facts) -> Iterator[Finding]:
    if facts.size >= SMALL_GROUP:
        return
    text = (
        f"With {people(facts.size)}, only large differences show, and a fault in a question is easily missed."
    )
    if facts.scored and facts.right_or_wrong:
        points = 100 * 1.96 * 0.5 / np.sqrt(facts.size)
        text += f" A question's share right could be off by {points:.0f} percentage points either way."
    if facts.scored and not facts.fit.problem.banked:
        text += " Scores compare people within this group, and say nothing of how it stands against others."
    yield Finding(
        "What a small group cannot show",
        text + " Base no important decision on this alone.",
        "persons",
        Consequence.READING,
    )
