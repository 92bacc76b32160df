"""Options that mean the same in every command."""

from pathlib import Path
from typing import Annotated

from typer import Option

Method = Annotated[
    str | None,
    Option(help="regions (the default), protonet, propagation, relation or mlp."),
]
Encoder = Annotated[
    str | None,
    Option(help="A hub name or a folder. [default: google/siglip2-base-patch16-224]"),
]
Model = Annotated[Path | None, Option(help="A checkpoint from `fewtag train`.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
