"""An encoder whose weights came from `fewtag train`."""

import hashlib
from dataclasses import replace

import numpy as np
import torch
from safetensors.numpy import save
from torch import nn

from fewtag._common.arrays import Arrays
from fewtag._common.errors import FewtagError, first_line
from fewtag.encoders.base import Encoder
from fewtag.encoders.cache import cache_key
from fewtag.encoders.torch_encoder import TorchEncoder


class TrainedEncoder(TorchEncoder):
    """`base` with other weights. It gives no regions, and no longer matches a text side."""

    def __init__(self, base: Encoder, weights: Arrays) -> None:
        self._base = base
        self._weights = weights
        contiguous = {key: np.asarray(array, order="C") for key, array in weights.items()}
        fingerprint = hashlib.sha256(save(contiguous)).hexdigest()
        self.identity = replace(base.identity, fingerprint=fingerprint)
        self.cache_tag = cache_key(base.cache_tag, fingerprint).hex()
        self.preprocessing = base.preprocessing
        self.device = base.device
        self.dim = base.dim
        self.grid = base.grid

    def build_network(self) -> nn.Module:
        """Return the base's network with the trained weights."""
        network = self._base.build_network()
        tensors = {key: torch.tensor(array) for key, array in self._weights.items()}
        try:
            network.load_state_dict(tensors)
        except RuntimeError as error:
            raise FewtagError(
                f"The trained weights do not fit {self.identity.name} ({first_line(error)}). "
                "Train the model again."
            ) from error
        return network
