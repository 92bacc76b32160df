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
    """Return the block's readable pictures with their digests, and a prediction in that order.

    memo: the name that the block was asked with. There must be a readable picture.
    """
    if memo is None:
        return block.digests, scorers.predict(block.pictures)
    digests = dict(block.digests)
    rows = []
    if digests:
        rows = _to_bytes(scorers.predict(block.pictures))
        _remember(rows, digests, cache, memo, files_read_twice=len(scorers.views) > 1)
    for source, (digest, row) in block.memos.items():
        digests[source] = digest
        rows.append(row)
    return digests, _from_bytes(rows, len(scorers.labels))


def _remember(
    rows: list[bytes], digests: dict[Source, str], cache: Cache, memo: str, files_read_twice: bool
) -> None:
    # A file that changed before its further views were read has a row that mixes two pictures.
    current_digests = dict(hashed(list(digests), cache)) if files_read_twice else digests
    entries = {}
    for (source, digest), row in zip(digests.items(), rows, strict=True):
        if current_digests[source] == digest:
            entries[cache_key(memo, digest)] = row
    cache.put(entries)


def _to_bytes(prediction: Prediction) -> list[bytes]:
    """Return each picture's row: for each label the score, and then the box if there is one."""
    cells = prediction.scores[..., None]
    if prediction.boxes is not None:
        cells = np.concatenate([cells, prediction.boxes], axis=-1)
    return [row.tobytes() for row in cells.astype("<f8")]


def _from_bytes(rows: list[bytes], labels: int) -> Prediction:
    cells = np.frombuffer(b"".join(rows), "<f8").reshape(len(rows), labels, -1)
    has_boxes = cells.shape[2] > 1
    return Prediction(cells[..., 0], cells[..., 1:] if has_boxes else None)
