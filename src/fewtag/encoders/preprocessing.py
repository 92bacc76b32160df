"""From a decoded picture to a network's input."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from fewtag.images.decode import decode

Pixels: TypeAlias = NDArray[np.uint8]


@dataclass(frozen=True)
class Preprocessing:
    """The whole frame is squashed to `side` pixels square, then normalised per channel.

    `margin` pixels more are cut from each edge, which only the paper's Conv-4 asks for.
    """

    side: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    resample: int = Image.Resampling.BILINEAR.value
    margin: int = 0

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Preprocessing":
        """Return the preprocessing in a model's `preprocessor_config.json`."""
        crop_size = config.get("crop_size") if config.get("do_center_crop") else None
        size = crop_size or config["size"]
        if isinstance(size, dict):
            size = size.get("height") or size["shortest_edge"]
        normalised = config.get("do_normalize", True)
        return cls(
            side=int(size),
            mean=tuple(config["image_mean"]) if normalised else (0.0,) * 3,
            std=tuple(config["image_std"]) if normalised else (1.0,) * 3,
            resample=config.get("resample", cls.resample),
        )

    @classmethod
    def from_timm(cls, config: dict[str, Any]) -> "Preprocessing":
        """Return the preprocessing in the `pretrained_cfg` of a timm model's `config.json`."""
        resample = Image.Resampling[config["interpolation"].upper()].value
        return cls(config["input_size"][-1], tuple(config["mean"]), tuple(config["std"]), resample)

    @property
    def outer_side(self) -> int:
        """Return the side before the margin is cut."""
        return self.side + 2 * self.margin

    def read(self, file: BinaryIO) -> Pixels:
        """Return the whole picture in `file` as (3, side, side)."""
        return self.resize(decode(file, self.outer_side))

    def resize(self, image: Image.Image, frame: Sequence[float] = (0, 0, 1, 1)) -> Pixels:
        """Return (3, side, side), of the part `frame`: x0, y0, x1, y1 as fractions of `image`."""
        width, height = image.size
        x0, y0, x1, y1 = (np.clip(frame, 0, 1) * (width, height, width, height)).tolist()
        image = image.resize((self.outer_side, self.outer_side), self.resample, (x0, y0, x1, y1))
        return np.array(ImageOps.crop(image, self.margin)).transpose(2, 0, 1)
