"""Naming files by their content, without reading those that have not changed."""

import time
from collections.abc import Iterable, Iterator, Sequence, Sized
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from fewtag._common.errors import ImageError
from fewtag._common.progress import Progress, silent
from fewtag._common.streams import batched
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.devices import cores
from fewtag.images.content import content_digest
from fewtag.images.find import stand_in
from fewtag.images.pictures import Source

# A file this young could change again without its times moving: some disks count in 2 s.
SETTLED_NANOSECONDS = 2_500_000_000
_HASHED_AT_ONCE = 512


@contextmanager
def threads() -> Iterator[Executor]:
    """A thread for each core. Leaving drops the work not yet begun."""
    pool = ThreadPoolExecutor(cores())
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def hashed(
    sources: Iterable[Source], cache: Cache, progress: Progress = silent
) -> Iterator[tuple[Source, str | ImageError]]:
    """Each source with what `digests_of` says of it, however many there are."""
    total = len(sources) if isinstance(sources, Sized) else 0
    with threads() as pool:
        for number, part in enumerate(batched(sources, _HASHED_AT_ONCE)):
            progress("Listing images", number * _HASHED_AT_ONCE, total)
            yield from zip(part, digests_of(part, cache, pool), strict=True)
    cache.note_uses()
    progress("Listing images", total, total)


def digests_of(sources: Sequence[Source], cache: Cache, pool: Executor) -> list[str | ImageError]:
    """Each source's SHA-256 in hex, or why it cannot be read. End with `cache.note_uses()`."""
    keys = [_key(source) for source in sources]
    known = cache.get([key for key in keys if key], note_later=True)
    jobs = [
        known[key].hex() if key in known else pool.submit(_digest, source)
        for source, key in zip(sources, keys, strict=True)
    ]
    found = [job if isinstance(job, str) else job.result() for job in jobs]
    cache.put(
        {
            key: bytes.fromhex(digest)
            for key, digest in zip(keys, found, strict=True)
            if key and key not in known and isinstance(digest, str)
        }
    )
    return found


def _key(source: Source) -> bytes:
    """Changes whenever the file does. It is empty where that cannot be relied on."""
    if isinstance(source, Path):
        with suppress(OSError, ValueError):
            status = (source := stand_in(source)).stat()
            times = (status.st_mtime_ns, status.st_ctime_ns)
            if abs(time.time_ns() - max(times)) > SETTLED_NANOSECONDS:
                return cache_key("digest", source.absolute(), status.st_ino, status.st_size, times)
    return b""


def _digest(source: Source) -> str | ImageError:
    try:
        return content_digest(source)
    except ImageError as error:
        return error
