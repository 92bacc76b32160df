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
    """The `top` images most like `operation` on two pictures, best first, without those two.

    `model` is a LaSO checkpoint. Without one, the analytic operations are used.
    """
    folder = collect(images)
    network, cached = open_model(model, None if model else "laso", encoder, device)
    laso = network.method
    if not isinstance(laso, Laso):
        raise FewtagError(f"{model} holds no set operations. Train one with --method laso.")
    given = encoded([Path(first), Path(second)], cached)
    if len(known := set(given.digests.values())) < 2:
        raise FewtagError(f"{first} and {second} are the same picture. Give two different ones.")
    if model is None:
        others = Background.of(sample_folder(folder, cached, progress).pictures, cached.main)
        usual = others.usual(Task(given.pictures, np.zeros((2, 1), np.uint8)))
        laso.start_from(torch.tensor(usual.whole))
    x, y = laso.embed(torch.tensor(given.features.whole)).split(1)
    wanted = unit(laso.operate(operation, x, y)[0].numpy())

    def similarity(whole: Floats) -> Floats:
        return unit(laso.embed(torch.tensor(whole)).numpy()) @ wanted

    return best_matches(images, cached, similarity, known, top, progress)
