"""One integral for all that enters lognormal times linearly: speed, ability, and the effects that terms add.

    ln(time) = intensity - pace + residual,   pace = sum of loading x variable

The variables are normal, so exact times leave them normal, and ability reaches the responses with a normal
prior as it does in the plain model. A time of which only an interval is known gets a normal stand-in. Where
speed is the only variable, a kernel finds one for all of a person's intervals together, which is quicker and
closer. All is written against an array namespace, and serves NUTS's graph and the persons' tables alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from irtempo.model import NUMPY, Array, Cohort, Items, Namespace, TimeModel, take
from irtempo.model.cells import Cells
from irtempo.model.terms.base import TRAITS, Trait, traits_of_terms
from irtempo.model.times.base import NormalForm
from irtempo.model.variables import TESTLET_TIME_EFFECT as NESTED
from irtempo.persons.intervals import Chance, StandIn
from irtempo.persons.joint_normal import Entries, JointNormal, Places, added
from irtempo.persons.time_layout import Intervals, Sittings, TimeLayout, layout_of
from irtempo.persons.trend import TrendCells, trait_prior

SWEEPS = 2
"""How often each stand-in is fitted to the others. The likelihood errs by the square of their errors.

Where times are rounded, the first stand-ins are close already, and nearly all of the work: one sweep does."""


class AnswerWeight(NamedTuple):
    """How likely each time-out is after one answer, up to a factor: exp(`log_height` + `tilt` ability)."""

    log_height: Array
    tilt: Array


class Integrated(NamedTuple):
    """The persons given their times.

    Attributes
    ----------
    log_evidence
        By person, that of the times, less the density of `TimeLayout.points` at a pace of 0.
    stand_ins
        For each batch of intervals, unless the kernel took them all together.
    answer_weights
        For the time-outs without an answer, those of a wrong and a right one. The rest is in the evidence.
    """

    normal: JointNormal
    log_evidence: Array
    stand_ins: list[StandIn]
    answer_weights: list[AnswerWeight] | None


@dataclass(frozen=True, eq=False)
class LinearTimes:
    """Some persons' times under `items`, which are parameters by slot. `compiled` pays over many draws."""

    time: TimeModel
    items: Items
    cells: Cells
    compiled: bool = False
    xp: Namespace = NUMPY

    @property
    def layout(self) -> TimeLayout:
        """What depends on the cells alone."""
        return layout_of(self.cells)

    @cached_property
    def form(self) -> NormalForm:
        """By slot."""
        form = self.time.normal_form(self.items, self.xp)
        assert form is not None
        return form

    @cached_property
    def point_form(self) -> NormalForm:
        """By bin of the layout's points."""
        intensity, loading, precision = (values[self.layout.slot] for values in self.form)
        spread = self.layout.spread
        return NormalForm(intensity, loading, 1 / (1 / precision + spread) if np.ndim(spread) else precision)

    @cached_property
    def loadings(self) -> dict[str, Array]:
        """By slot, in the order in which the variables are integrated out."""
        slots = self.cells.slots
        own = {} if slots is None else slots.without_curves.loadings(self.items, self.xp)
        own |= reversed(slots.curves.items()) if slots else {}
        own["speed"] = self.form.loading + own.get("speed", 0.0)
        return {name: own[name] for name in sorted(own, key=lambda name: (name != NESTED, name in TRAITS))}

    @cached_property
    def traits(self) -> dict[str, Trait]:
        """The terms' further traits, as sums of the variables here."""
        curved = {name: Trait(trait.level, {name: 1.0}) for name, trait in self._curved.items()}
        return self._traits | curved

    def integrated(self, cohort: Cohort, chances: Sequence[Array] | None = None) -> Integrated:
        """`chances` are those of a wrong and a right answer at each unanswered time-out, roughly.

        They only shape the stand-ins: the responses then weigh both answers at every ability.
        """
        xp, batches, form = self.xp, self.layout.intervals, self.form
        names = [*["ability"] * ("ability" not in self.loadings), *self.loadings]
        prior, log_prior = self._prior(cohort, names)
        fixed, log_scale = added(prior, self._of_points()), self.layout.log_scale - log_prior
        if batches and self.compiled and chances is None and [*self.loadings] == ["speed"]:
            normal = JointNormal.of(names, fixed)
            form, zeros = form._replace(loading=self.loadings["speed"]), np.zeros(self.cells.persons)
            speed = 1 / normal.variances["speed"] + zeros, normal.pulls["speed"] + zeros
            found = self.layout.kinds.integrated(form, *speed, xp)
            tilted = JointNormal.of(names, added(fixed, {("speed", "speed"): found[1], ("speed",): found[2]}))
            return Integrated(tilted, normal.log_integral(xp) + found[0] + log_scale, [], None)
        paces, stand_ins, weights = [take(self.loadings, b.slot) for b in batches], [], None
        for batch in batches:
            precision = 1 / ((1 / form.precision)[batch.slot] + batch.spread)
            stand_ins.append(StandIn(precision, precision * (form.intensity[batch.slot] - batch.centre)))

        def joined() -> JointNormal:
            entries = fixed
            for batch, pace, stand_in in zip(batches, paces, stand_ins, strict=True):
                terms = self._products(pace, stand_in.precision)
                terms |= {(name,): stand_in.evidence * loading for name, loading in pace.items()}
                entries = added(entries, {k: self._summed(k[0], batch, v) for k, v in terms.items()})
            nested = {NESTED: partial(self.by_person, self._sittings.person)} if self._sittings else {}
            return JointNormal.of(names, entries, **nested)

        normal = joined()
        for _ in range((1 if self.cells.resolution else SWEEPS) * bool(batches)):
            for k, (batch, pace) in enumerate(zip(batches, paces, strict=True)):
                at = self.places(batch.cell)
                others = stand_ins[k].left_out(*normal.moments(pace, at))
                if batch.slot_if is None:
                    chance = self._chance(batch, batch.slot, *others)
                else:
                    assert chances is not None
                    each = [self._chance(batch, slot, *others) for slot in batch.slot_if]
                    chance, shares = Chance.of_either(each, chances, xp)
                    weights = _answer_weights(normal, at, pace, each, chance, shares)
                stand_ins[k] = StandIn.matching(chance, *others, xp)
            normal = joined()
        heights = (self.by_person(b.person, s.log_height) for b, s in zip(batches, stand_ins, strict=True))
        evidence = sum(heights, normal.log_integral(xp) + log_scale)
        return Integrated(normal, evidence, stand_ins, weights)

    def places(self, cell: NDArray | slice) -> Places:
        """Those of some of the times."""
        places = dict.fromkeys(["ability", *self.loadings], self.cells.times.person[cell])
        return places | ({NESTED: self._sittings.of_cell[cell]} if self._sittings else {})

    def by_person(self, person: NDArray, values: Array) -> Array:
        """The sum of each person's values."""
        return self.binned(person, values, self.cells.persons)

    def binned(self, index: NDArray, values: Array, count: int) -> Array:
        """The sum of the values at each of so many places."""
        return np.bincount(index, values, count)

    def over_points(self, layout: TimeLayout, plain: list[Array], timed: list[Array]) -> Sequence[Array]:
        """Each person's sums over their points of some values by bin, and of others times log time."""
        table = np.array([*plain, *timed])
        table[np.isnan(table)] = 0  # of items that nobody was timed on
        if not self.compiled:
            ones, logs, _ = layout.points.log_time_powers
            return [*(ones @ table[: len(plain)].T).T.copy(), *(logs @ table[len(plain) :].T).T.copy()]
        from irtempo._compiled.rows import row_sums

        sums = np.empty((len(table), layout.points.persons))
        row_sums(*layout.by_person, len(plain), table, sums)
        return list(sums)

    def _summed(self, name: str, batch: Intervals, values: Array) -> Array:
        """Over those cells of a batch that share a value of this variable."""
        return self.binned(self.places(batch.cell)[name], values, self._layout_of(name).points.persons)

    def _layout_of(self, name: str) -> TimeLayout:
        return self._sittings.layout if self._sittings and name == NESTED else self.layout

    def _chance(self, batch: Intervals, slot: NDArray, pace: Array, variance: Array) -> Chance:
        mean = self.form.intensity[slot] - pace
        return Chance.between(
            batch.low - mean, batch.high - mean, (1 / self.form.precision)[slot] + variance, self.xp
        )

    def _of_points(self) -> Entries:
        if self.layout.points.times.censored.all():
            return {}
        if self.compiled and (trend := self.cells.derived(TrendCells.of, self.time.names)):
            return trend.sums(self.form, self._curved, self.xp)
        (intensity, _, precision), pace = self.point_form, take(self.loadings, self.layout.slot)
        slopes: Entries = {(name,): precision * loading for name, loading in pace.items()}
        terms = self._products(pace, precision) | {key: slope * intensity for key, slope in slopes.items()}
        entries: Entries = {}
        for layout in dict.fromkeys(map(self._layout_of, pace)):
            plain, timed = ([k for k in keys if self._layout_of(k[0]) is layout] for keys in (terms, slopes))
            sums = self.over_points(layout, [terms[k] for k in plain], [slopes[k] for k in timed])
            entries |= zip(plain, sums, strict=False)
            entries |= {k: entries[k] - value for k, value in zip(timed, sums[len(plain) :], strict=True)}
        return entries

    def _products(self, pace: Items, precision: Array) -> Entries:
        weighted = {name: precision * loading for name, loading in pace.items()}
        return {(a, b): weighted[a] * pace[b] for a, b in combinations_with_replacement(pace, 2)}

    @cached_property
    def _sittings(self) -> Sittings | None:
        return self.cells.derived(Sittings.of)

    @cached_property
    def _traits(self) -> dict[str, Trait]:
        return traits_of_terms(self.cells.slots.terms, self.items, self.xp) if self.cells.slots else {}

    @cached_property
    def _curved(self) -> dict[str, Trait]:
        return {name: self._traits[name] for name in (self.cells.slots.curves if self.cells.slots else ())}

    def _prior(self, cohort: Cohort, names: list[str]) -> tuple[Entries, Array]:
        """Its entries, and their `log_integral`."""
        at_zero, variance = cohort.speed_given_ability(0.0)
        slope, own = cohort.correlation * cohort.speed_sd / cohort.ability_sd, 1 / cohort.ability_sd**2
        entries: Entries = {
            ("speed", "speed"): 1 / variance,
            tuple(name for name in names if name in TRAITS): -slope / variance,
            ("ability", "ability"): own + slope**2 / variance,
            ("speed",): at_zero / variance,
            ("ability",): own * cohort.ability_mean - slope * at_zero / variance,
        }
        for name in (name for name in names if name not in (*TRAITS, *self._curved)):
            entries |= {(name,): 0.0, (name, name): 1.0}
        squares = at_zero**2 / variance + own * cohort.ability_mean**2
        further, log_further = trait_prior(self._curved, names, self.xp)
        return added(entries, further), (squares + self.xp.log(variance / own)) / 2 + log_further


def _answer_weights(
    normal: JointNormal, at: Places, pace: Items, each: list[Chance], both: Chance, shares: list[Array]
) -> list[AnswerWeight]:
    """An answer under which a time-out points more to a slow pace points to the abilities of the slow."""
    mean, variance = normal.moments({"ability": 1.0}, at)
    slope = normal.covariance(pace, {"ability": 1.0}, at) / variance
    tilts = [(one.slope - both.slope) * slope for one in each]
    pairs = zip(shares, tilts, strict=True)
    return [AnswerWeight(share - tilt * (mean + tilt * variance / 2), tilt) for share, tilt in pairs]
