"""The technical report of an adaptive study: simulations of one or more rules, or tables of criteria."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from irtempo import plots
from irtempo.data.records import InputFile
from irtempo.data.totals import TOLERATED_RISK
from irtempo.errors import counted
from irtempo.reporting.blocks import (
    Block,
    Consequence,
    Finding,
    Heading,
    Picture,
    Section,
    Text,
    arranged,
    ordered,
    tabled,
)
from irtempo.reporting.technical.record import files_behind, origin, record, settings_in_words
from irtempo.reporting.wording import duration, joined, percent

if TYPE_CHECKING:
    from irtempo.cat import Simulation

MOST_RULES = 12
"""In figures, and in tables by ability."""

OVEREXPOSED = 0.5
"""Without a cap of the user's, an item in a larger share of tests is remarked on."""


@dataclass(frozen=True, eq=False)
class Study:
    """The `criteria` by rule; the `simulations` behind them, if they were kept; and any `tuning` of GMIT."""

    criteria: pd.DataFrame
    simulations: Mapping[str, "Simulation"]
    tuning: pd.DataFrame | None = None

    @classmethod
    def of(cls, source: Any) -> Self | None:
        """From what `irtempo.cat` returns; None for anything else."""
        from irtempo.cat import Simulation, studies

        if isinstance(source, studies.Study1 | studies.Study2):
            return cls(source.rules, {}, source.tuning)
        if isinstance(source, pd.DataFrame):
            if "ability_rmse" not in source or source.empty:
                return None
            return cls(source, {}, source if source.index.names == ["v", "w"] else None)
        source = [source] if isinstance(source, Simulation) else source
        runs = list(
            source.values() if isinstance(source, Mapping) else source if isinstance(source, Sequence) else ()
        )
        if not runs or not all(isinstance(one, Simulation) for one in runs):
            return None
        names = [str(name) for name in source] if isinstance(source, Mapping) else [one.rule for one in runs]
        if len(set(names)) < len(names):
            raise ValueError("Several simulations have one rule. Pass them as a dict, with a name for each.")
        criteria = pd.DataFrame([one.criteria for one in runs], pd.Index(names, name="rule"))
        return cls(criteria, dict(zip(names, runs, strict=True)))

    @property
    def summary(self) -> str:
        """The line under the title."""
        sizes = {
            f", {len(x.persons):,} persons, a pool of {len(x.bank):,} items"
            for x in self.simulations.values()
        }
        return f"Adaptive study: {counted(len(self.criteria), 'design')}" + "".join(sizes) * (len(sizes) == 1)

    def findings(self) -> list[Finding]:
        """Broken promises first, then how the rules compare."""
        return ordered([*self._shortfalls(), *self._comparisons()])

    def sections(self, files: Sequence[InputFile], notes: Mapping[str, object]) -> list[Section]:
        """The record, the designs, and the evidence."""
        banks = [one.bank for one in self.simulations.values()]
        entries = {"Parameters": " ".join(dict.fromkeys(map(origin, banks)))} if banks else {}
        behind = [file for bank in banks for file in files_behind(bank)]
        parts = [
            ("record", "Record", record(entries | {**notes}, [*files, *behind])),
            ("design", "Design", self._design()),
            ("criteria", "Criteria", self._criteria()),
            ("precision", "By ability", self._by_ability()),
            ("exposure", "Exposure", self._exposure()),
            ("tuning", "Tuning", self._tuning()),
        ]
        return arranged(Section(anchor, title, list(blocks)) for anchor, title, blocks in parts)

    def _shortfalls(self) -> Iterator[Finding]:
        if any(one.bank.approximate for one in self.simulations.values()):
            text = "The bank comes from a quick approximation. Calibrate it with the default sampler."
            yield Finding("These estimates are approximate", text, "record", Consequence.ESTIMATES)
        runs = self.simulations.items()
        ends = pd.Series(
            {name: (one.persons["reason"] == "exhausted").mean() for name, one in runs}, dtype=float
        )
        risks = pd.Series({name: one.settings.risk or TOLERATED_RISK for name, one in runs}, dtype=float)
        caps = pd.Series({name: one.settings.max_exposure or 0 for name, one in runs}, dtype=float)
        late, most = self.criteria.get("over_limit_share"), self.criteria.get("exposure_max")
        topics = [
            ("The pool ran out", "The share of tests that ended for lack of items", ends[ends > 0], "design")
        ]
        if late is not None:
            late = late[late > risks.reindex(late.index, fill_value=TOLERATED_RISK)]
            topics.append(("Running out of time", "The share who went over the limit", late, "criteria"))
        for heading, words, shares, section in topics:
            if len(shares):
                yield Finding(
                    heading,
                    f"{words} is {_shares(shares, self.criteria.index)}.",
                    section,
                    Consequence.RESULTS,
                    shares.max(),
                )
        if most is not None and len(
            most := most[most > caps.reindex(most.index, fill_value=0).clip(OVEREXPOSED)]
        ):
            text = f"The share of tests with the most used item is {_shares(most, self.criteria.index)}."
            text += " Such items soon become known."
            yield Finding("Overexposed items", text, "exposure" if runs else "criteria", Consequence.READING)

    def _comparisons(self) -> Iterator[Finding]:
        for column, heading, what, words in (
            ("misclassified_share", "Decisions", "The share placed at the wrong level", "{:.1%}".format),
            ("ability_rmse", "Precision", "The RMSE of ability", "{:.3f}".format),
            ("time_mean", "Test time", "The mean time", duration),
            ("overlap_mean", "Overlap", "The share of items that two tests have in common", percent),
        ):
            if column in self.criteria and len(values := self.criteria[column].dropna().sort_values()):
                ends = [
                    f"{words(values.iloc[k])} under {_name(values.index[k], values.index)}" for k in (0, -1)
                ]
                text = f"{what} is {', and at most '.join(ends[: len(values)])}"
                weight = Consequence.READING if heading == "Decisions" else Consequence.NONE
                yield Finding(heading, f"{text}.", "criteria", weight)

    def _design(self) -> Iterator[Block]:
        if not self.simulations:
            yield Text("A table of criteria keeps no settings or persons. Results of irt.cat.simulate do.")
            return
        yield Text(
            "Simulated answers follow the bank exactly, so real tests will be somewhat less precise. Where "
            "real answers were replayed, the true values are the scores on all of a person's answers."
        )
        rows = {
            name: {
                "persons": len(one.persons),
                "pool": len(one.bank),
                "settings": settings_in_words({k: _brief(v) for k, v in one.settings.stored().items()}),
                "stopped by": settings_in_words(
                    one.persons["reason"].value_counts().loc[lambda n: n > 0].to_dict()
                ),
            }
            for name, one in self.simulations.items()
        }
        yield tabled(
            pd.DataFrame.from_dict(rows, orient="index").rename_axis("rule"),
            "Settings that are not the defaults.",
        )

    def _criteria(self) -> Iterator[Block]:
        table = tabled(
            self.criteria.rename(index=str), "Lower is better. Times are in seconds.", most=100, percent=True
        )
        turned = len(self.criteria) <= 6 and self.criteria.index.nlevels == 1
        yield tabled(table.cells.T.rename_axis("criterion"), table.caption, names=False) if turned else table

    def _by_ability(self) -> Iterator[Block]:
        columns = ["persons", "ability_rmse", "ability_bias", "length_mean", "time_mean", "exposure_max"]
        for name, one in list(self.simulations.items())[:MOST_RULES]:
            table = one.by_ability().filter([*columns, "over_limit_share", "misclassified_share"])
            yield Heading(name)
            yield tabled(table.rename(index=_band).rename_axis("true ability"), percent=True)
        for one in list(self.simulations.values())[:1]:
            yield Heading("The pool")
            caption = f"The information of the whole pool, and the standard errors reached under {one.rule}."
            scores = one.persons.rename(columns={"ability": "score", "ability_sd": "score_sd"})
            yield Picture(partial(plots.information, one.bank, scores=scores), caption)

    def _exposure(self) -> Iterator[Block]:
        if runs := dict(list(self.simulations.items())[:MOST_RULES]):
            yield Picture(partial(plots.exposure, *runs.values()), "How evenly the pool is used.")
            rates = pd.DataFrame({name: one.exposure for name, one in runs.items()}).rename_axis("item")
            most = rates.loc[rates.max(axis=1).nlargest(10).index].map(percent, na_action="ignore")
            yield tabled(most, "The most used items, with their share of tests.", names=False)

    def _tuning(self) -> Iterator[Block]:
        if self.tuning is None:
            return
        for name, table in (
            self.tuning.groupby("set") if "set" in self.tuning.index.names else [("", self.tuning)]
        ):
            table = table.droplevel("set") if name else table
            yield from [Heading(f"Item set {name}")] * bool(name)
            yield Picture(partial(plots.trade_off, table), "What GMIT's settings trade against each other.")
            yield tabled(table.filter(regex="rmse|^time|overlap|omega|dominated"), "The best first.", most=10)


def _name(label: Any, designs: pd.Index) -> str:
    if not isinstance(label, tuple):
        return str(label)
    return f"({settings_in_words(dict(zip(map(str, designs.names), label, strict=True)))})"


def _shares(values: pd.Series, designs: pd.Index) -> str:
    return joined(
        f"{percent(x)} under {_name(name, designs)}"
        for name, x in values.sort_values(ascending=False).items()
    )


def _band(level: pd.Interval) -> str:
    text = f"{level.left:z.2f} to {level.right:z.2f}"
    return text.replace("-inf to", "below").replace("to inf", "and above").replace(" ", "\N{NO-BREAK SPACE}")


def _brief(value: object) -> str:
    text = str(value)
    return text if len(text) <= 600 else f"{text[:600]}…"
