"""The vectors of pictures, and finding the pictures that are most like a text or a picture."""

import heapq
import logging
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewtag._common.arrays import Floats, unit
from fewtag._common.errors import FewtagError
from fewtag._common.files import PathLike
from fewtag._common.progress import Progress, silent
from fewtag.encoders.cached import Block, CachedEncoder
from fewtag.images.collection import Images, stream
from fewtag.images.pictures import name_of
from fewtag.tagging.model import open_model

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Match:
    """A picture that was found. `similarity` is a cosine, from -1 to 1."""

    image: Path
    similarity: float


def embed(
    images: Images,
    *,
    encoder: PathLike | None = None,
    model: PathLike | None = None,
    fast: bool = False,
    device: str = "auto",
    progress: Progress = silent,
) -> tuple[list[Path], Floats]:
    """Return the readable pictures, and their vectors (pictures, dim), each of length 1."""
    _, cached = open_model(model, None, encoder, device, fast=fast)
    names: list[Path] = []
    parts: list[Floats] = [np.zeros((0, cached.main.dim), np.float32)]
    for block in _readable(images, cached, "Encoding", progress):
        names += map(name_of, block.digests)
        parts.append(unit(block.features.whole))
    return names, np.concatenate(parts)


def search(
    images: Images,
    wanted: str | Path,
    *,
    top: int = 20,
    encoder: PathLike | None = None,
    model: PathLike | None = None,
    fast: bool = False,
    device: str = "auto",
    progress: Progress = silent,
) -> list[Match]:
    """Return the `top` images most like a text, or most like the picture at a path."""
    _, cached = open_model(model, None, encoder, device, fast=fast)
    if isinstance(wanted, Path):
        example = encoded([wanted], cached)
        vector = example.features.whole[0]
        excluded = list(example.digests.values())
    elif cached.main.reads_text:
        vector = cached.texts([wanted.lower()], progress)[0]
        excluded = []
    else:
        raise FewtagError("This encoder reads no text. Search by a picture, or use the default.")

    def similarity(vectors: Floats) -> Floats:
        return unit(vectors) @ unit(vector)

    return best_matches(images, cached, similarity, excluded, top, progress)


def encoded(paths: list[Path], encoder: CachedEncoder) -> Block:
    """Return the features of a few pictures, which must be readable."""
    (block,) = encoder.blocks(paths)
    for path, reason in block.errors.items():
        raise FewtagError(f"Cannot use {path}: {reason}. Give another picture.")
    return block


def best_matches(
    images: Images,
    encoder: CachedEncoder,
    similarity: Callable[[Floats], Floats],
    excluded: Collection[str],
    top: int,
    progress: Progress,
) -> list[Match]:
    """Return the `top` matches, best first, without those that have the `excluded` digests.

    similarity: takes vectors (images, dim) to (images,).
    """
    best: list[Match] = []
    for block in _readable(images, encoder, "Searching", progress):
        similarities = similarity(block.features.whole).tolist()
        for (source, digest), value in zip(block.digests.items(), similarities, strict=True):
            if digest not in excluded:
                best.append(Match(name_of(source), value))
        best = heapq.nlargest(top, best, key=lambda match: match.similarity)
    return best


def _readable(
    images: Images, encoder: CachedEncoder, activity: str, progress: Progress
) -> Iterator[Block]:
    readable = 0
    unreadable = 0
    for block in encoder.blocks(stream(images), activity, progress):
        readable += len(block.digests)
        unreadable += len(block.errors)
        yield block
    if unreadable and not readable:
        raise FewtagError(f"None of the {unreadable:,} images could be read. Check the path.")
    if unreadable:
        log.warning("Left out %d unreadable images.", unreadable)
