"""Telling from a name whether it means the training, the validation or the test images."""

import re
from pathlib import Path

from fewtag.labels.names import label_key

_SPLIT_OF_WORD = {
    **dict.fromkeys(["train", "training", "trainval"], "train"),
    **dict.fromkeys(["validation", "val", "valid", "dev", "eval"], "validation"),
    **dict.fromkeys(["test", "testing", "holdout"], "test"),
}
# Some people validate on these, and others test.
_USED_IN_TWO_WAYS = ("dev", "eval", "holdout")
_FILLERS = re.compile(r"(data)?(set)?|split|(image|img)s?")


def split_named(text: str) -> str:
    """Return the split for a cell of the `split` column. An unclear word stays as it is."""
    word = label_key(text)
    if word in _USED_IN_TWO_WAYS:
        return word
    return _SPLIT_OF_WORD.get(word, word)


def splits_in(name: str) -> list[str]:
    """Return the splits that the words of `name` mean. `festival` has none."""
    splits = [_SPLIT_OF_WORD[word] for word in _words(name) if word in _SPLIT_OF_WORD]
    return list(dict.fromkeys(splits))


def split_of_folder(folder: Path) -> str:
    """Return the split of `train`, `val2017` or `Test Set`, and an empty text for `test tube`."""
    words = [word for word in _words(folder.name) if not _FILLERS.fullmatch(word)]
    if len(words) != 1:
        return ""
    return _SPLIT_OF_WORD.get(words[0], "")


def split_of_published(file: Path) -> str:
    """Return the split of a data set that keeps its test labels back, and is tested on `val`."""
    # COCO's `minival` is for testing, and its `valminusminival` is the rest, for training.
    name = re.sub("minival(?<!minusminival)", " val", file.stem)
    splits = splits_in(name)
    return "test" if splits and "train" not in splits else "train"


def _words(name: str) -> list[str]:
    """Return the words of `TestSet2` or `val_data`, in lower case and without `set`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    without_set = re.sub(r"(data)?set\b", " ", spaced)
    return re.findall(r"[^\W\d_]+", without_set)
