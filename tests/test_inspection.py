"""A production line, on made-up patches: most parts are sound, and a flaw is one odd patch."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from test_regions import normal, prepared, task_of

from fewtag.core.method import Space
from fewtag.encoders.features import Features
from fewtag.encoders.views import WHOLE, Encoded
from fewtag.encoders.windows import patch_layout, window_layout
from fewtag.regions.bags import PATCHES
from fewtag.regions.method import Regions
from fewtag.regions.oddness import Reference, oddness_of

DIM, SIDE = 64, 8
TEXTURES, FLAWS = np.eye(DIM)[:4], np.eye(DIM)[10:13]


def parts(kinds, seed):
    """`kinds` has the flaw of each part, or -1. Returns the parts, and the flaws' patches."""
    random, count = np.random.default_rng(seed), len(kinds)
    patches = 6 * TEXTURES[random.integers(4, size=(count, 1 + SIDE**2))]
    patches += random.normal(size=patches.shape) * 0.3
    places = random.integers(SIDE**2, size=count)
    for part in np.flatnonzero(kinds >= 0):
        patches[part, 1 + places[part]] += 7 * FLAWS[kinds[part]]
    main = Features.of(normal(count, 10, DIM, seed=seed) + 4, window_layout(14, (3,)))
    return Encoded({WHOLE: main, PATCHES: Features.of(patches, patch_layout(SIDE))}), places


def line(count, seed, flaws=(0, 1, 2)):
    random = np.random.default_rng(seed)
    kinds = np.where(random.random(count) < 0.15, random.choice(flaws, count), -1)
    return *parts(kinds, seed), kinds


@pytest.fixture(scope="module")
def folder():
    return prepared(line(150, 1)[0])


def fitted(folder, kinds, labels, **more):
    kinds = np.array(kinds, int)
    method, ready = folder
    return method.fit(task_of(parts(kinds, 0)[0], kinds[:, None] == labels, **more), ready)


@pytest.mark.parametrize("count", [1, 100, 1024])
def test_pruned_oddness_against_scikit_learn(count):
    pictures = line(60, 0)[0]
    bags = pictures.features(PATCHES)
    reference = Reference.sample(bags, np.arange(20)).patches[:count]
    oracle = NearestNeighbors(n_neighbors=1, metric="cosine").fit(reference)
    oddness, boxes = oddness_of(pictures[20:], PATCHES, reference)
    for patches, value, box in zip(bags.regions[20:], oddness, boxes, strict=True):
        distances = oracle.kneighbors(patches.astype(float))[0][:, 0]
        assert value == pytest.approx(np.log(np.sort(distances)[-4:].mean()), abs=1e-4)
        y, x = divmod(distances.argmax(), SIDE)
        np.testing.assert_allclose(box, (np.array([x - 1, y - 1, x + 2, y + 2]) / SIDE).clip(0, 1))


@pytest.mark.parametrize("sound", [0, 40])
def test_the_unusual_label_finds_any_flaw_and_says_where(folder, sound):
    model = fitted(folder, [-1] * sound, [9], unusual=0)
    pictures, places, kinds = line(400, 2)
    found = model.predict(pictures)
    rejected = found.scores[:, 0] >= model.cuts[0]
    assert roc_auc_score(kinds >= 0, found.scores[:, 0]) > 0.99
    assert rejected[kinds >= 0].mean() > 0.95
    assert rejected[kinds < 0].mean() < 0.1
    centres = found.boxes[kinds >= 0, 0].reshape(-1, 2, 2).mean(1) * SIDE
    wanted = np.stack(np.divmod(places[kinds >= 0], SIDE)[::-1], 1) + 0.5
    assert np.abs(centres - wanted).max() <= 0.5


def test_the_budget_of_false_rejects_is_kept(folder):
    sound = parts(np.full(600, -1), 3)[0]
    for budget in (0.02, 0.2):
        model = fitted(folder, [-1] * 150, [9], unusual=0, false_rejects=budget)
        rejected = model.predict(sound).scores[:, 0] >= model.cuts[0]
        assert budget / 4 <= rejected.mean() <= 1.6 * budget


def test_flaws_are_told_apart_and_sound_parts_pass_with_no_flag(folder):
    model = fitted(folder, [0, 1, 2] * 5, [0, 1, 2])
    assert "stand out" in " ".join(model.choices)
    pictures, _, kinds = line(400, 2)
    tags = model.predict(pictures).scores >= model.cuts
    assert (tags == (kinds[:, None] == [0, 1, 2]))[kinds >= 0].all(1).mean() > 0.9
    assert tags[kinds < 0].any(1).mean() < 0.1


def test_a_new_kind_of_flaw_is_rejected_beside_known_ones(folder):
    model = fitted(folder, [0, 1] * 5 + [-1] * 20, [0, 1, 9], unusual=2)
    restored = Regions(Space(DIM)).restore(model.state(), model.checks)
    scores = restored.predict(parts(np.full(30, 2), 5)[0]).scores
    assert (scores[:, 2] >= model.cuts[2]).mean() > 0.9


def test_oddness_switches_itself_off_where_no_part_is_sound():
    every_one_flawed = prepared(parts(np.arange(150) % 3, 1)[0])
    assert fitted(every_one_flawed, [0, 1, 2] * 5, [0, 1, 2]).inspection is None


def test_near_copies_of_a_sound_example_do_not_vouch_for_it(folder):
    """If they did, it would seem perfectly ordinary, and the cut would reject every new part."""
    method, ready = folder
    task = task_of(parts(np.full(20, -1), 0)[0], np.zeros((20, 1), bool), unusual=0)
    twice = np.tile(np.arange(20), 2)
    model = method.fit(
        replace(task, examples=task.examples[twice], answers=task.answers[twice]), ready
    )
    rejected = model.predict(parts(np.full(200, -1), 3)[0]).scores >= model.cuts
    assert rejected.mean() < 0.15
