"""Encode the patches of a folder, and write how many seconds that took once the model was loaded.

    python patch_script.py fewtag|torch IMAGES OUT

The second is the same model in PyTorch, with the pictures decoded in threads.
"""

import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from peer_script import pytorch_precision, read_for_dino

from fewtag._common.streams import batched
from fewtag.encoders.base import PATCH_ENCODER
from fewtag.encoders.features import Features
from fewtag.encoders.views import View
from fewtag.encoders.weights import model_folder
from fewtag.tagging.model import open_model

SIDE = 448
BATCH = 4
Encode = Callable[[list[Path]], object]


def on_fewtag() -> Encode:
    """Return what hashes, decodes, encodes and caches the patches, and not the whole pictures."""
    _, encoder = open_model(None, None, None, "cpu")
    view = View("patches")
    encoder.encoder_of(view).encode_images(np.zeros((1, 3, SIDE, SIDE), np.uint8))

    def encode(paths: list[Path]) -> object:
        unused = Features.zeros(len(paths), encoder.main.dim, encoder.main.layout)
        return encoder.pictures(paths, unused).features(view)

    return encode


def on_pytorch() -> Encode:
    """Return what decodes and encodes the pictures in batches."""
    import torch
    from transformers import AutoModel

    dtype = pytorch_precision()
    model = AutoModel.from_pretrained(model_folder(PATCH_ENCODER), dtype=dtype).eval()

    @torch.inference_mode()
    def run(pixels: np.ndarray) -> object:
        return model(torch.from_numpy(pixels).to(dtype)).last_hidden_state

    def encode(paths: list[Path]) -> object:
        with ThreadPoolExecutor() as pool:
            pixels = pool.map(partial(read_for_dino, side=SIDE), paths)
            return [run(np.stack(batch)) for batch in batched(pixels, BATCH)]

    run(np.zeros((1, 3, SIDE, SIDE), np.float32))
    return encode


if __name__ == "__main__":
    runtime, images, out = sys.argv[1:]
    encode = on_fewtag() if runtime == "fewtag" else on_pytorch()
    start = time.perf_counter()
    encode(sorted(Path(images).iterdir()))
    Path(out).write_text(str(time.perf_counter() - start))
