"""Opening an encoder by name."""

from fewtag._common.errors import FewtagError
from fewtag._common.extras import require
from fewtag._common.files import PathLike
from fewtag.encoders.base import CONV4, DEFAULT_ENCODER, Encoder, Identity
from fewtag.encoders.cache import Cache
from fewtag.encoders.devices import choose_device
from fewtag.encoders.pretrained import PretrainedEncoder


def open_encoder(
    name: PathLike | None, device: str, cache: Cache, expected: Identity | None = None
) -> Encoder:
    """The encoder called `name`, or else the `expected` one, or else the default."""
    name = str(name or (expected.name if expected else DEFAULT_ENCODER))
    revision = expected.revision if expected and name == expected.name else None
    encoder: Encoder
    if name == CONV4:
        require("torch", f"The encoder {CONV4}")
        from fewtag.encoders.conv4 import Conv4Encoder

        encoder = Conv4Encoder(choose_device(device))
    else:
        encoder = PretrainedEncoder(name, choose_device(device), cache, revision)
    if expected and encoder.identity.fingerprint != expected.fingerprint:
        raise FewtagError(
            f"This file was made with the encoder {expected.name}, and {name} has other weights "
            "or preprocessing. Give --encoder the original, or fit again."
        )
    return encoder
