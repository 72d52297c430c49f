"""Who chose each option, and keys that the choices speak against."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtri

from irtempo.data.records import Finding
from irtempo.data.response_data import ResponseData
from irtempo.errors import counted

_FALSE_ALARMS = 0.02
"""The chance that any sound key of a test is doubted is at most about this."""
_USEFUL = 0.15
"""An option that correlates less with the rest score would make a poor key, however large the sample."""


def option_table(data: ResponseData) -> pd.DataFrame:
    """A row for each option of each item; empty unless the data were scored from a key.

    Returns
    -------
    DataFrame
        Indexed by item and option, with `key`, the `count` and `proportion` who chose the option, their mean
        proportion correct on their other items (`rest_score`), the correlation of choosing it with that score
        (`rest_correlation`), and whether it is a `likelier_key`.
    """
    cells = _choices(data)
    groups, items = cells.groupby(["item", "option"])["rest"], cells.groupby("item")["rest"]
    rights = [(item, option) for item, key in enumerate(data.key or ()) for option in key]
    index = pd.MultiIndex.from_tuples(sorted({*groups.size().index, *rights}), names=["item", "option"])
    item = index.get_level_values("item")
    count, mean = groups.size().reindex(index, fill_value=0), groups.mean().reindex(index)
    total, centre, spread = (
        part.reindex(item).to_numpy(dtype=float) for part in (items.size(), items.mean(), items.std(ddof=0))
    )
    share = count / total
    table = pd.DataFrame(
        {"key": index.isin(rights)},
        index,
        dtype=bool,
    )
    table = table.assign(count=count, proportion=share, rest_score=mean)
    table["rest_correlation"] = (
        (mean - centre) / np.where(spread > 0, spread, np.nan) * np.sqrt(share / (1 - share))
    )
    table["likelier_key"] = _likelier(table, spread)
    labels = [data.items.take(item.to_numpy(dtype=np.intp)), index.get_level_values("option")]
    return table.set_axis(pd.MultiIndex.from_arrays(labels, names=index.names))


def likelier_keys(table: pd.DataFrame) -> Iterator[Finding]:
    """Name the items of an `option_table` on which another option behaves more like the key."""
    doubts, items = [], []
    for (item, option), row in table[table["likelier_key"]].iterrows():
        own = table[table.index.get_level_values("item").isin([item]) & table["key"]]
        key = " or ".join(own.index.get_level_values("option"))
        theirs = (own["rest_score"] * own["count"]).sum() / max(own["count"].sum(), 1)
        against = f"{theirs:.0%} for the key, {key}" if own["count"].any() else f"nobody chose the key, {key}"
        doubts.append(
            f"on '{item}', the {row['count']:,} who chose {option} have {row['rest_score']:.0%} "
            "right on their "
            f"other items ({against})"
        )
        items.append(item)
    if items:
        more = f"; and {len(items) - 5:,} more" * (len(items) > 5)
        yield Finding(
            "likelier_key",
            f"Another option looks more like the key on {counted(len(items), 'item')}: "
            f"{'; '.join(doubts[:5])}"
            f"{more}. Check the key against the questions.",
            tuple(items),
        )


def _choices(data: ResponseData) -> pd.DataFrame:
    """Each option chosen on an item with a fixed key, with the person's proportion correct on the others."""
    if data.key is None or data.options is None:
        return pd.DataFrame({"item": [], "option": [], "rest": []})
    answered = ~np.isnan(data.response)
    credit = np.nan_to_num(data.response) / (data.categories - 1)[data.item]
    others = np.bincount(data.person, answered)[data.person] - 1
    rest = (np.bincount(data.person, credit)[data.person] - credit) / np.where(others > 0, others, np.nan)
    kept = answered & data.options.notna().to_numpy() & np.array([*map(bool, data.key)])[data.item]
    return pd.DataFrame({"item": data.item, "option": data.options, "rest": rest})[kept]


def _likelier(table: pd.DataFrame, spread: np.ndarray) -> pd.Series:
    """The distractor of each item, if any, that clearly draws the abler people.

    A sound key correlates with the rest score and its distractors against it. So a distractor must correlate
    clearly above 0, allowing for how many are tried, and its choosers must be at least as able as the key's.
    """
    by_item = table.groupby(level="item")
    keyed = table["count"].where(table["key"], 0)
    chose_key = keyed.groupby(level="item").transform("sum")
    key_score = (keyed * table["rest_score"]).groupby(level="item").transform("sum") / chose_key
    z = np.arctanh(table["rest_correlation"].clip(-0.999, 0.999)) * np.sqrt(
        (by_item["count"].transform("sum") - 3).clip(0)
    )
    lead = (table["rest_score"] - key_score) / (spread * np.sqrt(1 / table["count"] + 1 / chose_key))
    bar = -ndtri(_FALSE_ALARMS / max(by_item.ngroups, 1))
    clear = (
        ((z > bar) & (lead > 0) & (table["rest_correlation"] >= _USEFUL))
        | ((lead > bar) & (z > 1.64))
        | ((chose_key == 0) & (table["proportion"] > 0.5))
    )
    strength = z.fillna(0).where(clear & ~table["key"] & (table["count"] >= 5))
    return strength.groupby(level="item").rank(method="first", ascending=False) == 1
