"""What all pages share: their templates, and the names that they may have."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2

from irtempo.data.io.files import PathLike


def template(name: str, **filters: Callable[..., Any]) -> jinja2.Template:
    """One of this folder's templates, in which all text is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= filters
    return environment.get_template(name)


def page_path(path: PathLike) -> Path:
    """The path, if it is that of a web page."""
    if (path := Path(path).expanduser()).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"A report is a web page, so its name must end in .html; got '{path.name}'.")
    return path
