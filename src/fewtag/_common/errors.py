"""The errors that a user can put right."""

from collections.abc import Iterable


class FewtagError(Exception):
    """Bad input or a missing resource. The message names the cause and the cure."""


class ImageError(FewtagError):
    """One file cannot be used as a picture. The message is the reason, without the path."""


def listing(items: Iterable[object], most: int = 6) -> str:
    """Join items for a message, cutting a long list short."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote in one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:200]
