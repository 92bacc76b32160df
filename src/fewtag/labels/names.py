"""Label names: when two spellings are one label, and the descriptions they may carry."""

import re
import unicodedata
from collections.abc import Iterable

from fewtag._common.errors import FewtagError, listing

MAX_LABELS = 2_000
MAX_LABEL_LENGTH = 300
_DESCRIBED = re.compile(r"(.+?)(?: = ?|= )(.+)")


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def label_key(name: str) -> str:
    """Equal for spellings that differ only in case, spacing or the form of their accents."""
    return tidy(name).casefold()


class Vocabulary:
    """The labels met so far, each under its first spelling."""

    def __init__(self, labels: Iterable[str] = ()) -> None:
        self.names: list[str] = []
        self.descriptions: dict[str, str] = {}
        self._columns: dict[str, int] = {}
        for label in labels:
            self.add(label)

    def add(self, text: str) -> int:
        """Add `name` or `name = description`, and return the label's column."""
        name, description = tidy(text), None
        if len(name) > MAX_LABEL_LENGTH:
            raise FewtagError(
                f"The label {name[:30]!r}... is over {MAX_LABEL_LENGTH} characters. Shorten it."
            )
        if described := _DESCRIBED.fullmatch(name):
            name, description = described.groups()
        if not name or re.search(r"[;\x00-\x1f\x7f\ud800-\udfff]", name):
            raise FewtagError(
                f"{text!r} cannot be a label: it is empty, or holds ';' or an unprintable "
                "character. Rename it."
            )
        column = self._columns.setdefault(label_key(name), len(self.names))
        if column == MAX_LABELS:
            raise FewtagError(f"There are over {MAX_LABELS:,} labels. Split them among taggers.")
        if column == len(self.names):
            self.names.append(name)
        if description:
            earlier = self.descriptions.setdefault(self.names[column], description)
            if label_key(earlier) != label_key(description):
                raise FewtagError(
                    f"The label {name!r} is described as {earlier!r} and as {description!r}. "
                    "Keep one description."
                )
        return column

    def find(self, name: str) -> int | None:
        return self._columns.get(label_key(name))

    def column(self, name: str) -> int:
        """`Dog` finds `Animals|Dog`, where no other label is called so."""
        if (column := self.find(name)) is not None:
            return column
        leaves = [label_key(one.rpartition("|")[2]) for one in self.names]
        if leaves.count(label_key(name)) != 1:
            raise FewtagError(f"There is no label {name!r}. The labels are {listing(self.names)}.")
        return leaves.index(label_key(name))

    def written(self) -> list[str]:
        """Each label in the form that `add` reads."""
        return [
            f"{name} = {self.descriptions[name]}" if name in self.descriptions else name
            for name in self.names
        ]

    def texts(self) -> list[str]:
        """What each label means in words: its description, or else its name."""
        return [self.descriptions.get(name, name) for name in self.names]


def split_label_list(text: str) -> list[str]:
    """Split a typed list such as `cat,K1=scratched lid`. With `;` in it, commas are text."""
    pieces = (piece.strip() for piece in text.split(";" if ";" in text else ","))
    return [re.sub(r"^([^=]+)=(?=.)", r"\1 = ", piece) for piece in pieces if piece]
