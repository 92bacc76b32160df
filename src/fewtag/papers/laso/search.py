"""Finding pictures by what two examples share, have together, or do not share."""

from pathlib import Path

import numpy as np
import torch

from fewtag._common.arrays import Floats, unit
from fewtag._common.errors import FewtagError
from fewtag._common.files import PathLike
from fewtag._common.progress import Progress, silent
from fewtag.core.task import Background, Task
from fewtag.images.collection import collect
from fewtag.papers.methods.laso import Laso
from fewtag.papers.methods.set_operations import Operation
from fewtag.tagging.background import sample_folder
from fewtag.tagging.model import open_model
from fewtag.tagging.search import Match, best_matches, encoded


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
    """Return the `top` images most like `operation` on two pictures, best first, without those.

    `model` is a LaSO checkpoint. Without one, the analytic operations are used.
    """
    folder = collect(images)
    # An untrained LaSO does the analytic operations.
    method = "laso" if model is None else None
    opened_model, cached_encoder = open_model(model, method, encoder, device)
    laso = opened_model.method
    if not isinstance(laso, Laso):
        raise FewtagError(f"{model} holds no set operations. Train one with --method laso.")

    pair = encoded([Path(first), Path(second)], cached_encoder)
    pair_digests = set(pair.digests.values())
    if len(pair_digests) < 2:
        raise FewtagError(f"{first} and {second} are the same picture. Give two different ones.")
    if model is None:
        # It has seen no training images, so the folder shows it what is usual.
        sample = sample_folder(folder, cached_encoder, progress)
        background = Background.of(sample.pictures, cached_encoder.main)
        unanswered = Task(pair.pictures, answers=np.zeros((2, 1), np.uint8))
        laso.start_from(torch.tensor(background.usual(unanswered).whole))

    x, y = laso.embed(torch.tensor(pair.features.whole)).split(1)
    wanted_direction = unit(laso.operate(operation, x, y)[0].numpy())

    def similarity(vectors: Floats) -> Floats:
        embedded = laso.embed(torch.tensor(vectors)).numpy()
        return unit(embedded) @ wanted_direction

    return best_matches(images, cached_encoder, similarity, pair_digests, top, progress)
