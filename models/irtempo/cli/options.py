"""Options that stand for Python's keywords: declaring them in groups, and naming them in messages."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from typing import Annotated, Any, NamedTuple

import typer

type Command = Callable[..., None]

# A keyword with its value, or else a call such as Beta(alpha=5, beta=20), whose keywords are no options.
_KEYWORD = r"(?<![\w=-])(\w+)=(?!\w*\()('[^']*'|\[[^\]]*\]|-?\w+(?:\.\w+)*)?|\w+\([^()]*\)"


class Option(NamedTuple):
    """The option that stands for a Python keyword."""

    flag: str
    kind: Any
    metavar: str | None
    help: str


def with_options(
    command: Command,
    name: str,
    panels: Mapping[str, Mapping[str, Option]],
    make: Callable[..., Any],
    argument: Any = None,
) -> Command:
    """Replace a command's parameter `name` by options, which `panels` hold by heading and keyword.

    The parameter receives `make(given)`, where `given` holds the options that were used. With the annotation
    of an `argument`, that takes the parameter's place, and the parameter receives `make(value, given)`.
    """
    signature = inspect.signature(command, eval_str=True)
    parameters = [
        parameter.replace(annotation=argument) if own == name else parameter
        for own, parameter in signature.parameters.items()
        if own != name or argument is not None
    ]
    keywords = {}
    for panel, options in panels.items():
        for keyword, (flag, kind, metavar, text) in options.items():
            option = typer.Option(flag, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)
            annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
            keywords[keyword] = own = f"{name}_{keyword}"
            parameters.append(
                inspect.Parameter(own, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            )

    @wraps(command)
    def run(**arguments: Any) -> None:
        given = {key: value for key, own in keywords.items() if (value := arguments.pop(own)) is not None}
        command(**arguments | {name: make(given) if argument is None else make(arguments[name], given)})

    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def flags_of(keywords: str) -> dict[str, str]:
    """The flags of keywords, given as words, whose options merely have hyphens for underscores."""
    return {keyword: f"--{keyword.replace('_', '-')}" for keyword in keywords.split()}


def as_options(message: str, flags: Mapping[str, str]) -> str:
    """Turn the keywords that a message advises into the options that `flags` gives for them.

    Examples
    --------
    >>> as_options("Use sampler=irt.NUTS() with tune=50, not NUTS(tune=5).", flags_of("sampler tune"))
    'Use --sampler NUTS with --tune 50, not NUTS(tune=5).'
    """

    def option(match: re.Match[str]) -> str:
        keyword, value = match[1], match[2] or ""
        if keyword not in flags:
            return match[0]
        if re.fullmatch(r"'\w+'|\[.+\]", value):
            value = value[1:-1].replace(" ", "")
        value = {"True": "", "None": "none", "[]": "none"}.get(value, value)
        return f"{flags[keyword]} {value}".strip()

    return re.sub(_KEYWORD, option, re.sub(r"\birt\.([A-Z]\w+)(\(\))?", r"\1", message))


@contextmanager
def advising(flags: Mapping[str, str]) -> Iterator[None]:
    """Let errors name these options in place of Python's keywords."""
    try:
        yield
    except ValueError as error:
        raise ValueError(as_options(str(error), flags)) from None
