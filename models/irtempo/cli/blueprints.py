"""The option that names a blueprint, for every command that makes tests."""

from pathlib import Path
from typing import Annotated

import typer

from irtempo.cli.options import Option

BLUEPRINT = Option("--blueprint", Path, "FILE", "Rules for every test: a table, or a TOML or JSON file.")
BlueprintPath = Annotated[
    Path | None, typer.Option(BLUEPRINT.flag, metavar=BLUEPRINT.metavar, help=BLUEPRINT.help)
]
