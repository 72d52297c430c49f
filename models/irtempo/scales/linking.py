"""Putting a new calibration on the scale of an old bank, through the items that they have in common."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from typing import Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.bank import ItemBank
from irtempo.bank.form import Form
from irtempo.bank.standards import Standards, require_finite
from irtempo.bank.uncertainty import TRAITS, around_population
from irtempo.data.labels import locate, select
from irtempo.errors import DataError, counted, listed, warn
from irtempo.fit import Fit
from irtempo.model import Cohort
from irtempo.scales.constants import Anchors, Constants, Method
from irtempo.scales.equating import equate
from irtempo.scales.merging import merged, same_widths
from irtempo.scales.rescaling import can_be_rescaled, errors_of, items_of, rescaled_bank
from irtempo.scales.stability import FEWEST_ANCHORS, Shifts, Side, drifted

_NODES = np.linspace(-4, 4, 41)
_SHIFTED = {"response": "difficulty", "time": "time"}
_KNOWN = {"response": "scored", "time": "timed"}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Link:
    """The result of `link`: old scale = intercept + slope x new scale.

    Attributes
    ----------
    bank : ItemBank
        The new items on the old scale, with the old bank's population and standards.
    cohort : Cohort
        The new bank's population, on the old scale.
    constants : DataFrame
        By trait, "ability" or "speed": `slope` and `intercept`, each with its `_sd`; the `linking_error` of a
        person at the new population's mean, with the `calibration_error` and `jackknife_error` behind it;
        the number of `anchors` used, and the SD of their true shifts, `drift_sd`; and the `cohort_mean`
        and `cohort_sd`.
    anchors : DataFrame
        By common item: `old_difficulty` and `new_difficulty` on the old scale, `difficulty_shift` with its
        `_sd`, and `difficulty_z` among the anchors; the same for time; whether it was `used`, and a `note`.
    old : ItemBank
    method : str
    """

    bank: ItemBank
    cohort: Cohort
    constants: pd.DataFrame
    anchors: pd.DataFrame
    old: ItemBank
    method: Method
    links: Mapping[str, Constants]

    @property
    def slope(self) -> float:
        """Of ability or, between banks of times alone, of speed."""
        return float(self.constants["slope"].iloc[0])

    @property
    def intercept(self) -> float:
        """Likewise."""
        return float(self.constants["intercept"].iloc[0])

    @property
    def approximate(self) -> bool:
        """Whether either bank comes from a quick approximation."""
        return self.bank.approximate or self.old.approximate

    @cached_property
    def merged(self) -> ItemBank:
        """The old bank with the new items added. Common items that were not used take their new values."""
        labels = self.bank.labels
        if (twice := (locate(labels, self.old.labels) >= 0) & (locate(labels, self.anchors.index) < 0)).any():
            raise DataError(
                f"Both banks have the labels {listed(labels[twice])}, which were not named as common items. "
                "Different items need different labels before the banks can be merged."
            )
        return merged(self.old, self.bank, self.anchors.index[~self.anchors["used"]])

    def equate(self, items: Any = None, reference: Any = None) -> pd.DataFrame:
        """As `irtempo.equate`, from some new `items` to some old ones; by default from all to all.

        Percentile ranks are those of the new cohort. `true_score_sd` is the part of the error that comes from
        the link.
        """
        new, old = (
            Form.of(bank, labels, "Equating") for bank, labels in ((self.bank, items), (self.old, reference))
        )
        table = equate(replace(new.bank, cohort=self.cohort), old.bank)
        ability = table["ability"].to_numpy()
        points = np.vander(ability, 2, increasing=True)
        sd = np.sqrt(np.maximum(np.vecdot(points @ self.links["ability"].on_old_scale, points), 0))
        table.insert(2, "true_score_sd", (old.expected(ability + sd) - old.expected(ability - sd)) / 2)
        return table

    def __repr__(self) -> str:
        return f"{self.sentence}\n\n{self.constants.T.to_string(float_format='{:.4g}'.format)}"

    def _repr_html_(self) -> str:
        return f"<p>{escape(self.sentence)}</p>{self.constants.to_html(float_format='{:.3f}'.format)}"

    @property
    def sentence(self) -> str:
        """The method, and which anchors were left out, in words."""
        said = [
            f"Linked by the {self.method} method, through {self.anchors['used'].sum():,} of "
            f"{counted(len(self.anchors), 'common item')}."
        ]
        for trait, row in self.constants[self.constants["drift_sd"] > 0].iterrows():
            said.append(
                f"Drift is widespread in {'difficulty' if trait == 'ability' else 'time'}: beyond their "
                f"calibration errors, the anchors in use have shifted with an SD of {row['drift_sd']:.2g}. "
                "The linking error includes this."
            )
        left = self.anchors[~self.anchors["used"]].groupby("note")
        return "\n".join(said + [f"Left out, {note}: {listed(rows.index, 10)}." for note, rows in left])


def link(
    new: ItemBank | Fit,
    old: ItemBank | Fit,
    *,
    method: Method = "stocking-lord",
    common: Any = None,
    exclude: Any = None,
    keep_drifted: bool = False,
    least_difficulty: float = 0.25,
    least_time: float = 0.1,
    times: bool = True,
    weights: pd.Series | None = None,
) -> Link:
    """Put the items of a new calibration on the scales of an old one, in ability and in speed.

    Parameters
    ----------
    method
        "stocking-lord" matches the anchors' summed curves, "haebara" each curve, "mean-sigma" the mean and SD
        of their difficulties, and "mean-mean" their mean difficulty and discrimination. Speed is linked by
        the anchors' mean log times.
    common
        The items that are the same in both banks; by default all with the same label.
    exclude
        Common items that are known to have changed.
    keep_drifted
        Use even the anchors whose difficulty or time has shifted, as most other programs do.
    least_difficulty, least_time
        The smallest shifts for which an anchor is left out, on the old scales of ability and speed.
    times
        With False, the new bank's time parameters are dropped and not linked.
    weights
        Of the curves, indexed by ability on the old scale; by default the old population's normal density.

    Examples
    --------
    >>> import irtempo as irt
    >>> items = pd.DataFrame({"discrimination": [0.8, 1.0, 1.4], "difficulty": [-1.0, 0.0, 1.0]})
    >>> old, new = (irt.ItemBank.from_frame(x, response=irt.NormalOgive()) for x in (items, items - [0, 0.5]))
    >>> round(link(new, old).intercept, 6)
    0.5
    """
    if method not in (methods := get_args(Method.__value__)):
        raise ValueError(f"method must be one of {listed(methods)}, got {method!r}.")
    require_finite(least_difficulty=least_difficulty, least_time=least_time)
    new, old = _bank(new, "cohort"), _bank(old, "reference")
    new = new if times or new.response is None else replace(new, time=None)
    shared = [side for side in TRAITS if getattr(new, side) and getattr(old, side)]
    _require_linkable(new, old, shared)
    ours, theirs = same_widths(*_common(new, old, common))
    used = np.ones(len(ours), dtype=bool)
    used[select([] if exclude is None else exclude, ours.labels, "common items")] = False
    notes = np.where(used, "", "excluded").astype(object)
    least = {"response": least_difficulty, "time": least_time}
    sides = {side: _side(ours, theirs, side, used, method, least[side], weights) for side in shared}
    if not keep_drifted:
        for row, side in enumerate(reasons := drifted(sides, used)):
            notes[row] = f"drifted in {_SHIFTED[side]}" if side else notes[row]
        used &= reasons == ""

    bank, links, rows, shifts = replace(new, standards=Standards()), {}, {}, {}
    for name, side in sides.items():
        trait = TRAITS[name]
        links[trait] = found = side.criterion(used).with_errors()
        shifts[name] = side.shifts(used, found.intercept, found.slope)
        error = getattr(errors_of(old), trait) + found.on_old_scale
        bank = rescaled_bank(bank, getattr(new, name), found.intercept, found.slope, error)
        rows[trait] = _summary(found, new, old, trait) | {"anchors": used[side.rows].sum()}
        rows[trait]["drift_sd"] = shifts[name].beyond_errors(used[side.rows])
        rows[trait] |= {f"cohort_{part}": getattr(bank.cohort, f"{trait}_{part}") for part in ("mean", "sd")}
    table = _anchor_table(sides, shifts, bank.subset(ours.labels), theirs).assign(
        used=used, note=notes.astype(str)
    )
    record = {"method": method} | {
        trait: {"slope": one.slope, "intercept": one.intercept} for trait, one in links.items()
    }
    linked = replace(
        bank,
        cohort=_scoring_population(bank.cohort, old),
        standards=old.standards if "ability" in links else new.standards,
        provenance={**new.provenance, "link": record},
    )
    constants = pd.DataFrame.from_dict(rows, orient="index").rename_axis("trait")
    return Link(
        bank=linked,
        cohort=bank.cohort,
        constants=constants,
        anchors=table,
        old=old,
        method=method,
        links=links,
    )


def _bank(source: ItemBank | Fit, population: Any) -> ItemBank:
    if not isinstance(source, ItemBank | Fit):
        raise TypeError(
            f"A link is made between banks or fits, not {type(source).__name__}. Open files with irt.load."
        )
    return source.bank(population) if isinstance(source, Fit) else source


def _require_linkable(new: ItemBank, old: ItemBank, sides: list[str]) -> None:
    instead = "Calibrate the new data with the old bank as " + use(anchors=...) + " instead"
    if not sides:
        raise DataError("One bank has only responses and the other only times, so nothing links them.")
    for bank in new, old:
        bank.require_one_ability("Linking")
        if bank.terms:
            raise DataError(
                f"The parameters of {type(bank.terms[0]).__name__} cannot be linked. " + instead + "."
            )
    for side in sides:
        ours, theirs = getattr(new, side), getattr(old, side)
        otherwise = (
            ", or link ability alone with " + use(times=False) if side == "time" and len(sides) > 1 else ""
        )
        if type(ours) is not type(theirs) or ours.equations()[0] != theirs.equations()[0]:
            raise DataError(
                f"The new bank's {side} parameters belong to {ours!r} and the old one's to {theirs!r}. "
                "Calibrate both with one model" + otherwise + "."
            )
        if not can_be_rescaled(ours, items_of(new, ours)):
            raise DataError(
                f"The parameters of {type(ours).__name__} cannot be linked. " + instead + otherwise + "."
            )


def _common(new: ItemBank, old: ItemBank, labels: Any) -> tuple[ItemBank, ItemBank]:
    """The common items of both banks, in one order."""
    if labels is None and not (labels := locate(new.labels, old.labels) >= 0).any():
        raise DataError(
            f"The banks have no label in common. The new one has {listed(new.labels, 3)}, "
            f"and the old one {listed(old.labels, 3)}."
        )
    new = new.subset(labels)
    return new, old.subset(new.labels)


def _side(
    new: ItemBank,
    old: ItemBank,
    side: str,
    used: NDArray,
    method: Method,
    least: float,
    weights: pd.Series | None,
) -> Side:
    known = getattr(new, _KNOWN[side]) & getattr(old, _KNOWN[side])
    if (count := (known & used).sum()) < FEWEST_ANCHORS:
        otherwise = (
            " Link ability alone with " + use(times=False) + "." if side == "time" and new.response else ""
        )
        raise DataError(
            f"A link needs {FEWEST_ANCHORS} common items with {side} parameters, and there are {count}."
            + otherwise
        )
    if side == "response" and (unlike := known & used & (new.categories != old.categories)).any():
        raise DataError(
            f"The items {listed(new.labels[unlike])} have other numbers of categories in the two banks. "
            "Leave them out with " + use(exclude=...) + "."
        )
    nodes, shares = around_population(getattr(old, side), old.cohort, _NODES), np.exp(-(_NODES**2) / 2)
    if side == "response" and weights is not None:
        nodes, shares = _given_weights(weights)
    anchors = Anchors.of(new, old, side, nodes, shares).take(known)
    return Side(anchors, np.flatnonzero(known), method if side == "response" else "stocking-lord", least)


def _given_weights(weights: pd.Series) -> tuple[NDArray, NDArray]:
    if isinstance(weights, pd.Series):
        nodes, shares = weights.index.to_numpy(float), weights.to_numpy(float)
        if np.isfinite([nodes, shares]).all() and (shares >= 0).all() and np.count_nonzero(shares) > 1:
            return nodes, shares
    raise ValueError("weights must be a pandas Series of at least two positive numbers, indexed by ability.")


def _summary(found: Constants, new: ItemBank, old: ItemBank, trait: str) -> dict[str, float]:
    """The constants also vary with who was sampled for each calibration, which moves no person's score."""
    change = np.array([[1, found.intercept], [0, found.slope]])
    of_new, of_old = (getattr(errors_of(bank), trait) for bank in (new, old))
    sds = np.sqrt(
        np.diag(found.covariance + found.slope**2 * of_new + change @ of_old @ change.T).clip(0)
    ).round(9)
    mean = np.array([1, getattr(new.cohort, f"{trait}_mean")])
    errors = {"linking": found.covariance, "calibration": found.calibration, "jackknife": found.jackknife}
    row = {"slope": found.slope, "slope_sd": sds[1], "intercept": found.intercept, "intercept_sd": sds[0]}
    row |= {f"{name}_error": np.sqrt(max(mean @ one @ mean, 0)) for name, one in errors.items()}
    return row | ({} if new.errors or old.errors else {"calibration_error": np.nan})


def _anchor_table(
    sides: Mapping[str, Side], found: Mapping[str, Shifts], new: ItemBank, old: ItemBank
) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    for name, side in sides.items():
        location, word = side.anchors.model.location, _SHIFTED[name]
        shifts = found[name]
        columns |= {f"old_{location}": old.parameters[location], f"new_{location}": new.parameters[location]}
        for column, values in ("shift", shifts.shift), ("shift_sd", shifts.sd), ("z", shifts.z):
            columns[f"{word}_{column}"] = pd.Series(values, side.rows).reindex(range(len(new))).to_numpy()
        far = np.abs(shifts.deviation) >= np.fmax(side.least, 2 * shifts.sd)
        if far.sum() > max(len(far) / 3, 1):
            warn(
                f"{far.sum():,} of the {len(far):,} common items differ in {word} by {side.least:g} or "
                "more, so the link is doubtful. If some labels stand for different items in the two banks, "
                "name the same ones with " + use(common=...) + "."
            )
    return pd.DataFrame(columns, new.labels.rename("item"))


def _scoring_population(cohort: Cohort, old: ItemBank) -> Cohort:
    """The old bank's, in each trait that it has, so that the same answers keep their score."""
    if old.response and old.time:
        return old.cohort
    names = ("ability_mean", "ability_sd", "shape") if old.response else ("speed_mean", "speed_sd")
    return replace(cohort, **{name: getattr(old.cohort, name) for name in names})
