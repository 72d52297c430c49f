"""What all parts of a model share: they are frozen values that can be stored as JSON."""

import dataclasses
from typing import Any, ClassVar, Self

import numpy as np

from irtempo.advice import setting
from irtempo.errors import DataError
from irtempo.model.guidance import check_call, with_inherited_settings


class FrozenDict(dict):
    """A setting that maps names to values, and leaves its part immutable and hashable."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple:
        return type(self), (dict(self),)

    def _refuse(self, *arguments: Any, **settings: Any) -> Any:
        raise TypeError("A part's settings cannot be changed. Make another with dataclasses.replace.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse


class Part:
    """Base of priors, plug-ins and the model itself. Subclasses are frozen dataclasses.

    Defining a subclass registers it by name, which is all that a file or the command line needs to find it.
    A user's class that has the name of one of ours is registered beside it, as "own.Name".
    """

    registry: ClassVar[dict[str, type["Part"]]] = {}
    user_defined: ClassVar[bool] = False
    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field]]

    def __new__(cls, *values: Any, **settings: Any) -> Self:
        check_call(cls, values, settings)
        return super().__new__(cls)

    def __init_subclass__(cls) -> None:
        cls.__doc__ = with_inherited_settings(cls)
        cls.user_defined = not cls.__module__.startswith("irtempo.")
        name, holder = cls.__name__, Part.registry.get(cls.__name__, cls)
        if holder.user_defined == cls.user_defined:  # new, or defined again
            Part.registry[name] = cls
        else:
            Part.registry[name], Part.registry[f"own.{name}"] = (
                (holder, cls) if cls.user_defined else (cls, holder)
            )

    def to_dict(self) -> dict[str, Any]:
        """The part's kind and settings, as plain values that JSON can hold."""
        settings = {field.name: _plain(getattr(self, field.name)) for field in dataclasses.fields(self)}
        return {
            "kind": type(self).__name__,
            **({"user_defined": True} if self.user_defined else {}),
            **settings,
        }

    @staticmethod
    def from_dict(description: dict[str, Any]) -> Any:
        """Rebuild a part from `to_dict`. Nothing is imported or run on the file's say-so."""
        settings = {name: frozen(value) for name, value in description.items()}
        name, user_defined = settings.pop("kind"), settings.pop("user_defined", False)
        found = [Part.registry[key] for key in (name, f"own.{name}") if key in Part.registry]
        if not (kinds := [kind for kind in found if kind.user_defined or not user_defined]):
            raise DataError(
                f"This file uses a model part called {name!r}, which is not defined here. "
                "If it is your own plug-in, import it before opening the file."
            )
        # Files of release 0.1 do not say whose a part is, but settings that ours lacks give it away.
        fitting = (
            kind for kind in kinds if settings.keys() <= getattr(kind, "__dataclass_fields__", {}).keys()
        )
        return next(fitting, kinds[0])(**settings)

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
    if isinstance(value, FrozenDict):
        return _plain(tuple(value.items()))
    if isinstance(value, tuple):
        return [_plain(entry) for entry in value]
    if isinstance(value, np.generic):
        return value.item()
    return value.to_dict() if isinstance(value, Part) else value
