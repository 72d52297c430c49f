"""Everything about an adaptive test but its bank and its rule."""

import dataclasses
import difflib
import math
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd

from irtempo.advice import setting
from irtempo.bank.standards import named_cuts
from irtempo.blueprint import Blueprint
from irtempo.data.labels import as_text, require_unique
from irtempo.errors import listed, require_count
from irtempo.model.part import require_positive

type Estimator = Literal["eap", "ml", "eap_times", "map", "wle"]
type Target = Literal["estimate", "cut"]

SEEDS = 2**53
"""Fresh seeds lie below this, so that any JSON reader holds them exactly."""

DEFAULT_RISK = 0.05

_NEEDS: dict[str, list[tuple[str, ...]]] = {
    "min_length": [("target_sd", "confidence")],
    "pace": [("length",), ("time_limit",)],
    "risk": [("length",), ("time_limit",)],
    "reserve": [("pace",)],
    "equal_time": [("length",)],
    "time_tolerance": [("equal_time",)],
    "blueprint": [("length",)],
    "shares": [("balance",)],
    "pretest_items": [("pretest",)],
}
"""With each of these settings, one from every tuple must be given too."""

_RIVALS = (("risk", "reserve"), ("max_exposure", "exposure"))
_SHARES = {"risk": (0, 0.5), "confidence": (0.5, 1), "time_tolerance": (0, 1)}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The keywords that sessions, simulations and studies share.

    Parameters
    ----------
    length
        Stop after this many scored items.
    target_sd, confidence, min_length
        Stop when the standard error of ability is at most `target_sd`, or when the level reached has the
        probability `confidence`; but not before `min_length` items, nor before the blueprint is met.
    cut
        The ability needed to pass, or several by the name of the level that they open. By default, the
        bank's cuts.
    select_at
        "cut" shows the rule the cut nearest to the estimate of ability, in place of that "estimate".
    time_limit
        Stop when this many seconds are used. The answer during which they run out still counts.
    pace, risk, reserve
        Choose items so that `length` fits `time_limit`, but for a `risk` that is .05 by default. Giving the
        risk implies `pace`, and one that no choice of items can keep is refused. With a `reserve` instead,
        expected times must fit with so many seconds to spare.
    equal_time, time_tolerance
        Make all tests equally speeded: the mean total time at the population's mean speed, in seconds, or the
        labels of a reference form; and the share by which a test's mean may miss it.
    estimator
        "eap": posterior means, of ability from the responses and of speed from the times. "eap_times": from
        both together, so that slow work can lower ability. "map": the posterior mode. "ml" and "wle": maximum
        and weighted likelihood within 4 population SDs; at that bound, the EAP steers the test.
    random_start
        How many of the first items are drawn at random.
    top
        Choose at random among this many best items.
    blueprint
        A `Blueprint`, or its file, that every finished test meets.
    max_exposure
        No item is in a larger share of tests, at any level of ability.
    exposure
        Sympson-Hetter probabilities by item label, from `sympson_hetter`. Items left out have 1.
    balance, shares
        A content column of the bank, and the share of the test for each of its values. Shares are relative,
        and by default those of the bank.
    pretest, pretest_items
        How many unscored items are seeded into each test, and from which. By default they are the bank's
        items without response parameters or, if there are none, the whole pool.
    """

    length: int | None = None
    target_sd: float | None = None
    confidence: float | None = None
    min_length: int = 1
    cut: Any = None
    select_at: Target = "estimate"
    time_limit: float | None = None
    pace: bool = False
    risk: float | None = None
    reserve: float | None = None
    equal_time: Any = None
    time_tolerance: float = 0.02
    estimator: Estimator = "eap"
    random_start: int = 1
    top: int = 1
    blueprint: Blueprint | None = None
    max_exposure: float | None = None
    exposure: Mapping[Any, float] | None = None
    balance: str | None = None
    shares: Mapping[Any, float] | None = None
    pretest: int = 0
    pretest_items: Iterable[Any] | None = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """Check a user's keywords."""
        names = [field.name for field in dataclasses.fields(cls)]
        for unknown in keywords.keys() - names:
            choices = difflib.get_close_matches(unknown, names) or names
            raise TypeError(f"There is no setting '{unknown}'. Choose from {listed(choices, len(names))}.")
        return cls(**keywords)

    def __post_init__(self) -> None:
        for name, tidy in _TIDY.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, tidy(value))
        if self.reserve == 0 and not self.pace:
            object.__setattr__(self, "reserve", None)
        self._check_values()
        self._check_company()

    @property
    def paced(self) -> bool:
        """Whether items are chosen to fit the time limit."""
        return self.pace or self.risk is not None

    @property
    def paced_by_risk(self) -> bool:
        """Whether pacing keeps to a risk, and not to expected times and a reserve."""
        return self.paced and self.reserve is None

    @property
    def accepted_risk(self) -> float:
        """The risk of running out of time that pacing without a reserve keeps to."""
        return self.risk or DEFAULT_RISK

    @property
    def plans_whole_tests(self) -> bool:
        """Whether items are chosen by shadow tests."""
        return self.blueprint is not None or self.equal_time is not None or self.paced_by_risk

    @property
    def stops_when_sure(self) -> bool:
        """Whether a precise estimate or a sure decision ends the test."""
        return self.target_sd is not None or self.confidence is not None

    @property
    def may_end_early(self) -> bool:
        """Whether tests are expected to differ in length."""
        return self.stops_when_sure or (self.time_limit is not None and not self.paced)

    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        values = {field: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {field.name: value for field, value in values.items() if value != field.default}

    def stored(self) -> dict[str, Any]:
        """`changed`, as JSON can hold it and `of` reads it."""
        values = {name: v.item() if isinstance(v, np.generic) else v for name, v in self.changed().items()}
        return values | ({} if self.blueprint is None else {"blueprint": self.blueprint.to_dict()})

    def _check_values(self) -> None:
        limits = {name: v for name in ("target_sd", "time_limit") if (v := getattr(self, name)) is not None}
        require_positive(**limits)
        require_count(min_length=self.min_length, top=self.top)
        require_count(0, random_start=self.random_start, pretest=self.pretest)
        if self.length is not None:
            require_count(length=self.length)
            if self.min_length > self.length:
                lengths = setting("min_length") + f" ({self.min_length}) exceeds " + setting("length")
                raise ValueError(lengths + f" ({self.length}).")
        elif not limits and self.confidence is None:
            ways = _either(("length", "target_sd", "confidence", "time_limit"))
            raise ValueError("Say when the test ends: give " + ways + ".")
        for name, (low, high) in _SHARES.items():
            if (share := getattr(self, name)) is not None and not (_is_number(share) and low < share < high):
                raise ValueError(setting(name) + f" must lie between {low} and {high}, got {share!r}.")
        if self.max_exposure is not None:
            require_cap(self.max_exposure)
        if self.reserve and not (self.pace and 0 < self.reserve < limits.get("time_limit", np.inf)):
            needs = setting("reserve") + " needs " + setting("pace") + ", and must lie between 0 and "
            raise ValueError(needs + setting("time_limit") + f"; got {self.reserve}.")
        for name, kind in (("estimator", Estimator), ("select_at", Target)):
            if (value := getattr(self, name)) not in (choices := get_args(kind.__value__)):
                raise ValueError(setting(name) + f" must be one of {listed(choices)}, got {value!r}.")

    def _check_company(self) -> None:
        given = self.changed()
        for name, needs in _NEEDS.items():
            for names in needs if name in given else ():
                if given.keys().isdisjoint(names):
                    raise ValueError(setting(name) + " needs " + _either(names) + ".")
        for rivals in _RIVALS:
            if given.keys() >= set(rivals):
                raise ValueError("Give " + _either(rivals) + ", not both.")


def require_cap(cap: Any) -> None:
    """Refuse a cap on exposure that is no share."""
    if not (_is_number(cap) and 0 < cap <= 1):
        raise ValueError(setting("max_exposure") + f" must be a share above 0 and at most 1, got {cap!r}.")


def fixed_seed(seed: int | None) -> int:
    """The user's seed, or a fresh one."""
    if seed is None:
        return secrets.randbelow(SEEDS)
    require_count(0, seed=seed)
    if seed >= 2**63:
        raise ValueError(f"seed must be below 2**63, got {seed}.")
    return int(seed)


def generator(seed: int | None) -> np.random.Generator:
    """The source of simulated persons."""
    return np.random.default_rng(fixed_seed(seed))


def _either(names: tuple[str, ...]) -> str:
    words: str = setting(names[0])
    for name in names[1:]:
        words = words + (" or " if name == names[-1] else ", ") + setting(name)
    return words


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _by_label(name: str, given: Any, most: float) -> dict[str, float]:
    if not isinstance(given, Mapping | pd.Series):
        raise TypeError(f"{name} must be a Series or a dict of numbers by label, not {type(given).__name__}.")
    values = pd.Series(given, dtype=float)
    labels = as_text(values.index)
    require_unique(labels, f"labels of {name}")
    if (wrong := ~(values.between(0, most) & (values < float("inf"))).to_numpy()).any():
        raise ValueError(
            setting(name) + f" must lie between 0 and {most:g}, but does not for {listed(labels[wrong])}."
        )
    return dict(zip(labels.tolist(), values.tolist(), strict=True))


def _labels(name: str, given: Any) -> list[str]:
    listing = isinstance(given, Iterable) and not isinstance(given, str)
    if not listing or not (labels := as_text(given).tolist()):
        raise ValueError(setting(name) + f" takes a list of item labels, got {given!r:.80}.")
    return list(labels)


def _equal_time(given: Any) -> float | list[str]:
    if isinstance(given, Iterable):
        return _labels("equal_time", given)
    if not (_is_number(given) and given > 0):
        raise ValueError(setting("equal_time") + f" takes seconds or a form's labels, got {given!r}.")
    return float(given)


_TIDY: dict[str, Any] = {
    "exposure": lambda given: _by_label("exposure", given, 1),
    "shares": lambda given: _by_label("shares", given, math.inf),
    "blueprint": lambda given: Blueprint.of(given) or None,
    "pretest_items": lambda given: _labels("pretest_items", given),
    "equal_time": _equal_time,
    "cut": named_cuts,
}
