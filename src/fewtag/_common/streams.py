"""Going through long sequences a piece at a time."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Yield the items in lists of `size`. The last may be shorter."""
    remaining = iter(items)
    while True:
        batch = list(islice(remaining, size))
        if not batch:
            return
        yield batch


def one_ahead(items: Iterable[T]) -> Iterator[T]:
    """Yield each item only once the next has been made."""
    waiting: deque[T] = deque()
    for item in items:
        waiting.append(item)
        if len(waiting) > 1:
            yield waiting.popleft()
    yield from waiting
