"""Applying the declared rules to raw cells."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from irtempo.advice import joined, use
from irtempo.data.audit import doubts
from irtempo.data.io import codes, durations, rounding
from irtempo.data.io.draft import MOST_NAMED, Draft
from irtempo.data.io.rules import Rules
from irtempo.data.io.screens import Screens
from irtempo.data.limits import reaches, soonest_time_out
from irtempo.data.records import TIMED_WITH, Exclusion, Finding, Status
from irtempo.data.response_data import ResponseData
from irtempo.errors import DataError, listed, warn

UNSTATED = -1  # a status that is still to be worked out

_RESPONSE_TREATMENT = {"recorded": "response as recorded", "missing": "no response", "wrong": "scored wrong"}


def clean(
    raw: ResponseData, draft: Draft, order: NDArray[np.number], *, blanks_presented: bool
) -> ResponseData:
    """Check raw cells and apply the rules, warning of what is doubtful.

    Parameters
    ----------
    raw : ResponseData
        Cells in the user's own codes and unit. Its arrays are overwritten.
    draft : Draft
        Its rules are applied, and its account is kept with the data.
    order : ndarray, shape (cells,)
        Rises in the order in which each person met the items.
    blanks_presented : bool
        Whether a cell with neither a response nor a time was presented.
    """
    if not raw.person.size:
        raise DataError("The data hold no responses and no times.")
    rules = draft.rules
    if raw.repeats.size and rules.visits is not None:
        raw, order, sentence = durations.merge_visits(raw, order, rules)
        draft.say(sentence)
    elif raw.repeats.size and not rules.repeated:
        _refuse_repeats(raw)
    cells = _Cleaning(raw, rules)
    unrecorded = cells.take_out_codes()
    codes.refuse_undeclared(raw, rules)
    if rules.time_kind is None:
        durations.refuse_running_totals(raw, order)
    cells.convert_times()
    if screens := rules.screens is not None and Screens.of(raw, rules, order):
        screens.fill_in_totals(shares=rules.screen_time == "share")
    bare_zeros = cells.bare_zeros()
    absent = cells.settle_status(order, unrecorded, blanks_presented)
    if screens:
        cells.count("timed with its screen", screens.further & ~np.isnan(raw.time), "no time; response kept")
        raw.time[screens.further], bare_zeros[screens.further] = np.nan, False
        draft.say(str(screens))
    if step := cells.settle_rounding(bare_zeros):
        draft.say(
            f"Times are rounded to {step:g} s, so each counts as the interval of those that round to it. "
            "To take them as exact, pass " + use(time_resolution=0) + "."
        )
    cells.drop_zero_times()
    cells.apply_bounds()
    lowest, notes = codes.lowest_code(raw, rules)
    notes += codes.stray(raw, rules)
    if rules.reverse is not None:
        cells.reverse(places := rules.places("reverse", raw.items), lowest)
        draft.say(f"The codes of {listed(raw.items[places], MOST_NAMED)} are reversed.")
    cells.score(lowest)
    if np.isnan(raw.response).all() and np.isnan(raw.time).all():
        raise DataError("The data hold no responses and no times, once the codes and bounds are applied.")

    data = replace(raw.subset(cells=~absent) if absent.any() else raw, exclusions=tuple(cells.exclusions))
    if not np.isnan(np.fmax.reduce(data.time)):
        draft.say(f"Times are read as {'logarithms of ' * rules.log_times}{_unit_words(rules)}.")
    for unit in dict.fromkeys((own := rules.item_units or {}).values()):
        items = listed([item for item in own if own[item] == unit], MOST_NAMED)
        draft.say(f"The times of {items} are read as {_unit_words(Rules(time_unit=unit))}.")
    found = [*draft.notes, *cells.notes, *notes]
    data = replace(
        data,
        lowest_code=lowest,
        time_limits=cells.limits,
        time_unit=rules.seconds(1.0),
        time_kind=rules.time_kind,
        time_resolution=step,
        rapid=rules.rapid,
        reading=tuple(draft.sentences),
    )
    if screens:
        data = replace(data, item_covariates=screens.carriers.to_frame(TIMED_WITH))
    found += [finding for check in doubts.ON_READING for finding in check(data)]
    for finding in found:
        warn(finding.message)
    return replace(data, notes=tuple(found))


def _refuse_repeats(raw: ResponseData) -> None:
    cures = [
        "If they are further visits to an item, pass " + use(visits="sum") + " to sum the times and keep the "
        "last answer. ",
        "If they are repeated trials, pass " + use(repeated=True) + ". ",
    ]
    again = raw.repeats
    if all(np.array_equal(v[again], v[again - 1], equal_nan=True) for v in (raw.response, raw.time)):
        cures.insert(0, "They seem to be copies, which " + use(visits="first") + " leaves out. ")
    elif 2 * again.size >= raw.person.size:
        cures.reverse()
    raise DataError(
        f"{again.size:,} rows repeat a person and an item; the first is for {raw.name_cell(again[0])}. "
        + joined("", cures)
        + "To read only some rows, use "
        + use(rows=...)
        + "."
    )


def _unit_words(rules: Rules) -> str:
    length = rules.seconds(1.0)
    return {0.001: "milliseconds", 1: "seconds", 60: "minutes", 3600: "hours"}.get(
        length, f"units of {length:g} s"
    )


class _Cleaning:
    """The steps of `clean`, which change the cells in place and count what they touch."""

    def __init__(self, raw: ResponseData, rules: Rules) -> None:
        self.raw, self.rules = raw, rules
        self.response, self.time, self.status = raw.response, raw.time, raw.status
        self.limits = rules.limits(raw.items)
        self.exclusions: list[Exclusion] = []
        self.notes: list[Finding] = []

    def count(self, rule: str, cells: NDArray[np.bool_], treatment: str) -> None:
        if cells.any():
            self.exclusions.append(Exclusion(rule, int(np.count_nonzero(cells)), treatment))

    def take_out_codes(self) -> NDArray[np.bool_]:
        """Blank the declared codes, and return where a response was coded as not recorded."""
        for name, values, status in (
            ("skipped_code", self.response, Status.SKIPPED),
            ("not_reached_code", self.response, Status.NOT_REACHED),
            ("timed_out_time", self.time, Status.TIMED_OUT),
        ):
            if getattr(self.rules, name) is not None:
                coded = self.rules.coded(name, values)
                values[coded], self.status[coded] = np.nan, status
        for kind, values in (("time", self.time), ("response", self.response)):
            coded = self.rules.coded(f"missing_{kind}", values)
            values[coded] = np.nan
            self.count(f"{kind} coded as missing", coded, f"no {kind}")
        if "blank" in self.rules.codes("timed_out_time"):
            timed = np.bincount(self.raw.item[self.time > 0], minlength=len(self.raw.items)) > 0
            untimed = np.isnan(self.time) | ((self.time == 0) & (not self.rules.log_times))
            lapsed = untimed & ~np.isnan(self.response) & timed[self.raw.item]
            self.time[lapsed], self.status[lapsed] = np.nan, Status.TIMED_OUT
        return coded

    def convert_times(self) -> None:
        if self.rules.log_times:
            np.exp(self.time, out=self.time)
        if self.rules.item_units:
            unit = np.full(len(self.raw.items), self.rules.seconds(1.0))
            own = [Rules(time_unit=name).seconds(1.0) for name in self.rules.item_units.values()]
            unit[self.rules.places("item_units", self.raw.items)] = own
            for length in np.unique(unit):
                cells = (unit == length)[self.raw.item]
                self.time[cells] = Rules(time_unit=length).seconds(self.time[cells])
        elif self.rules.seconds(1.0) != 1:
            self.time[:] = self.rules.seconds(self.time)

    def settle_status(
        self, order: NDArray[np.number], unrecorded: NDArray[np.bool_], blanks_presented: bool
    ) -> NDArray[np.bool_]:
        """Give every cell a status, and return the cells of which nothing shows that they were presented."""
        person, item, status = self.raw.person, self.raw.item, self.status
        unstated, unanswered = status == UNSTATED, np.isnan(self.response)
        empty = unanswered & ~(self.time > 0)
        blank = unstated & unanswered & ~unrecorded
        absent = unstated & unanswered & np.isnan(self.time) & (unrecorded | (not blanks_presented))
        status[unstated] = Status.ANSWERED

        if blank.any():
            scored = np.bincount(item[~unanswered], minlength=len(self.raw.items)) > 0
            status[blank & (empty | scored[item])] = Status.SKIPPED
            last = np.full(len(self.raw.persons), -np.inf)
            np.maximum.at(last, person[~empty], order[~empty].astype(float))
            status[blank & empty & (order > last[person])] = Status.NOT_REACHED
        if self.limits is not None:
            limit = self.limits[item]
            took_part = np.bincount(person[~empty], minlength=len(self.raw.persons)) > 0
            lapsed = unstated & empty & np.isnan(self.time) & ~np.isnan(limit) & took_part[person]
            lapsed &= blanks_presented
            status[lapsed | reaches(self.time, limit)] = Status.TIMED_OUT
            absent &= ~lapsed
            np.copyto(self.time, limit, where=(status == Status.TIMED_OUT.value) & ~np.isnan(limit))
        status[absent] = Status.ANSWERED  # so that no treatment reaches or counts them
        self.time[status == Status.NOT_REACHED.value] = np.nan
        return absent

    def bare_zeros(self) -> NDArray[np.bool_]:
        """The times of 0 on items without responses, where nothing else tells an answer from a skip."""
        item = self.raw.item
        scored = np.bincount(item[~np.isnan(self.response)], minlength=len(self.raw.items)) > 0
        return (self.time == 0) & (self.status == UNSTATED) & ~scored[item]

    def settle_rounding(self, bare_zeros: NDArray[np.bool_]) -> float:
        """Return the step of coarsely rounded times, or 0, and keep those that were rounded to 0."""
        timed = ~np.isnan(self.time) & (self.status != Status.TIMED_OUT.value)
        if self.rules.time_resolution is None:
            step = rounding.coarse_step(self.raw, timed)
        else:
            step = rounding.declared_step(
                self.raw, timed, float(self.rules.seconds(self.rules.time_resolution))
            )
        if step:
            self.time[bare_zeros], self.status[bare_zeros] = 0, Status.ANSWERED
            answered = (timed | bare_zeros) & (self.status == Status.ANSWERED.value)
            short = rounding.short_zeros(self.raw, answered, step)
            self.time[short] = step / 4
            self.count("time rounded to zero", short, f"a time under {step / 2:g} s")
            if self.limits is not None:  # times that were rounded up to a limit are among the time-outs
                soonest = soonest_time_out(self.limits, step)[self.raw.item]
                late = (self.status == Status.TIMED_OUT.value) & ~np.isnan(soonest)
                self.time[late] = soonest[late]
        return step

    def drop_zero_times(self) -> None:
        zero = self.time == 0
        if zero.any():
            self.time[zero] = np.nan
            self.count("time of zero", zero, "no time; response kept")
            cells = np.flatnonzero(zero)
            message = (
                f"{len(cells):,} times are 0, first for {', '.join(map(self.raw.name_cell, cells[:3]))}. "
                "They count as missing, and the responses are kept. To declare that, pass "
                + use(missing_time=0)
                + "."
            )
            people = self.raw.persons[np.unique(self.raw.person[cells])]
            self.notes.append(Finding("zero_times", message, tuple(people.tolist())))

    def apply_bounds(self) -> None:
        both = self.rules.out_of_bounds == "both"
        for bound, beyond, word in (
            (self.rules.min_time, np.less, "below"),
            (self.rules.max_time, np.greater, "above"),
        ):
            if bound is not None:
                seconds = self.rules.seconds(bound)
                outside = beyond(self.time, seconds) & (self.status != Status.TIMED_OUT.value)
                self.time[outside] = np.nan
                if both:
                    self.response[outside] = np.nan
                treatment = "no time and no response" if both else "no time; response kept"
                self.count(f"time {word} {seconds:g} s", outside, treatment)

    def reverse(self, items: NDArray[np.intp], lowest: int) -> None:
        """Turn some items' codes round: within the scale of all items, unless they are right or wrong."""
        own = np.full(len(self.raw.items), lowest + 1.0)
        np.fmax.at(own, self.raw.item, self.response)
        highest = np.where(own > lowest + 1, self.rules.highest_code or own.max(), own)
        cells = np.isin(self.raw.item, items) & (self.status == Status.ANSWERED.value)
        self.response[cells] = lowest + highest[self.raw.item[cells]] - self.response[cells]

    def score(self, lowest: int) -> None:
        """Count the categories from 0, and treat the cells that were not answered."""
        if lowest:
            self.response -= lowest
        for status in (Status.SKIPPED, Status.NOT_REACHED, Status.TIMED_OUT):
            cells, treatment = self.status == status.value, getattr(self.rules, status.name.lower())
            if treatment != "recorded":
                self.response[cells] = 0 if treatment == "wrong" else np.nan
            words = _RESPONSE_TREATMENT[treatment]
            if treatment == "recorded" and np.isnan(self.response[cells]).all():
                words = _RESPONSE_TREATMENT["missing"]
            if status is Status.TIMED_OUT:
                words += "; no time" if np.isnan(self.time[cells]).all() else "; time censored at the limit"
            self.count(status.label, cells, words)
