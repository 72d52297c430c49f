"""The evidence of a technical report, section by section."""

from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

from irtempo import plots
from irtempo.checks import Verdict
from irtempo.data.views import headline
from irtempo.errors import counted
from irtempo.plots.style import in_words
from irtempo.reporting import listings
from irtempo.reporting import sections as plain
from irtempo.reporting.blocks import (
    Block,
    Heading,
    Lines,
    Picture,
    Section,
    Table,
    Text,
    arranged,
    estimates,
    shown,
    tabled,
)
from irtempo.reporting.technical.programme import Programme
from irtempo.reporting.technical.record import files_behind, origin, record
from irtempo.reporting.wording import duration

MOST_FLAGS, MOST_ROWS = 15, 1000

_OF_ITEMS = "response_item_fit", "time_item_fit", "local_dependence", "dimensionality"
_OF_SECURITY = "similarity", "compromised_items", "preknowledge", "fast_and_right", "change_points"
_PLACED = {*_OF_ITEMS, *_OF_SECURITY, "item_review", "cases", "dif", "anchor_drift", "time_pressure"}
_FIGURES = {
    "item_review": "Each item's rest correlation against its mean response.",
    "local_dependence": "How much more each pair's residuals correlate than the model has it.",
    "dif": "Each item's shifts from the reference group.",
    "cases": "Everybody's pace and mean response, with the cases marked.",
    "similarity": "The closest pairs.",
    "compromised_items": "What the class that the search found gains on each item.",
}


def sections(test: Programme) -> list[Section]:
    """The sections that have something to show, and then what was left out and why."""
    parts: list[tuple[str, str, Callable[[Programme], Iterator[Block]]]] = [
        ("record", "Record", _record),
        ("data", "Data", _data),
        ("model", "Model", _model),
        ("convergence", "Convergence", _convergence),
        ("precision", "Precision", _precision),
        ("standards", "Scores and decisions", _standards),
        ("items", "Items", _items),
        ("fairness", "Fairness", _fairness),
        ("linking", "Linking", _linking),
        ("security", "Security", _security),
        ("time", "Time limit", _time),
        ("checks", "Other checks", _checks),
        ("omitted", "Not covered", _omitted),
    ]
    return arranged(Section(anchor, title, list(blocks(test))) for anchor, title, blocks in parts)


def _record(test: Programme) -> Iterator[Block]:
    entries, files = {}, [*(test.data.files if test.data else ()), *test.files]
    if test.facts:
        fit = test.facts.fit
        entries["Calibration"] = f"By irtempo {fit.version}, with {fit.sampler!r} and seed {fit.seed}."
    if not (test.facts and test.bank is test.facts.fit.bank()):
        entries["Bank of the results" if test.data else "Parameters"] = origin(test.bank)
        files += [one for one in files_behind(test.bank) if one.sha256 not in {x.sha256 for x in files}]
    yield from record(entries | {**test.notes}, files)
    if test.data and not any(one.role == "data" for one in test.data.files):
        yield Text("The data have no checksum: they came from memory, or were read by an earlier release.")


def _data(test: Programme) -> Iterator[Block]:
    if test.data is None or test.audit is None:
        return
    yield Text(f"{headline(test.data)}. Times are in seconds unless stated.")
    yield Heading("How the data were read")
    yield from map(Text, test.data.reading or ["No record was kept."])
    if test.data.key is not None:
        yield Text("The options chosen were scored by a key, which the table of items shows.")
    yield Heading("Exclusions and doubts")
    yield from plain.audit_blocks(test.audit, test.facts)


def _model(test: Programme) -> Iterator[Block]:
    if test.facts:
        yield from plain.model_blocks(test.facts)
        return
    bank, cohort = test.bank, test.bank.cohort
    yield Lines(
        "\n".join(
            line for one in bank.plugins for line in (repr(one), *(f"  {x}" for x in one.equations()[:1]))
        )
    )
    traits = ["ability"] * (bank.response is not None) + ["speed"] * (bank.time is not None)
    names = [f"{trait}_{moment}" for trait in traits for moment in ("mean", "sd")]
    values = {name: getattr(cohort, name) for name in names + ["correlation"] * (len(traits) > 1)}
    table = pd.DataFrame([values], pd.Index(["The bank's"], name="population"))
    yield from [tabled(table, "It is the prior of scores.")] * (not bank.dimensions)


def _convergence(test: Programme) -> Iterator[Block]:
    if test.facts:
        yield from plain.convergence_blocks(test.facts)


def _precision(test: Programme) -> Iterator[Block]:
    if test.bank.response is None:
        return
    caption = "Empirical reliability is that of these persons' scores, and marginal that of the population's."
    yield tabled(test.reliabilities.to_frame("value").rename_axis("coefficient"), caption)
    curves, scores = test.information is not None, test.results
    yield Picture(
        partial(plots.information, test.form, scores=scores, curves=curves),
        f"The information and standard error of {counted(len(test.form), 'item')} as one test. " * curves
        + "Points are persons' posterior SDs, which the prior makes smaller at the ends."
        * (scores is not None),
    )
    if test.information is not None:
        yield tabled(test.information.iloc[10:-10:5].rename(index="{:z.2f}".format))
    scale = ", on the scale of the calibration" * bool(test.facts)
    yield Picture(
        partial(plots.wright_map, test.subject or test.form), f"Abilities beside difficulties{scale}."
    )


def _standards(test: Programme) -> Iterator[Block]:
    if test.bank.response is None:
        return
    if test.bank.standards:
        yield Lines(str(test.bank.standards))
    if not test.bank.cuts:
        test.omitted["Cut scores"] = "The bank has none. Give one that has with bank= in Python, or --bank."
    if len(test.unscored):
        yield Text(f"Results rest on {len(test.form):,} items, as the bank lacks {len(test.unscored):,}.")
    if test.levels is not None:
        caption = "The levels that were reached. Omitted items count as wrong."
        yield tabled(test.levels, caption, most=100, percent=True)
    if test.classification is not None:
        caption = (
            "Decisions in the bank's population, by number right (exact; Lee, 2010) and by EAP score "
            "(simulated). The pass rates are the model's, and not counts of these persons."
        )
        cells = tabled(test.classification.astype(float), percent=True).cells
        titles = [f"{cut}, by {in_words(by)}" for by, cut in test.classification.index]
        yield Table(cells.set_axis(titles).T.rename_axis("Measure"), caption)
    if test.score_table is not None:
        yield Picture(partial(plots.score_table, test.form), "What is reported for each number right.")
        table = test.score_table.filter(regex="^(?!.*_(low|high)$|matched|scale_score_sd|share)")
        caption = (
            "The score table. Score is the EAP given the number right; SEM is the conditional standard error."
        )
        yield tabled(table, caption, most=MOST_ROWS, percent=True)


def _check(test: Programme, *names: str) -> Iterator[Block]:
    for check in filter(None, map(test.ran, names)):
        yield from plain.check_blocks(
            check, 0 if check.name in ("item_review", "cases", "dif") else MOST_FLAGS
        )
        if check.name in _FIGURES and (
            check.verdict is not Verdict.OK or check.name in ("item_review", "dif")
        ):
            yield Picture(partial(getattr(plots, check.name), test.checks), _FIGURES[check.name])


def _items(test: Programme) -> Iterator[Block]:
    yield from _check(test, "item_review")
    if review := test.ran("item_review"):
        yield tabled(review.flags[["reasons"]], "The items to look at, the gravest first.", most=MOST_ROWS)
        table = review.table.drop(columns=["reasons", "rank", "flagged"])
        if test.subject and (key := test.subject.data.key) is not None:
            table.insert(0, "key", [", ".join(options) for options in key])
        yield tabled(
            table, "Classical indices. Infit and outfit are mean squares at the EAP.", most=MOST_ROWS
        )
    yield from _check(test, *_OF_ITEMS)
    yield Heading("Parameters")
    yield Picture(
        partial(plots.item_map, test.facts.fit if test.facts else test.form), "Where the items lie."
    )
    if test.facts:
        yield Table((made := listings.item_estimates(test.facts)).frame.rename_axis("Item"), made.caption)
    else:
        table = estimates(test.form.items.join(test.form.standard_errors), test.form.items.columns)
        errors = "Calibration errors are in brackets." if test.bank.errors else "Their errors are not known."
        yield tabled(table, f"The bank's parameters. {errors}", most=MOST_ROWS)


def _fairness(test: Programme) -> Iterator[Block]:
    if "dif" not in test.checks and test.data:
        test.omitted["Fairness"] = "No groups were named. Name a column with group= in Python, or --group."
    yield from _check(test, "dif")
    if dif := test.ran("dif"):
        groups = tabled(dif.details["groups"], percent=True)
        caption = "By group. The gap is in SDs of the first, and the score effect in points of the total."
        yield Table(
            groups.cells.T.rename_axis("Measure") if len(groups.frame) <= 8 else groups.frame, caption
        )
        columns = "mh_delta", "ets_class", "difficulty_shift", "time_shift", "score_effect", "finding"
        caption = "The flagged items, the clearest first. A negative delta means that the group does worse."
        yield tabled(dif.flags.filter(columns), caption, most=MOST_ROWS)


def _linking(test: Programme) -> Iterator[Block]:
    yield from _check(test, "anchor_drift")
    if (link := test.link) is None:
        test.omitted["Linking"] = "No earlier bank was given. Give one with link= in Python, or --link."
        return
    yield Heading("The link")
    yield Text(link.sentence)
    constants = link.constants.drop(columns="anchors").apply(shown, args=(".3f",))
    constants = constants.T.rename(index=lambda name: name.replace("_", " ")).rename_axis("constant")
    yield tabled(constants, "Old scale = intercept + slope × new scale.")  # noqa: RUF001
    yield Picture(partial(plots.anchors, link), "Each common item's shift after linking.")
    yield tabled(link.anchors.filter(regex="_shift$|_z$|used|note"), "The common items.", most=MOST_ROWS)
    if test.equating is not None:
        yield Picture(partial(plots.equating, test.equating), "Equating to the old bank's items as one form.")
        yield tabled(test.equating, "Equivalents on that form.", most=MOST_ROWS)


def _security(test: Programme) -> Iterator[Block]:
    yield from _check(test, "cases")
    if (cases := test.ran("cases")) and len(cases.flags):
        caption = "The cases. This table names persons, and none of it is proof of misconduct."
        yield tabled(cases.flags.filter(["centre", "signs", "evidence"]), caption, most=MOST_ROWS)
        if (centres := cases.details.get("centres")) is not None:
            yield tabled(centres[centres["cases"] > 0], "The centres with cases.", most=MOST_FLAGS)
    yield from _check(test, *_OF_SECURITY)


def _time(test: Programme) -> Iterator[Block]:
    if test.facts:
        if test.facts.timed:
            yield from () if test.facts.hurried else plain.check_blocks(test.facts.pressure, 0)
            yield from plain.time_blocks(test.facts)
        return
    if pressure := test.ran("time_pressure"):
        yield from plain.check_blocks(pressure, 0)
    if test.bank.time is not None and test.needed is not None:
        yield Picture(partial(plots.total_time, test.form, test.limit), "How many are done by each time.")
        needed = test.needed.map(duration).rename(index=lambda risk: f"{1 - risk:.0%}")
        yield Table(needed.to_frame("Time needed, by the model").rename_axis("Share done"))


def _checks(test: Programme) -> Iterator[Block]:
    if test.facts and test.facts.many_set_aside:
        yield Text(plain.GUESSES_SHOW)
    for name in test.checks:
        yield from () if name in _PLACED else _check(test, name)


def _omitted(test: Programme) -> Iterator[Block]:
    reasons = test.omitted | {c.title: c.sentence for c in test.checks.values() if not test.ran(c.name)}
    if test.data is None:
        topics = "Item review, fairness, security and fit"
        reasons[topics] = (
            "A bank holds no answers. Give them with data= in Python, or as FILE after the bank."
        )
    reasons["Validity of content and of cuts"] = "Answers and times cannot show it."
    yield Table(pd.Series(reasons).to_frame("Why").rename_axis("Topic"), prose=["Why"])
