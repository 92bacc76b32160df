"""Telling from a name whether it means the training, the validation or the test images."""

import re
from pathlib import Path

from fewtag.labels.names import label_key

_SPLITS = {
    "train": "train training trainval",
    "validation": "validation val valid dev eval",
    "test": "test testing holdout",
}
_SPLIT_OF = {word: split for split, words in _SPLITS.items() for word in words.split()}
_FILLERS = re.compile(r"(data)?(set)?|split|(image|img)s?")


def split_named(text: str) -> str:
    """For a cell of the `split` column. A word that people use in two ways stays as it is."""
    word = label_key(text)
    return word if word in ("dev", "eval", "holdout") else _SPLIT_OF.get(word, word)


def splits_in(name: str) -> list[str]:
    """The splits that the words of `name` mean. `festival` has none."""
    return list(dict.fromkeys(_SPLIT_OF[word] for word in _words(name) if word in _SPLIT_OF))


def split_of_folder(folder: Path) -> str:
    """That of `train`, `val2017` or `Test Set`, and an empty text for `test tube`."""
    words = [word for word in _words(folder.name) if not _FILLERS.fullmatch(word)]
    return _SPLIT_OF.get(words[0], "") if len(words) == 1 else ""


def split_of_published(file: Path) -> str:
    """For data sets that keep their test labels back, so that validation is what is tested on."""
    splits = splits_in(re.sub("minival(?<!minusminival)", " val", file.stem))
    return "test" if splits and "train" not in splits else "train"


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return re.findall(r"[^\W\d_]+", re.sub(r"(data)?set\b", " ", spaced))
