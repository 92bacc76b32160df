"""Stand-ins for everyday photos, drawn from built-in statistics of the default encoder."""

import functools
from importlib.resources import as_file, files

import numpy as np

from fewtag._common.arrays import Arrays, Floats, unit
from fewtag._common.storage import Format
from fewtag.encoders.base import Encoder
from fewtag.encoders.features import Features, Layout

STATISTICS = Format("background", version=1, made_by="benchmarks/background.py")
_DRAWN = 96
_RANK = 96


def generic_photos(encoder: Encoder) -> Features:
    """Return always the same features, or none for an encoder other than the default."""
    fingerprint, statistics = _built_in()
    if encoder.identity.fingerprint != fingerprint:
        return Features.empty(encoder.dim, encoder.layout)
    return draw(statistics, encoder.layout, _DRAWN, np.random.default_rng(0))


def summarise(features: Features) -> Arrays:
    """Return a Gaussian model of how images differ from each other, and windows from their image.

    mean: (scales, dim). between: (rank, scales, dim), the factors of an image's mean windows.
    within: (scales - 1, rank, dim), those of a region around that mean. noise: (scales,), the rest.
    """
    units = features.unit_vectors()
    image_count, _, dim = units.shape
    windows_by_scale = [units[:, run] for run in features.layout.runs]
    image_means = np.stack([windows.mean(1) for windows in windows_by_scale], 1)
    mean = image_means.mean(0)
    between = _factors((image_means - mean).reshape(image_count, -1)).reshape(-1, *mean.shape)

    factors_by_scale = []
    for regions in windows_by_scale[1:]:
        centred = regions - regions.mean(1, keepdims=True)
        factors_by_scale.append(_factors(centred.reshape(-1, dim)))
    within = np.stack(factors_by_scale)

    explained = (between**2).sum((0, 2))
    explained[1:] += (within**2).sum((1, 2))
    totals = np.stack([windows.reshape(-1, dim).var(0).sum() for windows in windows_by_scale])
    return {
        "mean": mean,
        "between": between.astype(np.float16),
        "within": within.astype(np.float16),
        "noise": np.sqrt(((totals - explained) / dim).clip(0)),
    }


def draw(statistics: Arrays, layout: Layout, count: int, random: np.random.Generator) -> Features:
    """Return `count` made-up images, from the model that `summarise` gave."""

    def normal(*shape: int) -> Floats:
        return random.standard_normal((count, *shape), np.float32)

    between = statistics["between"].astype(np.float32)
    within = statistics["within"].astype(np.float32)
    image_means = statistics["mean"] + np.tensordot(normal(len(between)), between, 1)
    dim = image_means.shape[2]
    noise = statistics["noise"][layout.scales, None] * normal(len(layout.scales), dim)
    vectors = image_means[:, layout.scales] + noise
    for factors, run in zip(within, layout.runs[1:], strict=True):
        vectors[:, run] += normal(run.stop - run.start, len(factors)) @ factors
    return Features.of(unit(vectors), layout)


def _factors(centred: Floats) -> Floats:
    """Return (rank, dim): the strongest directions of `centred` (rows, dim), times their spread."""
    variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
    return (directions * np.sqrt(variances.clip(0))).T[-_RANK:]


@functools.cache
def _built_in() -> tuple[str, Arrays]:
    resource = files("fewtag.encoders").joinpath("generic.safetensors")
    with as_file(resource) as path, STATISTICS.open(path) as (header, statistics):
        return header["encoder"], statistics
