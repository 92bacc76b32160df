"""How `--unusual` and `--false-rejects` reach the method, and stay with a tagger."""

import json
from dataclasses import replace

import pytest
from pictures import write_table
from recording import record_tasks

from fewtag import FewtagError, Tagger
from fewtag.formats.registry import read_labels
from fewtag.labels.table import Answer

UNKNOWN, NO, YES = Answer.UNKNOWN, Answer.NO, Answer.YES


@pytest.fixture
def tasks(monkeypatch):
    return record_tasks(monkeypatch)


@pytest.fixture
def sound(shop):
    return [path for path, labels in shop.truth.items() if not labels]


@pytest.fixture
def sound_file(sound, tmp_path):
    return write_table(tmp_path / "sound.csv", [(path, "") for path in sound])


def test_sound_examples_alone_suffice(run, shop, tiny, sound_file, tasks):
    options = ["--unusual", "scratch", "--false-rejects", 0.02, "--encoder", tiny, "--out", "-"]
    said = run("tag", shop.photos, "--examples", sound_file, *options)
    (task,) = tasks
    assert (task.unusual, task.false_rejects) == (0, 0.02)
    assert task.answers.tolist() == [[NO]] * 12
    assert not task.names.vectors.any()
    assert "takes 99 sound examples (rows with no label), and there are 12" in said.err
    assert all(list(json.loads(line)["scores"]) == ["scratch"] for line in said.out.splitlines())


def test_no_example_is_needed_but_a_folder_is(run, shop, tiny, tasks):
    said = run("tag", shop.photos, "--unusual", "flaw", "--encoder", tiny)
    assert (tasks[0].unusual, tasks[0].false_rejects, len(tasks[0].examples)) == (0, 0.05, 0)
    assert "takes 39 sound examples" in said.err
    one = shop.photos / "001.png"
    assert "too few images" in run("tag", one, "--unusual", "flaw", "--encoder", tiny, code=1).err


def test_an_empty_cell_is_a_no_for_the_labels_of_every_file(shop, tiny, sound, tmp_path, tasks):
    photo = shop.photos.joinpath
    reds = write_table(tmp_path / "a.csv", [(photo("001.png"), "red"), (sound[0], "")])
    blues = write_table(
        tmp_path / "b.csv", [(photo("003.png"), "blue"), (sound[1], ""), (photo("002.png"), "Flaw")]
    )
    lone_no = write_table(
        tmp_path / "c.csv", [(photo("010.png"), "red", "no")], ("image", "label", "answer")
    )
    tagger = Tagger.fit([reds, blues, lone_no], shop.photos, unusual="flaw", encoder=tiny)
    assert (tagger.labels, tagger.unusual) == (["red", "blue", "Flaw"], "Flaw")
    assert tasks[0].answers.tolist() == [
        [YES, UNKNOWN, UNKNOWN],
        [NO, NO, NO],
        [UNKNOWN, YES, UNKNOWN],
        [NO, NO, NO],
        [UNKNOWN, Answer.UNLISTED, YES],
        [NO, UNKNOWN, UNKNOWN],
    ]


def test_a_file_of_sound_pictures_counts_without_the_option(shop, tiny, sound_file, tasks):
    tagger = Tagger.fit([shop.examples, sound_file], shop.photos, encoder=tiny)
    assert (tasks[0].answers[14:] == NO).all()
    Tagger.fit(shop.examples, shop.photos, encoder=tiny).update(sound_file)
    assert tasks[-1].answers.tolist() == tasks[0].answers.tolist()
    assert tagger.unusual is None


def test_updates_keep_and_change_both(run, shop, tiny, sound, sound_file, tmp_path, tasks):
    path = tmp_path / "t"
    options = ["--unusual", "flaw", "--false-rejects", 0.2, "--encoder", tiny]
    said = run("fit", sound_file, "--images", shop.photos, *options, "--out", path)
    assert "To promise" not in said.err
    shown = run("show", path).out
    assert "Unusual: flaw" in shown
    assert "aims at 20%" in shown

    tagger = Tagger.load(path).update({shop.photos / "001.png": ["red"], sound[0]: ["red"]})
    assert (tasks[-1].unusual, tasks[-1].false_rejects) == (0, 0.2)
    assert tasks[-1].answers.tolist() == [[UNKNOWN, YES], *[[NO, NO]] * 11, [UNKNOWN, YES]]
    question = next(one for one in tagger.ask(shop.photos, 4) if one.label == "flaw")
    tagger.update({question: True})
    assert tasks[-1].present[:, 0].sum() == tasks[-1].asked.sum() == 1

    tagger.update(false_rejects=0.01)
    assert tasks[-1].false_rejects == 0.01
    with pytest.raises(FewtagError, match="calls the unusual 'flaw'"):
        tagger.update(unusual="odd")
    assert tagger.update(drop=["flaw"]).unusual is None
    assert tagger.update(drop=["flaw"], unusual="odd").labels == ["red", "odd"]
    assert (tasks[-1].answers[1:12] == NO).all()


def test_a_saved_tagger_gains_the_label_from_its_own_sound_examples(shop, tiny, tmp_path, tasks):
    Tagger.fit(shop.examples, shop.photos, encoder=tiny).save(tmp_path / "t")
    Tagger.load(tmp_path / "t").update(unusual="flaw")
    assert tasks[-1].answers[:, 3].tolist() == [NO, *[UNKNOWN] * 6] * 2


def test_a_reviews_answers_bring_both(shop, tiny, sound_file, tasks):
    table = read_labels(sound_file).with_labels(["flaw"])
    table = replace(table, unusual="flaw", false_rejects=0.2)
    Tagger.fit(table, shop.photos, encoder=tiny)
    assert (tasks[0].unusual, tasks[0].false_rejects) == (0, 0.2)
    assert tasks[0].answers.tolist() == [[NO]] * 12


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--unusual flaw --false-rejects 5", "such as 0.05"),
        ("--unusual flaw --false-rejects 0", "between 0 and 1"),
        ("--unusual flaw --false-rejects nan", "between 0 and 1"),
        ("--unusual a;b", "cannot be a label"),
        ("--unusual flaw --labels red --group g=red,flaw", "out of the group"),
        ("--unusual flaw --method protonet", "Use the default"),
        ("--unusual flaw --tagger t", "already fitted"),
    ],
)
def test_what_cannot_work_is_refused(run, shop, tiny, options, cause):
    assert cause in run("tag", shop.photos, *options.split(), "--encoder", tiny, code=1).err
