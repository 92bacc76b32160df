"""Files written by released versions must keep opening, and give the scores they gave then.

Never rewrite `stored/`: when a format changes, add files of the new version beside the old.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from fewtag import Tagger
from fewtag.training.record import Record

STORED = Path(__file__).parent / "stored"
EXPECTED = json.loads((STORED / "scores.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_tagger_gives_its_scores(name, shop):
    tagger = Tagger.load(STORED / name, encoder=STORED / "encoder")
    results = tagger.tag(sorted(shop.truth)[:4])
    scores = [list(result.scores.values()) for result in results]
    np.testing.assert_allclose(scores, EXPECTED[name], atol=0.005)


def test_a_stored_checkpoint_opens(shop):
    checkpoint = STORED / "relation-1.safetensors"
    assert Record.read(checkpoint).split.test == ["orange", "violet", "teal", "brown"]
    tagger = Tagger.fit(shop.examples, shop.photos, model=checkpoint, encoder=STORED / "encoder")
    assert "red" in next(tagger.tag(shop.photos / "001.png")).labels
