"""Pairs of persons whose answers or times are more alike than chance allows."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from irtempo.checks.grouping import Column, Grouping
from irtempo.checks.groups import ratio
from irtempo.checks.result import Check, NotCheckable, Verdict, check
from irtempo.checks.screening import FDR, Null, require_settings
from irtempo.checks.security.pairs import FEWEST_COMMON, SPARSE_COST, Partners, closest
from irtempo.checks.security.records import Choices, Paces
from irtempo.checks.subject import Source, Subject
from irtempo.data import ResponseData
from irtempo.data.statistics import q_values, robust_sd
from irtempo.errors import counted

MOST_ENTRIES, MOST_PRODUCTS = 25_000_000, 10**12
"""Persons x items, and that times persons again. In a sparse design, a person's own items are what count."""

_BATCH_CELLS, _SAMPLE, _SHOWN = 30_000, 1500, 100
_MARGIN = 0.5
"""A pair is tested exactly if its rough score comes this close to what a flag needs."""


@check("Similarity of pairs")
def similarity(
    source: Source,
    data: ResponseData | None = None,
    *,
    centre: Column | None = None,
    group: Column | None = None,
    fdr: float = FDR,
    null: Null = "auto",
) -> Check:
    """Find pairs of persons with too many identical answers, or with the same pattern of times.

    A match counts for more the less likely it is, so shared wrong options count most. Options are compared if
    the data were scored from a key, and scores otherwise. The false discovery rate is that among the persons
    named: among pairs, one large ring would let innocent pairs through.

    Parameters
    ----------
    centre
        A covariate or column that says who sat together. Those pairs are fewer, so they need less evidence.
    group
        As in `compromised_items`.
    null
        Except under "model", the scores are held against those of random pairs where these spread more.
    source, data, fdr
        As in `response_item_fit`.

    Returns
    -------
    Check
        By `person` and `other`, for the flagged pairs and the hundred next: the common `answers`, their
        `matches`, `expected_matches` and `wrong_matches`, the index `omega` and the weighted `answer_z`; the
        common `times`, the `time_correlation` of their residuals and `time_z`. `z` is the highest of the two
        and their standardised sum. ``details["centres"]`` counts the flagged pairs in each centre.
    """
    require_settings(fdr, null)
    subject = Subject.of(source, data)
    cells, size = subject.data, len(subject.data.persons)
    grouping, centres = Grouping.of(cells, group), None if centre is None else Grouping.of(cells, centre)
    _require_size(size, len(cells.items), len(cells.item))
    records: list[Choices | Paces] = [Choices.of(subject, grouping)] if subject.has("response") else []
    records += [Paces.of(subject, grouping)] if subject.has("time") else []
    partners, tests = Partners.of(centres and centres.code, size), 2 * len(records) - 1
    nulls = _nulls(records, size) if null != "model" else {}

    present = sum(record.places.numbers > 0 for record in records) > 0
    one, other, rough = closest([record.rows() for record in records], present, partners, fdr / size / tests)
    step, parts, best = max(_BATCH_CELLS // len(cells.items), _SHOWN), [], np.ones(size)
    for start in range(0, len(one), step):
        pair = one[start : start + step], other[start : start + step]
        parts.append(part := _tested(records, *pair, nulls))
        part["level"] = (tests * special.ndtr(-part["z"]) * partners.sought(*pair)).clip(upper=1)
        for persons in pair:
            np.fmin.at(best, persons, part["level"].to_numpy())
        # Those flagged so far, and any that this many more would bring, set what a later pair needs.
        level = fdr * min(int(np.sum(best <= fdr)) + 2, size) / size / tests
        if rough[start : start + step][-1] < partners.needed(level)[1] - _MARGIN:
            break
    if not parts or (table := pd.concat(parts, ignore_index=True))["z"].isna().all():
        raise NotCheckable(f"No two persons have {FEWEST_COMMON} items in common.")

    one, other, level = one[: len(table)], other[: len(table)], table.pop("level").to_numpy()
    table = table.assign(p=(tests * special.ndtr(-table["z"])).clip(upper=1), q=_rates(level, best))
    table["flagged"] = table["q"] <= fdr
    table.index = pd.MultiIndex([cells.persons] * 2, [one, other], names=["person", "other"])
    details, flagged = {}, table["flagged"].to_numpy()
    if centres is not None:
        together = partners.centre[one] == partners.centre[other]
        table.insert(0, "same_centre", together)
        counts = np.bincount(centres.code[one[together & flagged]], minlength=len(centres.labels))
        columns = {"persons": centres.sizes, "flagged_pairs": counts}
        details["centres"] = pd.DataFrame(columns, centres.labels.rename("centre"))
    table = table.iloc[np.argsort(level, kind="stable")[: flagged.sum() + _SHOWN]].dropna(subset="z")
    statistics: dict[str, float] = {
        "tested": size * (size - 1) // 2,
        "persons": len({*one[flagged], *other[flagged]}),
    }
    statistics |= {f"null_spread_{name}": spread for name, (_, spread) in nulls.items()}
    verdict = Verdict.FLAGGED if flagged.any() else Verdict.OK
    return Check(verdict, _in_words(table, statistics, fdr), table, details, statistics)


def _require_size(persons: int, items: int, cells: int) -> None:
    if persons < 2:
        raise NotCheckable("This check needs two persons.")
    width = min(items, SPARSE_COST * cells / persons)
    if persons * width > MOST_ENTRIES or persons**2 * width > MOST_PRODUCTS:
        most = int(min(MOST_ENTRIES / width, (MOST_PRODUCTS / width) ** 0.5))
        raise NotCheckable(
            f"On {counted(items, 'item')}, pairs are compared among at most {most:,} persons. "
            "Check regions or sittings in turn, with data.subset()."
        )


def _tested(
    records: list[Choices | Paces], one: NDArray, other: NDArray, nulls: dict[str, tuple[float, float]]
) -> pd.DataFrame:
    table = pd.DataFrame({k: v for record in records for k, v in record.compare(one, other).items()})
    scores = {name: table[name].to_numpy() for name in table if name.endswith("_z")}
    each = np.array(
        [(z - nulls.get(name, (0, 1))[0]) / nulls.get(name, (0, 1))[1] for name, z in scores.items()]
    )
    joint = ratio(np.nansum(each, axis=0), np.sqrt((~np.isnan(each)).sum(axis=0)))
    return table.assign(z=np.fmax(np.fmax.reduce(each), joint))


def _nulls(records: list[Choices | Paces], size: int) -> dict[str, tuple[float, float]]:
    """The centre and robust SD of each score among random pairs, where they exceed 0 and 1."""
    rng, nulls = np.random.default_rng(0), {}
    one = rng.integers(size, size=_SAMPLE)
    other = (one + rng.integers(1, size, size=_SAMPLE)) % size
    batches = np.array_split(np.unique(np.sort([one, other], axis=0), axis=1), 10, axis=1)
    table = pd.concat([_tested(records, pair[0], pair[1], {}) for pair in batches if pair.size])
    for name, column in table.filter(regex="_z$").items():
        if len(z := column.dropna()) >= _SHOWN:
            nulls[str(name)] = max(z.median(), 0), max(robust_sd(z), 1)
    return nulls


def _rates(level: NDArray, best: NDArray) -> NDArray:
    """The least false discovery rate among persons at which each pair would name its two."""
    ordered = np.sort(best)
    rank = np.searchsorted(ordered, level, side="right")
    later = np.append(q_values(ordered), 1)[rank]
    return np.minimum(ratio(level * len(best), rank), later)


def _in_words(table: pd.DataFrame, statistics: dict[str, float], fdr: float) -> str:
    flags, pairs = table[table["flagged"]], counted(statistics["tested"], "pair")
    if flags.empty:
        return f"Among {pairs}, none stands out for like answers or times."
    names = "; ".join(f"'{one}' and '{other}'" for one, other in flags.index[:3])
    names += "; and others" * (len(flags) > 3)
    said = [
        f"{len(flags):,} of {pairs}, with {counted(statistics['persons'], 'person')}, "
        f"stand{'s' * (len(flags) == 1)} out for like answers or times: {names} "
        f"(false discovery rate {100 * fdr:g}% among the persons)."
    ]
    if "same_centre" in flags:
        said.append(f"Pairs that shared a centre: {flags['same_centre'].sum():,}.")
    said.append("Likeness is no proof of copying: people who studied together share errors too.")
    return " ".join(said)
