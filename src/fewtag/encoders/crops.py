"""Cutting views out of an image file."""

import struct
from typing import BinaryIO, NamedTuple

from fewtag.encoders.preprocessing import Pixels, Preprocessing
from fewtag.encoders.views import WHOLE, View
from fewtag.images.decode import DecodedPicture, count_frames, decode_picture

# `decode` keeps twice this, which fills 224 pixels from a sixth of the picture's side.
_CLOSER_SIDE = 672
_FULL_SIDE = 1 << 15
_INFO = struct.Struct("<III?")


class PictureInfo(NamedTuple):
    """What decoding a file showed. The width and height are those of the upright picture."""

    width: int
    height: int
    frame_count: int
    has_grey_ground: bool

    def to_bytes(self) -> bytes:
        """Return the form that the cache keeps."""
        return _INFO.pack(*self)

    @classmethod
    def from_bytes(cls, data: bytes) -> "PictureInfo":
        """Return the info whose `to_bytes` this is."""
        return cls(*_INFO.unpack(data))


class Cropper:
    """One open image file. Views that need the same resolution share one decoding."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._decoded: dict[int, DecodedPicture] = {}

    def crop(self, view: View, preprocessing: Preprocessing) -> Pixels:
        """Return (3, side, side). The pixels never depend on which other views are asked for."""
        picture = self._decode(_side_to_decode(view, preprocessing))
        return preprocessing.resize(picture.image, view.frame)

    def info(self) -> PictureInfo:
        """Return the picture's info, from a decoding that was made already or else a tiny one."""
        picture = self._decode(min(self._decoded, default=1))
        width, height = picture.full_size
        return PictureInfo(width, height, count_frames(self._file), picture.has_grey_ground)

    def _decode(self, side: int) -> DecodedPicture:
        if side not in self._decoded:
            self._decoded[side] = decode_picture(self._file, side)
        return self._decoded[side]


def _side_to_decode(view: View, preprocessing: Preprocessing) -> int:
    if view == WHOLE:
        return preprocessing.outer_side
    x0, y0, x1, y1 = view.frame
    pixels_when_closer = 2 * _CLOSER_SIDE * min(x1 - x0, y1 - y0)
    return _CLOSER_SIDE if pixels_when_closer >= preprocessing.outer_side else _FULL_SIDE
