"""Choosing the fastest way to run an encoder that this machine gets right."""

import logging
import os
import platform
from importlib.metadata import version

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, interpolate

from fewtag._common.errors import FewtagError, first_line
from fewtag.encoders.base import Encoder
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.int8.encoder import Int8Encoder
from fewtag.encoders.pretrained import PretrainedEncoder

log = logging.getLogger(__name__)
# A narrower network spends its time outside the matrix products.
_NARROWEST_FOR_INT8 = 256
_LEAST_COSINE = 0.98
_TEST_TEXTS = ["a photo of a red boat.", "Crème brûlée"]


def fastest(encoder: Encoder, cache: Cache) -> Encoder:
    """`encoder` in half precision on CUDA, in 8 bits on a processor that has them, or as it is."""
    if not isinstance(encoder, PretrainedEncoder) or _float32_wanted():
        return encoder
    if encoder.device.type == "cuda":
        return encoder.in_half_precision()
    suitable = encoder.reads_text and encoder.dim >= _NARROWEST_FOR_INT8
    if encoder.device.type != "cpu" or not suitable or not (processor := int8_processor()):
        return encoder
    fast = Int8Encoder(encoder, cache)
    key = cache_key(fast.cache_tag, "check", processor, version("onnxruntime"))
    if not (verdict := cache.get([key]).get(key)):
        verdict = b"good" if _agrees(fast, encoder) else b"bad"
        cache.put({key: verdict})
        encoder.unload()
    return fast if verdict == b"good" else encoder


def int8_processor() -> str | None:
    """What this processor has, if that makes 8 bits faster. The runtime adds VNNI and AMX."""
    machine, vectors = platform.machine().lower(), torch.backends.cpu.get_cpu_capability()
    if machine in ("arm64", "aarch64") or vectors.startswith(("AVX2", "AVX512")):
        return f"{machine} {vectors} {platform.processor()}"
    return None


def _float32_wanted() -> bool:
    precision = (os.environ.get("FEWTAG_PRECISION") or "auto").lower()
    if precision not in ("auto", "float32"):
        raise FewtagError(f"FEWTAG_PRECISION is {precision!r}. Set it to auto or float32.")
    return precision == "float32"


def _agrees(fast: Encoder, exact: Encoder) -> bool:
    pixels = _test_pictures(exact.preprocessing.side)

    def vectors(encoder: Encoder) -> list[Tensor]:
        images = encoder.encode_images(pixels)
        return [images.whole, images.regions.float(), encoder.encode_texts(_TEST_TEXTS)]

    wanted = vectors(exact)
    try:
        pairs = zip(vectors(fast), wanted, strict=True)
        cosine = torch.stack([cosine_similarity(*pair, dim=-1).mean() for pair in pairs]).min()
    except Exception as error:  # The runtime's errors share no base, and float32 still works.
        log.warning("The encoder cannot run in 8 bits (%s). Using float32.", first_line(error))
        return False
    if not (good := bool(cosine >= _LEAST_COSINE)):
        log.warning("In 8 bits the encoder is off (cosine %.3f). Using float32.", cosine)
    return good


def _test_pictures(side: int) -> Tensor:
    """(4, 3, side, side), uint8: coloured patches of several sizes."""
    generator = torch.Generator().manual_seed(0)
    layers = [torch.rand(4, 3, cells, cells, generator=generator) for cells in (3, 7, 20)]
    return (torch.stack([interpolate(one, side) for one in layers]).mean(0) * 255).byte()
