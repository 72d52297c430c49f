"""Keeping Python's garbage collector away from libraries as they load.

PyMC and ArviZ make two million objects that last. Searching them for garbage again and again takes a second.
"""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def modules_spared() -> Iterator[None]:
    """Leave out of every search whatever exists when a module is imported, or at exit."""
    gc.set_threshold(30_000)
    atexit.register(gc.freeze)
    sys.meta_path.insert(0, watcher := _ImportWatcher())
    try:
        yield
    finally:
        sys.meta_path.remove(watcher)


class _ImportWatcher:
    def find_spec(self, *_: Any) -> None:
        gc.freeze()
