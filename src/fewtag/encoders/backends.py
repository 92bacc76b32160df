"""Choosing the fastest way to run an encoder that this machine gets right."""

import logging
import os
import platform
from collections.abc import Callable

import numpy as np

from fewtag._common.arrays import unit
from fewtag._common.errors import FewtagError, first_line
from fewtag.encoders.base import Encoder
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.graphs.encoder import GraphEncoder, SiglipEncoder
from fewtag.encoders.graphs.runtime import onnx_runtime
from fewtag.encoders.pretrained import PretrainedEncoder

log = logging.getLogger(__name__)
# A narrower network spends its time outside the matrix products.
_NARROWEST_FOR_INT8 = 256
_LEAST_COSINE = 0.98


def fastest(encoder: Encoder, cache: Cache) -> Encoder:
    """`encoder` in half precision on CUDA, on ONNX Runtime if it is a SigLIP, or as it is."""
    float32 = _float32_wanted()
    if not isinstance(encoder, PretrainedEncoder):
        return encoder
    if encoder.device.startswith("cuda"):
        return encoder if float32 else encoder.in_half_precision()
    if encoder.device == "cpu" and SiglipEncoder.can_run(encoder):
        return in_best_precision(lambda int8: SiglipEncoder(encoder, cache, int8), cache)
    return encoder


def in_best_precision(make: Callable[[bool], GraphEncoder], cache: Cache) -> GraphEncoder:
    """`make(True)`, in 8 bits, if that is faster here and agrees with `make(False)`."""
    fast, exact = make(True), make(False)
    if _float32_wanted() or fast.dim < _NARROWEST_FOR_INT8 or not (processor := int8_processor()):
        return exact
    key = cache_key(fast.cache_tag, "check", processor, onnx_runtime().__version__)
    try:
        verdict = cache.once(key, lambda: b"good" if _agrees(fast, exact) else b"bad", "check")
    except FewtagError:
        raise
    except Exception as error:  # The runtime's errors share no base.
        # The cause may pass, as a lack of memory does, so the next run tries again.
        log.warning("8 bits failed (%s). Using float32 for this run.", first_line(error))
        return exact
    return fast if verdict == b"good" else exact


def int8_processor() -> str | None:
    """What this processor has, if that makes 8 bits faster. The runtime adds VNNI and AMX."""
    machine, vectors = platform.machine().lower(), _vector_extensions()
    if machine in ("arm64", "aarch64") or {"AVX2", "X86_V3"} & set(vectors):
        return " ".join([machine, *vectors])
    return None


def _vector_extensions() -> list[str]:
    extensions = np.show_config(mode="dicts")["SIMD Extensions"]
    return [*extensions.get("baseline", []), *extensions.get("found", [])]


def _float32_wanted() -> bool:
    precision = (os.environ.get("FEWTAG_PRECISION") or "auto").lower()
    if precision not in ("auto", "float32"):
        raise FewtagError(f"FEWTAG_PRECISION is {precision!r}. Set it to auto or float32.")
    return precision == "float32"


def _agrees(fast: GraphEncoder, exact: GraphEncoder) -> bool:
    pairs = zip(exact.test_vectors(), fast.test_vectors(), strict=True)
    cosine = np.min([(unit(one) * unit(other)).sum(-1).mean() for one, other in pairs])
    if not (good := bool(cosine >= _LEAST_COSINE)):
        log.warning("In 8 bits the encoder is off (cosine %.3f). Using float32.", cosine)
    return good
