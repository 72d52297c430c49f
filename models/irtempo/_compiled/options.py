"""Options of numba that it does not document."""

from typing import Any

NO_ALLOCATION: dict[str, Any] = {"_nrt": False}
"""Without reference counts a function cannot allocate, but passing it a tuple of arrays costs nothing."""
