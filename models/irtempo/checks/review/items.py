"""One list of the items to look at, with the reasons."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from irtempo.checks.drift import anchor_drift
from irtempo.checks.fairness.dif import dif
from irtempo.checks.grouping import Column
from irtempo.checks.item_fit import response_item_fit, time_item_fit
from irtempo.checks.result import Check, Checks, Verdict, check
from irtempo.checks.review.classical import alpha, item_statistics
from irtempo.checks.review.dependence import dimensionality, local_dependence
from irtempo.checks.screening import FDR, require_settings
from irtempo.checks.subject import Source, Subject
from irtempo.data import ResponseData
from irtempo.errors import counted, listed

type Reason = tuple[str, Any, str]
"""Its kind, the item, and the evidence in words."""

KINDS = {
    "key": "a doubtful key",
    "negative_correlation": "a negative rest correlation",
    "dif": "DIF in difficulty",
    "drift": "drift",
    "low_correlation": "a low rest correlation",
    "misfit": "misfit of answers",
    "dependence": "dependence on another item",
    "distractor": "a distractor that draws able persons",
    "time_dif": "DIF in time",
    "time_misfit": "misfit of times",
}
"""The kinds of reason, with the gravest first."""

LEAST_CORRELATION = 0.1
_SOUND = 0.3
"""A low rest correlation is listed only if the sample is large enough to tell it from this one."""

_DEPENDENT = 0.2
"""The customary bound on Q3. A further dimension puts many pairs somewhat above chance, and is said apart."""

_WORST = 0.05
"""Where a fault is widespread it is the test's, so only this share of the items is listed for it."""


def review_items(
    source: Source,
    data: ResponseData | None = None,
    *,
    group: Column | None = None,
    reference: Any = None,
    limit: float | None = None,
    least_correlation: float = LEAST_CORRELATION,
    fdr: float = FDR,
) -> Checks:
    """Run every check of items, and list the items to look at.

    Parameters
    ----------
    group, reference, limit
        As in `dif`, which is left out without a group.
    least_correlation
        Items with a lower rest correlation are listed.
    source, data, fdr
        As in `run_all`.

    Returns
    -------
    Checks
        First "item_review", and then the checks behind it. Its table has the columns of `item_statistics`,
        the `reasons` in words and the `rank`, which is 1 for the gravest. ``details["reasons"]`` has a row
        for each reason, ``details["options"]`` the distractors, and `statistics` has `alpha`.
    """
    require_settings(fdr)
    if not -1 <= least_correlation <= 1:
        raise ValueError(f"least_correlation must lie between -1 and 1, got {least_correlation}.")
    subject = Subject.of(source, data)
    fairness = [] if group is None else [dif(subject, group=group, reference=reference, limit=limit, fdr=fdr)]
    others = response_item_fit, time_item_fit, anchor_drift, local_dependence, dimensionality
    found = Checks([*fairness, *(one(subject, fdr=fdr) for one in others)])
    return Checks([item_review(subject, found, least_correlation), *found.values()])


@check("Item review")
def item_review(subject: Subject, found: Checks, least_correlation: float) -> Check:
    """The list that heads `review_items`."""
    table, options = item_statistics(subject), subject.data.audit().options
    rows = [*_correlations(table, least_correlation), *_options(options), *_misfit(found), *_drift(found)]
    rows += _dependence(found["local_dependence"])
    if "dif" in found and found["dif"].verdict is not Verdict.NOT_CHECKED:
        rows += _dif(found["dif"])
    rows.sort(key=lambda row: list(KINDS).index(row[0]))
    reasons = pd.DataFrame(rows, columns=["kind", "item", "evidence"]).set_index("item")
    by_item = reasons.groupby(level="item", sort=False)
    # The gravest reason decides, and then the next: each weighs more than all lesser ones together.
    weight = by_item["kind"].agg(lambda kinds: sum(0.5 ** list(KINDS).index(kind) for kind in set(kinds)))
    table["reasons"] = by_item["evidence"].agg("; ".join).reindex(table.index, fill_value="")
    table["rank"] = (
        weight.astype(float).rank(method="first", ascending=False).reindex(table.index).astype("Int64")
    )
    table["flagged"] = table["rank"].notna()

    reliability, flagged = alpha(subject), table[table["flagged"]].sort_values("rank").index
    counts = reasons.reset_index().groupby("kind", sort=False)["item"].nunique()
    said = [f"None of {counted(len(table), 'item')} calls for a look."]
    if len(flagged):
        kinds = ", ".join(f"{count:,} for {KINDS[kind]}" for kind, count in counts.items())
        calls = "calls" if len(flagged) == 1 else "call"
        said = [f"{len(flagged):,} of {counted(len(table), 'item')} {calls} for a look: {kinds}."]
        said.append(f"Begin with {listed(flagged[:5])}.")
    if wide := [one.title.lower() for one in found.values() if one.verdict is Verdict.WIDESPREAD]:
        said.append(f"These concern the whole test, and not only the items listed: {'; '.join(wide)}.")
    if not np.isnan(reliability):
        said.append(f"Alpha is {reliability:.2f}.")
    details = {"reasons": reasons} | ({"options": options} if len(options) else {})
    verdict = Verdict.FLAGGED if len(flagged) else Verdict.OK
    return Check(verdict, " ".join(said), table, details, {"alpha": reliability})


def low_correlations(correlation: pd.Series, answers: pd.Series, least: float) -> pd.Series:
    """The rest correlations that are below `least` and significantly below a sound one, the lowest first."""
    correlation = correlation.clip(-0.999, 0.999)
    shortfall = np.arctanh(max(_SOUND, 0.999 * least)) - np.arctanh(correlation)
    return correlation[
        (correlation < least) & (shortfall * (answers - 3).clip(0) ** 0.5 > 1.64)
    ].sort_values()


def _correlations(table: pd.DataFrame, least: float) -> Iterator[Reason]:
    if "rest_correlation" not in table:
        return
    for item, value in low_correlations(table["rest_correlation"], table["answers"], least).items():
        kind = "negative_correlation" if value < 0 else "low_correlation"
        yield kind, item, f"rest correlation {value:.3f}"


def _options(options: pd.DataFrame) -> Iterator[Reason]:
    if options.empty:
        return
    answers = options["count"].groupby(level="item").transform("sum")
    correlation = options["rest_correlation"]
    drawing = ~options["key"] & (correlation >= 0.05) & (correlation * np.sqrt(answers) > 2.58)
    for (item, option), row in options[drawing | options["likelier_key"]].iterrows():
        facts = f"chosen by {row['proportion']:.0%}, rest correlation {row['rest_correlation']:.2f}"
        kind, what = (
            ("key", "looks more like the key")
            if row["likelier_key"]
            else ("distractor", "draws able persons")
        )
        yield kind, item, f"option {option} {what} ({facts})"


def _misfit(found: Checks) -> Iterator[Reason]:
    for kind, name in ("misfit", "response_item_fit"), ("time_misfit", "time_item_fit"):
        result = found[name]
        most = _most(result.table, result.verdict is Verdict.WIDESPREAD)
        for item, row in result.flags.iloc[:most].iterrows():
            if kind == "misfit":
                yield kind, item, f"answers stray from the curve by {row['gap']:.2f}"
            else:
                yield kind, item, f"times misfit in the {row['main_departure']}"


def _drift(found: Checks) -> Iterator[Reason]:
    for item, row in found["anchor_drift"].flags.iterrows():
        sides = [side for side in ("difficulty", "time") if pd.notna(row.get(f"{side}_shift"))]
        yield (
            "drift",
            item,
            "drift of " + " and ".join(f"{row[f'{side}_shift']:+.2f} in {side}" for side in sides),
        )


def _dif(result: Check) -> Iterator[Reason]:
    """Class C and all flags; but where a group's DIF is widespread, class C and the clearest shifts."""
    for group, widespread in result.details["groups"]["widespread"].iloc[1:].items():
        table = result.table.xs(group, level="group")
        grades, most = table.get("ets_class", pd.Series("", table.index)), _most(table, widespread)
        harder = table[table["finding"].str.contains("harder|easier")]
        clear = set(harder.index if most is None else _largest(harder.get("score_effect", harder["z"]), most))
        for item in table.index[table.index.isin(clear) | (grades == "C")]:
            easier = (
                "easier" in table.at[item, "finding"] if item in clear else table.at[item, "mh_delta"] > 0
            )
            grade = f" (ETS class {grades[item]})" * bool(grades[item])
            yield "dif", item, f"{'easier' if easier else 'harder'} for '{group}'{grade}"
        if len(longer := table[table["finding"].str.contains("longer|shorter")]):
            for item, shift in longer["time_shift"][_largest(longer["time_shift"], most)].items():
                yield "time_dif", item, f"{'longer' if shift > 0 else 'shorter'} for '{group}' ({shift:+.2f})"


def _most(table: pd.DataFrame, widespread: bool) -> int | None:
    return max(3, round(_WORST * len(table))) if widespread else None


def _largest(values: pd.Series, most: int | None) -> pd.Index:
    return values.abs().sort_values(ascending=False).index[:most]


def _dependence(result: Check) -> Iterator[Reason]:
    """Each item's closest partner on each side, and how many more it has."""
    partners: dict[tuple[Any, str], list[str]] = {}
    if result.flags.empty:
        return
    for (side, *pair), q3 in result.flags.query(f"excess >= {_DEPENDENT}")["q3"].items():
        for item, other in pair, pair[::-1]:
            partners.setdefault((item, side), []).append(f"'{other}' (Q3 {q3:.2f})")
    for (item, side), (first, *rest) in partners.items():
        yield "dependence", item, f"{side} go with those of {first}" + f" and {len(rest)} more" * bool(rest)
