"""Items whose parameters are known, with the population they were calibrated on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.bank import precision, scoring, standard_setting, storage, tables, validation
from irtempo.bank.columns import by_label, read_item_table
from irtempo.bank.standards import Basis, Cuts, Standards
from irtempo.bank.uncertainty import CalibrationErrors, checked_errors
from irtempo.data import ResponseData
from irtempo.data.io.files import PathLike
from irtempo.data.io.rules import Rules
from irtempo.data.labels import as_index, as_text, locate, require_unique, select
from irtempo.data.limits import with_default_limits
from irtempo.errors import DataError, listed, warn
from irtempo.model import Cohort, Model, ResponseModel, TimeModel, against_grid, take
from irtempo.model.first_level import plugins_of
from irtempo.model.item_table import item_columns
from irtempo.model.plugin import Plugin
from irtempo.model.terms.base import Term, changing, checked_terms


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ItemBank:
    """Calibrated items: all that scoring, time limits and adaptive testing need.

    Make one with `Fit.bank`, `from_frame`, `read` or `load`. A bank never changes; methods return a new one.

    Attributes
    ----------
    response, time : ResponseModel, TimeModel or None
        The formulas to which the parameters belong. Times are in seconds.
    terms : tuple of Term
        Any further parts of the first level, whose parameters are among the `parameters`.
    labels : pandas.Index
    parameters : mapping of name to ndarray
        The first axis runs over items. NaN means unknown, as for the time parameters of an untimed item.
    errors : CalibrationErrors or None
        How far the parameters may be from the true ones; None if that is unknown.
    time_limits : ndarray or None
        The seconds after which each item is cut off; NaN where it has no limit, and None if none has.
    cohort : Cohort
        The population, which is the prior of Bayesian scores.
    standards : Standards
        The reporting scale and the cut scores, if there are any.
    content : DataFrame
        Whatever else is known of the items, by label.
    lowest_code : int
        The user's code for the lowest response category.
    provenance : mapping
        Where the parameters came from: seed, sampler settings and version.
    """

    response: ResponseModel | None
    time: TimeModel | None
    terms: Sequence[Term] = ()
    labels: pd.Index
    parameters: Mapping[str, NDArray]
    errors: CalibrationErrors | None = None
    time_limits: NDArray | None = None
    cohort: Cohort = field(default_factory=Cohort)
    standards: Standards = field(default_factory=Standards)
    content: pd.DataFrame = field(default_factory=pd.DataFrame)
    lowest_code: int = 0
    provenance: Mapping[str, Any] = field(default_factory=dict)

    score = scoring.score
    score_many = scoring.score_many
    information = precision.information
    item_information = precision.item_information
    reliability = precision.reliability
    with_standards = standard_setting.with_standards
    with_scale = standard_setting.with_scale

    def __post_init__(self) -> None:
        object.__setattr__(self, "terms", checked_terms(self.terms, self.response, self.time))
        labels = as_index(self.labels, "item")
        if labels.empty:
            raise DataError("An item bank needs at least one item.")
        require_unique(as_text(labels), "item labels")
        tidy = {
            "labels": labels,
            "parameters": MappingProxyType(validation.parameters(self.plugins, self.parameters, labels)),
            "time_limits": validation.time_limits(self.time_limits, labels),
            "cohort": validation.cohort(self.cohort, len(self.dimensions)),
            "content": validation.content(self.content, labels, self.parameters),
            "lowest_code": int(self.lowest_code),
            "provenance": dict(self.provenance),
        }
        for name, value in tidy.items():
            object.__setattr__(self, name, value)
        object.__setattr__(self, "errors", checked_errors(self.errors, self.parameters, labels))
        if self.standards:
            self.response_model("A standard")
            self.require_one_ability("A standard")

    @classmethod
    def from_frame(cls, items: pd.DataFrame, **conventions: Unpack[tables.Options]) -> ItemBank:
        """Make a bank from a table with a row for each item. Columns that are no parameters become content.

        Labels are in a column such as ``item``, or else in the index. Columns with the package's own names
        follow its formulas, in seconds. Symbols (a, b, c, d, alpha, beta) differ between programs, so with
        them the conventions must be stated. The keywords are those of `irtempo.bank.tables.Conventions`.

        Examples
        --------
        >>> import irtempo as irt
        >>> table = pd.DataFrame({"item": ["Q1"], "a": [2.0], "d": [1.0]})
        >>> bank = ItemBank.from_frame(table, response=irt.Logistic(), scaling_constant=1, form="a*theta+d")
        >>> float(bank.items.loc["Q1", "difficulty"])
        -0.5
        """
        return cls(**tables.Conventions(**conventions).fields(items))

    @classmethod
    def read(
        cls,
        path: PathLike,
        *,
        sep: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
        sheet: str | int | None = None,
        **conventions: Unpack[tables.Options],
    ) -> ItemBank:
        """As `from_frame`, from a CSV, xlsx or Parquet file. The first keywords are as in `irtempo.read`."""
        named = conventions.get("columns", {}).values()
        table = read_item_table(
            path, parameters=named, sep=sep, decimal=decimal, encoding=encoding, sheet=sheet
        )
        return cls.from_frame(table, **conventions)

    @classmethod
    def load(cls, path: PathLike) -> ItemBank:
        """Open a file that `save` wrote."""
        return storage.load(path, cls)

    def save(self, path: PathLike) -> None:
        """Write a versioned JSON file that states the formulas and the time unit, and reads back exactly."""
        storage.save(self, path)

    @property
    def plugins(self) -> tuple[Plugin, ...]:
        """The first-level models that are present."""
        return plugins_of(self)

    @property
    def items(self) -> pd.DataFrame:
        """The parameters, any `time_limit` and the content, by label."""
        limits = {} if self.time_limits is None else {"time_limit": self.time_limits}
        return pd.DataFrame(item_columns(self.parameters) | limits, index=self.labels).join(self.content)

    @property
    def standard_errors(self) -> pd.DataFrame:
        """By label, `x_sd` for each parameter `x` that has calibration errors."""
        return pd.DataFrame(self.errors.sds() if self.errors else {}, index=self.labels).add_suffix("_sd")

    @property
    def cuts(self) -> Mapping[str, float]:
        """The least ability of each level but the lowest, in ascending order; empty without cut scores."""
        return MappingProxyType(self.standards.cuts)

    def score_table(self, items: Any = None) -> pd.DataFrame:
        """What is reported for each number right on a form: see `irtempo.scales.score_table`."""
        from irtempo.scales.conversion import score_table

        return score_table(self, items)

    def classification(
        self, cut: Cuts | None = None, items: Any = None, *, by: Basis | None = None
    ) -> pd.DataFrame:
        """The accuracy and consistency of decisions on a form: see `irtempo.scales.classification`."""
        from irtempo.scales.decisions import classification

        return classification(self, cut, items, by=by)

    @cached_property
    def scored(self) -> NDArray[np.bool_]:
        """For each item, whether its response parameters are known."""
        return self._complete(self.response)

    @cached_property
    def timed(self) -> NDArray[np.bool_]:
        """For each item, whether its time parameters are known."""
        return self._complete(self.time)

    @cached_property
    def categories(self) -> NDArray[np.intp]:
        """The number of response categories of each item."""
        response = self.response_model("Counting categories")
        abilities: NDArray = self.cohort.ability_mean + self.cohort.ability_sd * np.linspace(-8, 8, 9)
        if self.dimensions:
            abilities = np.outer(abilities, np.ones(len(self.dimensions)))
        return (response.probabilities(against_grid(self.parameters), abilities) > 0).any(axis=2).sum(axis=0)

    @property
    def dimensions(self) -> tuple[str, ...]:
        """The names of the abilities if there are several; otherwise empty."""
        return tuple(getattr(self.response, "dimensions", ()))

    @property
    def reading_defaults(self) -> dict[str, Any]:
        """Keywords for `irtempo.read` that the bank can supply, and that a small file could not show."""
        stated = self.response is not None and self.provenance.get("lowest_code_stated", True)
        return {"lowest_code": self.lowest_code} if stated else {}

    def censored(self, data: ResponseData) -> ResponseData:
        """The data under the bank's limits on single items, where they declare no limits of their own."""
        if self.time_limits is None:
            return data
        return with_default_limits(data, np.append(self.time_limits, np.nan)[locate(data.items, self.labels)])

    def response_model(self, purpose: str) -> ResponseModel:
        """The response model, or an error saying that `purpose` needs one."""
        if self.response is None:
            raise DataError(purpose + " needs response parameters, and this bank has only those of times.")
        return self.response

    def time_model(self, purpose: str) -> TimeModel:
        """The time model, or an error saying that `purpose` needs one."""
        if self.time is None:
            raise DataError(purpose + " needs time parameters, and this bank has only those of responses.")
        return self.time

    def require_one_ability(self, purpose: str) -> None:
        """Refuse a multidimensional bank, saying that `purpose` has no meaning for it."""
        if self.dimensions:
            raise DataError(
                purpose + f" needs a single ability, and this bank has {listed(self.dimensions)}."
            )

    def require_fixed_items(self, purpose: str, *sides: str) -> None:
        """Refuse `purpose`, which takes an item to be the same in every cell, if terms change these sides."""
        for side in sides:
            if terms := changing(self.terms, getattr(self, side)):
                reads = " and ".join(dict.fromkeys(name for term in terms for name in term.varies_with))
                raise DataError(
                    purpose + f" needs each item's {side} parameters to be the same in every cell, and under "
                    f"{listed([type(term).__name__ for term in terms])} they depend on {reads}. "
                    "Use the bank of a model without such terms."
                )

    def subset(self, labels: Any) -> ItemBank:
        """The bank of some items, given as labels (which also set the order) or as a boolean mask."""
        try:
            rows = select(labels, self.labels, "items")
        except DataError as error:
            raise DataError(str(error).replace("not in the data", "not in the bank", 1)) from None
        limits = None if self.time_limits is None else self.time_limits[rows]
        parameters, errors = take(self.parameters, rows), self.errors and self.errors.take(rows)
        return replace(
            self, labels=self.labels[rows], parameters=parameters, errors=errors, time_limits=limits
        )

    def with_time_limits(self, seconds: float | Mapping[Any, float] | pd.Series | None) -> ItemBank:
        """The bank with other limits on single items: one for all, some by label, or None for no limits."""
        return replace(self, time_limits=Rules(time_limit=seconds).limits(self.labels))

    def with_content(self, table: pd.DataFrame | pd.Series) -> ItemBank:
        """Add or replace content columns, matched by the labels in an ``item`` column or in the index."""
        added = validation.content(by_label(pd.DataFrame(table)), self.labels, self.parameters)
        return replace(self, content=self.content.drop(columns=added.columns, errors="ignore").join(added))

    def with_population(self, other: ItemBank) -> ItemBank:
        """The bank with the population of another on the same scale, which then is the prior of scores."""
        return replace(self, cohort=other.cohort)

    def converted(self, response: ResponseModel) -> ItemBank:
        """The bank with logistic curves replaced by normal ogives, or the reverse. This is approximate."""
        old, new = (getattr(model, "ogive_scale", None) for model in (self.response, response))
        if self.response is None or old is None or new is None or response.names != self.response.names:
            raise ValueError("Only the logistic and normal-ogive versions of one model can be converted.")
        self.require_fixed_items("Conversion", "response")
        if old != new:
            warn(
                "Conversion between logistic curves and normal ogives is approximate: probabilities change "
                "by up to .01, and far more in relative terms in the tails."
            )
        slopes = {"discrimination": self.parameters["discrimination"] * new / old}
        errors = self.errors and self.errors.scaled({"discrimination": new / old})
        return replace(self, response=response, parameters={**self.parameters, **slopes}, errors=errors)

    def only(self, *names: str) -> ItemBank:
        """The bank with all other parameters unknown, so that `calibrate(anchors=...)` estimates those."""
        if not names or set(names) - self.parameters.keys():
            raise ValueError(f"Choose from the parameters {listed(self.parameters, 12)}, not {names}.")
        kept = {name: v if name in names else np.full_like(v, np.nan) for name, v in self.parameters.items()}
        return replace(self, parameters=kept)

    def known(self, model: Model, items: Iterable[Any]) -> dict[str, NDArray]:
        """The parameters to hold fixed, in the order of `items`, with NaN for those to estimate."""
        rows, known = locate(items, self.labels), {}
        for side, ours, theirs in (
            ("response", self.response, model.response),
            ("time", self.time, model.time),
        ):
            if ours is None or theirs is None or all(np.isnan(self.parameters[n]).all() for n in ours.names):
                continue
            validation.require_same_formula(side, ours, theirs)
            terms = changing(self.terms, ours)
            validation.require_same_terms(side, terms, model.terms)
            for name in (name for plugin in (ours, *terms) for name in plugin.names):
                known[name] = self.parameters[name][rows]
                known[name][rows < 0] = np.nan
        return known

    def _complete(self, plugin: Plugin | None) -> NDArray[np.bool_]:
        if plugin is None:
            return np.zeros(len(self), dtype=bool)
        names = [name for part in (plugin, *changing(self.terms, plugin)) for name in part.names]
        return ~np.any([validation.unknown(self.parameters[name]) for name in names], axis=0)

    def __len__(self) -> int:
        return len(self.labels)

    def __reduce__(self) -> tuple[Any, ...]:
        """Let a bank travel to worker processes; a read-only mapping cannot."""
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return _rebuilt, (fields | {"parameters": dict(self.parameters)},)

    @property
    def approximate(self) -> bool:
        """Whether the parameters come from a quick approximation, such as `Laplace`."""
        return bool(self.provenance.get("approximate"))

    def __repr__(self) -> str:
        models = " and ".join(type(plugin).__name__ for plugin in self.plugins)
        return f"<ItemBank: {len(self):,} items, {models}{', approximate' * self.approximate}>"


def _rebuilt(fields: dict[str, Any]) -> ItemBank:
    return ItemBank(**fields)
