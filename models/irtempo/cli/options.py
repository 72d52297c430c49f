"""Options that stand for Python's keywords: declaring them in groups."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Annotated, Any, NamedTuple

import typer

from irtempo.cli.wording import GROUPED

type Command = Callable[..., None]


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
            keywords[keyword] = own = f"{name}{GROUPED}{keyword}"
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
