"""Keeping a tagger's predictions in the cache, so that tagging again reads no features."""

import numpy as np

from fewtag.core.method import Prediction
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.cached import Block
from fewtag.encoders.digests import hashed
from fewtag.images.pictures import Source
from fewtag.tagging.scorers import Scorers


def predict_block(
    block: Block, scorers: Scorers, cache: Cache, memo: str | None
) -> tuple[dict[Source, str], Prediction]:
    """The block's readable pictures, each with its digest, and a row of the prediction for each.

    `memo` is the one that the block was asked with. There must be a readable picture.
    """
    if memo is None:
        return block.digests, scorers.predict(block.pictures)
    rows = _to_bytes(scorers.predict(block.pictures)) if block.digests else []
    # Further views read a file again. If it changed meanwhile, its row mixes two pictures.
    now = dict(hashed(list(block.digests), cache)) if len(scorers.views) > 1 else block.digests
    fresh = zip(block.digests.items(), rows, strict=True)
    cache.put(
        {cache_key(memo, digest): row for (path, digest), row in fresh if now[path] == digest}
    )
    digests = block.digests | {path: digest for path, (digest, _) in block.memos.items()}
    rows += [row for _, row in block.memos.values()]
    return digests, _from_bytes(rows, len(scorers.labels))


def _to_bytes(prediction: Prediction) -> list[bytes]:
    """For each picture and label: the score, and then the box if there is one."""
    boxes = [] if prediction.boxes is None else [prediction.boxes]
    cells = np.concatenate([prediction.scores[..., None], *boxes], -1, dtype="<f8")
    return [row.tobytes() for row in cells]


def _from_bytes(rows: list[bytes], labels: int) -> Prediction:
    cells = np.frombuffer(b"".join(rows), "<f8").reshape(len(rows), labels, -1)
    return Prediction(cells[..., 0], cells[..., 1:] if cells.shape[2] > 1 else None)
