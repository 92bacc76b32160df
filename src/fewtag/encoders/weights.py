"""Finding a pretrained model's files on disk, and downloading them the first time."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from fewtag._common.errors import FewtagError
from fewtag.encoders.base import DEFAULT_ENCODER, PATCH_ENCODER
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.download import download, storage_folder

# The shipped weights were trained on these very models, and a publisher may replace a model.
_PINNED = {
    DEFAULT_ENCODER: "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    PATCH_ENCODER: "0d9846e56b43a21fa46d7f3f5070f0506a5795a9",
}


def model_folder(name: str, revision: str | None = None) -> Path:
    """Return the folder of the model called `name`. The hub is asked only for what is missing."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if folder.is_absolute() or name.startswith("."):
            raise FewtagError(f"There is no encoder at {name}. Give --encoder its folder.")
        revision = revision or _PINNED.get(name)
        folder = _downloaded(name, revision) or download(name, revision)
    missing = _missing_files(folder)
    if missing:
        raise FewtagError(
            f"The encoder {name} has no {missing[0]}. "
            "Use a transformers or timm image model with safetensors weights."
        )
    return folder


def read_json(path: Path) -> dict[str, Any]:
    """Return one of a model's files of settings."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise FewtagError(f"{path} is not a JSON object. Fetch the model again.") from error


def is_timm(config: dict[str, Any]) -> bool:
    """Return whether `config` is that of a timm model."""
    return "pretrained_cfg" in config


def weight_files(folder: Path) -> list[Path]:
    """Return the model's safetensors file, or its shards."""
    index = folder / "model.safetensors.index.json"
    names = read_json(index)["weight_map"].values() if index.exists() else ["model.safetensors"]
    return [folder / name for name in sorted(set(names))]


def file_digest(path: Path, cache: Cache) -> str:
    """Return the file's SHA-256, remembered for as long as the file is untouched."""
    status = path.stat()
    key = cache_key(
        "weights", path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns
    )

    def make_digest() -> bytes:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    return cache.once(key, make_digest, "weights").hex()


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
    """Return the model's folder, if all of it is on disk."""
    model = storage_folder(name)
    with suppress(OSError):
        folder = model / "snapshots" / (revision or (model / "refs/main").read_text())
        if not _missing_files(folder):
            return folder
    return None
