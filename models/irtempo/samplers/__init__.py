"""Samplers: a problem goes in, and draws come out."""

import pkgutil
from importlib import import_module


def import_samplers() -> None:
    """Define every built-in sampler, which is what lets a file or an option find it by name."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
