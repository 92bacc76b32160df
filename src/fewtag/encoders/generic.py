"""Stand-ins for everyday photos, drawn from built-in statistics of the default encoder."""

import functools
from importlib.resources import as_file, files

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fewtag._common.storage import Format, Tensors
from fewtag.encoders.base import Encoder
from fewtag.encoders.features import Features

STATISTICS = Format("background", version=1, made_by="benchmarks/background.py")
_DRAWN = 128
_RANK = 96


def generic_photos(encoder: Encoder) -> Features:
    """Always the same features. There are none for an encoder other than the default."""
    fingerprint, features = _built_in()
    if encoder.identity.fingerprint == fingerprint:
        return features
    return Features.empty(encoder.dim, encoder.levels)


def summarise(features: Features) -> Tensors:
    """A Gaussian model: how images differ from each other, and windows from their image."""
    parts = features.unit_vectors().split((1, *features.levels), 1)
    per_image = torch.stack([part.mean(1) for part in parts], 1)
    mean = per_image.mean(0)
    within = [_factors((part - part.mean(1, keepdim=True)).flatten(0, 1)) for part in parts[1:]]
    between = _factors((per_image - mean).flatten(1)).unflatten(1, mean.shape)
    explained = between.square().sum((0, 2))
    explained[1:] += torch.stack(within).square().sum((1, 2))
    totals = torch.stack([(part - part.mean((0, 1))).square().sum(-1).mean() for part in parts])
    return {
        "levels": torch.tensor(features.levels),
        "mean": mean,
        "between": between.half(),
        "within": torch.stack(within).half(),
        "noise": ((totals - explained) / mean.shape[1]).clamp_min(0).sqrt(),
    }


def draw(statistics: Tensors, count: int, generator: torch.Generator) -> Features:
    def normal(*shape: int) -> Tensor:
        return torch.randn(count, *shape, generator=generator)

    levels, between = tuple(statistics["levels"].tolist()), statistics["between"].float()
    images = statistics["mean"] + torch.einsum("ir,rld->ild", normal(len(between)), between)
    parts = []
    for level, windows in enumerate((1, *levels)):
        part = images[:, level, None] + statistics["noise"][level] * normal(
            windows, images.shape[2]
        )
        if level:
            within = statistics["within"][level - 1].float()
            part += normal(windows, len(within)) @ within
        parts.append(normalize(part, dim=-1))
    return Features.of(parts[0][:, 0], torch.cat(parts[1:], 1), levels)


def _factors(centred: Tensor) -> Tensor:
    """(rank, dim): the strongest directions of `centred` (rows, dim), each times its spread."""
    variances, directions = torch.linalg.eigh(centred.T @ centred / len(centred))
    return (directions * variances.clamp_min(0).sqrt()).T[-_RANK:]


@functools.cache
def _built_in() -> tuple[str, Features]:
    resource = files("fewtag.encoders").joinpath("generic.safetensors")
    with as_file(resource) as path, STATISTICS.open(path) as (header, statistics):
        return header["encoder"], draw(statistics, _DRAWN, torch.Generator().manual_seed(0))
