"""Choosing the fastest way to run an encoder that this machine gets right."""

import os

from fewtag._common.errors import FewtagError
from fewtag.encoders.base import Encoder
from fewtag.encoders.cache import Cache
from fewtag.encoders.devices import int8_processor
from fewtag.encoders.graphs.encoder import GraphEncoder, SiglipEncoder
from fewtag.encoders.pretrained import PretrainedEncoder

# A narrower network spends its time outside the matrix products.
_NARROWEST_FOR_INT8 = 256


def fastest(encoder: Encoder, cache: Cache) -> Encoder:
    """Return `encoder` in float16 on CUDA, on ONNX Runtime if it is a SigLIP, or as it is."""
    wants_float32 = _float32_wanted()
    if not isinstance(encoder, PretrainedEncoder):
        return encoder
    if encoder.device.startswith("cuda"):
        return encoder if wants_float32 else encoder.in_half_precision()
    if encoder.device == "cpu" and SiglipEncoder.can_run(encoder):
        return in_best_precision(SiglipEncoder, encoder, cache)
    return encoder


def in_best_precision(kind: type[GraphEncoder], base: PretrainedEncoder, cache: Cache) -> Encoder:
    """Return it in 8 bits if that is faster here and gives nearly the same, or else in float32."""
    encoder = kind(base, cache, int8=True)
    is_faster = encoder.dim >= _NARROWEST_FOR_INT8 and int8_processor() is not None
    if is_faster and not _float32_wanted() and encoder.is_faithful("images"):
        return encoder
    return encoder.in_float32()


def _float32_wanted() -> bool:
    precision = (os.environ.get("FEWTAG_PRECISION") or "auto").lower()
    if precision not in ("auto", "float32"):
        raise FewtagError(f"FEWTAG_PRECISION is {precision!r}. Set it to auto or float32.")
    return precision == "float32"
