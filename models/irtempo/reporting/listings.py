"""The report's long tables: a row for each item, and for each person."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from irtempo.plots.style import in_words
from irtempo.reporting.blocks import Table, estimates, shown, span
from irtempo.reporting.facts import Facts
from irtempo.reporting.findings import suspect_keys
from irtempo.reporting.structure import item_parameters

MOST_ITEMS, MOST_PERSONS, EXCERPT = 1000, 500, (10, 50)
"""Longer tables are cut to an excerpt of so many rows, in which those with notes come first."""

ITEM_FLAGS = {
    "response_item_fit": "answers misfit",
    "time_item_fit": "times misfit",
    "conditional_independence": "answer tied to time",
    "anchor_drift": "drifted",
}
PERSON_FLAGS = {
    "rapid_guessing": "seems rushed",
    "response_person_fit": "unusual answers",
    "time_person_fit": "uneven times",
    "speed_trend": "changed pace",
    "preknowledge": "better or faster on suspected items",
}


def item_counts(facts: Facts) -> Table:
    """What was recorded of each item, with its notes."""
    items, columns = facts.recorded.items, {}
    if facts.scored:
        columns["Answers"] = items["responses"]
        columns["Right" if facts.right_or_wrong else "Share of the scale"] = shown(
            items["proportion_right"], ".0%"
        )
        columns["Link with the rest"] = shown(facts.audit.items["rest_correlation"], ".2f")
    if facts.timed:
        columns["Median seconds"] = shown(items["median_time"], _time_form(items["median_time"]))
    for status in ("skipped", "not_reached", "timed_out"):
        columns[in_words(status).capitalize()] = items[status].astype(object).where(items[status] > 0)
    columns["Notes"] = _item_notes(facts)
    caption = "What was recorded." + facts.scored * (
        " The link is the correlation with the score on the other questions: good questions reach 0.2 or "
        "more, and a negative one suggests a wrong key."
    )
    return _table(columns, columns["Notes"], "Question", MOST_ITEMS, caption, "items")


def item_estimates(facts: Facts) -> Table:
    """The item parameters that are single numbers; some models have vectors too, by the dozen."""
    items = facts.fit.items
    names = [*item_parameters(facts.fit), *items.filter(regex="_drift$")]
    table = estimates(items, (name for name in names if items[name].any()))
    columns = {in_words(name).capitalize(): values for name, values in table.items()}
    caption = "The model's main item parameters: posterior mean (SD). A value without an SD was held fixed."
    return _table(columns, _item_notes(facts), "Question", MOST_ITEMS, caption, "items")


def person_results(facts: Facts) -> Table:
    """Each person's result, time and notes."""
    persons, recorded, columns = facts.fit.persons, facts.recorded.persons, {}
    notes = _notes(facts, persons["note"], {"did not get to the end": facts.stopped}, PERSON_FLAGS)
    notes = notes.str.replace(r"(rapid guesses.*); seems rushed", r"\1", regex=True)
    rows = _rows(notes, MOST_PERSONS)
    persons, recorded = persons.iloc[rows], recorded.iloc[rows]
    caption = ""
    if facts.scored and facts.right_or_wrong:
        right = shown(recorded["proportion_right"] * recorded["responses"], ".0f")
        columns["Right, of those answered"] = (right + " of " + recorded["responses"].astype(str)).where(
            right != ""
        )
    elif facts.scored:
        columns["Answers"] = recorded["responses"]
        columns["Share of the scale"] = shown(recorded["proportion_right"], ".0%")
    if facts.marks is not None:
        marks = facts.marks.iloc[rows]
        columns[f"Range in marks, of {facts.full_marks:,}"] = span(marks["low"], marks["high"], ".0f")
        caption += " The range in marks is what the person would average on whole tests like this one."
    for column in facts.score_columns:
        title = in_words(column).capitalize()
        columns[title] = shown(persons[column], ".2f")
        columns[f"{title} range"] = span(persons[f"{column}_low"], persons[f"{column}_high"])
    if guessed := "guesses" in persons and persons["guesses"].any():
        columns["Effort"] = shown(persons["effort"].where(persons["guesses"] > 0), ".0%")
        for column in facts.score_columns:
            moderated = persons[f"moderated_{column}"].where(persons["guesses"] > 0)
            columns[f"{in_words(column).capitalize()} without guesses"] = shown(moderated, ".2f")
    if facts.scored:
        scale = (
            "the bank's scale"
            if facts.fit.problem.banked
            else "a scale where 0 is average and most lie between -2 and 2"
        )
        caption += (
            f" Scores come from answers alone, on {scale}. A range holds the true value with 95% probability."
        )
    caption += " Effort is the share of a person's answers that were not rapid guesses." * bool(guessed)
    if facts.timed:
        minutes = facts.taken["seconds"].iloc[rows] / 60
        columns["Minutes"] = shown(minutes, _time_form(minutes))
    if not facts.scored:
        caption += " Higher speed is faster. A range holds the true value with 95% probability."
        columns["Speed"] = shown(persons["speed"], ".2f")
        columns["Speed range"] = span(persons["speed_low"], persons["speed_high"])
    columns["Notes"] = notes.iloc[rows]
    return _table(columns, notes, "Person", MOST_PERSONS, caption, "persons")


def _item_notes(facts: Facts) -> pd.Series:
    keys = dict(zip(("check the key", "weak sign of a wrong key"), suspect_keys(facts), strict=True))
    # What most items share is a fault of the model, and as a note on each would bury the notes that matter.
    flags = {k: words for k, words in ITEM_FLAGS.items() if len(facts.checks[k].flags) <= len(facts.bank) / 2}
    return _notes(facts, facts.fit.items["note"], keys if facts.scored else {}, flags)


def _notes(
    facts: Facts, notes: pd.Series, own: Mapping[str, Iterable], flags: Mapping[str, str]
) -> pd.Series:
    flagged = {words: facts.checks[name].flags.index for name, words in flags.items() if name in facts.checks}
    for words, labels in {**own, **flagged}.items():
        notes = notes.mask(notes.index.isin(labels), notes + f"; {words}")
    return notes.str.removeprefix("; ")


def _rows(notes: pd.Series, most: int) -> np.ndarray:
    if len(notes) <= most:
        return np.arange(len(notes))
    counts = (notes.str.count(";") + (notes != "")).to_numpy()
    return np.argsort(-counts, kind="stable")[: np.clip(np.count_nonzero(counts), *EXCERPT)]


def _table(columns: dict, notes: pd.Series, unit: str, most: int, caption: str, attribute: str) -> Table:
    frame = pd.DataFrame(columns).loc[notes.index[_rows(notes, most)]].rename_axis(unit)
    if len(frame) < len(notes):
        caption = (
            f"Only {len(frame)} of {len(notes):,} are shown, by number of notes. All are in {attribute}.csv "
            f"from 'irtempo fit', and in fit.{attribute}. {caption.strip()}"
        )
    return Table(frame, caption.strip(), prose=["Notes"])


def _time_form(values: pd.Series) -> str:
    return ",.0f" if values.median() >= 20 else ",.1f" if values.median() >= 2 else ",.2f"
