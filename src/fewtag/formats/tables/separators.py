"""Splitting a column of cells into lists of labels, and joining such a list."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import Literal

from fewtag._common.errors import FewtagError
from fewtag.formats.reading import SEPARATORS, separator_of
from fewtag.formats.tables.cells import Cell
from fewtag.formats.tables.lists import LabelLists, OriginOf, looks_like_list, unpacked
from fewtag.labels.names import COMMAS, SEMICOLONS, label_key

Spaces = Literal["never", "possible", "likely"]
"""Whether spaces may join labels. They are likely in tables in the style of Kaggle and fastai."""
PUNCTUATION = COMMAS + SEPARATORS["|"] + SEMICOLONS.replace(";", "")
"""The characters that may join labels, but may as well be part of a name."""
_ANY_PUNCTUATION = re.compile(f"[{PUNCTUATION}]")
_ANY_COMMA = re.compile(f"[{COMMAS}]")


def label_lists(
    cells: Sequence[Cell],
    origin_of: OriginOf,
    separator: str | None,
    spaces: Spaces = "possible",
    known: Iterable[str] = (),
) -> tuple[LabelLists, str]:
    """Return each cell's labels, and the key in `SEPARATORS` of what was found between them.

    Without a `separator`, the cells themselves must show it. A `known` label is never split.
    """
    first_indices: dict[Cell, int] = {}
    for index, cell in enumerate(cells):
        first_indices.setdefault(cell, index)

    contents: dict[Cell, Cell] = {}
    origins: dict[str, str] = {}
    certain_labels = list(known)
    for cell, index in first_indices.items():
        origin = origin_of(index)
        content = unpacked(cell, origin)
        contents[cell] = content
        if not isinstance(content, str):
            certain_labels += content
        elif "\n" in content:
            raise FewtagError(
                f"{origin} has a line break or an unclosed quote in its labels. "
                "Join the labels by ';' on one line."
            )
        else:
            origins.setdefault(content, origin)

    if separator is None and spaces != "never" and _are_joined_by_spaces(origins, spaces):
        separator = "space"
    labels_of_text = {text: pieces(text, SEPARATORS[separator or ";"]) for text in origins}
    if separator is None:
        for text in _joined_by_punctuation(origins, certain_labels):
            labels_of_text[text] = pieces(text, PUNCTUATION)
            separator = separator or _separator_in(text)

    lists = []
    for cell in cells:
        content = contents[cell]
        lists.append(list(labels_of_text[content] if isinstance(content, str) else content))
    return lists, separator or ";"


def joined(labels: Sequence[str], split_at: Literal["never", "commas", "spaces"] = "commas") -> str:
    """Return the cell for some labels. `split_at` is the most that its reader would split.

    A closing semicolon keeps a name whole that the reader might split, or take for a list.
    """
    cell = ";".join(labels)
    might_be_split = False
    if len(labels) == 1 and split_at != "never":
        has_space = split_at == "spaces" and " " in cell
        might_be_split = has_space or bool(_ANY_PUNCTUATION.search(cell))
    return f"{cell};" if might_be_split or looks_like_list(cell) else cell


def pieces(text: str, separators: str) -> list[str]:
    """Return what stands between any of the characters in `separators`, trimmed."""
    parts = re.split(f"[{separators}]", text) if separators else [text]
    return [part.strip() for part in parts if part.strip()]


def _are_joined_by_spaces(origins: dict[str, str], spaces: Spaces) -> bool:
    """Return whether spaces join labels, as the same words in ever new phrases show.

    `origins` has each different text of a column, and where it first stands.
    """
    for text in origins:
        if ";" in text or "=" in text or _ANY_PUNCTUATION.search(text):
            return False
    text_of_words = {tuple(label_key(text).split()): text for text in origins}
    phrases = [words for words in text_of_words if len(words) > 1]
    recombined = _recombined(text_of_words)
    most_are_recombined = len(recombined) > 2 and 2 * len(recombined) > len(phrases)

    if spaces == "likely" and most_are_recombined:
        return True
    if spaces == "likely":
        doubtful = phrases
    elif most_are_recombined:
        doubtful = recombined
    else:
        lone_words = {words[0] for words in text_of_words if len(words) == 1}
        doubtful = [words for words in phrases if lone_words.issuperset(words)]
    if doubtful:
        text = text_of_words[doubtful[0]]
        raise FewtagError(
            f"{origins[text]}: {text!r} may be one label or several. "
            "Add --read separator=space if it is several, or --read separator=none."
        )
    return False


def _joined_by_punctuation(origins: dict[str, str], certain_labels: list[str]) -> list[str]:
    """Return the texts that the other rows show to be joined by commas or bars.

    `origins` has each different text of a column, and where it first stands.
    """
    certain = set(map(label_key, certain_labels))
    punctuated = []
    for text in origins:
        if ";" not in text and " = " not in text and _ANY_PUNCTUATION.search(text):
            punctuated.append(text)
        else:
            certain.update(map(label_key, pieces(text, ";")))
    doubtful = {}
    for text in punctuated:
        if label_key(text) not in certain:
            doubtful[text] = tuple(map(label_key, pieces(text, PUNCTUATION)))

    with_new_pieces = [text for text in doubtful if not certain.issuperset(doubtful[text])]
    # A table that uses semicolons has shown how it joins labels.
    uses_semicolons = any(";" in text for text in origins)
    if not with_new_pieces or (not uses_semicolons and _look_joined(doubtful, certain)):
        return list(doubtful)
    text = with_new_pieces[0]
    raise FewtagError(
        f"{origins[text]}: {text!r} may be one label or several. Add --read "
        f"'separator={_separator_in(text)}' if it is several, or end the cell with ';' if it is "
        "one."
    )


def _look_joined(pieces_of_text: dict[str, tuple[str, ...]], certain: set[str]) -> bool:
    """Return whether pieces stand alone too, or recur in new company, or are joined by bars."""
    piece_lists = pieces_of_text.values()
    if any(not certain.isdisjoint(piece_list) for piece_list in piece_lists):
        return True
    if _recombined({tuple(sorted(set(piece_list))) for piece_list in piece_lists}):
        return True
    has_commas = any(map(_ANY_COMMA.search, pieces_of_text))
    return not has_commas and not _is_tree(piece_lists)


def _recombined(phrases: Collection[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Return the phrases of several words in which every word is also used in another phrase."""
    uses: Counter[str] = Counter()
    for words in phrases:
        uses.update(set(words))
    return [words for words in phrases if len(words) > 1 and min(map(uses.__getitem__, words)) > 1]


def _is_tree(paths: Iterable[tuple[str, ...]]) -> bool:
    """Return whether a level is shared and each has one parent: `Animals|Dog`, `Animals|Cat`."""
    distinct_paths = {path for path in paths if path}
    parents: dict[str, str] = {}
    for path in distinct_paths:
        for parent, child in pairwise(("", *path)):
            if parents.setdefault(child, parent) != parent:
                return False
    roots = {path[0] for path in distinct_paths}
    return len(roots) < len(distinct_paths)


def _separator_in(text: str) -> str | None:
    """Return the key in `SEPARATORS` for a text's punctuation, a comma before any other."""
    if _ANY_COMMA.search(text):
        return ","
    return separator_of(_ANY_PUNCTUATION.findall(text)[0])
