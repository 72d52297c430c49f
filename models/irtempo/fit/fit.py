"""The result of a calibration."""

from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from irtempo import __version__
from irtempo.advice import joined
from irtempo.bank import ItemBank
from irtempo.data import ResponseData
from irtempo.data.io.files import PathLike
from irtempo.data.totals import Pressure
from irtempo.errors import listed, warn
from irtempo.fit import new_items, plausible, predictive
from irtempo.fit.bank import cohort_bank, linked_traits, scoring_population
from irtempo.fit.convergence import Convergence
from irtempo.fit.engagement import engagement_table
from irtempo.fit.groups import gap_draws, gap_table, group_draws, group_table
from irtempo.fit.guesses import Guesses
from irtempo.fit.items import family_table, item_table
from irtempo.fit.sampling_design import SamplingDesign
from irtempo.fit.summary import scalars, summarise
from irtempo.model import Cohort, Model, Problem
from irtempo.model.shape import SHAPE
from irtempo.model.variables import AUXILIARY
from irtempo.samplers.base import Sampler
from irtempo.slips import OF_FIT, no_attribute

DERIVED_GROUPS = ("constant_data", "item_posterior")
"""The groups that `Fit.idata` adds to `Fit.draws`."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit:
    """A calibrated test: the posterior, with all that produced it.

    Tables are indexed by the user's labels. Beside a column `x`, the posterior mean, stand its SD `x_sd`
    and the ends of its 95% HPD interval, `x_low` and `x_high`. Times are in seconds.

    Attributes
    ----------
    draws : xarray.DataTree
        The draws as they are stored; `idata` has them for ArviZ and PyMC. Where persons are too many to keep
        every draw, theirs are thinned and lie in the group `person_posterior`, under the numbers of the
        draws to which they belong.
    persons : DataFrame
        `score` is ability from the person's responses alone, and is the result to report. `ability` also
        uses the times, so that working slowly can move it. Models outside the framework have no `score`.
        `score` counts every answer. `moderated_score` leaves out the person's rapid `guesses`, and `effort`
        is the share of their timed answers that were none.
    guesses : Guesses or None
        The rapid guesses that were found, and whether they were set aside. None in a fit from a release
        that did not look for them.
    convergence : Convergence
        Whether the chains can be trusted.
    reference : Cohort or None
        The population of the bank that gave the anchors, which stays the prior of scores.
    anchors : ItemBank or None
        That bank's items among those of this fit, with their calibration errors.
    seed : int
        Pass it to `calibrate` to get this fit again.
    """

    problem: Problem
    sampler: Sampler
    seed: int
    draws: xr.DataTree
    persons: pd.DataFrame
    convergence: Convergence
    guesses: Guesses | None = None
    reference: Cohort | None = None
    anchors: ItemBank | None = None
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
        """All the data. Those that were calibrated, without any cells set aside, are `problem.data`."""
        return self.guesses.data if self.guesses and self.guesses.set_aside else self.problem.data

    @cached_property
    def idata(self) -> xr.DataTree:
        """The draws for ArviZ and PyMC. The `posterior` has every free variable of `model.to_pymc(data)`.

        Beyond 25 million values of ability, it holds only the draws for which there are persons, and the
        group `item_posterior` has every draw of the rest. `to_arviz` adds the likelihood and the priors.
        """
        from irtempo.fit.inference_data import completed

        return completed(self)

    @cached_property
    def items(self) -> pd.DataFrame:
        """The item parameters, the number of `answers` and `times` behind them, and a `note`.

        A parameter on which the data say nothing, such as the time intensity of an untimed item, is NaN.
        Scores come from `bank`, whose parameters are not these means; the note says where they are far apart.
        """
        bank = self._reference_bank if self.problem.has_formulas else None
        return self._labelled(item_table(self.problem, self._reported, bank))

    @cached_property
    def engagement(self) -> pd.DataFrame:
        """Under `RapidGuessing`, each timed answer with its probability of `engagement`."""
        return engagement_table(self)

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """The paper's Table 1: the correlation of ability with speed, and those of the item parameters."""
        rows: dict[str, NDArray] = {}
        for name in sorted(n for n in map(str, self._posterior) if self._is_correlation(n)):
            pair = ", ".join(name.split("_")[:-1])
            level = " (between families)" * (name == "family_correlation")
            for labels, draws in scalars(self._reported[name]):
                rows[(", ".join(map(str, labels)) or pair) + level] = draws
        return self._labelled(_table("correlation", rows, "pair"))

    @cached_property
    def hyperparameters(self) -> pd.DataFrame:
        """Everything else at the second level: means, SDs and the effects of covariates."""
        rows = {}
        for name, variable in self._reported.data_vars.items():
            own_table = variable.dims[2:3] in (("item",), ("family",), ("person",))
            if not (own_table or self._is_correlation(str(name))):
                for labels, draws in scalars(variable):
                    rows[f"{name}[{', '.join(map(str, labels))}]" if labels else str(name)] = draws
        return self._labelled(_table("estimate", rows, "parameter"))

    @cached_property
    def groups(self) -> pd.DataFrame:
        """The means, SDs and correlation of ability and speed in each of the `Population`'s groups."""
        return self._labelled(group_table(self._widened(self._group_draws)))

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """Each group's `ability_gap` and `speed_gap` from the largest, the `reference`, in its SDs."""
        return self._labelled(gap_table(self._widened(gap_draws(self.problem, self._group_draws))))

    @cached_property
    def _group_draws(self) -> xr.Dataset:
        return group_draws(self.problem, self._posterior)

    @cached_property
    def families(self) -> pd.DataFrame:
        """By family of items: its effect on each parameter, and how many `items` it has."""
        return self._labelled(family_table(self.problem, self._posterior))

    def bank(self, population: Literal["reference", "cohort"] = "reference") -> ItemBank:
        """The estimates as an `ItemBank`, for scoring, time limits and adaptive testing.

        Its items are not the means of `items`, which a long tail can carry far from any likely value. A
        right-or-wrong item gets the parameters whose curve is nearest to its posterior mean curve, and all
        other parameters are posterior medians. The bank keeps their `errors`.

        Parameters
        ----------
        population
            "cohort" is the persons of this fit, all together, at the posterior means. "reference" is the
            same unless the fit has anchors. Their bank's population then stays, so that the same answers
            to the same items keep their score.
        """
        if population not in ("reference", "cohort"):
            raise ValueError(f"population must be 'reference' or 'cohort', got {population!r}.")
        if population == "reference" and self.reference is None and self._linked:
            warn(
                "This anchored fit does not hold its anchors' population, so the bank scores against the new "
                "cohort. To keep earlier scores, use fit.bank().with_population(anchor_bank)."
            )
        return self._cohort_bank if population == "cohort" else self._reference_bank

    @property
    def _linked(self) -> bool:
        return self.problem.has_formulas and bool(linked_traits(self.problem))

    @cached_property
    def _cohort_bank(self) -> ItemBank:
        provenance = {"seed": self.seed, "sampler": self.sampler.to_dict(), "version": self.version}
        provenance |= {"approximate": True} if self.approximate else {}
        provenance |= {"files": [list(file) for file in self.data.files]} if self.data.files else {}
        if "time" in self.model.sides and (ceiling := Pressure.of(self.data).ceiling):
            provenance["time_pressure"] = float(ceiling)
        return cohort_bank(self.problem, self._posterior, provenance, self.anchors)

    @cached_property
    def _reference_bank(self) -> ItemBank:
        bank = self._cohort_bank
        if self.reference is None:
            return bank
        return replace(bank, cohort=scoring_population(self.problem, bank.cohort, self.reference))

    def to_arviz(self, *, draws: int | None = None, seed: int = 0) -> xr.DataTree:
        """`idata` with the likelihood, the priors and predictions: all that ArviZ's functions can use.

        `az.loo` and `az.compare` leave out whole persons. The predictive plots and `az.plot_loo_pit` find
        `response` and `log_time` by cell. Whatever is thinned to bound the memory, or left out because it
        has no meaning for this fit, is stated in the tree's ``attrs["notes"]``.

        Parameters
        ----------
        draws
            How many to keep, evenly spread. By default all, unless the data are large.
        seed
            Of the predictions and the prior draws.
        """
        from irtempo.fit.arviz_groups import with_all_groups

        return with_all_groups(self, draws, seed)

    predict = predictive.predict
    predict_items = new_items.predict_items
    predict_bank = new_items.predict_bank
    plausible_values = plausible.plausible_values

    def save(self, path: PathLike) -> None:
        """Write the draws, model, data and seed to one netCDF file, which `irtempo.load` reads."""
        from irtempo.fit.storage import save

        save(self, path)

    if not TYPE_CHECKING:  # a type checker would accept every name

        def __getattr__(self, name: str) -> object:
            if name in OF_FIT:
                raise no_attribute("A fit", name, OF_FIT)
            return object.__getattribute__(self, name)  # which raises a property's own error again

    def __repr__(self) -> str:
        narrow = self.correlations.rename(columns=lambda name: name.removeprefix("correlation_"))
        table = narrow.round(2).to_string(index_names=self.approximate) if len(narrow) else ""
        return joined("\n", [self._title, *self._remarks, table])

    def _repr_html_(self) -> str:
        verdict = escape("\n".join(self._remarks)).replace("\n", "<br>")
        return (
            f"<p><b>{escape(self._title)}</b><br>{verdict}</p>"
            + (self.correlations.to_html(float_format="%.2f") if len(self.correlations) else "")
            + "<p>See <code>.items</code>, <code>.persons</code> and <code>.idata</code>.</p>"
        )

    @property
    def _remarks(self) -> list[str]:
        found = self.guesses is not None and len(self.guesses.persons) > 0
        step = self.data.time_resolution
        rounded = bool(step) and "time" in self.model.sides and not self.problem.standalone
        return [
            *[str(self.problem.edit)] * bool(self.problem.edit),
            str(self.convergence),
            *[repr(self.guesses)] * found,
            *[f"Times are rounded to {step:g} s, and count as intervals."] * rounded,
            *["Ability is not taken to be normal: its distribution is estimated."]
            * (SHAPE in self._posterior),
            *self.design_remarks,
        ]

    @property
    def design_remarks(self) -> list[str]:
        """What allows for the sampling design, in words; nothing for a simple random sample."""
        if self.problem.standalone or not (columns := self.model.population.design_columns):
            return []
        if self._design is None:
            return [f"Under this edit, no SD or interval allows for the sampling design ({listed(columns)})."]
        return [
            f"The tables of items and of the population allow for the sampling design ({listed(columns)}) in "
            "their SDs and intervals. The draws, the plots, the bank's errors and the checks do not."
        ]

    @cached_property
    def _design(self) -> SamplingDesign | None:
        return SamplingDesign.of(self)

    @cached_property
    def _reported(self) -> xr.Dataset:
        return self._widened(self._posterior)

    def _widened(self, draws: xr.Dataset) -> xr.Dataset:
        return self._design.widened(draws) if self._design else draws

    @property
    def _title(self) -> str:
        size = f"{len(self.data.persons):,} persons and {len(self.data.items):,} items"
        return f"{self.model.title} fitted to {size} by {type(self.sampler).__name__}"

    @property
    def _posterior(self) -> xr.Dataset:
        return self.draws["posterior"].to_dataset().drop_vars(AUXILIARY, errors="ignore")

    def _is_correlation(self, name: str) -> bool:
        return name.endswith("_correlation") and not (self.problem.edit and name in self.problem.edit.added)

    def _labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        if self.approximate:
            table.columns.name = "(approximate)"  # shown in the corner, and no part of a CSV file
        return table


def _table(column: str, rows: dict[str, NDArray], index: str) -> pd.DataFrame:
    draws = np.stack(list(rows.values()), axis=-1) if rows else np.empty((1, 2, 0))
    return pd.DataFrame(summarise(column, draws), index=pd.Index(list(rows), name=index))
