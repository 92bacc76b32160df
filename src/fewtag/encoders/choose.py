"""Opening an encoder by name."""

from fewtag._common.errors import FewtagError
from fewtag._common.extras import require
from fewtag._common.files import PathLike
from fewtag.encoders.base import CONV4, DEFAULT_ENCODER, Encoder, Identity
from fewtag.encoders.cache import Cache
from fewtag.encoders.devices import choose_device
from fewtag.encoders.pretrained import PretrainedEncoder


def open_encoder(
    name: PathLike | None,
    device: str,
    cache: Cache,
    expected: Identity | None = None,
    fast: bool = False,
) -> Encoder:
    """Return the encoder called `name`, or else the `expected` one, or else the default.

    `expected` is what a stored file was made with, and that includes whether it was `fast`.
    """
    if expected is None:
        encoder = _open(str(name or DEFAULT_ENCODER), device, cache)
        return _made_fast(encoder) if fast else encoder
    if fast and not expected.fast:
        raise FewtagError("This file was made without --fast. Leave it out, or fit again with it.")
    name = str(name or expected.name)
    revision = expected.revision if name == expected.name else None
    encoder = _open(name, device, cache, revision)
    if encoder.identity.fingerprint != expected.fingerprint:
        raise FewtagError(
            f"This file was made with the encoder {expected.name}, and {name} has other weights "
            "or preprocessing. Give --encoder the original, or fit again."
        )
    return _made_fast(encoder) if expected.fast else encoder


def _open(name: str, device: str, cache: Cache, revision: str | None = None) -> Encoder:
    if name != CONV4:
        return PretrainedEncoder(name, choose_device(device), cache, revision)
    require("torch", f"The encoder {CONV4}")
    from fewtag.encoders.conv4 import Conv4Encoder

    return Conv4Encoder(choose_device(device))


def _made_fast(encoder: Encoder) -> Encoder:
    if not isinstance(encoder, PretrainedEncoder) or not encoder.reads_text:
        raise FewtagError(
            f"--fast needs the default encoder or another SigLIP, and {encoder.identity.name} is "
            "none. Leave out --fast or --encoder."
        )
    return encoder.with_fewer_tokens()
