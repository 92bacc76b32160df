"""Files written by released versions must keep opening, and give the scores they gave then.

Never rewrite `stored/`: when a format changes, add files of the new version beside the old.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fewtag import FewtagError, Tagger
from fewtag.cli.drawings import draw_set
from fewtag.tagging.cuts import shares_above_cuts
from fewtag.training.record import TrainingRecord

STORED = Path(__file__).parent / "stored"
EXPECTED = {
    name: scores
    for path in sorted(STORED.glob("scores*.json"))
    for name, scores in json.loads(path.read_text()).items()
}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_tagger_gives_its_scores(name, shop):
    tagger = Tagger.load(STORED / name, encoder=STORED / "encoder")
    results = tagger.tag(sorted(shop.truth)[:4])
    scores = [list(result.scores.values()) for result in results]
    np.testing.assert_allclose(scores, EXPECTED[name], atol=0.005)


def test_a_stored_tagger_can_be_updated(shop):
    old = Tagger.load(STORED / "regions-3.fewtag", encoder=STORED / "encoder")
    new = old.update({shop.photos / "001.png": {"red": True}})
    assert new.at_most_one == {"light": ["yellow", "cyan"]}
    # The moved cut lets as many of the stored pictures pass as it did.
    assert old.contents.rules.cuts == {"red": 0.4}
    before, after = (shares_above_cuts(one.contents, old.contents.folder) for one in (old, new))
    assert after == pytest.approx(before, abs=0.03)
    assert new.checks["red"].examples == old.checks["red"].examples + 1
    pictures = sorted(shop.truth)[8:12]
    assert ["red" in one.labels for one in new.tag(pictures)] == [False, True, False, False]


def test_a_stored_checkpoint_opens(shop):
    checkpoint = STORED / "relation-1.safetensors"
    assert TrainingRecord.read(checkpoint).split.test == ["orange", "violet", "teal", "brown"]
    tagger = Tagger.fit(shop.examples, shop.photos, model=checkpoint, encoder=STORED / "encoder")
    assert "red" in next(tagger.tag(shop.photos / "001.png")).labels


@pytest.mark.weights
def test_a_tagger_of_the_default_encoder_gives_its_scores_without_pytorch(real, tmp_path):
    expected = json.loads((STORED / "default-2.json").read_text())
    draw_set(tmp_path)
    pictures = [tmp_path / "pictures" / name for name in expected]
    program = "import sys; sys.modules['torch'] = None; from fewtag.cli import main; main()"
    words = ["tag", *pictures, "--tagger", STORED / "default-2.fewtag", "--out", "-"]
    done = subprocess.run([sys.executable, "-c", program, *words], capture_output=True, check=True)
    for line, then in zip(done.stdout.splitlines(), expected.values(), strict=True):
        now = json.loads(line)
        assert now["labels"] == then["labels"]
        # Processors round 8-bit products differently.
        assert now["scores"] == pytest.approx(then["scores"], abs=0.03)


def test_an_old_tagger_is_shown_and_saved_but_not_updated(run, shop, tmp_path):
    path, encoder = STORED / "regions-2.fewtag", STORED / "encoder"
    out = run("show", path).out
    assert "cannot be updated" in out
    assert "cool: exactly one of green, blue" in out
    command = [
        "fit",
        shop.examples,
        "--tagger",
        path,
        "--encoder",
        encoder,
        "--out",
        tmp_path / "t",
    ]
    assert "too old to be updated" in run(*command, code=1).err
    (old := Tagger.load(path, encoder=encoder)).save(tmp_path / "t")
    again = Tagger.load(tmp_path / "t", encoder=encoder)
    assert list(again.tag(shop.root / "examples")) == list(old.tag(shop.root / "examples"))


@pytest.mark.parametrize("name", ["regions-1.fewtag", "regions-2.fewtag", "default-2.fewtag"])
def test_an_old_tagger_that_ends_in_zeros_is_refused(name, tmp_path):
    (tmp_path / name).write_bytes((STORED / name).read_bytes()[:-4096] + bytes(4096))
    with pytest.raises(FewtagError, match="damaged"):
        Tagger.load(tmp_path / name, encoder=STORED / "encoder")
