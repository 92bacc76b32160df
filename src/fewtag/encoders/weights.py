"""Finding a pretrained model's files on disk, and downloading them the first time."""

import hashlib
import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

from fewtag._common.errors import FewtagError, first_line
from fewtag.encoders.base import DEFAULT_ENCODER, PATCH_ENCODER
from fewtag.encoders.cache import Cache, cache_key

log = logging.getLogger(__name__)
# No code and no pickles: only these are fetched or read.
_PATTERNS = ["*.json", "model*.safetensors"]
# The shipped weights were trained on these very models, and a publisher may replace a model.
_PINNED = {
    DEFAULT_ENCODER: "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    PATCH_ENCODER: "0d9846e56b43a21fa46d7f3f5070f0506a5795a9",
}


class DownloadError(FewtagError):
    """The hub could not be reached, or refused the model."""


def model_folder(name: str, revision: str | None = None) -> Path:
    """The folder that holds the model called `name`. Asks the hub only for what is missing."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if folder.is_absolute() or name.startswith("."):
            raise FewtagError(f"There is no encoder at {name}. Give --encoder its folder.")
        revision = revision or _PINNED.get(name)
        folder = _downloaded(name, revision) or _download(name, revision)
    if missing := _missing_files(folder):
        raise FewtagError(
            f"The encoder {name} has no {missing[0]}. "
            "Use a transformers or timm image model with safetensors weights."
        )
    return folder


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise FewtagError(f"{path} is not a JSON object. Fetch the model again.") from error


def is_timm(config: dict[str, Any]) -> bool:
    return "pretrained_cfg" in config


def weight_files(folder: Path) -> list[Path]:
    index = folder / "model.safetensors.index.json"
    names = read_json(index)["weight_map"].values() if index.exists() else ["model.safetensors"]
    return [folder / name for name in sorted(set(names))]


def file_digest(path: Path, cache: Cache) -> str:
    """The file's SHA-256, remembered for as long as the file is untouched."""
    status = path.stat()
    key = cache_key(
        "weights", path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns
    )

    def hashed() -> bytes:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    return cache.once(key, hashed, "weights").hex()


def _missing_files(folder: Path) -> list[str]:
    config = folder / "config.json"
    settings = read_json(config) if config.exists() else {}
    needed = [config, *weight_files(folder)]
    if not is_timm(settings):
        needed.append(folder / "preprocessor_config.json")
    if settings.get("model_type") == "siglip":
        needed += [folder / "tokenizer.json", folder / "tokenizer_config.json"]
    return [path.name for path in needed if not path.exists()]


def _downloaded(name: str, revision: str | None) -> Path | None:
    """Read from the hub's documented layout, since its client takes 0.3 s to import."""
    from huggingface_hub.constants import HF_HUB_CACHE

    model = Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
    with suppress(OSError):
        folder = model / "snapshots" / (revision or (model / "refs/main").read_text())
        if not _missing_files(folder):
            return folder
    return None


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class Hidden(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})

    request: dict[str, Any] = {
        "revision": revision,
        "allow_patterns": _PATTERNS,
        "ignore_patterns": "*/*",
    }
    try:
        files = snapshot_download(name, dry_run=True, tqdm_class=Hidden, **request)
        size = sum(file.file_size or 0 for file in files if file.will_download)
        amount = f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
        if size:
            log.warning("Downloading %s (%s) from huggingface.co. This happens once.", name, amount)
        return Path(snapshot_download(name, dry_run=False, **request))
    except Exception as error:  # The hub's errors share no base with its HTTP client's.
        raise DownloadError(
            f"Cannot download the encoder {name} ({first_line(error)}).\n"
            "Check the name and the network, or give --encoder a folder that holds the model."
        ) from error
