"""Encoders from the Hugging Face hub or from a folder in its layout."""

import copy
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn

from fewtag._common.errors import FewtagError
from fewtag.encoders.base import Encoder, Identity
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.networks import GridImages, SiglipImages, SiglipTexts, TimmImages
from fewtag.encoders.preprocessing import Preprocessing
from fewtag.encoders.weights import file_digest, is_timm, model_folder, read_json, weight_files
from fewtag.encoders.windows import region_levels

# Raise it when decoding or pooling changes, so that older cache entries go unused.
_FEATURE_VERSION = 1
_SIGLIP_DEFAULT_DIM = 768


class PretrainedEncoder(Encoder):
    def __init__(
        self, name: str, device: torch.device, cache: Cache, revision: str | None = None
    ) -> None:
        self.folder = model_folder(name, revision)
        self.device = device
        self._config = config = read_json(self.folder / "config.json")
        self.reads_text = config.get("model_type") == "siglip"
        try:
            if is_timm(config):
                self.dim = config["num_features"]
            elif self.reads_text:
                self.dim = config.get("vision_config", {}).get("hidden_size", _SIGLIP_DEFAULT_DIM)
            else:
                self.dim = (config.get("hidden_sizes") or [config["hidden_size"]])[-1]
            self.preprocessing = (
                Preprocessing.from_timm(config["pretrained_cfg"])
                if is_timm(config)
                else Preprocessing.from_config(read_json(self.folder / "preprocessor_config.json"))
            )
        except (KeyError, TypeError) as error:
            raise FewtagError(
                f"fewtag cannot run {name}, a model of type {config.get('model_type')!r}. "
                "Use SigLIP at a fixed size, a vision transformer or a convolutional network."
            ) from error
        self.levels = region_levels(self.dim)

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

    def in_half_precision(self) -> "PretrainedEncoder":
        twin = copy.copy(self)
        twin.half, twin.cache_tag = True, cache_key(self.cache_tag, "float16").hex()
        return twin

    def unload(self) -> None:
        """Free the weights, until they are next needed."""
        for loaded in ("network", "_text_side"):
            vars(self).pop(loaded, None)

    def build_network(self) -> nn.Module:
        if is_timm(self._config):
            return TimmImages(self.folder, self._config["architecture"])
        return SiglipImages(self.folder) if self.reads_text else GridImages(self.folder)

    @torch.no_grad()
    def encode_texts(self, texts: list[str]) -> Tensor:
        return self._text_side(texts)

    @cached_property
    def _text_side(self) -> SiglipTexts:
        return SiglipTexts(self.folder)
