"""The errors that a user can put right."""

from collections.abc import Iterable


class FewtagError(Exception):
    """Bad input or a missing resource. The message names the cause and the cure."""


class ImageError(FewtagError):
    """One file cannot be used as a picture. The message is the reason, without the path."""


def listing(items: Iterable[object], most: int = 6) -> str:
    """Return the items joined for a message, with a long list cut short."""
    words = [str(item) for item in items]
    text = ", ".join(words[:most])
    if len(words) > most:
        text += f" and {len(words) - most} more"
    return text


def first_line(error: BaseException) -> str:
    """Return the start of a library's error, short enough to quote in one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:200] if lines else type(error).__name__
