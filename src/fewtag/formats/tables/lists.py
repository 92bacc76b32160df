"""Lists that a program wrote into one cell. They are parsed or refused, and never a name."""

import ast
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from fewtag._common.errors import FewtagError
from fewtag.formats.tables.cells import Cell, number_of

LabelLists = list[list[str]]
"""The labels of each row."""
OriginOf = Callable[[int], str]
"""Says where the row with an index stands, for messages."""

_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_QUOTED_LIST = re.compile(rf"(?:{_QUOTED}[\s,]*)+")
_CALL = re.compile(r"(?:c|list|set|frozenset|tensor|(?:np\.)?array)\((.*)\)", re.DOTALL)
_EMPTY_IN_R = "character(0)"
_LIST_FORMS = (
    r"[\[{].*[\]}]",  # [cat, dog] or {cat,dog}
    r"""[\[{(]\s*['"].*""",  # ['cat', 'do
    r"\((?:[^(),]*,[^()]*)?\)",  # (cat, dog) or (), but not (none)
    re.escape(_EMPTY_IN_R),
    _CALL.pattern,  # c("cat", "dog")
    rf"{_QUOTED}[\s,]+{_QUOTED}.*",  # 'cat', 'dog'
)
_LIST = re.compile("|".join(_LIST_FORMS), re.DOTALL)
# `np.str_('cat')`, of which the group is kept, or `, dtype=object`.
_NUMPY_TYPE = re.compile(rf"np\.(?!array)\w+\(({_QUOTED}|[^()]*)\)|,\s*dtype=[^)]*")
# What is left of nesting, of a broken quote, of a list cut short, or of a name with its answer.
_NOT_A_NAME = re.compile(r"""[\[\]{}"]|^'|'$|\.\.\.|^\(|:\s*(\d|true|false)""", re.IGNORECASE)
_SPACED_BITS = re.compile(r"[01]( [01])+")
_NAME_WITH_SCORE = re.compile(r".*\D[:=]([01]|[01]?\.\d+|true|false)", re.IGNORECASE)
_BITS = {"true": 1.0, "false": 0.0}


def looks_like_list(text: str) -> bool:
    """Return whether a program printed this. A closing semicolon says that it holds names."""
    return not text.endswith(";") and bool(_LIST.fullmatch(text))


def unpacked(cell: Cell, origin: str) -> Cell:
    """Return the list in a cell, as Python, NumPy, JSON, R, Spark or PostgreSQL print one.

    Any other cell is returned as it is.
    """
    if not isinstance(cell, str) or not looks_like_list(cell):
        return cell
    items = _items(cell)
    if items is None:
        raise FewtagError(
            f"{origin}: {cell[:60]!r} is not a flat list of labels. Join the labels by ';', or "
            "end the cell with ';' if this is a name."
        )
    return items


def literal(text: str) -> Any:
    """Return the value that JSON or Python wrote as `text`, or None."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
            return parse(text)
    return None


def numbers_to_names(lists: LabelLists, origin_of: OriginOf, names: Sequence[str]) -> LabelLists:
    """Turn vectors such as [1, 0, 1] into labels, and class numbers too if there are `names`."""
    lists = [_split_bits(items) for items in lists]
    filled = [index for index, items in enumerate(lists) if items]
    if not filled:
        return lists
    first = filled[0]
    distinct_items = set[str]().union(*lists)
    if len(distinct_items) > 1 and all(map(_NAME_WITH_SCORE.fullmatch, distinct_items)):
        raise FewtagError(
            f"{origin_of(first)} has {lists[first][0]!r}, a name with its answer or score. "
            "List only the labels that apply, or give each label a column."
        )

    numbers = {}
    for item in distinct_items:
        number = _number_or_bit(item)
        if number is None:
            return lists
        numbers[item] = number
    length = len(lists[first])
    have_one_length = all(len(lists[index]) == length for index in filled)
    if length > 1 and have_one_length and all(abs(number) <= 1 for number in numbers.values()):
        if length != len(names) or not set(numbers.values()) <= {0, 1}:
            raise FewtagError(
                f"{origin_of(first)} has a vector of {length} numbers, and not the names of "
                "labels. If they are 0 and 1, name each place in order: --read names=cat,dog,bird."
            )
        return [_names_of_ones(items, numbers, names) for items in lists]
    if not names:
        return lists

    named_lists = []
    for index, items in enumerate(lists):
        for item in items:
            if numbers[item] not in range(len(names)):
                raise FewtagError(
                    f"{origin_of(index)} has the class {item}, but --read names counts from 0 to "
                    f"{len(names) - 1}. Name every class."
                )
        named_lists.append([names[int(numbers[item])] for item in items])
    return named_lists


def _split_bits(items: list[str]) -> list[str]:
    """Return `1 0 1` as three items."""
    if len(items) == 1 and _SPACED_BITS.fullmatch(items[0]):
        return items[0].split()
    return items


def _names_of_ones(vector: list[str], numbers: dict[str, float], names: Sequence[str]) -> list[str]:
    return [names[place] for place, item in enumerate(vector) if numbers[item] == 1]


def _number_or_bit(word: str) -> float | None:
    return _BITS.get(word.lower(), number_of(word))


def _items(text: str) -> Cell | None:
    """Return the items of a flat list, or None if it is anything else."""
    value = literal(text)
    if isinstance(value, dict):
        return _items_of_object(value)

    inside = _without_wrapping(text)
    if inside in ("", _EMPTY_IN_R):
        return ()
    if _QUOTED_LIST.fullmatch(inside):
        names = [literal(quoted) for quoted in re.findall(_QUOTED, inside)]
        if None in names:
            return None
        return tuple(name for name in names if name.strip())

    # PostgreSQL quotes only the items that need it.
    items = [re.sub(r'^"(.*)"$', r"\1", item.strip()) for item in inside.split(",")]
    if any(map(_NOT_A_NAME.search, items)):
        return None
    if len(items) > 1:
        return tuple(item for item in items if item)
    words = items[0].split()
    if all(_number_or_bit(word) is not None for word in words):
        return tuple(words)
    # Words may be one name or several, which the other rows decide.
    return items[0]


def _items_of_object(value: dict[Any, Any]) -> Cell | None:
    """Return the labels of Label Studio's {"choices": [...]}, or of {"cat": 1, "dog": 0}."""
    if list(value) == ["choices"] and isinstance(value["choices"], list):
        return _items(json.dumps(value["choices"]))
    if all(answer in (True, False) for answer in value.values()):
        return tuple(str(name) for name, answer in value.items() if answer)
    return None


def _without_wrapping(text: str) -> str:
    """Return what stands inside a list's brackets, and inside a call such as `array(...)`."""
    text = _NUMPY_TYPE.sub(r"\1", text)
    call = _CALL.fullmatch(text)
    if call:
        text = call[1]
    if text[:1] + text[-1:] in ("[]", "{}", "()"):
        text = text[1:-1].strip()
    return text
