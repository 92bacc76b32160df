"""Options that mean the same in every command."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from fewtag._common.errors import FewtagError

Method = Annotated[
    str | None,
    Option(help="regions (the default), protonet, propagation, relation, mlp or laso."),
]
Encoder = Annotated[
    str | None,
    Option(help="A hub name or a folder. [default: google/siglip2-base-patch16-224]"),
]
Model = Annotated[Path | None, Option(help="A checkpoint from `fewtag train`.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]

LABEL_FILE = "A label file or folder: a table, a folder per label, COCO, YOLO, sidecars and more."
OUT = "A .csv, .jsonl, .json (Label Studio) or .xml (CVAT) file, or a new folder for --to links."
Read = Annotated[
    list[str] | None,
    Option(
        metavar="KEY=VALUE",
        help="Settle how labels are read: format, image, labels, sheet, separator, minus-one or "
        "missing. May be repeated.",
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
        "--group", metavar="NAME=A,B", help="Exactly one of these labels applies. May be repeated."
    ),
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


def pairs(texts: list[str] | None, flag: str) -> dict[str, str]:
    """The values of a repeated KEY=VALUE option."""
    parsed: dict[str, str] = {}
    for text in texts or []:
        key, equals, value = text.partition("=")
        if not equals or key.strip() in parsed:
            raise FewtagError(f"{flag} {text} is not KEY=VALUE with a key of its own. See --help.")
        parsed[key.strip()] = value
    return parsed
