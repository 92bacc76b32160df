"""Finding pictures by what two examples share, have together, or do not share."""

import heapq
import logging
from dataclasses import dataclass
from pathlib import Path

import torch
from torch.nn.functional import normalize

from fewtag._common.errors import FewtagError
from fewtag._common.files import PathLike
from fewtag._common.progress import Progress, silent
from fewtag.encoders.devices import choose_device
from fewtag.images.collection import collect
from fewtag.images.pictures import name_of
from fewtag.papers.methods.laso import Laso
from fewtag.papers.methods.set_operations import RULES, Operation
from fewtag.tagging.background import sample_folder, topped_up
from fewtag.tagging.model import open_model

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Match:
    """`similarity` is a cosine, from -1 to 1."""

    image: Path
    similarity: float


@torch.no_grad()
def search(
    images: PathLike,
    operation: Operation,
    first: PathLike,
    second: PathLike,
    *,
    top: int = 20,
    model: PathLike | None = None,
    encoder: PathLike | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> list[Match]:
    """The `top` images most like `operation` on two pictures, best first, without those two.

    `model` is a LaSO checkpoint. Without one, the analytic operations are used.
    """
    if operation not in RULES or top < 1:
        raise FewtagError(f"Choose an operation from {', '.join(RULES)}, and a --top of 1 or more.")
    paths, pair = collect(images), [Path(first), Path(second)]
    network, cached = open_model(model, None if model else "laso", encoder, choose_device(device))
    laso = network.method
    if not isinstance(laso, Laso):
        raise FewtagError(f"{model} holds no set operations. Train one with --method laso.")
    (given,) = cached.blocks(pair)
    for path, reason in given.errors.items():
        raise FewtagError(f"Cannot use {path}: {reason}. Give another picture.")
    if len(set(given.digests.values())) < 2:
        raise FewtagError(f"{first} and {second} are the same picture. Give two different ones.")

    if model is None:
        usual = topped_up(sample_folder(paths, cached, progress), given.features, cached.encoder)
        laso.start_from(usual.whole)
    x, y = laso.embed(given.features.whole).split(1)
    wanted = normalize(laso.operate(operation, x, y))[0]

    best: list[Match] = []
    unreadable = 0
    for block in cached.blocks(paths, "Searching", progress):
        unreadable += len(block.errors)
        similarities = (normalize(laso.embed(block.features.whole)) @ wanted).tolist()
        found = [
            Match(name_of(path), similarity)
            for (path, digest), similarity in zip(block.digests.items(), similarities, strict=True)
            if digest not in given.digests.values()
        ]
        best = heapq.nlargest(top, best + found, key=lambda match: match.similarity)
    if unreadable:
        log.warning("Left out %d unreadable images.", unreadable)
    return best
