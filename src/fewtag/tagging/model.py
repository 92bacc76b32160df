"""A method with its weights and the encoder it belongs to. `fewtag train` writes these."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor, nn

from fewtag._common.errors import FewtagError
from fewtag._common.files import PathLike
from fewtag._common.storage import Format, Tensors, nest, unnest
from fewtag.core.method import Space, Task
from fewtag.encoders.backends import fastest
from fewtag.encoders.base import Encoder, Identity
from fewtag.encoders.cache import Cache
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.choose import open_encoder
from fewtag.encoders.conv4 import CONV4
from fewtag.encoders.features import Features
from fewtag.encoders.trained import TrainedEncoder
from fewtag.papers.count import LabelCount, OpenCount
from fewtag.papers.methods.episodic import EpisodicMethod
from fewtag.tagging.registry import DEFAULT_METHOD, method_class

CHECKPOINT = Format("checkpoint", version=2, made_by="fewtag train")


@dataclass(frozen=True)
class Design:
    """What it takes to build a model again.

    count_ways: the ways of the episodes that the label count trains on, or 0 for no count.
    """

    method: str
    encoder: Identity
    space: Space
    count_ways: int = 0


class Model(nn.Module):
    def __init__(self, design: Design, seed: int = 0) -> None:
        super().__init__()
        self.design = design
        with seeded(seed):
            self.method = method_class(design.method)(design.space)
            counts = design.count_ways > 0
            self.count = LabelCount(design.space.dim, design.count_ways) if counts else None
            self.open_count = OpenCount() if counts else None
        self.backbone: Tensors = {}
        """The encoder's weights, where training changed them."""
        self.eval()

    @classmethod
    def untrained(cls, method: str, encoder: Encoder) -> "Model":
        """With the weights that come with fewtag, for a method that has some."""
        model = cls(Design(method, encoder.identity, Space(encoder.dim, encoder.grid)))
        model.method.use_shipped_weights(encoder.identity.fingerprint)
        return model

    def pack(self) -> tuple[dict[str, Any], Tensors]:
        """The header entries and tensors that a tagger needs, which `unpack` reads."""
        weights = {} if self.method.weights_only_fit else self.state_dict()
        tensors = nest("model", weights) | nest("backbone", self.backbone)
        return {"design": asdict(self.design)}, tensors

    @classmethod
    def unpack(cls, header: Mapping[str, Any], tensors: Tensors) -> "Model":
        fields = header["design"]
        parts = {"encoder": Identity(**fields["encoder"]), "space": Space(**fields["space"])}
        model = cls(Design(**fields | parts))
        if (weights := unnest("model", tensors)) or not model.method.weights_only_fit:
            model.load_state_dict(weights)
        model.backbone = unnest("backbone", tensors)
        return model

    @torch.no_grad()
    def count_voters(self, task: Task) -> Tensors:
        """What `count_labels` needs of a task, shaped as one episode."""
        embed = cast(EpisodicMethod, self.method).embed
        return {
            "support": embed(task.examples.whole)[None],
            "targets": task.present.float()[None],
            "centre": embed(task.background.whole).mean(0)[None, None],
        }

    def count_labels(self, voters: Tensors, images: Features) -> Tensor:
        """(images,): how many of the task's labels each image has, which may be none."""
        query = cast(EpisodicMethod, self.method).embed(images.whole)[None]
        return cast(OpenCount, self.open_count).predict(query=query, **voters)[0]

    def open_encoder(self, name: PathLike | None, device: torch.device) -> CachedEncoder:
        """The model's own encoder. `name` says where to find it, if it has moved."""
        cache = Cache()
        encoder = open_encoder(name, device, cache, self.design.encoder)
        if self.backbone:
            encoder = TrainedEncoder(encoder, self.backbone)
        return CachedEncoder(fastest(encoder, cache), cache)


def open_model(
    checkpoint: PathLike | None, method: str | None, encoder: PathLike | None, device: torch.device
) -> tuple[Model, CachedEncoder]:
    """What `--model`, `--method` and `--encoder` name together."""
    if checkpoint is not None:
        with CHECKPOINT.open(Path(checkpoint)) as (header, tensors):
            model = Model.unpack(header, tensors)
        if method not in (None, model.design.method):
            raise FewtagError(
                f"{checkpoint} holds the method {model.design.method}. Leave --method out."
            )
        return model, model.open_encoder(encoder, device)
    method = method or DEFAULT_METHOD
    method_class(method)  # A misspelt method should not cost a download.
    if encoder == CONV4:
        raise FewtagError("conv4 has no weights until `fewtag train` makes them. Give --model.")
    cache = Cache()
    frozen = open_encoder(encoder, device, cache)
    return Model.untrained(method, frozen), CachedEncoder(fastest(frozen, cache), cache)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For layers, which take no generator: seed the CPU's global one, and restore it after."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
