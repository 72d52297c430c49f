"""The result of a calibration."""

from dataclasses import dataclass
from functools import cached_property
from html import escape

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from irtempo import __version__
from irtempo.bank import ItemBank
from irtempo.data import ResponseData
from irtempo.data.io.files import PathLike
from irtempo.fit.convergence import Convergence
from irtempo.fit.curves import representative
from irtempo.fit.summary import scalars, summarise
from irtempo.model import Cohort, Model, Problem
from irtempo.model.cohort import POSTERIOR_NAMES
from irtempo.model.item_table import item_columns
from irtempo.other_models import Standalone
from irtempo.samplers.base import Sampler


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit:
    """A calibrated test: the posterior, with all that produced it.

    Tables are indexed by the user's labels. Beside a column `x`, the posterior mean, stand its SD `x_sd`
    and the ends of its 95% HPD interval, `x_low` and `x_high`. Times are in seconds.

    Attributes
    ----------
    idata : xarray.DataTree
        The draws, for ArviZ. Where persons are too many to keep every draw, theirs are thinned and lie in
        the group `person_posterior`, under the numbers of the draws to which they belong.
    persons : DataFrame
        `score` is ability from the person's responses alone, and is the result to report. `ability` also
        uses the times, so that working slowly can move it. Models outside the framework have no `score`.
    convergence : Convergence
        Whether the chains can be trusted.
    seed : int
        Pass it to `calibrate` to get this fit again.
    """

    problem: Problem
    sampler: Sampler
    seed: int
    idata: xr.DataTree
    persons: pd.DataFrame
    convergence: Convergence
    version: str = __version__

    def __post_init__(self) -> None:
        self._labelled(self.persons)

    @property
    def approximate(self) -> bool:
        """Whether the estimates come from a quick approximation. Its tables, plots and bank then say so."""
        return self.sampler.approximate

    @property
    def model(self) -> Model:
        """The model that was fitted."""
        return self.problem.model

    @property
    def data(self) -> ResponseData:
        """The data that were fitted."""
        return self.problem.data

    @cached_property
    def items(self) -> pd.DataFrame:
        """The item parameters, the number of `answers` and `times` behind them, and a `note`.

        A parameter on which the data say nothing, such as the time intensity of an untimed item, is NaN.
        """
        columns: dict[str, NDArray] = {}
        for name, shown in self._informed.items():
            for column, draws in item_columns({name: self._posterior[name].to_numpy()}, axes=3).items():
                columns |= {k: np.where(shown, v, np.nan) for k, v in summarise(column, draws).items()}
        answers, times = self._item_counts
        counts = {"answers": answers, "times": times, "note": self._item_notes(answers, times)}
        return self._labelled(pd.DataFrame(columns | counts, index=self.data.items.rename("item")))

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """The paper's Table 1: the correlation of ability with speed, and those of the item parameters."""
        rows: dict[str, NDArray] = {}
        for name in sorted(n for n in map(str, self._posterior) if n.endswith("_correlation")):
            pair = ", ".join(name.split("_")[:-1])
            rows |= {", ".join(map(str, labels)) or pair: v for labels, v in scalars(self._posterior[name])}
        return self._labelled(_table("correlation", rows, "pair"))

    @cached_property
    def hyperparameters(self) -> pd.DataFrame:
        """Everything else at the second level: means, SDs and the effects of covariates."""
        rows = {}
        for name, variable in self._posterior.data_vars.items():
            if not ({"item", "person"} & {*variable.dims} or str(name).endswith("_correlation")):
                for labels, draws in scalars(variable):
                    rows[f"{name}[{', '.join(map(str, labels))}]" if labels else str(name)] = draws
        return self._labelled(_table("estimate", rows, "parameter"))

    def bank(self) -> ItemBank:
        """The estimates as an `ItemBank`, for scoring, time limits and adaptive testing.

        Its items are not the means of `items`, which a long tail can carry far from any likely value. A
        right-or-wrong item gets the parameters whose curve is nearest to its posterior mean curve, and all
        other parameters are posterior medians. The population has its posterior means. With covariates, it
        is that of everybody together.
        """
        return self._bank

    @cached_property
    def _bank(self) -> ItemBank:
        if isinstance(self.model, Standalone):
            raise self.model.refusal("item bank, which scoring, checks, time limits and adaptive tests need")
        wanted = {*POSTERIOR_NAMES.values(), "trait_correlation"}
        names = [name for name in self._posterior if name in wanted or "coefficient" in str(name)]
        cohort = self.problem.cohort({str(name): self._flat(str(name)).mean(axis=0) for name in names})
        cohort = cohort if self.model.dimensions else _pooled(cohort)
        draws = {name: self._flat(name) for name in self.model.item_names}
        values = {name: np.median(each, axis=0) for name, each in draws.items()}
        if self.model.response is not None:
            values |= representative(self.model.response, draws, values, cohort)
        return ItemBank(
            response=self.model.response,
            time=self.model.time,
            labels=self.data.items,
            parameters={name: np.where(self._informed[name], v.T, np.nan).T for name, v in values.items()},
            time_limits=self.data.time_limits,
            cohort=cohort,
            lowest_code=self.data.lowest_code,
            provenance={"seed": self.seed, "sampler": self.sampler.to_dict(), "version": self.version}
            | ({"approximate": True} if self.approximate else {}),
        )

    def save(self, path: PathLike) -> None:
        """Write the draws, model, data and seed to one netCDF file, which `irtempo.load` reads."""
        from irtempo.fit.storage import save

        save(self, path)

    def __repr__(self) -> str:
        narrow = self.correlations.rename(columns=lambda name: name.removeprefix("correlation_"))
        table = narrow.round(2).to_string(index_names=self.approximate) if len(narrow) else ""
        return f"{self._title}\n{self.convergence}\n{table}"

    def _repr_html_(self) -> str:
        verdict = escape(str(self.convergence)).replace("\n", "<br>")
        return (
            f"<p><b>{escape(self._title)}</b><br>{verdict}</p>"
            + (self.correlations.to_html(float_format="%.2f") if len(self.correlations) else "")
            + "<p>See <code>.items</code>, <code>.persons</code> and <code>.idata</code>.</p>"
        )

    @property
    def _title(self) -> str:
        size = f"{len(self.data.persons):,} persons and {len(self.data.items):,} items"
        return f"{self.model.title} fitted to {size} by {type(self.sampler).__name__}"

    @property
    def _posterior(self) -> xr.Dataset:
        return self.idata["posterior"].dataset

    @cached_property
    def _item_counts(self) -> list[NDArray]:
        size = len(self.data.items)
        return [np.bincount(cells.item, minlength=size) for cells in (self.data.answers, self.data.times)]

    @cached_property
    def _informed(self) -> dict[str, NDArray]:
        """By parameter, the items for which it is known or has data behind it."""
        counts = dict(zip(("response", "time"), self._item_counts, strict=True))
        return {
            name: (counts[side] > 0) | self.problem.is_known(name)
            for side, names in self.model.sides.items()
            for name in names
        }

    def _labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        if self.approximate:
            table.columns.name = "(approximate)"  # shown in the corner, and no part of a CSV file
        return table

    def _flat(self, name: str) -> NDArray:
        draws = self._posterior[name].to_numpy()
        return draws.reshape(-1, *draws.shape[2:])

    def _item_notes(self, answers: NDArray, times: NDArray) -> list[str]:
        cells = self.data.answers
        mean = np.bincount(cells.item, cells.category, len(answers)) / np.maximum(answers, 1)
        varied = np.bincount(cells.item, cells.category != mean[cells.item], len(answers)) > 0
        anchored = np.zeros(len(answers), dtype=bool)
        for name in self.problem.known:
            anchored |= self.problem.is_known(name)
        responses, timed = (side in self.model.sides for side in ("response", "time"))
        notes = {
            "anchored": anchored,
            "responses not observed": responses & (answers == 0),
            "times not observed": timed & (times == 0),
            "all answers alike: rests mainly on the prior": responses & (answers > 0) & ~varied & ~anchored,
        }
        return ["; ".join(note for note, flags in notes.items() if flags[k]) for k in range(len(answers))]


def _table(column: str, rows: dict[str, NDArray], index: str) -> pd.DataFrame:
    draws = np.stack(list(rows.values()), axis=-1) if rows else np.empty((1, 2, 0))
    return pd.DataFrame(summarise(column, draws), index=pd.Index(list(rows), name=index))


def _pooled(cohort: Cohort) -> Cohort:
    """One normal distribution with the moments of a cohort whose means differ by person."""
    means = np.reshape(np.broadcast_arrays(cohort.ability_mean, cohort.speed_mean), (2, -1))
    sd = np.array([cohort.ability_sd, cohort.speed_sd])
    within = np.outer(sd, sd) * np.where(np.eye(2), 1.0, cohort.correlation)
    covariance = within + np.cov(means, ddof=0)
    ability_sd, speed_sd = np.sqrt(np.diag(covariance)).tolist()
    return Cohort(
        ability_mean=float(means[0].mean()),
        speed_mean=float(means[1].mean()),
        ability_sd=ability_sd,
        speed_sd=speed_sd,
        correlation=float(covariance[0, 1] / (ability_sd * speed_sd)),
    )
