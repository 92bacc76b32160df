"""Keywords inside a photo: XMP, or else IPTC, or else Windows' own."""

from pathlib import Path

from PIL import ExifTags, IptcImagePlugin

from fewtag.formats.markup import parse_xml
from fewtag.formats.sidecars.packet import descriptions, keyword_paths
from fewtag.images.decode import explained
from fewtag.images.headers import opened

_IPTC_KEYWORDS, _IPTC_CHARACTER_SET, _IPTC_UTF8 = (2, 25), (1, 90), b"\x1b%G"


def embedded_keywords(path: Path) -> list[tuple[str, ...]]:
    """Each keyword with its parents."""
    with path.open("rb") as file, explained(), opened(file) as image:
        packet = image.info.get("xmp")
        iptc = IptcImagePlugin.getiptcinfo(image) or {}
        has_exif = "exif" in image.info or image.format == "TIFF"
        windows = image.getexif().get(ExifTags.Base.XPKeywords, b"") if has_exif else b""
    if packet:
        root = parse_xml(packet.rstrip(b"\0"), f"the XMP in {path}")
        if found := keyword_paths(descriptions(root, path)):
            return found
    words = iptc.get(_IPTC_KEYWORDS, [])
    encoding = "utf-8" if iptc.get(_IPTC_CHARACTER_SET) == _IPTC_UTF8 else "cp1252"
    texts = [
        one.decode(encoding, "replace")
        for one in (words if isinstance(words, list) else [words])
        if one
    ]
    texts = texts or bytes(windows).decode("utf-16-le", "replace").rstrip("\0").split(";")
    return [(text.strip(),) for text in texts if text.strip()]
