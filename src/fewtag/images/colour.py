"""From any of Pillow's modes to the colours that a viewer shows."""

import io
from contextlib import suppress

import numpy as np
from PIL import Image, ImageCms

from fewtag.images.depth import to_eight_bits


def to_rgb(image: Image.Image, side: int) -> Image.Image:
    """In sRGB on white, and reduced to no less than 2 * `side` each way."""
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(to_eight_bits(np.asarray(image)))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    if image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("RGB")
    image = image.reduce((max(image.width // (2 * side), 1), max(image.height // (2 * side), 1)))
    if profile and isinstance(profile, bytes):
        with suppress(ImageCms.PyCMSError):  # Viewers ignore a broken profile too.
            target = ImageCms.createProfile("sRGB")
            return (
                ImageCms.profileToProfile(image, io.BytesIO(profile), target, outputMode="RGB")
                or image
            )
    return image.convert("RGB")
