"""Lists that a program wrote into one cell. They are parsed or refused, and never a name."""

import ast
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from fewtag._common.errors import FewtagError
from fewtag.formats.tables.grid import Cell, number_of

Origin = Callable[[int], str]
"""Where the cell at a position is, for messages."""
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_QUOTED_LIST = re.compile(rf"(?:{_QUOTED}[\s,]*)+")
_CALL = re.compile(r"(?:c|list|set|frozenset|tensor|(?:np\.)?array)\((.*)\)", re.DOTALL)
_STRUCTURE = re.compile(
    rf"""[\[{{].*[\]}}]|[\[{{(]\s*['"].*|\((?:[^(),]*,[^()]*)?\)|character\(0\)|{_CALL.pattern}"""
    rf"|{_QUOTED}[\s,]+{_QUOTED}.*",
    re.DOTALL,
)
_SPACED_BITS = re.compile(r"[01]( [01])+")
_WEIGHTED = re.compile(r".*\D[:=]([01]|[01]?\.\d+|true|false)", re.IGNORECASE)
_BITS = {"true": 1.0, "false": 0.0}


def is_structure(text: str) -> bool:
    """A closing semicolon says that the cell holds names, whatever they look like."""
    return not text.endswith(";") and bool(_STRUCTURE.fullmatch(text))


def unpacked(cell: Cell, origin: str) -> Cell:
    """The list in `cell`, as Python, NumPy, JSON, R, Spark or PostgreSQL print one."""
    if not isinstance(cell, str) or not is_structure(cell):
        return cell
    if (items := _items(cell)) is None:
        raise FewtagError(
            f"{origin}: {cell[:60]!r} is not a flat list of labels. Join the labels by ';', or "
            "end the cell with ';' if this is a name."
        )
    return items


def literal(text: str) -> Any:
    """The value that JSON or Python wrote as `text`, or None."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
            return parse(text)
    return None


def by_names(lists: list[list[str]], origin: Origin, names: Sequence[str]) -> list[list[str]]:
    """Turn vectors such as [1, 0, 1] into labels, and class numbers too if there are `names`."""
    lists = [
        one[0].split() if len(one) == 1 and _SPACED_BITS.fullmatch(one[0]) else one for one in lists
    ]
    distinct = {tuple(items): at for at, items in reversed(list(enumerate(lists))) if items}
    numbers = {item: _BITS.get(item.lower(), number_of(item)) for one in distinct for item in one}
    if len(numbers) > 1 and all(map(_WEIGHTED.fullmatch, numbers)):
        raise FewtagError(
            f"{origin(min(distinct.values()))} has {next(iter(numbers))!r}, a name with its answer "
            "or score. List only the labels that apply, or give each label a column."
        )
    if not distinct or None in numbers.values():
        return lists
    first, lengths = min(distinct.values()), {len(items) for items in distinct}
    is_vector = len(lengths) == 1 and lengths != {1}
    is_vector &= all(-1 <= (number or 0) <= 1 for number in numbers.values())
    if is_vector and (lengths != {len(names)} or not set(numbers.values()) <= {0, 1}):
        raise FewtagError(
            f"{origin(first)} has a vector of {len(lists[first])} numbers, and not the names of "
            "labels. If they are 0 and 1, name each place in order: --read names=cat,dog,bird."
        )
    if is_vector:
        return [[names[at] for at, item in enumerate(items) if numbers[item]] for items in lists]
    if not names:
        return lists
    classes = dict[float | None, str](enumerate(names))
    for items, at in distinct.items():
        if strange := [item for item in items if numbers[item] not in classes]:
            raise FewtagError(
                f"{origin(at)} has the class {strange[0]}, but --read names counts from 0 to "
                f"{len(names) - 1}. Name every class."
            )
    return [[classes[numbers[item]] for item in items] for items in lists]


def _items(text: str) -> Cell | None:
    if isinstance(value := literal(text), dict):
        if list(value) == ["choices"] and isinstance(value["choices"], list):
            return _items(json.dumps(value["choices"]))
        only_answers = all(one in (True, False) for one in value.values())
        return tuple(str(name) for name in value if value[name]) if only_answers else None
    text = re.sub(rf"np\.(?!array)\w+\(({_QUOTED}|[^()]*)\)|,\s*dtype=[^)]*", r"\1", text)
    if call := _CALL.fullmatch(text):
        text = call[1]
    if text[:1] + text[-1:] in ("[]", "{}", "()"):
        text = text[1:-1].strip()
    if text in ("", "character(0)"):
        return ()
    if _QUOTED_LIST.fullmatch(text):
        names = [literal(one) for one in re.findall(_QUOTED, text)]
        return None if None in names else tuple(filter(str.strip, names))
    # PostgreSQL quotes only the items that need it.
    items = [re.sub(r'^"(.*)"$', r"\1", one.strip()) for one in text.split(",")]
    if any(
        re.search(r"""[\[\]{}"]|^'|'$|\.\.\.|^\(|:\s*(\d|true|false)""", item, re.I)
        for item in items
    ):
        return None
    if len(items) > 1:
        return tuple(filter(None, items))
    words = items[0].split()
    # Words may be one name or several, which the other rows decide.
    return tuple(words) if all(_is_number(word) for word in words) else items[0]


def _is_number(word: str) -> bool:
    return word.lower() in _BITS or number_of(word) is not None
