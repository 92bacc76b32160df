"""Options that mean the same in every command."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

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

SPLITS = (
    "coco-simon, coco-laso, imaterialist, openmic-p1-p2 and so on, seeded-N, all, or a JSON file."
)
Data = Annotated[
    list[Path], Argument(help="Label tables, or COCO, iMaterialist or CelebA files or folders.")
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
