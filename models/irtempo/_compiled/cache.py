"""Compiled code on disk, which is compiled again if its file is damaged.

Numba trusts its cache. A truncated file raises an error in every later run, and damaged machine code aborts
the process, which no handler can prevent. So each file ends in a checksum that is tested before it is read.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

DIGEST_SIZE = hashlib.sha256().digest_size

_SHARED = hashlib.sha256(Path(__file__).with_name("lanes.py").read_bytes()).digest()
"""Numba watches only the file of a cached function, but ours are built from the pieces in this one too."""

_WATCHERS: list[Callable[[bool], None]] = []


@contextmanager
def watching(report: Callable[[int | None], None]) -> Iterator[None]:
    """Call `report` with a running number when a function starts to compile, and with None after."""
    numbers = count(1)
    _WATCHERS.append(watcher := lambda starting: report(next(numbers) if starting else None))
    try:
        yield
    finally:
        _WATCHERS.remove(watcher)


def cached_njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """The decorator `numba.njit(cache=True, **options)`, with a `CheckedCache`."""

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(**options)(function)
        dispatcher._cache = CheckedCache(function)
        return dispatcher

    return decorate


class CheckedCache(FunctionCache):
    """Numba's cache of one function, in which a damaged file counts as absent and is written anew."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp(), _SHARED
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, *arguments: Any) -> Any:
        if (result := super().load_overload(*arguments)) is None:
            for watcher in _WATCHERS:
                watcher(True)
        return result

    def save_overload(self, *arguments: Any) -> None:
        super().save_overload(*arguments)
        for watcher in _WATCHERS:
            watcher(False)


class _CheckedFiles(IndexDataCacheFile):
    @contextmanager
    def _open_for_write(self, path: str) -> Iterator[BytesIO]:
        yield (buffer := BytesIO())
        with super()._open_for_write(path) as file:
            file.write(buffer.getvalue() + hashlib.sha256(buffer.getvalue()).digest())

    def _load_index(self) -> dict:
        return super()._load_index() if _is_intact(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if _is_intact(self._data_path(name)) else None


def _is_intact(path: str) -> bool:
    try:
        content = Path(path).read_bytes()
    except OSError:
        return False
    return hashlib.sha256(content[:-DIGEST_SIZE]).digest() == content[-DIGEST_SIZE:]
