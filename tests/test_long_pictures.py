"""A picture that is far longer than the examples is read in parts."""

import numpy as np
import pytest
from pictures import paint
from PIL import Image

from fewtag import Tagger
from fewtag._common.arrays import logit
from fewtag.encoders.graphs.builder import Graph, to_model
from fewtag.encoders.graphs.runtime import onnx_runtime
from fewtag.tagging.long_pictures import PartShape, part_frames
from fewtag.tagging.long_pictures_graph import best_of_parts


def strip(path, colours_by_cell, tall=False):
    """Cells as the `shop` paints them, side by side or one below the other."""
    random = np.random.default_rng(0)
    cells = [np.array(Image.open(paint(path, colours, random))) for colours in colours_by_cell]
    Image.fromarray(np.concatenate(cells, 0 if tall else 1)).save(path)
    return path


def scores_of(results):
    return np.array([list(result.scores.values()) for result in results])


@pytest.mark.parametrize(
    ("size", "shape", "count"),
    [
        ((1170, 2532), PartShape(), 0),
        ((299, 100), PartShape(), 0),
        ((300, 100), PartShape(), 4),
        ((100, 1200), PartShape(), 16),
        ((100, 1200), PartShape(down=12), 0),
        ((1200, 100), PartShape(down=12), 16),
        ((100, 1200), PartShape(down=3), 5),
        ((1, 50_000), PartShape(), 32),
        ((0, 0), PartShape(), 0),
    ],
)
def test_parts_overlap_and_cover_the_picture(size, shape, count):
    frames = np.array(part_frames(*size, shape))
    assert len(frames) == count
    if count:
        assert [*frames[0, :2], *frames[-1, 2:]] == [0, 0, 1, 1]
        assert (frames[1:, :2] < frames[:-1, 2:]).all()


@pytest.mark.parametrize("shape", [PartShape(), PartShape(across=2), PartShape(down=3)])
def test_the_graph_cuts_where_python_does(shape):
    """The 'odds' of a part are its corners, so their maximum says where the last part starts."""
    scoring, graph = Graph(int8=False), Graph(int8=False)
    pixels = scoring.op("Cast", "image", to=1)
    corner = scoring.op("ReduceMin", pixels, np.array([0, 1]), keepdims=0)
    size = scoring.op("Neg", scoring.op("Cast", scoring.op("Shape", "image"), to=1))
    best = best_of_parts(graph, scoring, scoring.op("Concat", corner, size, axis=0), shape)
    model = to_model(graph.finish(np.uint8, ("height", "width", 3), best))
    model.graph.input[0].name = "image"
    session = onnx_runtime().InferenceSession(model.SerializeToString())
    sides = [1, 2, 3, 6, 9, 17, 54, 255]
    for width, height in [(width, height) for width in sides for height in sides]:
        y, x = np.indices((height, width), np.uint8)
        (found,) = session.run(None, {"image": np.stack([x, y, x], -1)})
        frames = np.array([(0, 0, 1, 1), *part_frames(width, height, shape)])
        boxes = (frames * [width, height, width, height]).round()
        assert found[:2].tolist() == boxes[:, :2].max(0).tolist()
        assert (-found[[4, 3]]).tolist() == (boxes[:, 2:] - boxes[:, :2]).min(0).tolist()


@pytest.mark.parametrize("detail", [1, 2])
@pytest.mark.parametrize("tall", [False, True])
def test_a_thing_in_a_long_picture_is_found_and_boxed(shop, tiny, tmp_path, tall, detail):
    cells = [[]] * 9 + [["red"]] + [[]] * 2
    long = strip(tmp_path / "long.png", cells, tall)
    tagger = Tagger.fit(shop.examples, shop.photos, encoder=tiny, detail=detail)
    among = list(tagger.tag([*sorted(shop.truth)[:3], long]))[-1]
    image = Image.open(long)
    boxes = np.array(part_frames(*image.size, PartShape())) * (image.size * 2)
    of_crops = scores_of(tagger.tag([image.crop(box) for box in boxes.round().tolist()]))
    assert "red" in among.labels
    assert among.scores["red"] == pytest.approx(of_crops[:, 0].max(), abs=0.05)
    x0, y0, x1, y1 = among.boxes["red"]
    start, stop = (y0, y1) if tall else (x0, x1)
    assert 8 / 12 < start < stop < 11 / 12

    tagger.save(tmp_path / "t.fewtag")
    tagger.encoder.cache.clear()
    (alone,) = Tagger.load(tmp_path / "t.fewtag").tag(Image.open(long))
    assert alone.scores == pytest.approx(among.scores, abs=1e-4)

    tagger.export(tmp_path / "t.onnx")
    session = onnx_runtime().InferenceSession(tmp_path / "t.onnx")
    scores, tags = session.run(["scores", "tags"], {"image": np.array(Image.open(long))})
    assert tags.tolist() == [label in among.labels for label in tagger.labels]
    np.testing.assert_allclose(scores, list(among.scores.values()), atol=0.1)


def test_pictures_of_the_examples_own_shape_are_read_as_they_were(tiny, tmp_path):
    cells = {"red": [["red"], [], [], []], "blue": [[], [], ["blue"], []], "": [[]] * 4}
    examples = {}
    for number in range(9):
        label = list(cells)[number % 3]
        path = strip(tmp_path / f"{number}.png", cells[label] + [[]] * (number // 3), tall=True)
        examples[path] = [label] if label else []
    Tagger.fit(examples, encoder=tiny).save(tmp_path / "t.fewtag")
    tagger = Tagger.load(tmp_path / "t.fewtag")
    other = strip(tmp_path / "other.png", [[], ["red"], [], [], [], []], tall=True)
    (block,) = tagger.encoder.blocks([other])
    (part,) = tagger.contents.scorers.parts
    squashed = part.model.predict(block.pictures).scores
    np.testing.assert_allclose(scores_of(tagger.tag(other)), squashed, atol=1e-5)


def test_long_pictures_in_the_folder_do_not_count_as_usual(shop, tiny, tmp_path):
    photos = sorted(shop.truth)
    longs = [strip(tmp_path / f"{count}.png", [["red"]] + [[]] * count) for count in range(3, 9)]
    without, among = (
        Tagger.fit(shop.examples, folder, encoder=tiny) for folder in (photos, photos + longs)
    )
    np.testing.assert_allclose(scores_of(among.tag(photos)), scores_of(without.tag(photos)))


@pytest.mark.weights
def test_a_photo_in_a_long_page_keeps_its_tags(real, data, tmp_path):
    photos = sorted((data / "coco/pool").iterdir())[:100]
    tagger = Tagger.fit(images=photos, labels=["giraffe", "pizza", "train"])
    best = logit(scores_of(tagger.tag(photos))).argmax(0)
    for label, row in zip(tagger.labels, best, strict=True):
        page = Image.new("RGB", (256, 12 * 256), "white")
        page.paste(Image.open(photos[row]), (0, 1900))
        (result,) = tagger.tag(page)
        assert result.labels == [label]
