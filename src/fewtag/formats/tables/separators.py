"""Splitting a column of cells into lists of labels."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from fewtag._common.errors import FewtagError
from fewtag.formats.reading import SEPARATORS
from fewtag.formats.tables.grid import Cell
from fewtag.formats.tables.structure import Origin, is_structure, unpacked
from fewtag.labels.names import label_key

Spaces = Literal["never", "possible", "likely"]
"""Whether spaces may join labels. They are likely in tables in the style of Kaggle and fastai."""
_MAY_SPLIT = {"never": "$^", "commas": "[,|]", "spaces": "[,| ]"}


def label_lists(
    column: Sequence[Cell],
    origin: Origin,
    separator: str | None,
    spaces: Spaces = "possible",
    known: Iterable[str] = (),
) -> tuple[list[list[str]], str]:
    """Each cell's labels, and the key in `SEPARATORS` of what was found between them.

    A `known` label is never split.
    """
    cells = [unpacked(cell, origin(at)) if cell else cell for at, cell in enumerate(column)]
    texts = {at: cell for at, cell in enumerate(cells) if isinstance(cell, str)}
    for at, text in texts.items():
        if "\n" in text:
            raise FewtagError(
                f"{origin(at)} has a line break or an unclosed quote in its labels. "
                "Join the labels by ';' on one line."
            )
    if separator is None and spaces != "never" and _joined_by_spaces(texts, origin, spaces):
        separator = "space"
    pattern = re.escape(SEPARATORS[separator or ";"]) or "$"
    lists = [_pieces(cell, pattern) if isinstance(cell, str) else list(cell) for cell in cells]
    if separator is None and (resplit := _at_commas_or_bars(texts, lists, origin, known)):
        separator = "," if any("," in texts[at] for at in resplit) else "|"
        lists = [resplit.get(at, names) for at, names in enumerate(lists)]
    return lists, separator or ";"


def joined(labels: Sequence[str], split_at: Literal["never", "commas", "spaces"] = "commas") -> str:
    """A closing semicolon keeps a name whole that a reader might split, or take for a list."""
    cell = ";".join(labels)
    doubtful = len(labels) == 1 and re.search(_MAY_SPLIT[split_at], cell)
    return f"{cell};" if cell and (doubtful or is_structure(cell)) else cell


def _joined_by_spaces(texts: dict[int, str], origin: Origin, spaces: Spaces) -> bool:
    expected = spaces == "likely"
    if any(re.search("[;,|=]", text) for text in texts.values()):
        return False
    distinct = {tuple(label_key(text).split()): at for at, text in texts.items()}
    several = [words for words in distinct if len(words) > 1]
    uses = Counter(word for words in distinct for word in set(words))
    recombined = [words for words in several if all(uses[word] > 1 for word in words)]
    most_recombined = len(recombined) > 2 and 2 * len(recombined) > len(several)
    if expected and most_recombined:
        return True
    also_alone = [words for words in several if all((word,) in distinct for word in words)]
    if doubtful := several if expected else recombined if most_recombined else also_alone:
        at = distinct[doubtful[0]]
        raise FewtagError(
            f"{origin(at)}: {texts[at]!r} may be one label or several. "
            "Add --read separator=space if it is several, or --read separator=none."
        )
    return False


def _at_commas_or_bars(
    texts: dict[int, str], lists: list[list[str]], origin: Origin, known: Iterable[str]
) -> dict[int, list[str]]:
    """The cells that the other rows show to be joined by `,` or `|`."""
    doubtful = {
        at: _pieces(text, "[,|]")
        for at, text in texts.items()
        if ";" not in text and " = " not in text and re.search("[,|]", text)
    }
    certain = {
        label_key(name) for at, names in enumerate(lists) if at not in doubtful for name in names
    } | set(map(label_key, known))
    doubtful = {at: doubtful[at] for at in doubtful if label_key(lists[at][0]) not in certain}
    if not doubtful:
        return {}
    recurring = [certain.issuperset(map(label_key, pieces)) for pieces in doubtful.values()]
    if any(";" in text for text in texts.values()):
        clear = all(recurring)
    else:
        distinct = {frozenset(map(label_key, pieces)) for pieces in doubtful.values()}
        uses = Counter([*certain, *(piece for pieces in distinct for piece in pieces)])
        recombined = any(len(one) > 1 and all(uses[piece] > 1 for piece in one) for one in distinct)
        alone = not certain.isdisjoint(piece for pieces in distinct for piece in pieces)
        only_bars = not any("," in texts[at] for at in doubtful)
        clear = alone or recombined or (only_bars and not _is_tree(doubtful.values()))
    if not clear:
        at = list(doubtful)[recurring.index(False)]
        mark = "," if "," in texts[at] else "|"
        raise FewtagError(
            f"{origin(at)}: {texts[at]!r} may be one label or several. Add "
            f"--read 'separator={mark}' if it is several, or end the cell with ';' if it is one."
        )
    return doubtful


def _is_tree(paths: Iterable[list[str]]) -> bool:
    """As `Animals|Dog` and `Animals|Cat` are: a level is shared, and each has one parent."""
    distinct = {tuple(map(label_key, path)) for path in paths if path}
    links = {link for path in distinct for link in zip(("", *path), path, strict=False)}
    roots = {path[0] for path in distinct}
    return len(roots) < len(distinct) and len(links) == len({child for _, child in links})


def _pieces(cell: str, separator: str) -> list[str]:
    return [piece.strip() for piece in re.split(separator, cell) if piece.strip()]
