"""Skipping tiles: it saves work where the whole picture shows where to look, and only there."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from PIL import Image, ImageDraw
from sklearn.metrics import average_precision_score

from fewtag import Tagger
from fewtag.core.method import Space
from fewtag.core.task import Background, Mark, Task
from fewtag.encoders.crops import Cropper
from fewtag.encoders.features import Features
from fewtag.encoders.views import WHOLE
from fewtag.encoders.windows import window_layout
from fewtag.labels.table import Answer
from fewtag.regions.bags import tile_views
from fewtag.regions.method import Regions
from fewtag.regions.settings import Settings
from fewtag.regions.skipping import expected_precision, safe_gate
from fewtag.tagging.pictures import StoredPictures

DIM, SIZE, LAYOUT = 32, (1600, 800), window_layout(14, (7,))
TILES = tile_views(4, *SIZE, Settings.tile_overlap)
THINGS = np.eye(3, DIM, dtype=np.float32)
SOMETHING = np.eye(DIM, dtype=np.float32)[-1]


def scenes(count, seed, glimpsed=(0, 1, 2)):
    """Tiles tell three small things apart. The whole view sees only that something is there."""
    random = np.random.default_rng(seed)
    present, places = random.random((count, 3)) < 0.2, random.random((count, 3, 2))
    held = {}
    for view in (WHOLE, *TILES):
        layout, vectors = LAYOUT.within(view.frame), random.normal(size=(count, 50, DIM))
        for picture, label in np.argwhere(present):
            place = places[picture, label]
            inside = ((layout.boxes[:, :2] <= place) & (place < layout.boxes[:, 2:])).all(1)
            look = SOMETHING * (label in glimpsed) if view == WHOLE else THINGS[label]
            vectors[picture, 1:][inside[1:]] += 14 * look
        held[view] = Features.of(vectors, layout)
    return StoredPictures(held, np.tile(SIZE, (count, 1))), present, places


def task_of(glimpsed=(0, 1, 2), detail=None):
    examples, present, places = scenes(30, 0, glimpsed)
    boxes = np.concatenate([places - 0.01, places + 0.01], -1)
    marks = [Mark(*at, tuple(boxes[tuple(at)])) for at in np.argwhere(present).tolist()]
    answers = np.where(present, Answer.YES, Answer.NO).astype(np.uint8)
    return Task(examples, answers, marks=marks, detail=detail)


def prepared(folder):
    return Regions(Space(DIM)).prepare(Background(folder, folder.features()[:0]))


def model_of(folder, glimpsed=(0, 1, 2), detail=None):
    return Regions(Space(DIM)).fit(task_of(glimpsed, detail), prepared(folder))


@pytest.fixture(scope="module")
def gated():
    return model_of(scenes(120, 1)[0])


def test_most_tiles_are_skipped_and_the_ranking_stays(gated):
    pictures, truth, places = scenes(200, 2)
    assert gated.gate.chosen(pictures.features()).mean() < 0.5
    found, every = (one.predict(pictures) for one in (gated, replace(gated, gate=None)))
    precisions = [average_precision_score(truth, one.scores) for one in (found, every)]
    assert precisions[0] >= precisions[1] - 0.01 >= 0.95
    apart = [np.abs(one.boxes.reshape(-1, 3, 2, 2).mean(2) - places) for one in (found, every)]
    assert apart[0][truth].mean() <= apart[1][truth].mean()


def test_a_result_needs_no_skipped_tile_and_no_other_picture(gated):
    pictures, others = scenes(20, 2)[0], scenes(20, 3)[0]
    held, skipped = dict(pictures.held), ~gated.gate.chosen(pictures.features())
    for tile, rows in zip(TILES, skipped.T, strict=True):
        regions = np.where(rows[:, None, None], others.held[tile].regions, held[tile].regions)
        held[tile] = replace(held[tile], regions=regions)
    wanted, spoiled = gated.predict(pictures), replace(pictures, held=held)
    alone = [gated.predict(spoiled[row : row + 1]) for row in range(20)]
    np.testing.assert_allclose(np.vstack([one.scores for one in alone]), wanted.scores, atol=1e-4)
    np.testing.assert_allclose(np.vstack([one.boxes for one in alone]), wanted.boxes, atol=1e-4)


@pytest.mark.parametrize("glimpsed", [(), (0, 1)])
def test_no_tile_is_skipped_if_a_thing_does_not_show_in_the_whole_picture(glimpsed):
    model = model_of(scenes(120, 1, glimpsed)[0], glimpsed)
    assert (len(model.views), model.gate) == (9, None)


@pytest.mark.parametrize(("count", "detail"), [(120, 4), (10, None)])
def test_nor_at_a_detail_that_was_asked_for_or_with_few_pictures(count, detail):
    model = model_of(scenes(count, 1)[0], detail=detail)
    assert (len(model.views), model.gate) == (9, None)


def test_nor_for_a_label_that_has_no_example_and_was_never_found(gated):
    task, folder = task_of(), prepared(scenes(120, 1)[0])
    task = replace(task, answers=task.answers * np.uint8([1, 1, 0]))
    assert safe_gate(gated.scorers, gated.calibration, task, folder)
    never = replace(gated.calibration, cut=np.array([0.5, 0.5, 1]))
    assert not safe_gate(gated.scorers, never, task, folder)


def test_expected_precision_against_every_way_that_the_tags_may_fall():
    random = np.random.default_rng(0)
    chances, scores = random.random((2, 7, 1))
    worlds = np.array(list(product([False, True], repeat=7)))[1:]
    hits = np.where(worlds, chances.T, 1 - chances.T).prod(1) * worlds.sum(1)
    precisions = [average_precision_score(world, scores[:, 0]) for world in worlds]
    np.testing.assert_allclose(expected_precision(chances, scores), hits @ precisions / hits.sum())


def dotted(folder, count, seed):
    """Grey pictures, each with a small red or blue square. Returns them as boxed examples."""
    random, rows = np.random.default_rng(seed), ["image,label,x0,y0,x1,y1"]
    folder.mkdir()
    for number in range(count):
        noise = random.integers(90, 160, (6, 12, 3), np.uint8)
        picture, colour = Image.fromarray(noise).resize((1280, 640)), ["red", "blue"][number % 2]
        x, y = random.integers((1240, 600))
        ImageDraw.Draw(picture).rectangle((x, y, x + 40, y + 40), colour)
        picture.save(folder / f"{number}.jpg")
        rows.append(f"{folder.name}/{number}.jpg,K{number % 2},{x},{y},{x + 40},{y + 40}")
    (table := folder.with_suffix(".csv")).write_text("\n".join(rows))
    return table


def test_a_saved_tagger_encodes_only_the_chosen_tiles(tiny, tmp_path, monkeypatch):
    examples, _ = dotted(tmp_path / "examples", 10, 0), dotted(tmp_path / "usual", 50, 1)
    tagger = Tagger.fit(examples, tmp_path / "usual", encoder=tiny)
    assert "of the 8 tiles" in " ".join(tagger.choices)
    tagger.save(tmp_path / "tagger")
    dotted(tmp_path / "new", 12, 2)
    paths, asked, crop = sorted((tmp_path / "new").iterdir()), [], Cropper.crop
    monkeypatch.setattr(Cropper, "crop", lambda *given: asked.append(given) or crop(*given))
    results = list(Tagger.load(tmp_path / "tagger").tag([*paths, paths[0]]))[:-1]
    (block,) = tagger.encoder.blocks(paths)
    (part,) = tagger.contents.scorers.parts
    chosen = part.model.gate.chosen(block.features)
    assert len(asked) <= 13 + chosen.sum() + chosen[0].sum() < 13 * 8
    assert len({cropper for cropper, *_ in asked}) <= 2 * 13
    wanted = tagger.predict(StoredPictures.made_of(block.pictures, tagger.views)).scores
    np.testing.assert_allclose([list(one.scores.values()) for one in results], wanted, atol=1e-4)


def test_long_pictures_get_tiles_without_any_evidence():
    strip = tile_views(4, 100, 400, Settings.tile_overlap)
    vectors = np.random.default_rng(0).normal(size=(5, 40, 50, DIM))
    held = {
        view: Features.of(windows, LAYOUT.within(view.frame))
        for view, windows in zip((WHOLE, *strip), vectors, strict=True)
    }
    pictures = EveryTile(held, np.tile((100, 400), (40, 1)))
    answers = np.where(np.eye(4, 2), Answer.YES, Answer.NO).astype(np.uint8)
    model = Regions(Space(DIM)).fit(Task(pictures[:4], answers), prepared(pictures[4:]))
    assert model.views == (WHOLE, *strip)


class EveryTile(StoredPictures):
    def __getitem__(self, rows):
        return EveryTile(super().__getitem__(rows).held, self.sizes()[rows])

    def offers(self, view):
        return view.encoder == "main"
