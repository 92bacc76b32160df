"""What a user may say about a label file that could be read in several ways."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from fewtag._common.errors import FewtagError

SEPARATORS = {"space": " ", ",": ",", ";": ";", "|": "|", "none": ""}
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
    "sheet": None,
    "separator": SEPARATORS,
    "yes": None,
    "no": None,
    "minus-one": ("no", "unknown"),
    "names": None,
    "level": ("outer", "inner"),
    "missing": ("skip", "stop"),
    "guesses": ("skip", "keep"),
}


@dataclass(frozen=True)
class Reading:
    """The keys of `--read`.

    `crowds` says whether COCO's crowd annotations count. `groups` names columns of a table whose
    values are labels that exclude each other, and `known_groups` those that it need not have.
    """

    format: str | None = None
    encoding: str | None = None
    image: str | None = None
    folder: str | None = None
    labels: str | None = None
    sheet: str | None = None
    separator: str | None = None
    yes: str | None = None
    no: str | None = None
    minus_one: str | None = None
    names: str | None = None
    level: str | None = None
    missing: str | None = None
    guesses: str | None = None
    as_examples: bool = False
    crowds: bool = True
    groups: tuple[str, ...] = ()
    known_groups: tuple[str, ...] = ()

    @classmethod
    def of(cls, settings: Mapping[str, str] | None) -> "Reading":
        values: dict[str, Any] = {}
        for written, value in (settings or {}).items():
            if (key := written.strip().lower().replace("_", "-")) not in _CHOICES:
                raise FewtagError(f"--read has no key {written!r}. Use {', '.join(_CHOICES)}.")
            if (choices := _CHOICES[key]) and (value := value.lower()) not in choices:
                raise FewtagError(f"--read {key} is one of: {' '.join(choices)}")
            values[key.replace("-", "_")] = value
        return cls(**values)


AUTOMATIC = Reading()
