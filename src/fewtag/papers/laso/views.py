"""Flipped and cropped views of images, for the ordinary kind of augmentation."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from fewtag._common.progress import Progress, track
from fewtag.encoders.cache import cache_key
from fewtag.encoders.cached import CachedEncoder
from fewtag.images.content import open_image_file
from fewtag.images.decode import decode

_SMALLEST_CROP = 0.7


def encode_views(
    paths: Sequence[Path], views: int, cached: CachedEncoder, progress: Progress
) -> Tensor:
    """(images, views, dim). A view depends on the picture and the view's number alone."""
    encoder = cached.main
    vectors = torch.zeros(len(paths), views, encoder.dim)
    for row, path in enumerate(track(paths if views else [], "Encoding flips and crops", progress)):
        with open_image_file(path) as (file, digest):
            key = cache_key(encoder.cache_tag, "views", views, digest)
            if not (stored := cached.cache.get([key]).get(key)):
                image = decode(file, encoder.preprocessing.side)
                random = np.random.default_rng(int(digest, 16))
                pictures = [_view(image, number % 2 == 0, random) for number in range(views)]
                pixels = np.stack([encoder.preprocessing.resize(one) for one in pictures])
                stored = encoder.encode_images(pixels).whole.astype("<f4").tobytes()
                cached.cache.put({key: stored})
        vectors[row] = torch.from_numpy(np.frombuffer(stored, "<f4").astype(np.float32)).view(
            views, -1
        )
    return vectors


def _view(image: Image.Image, flipped: bool, random: np.random.Generator) -> Image.Image:
    size = np.ceil(image.size * random.uniform(_SMALLEST_CROP, 1, 2)).astype(int)
    left, top = random.integers(image.size - size + 1).tolist()
    crop = image.crop((left, top, left + int(size[0]), top + int(size[1])))
    return ImageOps.mirror(crop) if flipped else crop
