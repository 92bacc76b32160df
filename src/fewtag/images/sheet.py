"""A contact sheet."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont, ImageOps

from fewtag.images.content import open_image_file
from fewtag.images.decode import decode
from fewtag.images.pictures import Source

_SIDE = 192
_GAP = 8
_CAPTION = 22
_ACROSS = 5


def contact_sheet(groups: Sequence[Sequence[tuple[Source, str]]]) -> Image.Image:
    """Captioned thumbnails. Each group starts a new row."""
    rows = [group[at : at + _ACROSS] for group in groups for at in range(0, len(group), _ACROSS)]
    width, height = _SIDE + _GAP, _SIDE + _CAPTION + _GAP
    sheet = Image.new("RGB", (_ACROSS * width + _GAP, len(rows) * height + _GAP), "white")
    font = ImageFont.load_default(13)
    for down, row in enumerate(rows):
        for across, (path, caption) in enumerate(row):
            with open_image_file(path) as (file, _):
                picture = decode(file, _SIDE, keep_shape=True)
            thumbnail = ImageOps.pad(picture, (_SIDE, _SIDE), color="whitesmoke")
            tile = ImageOps.expand(thumbnail, (0, 0, 0, _CAPTION), "white")
            ImageDraw.Draw(tile).text((2, _SIDE + 4), caption, "black", font)
            sheet.paste(tile, (_GAP + across * width, _GAP + down * height))
    return sheet
