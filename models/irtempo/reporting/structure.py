"""What a fit's groups, covariates, terms and sampling design show. Both kinds of report have it."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from irtempo.fit import Fit
from irtempo.model.terms.base import Term
from irtempo.plots.style import in_words
from irtempo.reporting.blocks import Block, Consequence, Finding, Table, Text, estimates, shown, tabled
from irtempo.reporting.facts import Facts
from irtempo.reporting.wording import joined, named, with_values

NOTABLE_GAP = 0.2
"""In SDs. A clear gap of this size bears on how all results are read."""

NO_VERDICT = "A gap between averages shows neither its cause nor that the test is unfair."

_OF_ALL_ITEMS = {
    "common_mean_trend": "From the first question to the last, the average person's speed changes by",
    "population_trend_sd": "People differ in that change, with an SD of",
    "common_mean_curvature": "Speed at the two ends differs from that in the middle by",
    "common_difficulty_by_position": "Coming last instead of first changes a question's difficulty by",
    "common_time_by_position": "Coming last instead of first changes a question's log time by",
    "testlet_sd": "Questions in one set go together beyond ability, so they tell less than separate ones "
    "would, and the ranges of scores allow for it. The SD of that effect is",
    "testlet_time_sd": "The SD of a set's effect on log times is",
    "common_guess_success": "The chance that a rapid guess is right is",
}
"""What the parameters of terms mean. A parameter that is not here is given by its name."""

_OF_EACH_ITEM = {
    "correct_time_shift": ("take less time when answered rightly", "take longer when answered rightly"),
    "cross_loading": ("take able people unusually long", "are unusually quick for able people"),
    "difficulty_by_position": ("are easier when they come late", "are harder when they come late"),
    "time_by_position": ("take less time when they come late", "take longer when they come late"),
    "difficulty_shift": ("are easier", "are harder"),
    "discrimination_shift": ("discriminate less", "discriminate more"),
    "time_intensity_shift": ("take less time", "take longer"),
    "time_discrimination_shift": ("have more varied times", "have less varied times"),
}
"""By the start of a parameter's name, what is so of the items where it is negative, and positive."""


def findings(facts: Facts) -> Iterator[Finding]:
    """Nothing for the default model of a simple sample."""
    fit = facts.fit
    yield from _drift(fit)
    yield from (finding for term in fit.model.terms for finding in _term(fit, term))
    if fit.model.population.groups:
        for column, table in fit.gaps.groupby(level="column", sort=False):
            yield _gap(str(column), table.droplevel("column"))
    yield from _covariates(fit)
    yield from _families(fit)
    yield from _design(fit)


def blocks(fit: Fit) -> Iterator[Block]:
    """The tables of groups and of families, and what allows for the sampling design."""
    if fit.model.population.groups:
        cells = shown(fit.groups["estimate"], ".2f") + " (" + shown(fit.groups["estimate_sd"], ".2f") + ")"
        table = cells.unstack(sort=False).rename(columns=lambda x: in_words(x.removeprefix("population_")))
        yield Table(table.rename_axis(index="Group", columns=None), "Each group, with standard errors.")
    if fit.model.item_domain.family:
        caption = "Each family's distance from the average question: posterior mean (SD)."
        yield tabled(estimates(fit.families).assign(items=fit.families["items"]), caption, most=100)
    yield from map(Text, fit.design_remarks)


def _gap(column: str, table: pd.DataFrame) -> Finding:
    """From each group's `ability_gap` and `speed_gap`, with intervals, by group."""
    said, widest = [], 0.0
    for trait, words in ("ability", ("lower", "higher")), ("speed", ("slower", "faster")):
        if (key := f"{trait}_gap") not in table:
            continue
        rows = _clear(table, key)
        widest = max([widest, *rows[key].abs()])
        gaps = (
            f"{group} is {sign * row[key]:.2f} SD {words[sign > 0]} ({_range(row, key, sign)})"
            for group, row in rows.iterrows()
            for sign in [int(np.sign(row[key]))]
        )
        said.append(f"In {trait}, {joined(gaps) or 'no group clearly differs'}.")
    text = " ".join([f"Groups are compared with the largest, {table['reference'].iloc[0]}.", *said])
    text += f" {NO_VERDICT}" * bool(widest)
    weight = Consequence.READING if widest >= NOTABLE_GAP else Consequence.NONE
    return Finding(f"Differences by {column}", text, "model", weight)


def _clear(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """The rows whose interval excludes 0, the largest first."""
    rows = table[table[f"{name}_low"] * table[f"{name}_high"] > 0]
    return rows.sort_values(name, key=abs, ascending=False)


def _range(row: pd.Series, name: str, sign: float = 1) -> str:
    low, high = sorted(sign * row[f"{name}_{end}"] for end in ("low", "high"))
    return f"likely {low:z.2f} to {high:z.2f}"


def _value(row: pd.Series) -> str:
    return f"{row['estimate']:z.2f} ({_range(row, 'estimate')})"


def _entries(fit: Fit, name: str) -> pd.DataFrame:
    """The rows of a hyperparameter, by what stands in their brackets."""
    table = fit.hyperparameters
    rows = table.loc[[label.partition("[")[0] == name for label in table.index]]
    return rows.rename(index=lambda label: label.partition("[")[2][:-1])


def item_parameters(fit: Fit) -> list[str]:
    """The names of the parameters in `fit.items`, without those of terms that all items share."""
    shared = {name for term in fit.model.terms for name in term.names}
    names = (name for name in fit.model.item_names if name in fit.items)
    return [name for name in names if name not in shared or fit.items[name].nunique() > 1]


def _term(fit: Fit, term: Term) -> Iterator[Finding]:
    common, said, differ = [parameter.name for parameter in term.common], [], False
    own = {f"common_{name}" for name in term.names}
    own |= {name.replace("_loading", "_sd") for name in term.names} | {
        f"population_{name.removeprefix('mean_')}_sd" for name in common
    }
    known = {name: words for name, words in _OF_ALL_ITEMS.items() if name in own}
    for name, words in (known or {f"common_{x}": f"{in_words(x).capitalize()} is" for x in common}).items():
        rows = _entries(fit, name).sort_values("estimate", ascending=False)
        values = [_value(row) + f" in {label}" * bool(label) for label, row in rows.iterrows()]
        said += [f"{words} {joined(values, 3)}."] * bool(values)
    for name in term.names:
        if name in item_parameters(fit) and not term.bundles:
            said += (sentences := _by_item(fit, term, name))
            differ |= bool(sentences) and not name.startswith("time")
    heading = re.sub(r"(?<=[a-z])[A-Z]", lambda letter: f" {letter[0].lower()}", type(term).__name__)
    said = said or ["No question clearly shows this effect."]
    if term.groups:
        said.append(
            "Scores allow for such differences. They call for a look at a question, and do not show bias."
        )
        heading = f"Questions that differ by {joined(term.groups)}"
    weight = Consequence.RESULTS if term.groups and differ else Consequence.READING
    yield Finding(heading, " ".join(said), "items" if term.groups or term.linked else "model", weight)


def _by_item(fit: Fit, term: Term, name: str) -> list[str]:
    start = next((start for start in _OF_EACH_ITEM if name.startswith(start)), name)
    sides = _OF_EACH_ITEM.get(start, [f"have a {sign} {in_words(name)}" for sign in ("negative", "positive")])
    whom = "".join(f" for {in_words(name[len(start) + len(column) + 2 :])}" for column in term.groups[:1])
    values, said = _clear(fit.items, name)[name], []
    for words, some in zip(sides, (values[values < 0], values[values > 0]), strict=True):
        if len(some):
            largest = with_values(some.head(3), "question", "{:+.2f}".format)
            count = f"{len(some):,} of {len(fit.items):,}"
            said.append(
                f"Questions that {words}{whom}: {count}, {'led by' if len(some) > 3 else 'namely'} {largest}."
            )
    return said


def _drift(fit: Fit) -> Iterator[Finding]:
    if fit.problem.drift is None:
        return
    moved = fit.items.index[fit.items["note"].str.contains("drifted in")]
    text = "The bank's questions were free to drift, and none clearly has."
    if len(moved):
        text = f"No longer behaving as banked: {named(moved, 'question')}. Scores rest on their new values."
    yield Finding("Drift", text, "items", Consequence.RESULTS if len(moved) else Consequence.NONE)


def _covariates(fit: Fit) -> Iterator[Finding]:
    groups = tuple(f"{column}=" for column in fit.model.population.groups)
    of_persons = [
        rows.loc[[not label.startswith(groups) for label in rows.index]].rename(index=f"{{}}, {trait}".format)
        for trait in ("ability", "speed")
        for rows in [_entries(fit, f"{trait}_coefficient")]
    ]
    tables = {"people": pd.concat(of_persons), "questions": _entries(fit, "item_coefficient")}
    for unit, table in tables.items():
        if table.empty:
            continue
        effects = [
            f"{covariate} on {in_words(parameter)} is {_value(row)}"
            for label, row in _clear(table, "estimate").iterrows()
            for covariate, _, parameter in [str(label).rpartition(", ")]
        ]
        text = "None of their covariates has a clear effect."
        if effects:
            text = f"With the others held equal, the effect of {joined(effects)}."
            text += " No other effect is clear." * (len(effects) < len(table))
        yield Finding(
            f"Why {unit} differ", text, "model", Consequence.READING if effects else Consequence.NONE
        )


def _families(fit: Fit) -> Iterator[Finding]:
    between, within = (_entries(fit, name)["estimate"] for name in ("family_sd", "item_sd"))
    shares = (between**2 / (between**2 + within**2)).filter(["difficulty", "time_intensity"]).dropna()
    if len(shares):
        parts = joined(f"{share:.0%} in {in_words(name)}" for name, share in shares.items())
        text = f"Of the variance among questions that covariates leave, their families account for {parts}."
        yield Finding("Families of questions", text, "model")


def _design(fit: Fit) -> Iterator[Finding]:
    if not (said := fit.design_remarks):
        return
    if (weights := fit.problem.weights) is not None:
        worth = weights.sum() ** 2 / (weights**2).sum()
        said.insert(
            0,
            f"The estimates are weighted, which makes {np.count_nonzero(weights):,} people count like "
            f"{worth:,.0f} of equal weight. Counts, shares right and recorded times are not weighted.",
        )
    yield Finding("The sample's design", " ".join(said), "model", Consequence.READING)
