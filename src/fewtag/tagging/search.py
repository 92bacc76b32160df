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
    """`similarity` is a cosine, from -1 to 1."""

    image: Path
    similarity: float


def embed(
    images: Images,
    *,
    encoder: PathLike | None = None,
    model: PathLike | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> tuple[list[Path], Floats]:
    """The readable pictures, and their vectors (pictures, dim), each of length 1."""
    _, cached = open_model(model, None, encoder, device)
    names, parts = list[Path](), [np.zeros((0, cached.main.dim), np.float32)]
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
    device: str = "auto",
    progress: Progress = silent,
) -> list[Match]:
    """The `top` images most like a text, or like the picture at a path but for itself."""
    _, cached = open_model(model, None, encoder, device)
    if isinstance(wanted, Path):
        given = encoded([wanted], cached)
        vector, known = given.features.whole[0], list(given.digests.values())
    elif cached.main.reads_text:
        vector, known = cached.texts([wanted.lower()], progress)[0], []
    else:
        raise FewtagError("This encoder reads no text. Search by a picture, or use the default.")
    return best_matches(
        images, cached, lambda whole: unit(whole) @ unit(vector), known, top, progress
    )


def encoded(paths: list[Path], encoder: CachedEncoder) -> Block:
    """A few pictures, which must be readable."""
    (given,) = encoder.blocks(paths)
    for path, reason in given.errors.items():
        raise FewtagError(f"Cannot use {path}: {reason}. Give another picture.")
    return given


def best_matches(
    images: Images,
    encoder: CachedEncoder,
    similarity: Callable[[Floats], Floats],
    known: Collection[str],
    top: int,
    progress: Progress,
) -> list[Match]:
    """Best first, without the `known` digests. `similarity` takes (images, dim) to (images,)."""
    best: list[Match] = []
    for block in _readable(images, encoder, "Searching", progress):
        scored = zip(block.digests.items(), similarity(block.features.whole).tolist(), strict=True)
        found = [Match(name_of(path), one) for (path, digest), one in scored if digest not in known]
        best = heapq.nlargest(top, best + found, key=lambda match: match.similarity)
    return best


def _readable(
    images: Images, encoder: CachedEncoder, activity: str, progress: Progress
) -> Iterator[Block]:
    unreadable = 0
    for block in encoder.blocks(stream(images), activity, progress):
        unreadable += len(block.errors)
        yield block
    if unreadable:
        log.warning("Left out %d unreadable images.", unreadable)
