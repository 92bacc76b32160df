"""A method with its weights and the encoder it belongs to. `fewtag train` writes these."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from fewtag._common.arrays import Arrays, nest, unnest
from fewtag._common.errors import FewtagError
from fewtag._common.files import PathLike
from fewtag._common.storage import Format
from fewtag.core.method import Method, Space
from fewtag.encoders.backends import fastest
from fewtag.encoders.base import CONV4, Encoder, Identity
from fewtag.encoders.cache import Cache
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.choose import open_encoder
from fewtag.tagging.migrations import upgrade_model
from fewtag.tagging.registry import (
    DEFAULT_METHOD,
    METHODS,
    MethodLike,
    method_class,
    method_name,
    stored_class,
)

CHECKPOINT = Format("checkpoint", version=4, made_by="fewtag train", checked_from=3)
_COUNTS = ("count.", "open_count.")


@dataclass(frozen=True)
class Design:
    """What it takes to build a model again.

    count_ways: the ways of the episodes that the label count trains on, or 0 for no count.
    count_form: "paper", or "told" for the count that is told the support's counts.
    """

    method: str
    encoder: Identity
    space: Space
    count_ways: int = 0
    count_form: str = "paper"


@dataclass(frozen=True)
class Model:
    """A method with its weights. `backbone` has the encoder's, where training changed them."""

    design: Design
    method: Method[Any]
    backbone: Arrays = field(default_factory=dict)

    @classmethod
    def build(cls, design: Design, method: MethodLike | None = None, seed: int = 0) -> "Model":
        """Return a model with its first weights. `method` is needed if it is not fewtag's own."""
        method_type = stored_class(design.method, method)
        # PyTorch's methods draw their first weights, and may have a label count.
        seeded = getattr(method_type, "seeded", None)
        if seeded:
            told = design.count_form == "told"
            return cls(design, seeded(design.space, seed, design.count_ways, told))
        return cls(design, method_type(design.space))

    @classmethod
    def untrained(cls, method: MethodLike, encoder: Encoder) -> "Model":
        """Return a model with the weights that come with fewtag, for a method that has some."""
        design = Design(method_name(method), encoder.identity, Space(encoder.dim, encoder.grid))
        model = cls.build(design, method)
        model.method.use_shipped_weights(encoder.identity.fingerprint)
        return model

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        """Return the header entries and arrays that a tagger needs, which `unpack` reads."""
        weights = {} if self.method.weights_only_fit else self.method.weights()
        arrays = nest("model.method", weights) | nest("backbone", self.backbone)
        return {"design": asdict(self.design)}, arrays

    @classmethod
    def unpack(
        cls,
        header: Mapping[str, Any],
        arrays: Arrays,
        method: MethodLike | None = None,
        count: bool = True,
    ) -> "Model":
        """Return the model of a tagger or a checkpoint.

        method: the one that the user names, if any.
        count: whether to keep a label count.
        """
        fields = dict(header["design"])
        fields["encoder"] = Identity(**fields["encoder"])
        fields["space"] = Space(**fields["space"])
        design = Design(**fields)
        weights = method_weights(arrays)
        if not count:
            design = replace(design, count_ways=0)
            weights = {key: weights[key] for key in weights if not key.startswith(_COUNTS)}
        model = cls.build(design, method)
        if weights or not model.method.weights_only_fit:
            try:
                model.method.load_weights(weights)
            except RuntimeError as error:
                if design.method in METHODS:
                    raise
                raise FewtagError(
                    f"The stored weights do not fit {type(model.method).__name__} as it is now. "
                    "Restore its layers, or train it again."
                ) from error
        return replace(model, backbone=unnest("backbone", arrays))

    def open_encoder(self, name: PathLike | None, device: str, fast: bool = False) -> CachedEncoder:
        """Return the model's own encoder. `name` says where to find it, if it has moved."""
        cache = Cache()
        encoder = open_encoder(name, device, cache, self.design.encoder, fast)
        if self.backbone:
            from fewtag.encoders.trained import TrainedEncoder

            encoder = TrainedEncoder(encoder, self.backbone)
        return CachedEncoder(fastest(encoder, cache), cache)


def method_weights(arrays: Arrays) -> Arrays:
    """Return the method's weights, from the arrays of a tagger or a checkpoint."""
    return unnest("model.method", upgrade_model(arrays))


def open_model(
    checkpoint: PathLike | None,
    method: MethodLike | None,
    encoder: PathLike | None,
    device: str,
    count: bool = True,
    fast: bool = False,
) -> tuple[Model, CachedEncoder]:
    """Return what `--model`, `--method`, `--encoder` and `--fast` name together.

    count: whether to keep a checkpoint's label count.
    """
    # First, so that a misspelt method costs no download and is not taken for a damaged file.
    named_class = None if method is None else method_class(method)
    if checkpoint is not None:
        with CHECKPOINT.open(Path(checkpoint)) as (header, arrays):
            model = Model.unpack(header, arrays, named_class, count)
        return model, model.open_encoder(encoder, device, fast)
    if encoder == CONV4:
        raise FewtagError("conv4 has no weights until `fewtag train` makes them. Give --model.")
    cache = Cache()
    frozen = open_encoder(encoder, device, cache, fast=fast)
    model = Model.untrained(named_class or DEFAULT_METHOD, frozen)
    return model, CachedEncoder(fastest(frozen, cache), cache)
