"""From any of Pillow's modes to the colours that a viewer shows."""

import io
from contextlib import suppress

import numpy as np
from PIL import Image, ImageCms

from fewtag.images.depth import to_eight_bits


def to_rgb(image: Image.Image, side: int, keep_shape: bool = False) -> Image.Image:
    """In sRGB on white, and reduced to no less than 2 * `side` each way.

    An encoder squashes a picture anyway, so the two ways are reduced apart unless `keep_shape`.
    """
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(to_eight_bits(np.asarray(image)))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    if image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("RGB")
    across, down = (max(length // (2 * side), 1) for length in image.size)
    image = image.reduce(min(across, down) if keep_shape else (across, down))
    if profile and isinstance(profile, bytes):
        with suppress(ImageCms.PyCMSError):  # Viewers ignore a broken profile too.
            target = ImageCms.createProfile("sRGB")
            return (
                ImageCms.profileToProfile(image, io.BytesIO(profile), target, outputMode="RGB")
                or image
            )
    return image.convert("RGB")
