"""The second encoder, which sees fine texture: every patch of a large view is a region."""

from dataclasses import replace

from fewtag._common.arrays import Arrays
from fewtag.encoders.backends import in_best_precision
from fewtag.encoders.base import PATCH_ENCODER, Encoder
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.graphs.encoder import GraphEncoder, Tower
from fewtag.encoders.graphs.tensors import Weights
from fewtag.encoders.pretrained import PretrainedEncoder
from fewtag.encoders.windows import patch_layout

_SIDE = 448


class PatchEncoder(GraphEncoder):
    """DINOv2 on a view of 448 pixels."""

    def __init__(self, base: PretrainedEncoder, cache: Cache, int8: bool) -> None:
        super().__init__(base, cache, int8)
        self.preprocessing = replace(base.preprocessing, side=_SIDE)
        self.layout = patch_layout(_SIDE // base.config["patch_size"])
        self.cache_tag = cache_key(self.cache_tag, "patches", _SIDE).hex()

    def convert(self, tower: Tower) -> Arrays:
        """Return the graph for images, which is the only one."""
        from fewtag.encoders.graphs.dinov2 import patch_graph

        weights = Weights(self.base.folder)
        return patch_graph(weights, self.base.config, self.preprocessing, self.int8)


def open_patch_encoder(cache: Cache) -> Encoder:
    """Return the patch encoder, downloading and converting it the first time."""
    base = PretrainedEncoder(PATCH_ENCODER, "cpu", cache)
    return in_best_precision(PatchEncoder, base, cache)
