"""What a user may say about a label file that could be read in several ways."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from fewtag._common.errors import FewtagError
from fewtag.labels.names import COMMAS, SEMICOLONS, label_key

SEPARATORS = {
    "space": " \t\u3000",
    ",": COMMAS,
    ";": ";",
    "|": "|\uff5c",
    "none": "",
    "\uff1b": SEMICOLONS,
}
"""The characters that each value of `--read separator=` stands for."""
FORMATS = (
    *("table", "jsonl", "coco", "voc", "yolo", "label-studio", "cvat", "labelme", "fiftyone"),
    *("txt", "xmp", "embedded", "folders", "celeba", "imaterialist"),
)
# None stands for any text.
_CHOICES: dict[str, Iterable[str] | None] = {
    "format": FORMATS,
    "encoding": None,
    "image": None,
    "folder": None,
    "labels": None,
    "answer": None,
    "sheet": None,
    "separator": SEPARATORS,
    "yes": None,
    "no": None,
    "minus-one": ("no", "unknown"),
    "cut": None,
    "names": None,
    "level": ("outer", "inner"),
    "missing": ("skip", "stop"),
    "guesses": ("skip", "keep"),
}


@dataclass(frozen=True)
class Reading:
    """The keys of `--read`, and what fewtag's own callers ask of a reader."""

    format: str | None = None
    encoding: str | None = None
    image: str | None = None
    folder: str | None = None
    labels: str | None = None
    answer: str | None = None
    sheet: str | None = None
    separator: str | None = None
    yes: str | None = None
    no: str | None = None
    minus_one: str | None = None
    cut: float | None = None
    names: str | None = None
    level: str | None = None
    missing: str | None = None
    guesses: str | None = None
    as_examples: bool = False
    """Whether a tagger will learn from it. A result then gives only a person's part."""
    crowds: bool = True
    """Whether COCO's crowd annotations count."""
    groups: tuple[str, ...] = ()
    """The columns of a table whose values are labels that exclude each other."""
    known_groups: tuple[str, ...] = ()
    """Like `groups`, but the table need not have them."""

    @classmethod
    def of(cls, settings: Mapping[str, str] | None) -> "Reading":
        """Return the reading for the keys and values that a user gave."""
        values: dict[str, Any] = {}
        for written_key, value in (settings or {}).items():
            key = written_key.strip().lower().replace("_", "-")
            if key not in _CHOICES:
                raise FewtagError(f"--read has no key {written_key!r}. Use {', '.join(_CHOICES)}.")
            values[key.replace("-", "_")] = _checked(key, value)
        return cls(**values)

    def group_called(self, heading: str) -> str:
        """Return a heading as the user spelled it in asking for a group, or else as it is."""
        for name in (*self.groups, *self.known_groups):
            if label_key(name) == label_key(heading):
                return name
        return heading


AUTOMATIC = Reading()


def _checked(key: str, value: str) -> str | float:
    if key == "cut":
        return _checked_cut(value)
    if key == "encoding":
        return _checked_encoding(value)
    choices = _CHOICES[key]
    if choices is None:
        return value
    if key == "separator":
        value = separator_of(value) or value
    if value.lower() not in choices:
        raise FewtagError(f"--read {key} is one of: {' '.join(choices)}")
    return value.lower()


def separator_of(character: str) -> str | None:
    """Return the first key of `SEPARATORS` that stands for a character, or None."""
    for separator, characters in SEPARATORS.items():
        if len(character) == 1 and character in characters:
            return separator
    return None


def _checked_cut(value: str) -> float:
    try:
        cut = float(value)
    except ValueError:
        cut = -1
    if not 0 <= cut <= 100:
        raise FewtagError(f"--read cut is {value!r}. Give the least score of a yes, such as 0.5.")
    return cut


def _checked_encoding(value: str) -> str:
    try:
        "a".encode(value)
    except (LookupError, ValueError) as error:
        raise FewtagError(
            f"There is no encoding {value!r}. Give one such as utf-8, cp1252 or cp932."
        ) from error
    return value
