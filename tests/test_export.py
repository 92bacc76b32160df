"""The ONNX file gives what the tagger gives."""

import json
from dataclasses import replace

import numpy as np
import pytest
from pictures import paint_all, write_table
from PIL import Image

from fewtag import FewtagError, Tagger
from fewtag._common.arrays import logit, unit
from fewtag.core.checks import Check
from fewtag.core.task import Operation
from fewtag.core.thresholds import Calibration
from fewtag.encoders.features import Features, Layout
from fewtag.encoders.graphs.builder import Graph
from fewtag.encoders.graphs.runtime import load_graph, onnx_runtime
from fewtag.encoders.views import WHOLE, Encoded
from fewtag.encoders.windows import patch_layout
from fewtag.regions.bags import PATCHES, tile_views, views_to_array
from fewtag.regions.competition import Competition
from fewtag.regions.correction import Correction
from fewtag.regions.gate import Gate
from fewtag.regions.graph import log_odds
from fewtag.regions.inspection import Inspection
from fewtag.regions.model import RegionsModel
from fewtag.regions.scorer import Scorer


def exported(tagger, folder):
    tagger.export(folder / "t.onnx")
    session = onnx_runtime().InferenceSession(folder / "t.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["labels"]) == tagger.labels
    return lambda pixels: session.run(["scores", "tags"], {"image": pixels})


def differences(tagger, folder, paths):
    """How far the scores are apart, and where the tags are, each (images, labels)."""
    run, results = exported(tagger, folder), list(tagger.tag(paths))
    scores, tags = zip(
        *(run(np.array(Image.open(one).convert("RGB"))) for one in paths), strict=True
    )
    wanted = [[label in one.labels for label in tagger.labels] for one in results]
    apart = np.abs(np.array(scores) - [list(one.scores.values()) for one in results])
    return apart, np.not_equal(tags, wanted)


@pytest.mark.parametrize("detail", [1, 2])
def test_scores_tags_groups_cuts_and_updates_are_inside(shop, tiny, tmp_path, detail):
    random, sets = np.random.default_rng(0), [["red"], ["green"], ["blue"], ["black"]] * 2
    first = write_table(tmp_path / "e.csv", paint_all(tmp_path, "e", sets, random))
    more = write_table(tmp_path / "m.csv", paint_all(tmp_path, "m", [["yellow"]] * 2, random))
    rules = {"groups": {"a": "red,green"}, "at_most_one": {"b": "blue,black"}, "cuts": {"red": 0.9}}
    tagger = Tagger.fit(first, shop.photos, labels=["teal"], encoder=tiny, detail=detail, **rules)
    tagger = tagger.update(more, drop=["teal"])
    assert tagger.labels == ["red", "green", "blue", "black", "yellow"]
    cuts = np.array(list(tagger.cuts.values()))

    def by_the_rules(scores):
        """This encoder's scores crowd around the cuts, so each side is held to its own scores."""
        rivals = np.append(scores[[1, 0, 3, 2]], 0)
        return ((scores >= cuts) & (scores > rivals)).tolist()

    run = exported(tagger, tmp_path)
    apart = []
    for result in tagger.tag(sorted(shop.truth)):
        scores, tags = run(np.array(Image.open(result.image).convert("RGB")))
        own_scores = np.array(list(result.scores.values()))
        assert tags.tolist() == by_the_rules(scores)
        assert [label in result.labels for label in tagger.labels] == by_the_rules(own_scores)
        apart.append(np.abs(scores - own_scores))
    assert np.mean(apart) < 0.005


@pytest.mark.parametrize(("seed", "cut"), [(0, 0), (1, 5.0), (2, 20.0), (3, 1e9)])
def test_the_graph_is_predict_for_whole_views_tiles_and_patches(seed, cut):
    random, dim, labels = np.random.default_rng(seed), 16, 6
    tiles = tile_views(3, 300, 200, 0.25)
    boxes, scales = np.tile([0.0, 0, 1, 1], (8, 1)), np.array([0, 1, 1, 1, 2, 2, 2, 2])
    layouts = {view: Layout(boxes, scales).within(view.frame) for view in (WHOLE, *tiles)}
    layouts[PATCHES] = patch_layout(16)
    vectors = {view: random.normal(size=(len(one.scales), dim)) for view, one in layouts.items()}

    def drawn(*shape):
        return random.normal(size=shape).astype(np.float32)

    scorers = [
        Scorer(
            views_to_array(views),
            drawn(count, dim) / 9,
            0.8 * np.linalg.qr(drawn(dim, 4))[0][:, : seed % 2 * 4],
            drawn(2, labels, dim),
            Competition.of(random.random((labels, labels)) < 0.7, 0.7, 0.5),
            drawn(count, labels) / 2,
            drawn(labels),
        )
        for views, count in ((tiles, 4), ((WHOLE,), 3), ((WHOLE,), 1), (tiles, 3), ((PATCHES,), 4))
    ]
    gate = Gate(4 * drawn(dim), random.random((4, len(tiles))), np.array([cut]), np.ones(1))
    calibration = Calibration(*drawn(2, labels) / 2, random.uniform(0.2, 0.6, labels))
    model = RegionsModel(scorers, calibration, gate if cut else None, checks=[Check(0, None)] * 6)
    if seed:
        directions = [drawn(2, labels, dim) for _ in scorers]
        columns = np.arange(labels)
        flaws = columns < 2 * (seed - 1)
        inspected = views_to_array((PATCHES if seed < 3 else WHOLE,))
        model = replace(
            model,
            inspection=Inspection(
                inspected,
                unit(drawn(9, dim)),
                flaws,
                columns == 4,
                drawn(labels),
                1 + drawn(labels) ** 2,
                drawn(3),
            ),
            correction=Correction(*drawn(2, labels) / 2, directions, drawn(2, labels)),
            operations=[
                Operation(5, (0, 1), (False, True), seed == 1, ""),
                Operation(2, (2, 3), (False, False), False, ""),
            ],
        )
    held = {view: Features.of(vectors[view][None], layouts[view]) for view in layouts}
    graph = Graph(int8=False)
    names = {view: graph.op("Identity", one) for view, one in vectors.items()}
    run = load_graph(graph.finish(np.float32, (1,), log_odds(graph, model, names, layouts)))
    # `predict` meets its windows rounded to 8 bits.
    wanted = logit(model.predict(Encoded(held)).scores[0], margin=1e-12)
    np.testing.assert_allclose(run(np.zeros(1, np.float32)), wanted, atol=0.03)


def test_any_size_is_taken_and_nothing_of_the_examples_is_kept(shop, tiny, tmp_path):
    tagger = Tagger.fit(shop.examples, shop.photos, encoder=tiny, detail=2)
    run = exported(tagger, tmp_path)
    for size in ((1, 1), (2, 900), (1500, 1000)):
        scores, tags = run(np.full((*size, 3), 200, np.uint8))
        assert (scores.shape, tags.dtype, ((scores >= 0) & (scores <= 1)).all()) == (
            (3,),
            bool,
            True,
        )
    data, digests = (tmp_path / "t.onnx").read_bytes(), tagger.contents.examples.digests
    private = [*map(bytes.fromhex, digests), *map(str.encode, digests), b"000.png"]
    assert not [one for one in [*private, bytes(tiny.parent), bytes(shop.root)] if one in data]


def test_an_export_holds_no_directions_of_the_folder(shop, tiny):
    """The folder's strongest directions would tell its pictures from any others."""
    (part,) = Tagger.fit(shop.examples, shop.photos, encoder=tiny).contents.scorers.parts
    assert [scorer.discounted.size for scorer in part.model.scorers] == [0] * len(
        part.model.scorers
    )
    dim = part.model.scorers[0].probe.shape[2]
    vectors = sum(array.size // dim for array in part.model.state().values() if dim in array.shape)
    assert vectors <= sum(len(scorer.centres) + 2 * 3 for scorer in part.model.scorers)


def test_what_cannot_be_exported_is_named(shop, tiny, tiny_resnet, tmp_path):
    for options, cause in (
        ({"encoder": tiny, "method": "protonet"}, "method protonet"),
        ({"encoder": tiny_resnet}, f"encoder {tiny_resnet}"),
    ):
        with pytest.raises(FewtagError, match=cause):
            Tagger.fit(shop.examples, **options).export(tmp_path / "t.onnx")
    assert not (tmp_path / "t.onnx").exists()


@pytest.mark.weights
def test_real_photos_score_alike(real, data, tmp_path):
    photos = sorted((data / "formats").glob("coco/**/*.jpg"))[:16]
    tagger = Tagger.fit(images=photos, labels="person,car,dog,pizza,table,tree")
    apart, changed = differences(tagger, tmp_path, photos)
    assert apart.mean() < 0.02
    assert changed.mean() < 0.05
