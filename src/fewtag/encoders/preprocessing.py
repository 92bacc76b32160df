"""From a decoded picture to a network's input."""

from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from fewtag.images.decode import decode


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
        """From a model's `preprocessor_config.json`."""
        size = (config.get("do_center_crop") and config.get("crop_size")) or config["size"]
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
        """From the `pretrained_cfg` of a timm model's `config.json`."""
        resample = Image.Resampling[config["interpolation"].upper()].value
        return cls(config["input_size"][-1], tuple(config["mean"]), tuple(config["std"]), resample)

    def read(self, file: BinaryIO) -> Tensor:
        """(3, side, side), uint8."""
        return self.resize(decode(file, self.side + 2 * self.margin))

    def resize(self, image: Image.Image) -> Tensor:
        """(3, side, side), uint8."""
        outer = self.side + 2 * self.margin
        image = ImageOps.crop(image.resize((outer, outer), self.resample), self.margin)
        return torch.from_numpy(np.array(image)).permute(2, 0, 1)

    def normalise(self, pixels: Tensor) -> Tensor:
        """(images, 3, side, side), from uint8 to float32."""
        mean, std = torch.tensor([self.mean, self.std], device=pixels.device)[..., None, None]
        return (pixels / 255 - mean) / std
