"""What all parts of a model share: they are frozen values that can be stored as JSON."""

import dataclasses
from typing import Any, ClassVar

import numpy as np

from irtempo.advice import setting
from irtempo.errors import DataError


class Part:
    """Base of priors, plug-ins and the model itself. Subclasses are frozen dataclasses.

    Defining a subclass registers it by name, which is all that a file or the command line needs to find it.
    """

    registry: ClassVar[dict[str, type["Part"]]] = {}
    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field]]

    def __init_subclass__(cls) -> None:
        Part.registry[cls.__name__] = cls

    def to_dict(self) -> dict[str, Any]:
        """The part's kind and settings, as plain values that JSON can hold."""
        settings = {field.name: _plain(getattr(self, field.name)) for field in dataclasses.fields(self)}
        return {"kind": type(self).__name__, **settings}

    @staticmethod
    def from_dict(description: dict[str, Any]) -> Any:
        """Rebuild a part from `to_dict`. Nothing is imported or run on the file's say-so."""
        settings = {name: frozen(value) for name, value in description.items()}
        kind = settings.pop("kind")
        if kind not in Part.registry:
            raise DataError(
                f"This file uses a model part called {kind!r}, which is not defined here. "
                "If it is your own plug-in, import it before opening the file."
            )
        return Part.registry[kind](**settings)

    def _set(self, **settings: Any) -> None:
        """Tidy settings in `__post_init__`."""
        for name, value in settings.items():
            object.__setattr__(self, name, value)


def frozen(value: Any) -> Any:
    """Turn lists and arrays into tuples, and descriptions into parts."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(frozen(entry) for entry in value)
    return Part.from_dict(value) if isinstance(value, dict) else value


def require_positive(**settings: float) -> None:
    """Refuse settings that are not positive and finite."""
    for name, value in settings.items():
        if not 0 < value < np.inf:
            raise ValueError(setting(name) + f" must be positive and finite, got {value}.")


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(entry) for entry in value]
    if isinstance(value, np.generic):
        return value.item()
    return value.to_dict() if isinstance(value, Part) else value
