"""Flipped and cropped copies of images, for the ordinary kind of augmentation."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from fewtag._common.arrays import Floats
from fewtag._common.progress import Progress, track
from fewtag.encoders.cache import cache_key
from fewtag.encoders.cached import CachedEncoder
from fewtag.images.content import open_image_file
from fewtag.images.decode import decode

_MIN_CROP_SHARE = 0.7


def encode_flips_and_crops(
    paths: Sequence[Path], n_crops: int, encoder: CachedEncoder, progress: Progress
) -> Tensor:
    """Return the vectors (images, crops, dim) of random crops, of which every other is flipped."""
    vectors = np.zeros((len(paths), n_crops, encoder.main.dim), np.float32)
    if n_crops > 0:
        for row, path in enumerate(track(paths, "Encoding flips and crops", progress)):
            vectors[row] = _encode_crops(path, n_crops, encoder)
    return torch.from_numpy(vectors)


def _encode_crops(path: Path, n_crops: int, encoder: CachedEncoder) -> Floats:
    """Return one image's vectors (crops, dim). Its content seeds the crops, so they are cached."""
    preprocessing = encoder.main.preprocessing
    with open_image_file(path) as (file, digest):
        key = cache_key(encoder.main.cache_tag, "flips and crops", n_crops, digest)
        stored = encoder.cache.get([key]).get(key)
        if stored is not None:
            return np.frombuffer(stored, "<f4").reshape(n_crops, -1)
        image = decode(file, preprocessing.side)

    random = np.random.default_rng(int(digest, 16))
    pixels = []
    for number in range(n_crops):
        crop = _random_crop(image, random)
        if number % 2 == 0:
            crop = ImageOps.mirror(crop)
        pixels.append(preprocessing.resize(crop))
    vectors = encoder.main.encode_images(np.stack(pixels)).whole
    encoder.cache.put({key: vectors.astype("<f4").tobytes()})
    return vectors


def _random_crop(image: Image.Image, random: np.random.Generator) -> Image.Image:
    image_size = np.array(image.size)
    crop_size = np.ceil(image_size * random.uniform(_MIN_CROP_SHARE, 1, 2)).astype(int)
    left, top = random.integers(image_size - crop_size + 1).tolist()
    width, height = crop_size.tolist()
    return image.crop((left, top, left + width, top + height))
