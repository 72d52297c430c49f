"""What helps a user to call a part rightly: a docstring with all its settings, and answers to slips."""

import dataclasses
import inspect
import re
from collections.abc import Mapping, Sequence
from typing import Any

from irtempo.errors import listed

_HEADING = "Parameters\n----------\n"
_SECTION = re.compile(rf"^{_HEADING}(.*?)(?=\n+^\w+\n-+$|\Z)", re.MULTILINE | re.DOTALL)
_NEXT_SECTION = re.compile(r"(?=\n+^\w+\n-+$)|\Z", re.MULTILINE)


def with_inherited_settings(kind: type) -> str | None:
    """A class's docstring, with the entries under "Parameters" that it leaves to its bases."""
    own = inspect.cleandoc(kind.__doc__ or "")
    entries: dict[str, str] = {}
    for ancestor in reversed(kind.__mro__):
        if section := _SECTION.search(inspect.cleandoc(ancestor.__doc__ or "")):
            entries |= {entry.split("\n")[0]: entry for entry in re.split(r"\n(?=\S)", section[1])}
    if not (own and entries):
        return kind.__doc__
    whole = _HEADING + "\n".join(entries.values())
    if _SECTION.search(own):
        return _SECTION.sub(lambda _: whole, own, count=1)
    return _NEXT_SECTION.sub(lambda _: f"\n\n{whole}", own, count=1)


def check_call(kind: type, values: Sequence[Any], settings: Mapping[str, Any]) -> None:
    """Refuse settings that a part lacks, and values without the name that they need, with the right call."""
    if not (values or settings):
        return
    signature = inspect.signature(kind.__init__).parameters.values()  # type: ignore[misc]
    if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in signature):
        return
    title, (_, *known) = kind.__name__, signature
    parts = {p.name: type(p.default) for p in known if dataclasses.is_dataclass(p.default)}
    choices = f"Its settings are {listed((p.name for p in known), 12)}." if known else "It has none."
    if unknown := [name for name in settings if name not in {p.name for p in known}]:
        for holder, part in parts.items():
            if unknown[0] in inspect.signature(part).parameters:
                choices = f"Use {title}({holder}=irt.{part.__name__}({unknown[0]}={settings[unknown[0]]!r}))."
                break
        raise TypeError(f"{title} has no setting {unknown[0]!r}. {choices}")
    if values and known and all(p.kind is p.KEYWORD_ONLY for p in known):
        given = type(values[0])
        for holder, part in parts.items():
            if any(base in given.__mro__ for base in part.__mro__ if _is_family(base, parts)):
                choices = f"Use {title}({holder}=irt.{given.__name__}(...))."
        if given.__name__ == "ResponseData":
            choices = "Data go to irt.calibrate(data, model)."
        raise TypeError(f"{title} takes its settings by name. {choices}")


def _is_family(base: type, parts: Mapping[str, type]) -> bool:
    """Whether only one of the parts is of this kind."""
    return sum(issubclass(part, base) for part in parts.values()) == 1 and base.__name__ not in (
        "Part",
        "object",
    )
