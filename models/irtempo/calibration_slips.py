"""Calls of `calibrate` that are nearly right, and the call that was meant."""

import inspect
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields
from difflib import get_close_matches
from functools import wraps
from typing import Any

import pandas as pd

from irtempo.bank import ItemBank
from irtempo.data import ResponseData
from irtempo.data.io.rules import Options
from irtempo.model import ItemDomain, Model, Part, Population, ResponseModel, TimeModel
from irtempo.model.responses.dichotomous import NormalOgive
from irtempo.other_models import Standalone
from irtempo.samplers import import_samplers
from irtempo.samplers.base import Sampler
from irtempo.samplers.nuts import NUTS

_PLACES: dict[Any, str] = {
    Sampler: "sampler={}",
    Model | Standalone: "{}",
    ResponseModel: "irt.Model(response={})",
    TimeModel: "irt.Model(time={})",
    Population: "irt.Model(population={})",
    ItemDomain: "irt.Model(item_domain={})",
    ItemBank: "anchors=bank",
}
"""Where each kind of thing goes in a call, after the data."""

_OWNERS = (NUTS, Model, NormalOgive, Population)
_OTHER_NAMES = {
    "random_seed": "seed",
    "random_state": "seed",
    "progressbar": "progress",
    "verbose": "progress",
    "method": "sampler",
    "bank": "anchors",
    "iter": "draws",
    "iterations": "draws",
    "samples": "draws",
    "warmup": "tune",
    "burnin": "tune",
    "n_jobs": "cores",
}


def naming_the_right_call[**P, R](calibrate: Callable[P, R]) -> Callable[P, R]:
    """Refuse a slip with a `TypeError` that shows the call to make. The signature stays as it is."""
    own = list(inspect.signature(calibrate).parameters)

    @wraps(calibrate)
    def checked(*arguments: P.args, **settings: P.kwargs) -> R:
        if slip := next(_slips(own, arguments, settings), None):
            raise TypeError(slip)
        return calibrate(*arguments, **settings)

    return checked


def _slips(own: Sequence[str], arguments: Sequence[Any], settings: Mapping[str, Any]) -> Iterator[str]:
    given = dict(zip(own[:2], arguments, strict=False)) | dict(settings)
    for name in (name for name in settings if name not in own):
        yield f"calibrate has no setting {name!r}. {_home(own, name, settings[name])}"
    if "data" in given and not isinstance(given["data"], ResponseData):
        yield f"data must be ResponseData, not {type(given['data']).__name__}. {_reading(given['data'])}"
    for extra in arguments[2:]:
        yield f"After the data and the model, calibrate takes keywords only. {_placed(extra) or ''}".strip()
    for name, kind, example in (
        ("model", Model | Standalone, "an irt.Model, such as irt.Model(response=irt.Logistic())"),
        ("sampler", Sampler, "one such as irt.NUTS() or irt.Gibbs()"),
    ):
        if not ((value := given.get(name)) is None or isinstance(value, kind)):
            got = f"the class {value.__name__}" if isinstance(value, type) else type(value).__name__
            got = repr(value) if isinstance(value, str) else got
            yield f"{name} must be {example}, not {got}. {_placed(value) or ''}".strip()
    if not ((anchors := given.get("anchors")) is None or hasattr(anchors, "known")):
        yield (
            f"anchors must be an ItemBank, not {type(anchors).__name__}. "
            "Get one from fit.bank(), irt.load('bank.json') or irt.ItemBank.from_frame(table)."
        )


def _home(own: Sequence[str], name: str, value: Any) -> str:
    """Where a keyword belongs."""
    name = _OTHER_NAMES.get(name, name.removeprefix("n_"))
    shown = f"{name}={value!r}" if isinstance(value, int | float | str | None) else f"{name}=..."
    if name in own:
        return (name == "sampler" and _placed(value)) or f"Use irt.calibrate(data, {shown})."
    columns = ("person", "item", "response", "time")
    if name in Options.__annotations__ or (name in columns and isinstance(value, str) and not _part(value)):
        return f"It belongs to reading: irt.calibrate(irt.read(path, {shown}))."
    for owner in _OWNERS:
        if name in (field.name for field in fields(owner)):
            return (owner is Model and _placed(value)) or _call(owner, shown)
    close = get_close_matches(name, own, 1)
    return f"Did you mean {close[0]!r}?" if close else f"It takes {', '.join(own)}."


def _reading(value: Any) -> str:
    if isinstance(value, str | os.PathLike):
        return f"Read the file first: irt.calibrate(irt.read({os.fspath(value)!r}))."
    if isinstance(value, pd.DataFrame):
        return "Read the table first: irt.calibrate(irt.read(frame))."
    if isinstance(value, Model | Standalone):
        return "The data come first: irt.calibrate(data, model)."
    if isinstance(getattr(value, "data", None), ResponseData):
        return "Pass its .data."
    return "Use irt.read(path), irt.ResponseData.from_long(frame) or from_wide(responses, times)."


def _placed(value: Any) -> str | None:
    """The call for a part that is in the wrong place, lacks its brackets or is given by name."""
    if type(value).__module__.startswith("pymc"):
        return "Use irt.calibrate(data, model, pymc_model=edited)."
    if isinstance(value, str):
        return _call(part, "") if (part := _part(value)) else None
    if isinstance(value, type):
        return _call(value, "")
    try:
        usual = isinstance(value, Part) and value == type(value)()
    except TypeError:  # it has settings without defaults
        usual = False
    return _call(type(value), "" if usual else "...")


def _part(name: str) -> type | None:
    import_samplers()
    parts = {key.lower(): part for key, part in Part.registry.items() if not inspect.isabstract(part)}
    return parts.get("".join(filter(str.isalnum, name.lower())))


def _call(kind: type, settings: str) -> str:
    places = (place for wanted, place in _PLACES.items() if issubclass(kind, wanted))
    return next(
        (f"Use irt.calibrate(data, {p.format(f'irt.{kind.__name__}({settings})')})." for p in places), ""
    )
