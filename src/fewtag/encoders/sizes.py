"""The sizes of pictures, kept in the cache so that a later run need not open their files."""

import struct
from collections.abc import Sequence

import numpy as np

from fewtag._common.arrays import Indices
from fewtag._common.errors import ImageError
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.digests import hashed, threads
from fewtag.images.content import open_image_file
from fewtag.images.decode import upright_size
from fewtag.images.pictures import Source

_SIZE = struct.Struct("<II")


def upright_sizes(sources: Sequence[Source], cache: Cache) -> Indices:
    """(sources, 2): the width and height in pixels, or zeros for a file that cannot be read."""
    keys = [cache_key("size", digest) for _, digest in hashed(sources, cache)]
    known = cache.get(keys)
    missing = {key: source for key, source in zip(keys, sources, strict=True) if key not in known}
    with threads() as pool:
        read = zip(missing, pool.map(_size, missing.values()), strict=True)
        fresh = {key: size for key, size in read if size}
    cache.put(fresh)
    known |= fresh
    sizes = [_SIZE.unpack(known[key]) if key in known else (0, 0) for key in keys]
    return np.array(sizes, np.intp).reshape(-1, 2)


def _size(source: Source) -> bytes | None:
    try:
        with open_image_file(source) as (file, _):
            return _SIZE.pack(*upright_size(file))
    except ImageError:
        return None
