"""Item response theory for tests that record both the answer and the time it took.

Names are imported on first use, so that the command and scoring start without loading PyMC.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_EXPORTS = {
    "errors": ["DataError", "IrtempoWarning"],
    "data": ["ResponseData", "read"],
    "bank": ["ItemBank"],
    "model": ["Beta", "InverseWishart", "ItemDomain", "LKJ", "Model", "Pooled", "Population"],
    "other_models.rivals": ["Roskam", "Rouder", "Thissen", "Verhelst"],
    "other_models.tradeoff": ["TradeOff"],
    "samplers.gibbs": ["Gibbs"],
    "samplers.nuts": ["Laplace", "NUTS"],
    "fit": ["Fit", "load"],
    "fit.agreement": ["compare_samplers"],
    "calibration": ["calibrate"],
    "checks": ["compare_models"],
    "reporting": ["report"],
}
_SUBPACKAGES: list[str] = ["cat", "checks", "plots", "timing"]
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = [*_HOMES, *_SUBPACKAGES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name[:1].isupper() and name in (parts := import_module(f"{__name__}.model").Part.registry):
        return parts[name]  # a plug-in needs no entry above
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
