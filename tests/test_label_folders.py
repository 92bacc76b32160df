"""A folder per label, inside folders that wrap or split the set."""

import pytest
from pictures import contents, put
from PIL import Image

from fewtag import FewtagError
from fewtag.formats.reading import Reading
from fewtag.formats.registry import read_labels
from fewtag.labels.table import Answer

PETS = {"a.jpg": {"cat"}, "b.jpg": {"dog"}}


@pytest.fixture
def read(tmp_path):
    def from_names(names, more=None, **hints):
        root = put(tmp_path / "ds", dict.fromkeys(names.split(), "") | (more or {}))
        return read_labels(root, Reading.of(hints))

    return from_names


@pytest.mark.parametrize(
    "names",
    [
        "train/cat/a.jpg valid/dog/b.jpg",
        "train/cat/a.jpg train/dog/b.jpg",
        "Training_Set/cat/a.jpg TestSet/dog/b.jpg",
        "seg_train/seg_train/cat/a.jpg seg_test/seg_test/dog/b.jpg",
        "train/cat/a.jpg train/dog/b.jpg test/unlabelled.jpg",
        "train/cat/a.jpg val2017/dog/b.jpg ground_truth/cat/mask.png",
        "PetImages/cat/a.jpg PetImages/dog/b.jpg README.txt",
        "ds/images/train/cat/a.jpg ds/images/val/dog/b.jpg",
        "images/cat/a.jpg images/dog/b.jpg",
        "cat/train/a.jpg dog/train/b.jpg",
        "cat/images/a.jpg dog/images/b.jpg",
        "cat/2019/a.jpg dog/2019/b.jpg",
        "cat/tabby/a.jpg dog/pug/b.jpg",
    ],
)
def test_folders_that_only_wrap_or_split_are_never_labels(read, names):
    assert contents(read(names)) == PETS


def test_a_list_of_the_classes_does_not_make_it_yolo(read):
    assert (
        contents(read("train/cat/a.jpg val/dog/b.jpg", {"data.yaml": "names: [cat, dog]"})) == PETS
    )


def test_keywords_in_the_photos_outrank_albums_but_not_splits(tmp_path):
    exif = Image.Exif()
    exif[0x9C9E] = "sunset\0".encode("utf-16-le")
    for top, labels in (("Photos", ["sunset"]), ("train", ["Rome"])):
        (album := tmp_path / top / top / "Rome").mkdir(parents=True)
        Image.new("RGB", (8, 8)).save(album / "a.jpg", exif=exif)
        assert read_labels(tmp_path / top).labels == labels


def test_splits_are_kept(read):
    table = read("train/cat/a.jpg train/dog/b.jpg valid/cat/c.jpg test/dog/d.jpg")
    splits = {row.image.stem: row.split for row in table.rows}
    assert splits == {"a": "train", "b": "train", "c": "validation", "d": "test"}
    assert table.labels == ["dog", "cat"]


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ("bus/a.jpg train/b.jpg", ["bus", "train"]),
        ("bus/red/a.jpg train/steam/b.jpg", ["bus", "train"]),
        ("train/bus/a.jpg train/train/b.jpg val/train/c.jpg", ["bus", "train"]),
        ("test_tube/a.jpg train_station/b.jpg", ["test_tube", "train_station"]),
        ("cat/2019/a.jpg cat/2020-05-01/b.jpg", ["cat"]),
        ("digits/0/a.jpg digits/1/b.jpg", ["0", "1"]),
    ],
)
def test_a_label_may_look_like_a_split(read, names, labels):
    assert read(names).labels == labels


def test_two_levels_that_could_both_be_labels_are_asked_about(read):
    names = "day/cat/a.jpg day/dog/b.jpg night/cat/c.jpg"
    with pytest.raises(
        FewtagError, match=r"day, night, or cat inside.*level=outer or --read level"
    ):
        read(names)
    assert read(names, level="outer").labels == ["day", "night"]
    assert read(names, level="inner").labels == ["cat", "dog"]


def test_splits_without_labels_are_refused(read):
    with pytest.raises(FewtagError, match="train, valid seem not to be labels"):
        read("train/a.jpg valid/b.jpg")


def test_folders_of_yes_and_no_answer_the_folder_above(read, tmp_path):
    table = read("blurry/no/a.jpg blurry/yes/b.jpg wet/Ja/c.jpg wet/Nein/d.jpg")
    yes, no, unknown = Answer.YES, Answer.NO, Answer.UNKNOWN
    assert table.labels == ["blurry", "wet"]
    assert table.answers.tolist() == [[no, unknown], [yes, unknown], [unknown, yes], [unknown, no]]
    assert contents(read_labels(tmp_path / "ds/blurry")) == {"a.jpg": set(), "b.jpg": {"blurry"}}


def test_a_folder_per_label_stays_one_beside_a_stray_table(read):
    more = {"tags.csv": "image,labels\nx.jpg,y\n"}
    assert contents(read("cat/a.jpg dog/b.jpg", more)) == PETS
    with pytest.raises(FewtagError, match="format=txt or --read format=folders"):
        read("", {"cat/a.txt": "tabby"})
    assert contents(read("", format="txt")) == {"a.jpg": {"tabby"}}


def test_a_table_outranks_wrapped_folders_unless_it_is_a_result_or_notes(read):
    more = {"tags.csv": "image,labels,score:eel\na.jpg,eel,1\n", "classes.txt": "cat\ndog\n"}
    assert contents(read("train/cat/a.jpg valid/dog/b.jpg", more)) == PETS
    assert read("", {"labels.csv": "image,labels\na.jpg,tabby\n"}).labels == ["tabby"]


@pytest.mark.parametrize(
    "names",
    [
        "Data/Images/cat/a.jpg Data/Images/dog/b.jpg Data/Masks/dog/b.png",
        "images/cat/a.jpg images/dog/b.jpg GT/cat/a.png",
        "JPEGImages/cat/a.jpg JPEGImages/dog/b.jpg SegmentationClass/a.png",
        "cat/images/a.jpg cat/masks/a.png dog/images/b.jpg dog/masks/b.jpg",
        "cat/a.jpg dog/b.jpg Masks/dog/b.png",
        "train/images/cat/a.jpg train/labels/cat/a.png val/images/dog/b.jpg",
        "train_images/cat/a.jpg train_images/dog/b.jpg train_masks/cat/a.png",
        "train/cat/a.jpg train/dog/b.jpg ground_truth/dog/b_mask.png",
        "cat/a.jpg cat/a_mask.png cat/a_mask_1.png dog/b.jpg dog/b_label.bmp",
    ],
)
def test_masks_are_never_examples(read, names, caplog):
    assert contents(read(names)) == PETS
    assert "Not used, being masks" in caplog.text


def save_photo(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.effect_noise((16, 16), 60).save(path)


@pytest.mark.parametrize("name", ["masks/a.png", "cat/a.png", "cat/gt/a.png"])
def test_a_mask_that_its_place_does_not_give_away_is_known_by_its_look(read, tmp_path, name):
    mask = Image.new("L", (16, 16))
    mask.paste(255, (4, 4, 9, 9))
    (tmp_path / "ds" / name).parent.mkdir(parents=True)
    mask.save(tmp_path / "ds" / name)
    assert contents(read("cat/a.jpg dog/b.jpg")) == PETS


@pytest.mark.parametrize(
    "names",
    [
        "masks/1.png hats/1.png",
        "with_mask/1.png without_mask/1.png",
        "train/mask/1.png train/no_mask/1.png test/mask/2.png",
        "ground_truth/cat/1.png ground_truth/dog/1.png",
        "cat/1.jpg cat/1.png dog/2.jpg dog/2_mask.jpg",
    ],
)
def test_pictures_of_masks_are_examples(tmp_path, names):
    for name in names.split():
        save_photo(tmp_path / "ds" / name)
    assert len(read_labels(tmp_path / "ds").rows) == len(names.split())
