"""Names that are operations on other names, parents, and names that fill a folder."""

from dataclasses import replace

import numpy as np
import pytest
from test_regions import THINGS, fitted, hidden_things, task_of
from test_trust import pool, sample, showing, tags

from fewtag import Tagger
from fewtag.core.task import Group, Names, Operation
from fewtag.tagging.broader_words import broader_pairs
from fewtag.tagging.phrases import parse_phrase


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        ("no zebra", "NOT zebra"),
        ("Not_Blurry", "NOT blurry"),
        ("without a helmet", "NOT helmet"),
        ("cat or dog or bird", "cat OR dog OR bird"),
        ("cat / dog", "cat OR dog"),
        ("Pets|cat/dog", "cat OR dog"),
        ("man with a dog", "man AND dog"),
        ("cup & saucer", "cup AND saucer"),
        ("beach without people", "beach AND NOT people"),
        ("dog but no cat", "dog AND NOT cat"),
        ("no cats or dogs", "NOT cats AND NOT dogs"),
        ("neither cat nor dog", "NOT cat AND NOT dog"),
        ("notebook", None),
        ("no", None),
        ("sandal", None),
        ("cat/", None),
        ('"cat or dog"', None),
        ("cat and dog or bird", None),
        ("a small cat asleep on the sofa and a dog", None),
    ],
)
def test_the_forms_that_are_read(text, reading):
    phrase = parse_phrase(text, is_description=False)
    assert (phrase and phrase.in_words()) == reading


def test_a_description_with_a_detail_is_one_thing_unless_capitals_say_otherwise():
    assert parse_phrase("lid with a scratch", is_description=True) is None
    assert parse_phrase("lid WITH a scratch", is_description=True).is_forced
    assert not parse_phrase("NO ENTRY", is_description=False).is_forced


def with_a_fourth_label(operation, **more):
    vectors = np.concatenate([THINGS, THINGS[:1]])
    return Names(vectors, np.full(4, 0.9, np.float32), [operation] if operation else [], **more)


@pytest.mark.parametrize(
    ("negated", "needs_all", "rule"),
    [
        ((False, False), False, lambda a, b: a | b),
        ((False, False), True, lambda a, b: a & b),
        ((False, True), True, lambda a, b: a & ~b),
    ],
)
def test_an_operations_tags_follow_from_those_of_its_parts(negated, needs_all, rule):
    folder = hidden_things(200, 1)[0]
    names = with_a_fourth_label(Operation(3, (0, 1), negated, needs_all, "read so"))
    model = fitted(task_of(folder[:0], np.zeros((0, 4), bool), names=names), folder)
    found = model.predict(folder).scores >= model.cuts
    assert 0 < found[:, 3].sum() < 200
    np.testing.assert_array_equal(found[:, 3], rule(found[:, 0], found[:, 1]))
    assert "read so" in model.choices


@pytest.mark.parametrize("is_complement", [True, False])
def test_examples_outrank_the_reading(is_complement):
    (examples, present, _), (folder, truth, _) = hidden_things(40, 0), hidden_things(200, 1)

    def fourth(shown):
        return ~shown[:, 0] if is_complement else shown[:, 2]

    names = with_a_fourth_label(Operation(3, (0,), (True,), True, "read so"))
    model = fitted(task_of(examples, np.c_[present, fourth(present)], names=names), folder)
    assert ("read so" in model.choices) == is_complement
    assert ((model.predict(folder).scores >= model.cuts)[:, 3] == fourth(truth)).mean() > 0.85


def test_a_child_implies_its_parent():
    folder = hidden_things(200, 1)[0]
    names = with_a_fourth_label(None, parents=[(1, 3), (2, 3)])
    model = fitted(task_of(folder[:0], np.zeros((0, 4), bool), names=names), folder)
    found = model.predict(folder).scores >= model.cuts
    assert found[:, 1:3].any()
    assert found[found[:, 1:3].any(1), 3].all()


def test_which_words_are_broader_than_others():
    words = ["animals", "dog", "puppies", "mouse", "human", "horse", "sofa", "furniture", "k17"]
    pairs = {(words[child], words[parent]) for child, parent in broader_pairs(words)}
    assert pairs == {
        ("dog", "animals"),
        ("puppies", "animals"),
        ("puppies", "dog"),
        ("horse", "animals"),
        ("sofa", "furniture"),
    }


@pytest.mark.parametrize("kept_apart_by", [None, "examples", "a group"])
def test_a_broader_word_is_a_parent_unless_the_person_keeps_the_two_apart(kept_apart_by):
    (examples, present, _), (folder, *_) = hidden_things(30, 0), hidden_things(200, 1)
    names = with_a_fourth_label(None, likely_parents=[(1, 3)])
    count = 30 if kept_apart_by == "examples" else 0
    present[present[:, 0], 1] = False
    task = task_of(examples[:count], np.c_[present, present[:, 0]][:count], names=names)
    if kept_apart_by == "a group":
        task = replace(task, groups=[Group((1, 3))])
    model = fitted(task, folder)
    found = model.predict(folder).scores >= model.cuts
    assert found[:, 1].any()
    assert found[found[:, 1], 3].all() == (kept_apart_by is None)


@pytest.mark.weights
@pytest.mark.usefixtures("real")
class TestWithTheRealEncoder:
    def others(self, data, count, without):
        return [path for path, found in sample(data / "coco", 120).items() if not found & without][
            :count
        ]

    def test_no_zebra_is_the_other_photos(self, data):
        zebras, others = showing(data / "coco", "zebra", 12), self.others(data, 72, {"zebra"})
        tagger = Tagger.fit(None, zebras + others, labels=["no zebra"])
        assert "The label 'no zebra' is read as: NOT zebra." in tagger.choices
        assert sum(map(bool, tags(tagger, zebras))) <= 1
        assert sum(map(bool, tags(tagger, others))) >= 70

    def test_zebra_or_giraffe_is_both(self, data):
        animals = showing(data / "coco", "zebra", 12) + showing(data / "coco", "giraffe", 12)
        others = self.others(data, 72, {"zebra", "giraffe"})
        tagger = Tagger.fit(None, animals + others, labels=["zebra or giraffe"])
        assert sum(map(bool, tags(tagger, animals))) >= 22
        assert sum(map(bool, tags(tagger, others))) <= 2

    def test_fixed_phrases_are_one_thing_and_a_description_forces_either_reading(self):
        fixed = ["black and white", "no entry", "AC/DC", "fish and chips", 'K1 = "cat or dog"']
        operations = ["no people", "bus/train", "cup and book", "K2 = rock AND roll"]
        said = " ".join(Tagger.fit(labels=fixed + operations).choices)
        read = [name for name in fixed + operations if repr(name.split(" = ")[0]) in said]
        assert read == operations

    @pytest.mark.parametrize("labels", ["Animals,Animals|Dog,Animals|Horse", "animal,dog,horse"])
    def test_dogs_and_horses_are_animals(self, data, labels):
        animals = showing(data / "coco", "dog", 12) + showing(data / "coco", "horse", 12)
        library = animals + self.others(data, 72, {"dog", "horse"})
        parent, *children = labels.split(",")
        found = tags(Tagger.fit(None, library, labels=labels), animals)
        with_a_child = [one for one in found if one & {*children}]
        assert len(with_a_child) >= 17
        assert all(parent in one for one in with_a_child)

    def test_an_album_of_giraffes_is_giraffes(self, data):
        album = showing(data / "coco", "giraffe", 30, ["zebra", "elephant"])
        found = tags(Tagger.fit(None, album, labels="zebra,giraffe,elephant"), album)
        # One has distant wildebeest, which pass for zebras.
        assert found.count({"giraffe"}) >= 28
        assert all("elephant" not in one for one in found)

    def test_outdoors_on_a_third_of_a_library(self, data):
        outside = [path for path, found in pool(data / "coco") if found & {"giraffe", "skis"}][:30]
        inside = showing(data / "coco", "laptop", 30) + showing(data / "coco", "sink", 30)
        tagger = Tagger.fit(None, outside + inside, labels=["outdoors"])
        assert sum(map(bool, tags(tagger, outside))) >= 25
        assert sum(map(bool, tags(tagger, inside))) <= 6
