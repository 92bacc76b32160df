"""How the library reports long work without printing."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Progress = Callable[[str, int, int], None]
"""Called with (activity, steps done, steps in all)."""

T = TypeVar("T")


def silent(activity: str, done: int, total: int) -> None:
    """Report nothing. This is the default `Progress`."""


def track(items: Sequence[T], activity: str, progress: Progress) -> Iterator[T]:
    """Yield the items, and tell `progress` how many are done."""
    for done, item in enumerate(items):
        progress(activity, done, len(items))
        yield item
    progress(activity, len(items), len(items))
