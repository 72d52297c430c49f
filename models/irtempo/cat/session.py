"""One person's adaptive test, as it happens."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from irtempo.bank import ItemBank
from irtempo.cat import storage
from irtempo.cat.batch import GOING_ON, REASONS, Batch
from irtempo.cat.design import Design
from irtempo.cat.estimation import Step
from irtempo.cat.rules import Selector, rule_name
from irtempo.cat.settings import Settings, fixed_seed
from irtempo.data import locate
from irtempo.errors import DataError, warn

LONGEST_TIME = 1e9
"""Seconds. A longer time is a clock reading, not a duration."""


class Session:
    """A live adaptive test.

    Parameters
    ----------
    bank
        Any bank with one ability. Sessions on the same bank object share its tables.
    rule
        Such as `MI()` or `GMIT(v=1.1, w=0.5)`, or a function of a `State`.
    seed
        Fixes the first item, ties and exposure control. Give each person their own, or leave it out.
    **settings
        Stopping, estimation, blueprint, time and exposure: see `Settings`.

    Examples
    --------
    >>> from irtempo import cat
    >>> session = Session(cat.paper_bank(1, seed=1), cat.GMIT(v=1.1, w=0.5), length=2, seed=1)
    >>> while (item := session.next_item()) is not None:
    ...     session.record(item, response=1, time=1.2)
    >>> session.stop_reason, session.ability > 0
    ('length', True)
    """

    def __init__(self, bank: ItemBank, rule: Selector, *, seed: int | None = None, **settings: Any) -> None:
        self._design = Design(bank, rule, Settings.of(settings))
        if self._design.supply.too_little_time:
            warn(self._design.supply.too_little_time)
        self._batch = Batch(self._design, np.array([fixed_seed(seed)], np.int64))
        self._rows: list[tuple[Any, ...]] = []
        self._reason = GOING_ON
        self._ability, self._speed = self._batch.estimates.reported()

    @classmethod
    def resume(
        cls,
        bank: ItemBank,
        rule: Selector,
        items: Iterable[Any],
        responses: Iterable[int],
        times: Iterable[float | None] | None = None,
        timed_out: Iterable[bool] | None = None,
        *,
        seed: int,
        **settings: Any,
    ) -> Self:
        """Restore a test from its items, responses and times so far, with its seed and settings.

        A time that was not measured is None or, as in `history`, NaN.
        """
        if seed is None:
            raise ValueError("To resume a test, pass the seed that it started with: session.seed.")
        session = cls(bank, rule, seed=seed, **settings)
        items, responses = list(items), list(responses)
        times = [None] * len(items) if times is None else list(times)
        timed_out = [False] * len(items) if timed_out is None else list(timed_out)
        if not len(items) == len(responses) == len(times) == len(timed_out):
            raise DataError(
                f"There are {len(items)} items, {len(responses)} responses, {len(times)} times and "
                f"{len(timed_out)} values of timed_out."
            )
        for item, response, time, late in zip(items, responses, times, timed_out, strict=True):
            session.record(item, response, None if pd.isna(time) is True else time, timed_out=late)
        return session

    @classmethod
    def from_json(cls, text: str | bytes, bank: ItemBank, rule: Selector | None = None) -> Self:
        """Restore what `to_json` wrote. The bank must be the same; a rule of your own is passed again."""
        return storage.loads(text, bank, rule, cls.resume)

    def to_json(self) -> str:
        """The rule, settings, seed and answers so far, with a fingerprint of the bank."""
        return storage.dumps(self._design, self.seed, [row[:4] for row in self._rows])

    def next_item(self) -> Any:
        """The label of the item to give now, or None if the test is over. Asking again gives the same."""
        if self.finished:
            return None
        if self._design.settings.pretest and (due := self._batch.unscored_due()[0]) >= 0:
            return self._label(due)
        return self._design.pool.labels[self._batch.select()[0]]

    def record(self, item: Any, response: int, time: float | None = None, *, timed_out: bool = False) -> None:
        """Take in an answer. Anything wrong with it raises `DataError` and leaves the session as it was.

        Parameters
        ----------
        item
            Its label. Usually the one from `next_item`, but any unused item is accepted with which the test
            can still meet its blueprint.
        response
            The score in the bank's codes, such as 0 or 1.
        time
            Seconds, or None if it was not measured. A test with a time limit needs every time.
        timed_out
            Whether the item's own limit cut the person off, so that they needed at least `time`.
        """
        if self.finished:
            raise DataError(f"The test is over ({self.stop_reason}), so item '{item}' cannot be recorded.")
        seeded, pool = self._seeded(item) if self._design.settings.pretest else -1, self._design.pool
        place = pool.find(item) if seeded >= 0 else self._place(item)
        label = self._label(seeded) if seeded >= 0 else pool.labels[place]
        category, seconds = self._category(label, place, response), self._seconds(item, time)
        if not isinstance(timed_out, Real | np.bool_) or timed_out not in (False, True):
            raise DataError(f"timed_out must be True or False, got {timed_out!r} for item '{item}'.")
        if seeded >= 0:
            self._batch.record_unscored(*(np.array([value]) for value in (0, seeded, seconds)))
        elif self._batch.make_room(place):
            self._batch.record(Step(*(np.array([x]) for x in (place, category, seconds, bool(timed_out)))))
        else:
            raise DataError(f"With item '{item}' next, the test could no longer meet its constraints.")
        self._reason = int(self._batch.reasons()[0])
        self._ability, self._speed = self._batch.estimates.reported()
        answer = label, int(response), None if time is None else seconds, bool(timed_out)
        self._rows.append((*answer, self.ability, self.ability_sd, self.speed, self.speed_sd, seeded < 0))

    @property
    def seed(self) -> int:
        """The seed, which was drawn if none was given."""
        return int(self._batch.seeds[0])

    @property
    def ability(self) -> float:
        """The current estimate; at the start, the population's mean."""
        return float(self._ability.value[0])

    @property
    def ability_sd(self) -> float:
        """The standard error of `ability`."""
        return float(self._ability.sd[0])

    @property
    def speed(self) -> float:
        """The current estimate; NaN if the bank has no time parameters."""
        return float(self._speed.value[0])

    @property
    def speed_sd(self) -> float:
        """The standard error of `speed`."""
        return float(self._speed.sd[0])

    @property
    def level(self) -> str | None:
        """The level that `ability` reaches, such as "pass" or "fail"; None without cuts."""
        standards = self._design.standards
        return None if standards is None else standards.levels[self._batch.decisions()[0][0]]

    @property
    def level_probability(self) -> float:
        """The posterior probability that `level` is the true one; NaN without cuts."""
        return np.nan if self._design.standards is None else float(self._batch.decisions()[1][0])

    @property
    def time_used(self) -> float:
        """The sum of the recorded times, in seconds."""
        return float(self._batch.time_used[0])

    @property
    def finished(self) -> bool:
        """Whether the test is over."""
        return self._reason != GOING_ON

    @property
    def stop_reason(self) -> str | None:
        """Why the test is over: "length", "decision", "precision", "time" or "exhausted"; or None."""
        return REASONS[self._reason] if self.finished else None

    @property
    def history(self) -> pd.DataFrame:
        """Each answer, with the estimates after it; with seeded items, also whether it was `scored`."""
        columns = ["item", "response", "time", "timed_out", "ability", "ability_sd", "speed", "speed_sd"]
        positions = pd.RangeIndex(1, len(self._rows) + 1, name="position")
        table = pd.DataFrame(self._rows, positions, [*columns, "scored"]).astype({"time": float})
        return table if self._design.settings.pretest else table[columns]

    def __repr__(self) -> str:
        ending = f", stopped by {self.stop_reason}" if self.finished else ""
        return (
            f"<Session: {rule_name(self._design.rule)}, {len(self._rows)} answered, "
            f"ability {self.ability:.2f} (SD {self.ability_sd:.2f}){ending}>"
        )

    def _label(self, place: int) -> Any:
        """The label of an item of the whole bank."""
        return self._design.bank.labels[[place]].tolist()[0]

    def _seeded(self, item: Any) -> int:
        """The item's place in the whole bank if it is one of this person's unscored items to come, or -1."""
        waiting = self._batch.pretest[self._batch.pretest >= 0]
        if not waiting.size or not np.isscalar(item) or isinstance(item, bool):
            return -1
        labels = self._design.bank.labels[waiting]
        return int(np.append(waiting, -1)[locate([item], labels)[0]])

    def _place(self, item: Any) -> int:
        pool = self._design.pool
        place = pool.find(item)
        if place >= 0 and self._batch.unused[0, place]:
            return place
        if np.isscalar(item) and (item if place < 0 else pool.labels[place]) in (
            row[0] for row in self._rows
        ):
            raise DataError(f"Item '{item!s}' has already been answered.")
        if place < 0:
            raise DataError(f"Item '{item}' is not among the calibrated items of the bank.")
        if not self._design.supply.usable[place]:
            raise DataError(
                f"Item '{item}' is not part of this test: it is barred, it is only for pretesting, or its "
                "content has a share of 0."
            )
        return place

    def _category(self, label: Any, place: int, response: Any) -> int:
        """An item without parameters may have as many categories as any other."""
        bank = self._design.pool.bank
        count = bank.categories.max() if place < 0 else bank.categories[place]
        codes = range(bank.lowest_code, bank.lowest_code + count)
        if not isinstance(response, Real | np.bool_) or response not in codes:
            raise DataError(
                f"The response to item '{label}' must be a whole number from "
                f"{codes[0]} to {codes[-1]}, got {response!r}."
            )
        return codes.index(response)  # type: ignore[arg-type]

    def _seconds(self, item: Any, time: Any) -> float:
        limited = self._design.settings.time_limit is not None
        if time is None and not limited:
            return np.nan
        if isinstance(time, bool) or not isinstance(time, Real) or time <= 0 or not time < np.inf:
            advice = (
                "A test with a time limit needs every time" if limited else "Pass None if it was not measured"
            )
            raise DataError(
                f"The time on item '{item}' must be a positive number of seconds, got {time!r}. {advice}."
            )
        if not time < LONGEST_TIME:
            raise DataError(
                f"The time on item '{item}', {time}, looks like a clock reading. Pass the seconds it took."
            )
        return float(time)
