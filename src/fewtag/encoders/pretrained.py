"""Encoders from the Hugging Face hub or from a folder in its layout."""

import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from fewtag._common.arrays import Floats
from fewtag._common.errors import FewtagError
from fewtag._common.extras import require
from fewtag.encoders.base import Identity
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.preprocessing import Preprocessing
from fewtag.encoders.torch_encoder import TorchEncoder
from fewtag.encoders.weights import file_digest, is_timm, model_folder, read_json, weight_files
from fewtag.encoders.windows import window_layout, windows_that_fit

if TYPE_CHECKING:
    from torch import nn

# Raise it when decoding or pooling changes, so that older cache entries go unused.
_FEATURE_VERSION = 2
# What transformers assumes where a SigLIP's configuration is silent.
_SIGLIP_DEFAULTS = {
    "hidden_size": 768,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "layer_norm_eps": 1e-6,
    "hidden_act": "gelu_pytorch_tanh",
    "patch_size": 16,
    "max_position_embeddings": 64,
}
# For a network that states no patch size. On any grid, the windows cover nearly the same parts.
_USUAL_GRID = 14
# `--fast` keeps this share of each side, for 9 x 9 tokens in place of 14 x 14.
_FAST_SHARE = 0.65
# On that grid, these windows have sides of 4, 3 and 2 patches, and each scale covers every patch.
_FAST_WINDOWS = (3, 4, 6)


class PretrainedEncoder(TorchEncoder):
    """A model of transformers or timm, with the preprocessing that its own files ask for."""

    full_size: "PretrainedEncoder | None" = None
    """For the copy that `with_fewer_tokens` makes, the original."""

    def __init__(self, name: str, device: str, cache: Cache, revision: str | None = None) -> None:
        self.folder = model_folder(name, revision)
        self.device = device
        self.config = read_json(self.folder / "config.json")
        self.reads_text = self.config.get("model_type") == "siglip"
        vision_config = self.siglip_config("vision") if self.reads_text else self.config
        try:
            self.dim, self.preprocessing = self._read_shapes(vision_config)
        except (KeyError, TypeError) as error:
            raise FewtagError(
                f"fewtag cannot run {name}, a model of type {self.config.get('model_type')!r}. "
                "Use SigLIP at a fixed size, a vision transformer or a convolutional network."
            ) from error
        self.windows_across = windows_that_fit(self.dim)
        patch_size = vision_config.get("patch_size")
        grid = self.preprocessing.side // patch_size if isinstance(patch_size, int) else _USUAL_GRID
        self.layout = window_layout(grid, self.windows_across)

        fingerprint = self._fingerprint(cache)
        if Path(name).expanduser().is_dir():
            self.identity = Identity(str(self.folder.resolve()), fingerprint)
        else:
            self.identity = Identity(name, fingerprint, revision=self.folder.name)
        settings_files = ["config.json", "tokenizer.json"] if self.reads_text else ["config.json"]
        digests = [file_digest(self.folder / file, cache) for file in settings_files]
        self.cache_tag = cache_key(fingerprint, digests, "float32", _FEATURE_VERSION).hex()

    def siglip_config(self, tower: str) -> dict[str, Any]:
        """Return the settings of the "vision" or the "text" tower."""
        return _SIGLIP_DEFAULTS | self.config.get(f"{tower}_config", {})

    def in_half_precision(self) -> "PretrainedEncoder":
        """Return a copy that runs in float16."""
        encoder = copy.copy(self)
        encoder.half = True
        encoder.cache_tag = cache_key(self.cache_tag, "float16").hex()
        return encoder

    def with_fewer_tokens(self) -> "PretrainedEncoder":
        """Return the copy that `--fast` asks for, which sees a smaller picture. SigLIP only."""
        patch_size = self.siglip_config("vision")["patch_size"]
        grid = round(self.preprocessing.side // patch_size * _FAST_SHARE)
        encoder = copy.copy(self)
        encoder.full_size = self
        encoder.identity = replace(self.identity, fast=True)
        encoder.preprocessing = replace(self.preprocessing, side=grid * patch_size)
        encoder.windows_across = _FAST_WINDOWS[: len(self.windows_across)]
        encoder.layout = window_layout(grid, encoder.windows_across)
        encoder.cache_tag = cache_key(self.cache_tag, "fast", grid, encoder.windows_across).hex()
        return encoder

    def build_network(self) -> "nn.Module":
        """Return a new module from normalised (images, 3, side, side) to (images, 1, dim)."""
        networks = self._networks()
        if is_timm(self.config):
            return networks.TimmImages(self.folder, self.config["architecture"])
        if self.reads_text:
            return networks.SiglipImages(self.folder)
        return networks.GridImages(self.folder)

    def encode_texts(self, texts: list[str]) -> Floats:
        """Return (texts, dim), in the space of the image vectors."""
        return self.checked(self._text_network(texts))

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state.pop("_text_network", None)
        return state

    def _read_shapes(self, vision_config: dict[str, Any]) -> tuple[int, Preprocessing]:
        """Return the length of a vector, and the preprocessing."""
        if is_timm(self.config):
            preprocessing = Preprocessing.from_timm(self.config["pretrained_cfg"])
            return self.config["num_features"], preprocessing
        widths = vision_config.get("hidden_sizes") or [vision_config["hidden_size"]]
        settings = read_json(self.folder / "preprocessor_config.json")
        return widths[-1], Preprocessing.from_config(settings)

    def _fingerprint(self, cache: Cache) -> str:
        """Stored files hold the fingerprint, so its recipe must never change."""
        weights = [file_digest(path, cache) for path in weight_files(self.folder)]
        steps = self.preprocessing
        return cache_key(weights, (steps.side, steps.mean, steps.std, steps.resample)).hex()

    @cached_property
    def _text_network(self) -> Any:
        return self._networks().SiglipTexts(self.folder)

    def _networks(self) -> ModuleType:
        require("torch", f"The encoder {self.identity.name}")
        from fewtag.encoders import networks

        return networks
