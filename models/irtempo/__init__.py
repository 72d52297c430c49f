"""Item response theory for tests that record both the answer and the time it took.

The public names are listed in `__init__.pyi`, where editors find them too. They are imported on first use,
so that the command and scoring start without loading PyMC.
"""

from importlib import import_module
from typing import Any

import lazy_loader

__version__ = "0.1.0"

_listed, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name in __all__:
        return _listed(name)
    if name[:1].isupper() and name in (parts := import_module(f"{__name__}.model").Part.registry):
        return parts[name]  # a plug-in needs no entry in the list
    from irtempo.slips import IN_PACKAGE, no_attribute

    raise no_attribute(f"module {__name__!r}", name, IN_PACKAGE)
