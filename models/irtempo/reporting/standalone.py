"""The shorter report of a model that lies, or was edited to lie, outside the framework: its estimates."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from irtempo import plots
from irtempo.other_models.within_persons import LEVELS
from irtempo.plots.style import in_words
from irtempo.reporting.blocks import Block, Finding, Lines, Picture, Section, Table, Text, shown, span
from irtempo.reporting.facts import Facts
from irtempo.reporting.findings import trust
from irtempo.reporting.sections import data_blocks, population_table

MOST_ROWS = 500


def findings(facts: Facts) -> list[Finding]:
    """Whether to trust the fit, what it says of a trade-off, and what it cannot say."""
    text = (
        f"The {facts.fit.model.title} model is for studying how speed and accuracy relate. It gives no "
        "marks, checks of questions and people, or time limits; for those, fit the default model."
    )
    if edit := facts.fit.problem.edit:
        text = f"{edit} That changes how answers follow from the questions, so there are no marks or checks."
    return [*trust(facts), *_trade_off(facts), Finding("What this report leaves out", text, "model")]


def sections(facts: Facts) -> list[Section]:
    """The data, the convergence and the estimates."""
    fit = facts.fit
    chains: list[Block] = [
        (Text if fit.convergence.ok else Lines)(str(fit.convergence)),
        Picture(partial(plots.worst_traces, fit), "The parameters whose chains moved worst."),
    ]
    model: list[Block] = [
        Picture(partial(plots.correlations, fit), "The correlations that the model estimates."),
        Table(
            population_table(fit).head(MOST_ROWS),
            "The parameters that belong to no single person or question.",
        ),
        Lines(str(fit.model)),
        Text(f"Fitted by irtempo {fit.version} with {fit.sampler!r} and seed {fit.seed}."),
    ]
    items = [Section("items", "Questions (items)", [_estimates(fit.items)])] * any(fit.model.sides.values())
    return [
        Section("data", "Data", list(data_blocks(facts))),
        Section("convergence", "Convergence", chains),
        Section("model", "Model", model),
        *items,
        Section("persons", "People", [_estimates(fit.persons)]),
    ]


def _trade_off(facts: Facts) -> Iterator[Finding]:
    table = facts.fit.correlations
    if LEVELS[1] not in table.index:
        return
    between, within = (
        "{correlation:.2f} (95% interval {correlation_low:.2f} to {correlation_high:.2f})".format(
            **table.loc[level]
        )
        for level in LEVELS[:2]
    )
    heading = "No clear trade-off of accuracy for speed"
    if table.loc[LEVELS[1], "correlation_high"] < 0:
        heading = "People are less accurate when they work faster"
    text = (
        f"Within a person, from one condition to another, ability and speed correlate {within}. Between "
        f"people they correlate {between}, which says whether abler people are the faster ones."
    )
    yield Finding(heading, text, "model")


def _estimates(table: pd.DataFrame) -> Table:
    caption = "Posterior means, with 95% intervals."
    caption += f" The first {MOST_ROWS} of {len(table):,}." * (len(table) > MOST_ROWS)
    table, columns = table.head(MOST_ROWS), {}
    for name in (name for name in table.columns if f"{name}_sd" in table):
        interval = span(table[f"{name}_low"], table[f"{name}_high"]).map(lambda x: x and f" ({x})")
        columns[in_words(name).capitalize()] = shown(table[name], ".2f") + interval
    return Table(pd.DataFrame(columns).assign(Note=table["note"]), caption, ["Note"])
