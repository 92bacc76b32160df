"""Which files are pictures, by their name or by their first bytes."""

import re
from typing import BinaryIO


def _suffixes(*groups: str) -> frozenset[str]:
    return frozenset(f".{suffix}" for suffix in " ".join(groups).split())


RAW_SUFFIXES = _suffixes(
    "3fr arw cr2 cr3 crw dcr dng erf fff iiq kdc mef mos mrw nef nrw orf pef raf rw2 rwl",
    "sr2 srf srw x3f",
)
SUFFIXES = RAW_SUFFIXES | _suffixes(
    "jpg jpeg jpe jfif mpo png webp tif tiff bmp gif avif heic heif hif",
    "ppm pgm pbm pnm pfm jp2 j2k j2c jpf jpx",
)

SIGNATURE_BYTES = 16
HEIC_SIGNATURE = re.compile(rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)", re.DOTALL)
TIFF_SIGNATURE = re.compile(rb"II[*+]\0|MM\0[*+]")
RAW_SIGNATURE = re.compile(
    rb"II\*\0....CR|....ftypcrx |......HEAPCCDR|FUJIFILMCCD-RAW|IIR[OS]|MMOR|IIU\0|\0MRM|FOVb",
    re.DOTALL,
)
SIGNATURE = re.compile(
    b"|".join(
        [
            rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|BM....\0{4}|....ftypavi[fs]",
            rb"P[56]\s+(#|\d+\s+\d)|\0\0\0\x0cjP  |\xff\x4f\xff\x51",
            HEIC_SIGNATURE.pattern,
            TIFF_SIGNATURE.pattern,
            RAW_SIGNATURE.pattern,
        ]
    ),
    re.DOTALL,
)


def read_signature(file: BinaryIO) -> bytes:
    """Return the first bytes of `file`, and leave it at its start."""
    file.seek(0)
    start = file.read(SIGNATURE_BYTES)
    file.seek(0)
    return start


def is_tiff(file: BinaryIO) -> bool:
    """Return whether `file` starts as a TIFF does. Most raw files do."""
    return bool(TIFF_SIGNATURE.match(read_signature(file)))
