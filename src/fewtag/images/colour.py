"""From any of Pillow's modes to the colours that a viewer shows."""

import io

import numpy as np
from PIL import Image, ImageCms

from fewtag.images.depth import to_eight_bits

# Both white and black show on this grey.
_GREY_GROUND = (96, 96, 96)
_WHITE_GROUND = (255, 255, 255)
# From this brightness on, a pixel is hard to tell from white.
_NEARLY_WHITE = 230
_MOST_HIDDEN_SHARE = 0.25


def to_rgb(image: Image.Image, side: int, keep_shape: bool = False) -> Image.Image:
    """Return `image` opaque and in sRGB, reduced to no less than 2 * `side` each way.

    An encoder squashes a picture anyway, so the two ways are reduced apart unless `keep_shape`.
    """
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(to_eight_bits(np.asarray(image)))
    if image.has_transparency_data:
        colour = _GREY_GROUND if needs_grey_ground(image) else _WHITE_GROUND
        ground = Image.new("RGBA", image.size, colour)
        image = Image.alpha_composite(ground, image.convert("RGBA"))
    if image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("RGB")
    across = max(image.width // (2 * side), 1)
    down = max(image.height // (2 * side), 1)
    image = image.reduce(min(across, down) if keep_shape else (across, down))
    return _to_srgb(image, profile)


def needs_grey_ground(image: Image.Image) -> bool:
    """Return whether `image` has transparency, and white would hide much of what it shows."""
    if not image.has_transparency_data:
        return False
    coloured = image.convert("RGBA")
    alpha = coloured.getchannel("A")
    if alpha.getextrema() == (255, 255):
        return False
    visible_by_brightness = coloured.convert("L").histogram(mask=alpha)
    hidden_count = sum(visible_by_brightness[_NEARLY_WHITE:])
    return hidden_count > _MOST_HIDDEN_SHARE * sum(visible_by_brightness)


def _to_srgb(image: Image.Image, profile: object) -> Image.Image:
    if not profile or not isinstance(profile, bytes):
        return image.convert("RGB")
    srgb = ImageCms.createProfile("sRGB")
    try:
        converted = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
    except ImageCms.PyCMSError:  # Viewers ignore a broken profile too.
        converted = None
    return converted or image.convert("RGB")
