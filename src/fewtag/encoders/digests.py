"""Naming files by their content, without reading those that have not changed."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from fewtag._common.errors import ImageError
from fewtag._common.progress import Progress, silent
from fewtag._common.streams import batched
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.devices import cores
from fewtag.images.content import content_digest, pixel_digest
from fewtag.images.find import stand_in
from fewtag.images.pictures import Source

# A file this young could change again without its times moving: some disks count in 2 s.
SETTLED_NANOSECONDS = 2_500_000_000
_HASHED_AT_ONCE = 512


@contextmanager
def threads() -> Iterator[Executor]:
    """Yield a pool with a thread for each core. Leaving drops the work not yet begun."""
    pool = ThreadPoolExecutor(cores())
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def hashed(
    sources: Iterable[Source], cache: Cache, progress: Progress = silent, pixels: bool = False
) -> Iterator[tuple[Source, str | ImageError]]:
    """Yield each source with what `digests_of` says of it, however many there are."""
    total = len(sources) if isinstance(sources, Sized) else 0
    with threads() as pool:
        for number, batch in enumerate(batched(sources, _HASHED_AT_ONCE)):
            progress("Listing images", number * _HASHED_AT_ONCE, total)
            yield from zip(batch, digests_of(batch, cache, pool, pixels), strict=True)
    cache.note_uses()
    progress("Listing images", total, total)


def digests_of(
    sources: Sequence[Source], cache: Cache, pool: Executor, pixels: bool = False
) -> list[str | ImageError]:
    """Return each source's `content_digest`, or why it cannot be read.

    With `pixels`, it is the `pixel_digest`. End with `cache.note_uses()`.
    """
    digest_of: Callable[[Source], str] = pixel_digest if pixels else content_digest
    keys = [_key("pixel digest" if pixels else "digest", source) for source in sources]
    cached = cache.get([key for key in keys if key], note_later=True)
    jobs: dict[int, Future[str]] = {}
    for row, key in enumerate(keys):
        if key not in cached:
            jobs[row] = pool.submit(digest_of, sources[row])

    digests: list[str | ImageError] = []
    fresh = {}
    for row, key in enumerate(keys):
        if key in cached:
            digests.append(cached[key].hex())
            continue
        try:
            digest = jobs[row].result()
        except ImageError as error:
            digests.append(error)
            continue
        digests.append(digest)
        if key:
            fresh[key] = bytes.fromhex(digest)
    cache.put(fresh)
    return digests


def _key(kind: str, source: Source) -> bytes:
    """Return a key that changes whenever the file does, or none where that is not certain."""
    if not isinstance(source, Path):
        return b""
    try:
        path = stand_in(source)
        status = path.stat()
    except (OSError, ValueError):
        return b""
    times = (status.st_mtime_ns, status.st_ctime_ns)
    if abs(time.time_ns() - max(times)) <= SETTLED_NANOSECONDS:
        return b""
    return cache_key(kind, path.absolute(), status.st_ino, status.st_size, times)
