"""Keywords inside a photo: XMP, or else IPTC, or else Windows' own."""

import logging
from contextlib import suppress
from pathlib import Path

from PIL import ExifTags, ImageFile, IptcImagePlugin

from fewtag._common.errors import FewtagError, ImageError
from fewtag.formats.sidecars.packet import Packet
from fewtag.formats.text import encoding_of
from fewtag.images.decode import explained
from fewtag.images.headers import opened

log = logging.getLogger(__name__)
_IPTC_KEYWORDS = (2, 25)
_IPTC_CHARACTER_SET = (1, 90)
_IPTC_UTF8 = b"\x1b%G"


def embedded_keywords(path: Path, warn: bool = False, encoding: str | None = None) -> list[str]:
    """Return a photo's keywords. A part of the metadata that is broken costs only its own.

    `encoding` is a user's choice for IPTC keywords that do not state theirs.
    """
    if not path.is_file():
        return []
    with suppress(ImageError), explained(), path.open("rb") as file:
        image = opened(file)
        return _of_xmp(image, path, warn) or _of_iptc(image, encoding) or _of_windows(image)
    return []


def _of_xmp(image: ImageFile.ImageFile, path: Path, warn: bool) -> list[str]:
    data = image.info.get("xmp")
    if not isinstance(data, bytes):
        return []
    try:
        return Packet(data.rstrip(b"\0"), f"the XMP in {path}").keywords()
    except FewtagError as error:
        if warn:
            log.warning("Not read: %s", error)
        return []


def _of_iptc(image: ImageFile.ImageFile, encoding: str | None) -> list[str]:
    with suppress(ImageError), explained():
        iptc = IptcImagePlugin.getiptcinfo(image) or {}
        words = iptc.get(_IPTC_KEYWORDS) or []
        if not isinstance(words, list):
            words = [words]
        # One text, since more letters tell the encoding more surely.
        data = b"\n".join(word.rstrip(b"\0") for word in words if word)
        if iptc.get(_IPTC_CHARACTER_SET) == _IPTC_UTF8 or data.isascii():
            encoding = "utf-8"
        text = data.decode(encoding or encoding_of(data), "replace")
        return _trimmed(text.split("\n"))
    return []


def _of_windows(image: ImageFile.ImageFile) -> list[str]:
    if "exif" not in image.info and image.format != "TIFF":
        return []
    data = bytes(image.getexif().get(ExifTags.Base.XPKeywords, b""))
    text = data.decode("utf-16-le", "replace").rstrip("\0")
    return _trimmed(text.split(";"))


def _trimmed(texts: list[str]) -> list[str]:
    return [text.strip() for text in texts if text.strip()]
