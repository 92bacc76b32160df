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
    """Always the same features. There are none for an encoder other than the default."""
    fingerprint, statistics = _built_in()
    if encoder.identity.fingerprint != fingerprint:
        return Features.empty(encoder.dim, encoder.layout)
    return draw(statistics, encoder.layout, _DRAWN, np.random.default_rng(0))


def summarise(features: Features) -> Arrays:
    """A Gaussian model: how images differ from each other, and windows from their image."""
    units, dim = features.unit_vectors(), features.whole.shape[1]
    parts = [units[:, run] for run in features.layout.runs]
    per_image = np.stack([part.mean(1) for part in parts], 1)
    mean = per_image.mean(0)
    within = np.stack(
        [_factors((part - part.mean(1, keepdims=True)).reshape(-1, dim)) for part in parts[1:]]
    )
    between = _factors((per_image - mean).reshape(len(units), -1)).reshape(-1, *mean.shape)
    explained = (between**2).sum((0, 2))
    explained[1:] += (within**2).sum((1, 2))
    totals = np.stack([part.reshape(-1, dim).var(0).sum() for part in parts])
    return {
        "mean": mean,
        "between": between.astype(np.float16),
        "within": within.astype(np.float16),
        "noise": np.sqrt(((totals - explained) / dim).clip(0)),
    }


def draw(statistics: Arrays, layout: Layout, count: int, random: np.random.Generator) -> Features:
    def normal(*shape: int) -> Floats:
        return random.standard_normal((count, *shape), np.float32)

    between, within = (statistics[key].astype(np.float32) for key in ("between", "within"))
    images = statistics["mean"] + np.tensordot(normal(len(between)), between, 1)
    noise = statistics["noise"][layout.scales, None] * normal(len(layout.scales), images.shape[2])
    vectors = images[:, layout.scales] + noise
    for factors, run in zip(within, layout.runs[1:], strict=True):
        vectors[:, run] += normal(run.stop - run.start, len(factors)) @ factors
    return Features.of(unit(vectors), layout)


def _factors(centred: Floats) -> Floats:
    """(rank, dim): the strongest directions of `centred` (rows, dim), each times its spread."""
    variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
    return (directions * np.sqrt(variances.clip(0))).T[-_RANK:]


@functools.cache
def _built_in() -> tuple[str, Arrays]:
    resource = files("fewtag.encoders").joinpath("generic.safetensors")
    with as_file(resource) as path, STATISTICS.open(path) as (header, statistics):
        return header["encoder"], statistics
