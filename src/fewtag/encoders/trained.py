"""An encoder whose weights came from `fewtag train`."""

import hashlib
from dataclasses import replace

import numpy as np
import torch
from safetensors.numpy import save
from torch import nn

from fewtag._common.arrays import Arrays
from fewtag._common.errors import FewtagError, first_line
from fewtag.encoders.base import Encoder, TorchEncoder
from fewtag.encoders.cache import cache_key


class TrainedEncoder(TorchEncoder):
    """`base` with other weights. It gives no regions, and no longer matches a text side."""

    def __init__(self, base: Encoder, weights: Arrays) -> None:
        self._base, self._weights = base, weights
        digest = hashlib.sha256(save({key: np.asarray(weights[key], order="C") for key in weights}))
        self.identity = replace(base.identity, fingerprint=digest.hexdigest())
        self.cache_tag = cache_key(base.cache_tag, digest.hexdigest()).hex()
        self.preprocessing, self.device = base.preprocessing, base.device
        self.dim, self.grid = base.dim, base.grid

    def build_network(self) -> nn.Module:
        network = self._base.build_network()
        try:
            network.load_state_dict({key: torch.tensor(one) for key, one in self._weights.items()})
        except RuntimeError as error:
            raise FewtagError(
                f"The trained weights do not fit {self.identity.name} ({first_line(error)}). "
                "Train the model again."
            ) from error
        return network
