"""Options that mean the same in every command."""

import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from typer import Argument, Option

from fewtag._common.errors import FewtagError, listing
from fewtag.labels.names import label_key, split_label_list

T = TypeVar("T")
Method = Annotated[
    str | None,
    Option(
        help="regions (the default), protonet, propagation, relation, mlp, laso, or your own as "
        "FILE:CLASS."
    ),
]
Encoder = Annotated[
    str | None,
    Option(help="A hub name or a folder. [default: google/siglip2-base-patch16-224]"),
]
Model = Annotated[Path | None, Option(help="A checkpoint from `fewtag train`.")]
Fast = Annotated[
    bool,
    Option(
        "--fast",
        help="Look at fewer pixels: quicker and less accurate, for a large library. A tagger "
        "keeps this.",
    ),
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]

Images = Annotated[list[Path], Argument(help="Folders of images, or image files.")]

LABEL_FILE = "A label file or folder: a table, a folder per label, COCO, YOLO, sidecars and more."
OUT = "A .csv, .jsonl, .json (Label Studio) or .xml (CVAT) file, or a new folder for --to links."
Read = Annotated[
    list[str] | None,
    Option(
        metavar="KEY=VALUE",
        help="Settle how labels are read, as labels=Species or separator=space. An error names "
        "the key that it needs. May be repeated.",
    ),
]
To = Annotated[
    str | None,
    Option(
        help="csv, jsonl, label-studio, cvat, links, or sidecars: xmp or txt. [default: by --out]"
    ),
]
DryRun = Annotated[bool, Option("--dry-run", help="List the changes to sidecars, and make none.")]
Report = Annotated[Path | None, Option(help="An .html page with pictures for each label.")]
Groups = Annotated[
    list[str] | None,
    Option(
        "--group",
        metavar="NAME=A,B",
        help="Exactly one of these labels applies. NAME alone takes them from that column of a "
        "table. May be repeated.",
    ),
]
AtMostOne = Annotated[
    list[str] | None,
    Option(metavar="NAME=A,B", help="Like --group, but a picture may get none of them."),
]
Detail = Annotated[
    int | None,
    Option(
        metavar="N",
        help="Look at N tiles along a picture's longer side, for small things; 1 for none. "
        "[default: chosen in fitting]",
    ),
]

Examples = Annotated[
    list[Path] | None, Option(metavar="PATH", help=f"{LABEL_FILE} May be repeated.")
]
Labels = Annotated[
    list[str] | None,
    Option(
        metavar="A,B",
        help="Names, as cat,dog. A name may carry a description: 'K17 = scratched lid'.",
    ),
]
Only = Annotated[
    list[str] | None, Option(metavar="A,B", help="Learn just these labels from the examples.")
]
Drop = Annotated[list[str] | None, Option(metavar="A,B", help="Leave these labels out.")]
Cuts = Annotated[
    list[str] | None,
    Option("--cut", metavar="LABEL=SCORE", help="Give LABEL from this score up."),
]
Unusual = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="Add this label for whatever is unlike the examples that have no label, or unlike "
        "the folder if there are none.",
    ),
]
FalseRejects = Annotated[
    float | None,
    Option(
        metavar="SHARE",
        help="The share of sound pictures that may be tagged as flawed. [default: 0.05]",
    ),
]
LabelCount = Annotated[
    bool, Option("--count/--no-count", help="Let the label count of --model decide, if it has one.")
]

SPLITS = (
    "coco-simon, coco-laso, imaterialist, openmic-p1-p2 and so on, seeded-N, all, or a JSON file."
)
Data = Annotated[
    list[Path], Argument(help="Label files or folders, in any format that fewtag reads.")
]
Ways = Annotated[int, Option(help="Labels per episode.")]
Shots = Annotated[int, Option(help="Support images per label.")]
Queries = Annotated[int | None, Option(help="Query images per episode. [default: half the ways]")]
Sampler = Annotated[Literal["queries-first", "labels-first"], Option(help="How to draw episodes.")]
Supports = Annotated[
    Literal["any", "multi"], Option(help="Any image may support, or only those with two labels.")
]
FineTune = Annotated[bool, Option("--fine-tune", help="Train a pretrained encoder too.")]
Seed = Annotated[int, Option(help="Decides the episodes and the first weights.")]


def existing(paths: list[Path]) -> Path | list[Path]:
    """Return the paths for the library, which would take a missing one for an unreadable file."""
    missing = [path for path in paths if not os.path.lexists(path)]
    if missing:
        raise FewtagError(f"{listing(missing)} does not exist. Give folders of images, or images.")
    return paths[0] if len(paths) == 1 else paths


def pairs(texts: list[str] | None, flag: str) -> dict[str, str]:
    """Return the values of a repeated KEY=VALUE option."""
    typed = []
    for text in texts or []:
        key, equals, value = text.partition("=")
        if not equals:
            raise FewtagError(f"{flag} {key} is not KEY=VALUE. See --help.")
        typed.append((key, value))
    return _once_each(typed, flag)


def groups(texts: list[str] | None, flag: str) -> dict[str, str | None]:
    """Return each group's labels as they were typed, or None for the name of a column."""
    typed: list[tuple[str, str | None]] = []
    for text in texts or []:
        name, equals, labels = text.partition("=")
        if equals:
            typed.append((name, labels))
        else:
            typed += [(column, None) for column in split_label_list(text)]
    return _once_each(typed, flag)


def cuts(texts: list[str] | None) -> dict[str, float]:
    """Return the score that `--cut` gives each label."""
    typed = []
    for text in texts or []:
        label, _, score = text.rpartition("=")
        try:
            typed.append((label, float(score)))
        except ValueError as error:
            raise FewtagError(f"--cut {text} is not LABEL=SCORE. Write it as cat=0.7.") from error
    return _once_each(typed, "--cut")


def names(texts: list[str] | None) -> list[str]:
    """Return the labels of a repeated option, each value of which is a list."""
    labels = []
    for text in texts or []:
        labels += split_label_list(text)
    return labels


def _once_each(typed: list[tuple[str, T]], flag: str) -> dict[str, T]:
    keys = [label_key(key) for key, _ in typed]
    if flag == "--read":
        keys = [key.replace("_", "-") for key in keys]
    for key, times in Counter(keys).items():
        if times > 1:
            raise FewtagError(f"{flag} names {key!r} {times} times. Say all of it in one.")
    return {key.strip(): value for key, value in typed}
