"""Keywords inside a photo: XMP, or else IPTC, or else Windows' own."""

import logging
from contextlib import suppress
from pathlib import Path

from PIL import ExifTags, ImageFile, IptcImagePlugin

from fewtag._common.errors import FewtagError, ImageError
from fewtag.formats.sidecars.packet import descriptions, keywords
from fewtag.formats.tools.markup import parse_xml
from fewtag.images.decode import explained
from fewtag.images.headers import opened

log = logging.getLogger(__name__)
_IPTC_KEYWORDS, _IPTC_CHARACTER_SET, _IPTC_UTF8 = (2, 25), (1, 90), b"\x1b%G"


def embedded_keywords(path: Path, warn: bool = False) -> list[str]:
    """A part of the metadata that is broken costs only its own keywords."""
    if not path.is_file():
        return []
    with suppress(ImageError), explained(), path.open("rb") as file:
        image = opened(file)
        try:
            found = _of_xmp(image, path)
        except FewtagError as error:
            found = []
            if warn:
                log.warning("Not read: %s", error)
        return found or _of_iptc(image) or _of_windows(image)
    return []


def _of_xmp(image: ImageFile.ImageFile, path: Path) -> list[str]:
    if not isinstance(data := image.info.get("xmp"), bytes):
        return []
    name = f"the XMP in {path}"
    return keywords(descriptions(parse_xml(data.rstrip(b"\0"), name), name))


def _of_iptc(image: ImageFile.ImageFile) -> list[str]:
    with suppress(ImageError), explained():
        iptc = IptcImagePlugin.getiptcinfo(image) or {}
        words = iptc.get(_IPTC_KEYWORDS, [])
        encoding = "utf-8" if iptc.get(_IPTC_CHARACTER_SET) == _IPTC_UTF8 else "cp1252"
        listed = words if isinstance(words, list) else [words]
        return _trimmed([one.decode(encoding, "replace") for one in listed if one])
    return []


def _of_windows(image: ImageFile.ImageFile) -> list[str]:
    if "exif" not in image.info and image.format != "TIFF":
        return []
    data = bytes(image.getexif().get(ExifTags.Base.XPKeywords, b""))
    return _trimmed(data.decode("utf-16-le", "replace").rstrip("\0").split(";"))


def _trimmed(texts: list[str]) -> list[str]:
    return [text.strip() for text in texts if text.strip()]
