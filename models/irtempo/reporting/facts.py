"""All that a report says, gathered once from the layers below."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from irtempo import timing
from irtempo.bank import ItemBank
from irtempo.checks import Check, Checks, item_curves, time_pressure
from irtempo.checks.remedies import TELLING_GUESSES
from irtempo.data import ResponseData
from irtempo.data.audit.audit import Audit
from irtempo.data.totals import is_one_test, time_taken
from irtempo.fit import Fit
from irtempo.timing.limits import pressure_noted
from irtempo.timing.recorded import why_no_total

RISKS = (0.5, 0.25, 0.1, 0.05, 0.01)
SMALL_GROUP = 100


def reliability(bank: ItemBank, persons: pd.DataFrame, column: str) -> float:
    """The share of the variance in ability that a column of EAP scores captures."""
    scores = pd.DataFrame({"ability": persons[column], "ability_sd": persons[f"{column}_sd"]})
    if scores["ability"].count() < 2:
        return np.nan
    return bank.reliability(scores.assign(at_bound=False, method="EAP"))


@dataclass(frozen=True, eq=False)
class Facts:
    """A fit with its checks, and the time that was allowed, in seconds."""

    fit: Fit
    checks: Checks
    limit: float | None = None

    @property
    def data(self) -> ResponseData:
        """All the data, with any cells that the calibration set aside."""
        return self.fit.data

    @cached_property
    def audit(self) -> Audit:
        """What is odd in the data that were calibrated."""
        return self.fit.problem.audit()

    @cached_property
    def recorded(self) -> Audit:
        """The counts of every answer and time, which are those of the user's own sheets."""
        return self.data.audit() if self.set_aside else self.audit

    @cached_property
    def bank(self) -> ItemBank:
        """The estimated items."""
        return pressure_noted(self.fit.bank("cohort"))

    @property
    def set_aside(self) -> int:
        """The number of rapid guesses that the calibration left out."""
        return self.fit.guesses.set_aside if self.fit.guesses else 0

    @property
    def many_set_aside(self) -> bool:
        """Whether they are enough to show as misfit in the checks, which see every cell."""
        return self.set_aside > TELLING_GUESSES * len(self.data.item)

    @cached_property
    def pressure(self) -> Check:
        """The check of time pressure under this report's limit, which `checks` may not have been given."""
        done = self.checks.get("time_pressure")
        if done is not None and self.limit in (None, done.statistics.get("limit")):
            return done
        return time_pressure(self.fit, limit=self.limit)

    @property
    def hurried(self) -> bool:
        """Whether a limit cut the recorded times short, so that they understate the time needed."""
        return self.pressure.statistics.get("ceiling", np.nan) > 0

    @property
    def scored(self) -> bool:
        """Whether responses were modelled."""
        return "response" in self.fit.model.sides

    @property
    def timed(self) -> bool:
        """Whether times were modelled."""
        return "time" in self.fit.model.sides

    @cached_property
    def right_or_wrong(self) -> bool:
        """Whether every item has two categories."""
        return bool(self.data.categories.max() <= 2)

    @cached_property
    def one_test(self) -> bool:
        """Whether everybody was meant to take all items once."""
        return is_one_test(self.data)

    @cached_property
    def size(self) -> int:
        """The number of persons with any data."""
        return int(self.data.measured.sum())

    @property
    def score_columns(self) -> list[str]:
        """The columns of `fit.persons` that hold results."""
        return [f"score_{name}" for name in self.fit.model.dimensions] or ["score"] * self.scored

    @cached_property
    def average_credit(self) -> pd.Series | None:
        """By item, the share of full credit that a person of mean ability is expected to earn."""
        if self.bank.dimensions:
            return None
        expected = item_curves(self.fit, [self.bank.cohort.ability_mean]).iloc[0] - self.bank.lowest_code
        return expected / np.maximum(self.bank.categories - 1, 1)

    @cached_property
    def marks(self) -> pd.DataFrame | None:
        """The `low` and `high` end of each score's range, as expected totals on the test that all took."""
        if self.score_columns != ["score"] or not self.one_test:
            return None
        persons = self.fit.persons
        grid = np.linspace(persons["score_low"].min(), persons["score_high"].max(), 200)
        totals = item_curves(self.fit, grid).sum(axis=1)
        ends = {end: np.interp(persons[f"score_{end}"], grid, totals) for end in ("low", "high")}
        return pd.DataFrame(ends, index=persons.index)

    @property
    def full_marks(self) -> int:
        """The highest total, in the user's codes."""
        return int((self.bank.categories - 1 + self.bank.lowest_code)[self.bank.scored].sum())

    def reliability(self, column: str) -> float:
        """The share of the variance in ability that these scores capture."""
        return reliability(self.bank, self.fit.persons, column)

    @cached_property
    def taken(self) -> pd.DataFrame:
        """By person, the total `seconds`, and whether they `stopped` before the end."""
        return time_taken(self.data)

    @property
    def stopped(self) -> pd.Index:
        """The persons who did not get to the end."""
        return self.taken.index[self.taken["stopped"]]

    @cached_property
    def no_total(self) -> str:
        """Why the model cannot say how long this test takes; empty if it can."""
        return why_no_total(self.bank, self.data)

    @cached_property
    def needed(self) -> pd.Series | None:
        """The seconds that each share in `RISKS` would exceed, by the model."""
        return None if self.no_total else timing.total_time(self.bank, RISKS)["seconds"]

    @cached_property
    def risk(self) -> float | None:
        """The share who would need longer than the limit, by the model."""
        return None if self.no_total or self.limit is None else timing.time_risk(self.bank, self.limit)
