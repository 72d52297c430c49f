"""Posterior predictive checks: the test is taken again by the fitted persons, once for each draw."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.checks.groups import Groups, ratio, where_known
from irtempo.checks.result import Check, NotCheckable, Verdict, check
from irtempo.checks.screening import FDR, Screening, t_score
from irtempo.checks.subject import Source, Subject
from irtempo.data import ResponseData, Status
from irtempo.errors import counted
from irtempo.fit import Fit
from irtempo.fit.draws import Draw, spaced_draws
from irtempo.fit.predictive import time_limits, traits_of
from irtempo.model.cells import where
from irtempo.model.first_level import replicate

CELL_BUDGET, DRAWS = 10_000_000, range(30, 200)
"""By default, as many replications as fit the budget of simulated cells, within these limits."""

_QUANTILES = {"10% time": 0.1, "median time": 0.5, "90% time": 0.9}
_TIME_BINS, _FINE = 30, 20
"""Bins of log time to show, and how many finer ones each has, from which quantiles are read."""

_FEWEST_TIMES = 20
_LEAST_GAP = 0.03
"""A smaller relative difference is not flagged: rounding times to whole seconds can cause as much."""


class _Summary(NamedTuple):
    """One set of answers and times, real or replicated, boiled down."""

    overall: dict[str, float]
    times: NDArray
    scores: NDArray
    items: NDArray


@check("Posterior predictive checks")
def posterior_predictive(
    source: Source,
    data: ResponseData | None = None,
    *,
    draws: int | None = None,
    seed: int = 0,
    fdr: float = FDR,
) -> Check:
    """Compare the data with replications of them: times by answer, the spread of persons, and time-outs.

    Each replication has the same cells and item time limits, with persons and items from one posterior draw.
    The data are used twice, so these checks err towards accepting the model.

    Parameters
    ----------
    source
        A fit. A bank has no posterior.
    draws
        The number of replications: by default 200, and down to 30 for large data.
    seed
        Of the replications.
    fdr
        The false discovery rate.

    Returns
    -------
    Check
        By statistic: `observed`, and `predicted` with its 95% interval. So too the `details`:
        "times", the share of each answer's times in bins of seconds; "scores", the share of persons by their
        share of the highest score; and "items", the geometric mean time by item and answer.
    """
    subject = Subject.of(source, data).with_guesses
    if (fit := subject.fit) is None:
        raise NotCheckable("This check needs a fit and its own data; a bank has no posterior.")
    if draws is None:
        draws = int(np.clip(CELL_BUDGET // len(fit.data.item), DRAWS.start, DRAWS.stop))
    replicator, rng = _Replicator(subject, fit), np.random.default_rng(seed)
    observed = replicator.summary(*replicator.observed)
    replicas = [
        replicator.summary(*replicator.replicate(draw, rng))
        for draw in spaced_draws(fit, draws, persons=True)
    ]

    index = pd.Index(list(observed.overall), name="statistic")
    values = np.array([list(replica.overall.values()) for replica in replicas])
    table = _compared(np.array(list(observed.overall.values())), values, index)
    gap, sd = table["observed"] - table["predicted"], pd.DataFrame(values, columns=index).std()[table.index]
    screening = Screening.of(
        t_score(ratio(gap.to_numpy(), sd * np.sqrt(1 + 1 / len(replicas))), len(replicas) - 1),
        fdr,
        too_few="The data are too few to summarise.",
        two_sided=True,
        large=gap.abs() > _LEAST_GAP * table["predicted"].abs(),
    )
    table = table.assign(**screening.columns)
    details = {
        name: _compared(getattr(observed, name), np.array([getattr(r, name) for r in replicas]), labels)
        for name, labels in replicator.indexes.items()
    }
    verdict = Verdict.WIDESPREAD if screening.flagged.any() else Verdict.OK
    details = {name: detail for name, detail in details.items() if len(detail)}
    return Check(verdict, _sentence(table), table, details, {"draws": len(replicas)})


class _Replicator:
    """Simulates a fit's own cells, and summarises real and simulated ones in the same way."""

    def __init__(self, subject: Subject, fit: Fit) -> None:
        data, self.subject, self.model = fit.data, subject, fit.model
        late = data.status == Status.TIMED_OUT.value
        self.observed = tuple(
            values.astype(float) if plugin else np.full(len(values), np.nan)
            for values, plugin in ((data.response, self.model.response), (data.time, self.model.time))
        )
        response, seconds = self.observed
        self.limits = time_limits(data)
        seconds[late & np.isinf(self.limits[data.item])] = np.nan
        # Somebody who timed out without an answer would have given one in a quicker replication.
        self.would_answer = ~np.isnan(response) | late
        # Where time-outs lose their answers, so must those of a replication: wrong answers may be slower.
        cut = late & ~np.isnan(seconds)
        self.loses_answers = bool(cut.any() and np.isnan(response[cut]).all())
        self.may_score = ~np.isnan(response) | (cut & self.loses_answers)
        self.highest = data.categories[data.item] - 1.0
        highest = where_known(response, self.highest)

        codes = range(data.lowest_code, data.lowest_code + int(data.categories.max()))
        self.answers = ["wrong", "right"] if len(codes) == 2 else [f"category {code}" for code in codes]
        self.answers = self.answers if self.model.response else ["all"]
        logs = np.log(seconds[~np.isnan(seconds)]) if self.model.time else np.zeros(1)
        low, high = np.quantile(logs, [0.001, 0.999])
        self.edges = np.linspace(low - 0.3, high + 0.3, _TIME_BINS * _FINE + 1)
        self.score_steps = int(np.clip(subject.by_person.sum(highest).max(), 1, 20))

    @property
    def indexes(self) -> dict[str, pd.Index]:
        """The labels of the arrays in a summary."""
        seconds = np.exp(self.edges[_FINE // 2 :: _FINE])
        return {
            "times": pd.MultiIndex.from_product([self.answers, seconds], names=["answer", "seconds"]),
            "scores": pd.Index(np.linspace(0, 1, self.score_steps + 1), name="score"),
            "items": pd.MultiIndex.from_product(
                [self.subject.data.items, self.answers], names=["item", "answer"]
            ),
        }

    def replicate(self, draw: Draw, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
        """New responses and times, for the cells that have them."""
        model, data = self.model, self.subject.data
        response, seconds = replicate(model, draw, *traits_of(model, draw), data, rng)
        seconds = np.minimum(seconds, self.limits[self.subject.by_item.of_cell])
        return np.where(self.would_answer, response, np.nan), where_known(self.observed[1], seconds)

    def summary(self, response: NDArray, seconds: NDArray) -> _Summary:
        """The statistics of one set of responses and times."""
        persons, items, kinds = self.subject.by_person, self.subject.by_item, len(self.answers)
        late, logs = seconds >= self.limits[items.of_cell], np.log(seconds)
        kept = where(~np.isnan(logs + response if self.model.response else logs) & ~late)
        answer = np.fmax(response[kept], 0).astype(np.intp)
        bins, kept_logs = len(self.edges) - 1, logs[kept]
        place = np.clip((kept_logs - self.edges[0]) * (bins / np.ptp(self.edges)), 0, bins - 1).astype(
            np.intp
        )
        counts = np.bincount(answer * bins + place, minlength=kinds * bins).reshape(kinds, bins)
        shares = ratio(counts, counts.sum(axis=1, keepdims=True))

        overall: dict[str, float] = {}
        for name, share, size in zip(self.answers, shares, counts.sum(axis=1), strict=True):
            ends = np.exp(np.interp(list(_QUANTILES.values()), np.r_[0, np.cumsum(share)], self.edges))
            for label, end in zip(_QUANTILES, ends, strict=True):
                overall[f"{label}, {name}"] = end if size >= _FEWEST_TIMES else np.nan
        scored = np.where(self.may_score & ~(late & self.loses_answers), response, np.nan)
        score = persons.mean(scored) / persons.mean(where_known(scored, self.highest))
        pace, everybody = persons.mean(logs), Groups(np.zeros(persons.size, dtype=np.intp), 1)
        overall |= {
            "mean score": everybody.mean(score)[0],
            "SD of persons' scores": np.sqrt(everybody.mean(everybody.centred(score) ** 2)[0]),
            "SD of persons' mean log times": np.sqrt(everybody.mean(everybody.centred(pace) ** 2)[0]),
            "correlation of score and mean log time": everybody.correlation(score, pace)[0],
            "share timed out": late.sum() / np.sum(~np.isnan(seconds))
            if self.limits.min() < np.inf
            else np.nan,
        }
        steps = np.round(score[~np.isnan(score)] * self.score_steps).astype(np.intp)
        return _Summary(
            overall,
            shares.reshape(-1, _FINE).sum(axis=1),
            ratio(np.bincount(steps, minlength=self.score_steps + 1), len(steps)),
            np.exp(Groups(items.of_cell[kept] * kinds + answer, items.size * kinds).mean(kept_logs)),
        )


def _compared(observed: NDArray, replicated: NDArray, index: pd.Index) -> pd.DataFrame:
    """The rows that the data have, and most replications too."""
    usable = ~np.isnan(observed) & (np.isnan(replicated).mean(axis=0) < 0.5)
    values = pd.DataFrame(replicated[:, usable], columns=index[usable])
    low, high = (values.quantile(share).to_numpy() for share in (0.025, 0.975))
    columns = {"observed": observed[usable], "predicted": values.mean().to_numpy()}
    return pd.DataFrame(columns | {"predicted_low": low, "predicted_high": high}, index=index[usable])


def _sentence(table: pd.DataFrame) -> str:
    def beside(name: str) -> str:
        return f"{table.loc[name, 'observed']:.3g} against a predicted {table.loc[name, 'predicted']:.3g}"

    features = counted(len(table), "feature")
    if (missed := table[table["flagged"]]).empty:
        said = f"Data simulated from the fit match the real data in all {features} compared."
    else:
        worst = missed["z"].abs().idxmax()
        said = (
            f"Data simulated from the fit differ from the real data in {len(missed)} of {features}, most "
            f"clearly in '{worst}': {beside(worst)}."
        )
    if {"median time, right", "median time, wrong"} <= set(table.index):
        said += (
            f" The median seconds are {beside('median time, right')} for right answers, and "
            f"{beside('median time, wrong')} for wrong ones."
        )
    return said
