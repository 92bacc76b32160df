"""Label names: when two spellings are one label, and the descriptions they may carry."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from fewtag._common.errors import FewtagError, listing

MAX_LABELS = 2_000
MAX_LABEL_LENGTH = 300
COMMAS = ",\uff0c\u3001\u060c"
"""The Latin comma, the two of Chinese and Japanese, and the Arabic one."""
SEMICOLONS = ";\uff1b\u061b"
"""The Latin semicolon, the full-width one and the Arabic one."""
_DESCRIBED = re.compile(r"(.+?)(?: = ?|= )(.+)")
_FORBIDDEN = re.compile(r"[;\x00-\x1f\x7f\ud800-\udfff]")


def tidy(text: str) -> str:
    """Return the text with composed accents, and single spaces between its words."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def label_key(name: str) -> str:
    """Return a key that ignores letter case, spacing and the form of accents."""
    return tidy(name).casefold()


def differences(labels: Sequence[str], other_labels: Sequence[str]) -> list[str]:
    """Return the labels that are in only one of two lists, however they are spelled."""
    if labels == other_labels:
        return []
    shared = set(map(label_key, labels)) & set(map(label_key, other_labels))
    return [label for label in (*labels, *other_labels) if label_key(label) not in shared]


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
        name, description = _name_and_description(text)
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
        """Return a label's column, or None if there is no such label."""
        return self._columns.get(label_key(name))

    def column(self, name: str) -> int:
        """Return a label's column. `Dog` finds `Animals|Dog`, if no other label is called so."""
        column = self.find(name)
        if column is not None:
            return column
        leaves = [label_key(label.rpartition("|")[2]) for label in self.names]
        if leaves.count(label_key(name)) != 1:
            raise FewtagError(f"There is no label {name!r}. The labels are {listing(self.names)}.")
        return leaves.index(label_key(name))

    def written(self) -> list[str]:
        """Return each label in the form that `add` reads."""
        return [
            f"{name} = {self.descriptions[name]}" if name in self.descriptions else name
            for name in self.names
        ]

    def texts(self) -> list[str]:
        """Return what each label means in words: its description, or else its name."""
        return [self.descriptions.get(name, name) for name in self.names]


def split_label_list(text: str) -> list[str]:
    """Split a typed list such as `cat,K1=scratched lid`. With `;` in it, commas are text."""
    separators = SEMICOLONS if re.search(f"[{SEMICOLONS}]", text) else COMMAS
    labels = []
    for piece in re.split(f"[{separators}]", text):
        if piece.strip():
            # A description is told by the spaces around `=`, which nobody types in a flag.
            labels.append(re.sub(r"^([^=]+)=(?=.)", r"\1 = ", piece.strip()))
    return labels


def _name_and_description(text: str) -> tuple[str, str | None]:
    name = tidy(text)
    if len(name) > MAX_LABEL_LENGTH:
        raise FewtagError(
            f"The label {name[:30]!r}... is over {MAX_LABEL_LENGTH} characters. Shorten it."
        )
    description = None
    described = _DESCRIBED.fullmatch(name)
    if described:
        name, description = described.groups()
    if not name or _FORBIDDEN.search(name):
        raise FewtagError(
            f"{text!r} cannot be a label: it is empty, or holds ';' or an unprintable "
            "character. Rename it."
        )
    return name, description
