"""A user's table of item parameters, in the conventions of whatever program made it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, TypedDict, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from irtempo.advice import call, use
from irtempo.bank.columns import Columns, by_label
from irtempo.bank.leftovers import refuse_candidates
from irtempo.data.names import MILLISECONDS, UNITS
from irtempo.errors import DataError, listed
from irtempo.model import Cohort, ResponseModel, TimeModel
from irtempo.model.cohort import MultiCohort
from irtempo.model.part import require_positive
from irtempo.model.terms.base import Term, checked_terms
from irtempo.model.times.lognormal import Lognormal

type Form = Literal["a(theta-b)", "a*theta+d", "a*theta-d"]

_WHICH_FORM = (
    "The table has intercepts, whose sign differs between programs. Pass "
    + use(form="a*theta+d")
    + " (as in mirt) "
    "or " + use(form="a*theta-d") + " (as in LNIRT)."
)


class Options(TypedDict, total=False):
    """The keywords of `Conventions`."""

    response: ResponseModel | None
    time: TimeModel | Literal["auto"] | None
    terms: Sequence[Term]
    form: Form | None
    scaling_constant: float | None
    time_unit: str | None
    population_ability_mean: float
    population_ability_sd: float
    population_speed_mean: float
    population_speed_sd: float | None
    ability_speed_correlation: ArrayLike
    ability_correlation: ArrayLike | None
    lowest_code: int | None
    columns: Mapping[str, str]
    content_columns: Sequence[str]
    posterior_means: bool


@dataclass(frozen=True, kw_only=True)
class Conventions:
    """What a table of item parameters cannot say for itself.

    Parameters
    ----------
    response
        The response model, such as `Logistic()` or `NormalOgive()`. Needed if the table has such parameters.
    time
        The time model. By default it is lognormal if the table has time parameters; None leaves them out.
    terms
        Any further terms of the first level. Each of their parameters needs a column.
    form
        "a(theta-b)" for difficulties; "a*theta+d" (as in mirt) or "a*theta-d" (as in LNIRT) for intercepts.
    scaling_constant
        The D in expit(D a (theta - b)), usually 1 or 1.702. Needed for logistic slopes that are named by a
        symbol. It is multiplied into the discrimination.
    time_unit
        "s", "ms", "min" or "h": the unit of the times behind the parameters, and of a column `time_limit`.
        Needed for a column `beta`.
    population_ability_mean, population_ability_sd, population_speed_mean, population_speed_sd
        The population. The SD of speed is needed unless the time model fixes it at 1.
    ability_speed_correlation
        With 0, times add nothing to ability estimates. With several abilities, one number or one for each.
    ability_correlation
        Needed with several abilities: one number for all pairs, or their matrix.
    lowest_code
        The code of the lowest response category in the data to be scored. It is taken to be 0, but data
        on a rating scale without any 0 are then refused.
    columns
        By parameter, its column, where that has no usual name: ``{"guessing": "floor"}``. Logits of guessing
        go under "logit_guessing".
    content_columns
        Columns that hold no parameter, although their names or values suggest one.
    posterior_means
        Whether to accept the item table of a fit, which scores otherwise than the fit's own bank.
    """

    response: ResponseModel | None = None
    time: TimeModel | Literal["auto"] | None = "auto"
    terms: Sequence[Term] = ()
    form: Form | None = None
    scaling_constant: float | None = None
    time_unit: str | None = None
    population_ability_mean: float = 0.0
    population_ability_sd: float = 1.0
    population_speed_mean: float = 0.0
    population_speed_sd: float | None = None
    ability_speed_correlation: ArrayLike = 0.0
    ability_correlation: ArrayLike | None = None
    lowest_code: int | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    content_columns: Sequence[str] = ()
    posterior_means: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.response, ResponseModel | None):
            raise TypeError(f"response must be a model such as irt.Logistic(), got {self.response!r}.")
        if not (isinstance(self.time, TimeModel | None) or self.time == "auto"):
            raise TypeError(f"time must be a model such as irt.Lognormal(), got {self.time!r}.")
        if self.form not in (None, *(forms := get_args(Form.__value__))):
            raise ValueError(f"form must be one of {listed(forms)}, got {self.form!r}.")
        if self.time_unit not in (None, *UNITS):
            raise ValueError(f"time_unit must be one of {listed(MILLISECONDS)}, got {self.time_unit!r}.")
        if self.scaling_constant is not None:
            require_positive(scaling_constant=self.scaling_constant)

    def fields(self, items: pd.DataFrame) -> dict[str, Any]:
        """The fields of the `ItemBank` that a table describes."""
        kept = [self.content_columns] if isinstance(self.content_columns, str) else self.content_columns
        table = Columns(by_label(items), self.columns, kept)
        if not self.posterior_means:
            table.refuse_posterior_means()
        time = self.time
        if isinstance(time, str):
            time = Lognormal(loadings=table.has("time_loading"))
            time = time if any(table.has(name) for name in time.names) else None
        parameters = self._response_parameters(table) | (self._time_parameters(table, time) if time else {})
        for term in checked_terms(self.terms, self.response, time):
            parameters |= table.pop_all(term.names)
        limits = table.pop_all(["time_limit"]).get("time_limit")
        content = table.content
        refuse_candidates(table.rest, table.defaulted | self._left_out(time, limits))
        if time and time.scale is None and self.population_speed_sd is None:
            raise DataError(
                "Time parameters need the SD of speed in the population, from the same calibration. Pass "
                + use(population_speed_sd=...)
                + ", or "
                + use(time=None)
                + " to leave the times out."
            )
        cohort = Cohort(
            ability_mean=self.population_ability_mean,
            ability_sd=self.population_ability_sd,
            speed_mean=self.population_speed_mean,
            speed_sd=1.0 if self.population_speed_sd is None else self.population_speed_sd,
            correlation=self.ability_speed_correlation,
        )
        return {
            "response": self.response,
            "time": time,
            "terms": self.terms,
            "labels": table.rest.index,
            "parameters": parameters,
            "time_limits": None if limits is None else limits * self._seconds,
            "cohort": self._extended(cohort),
            "content": content,
            "lowest_code": self.lowest_code or 0,
            "provenance": {"source": "table", "lowest_code_stated": self.lowest_code is not None},
        }

    def _left_out(self, time: TimeModel | None, limits: NDArray | None) -> dict[str, bool]:
        """What the bank does without, beyond its models' own defaults, in the form of `Columns.defaulted`."""
        stated, absent = self.time != "auto", {}
        if self.response is not None:
            names = self.response.names
            chosen = "guessing" not in names or isinstance(getattr(self.response, "guessing", None), float)
            absent = dict.fromkeys([n for n in ("guessing", "upper_asymptote") if n not in names], chosen)
        if time is None and not stated:
            absent["time_intensity"] = False
        if time is not None and "time_loading" not in time.names:
            absent["time_loading"] = stated
        return absent | ({"time_limit": False} if limits is None else {})

    @property
    def _seconds(self) -> float:
        return MILLISECONDS[UNITS[self.time_unit or "s"]] / 1000

    def _extended(self, cohort: Cohort) -> Cohort:
        """The population with the correlations among abilities, if there are several."""
        count = len(getattr(self.response, "dimensions", ()))
        if bool(count) == (self.ability_correlation is None):
            raise ValueError("Pass ability_correlation= if, and only if, the model has several abilities.")
        if not count:
            return cohort
        among, with_speed = np.asarray(self.ability_correlation), cohort.correlation
        each = with_speed if np.ndim(with_speed) else np.full(count, with_speed)
        return MultiCohort(
            **asdict(replace(cohort, correlation=each)),
            ability_correlation=among if among.ndim else np.where(np.eye(count), 1.0, among),
        )

    def _response_parameters(self, table: Columns) -> dict[str, NDArray]:
        model = self.response
        if model is None:
            if (self.time == "auto" and not table.has("time_intensity")) or table.has("discrimination"):
                raise DataError(
                    "Say which curve the parameters belong to: "
                    + use(response=call("Logistic"))
                    + " or "
                    + use(response=call("NormalOgive"))
                    + ", "
                    "for example. The same numbers give different probabilities under each."
                )
            return {}
        constant, location = self._scaling(model, table), getattr(model, "boundary", "difficulty")
        found = _directions(table, len(getattr(model, "dimensions", ())))
        found |= table.pop_all(name for name in model.names if name != location)
        defaults = {"guessing": 0.0} | (
            {"discrimination": 1.0} if getattr(model, "parameters", 0) == 1 else {}
        )
        if location in model.names:
            found |= self._locations(table, location, found.get("discrimination", np.ones(len(table.rest))))
        found = table.completed(model, found, defaults)
        table.refuse_unused(model, r"[abd]\d+|(threshold|step)s?\d+|c|guessing")
        return {
            name: constant * values if name == "discrimination" else values for name, values in found.items()
        }

    def _scaling(self, model: ResponseModel, table: Columns) -> float:
        logistic = getattr(model, "ogive_scale", None) != 1 and getattr(model, "link", None) != "probit"
        if self.scaling_constant is None and logistic and table.by_symbol("discrimination"):
            raise DataError(
                "Logistic slopes come with a scaling constant D, as in expit(D a (theta - b)). Pass "
                + use(scaling_constant=1)
                + " (mirt, and catR by default) or "
                + use(scaling_constant=1.702)
                + "."
                + (
                    " " + _WHICH_FORM
                    if table.has("intercept") and not (self.form or table.has("difficulty"))
                    else ""
                )
            )
        if self.scaling_constant not in (None, 1) and not logistic:
            raise ValueError(f"{type(model).__name__} has no scaling constant; leave scaling_constant out.")
        return self.scaling_constant or 1.0

    def _locations(self, table: Columns, name: str, slope: NDArray) -> dict[str, NDArray]:
        """Difficulties, or the boundaries between categories, from whichever form the table has."""
        if self.form in (None, "a(theta-b)"):
            if table.has("intercept") and not table.has(name):
                raise DataError(_WHICH_FORM)
            # Beside a difficulty, a column d is the upper asymptote of the four-parameter model.
            table.refuse_ceiling(["upper_asymptote"] + ["intercept"] * table.by_symbol("intercept"))
            return table.pop_all([name])
        if name == "step":
            raise DataError(
                "Intercepts of partial credit items are cumulative in some programs. Give the steps."
            )
        table.refuse_ceiling(["upper_asymptote"])
        column = name if table.by_symbol(name) and not table.has("intercept") else "intercept"
        intercept = table.pop_all([column]).get(column)
        if intercept is None or slope.ndim > 1:
            raise DataError(f"The form {self.form} needs one slope, a, and intercepts, d, for each item.")
        with np.errstate(divide="ignore", invalid="ignore"):  # a slope of 0 is refused later, by item label
            return {name: ((-intercept if self.form == "a*theta+d" else intercept).T / slope).T}

    def _time_parameters(self, table: Columns, model: TimeModel) -> dict[str, NDArray]:
        if self.time_unit is None and table.by_symbol("time_intensity"):
            raise DataError(
                "beta is a log time, so it depends on the unit. Pass "
                + use(time_unit="s")
                + " (or ms, min), "
                "or " + use(time=None) + " if these are no time parameters."
            )
        table.refuse_lnirt_loadings()
        found = table.completed(model, table.pop_all(model.names), {})
        table.refuse_unused(model, r"time(loading|shape|power|shift|rate|cut\d+)|hazard\d+")
        if self._seconds != 1:
            log_times = [parameter.name for parameter in model.linked if parameter.log_seconds]
            if not log_times or len(model.names) > len(model.linked):
                raise ValueError(f"The parameters of {type(model).__name__} must refer to seconds.")
            found |= {name: found[name] + np.log(self._seconds) for name in log_times}
        return found


def _directions(table: Columns, dimensions: int) -> dict[str, NDArray]:
    """Slopes a1, a2, ... on several abilities as their length and direction, or the directions as given."""
    found = table.pop_all(["loading", "direction"] if dimensions else [])
    if any(values.shape[1:] != (dimensions,) for values in found.values()):
        raise DataError(
            f"The model has {dimensions} abilities, so each item needs as many slopes: a1, a2, ..."
        )
    if "loading" not in found:
        return found
    length = np.linalg.norm(found["loading"], axis=1)
    return {"discrimination": length, "direction": found["loading"] / np.maximum(length, 1e-300)[:, None]}
