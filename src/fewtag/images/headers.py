"""Opening a picture with Pillow, without touching any setting that the caller shares."""

import functools
import struct
from contextlib import suppress
from typing import BinaryIO

from PIL import ExifTags, Image, ImageFile, JpegImagePlugin, TiffImagePlugin, UnidentifiedImageError

from fewtag._common.errors import ImageError
from fewtag.images.kinds import HEIC_SIGNATURE, read_signature

MAX_PIXELS = 250_000_000
# A closed list: some of Pillow's other plug-ins hand the file to outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "PPM", "JPEG2000")


class _Jpeg(JpegImagePlugin.JpegImageFile):
    def _read_dpi_from_exif(self) -> None:
        """The resolution is of no use here, and a mistyped one would cost the picture."""


class _Tiff(TiffImagePlugin.TiffImageFile):
    """A TIFF as it is stored, like any other format: Pillow's own turns itself upright."""

    def _setup(self) -> None:
        for tag in (
            ExifTags.Base.XResolution,
            ExifTags.Base.YResolution,
            ExifTags.Base.Orientation,
        ):
            self.tag_v2.pop(tag, None)
        super()._setup()

    def load_prepare(self) -> None:
        ImageFile.ImageFile.load_prepare(self)  # Without the check of Pillow's global limit.

    def load_end(self) -> None:
        """Pillow's own would turn the picture here."""


def opened(file: BinaryIO) -> ImageFile.ImageFile:
    """Return the picture with its header read.

    `Image.open` obeys a global pixel limit that is below a phone's 200 megapixels, so the
    plug-ins are called directly, and the limit is `MAX_PIXELS`.
    """
    Image.init()
    start = read_signature(file)
    is_heic = HEIC_SIGNATURE.match(start)
    names = list(_FORMATS)
    if is_heic and _register_heic():
        names.append("HEIF")
    for name in names:
        plug_in, accepts = Image.OPEN.get(name, (None, None))
        if not plug_in or not accepts or accepts(start) is not True:
            continue
        plug_in = {"JPEG": _Jpeg, "TIFF": _Tiff}.get(name, plug_in)
        file.seek(0)
        # As in `Image.open`, these mean that the file is of another format after all.
        with suppress(SyntaxError, IndexError, TypeError, struct.error):
            image = plug_in(file, "")
            check_pixels(image.width * image.height)
            return image
    if is_heic and not _register_heic():
        raise ImageError("HEIC needs an extra: pip install pillow-heif")
    raise UnidentifiedImageError


def check_pixels(count: int) -> None:
    """Refuse a picture with more than `MAX_PIXELS`."""
    if count > MAX_PIXELS:
        raise ImageError(f"the picture is over the limit of {MAX_PIXELS // 1_000_000} megapixels")


def orientation(image: Image.Image) -> int:
    """Return EXIF's 1 to 8. Like a viewer, this takes broken metadata to mean upright."""
    if image.format == "PNG" and "exif" not in image.info:
        image.load()  # Its EXIF may follow the pixels.
    with suppress(Exception):
        value = image.getexif().get(ExifTags.Base.Orientation, 1)
        if value in range(1, 9):
            return int(value)
    return 1


def upright(image: Image.Image, exif_orientation: int) -> Image.Image:
    """Return `image` turned and mirrored as `exif_orientation` asks."""
    method = {
        2: Image.Transpose.FLIP_LEFT_RIGHT,
        3: Image.Transpose.ROTATE_180,
        4: Image.Transpose.FLIP_TOP_BOTTOM,
        5: Image.Transpose.TRANSPOSE,
        6: Image.Transpose.ROTATE_270,
        7: Image.Transpose.TRANSVERSE,
        8: Image.Transpose.ROTATE_90,
    }.get(exif_orientation)
    return image if method is None else image.transpose(method)


@functools.cache
def _register_heic() -> bool:
    try:
        import pillow_heif
    except ImportError:
        return False
    pillow_heif.register_heif_opener()
    return True
