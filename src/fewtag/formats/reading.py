"""What a user may say about a label file that could be read in several ways."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from fewtag._common.errors import FewtagError, listing

SEPARATORS = {"space": " ", ",": ",", ";": ";", "|": "|", "none": ""}
FORMATS = (
    *("table", "jsonl", "coco", "voc", "yolo", "label-studio", "cvat"),
    *("txt", "xmp", "embedded", "folders", "celeba", "imaterialist"),
)
# None stands for any text.
_CHOICES: dict[str, Iterable[str] | None] = {
    "format": FORMATS,
    "image": None,
    "labels": None,
    "sheet": None,
    "separator": SEPARATORS,
    "minus-one": ("no", "unknown"),
    "missing": ("skip", "stop"),
}


@dataclass(frozen=True)
class Reading:
    """The keys of `--read`.

    `crowds` says whether COCO's crowd annotations count. `groups` names columns of a table whose
    values are labels that exclude each other.
    """

    format: str | None = None
    image: str | None = None
    labels: str | None = None
    sheet: str | None = None
    separator: str | None = None
    minus_one: str | None = None
    missing: str | None = None
    crowds: bool = True
    groups: tuple[str, ...] = ()

    @classmethod
    def of(cls, settings: Mapping[str, str] | None) -> "Reading":
        values = {}
        for written, value in (settings or {}).items():
            if (key := written.strip().lower().replace("_", "-")) not in _CHOICES:
                raise FewtagError(f"--read has no key {written!r}. Use {listing(_CHOICES, 9)}.")
            if (choices := _CHOICES[key]) and (value := value.lower()) not in choices:
                raise FewtagError(f"--read {key} is one of: {' '.join(choices)}")
            values[key.replace("-", "_")] = value
        return cls(**values, crowds=True, groups=())


AUTOMATIC = Reading()
