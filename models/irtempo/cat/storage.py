"""A session as JSON. It holds what happened; the estimates follow from that."""

import hashlib
import json
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from irtempo.bank import ItemBank
from irtempo.cat.decisions import standards_of
from irtempo.cat.design import Design
from irtempo.cat.pool import pool_of
from irtempo.cat.rules import RULES, Rule, Selector, rule_name
from irtempo.cat.settings import Settings
from irtempo.data.labels import as_text
from irtempo.errors import DataError

FORMAT = "irtempo session"
VERSION = 2


def dumps(design: Design, seed: int, answers: Sequence[tuple[Any, ...]]) -> str:
    """Write a session, given its (item, response, seconds, timed out) so far."""
    settings = design.settings.stored()
    if "exposure" in settings:
        settings["exposure"] = {item: p for item, p in settings["exposure"].items() if p < 1}
    state = {
        "format": FORMAT,
        "version": VERSION,
        "bank": fingerprint(design.pool.bank, design.settings.balance),
        "constraints": _constraints_digest(design.bank, design.settings),
        "rule": _described(design.rule),
        "settings": settings,
        "seed": seed,
        "answers": answers,
    }
    return json.dumps(state, separators=(",", ":"), allow_nan=False, default=_plain)


def loads[Session](
    text: str | bytes, bank: ItemBank, rule: Selector | None, resume: Callable[..., Session]
) -> Session:
    """Read a session of this or an earlier version, and hand it to `resume`."""
    try:
        state = json.loads(text)
    except (ValueError, RecursionError):
        state = None
    if not isinstance(state, dict) or state.get("format") != FORMAT:
        raise DataError("This is not the state of a session, or it is cut short.")
    scored = pool_of(bank).bank
    try:
        if state["version"] > VERSION:
            raise DataError(f"This session has format {state['version']}; upgrade irtempo to open it.")
        if state["bank"] != fingerprint(scored, state["settings"].get("balance")):
            raise DataError(
                "This session began with another bank: the items, their order, their parameters, the "
                "models, the population or the balanced content differ. "
                "Finish it with the bank that it began with."
            )
        settings = _migrated(state["version"], state["settings"])
        if not isinstance(settings.get("blueprint", {}), dict):  # a path would be opened
            raise TypeError("the blueprint is no table of rules")
        if state["version"] > 1 and state["constraints"] != _constraints_digest(bank, Settings.of(settings)):
            raise DataError(
                "This session began with another bank: the content that the blueprint reads, the items' "
                "time limits, the new items or the cuts differ. Finish it with the bank that it began with."
            )
        answers = ([answer[field] for answer in state["answers"]] for field in range(4))
        return resume(bank, _rule(state["rule"], rule), *answers, seed=state["seed"], **settings)
    except DataError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise DataError(f"The session's state is damaged ({type(error).__name__}: {error}).") from None


@lru_cache(maxsize=16)
def fingerprint(bank: ItemBank, balance: str | None) -> str:
    """A digest of what estimates and picks depend on. Stored sessions rely on it, so it must not change."""
    cohort = bank.cohort
    population = (
        cohort.ability_mean,
        cohort.ability_sd,
        cohort.speed_mean,
        cohort.speed_sd,
        cohort.correlation,
    )
    # Defaults are left out, so that a plug-in can gain a setting without ending the tests in progress.
    models = [
        {
            name: value
            for name, value in plugin.to_dict().items()
            if value != getattr(type(plugin), name, None)
        }
        for plugin in bank.plugins
    ]
    labels, content = (as_text(column).tolist() for column in (bank.labels, bank.content.get(balance, [])))
    description = json.dumps([labels, content, models, bank.lowest_code], sort_keys=True, default=_plain)
    digest = hashlib.sha256(description.encode())
    for values in (np.array(population), *(bank.parameters[name] for name in sorted(bank.parameters))):
        digest.update(np.nan_to_num(values, nan=np.inf).astype("<f8").tobytes())
    if cohort.shape is not None:
        digest.update(np.array(cohort.shape.features, "<f8").tobytes())
    return digest.hexdigest()[:16]


def _migrated(version: int, settings: dict[str, Any]) -> dict[str, Any]:
    """In format 1, pacing always went by expected times, as it now does with a reserve."""
    return {"reserve": 0} | settings if version == 1 and settings.get("pace") else settings


def _constraints_digest(bank: ItemBank, settings: Settings) -> str:
    """A digest of what else in the bank these settings read."""
    columns = () if settings.blueprint is None else tuple(settings.blueprint.columns)
    timed = settings.paced or settings.equal_time is not None
    cuts = standards_of(bank, settings) if settings.confidence or settings.select_at == "cut" else None
    return _digest(bank, columns, timed, settings.pretest > 0, cuts and tuple(cuts.cuts.values()))


@lru_cache(maxsize=16)
def _digest(bank: ItemBank, columns: tuple[str, ...], timed: bool, seeded: bool, cuts: Any) -> str:
    content = [as_text(bank.content.get(column, [])).tolist() for column in columns]
    limits = bank.time_limits.tolist() if timed and bank.time_limits is not None else None
    labels = as_text(bank.labels).tolist() if seeded else None
    return hashlib.sha256(json.dumps([content, limits, labels, cuts]).encode()).hexdigest()[:16]


def _described(rule: Selector) -> dict[str, Any]:
    built_in = isinstance(rule, Rule) and type(rule) in RULES.values()
    return rule.to_dict() if built_in else {"own": rule_name(rule)}  # type: ignore[attr-defined]


def _rule(stored: dict[str, Any], given: Selector | None) -> Selector:
    if given is None and "own" in stored:
        raise DataError(f"This session uses your own rule, {stored['own']}. Pass it again as rule=.")
    if given is not None and _described(given) != stored:
        raise DataError(f"This session began with the rule {stored}, not with {rule_name(given)}.")
    return given or RULES[stored["kind"]](**{name: v for name, v in stored.items() if name != "kind"})


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else str(value)
