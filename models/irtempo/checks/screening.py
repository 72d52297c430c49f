"""From many test statistics to a few flags, with false-discovery control and an empirical null."""

from dataclasses import dataclass
from typing import Literal, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special

from irtempo.checks.result import Check, NotCheckable, Verdict
from irtempo.data.statistics import q_values, robust_sd
from irtempo.errors import counted, listed

type Null = Literal["auto", "model", "empirical"]

FDR = 0.01
"""The default false discovery rate. It is low because a report runs ten checks, and flags concern people."""

FEWEST_FOR_EMPIRICAL = 15
NO_PROOF = "A flag marks a record that is worth a look; it does not show the cause."

NORMAL_MAD, MAD_ERROR = 0.6745, 1.17
"""The median size of a normal score; and the standard error of a robust SD, times the root of the count."""

_WIDESPREAD_RATE = 0.075
"""An empirical null is used only if the bulk alone would turn tests at 5% into tests at this rate."""

_WIDESPREAD_ITEMS = 0.25


@dataclass(frozen=True, eq=False)
class Screening:
    """Normal scores, tested together. NaN stands for a unit that could not be tested.

    Attributes
    ----------
    p, q : ndarray
        The p-value under the model, and the least false discovery rate at which the unit is flagged.
    centre, spread : float
        The null distribution behind `q`: 0 and 1 unless it is empirical.
    widespread : bool
        Whether it is empirical and the bulk of the scores misfits, which a forced one does not imply.
    """

    z: NDArray
    p: NDArray
    q: NDArray
    flagged: NDArray[np.bool_]
    fdr: float
    centre: float
    spread: float
    widespread: bool

    @classmethod
    def of(
        cls,
        z: NDArray,
        fdr: float,
        null: Null = "model",
        *,
        too_few: str,
        two_sided: bool = False,
        dependent: bool = False,
        large: ArrayLike = True,
    ) -> Self:
        """Flag high scores by the procedure of Benjamini and Hochberg (1995).

        Parameters
        ----------
        null
            "model" takes the scores as standard normal. "empirical" takes their median and robust SD
            (Efron, 2004), never to flag more. "auto" does so where the bulk of the scores misfits.
        too_few
            The reason to give if no score is known.
        dependent
            Allow for any dependence, after Benjamini and Yekutieli (2001).
        large
            Where the effect is large enough to matter; nothing else is flagged.
        """
        require_settings(fdr, null)
        if not (tested := ~np.isnan(z)).any():
            raise NotCheckable(too_few)
        centre, spread, widespread = _null(z[tested], null, two_sided)
        p, q = _tail(z, two_sided), np.full(len(z), np.nan)
        milder = np.maximum(p, _tail((z - centre) / spread, two_sided))
        q[tested] = q_values(milder[tested], dependent=dependent)
        return cls(z, p, q, (q <= fdr) & np.asarray(large), fdr, centre, spread, widespread)

    @property
    def columns(self) -> dict[str, NDArray]:
        """The last columns of a check's table."""
        return {"z": self.z, "p": self.p, "q": self.q, "flagged": self.flagged}

    @property
    def tested(self) -> int:
        """How many units were tested."""
        return int(np.count_nonzero(~np.isnan(self.z)))

    @property
    def empirical(self) -> bool:
        """Whether the flags rest on an empirical null."""
        return (self.centre, self.spread) != (0, 1)

    @property
    def statistics(self) -> dict[str, float]:
        """The number `tested`, the `share_significant` at 5% under the model, and the null in use."""
        return {
            "tested": self.tested,
            "share_significant": float(np.sum(self.p < 0.05) / self.tested),
            "null_centre": self.centre,
            "null_spread": self.spread,
        }

    def finding(self, labels: pd.Index | None, unit: str, what: str) -> str:
        """Say how many of the units show `what`, naming the clearest."""
        rows = np.flatnonzero(self.flagged)
        tested = counted(self.tested, unit)
        if not rows.size:
            return f"Among {tested}, none stands out for {what}."
        clearest = rows[np.argsort(-np.abs(self.z[rows]))]
        names = "" if labels is None else f": {listed(labels[clearest], 3)}"
        verb = "stands" if rows.size == 1 else "stand"
        return f"{rows.size:,} of {tested} {verb} out for {what}{names} (false discovery rate {self.rate})."

    @property
    def rate(self) -> str:
        """The false discovery rate, in words."""
        return f"{100 * self.fdr:g}%"

    def caveats(self, unit: str) -> list[str]:
        """Say so if the null is empirical."""
        why = (
            f"Departures are widespread: {self.statistics['share_significant']:.0%} of {unit}s are "
            "significant at the 5% level, so each"
            if self.widespread
            else f"As asked, each {unit}"
        )
        return self.empirical * [
            f"{why} is held against the others (an empirical null, with centre {self.centre:.2f} and SD "
            f"{self.spread:.2f}) and not against the model."
        ]

    @property
    def verdict(self) -> Verdict:
        """Widespread if the bulk misfits; otherwise whether anything is flagged."""
        if self.widespread:
            return Verdict.WIDESPREAD
        return Verdict.FLAGGED if self.flagged.any() else Verdict.OK

    def of_persons(self, evidence: pd.DataFrame, what: str, *remarks: str, **details: pd.DataFrame) -> Check:
        """The result for a table of persons."""
        said = [self.finding(evidence.index, "person", what), *remarks, *self.caveats("person")]
        said += [NO_PROOF] * bool(self.flagged.any())
        return Check(self.verdict, " ".join(said), evidence.assign(**self.columns), details, self.statistics)

    def of_items(self, evidence: pd.DataFrame, what: str, *remarks: str, **details: pd.DataFrame) -> Check:
        """The result for a table of items. Many flags are a fault of the model and not of the items."""
        said, verdict = [self.finding(evidence.index, "item", what), *remarks], self.verdict
        if self.flagged.sum() > max(_WIDESPREAD_ITEMS * self.tested, 2):
            verdict = Verdict.WIDESPREAD
            said.append("So many point to the model more than to single items; judge them by size.")
        said += self.caveats("item")
        return Check(verdict, " ".join(said), evidence.assign(**self.columns), details, self.statistics)


def require_settings(fdr: float, null: Null = "auto") -> None:
    """Refuse a false discovery rate or a kind of null that makes no sense."""
    if not 0 < fdr < 1:
        raise ValueError(f"fdr must lie between 0 and 1, such as 0.05 for 5%, got {fdr}.")
    if null not in (choices := get_args(Null.__value__)):
        raise ValueError(f"null must be one of {listed(choices)}, got {null!r}.")


def chi_square_score(statistic: NDArray, df: ArrayLike) -> NDArray:
    """The normal score with the same upper tail; NaN without degrees of freedom."""
    df = np.where(np.asarray(df) > 0, df, np.nan)
    exact = -special.ndtri(special.chdtrc(df, statistic))
    variance = 2 / (9 * df)  # Wilson and Hilferty's cube root serves where the tail underflows
    return np.where(np.isinf(exact), (np.cbrt(statistic / df) - 1 + variance) / np.sqrt(variance), exact)


def t_score(statistic: ArrayLike, df: ArrayLike) -> NDArray:
    """The normal score with the same tails as Student's t."""
    tail = np.maximum(special.stdtr(df, -np.abs(statistic)), 1e-300)
    return -np.sign(statistic) * special.ndtri(tail)


def _tail(z: NDArray, two_sided: bool) -> NDArray:
    return 2 * special.ndtr(-np.abs(z)) if two_sided else special.ndtr(-z)


def _null(z: NDArray, null: Null, two_sided: bool) -> tuple[float, float, bool]:
    if null == "model" or len(z) < FEWEST_FOR_EMPIRICAL:
        return 0.0, 1.0, False
    centre = float(np.median(z))
    spread = max(robust_sd(z), 1.0)
    # The standard error of a median is 1.25 over the root of the count.
    beyond_chance = (
        max((abs(centre) if two_sided else centre) / 1.25, (spread - 1) / MAD_ERROR) * np.sqrt(len(z)) > 2.75
    )
    cut, sides = (1.96, [-1, 1]) if two_sided else (1.645, [1])
    rate = sum(special.ndtr((side * centre - cut) / spread) for side in sides)
    # Scores from few answers are lumpy, and their median can be off though too few of them are significant.
    widespread = bool(
        beyond_chance and rate > _WIDESPREAD_RATE and np.mean(_tail(z, two_sided) < 0.05) > 0.05
    )
    return (centre, spread, widespread) if widespread or null == "empirical" else (0.0, 1.0, False)
