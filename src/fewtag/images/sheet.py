"""A contact sheet."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from fewtag._common.streams import batched
from fewtag.images.content import open_source
from fewtag.images.decode import decode
from fewtag.images.pictures import Source

_SIDE = 192
_GAP = 8
_CAPTION = 22
_ACROSS = 5


def contact_sheet(groups: Sequence[Sequence[tuple[Source, str]]]) -> Image.Image:
    """Return captioned thumbnails of the pictures. Each group starts a new row."""
    rows: list[list[tuple[Source, str]]] = []
    for group in groups:
        rows.extend(batched(group, _ACROSS))
    cell_width = _SIDE + _GAP
    cell_height = _SIDE + _CAPTION + _GAP
    size = (_ACROSS * cell_width + _GAP, len(rows) * cell_height + _GAP)
    sheet = Image.new("RGB", size, "white")
    for down, row in enumerate(rows):
        for across, (source, caption) in enumerate(row):
            corner = (_GAP + across * cell_width, _GAP + down * cell_height)
            sheet.paste(_captioned(source, caption), corner)
    return sheet


def _captioned(source: Source, caption: str) -> Image.Image:
    with open_source(source) as file:
        picture = decode(file, _SIDE, keep_shape=True)
    # `ImageOps.pad` would shrink a very thin picture to no pixels at all.
    scale = _SIDE / max(picture.size)
    width = max(round(picture.width * scale), 1)
    height = max(round(picture.height * scale), 1)
    cell = Image.new("RGB", (_SIDE, _SIDE + _CAPTION), "white")
    cell.paste("whitesmoke", (0, 0, _SIDE, _SIDE))
    cell.paste(picture.resize((width, height)), ((_SIDE - width) // 2, (_SIDE - height) // 2))
    ImageDraw.Draw(cell).text((2, _SIDE + 4), caption, "black", ImageFont.load_default(13))
    return cell
