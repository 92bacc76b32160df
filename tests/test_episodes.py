from itertools import compress
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score, label_ranking_average_precision_score

from fewtag import FewtagError
from fewtag.labels.table import LabelTable, Row
from fewtag.papers import metrics
from fewtag.papers.batches import stack_episodes
from fewtag.papers.episodes import PairSampler, Sampler
from fewtag.training.shape import Shape


def pool_of(present):
    names = [f"c{column}" for column in range(present.shape[1])]
    rows = [
        (Row(Path(str(at)), "", str(at)), list(compress(names, one)))
        for at, one in enumerate(present)
    ]
    return LabelTable.from_lists(rows, labels=names)


def random_pool(seed, images=80):
    return pool_of(np.random.default_rng(seed).random((images, 12)) < 0.2)


@pytest.mark.parametrize("sampler", ["queries-first", "labels-first"])
@pytest.mark.parametrize("supports", ["any", "multi"])
@pytest.mark.parametrize("seed", range(4))
def test_episodes_are_well_formed(sampler, supports, seed):
    pool, shape = random_pool(seed), Shape(5 + seed, 1 + 2 * seed, None, sampler, supports)
    may_query = np.arange(80) % 5 > 0
    episodes = Sampler(pool, shape, seed, may_query)
    for episode in map(episodes.__getitem__, range(40)):
        images, shown = [*episode.support, *episode.query], pool.present[:, episode.labels]
        assert len(set(images)) == len(images)
        assert len(set(episode.labels)) == shape.ways
        assert len(episode.query) == shape.ways // 2
        assert may_query[episode.query].all()
        assert shown[episode.support].sum(0).min() >= shape.shots
        assert shown[episode.query].sum(1).min() >= (2 if sampler == "queries-first" else 1)
        assert supports == "any" or pool.present[episode.support].sum(1).min() >= 2


def test_an_episode_depends_on_seed_and_index_alone():
    def drawn(seed, order):
        sampler = Sampler(random_pool(0), Shape(6, 2), seed)
        return {index: repr(sampler[index]) for index in order}

    assert drawn(0, range(9)) == drawn(0, reversed(range(9)))
    assert len({*drawn(0, range(9)).values(), *drawn(1, range(9)).values()}) == 18


def test_varied_episodes_have_every_size_and_queries_with_no_label():
    every = list(stack_episodes(Sampler(random_pool(0), Shape(6), 0), range(100), "cpu"))
    assert {int(size) for stack in every for size in stack.kept.sum(1)} == set(range(1, 7))
    assert {int(n) for stack in every for n in stack.varied().truth.sum(-1).flatten()} >= {0, 1, 2}


def test_impossible_requests_are_refused():
    present = np.ones((20, 4), bool)
    present[3:, 2] = False
    assert Sampler(pool_of(present), Shape(3, 5), 0).left_out == ["c2"]
    with pytest.raises(FewtagError, match="'c2' has 3"):
        Sampler(pool_of(present), Shape(4, 5), 0)
    with pytest.raises(FewtagError, match="has 4"):
        Sampler(pool_of(present), Shape(5, 1), 0)
    with pytest.raises(FewtagError, match="labels-first"):
        Sampler(pool_of(np.tile(np.eye(4, dtype=bool), (5, 1))), Shape(4), 0)
    with pytest.raises(FewtagError, match="do not fit"):
        Shape(4, queries=3)


def test_pairs_are_two_images_that_share_a_label():
    pool = random_pool(0, 30)
    pairs = PairSampler(pool, 0, 200)[0]
    assert (pairs.support != pairs.query).all()
    assert (pool.present[pairs.support] & pool.present[pairs.query]).any(1).all()


@pytest.mark.parametrize("seed", range(5))
def test_both_kinds_of_map_agree_with_scikit_learn_also_with_ties(seed):
    generator = torch.Generator().manual_seed(seed)
    scores = torch.randint(5, (30, 6), generator=generator).float()
    truth = (
        (torch.rand(30, 6, generator=generator) < 0.3).float().maximum(torch.eye(6).repeat(5, 1))
    )
    per_image = label_ranking_average_precision_score(truth, scores)
    assert metrics.per_image_ap(scores, truth).mean().item() == pytest.approx(per_image)
    weights = metrics.bootstrap_weights(30, 2, generator)
    for row, found in zip(weights, metrics.per_class_map(scores, truth, weights), strict=True):
        assert found.item() == pytest.approx(
            average_precision_score(truth, scores, sample_weight=row)
        )
    labels = torch.arange(6).expand(3, -1)
    per_label = metrics.per_class_map_of_episodes(
        scores.view(3, 10, 6), truth.view(3, 10, 6), labels
    )
    assert per_label == pytest.approx(average_precision_score(truth, scores))


def test_intervals_resample_images_where_those_are_few():
    random = np.random.default_rng(0)
    for images, units in (
        (np.arange(2000).reshape(400, 5), 2000),
        (random.integers(50, size=(400, 5)), 50),
    ):
        values = random.normal(size=units)
        low, high = metrics.bootstrap_interval(values[images], images, random)
        assert (high - low) / 2 == pytest.approx(1.96 * values.std() / units**0.5, rel=0.15)
