"""The evidence behind the findings, section by section."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from irtempo import plots
from irtempo.checks import Check, Subject, Verdict
from irtempo.data.audit.audit import Audit
from irtempo.data.views import headline
from irtempo.fit import Fit
from irtempo.plots.items import ALL_CURVES
from irtempo.plots.style import in_words
from irtempo.reporting import listings, structure
from irtempo.reporting.blocks import (
    Block,
    Heading,
    Lines,
    Picture,
    Section,
    Table,
    Text,
    arranged,
    shown,
    span,
    tabled,
)
from irtempo.reporting.facts import RISKS, Facts
from irtempo.reporting.wording import duration, name

MOST_FLAGS, MOST_RECORDS, MOST_HYPERPARAMETERS = 5, 3, 100
GUESSES_SHOW = "The checks see every answer, so rapid guesses that were set aside show here as misfit."


def sections(facts: Facts) -> list[Section]:
    """The sections that have something to show for this fit."""
    parts = [
        ("data", "Data", data_blocks),
        ("convergence", "Convergence", convergence_blocks),
        ("items", "Questions (items)", _items),
        ("persons", "People", _persons),
        ("checks", "Checks", _checks),
        *[("time", "Time limit", time_blocks)] * facts.timed,
        ("model", "Model", model_blocks),
    ]
    return arranged(Section(anchor, title, list(blocks(facts))) for anchor, title, blocks in parts)


def data_blocks(facts: Facts) -> Iterator[Block]:
    """The counts, the exclusions and the audit."""
    yield Text(f"{headline(facts.data)}. Times are in seconds unless stated.")
    yield from audit_blocks(facts.audit, facts)


def audit_blocks(audit: Audit, facts: Facts | None) -> Iterator[Block]:
    """The exclusions, a fit's rapid guesses, and the doubts."""
    if not (exclusions := audit.exclusions).empty:
        table = exclusions.rename(columns=str.capitalize).rename_axis("Rule")
        caption = "How cells were treated: one for each person and question, absentees too."
        yield Table(table, caption, ["Treatment"])
    doubts = audit.findings
    if facts and facts.set_aside:
        yield Text(repr(facts.fit.guesses))
        # Somebody who only guessed has no calibrated cells, but is no absentee.
        doubts = tuple(found for found in doubts if found.kind != "empty_persons")
    yield from (Text(found.message) for found in doubts)
    if not doubts:
        yield Text("The audit found nothing odd.")


def convergence_blocks(facts: Facts) -> Iterator[Block]:
    """The verdict on the chains, and their traces."""
    fit = facts.fit
    if fit.convergence.approximate:
        yield Text(str(fit.convergence))
        return
    yield Text(
        "The model is fitted by several random runs, called chains. They must agree for the results to hold."
    )
    yield (Text if fit.convergence.ok else Lines)(str(fit.convergence))
    yield from map(Text, fit.convergence.grid_in_words)
    if not fit.convergence.ok:
        yield Picture(partial(plots.worst_traces, fit), "The parameters whose chains moved worst.")
    caption = "The variances and covariances of persons and items. Good chains overlap, and none drifts."
    yield Picture(partial(plots.traces, fit), caption)


def _items(facts: Facts) -> Iterator[Block]:
    sides = ["how hard"] * facts.scored + ["how slow"] * facts.timed
    yield Picture(partial(plots.item_map, facts.fit), f"{' and '.join(sides).capitalize()} each question is.")
    yield listings.item_counts(facts)
    which = "each question" if len(facts.bank) <= ALL_CURVES else "the questions that fit the model worst"
    caption = f"Answers to {which}, from weaker people to stronger. Points should follow the curve."
    yield Picture(partial(plots.item_curves, facts.fit, checks=facts.checks), caption)
    yield listings.item_estimates(facts)


def _persons(facts: Facts) -> Iterator[Block]:
    yield listings.person_results(facts)
    for dimension in facts.fit.model.dimensions or [None]:
        caption = "Scores from highest to lowest. Where ranges overlap much, the order is uncertain."
        yield Picture(partial(plots.scores, facts.fit, dimension), caption)
    for label, reason in list(_flagged(facts).items())[:MOST_RECORDS]:
        caption = (
            f"The record of {name(label, 'person')}, noted as “{reason}”. It does not show the cause. "
            "“Expected” is for someone of their own pace and ability, not for the average person."
        )
        yield Picture(partial(_record, facts, label), caption)


def _flagged(facts: Facts) -> dict[object, str]:
    """The clearest case under each check of persons."""
    cases: dict[object, str] = {}
    for check, reason in listings.PERSON_FLAGS.items():
        if check in facts.checks and len(flags := facts.checks[check].flags):
            cases.setdefault(flags.index[0], reason)
    return cases


def _record(facts: Facts, label: object) -> Figure:
    """One person's residuals need only that person's data, which spares working out everybody's again."""
    own = facts.data.subset(persons=facts.data.persons == label)
    subject = Subject.of(facts.bank, own)
    if (guesses := facts.fit.guesses) is not None:
        subject = replace(
            subject, known_guesses=guesses.cells[(facts.data.persons == label)[facts.data.person]]
        )
    return plots.person(subject, label)


def _checks(facts: Facts) -> Iterator[Block]:
    yield Text(
        "A verdict of “flagged” means that some questions, people or times stand out, and “widespread” that "
        "the model is off for the test as a whole. In the tables, z measures how far a row stands out."
    )
    figures: dict[str, tuple[Callable[..., Figure], str]] = {
        "posterior_predictive": (plots.time_distributions, "Recorded times should lie within the band."),
        "speed_trend": (plots.time_residuals, "Under the model, everything follows the dark lines."),
    }
    if facts.many_set_aside:
        yield Text(GUESSES_SHOW)
    for check in facts.checks.values():
        check = facts.pressure if check.name == "time_pressure" else check
        yield from check_blocks(check, 0 if check is facts.pressure else MOST_FLAGS)
        if check.name in figures:
            plot, caption = figures[check.name]
            yield Picture(partial(plot, facts.fit, checks=facts.checks), caption)


def check_blocks(check: Check, most: int) -> Iterator[Block]:
    """A check's verdict and sentence, and at `most` so many of its flags."""
    yield Heading(check.title, str(check.verdict))
    yield Text(check.sentence)
    if most and check.verdict is not Verdict.NOT_CHECKED and len(flags := check.flags):
        table = flags.head(most).drop(columns=["p", "q", "flagged"], errors="ignore")
        yield tabled(table, f"The clearest {most} of {len(flags):,}." * (len(flags) > most))


def time_blocks(facts: Facts) -> Iterator[Block]:
    """The total times, as recorded and by the model."""
    yield Text(
        "Totals add up the recorded times, so they leave out instructions, breaks and questions not reached. "
        + (
            f"The model gives no total here, as {facts.no_total}. For one form, use 'irtempo limit --items'."
            if facts.no_total
            else "The model's figures are for the whole test, and assume that people keep their pace."
        )
    )
    if facts.hurried:
        yield Text(f"{facts.pressure.sentence} So do the model's figures, which come from those times.")
    if facts.limit is None:
        yield Text("To have a limit judged, give it in seconds: time_limit= in Python, or --time-allowed.")
    yield Picture(partial(plots.total_time, facts.fit, facts.limit), "How many people are done by each time.")
    shares = [1 - risk for risk in RISKS]
    columns = {"Time used, as recorded": facts.taken["seconds"].quantile(shares)}
    if facts.needed is not None:
        title = "By the model, at the hurried pace" if facts.hurried else "Time needed, by the model"
        columns[title] = facts.needed.set_axis(shares)
    table = pd.DataFrame(columns).map(duration).rename(index="{:.0%}".format)
    yield Table(table.rename_axis("Share done"))


def model_blocks(facts: Facts) -> Iterator[Block]:
    """The second level's estimates, and the model with its priors."""
    fit = facts.fit
    caption = "The first row compares people; the others compare questions." * (
        "ability, speed" in fit.correlations.index
    )
    yield Picture(partial(plots.correlations, fit), caption or "The correlations that the model estimates.")
    caption = (
        "Ability against speed. Both are measured with error, so the cloud is rounder than the correlation."
    )
    yield Picture(partial(plots.ability_speed, fit), caption)
    yield tabled(
        population_table(fit),
        "The populations of people and of questions.",
        most=MOST_HYPERPARAMETERS,
        names=False,
    )
    yield from structure.blocks(fit)
    if anchored := int(fit.items["note"].str.contains("anchored").sum()):
        yield Text(f"Anchored items: {anchored:,} of {len(fit.items):,}. Results are on the bank's scale.")
    yield Lines(str(fit.model))
    if fit.problem.edit:
        yield Text(str(fit.problem.edit))
    yield Text(f"Fitted by irtempo {fit.version} with {fit.sampler!r} and seed {fit.seed}.")


def population_table(fit: Fit) -> pd.DataFrame:
    """The correlations and the hyperparameters, as text."""
    correlations = fit.correlations.rename(index="correlation of {}".format)
    correlations.columns = fit.hyperparameters.columns
    of_persons = correlations.index.str.match("correlation of (ability|speed|trend)")
    parts = [correlations[of_persons], fit.hyperparameters, correlations[~of_persons]]
    table = pd.concat(parts).rename(index=in_words)
    columns = {
        "Mean": shown(table["estimate"], ".2f"),
        "SD": shown(table["estimate_sd"], ".2f"),
        "95% interval": span(table["estimate_low"], table["estimate_high"]),
    }
    return pd.DataFrame(columns).rename_axis("Parameter")
