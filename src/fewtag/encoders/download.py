"""Downloading a model from the Hugging Face hub."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path

from fewtag._common.errors import FewtagError, first_line

log = logging.getLogger(__name__)
# No code and no pickles: only these are fetched or read.
_PATTERNS = ("*.json", "model*.safetensors")
_SECONDS_FOR_LISTING = 30
_FOLDER_CURE = "or give --encoder a folder that holds the model"
_REFUSED = "the hub or a proxy refused access. For a private or gated model, set HF_TOKEN"
_BY_STATUS = {
    401: "the hub has no such model, or it is private. Check the name and HF_TOKEN",
    403: _REFUSED,
    404: "the hub has no such model or revision. Check the name",
    407: "the proxy asks for a password. Put it into HTTPS_PROXY",
    429: "the hub had too many requests. Wait some minutes and run again",
}


class DownloadError(FewtagError):
    """The hub could not be reached, or refused the model."""


def storage_folder(name: str) -> Path:
    """Return where the hub's client keeps a model. The client itself takes 0.3 s to import."""
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}")


def download(name: str, revision: str | None) -> Path:
    """Fetch the model's settings and weights, and return their folder."""
    from huggingface_hub import hf_hub_download

    try:
        sizes = _list_files(name, revision)
        amount = _amount(sum(sizes.values()))
        log.warning("Downloading %s (%s) from huggingface.co. This happens once.", name, amount)
        with _only_downloader(storage_folder(name)):
            # One by one in this thread, since Ctrl-C would not stop another thread's download.
            paths = [hf_hub_download(name, file, revision=revision) for file in sizes]
    except Exception as error:  # The hub's errors share no base with its HTTP client's.
        raise DownloadError(
            f"Cannot download the encoder {name}: {_cause_and_cure(error)}, {_FOLDER_CURE}."
        ) from error
    if not paths:
        raise FewtagError(f"{name} has no config.json and no safetensors weights. Check the name.")
    return Path(paths[0]).parent


def _list_files(name: str, revision: str | None) -> dict[str, int]:
    """Return the bytes of each file that is needed, by its name."""
    from huggingface_hub import model_info

    info = model_info(name, revision=revision, files_metadata=True, timeout=_SECONDS_FOR_LISTING)
    sizes = {}
    for file in info.siblings or []:
        is_needed = any(fnmatch(file.rfilename, pattern) for pattern in _PATTERNS)
        if is_needed and "/" not in file.rfilename:
            sizes[file.rfilename] = file.size or 0
    return sizes


def _amount(byte_count: int) -> str:
    if not byte_count:  # A mirror may list no sizes.
        return "size unknown"
    return f"{byte_count / 1e9:.1f} GB" if byte_count >= 1e9 else f"{byte_count / 1e6:.0f} MB"


@contextmanager
def _only_downloader(storage: Path) -> Iterator[None]:
    """Wait for any other fewtag, then delete the partial files that a killed download left.

    The client gives each attempt a new file, so nothing else would ever use or remove them.
    """
    from filelock import FileLock, Timeout

    locks = storage.parent / ".locks" / storage.name
    locks.mkdir(parents=True, exist_ok=True)
    with FileLock(locks / "fewtag.lock"):
        for partial in storage.glob("blobs/*.incomplete"):
            blob = partial.name.partition(".")[0]
            # While another program downloads this blob, its client holds this lock.
            with suppress(Timeout), FileLock(locks / f"{blob}.lock", timeout=0):
                partial.unlink(missing_ok=True)
        yield


def _cause_and_cure(error: BaseException) -> str:
    """Return words for what went wrong, which the client often wraps in a vaguer error."""
    import ssl

    from huggingface_hub.errors import OfflineModeIsEnabled

    causes = [error]
    while inner := causes[-1].__cause__ or causes[-1].__context__:
        if inner in causes:
            break
        causes.append(inner)
    for cause in causes:
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if status is not None and status >= 400:
            return f"HTTP {status}, {_BY_STATUS.get(status, 'the hub failed. Run again later')}"
        if isinstance(cause, OfflineModeIsEnabled):
            return "offline mode is on. Unset HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE"
        if isinstance(cause, ssl.SSLError):
            return (
                f"the secure connection failed ({first_line(cause)}). "
                "Behind a proxy, set SSL_CERT_FILE to its certificate"
            )
    return f"{first_line(causes[-1]).rstrip('.')}. Check the name, the network and the disk"
