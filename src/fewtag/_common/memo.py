"""Remembering results, so that a fit after one more answer repeats little of the last one."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Value = TypeVar("Value")
_MISSING = object()


class Memo:
    """Holds up to `size` results, and forgets the one that was used longest ago.

    Threads may share it. At worst, two of them compute the same result.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._results: dict[Hashable, Any] = {}

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return the result for `key`. It is computed only if it is not held."""
        result = self._results.pop(key, _MISSING)
        if result is _MISSING:
            result = compute()
        self._results[key] = result
        if len(self._results) > self._size:
            # Of a copy, since another thread may change it meanwhile.
            oldest, *_ = self._results.copy()
            self._results.pop(oldest, None)
        return result

    def clear(self) -> None:
        """Forget everything."""
        self._results.clear()
