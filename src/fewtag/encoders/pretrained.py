"""Encoders from the Hugging Face hub or from a folder in its layout."""

import copy
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from fewtag._common.arrays import Floats
from fewtag._common.errors import FewtagError
from fewtag._common.extras import require
from fewtag.encoders.base import Identity, TorchEncoder
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.preprocessing import Preprocessing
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


class PretrainedEncoder(TorchEncoder):
    def __init__(self, name: str, device: str, cache: Cache, revision: str | None = None) -> None:
        self.folder = model_folder(name, revision)
        self.device = device
        self.config = config = read_json(self.folder / "config.json")
        self.reads_text = config.get("model_type") == "siglip"
        vision = self.siglip_config("vision") if self.reads_text else config
        try:
            if is_timm(config):
                self.dim = config["num_features"]
                self.preprocessing = Preprocessing.from_timm(config["pretrained_cfg"])
            else:
                self.dim = (vision.get("hidden_sizes") or [vision["hidden_size"]])[-1]
                settings = read_json(self.folder / "preprocessor_config.json")
                self.preprocessing = Preprocessing.from_config(settings)
        except (KeyError, TypeError) as error:
            raise FewtagError(
                f"fewtag cannot run {name}, a model of type {config.get('model_type')!r}. "
                "Use SigLIP at a fixed size, a vision transformer or a convolutional network."
            ) from error
        self.windows_across = windows_that_fit(self.dim)
        patch = vision.get("patch_size")
        grid = self.preprocessing.side // patch if isinstance(patch, int) else _USUAL_GRID
        self.layout = window_layout(grid, self.windows_across)

        weights = [file_digest(path, cache) for path in weight_files(self.folder)]
        # Stored files hold the fingerprint, so its recipe must never change.
        steps = self.preprocessing
        fingerprint = cache_key(weights, (steps.side, steps.mean, steps.std, steps.resample)).hex()
        if Path(name).expanduser().is_dir():
            self.identity = Identity(str(self.folder.resolve()), fingerprint)
        else:
            self.identity = Identity(name, fingerprint, revision=self.folder.name)
        others = ["config.json", "tokenizer.json"] if self.reads_text else ["config.json"]
        digests = [file_digest(self.folder / other, cache) for other in others]
        self.cache_tag = cache_key(fingerprint, digests, "float32", _FEATURE_VERSION).hex()

    def siglip_config(self, side: str) -> dict[str, Any]:
        """The settings of the "vision" or the "text" side."""
        return _SIGLIP_DEFAULTS | self.config.get(f"{side}_config", {})

    def in_half_precision(self) -> "PretrainedEncoder":
        twin = copy.copy(self)
        twin.half, twin.cache_tag = True, cache_key(self.cache_tag, "float16").hex()
        return twin

    def build_network(self) -> "nn.Module":
        networks = self._networks()
        if is_timm(self.config):
            return networks.TimmImages(self.folder, self.config["architecture"])
        return (networks.SiglipImages if self.reads_text else networks.GridImages)(self.folder)

    def encode_texts(self, texts: list[str]) -> Floats:
        return self.checked(self._text_side(texts))

    def __getstate__(self) -> dict[str, Any]:
        return {key: one for key, one in super().__getstate__().items() if key != "_text_side"}

    @cached_property
    def _text_side(self) -> Any:
        return self._networks().SiglipTexts(self.folder)

    def _networks(self) -> ModuleType:
        require("torch", f"The encoder {self.identity.name}")
        from fewtag.encoders import networks

        return networks
