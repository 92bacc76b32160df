"""An encoder whose weights came from `fewtag train`."""

import hashlib
from dataclasses import replace

from safetensors.torch import save
from torch import Tensor, nn

from fewtag._common.errors import FewtagError, first_line
from fewtag.encoders.base import Encoder
from fewtag.encoders.cache import cache_key


class TrainedEncoder(Encoder):
    """`base` with other weights. It gives no regions, and no longer matches a text side."""

    def __init__(self, base: Encoder, weights: dict[str, Tensor]) -> None:
        self._base, self._weights = base, weights
        digest = hashlib.sha256(save({key: weights[key].contiguous() for key in weights}))
        self.identity = replace(base.identity, fingerprint=digest.hexdigest())
        self.cache_tag = cache_key(base.cache_tag, digest.hexdigest()).hex()
        self.preprocessing, self.device = base.preprocessing, base.device
        self.dim, self.grid = base.dim, base.grid

    def build_network(self) -> nn.Module:
        network = self._base.build_network()
        try:
            network.load_state_dict(self._weights)
        except RuntimeError as error:
            raise FewtagError(
                f"The trained weights do not fit {self.identity.name} ({first_line(error)}). "
                "Train the model again."
            ) from error
        return network
