"""Everything about an adaptive test but its bank and its rule."""

import dataclasses
import difflib
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd

from irtempo.advice import setting
from irtempo.data.labels import as_text, require_unique
from irtempo.errors import listed, require_count
from irtempo.model.part import require_positive

type Estimator = Literal["eap", "ml", "eap_times"]

SEEDS = 2**53
"""Fresh seeds lie below this, so that any JSON reader holds them exactly."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The keywords that sessions, simulations and studies share.

    Parameters
    ----------
    length
        Stop after this many items.
    target_sd, min_length
        Stop when the standard error of ability is at most `target_sd`, but not before `min_length` items.
    time_limit
        Stop when this many seconds are used. The answer during which they run out still counts.
    pace, reserve
        Give only items that leave enough expected time to reach `length` within `time_limit`, with `reserve`
        seconds to spare.
    estimator
        "eap": posterior means, of ability from the responses and of speed from the times. "ml": maximum
        likelihood within 4 population SDs; at that bound, the EAP picks the items and meets `target_sd`.
        "eap_times": posterior means from responses and times together, so that slow work can lower ability.
    random_start
        How many of the first items are drawn at random.
    top
        Choose at random among this many best items.
    exposure
        Sympson-Hetter probabilities by item label, from `sympson_hetter`. Items left out have 1.
    balance, shares
        A content column of the bank, and the share of the test for each of its values. Shares are relative,
        and by default those of the bank.
    """

    length: int | None = None
    target_sd: float | None = None
    min_length: int = 1
    time_limit: float | None = None
    pace: bool = False
    reserve: float = 0.0
    estimator: Estimator = "eap"
    random_start: int = 1
    top: int = 1
    exposure: Mapping[Any, float] | None = None
    balance: str | None = None
    shares: Mapping[Any, float] | None = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """Check a user's keywords."""
        names = [field.name for field in dataclasses.fields(cls)]
        for unknown in keywords.keys() - names:
            choices = difflib.get_close_matches(unknown, names) or names
            raise TypeError(f"There is no setting '{unknown}'. Choose from {listed(choices, len(names))}.")
        return cls(**keywords)

    def __post_init__(self) -> None:
        limits = {name: v for name in ("target_sd", "time_limit") if (v := getattr(self, name)) is not None}
        require_positive(**limits)
        require_count(min_length=self.min_length, top=self.top)
        require_count(0, random_start=self.random_start)
        if self.length is not None:
            require_count(length=self.length)
            if self.min_length > self.length:
                raise ValueError(
                    setting("min_length")
                    + f" ({self.min_length}) exceeds "
                    + setting("length")
                    + f" ({self.length})."
                )
        elif not limits:
            raise ValueError(
                "Say when the test ends: give "
                + setting("length")
                + ", "
                + setting("target_sd")
                + " or "
                + setting("time_limit")
                + "."
            )
        if self.min_length > 1 and self.target_sd is None:
            raise ValueError(
                setting("min_length")
                + " needs "
                + setting("target_sd")
                + ", the only way of stopping that it delays."
            )
        if self.pace and (self.length is None or self.time_limit is None):
            raise ValueError(
                setting("pace") + " needs both " + setting("length") + " and " + setting("time_limit") + "."
            )
        if self.reserve and not (self.pace and 0 < self.reserve < limits["time_limit"]):
            raise ValueError(
                setting("reserve")
                + " needs "
                + setting("pace")
                + ", and must lie between 0 and "
                + setting("time_limit")
                + f"; got {self.reserve}."
            )
        if self.estimator not in (estimators := get_args(Estimator.__value__)):
            raise ValueError(
                setting("estimator") + f" must be one of {listed(estimators)}, got {self.estimator!r}."
            )
        if self.shares is not None and self.balance is None:
            raise ValueError(
                setting("shares")
                + " needs "
                + setting("balance")
                + ", the content column to whose values they refer."
            )
        for name, most in (("exposure", 1), ("shares", float("inf"))):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, _by_label(name, getattr(self, name), most))

    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        values = {field: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {field.name: value for field, value in values.items() if value != field.default}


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
