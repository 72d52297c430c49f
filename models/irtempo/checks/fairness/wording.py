"""What a comparison of groups found, in sentences."""

import pandas as pd

from irtempo.checks.remedies import modelled_by
from irtempo.checks.subject import Subject
from irtempo.errors import counted, listed
from irtempo.model.terms.dif import DIF

_MOST_GROUPS = 5


def findings(
    subject: Subject,
    table: pd.DataFrame,
    groups: pd.DataFrame,
    name: str,
    rate: str,
    left_out: int,
    fewest: int,
) -> str:
    """The groups with most flags come first."""
    focal, reference = groups.iloc[1:], groups.index[0]
    notable = focal[(focal["flags"] > 0) | focal["widespread"] | focal["pressed"]]
    notable = notable.sort_values("flags", ascending=False, kind="stable")
    said = [
        f"By '{name}', {counted(len(focal), 'group')} against '{reference}' (false discovery rate {rate})."
    ]
    for label in notable.index[:_MOST_GROUPS]:
        said += _of_group(label, table.xs(label, level="group"), groups)
    if len(notable) > _MOST_GROUPS:
        said.append(f"There are findings for {listed(notable.index[_MOST_GROUPS:])} too.")
    if len(calm := focal.index.difference(notable.index, sort=False)):
        said.append(f"No item stands out for {listed(calm)}.")
    if notable["widespread"].any():
        said.append("With so much DIF, no item is a safe yardstick, so the effects on the total are rough.")
    if (notable["flags"] > 0).any() or notable["widespread"].any():
        said.append("DIF calls for a look at the item; it does not show bias.")
        said += modelled_by(subject, "In a new calibration", DIF, name)
    if left_out:
        said.append(f"Left out: {counted(left_out, 'person')} in no group of {fewest} or more.")
    return " ".join(said)


def _of_group(label: object, items: pd.DataFrame, groups: pd.DataFrame) -> list[str]:
    row, counts = groups.loc[label], items["finding"].str.split(" and ").explode().value_counts()
    kinds = [
        f"{counts[kind]:,} {kind}" for kind in ("harder", "easier", "longer", "shorter") if kind in counts
    ]
    flags = f"'{label}': {row['flags']:,} of {counted(items['z'].count(), 'item')} differ"
    flags += "s" * int(row["flags"] == 1) + f" ({', '.join(kinds)})" * bool(kinds)
    if "ets_class" in items:
        flags += f", and ETS class C holds {(items['ets_class'] == 'C').sum():,}"
    said = [f"{flags}."]
    if row["widespread"]:
        sides = [side for side in ("difficulty", "time") if pd.notna(row.get(f"{side}_spread"))]
        spreads = " and ".join(f"{row[f'{side}_spread']:.2f} in {side}" for side in sides)
        said.append(f"The shifts are widespread, with an SD of {spreads}.")
    if pd.notna(row.get("score_effect")):
        said.append(
            f"They change its total by {row['score_effect']:+.1f} points (SD {row['score_effect_sd']:.1f})."
        )
    if row["pressed"]:
        shares = row["pressed_share"], groups["pressed_share"].iloc[0]
        said.append("The time limit bears harder on it: {:.0%} were pressed, against {:.0%}.".format(*shares))
    return said
