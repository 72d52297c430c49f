"""Build the API reference from the docstrings, with pdoc.

python docs/reference.py build/reference
"""

import sys
from pathlib import Path

import pdoc

import irtempo

SUBPACKAGES = ("data", "model", "bank", "fit", "checks", "timing", "cat", "plots")
SETTINGS = ("samplers.base", "model.responses.dichotomous", "bank.tables")
"""Modules that describe settings which public names inherit or pass on."""


def expose_lazy_names() -> None:
    """Import what `irtempo` imports only on first use, since pdoc reads a module's own dictionary."""
    irtempo.__all__ = [name for name in irtempo.__all__ if name not in SUBPACKAGES]
    vars(irtempo).update({name: getattr(irtempo, name) for name in irtempo.__all__})


def main(folder: Path) -> None:
    """Write the pages."""
    expose_lazy_names()
    pdoc.render.configure(docformat="numpy", footer_text=f"irtempo {irtempo.__version__}")
    modules = [f"irtempo.{name}" for name in SUBPACKAGES + SETTINGS]
    pdoc.pdoc("irtempo", *modules, output_directory=folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
