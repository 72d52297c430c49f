"""Models, priors and samplers from text such as ``Lognormal(loadings=True)``. The text is never run."""

import ast
import dataclasses
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

_WORDS = {"true": True, "false": False, "none": None}


def parse_part(
    text: str, flag: str, base: Any, also: Mapping[str, Callable[[], Any]] | None = None, **settings: Any
) -> Any:
    """The registered part of the kind `base` that an option names. Case, hyphens and spaces do not matter.

    `also` holds further names to accept, and `settings` override those in the text.

    Examples
    --------
    >>> from irtempo.model import ResponseModel
    >>> parse_part("normal-ogive(guessing=Beta(5, 20))", "--response", ResponseModel)
    NormalOgive(parameters=3, guessing=Beta(alpha=5, beta=20))
    """
    name, bracket, rest = text.strip().partition("(")
    call = _expression(f"part({rest}" if bracket else "part()", text, flag)
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
        raise _unreadable(text, flag)
    return _built(_chosen(name, flag, base, also or {}), call, flag, settings)


def parse_value(text: str, flag: str) -> Any:
    """A number, a word or a part.

    Examples
    --------
    >>> [parse_value(text, "--guessing") for text in ("0.2", "correlated", "beta(5, 20)")]
    [0.2, 'correlated', Beta(alpha=5, beta=20)]
    """
    return _value(_expression(text.strip(), text, flag), flag)


def parse_priors(texts: Iterable[str]) -> dict[str, Any]:
    """The priors of `--prior`, by name.

    Examples
    --------
    >>> parse_priors(["item_sd[difficulty] = Gamma(2, beta=4)"])
    {'item_sd[difficulty]': Prior('Gamma', alpha=2, beta=4)}
    """
    priors = {}
    for text in texts:
        if not (parts := re.fullmatch(r"(.+?)[=~]\s*((?:pm\.|irt\.)?\w+\(.*\))\s*", text)):
            raise ValueError(f'--prior cannot read "{text}". Write it as "item_sd=Gamma(alpha=2, beta=4)".')
        if (name := parts[1].strip()) in priors:
            raise ValueError(f"--prior names {name} twice.")
        priors[name] = _prior(_expression(parts[2], text, "--prior"))
    return priors


def _prior(node: ast.expr) -> Any:
    """A distribution, or one of its parameters. ``Prior("Gamma", ...)`` is read too."""
    from irtempo.model import Prior

    match node:
        case ast.Call(function, values, settings):
            name = re.sub(r"^(pm|irt)\.", "", ast.unparse(function))
            given = [*[name] * (name != "Prior"), *map(_prior, values)]
            try:
                return Prior(*given, **{str(setting.arg): _prior(setting.value) for setting in settings})
            except TypeError:
                raise _unreadable(ast.unparse(node), "--prior") from None
        case ast.List(entries) | ast.Tuple(entries):
            return tuple(map(_prior, entries))
    return _value(node, "--prior")


def parse_plugin(text: str, side: str) -> Any:
    """The model of the side "response" or "time", or None for ``none``."""
    from irtempo.model import ResponseModel, TimeModel

    base = ResponseModel if side == "response" else TimeModel
    return parse_part(text, f"--{side}", base, {"none": lambda: None})


def _kinds(base: Any) -> dict[str, Any]:
    from irtempo.model import Part

    registry = sorted(Part.registry.items())
    return {name: kind for name, kind in registry if issubclass(kind, base) and not inspect.isabstract(kind)}


def _plain(name: str) -> str:
    return re.sub(r"^irt\.|[-_ ]", "", name.lower())


def _chosen(name: str, flag: str, base: Any, also: Mapping[str, Callable[[], Any]]) -> Any:
    kinds = _kinds(base) | dict(also)
    for known, kind in kinds.items():
        if _plain(known) == _plain(name):
            return kind
    raise ValueError(f"{flag} takes one of {', '.join(kinds)}; not '{name}'.")


def _built(kind: Any, call: ast.Call, flag: str, overrides: Mapping[str, Any]) -> Any:
    settings = {str(given.arg): _value(given.value, flag) for given in call.keywords} | dict(overrides)
    known = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    name = kind.__name__ if inspect.isclass(kind) else "this choice"
    if unknown := [setting for setting in settings if setting not in known]:
        raise ValueError(
            f"{flag}: {name} has no setting '{unknown[0]}'. It has {', '.join(known) or 'none'}."
        )
    try:
        return kind(*(_value(node, flag) for node in call.args), **settings)
    except TypeError as error:
        problem = str(error) if " must be " in str(error) else f"{name} cannot take these values."
        raise ValueError(f"{flag}: {problem} Its settings, by name: {', '.join(known) or 'none'}.") from None


def _value(node: ast.expr, flag: str) -> Any:
    from irtempo.model import Part

    match node:
        case ast.Call(function) if _plain(ast.unparse(function)) == "prior":
            return _prior(node)
        case ast.Call():
            return _built(_chosen(ast.unparse(node.func), flag, Part, {}), node, flag, {})
        case ast.Name(word):  # a shell eats quotes, so words need none
            return _WORDS.get(word.lower(), word)
        case ast.Attribute():  # a column such as R's home.language
            return ast.unparse(node)
        case ast.List(entries) | ast.Tuple(entries):
            return tuple(_value(entry, flag) for entry in entries)
        case ast.Dict(keys, values) if all(keys):
            return {str(_value(k, flag)): _value(v, flag) for k, v in zip(keys, values, strict=True) if k}
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        raise _unreadable(ast.unparse(node), flag) from None


def _expression(source: str, text: str, flag: str) -> ast.expr:
    try:
        return ast.parse(source, mode="eval").body
    except SyntaxError:
        raise _unreadable(text, flag) from None


def _unreadable(text: str, flag: str) -> ValueError:
    return ValueError(f'{flag} cannot read "{text}". Write a name, or "Name(setting=value, other=value)".')
