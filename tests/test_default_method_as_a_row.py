"""The default method, measured under the papers' protocols."""

import json

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from fewtag import research
from fewtag.encoders.views import Encoded
from fewtag.papers.laso.few_shot import FewShotProtocol
from fewtag.papers.published import TABLES, PaperColumn, PaperTable
from fewtag.regions.method import Regions
from fewtag.tagging.model import open_model
from fewtag.training.pools import load_features

NAMES = "regions, with names"
CODES = "regions, with codes"


@pytest.fixture
def table(corpus, monkeypatch, tmp_path):
    """The command for a Table 1 that is small enough for the corpus."""
    columns = [PaperColumn("coco-laso", 4, 1, "map"), PaperColumn("coco-laso", 4, 1, "lc")]
    monkeypatch.setitem(TABLES, "1", PaperTable("Table 1", columns, {"protonet": [1.0, 2.0]}))
    command = ["benchmark", corpus.table, "--split", corpus.split, "--table", 1]
    return [*command, "--method", "regions", "--episodes", 3, "--runs", tmp_path / "runs"]


def test_its_rows_are_single_benchmarks_and_train_nothing(run, table, corpus, tiny, tmp_path):
    printed = run(*table, "--encoder", tiny, "--out", tmp_path / "t.json").out
    cells = json.loads((tmp_path / "t.json").read_text())["cells"]
    assert [cell["row"] for cell in cells] == [NAMES, CODES, "untrained prototypes"]
    assert len({cell["blind"] for cell in cells}) == 1  # All ran on the same episodes.
    assert "no training" in printed
    assert not (tmp_path / "runs").exists()

    dataset = research.open_dataset(corpus.table, corpus.split)
    for cell, names in zip(cells, (True, False), strict=False):
        report = research.benchmark(
            dataset, encoder=tiny, shape=research.Shape(4), episodes=3, names=names
        )
        assert cell["map"] == report.figures["map"]
        assert cell["per_label_map"] == report.figures["per_label_map"]


def test_an_encoder_that_reads_no_text_has_no_row_with_names(run, table, tiny_resnet):
    printed = run(*table, "--encoder", tiny_resnet).out
    assert CODES in printed
    assert NAMES not in printed


def test_what_does_not_apply_is_refused(run, table, corpus, tiny):
    assert "not trained" in run(*table, "--train-episodes", 5, code=1).err
    command = ["benchmark", corpus.table, "--method", "regions"]
    assert "label count" in run(*command, "--table", 3, code=1).err
    assert "Only --laso few-shot" in run(*command, "--laso", "retrieval", code=1).err
    assert (
        "needs unseen"
        in run(*command, "--laso", "few-shot", "--split", "all", "--encoder", tiny, code=1).err
    )


def test_lasos_few_shot_rows_come_from_train_rows_alone(run, corpus, tiny, tmp_path, monkeypatch):
    fits = []
    folders = []
    fit = Regions.fit
    prepare = Regions.prepare

    def watched_fit(method, task, prepared):
        fits.append((task, fit(method, task, prepared)))
        return fits[-1][1]

    def watched_prepare(method, background):
        folders.append(background.folder)
        return prepare(method, background)

    monkeypatch.setattr(Regions, "fit", watched_fit)
    monkeypatch.setattr(Regions, "prepare", watched_prepare)
    command = ["benchmark", corpus.table, "--split", corpus.split, "--encoder", tiny]
    run(*command, "--laso", "few-shot", "--sets", 1, "--out", tmp_path / "r.json")
    rows = json.loads((tmp_path / "r.json").read_text())["few_shot"]
    assert list(rows) == [NAMES, CODES, "chance"]
    assert [task.names is not None for task, _ in fits] == [True, True, False, False]

    # The same from the parts: LaSO's support set, the test rows, and scikit-learn's AP.
    labels = research.open_dataset(corpus.table, corpus.split).table
    labels = labels.only_labels(corpus.parts["test"])
    is_test = np.array([row.split == "test" for row in labels.rows])
    train = labels.select(np.flatnonzero(~is_test))
    test = labels.select(np.flatnonzero(is_test))
    (support,) = FewShotProtocol(train, test, n_sets=1, seed=0).support_sets[5]
    task, model = fits[-1]
    np.testing.assert_array_equal(task.present, train.present[support])

    encoder = open_model(None, None, tiny, "cpu")[1]
    queries = load_features(test, encoder, lambda *_: None, regions=True).inputs
    scores = model.predict(Encoded.of(queries)).scores
    expected = 100 * average_precision_score(test.present, scores)
    assert rows[CODES]["5-shot, all"]["value"] == pytest.approx(expected, abs=1e-3)

    query_vectors = {vector.tobytes() for vector in queries.whole}
    for pictures in [*folders, task.examples]:
        assert not query_vectors & {vector.tobytes() for vector in pictures.features().whole}
