"""Turning label names into vectors, and judging from the wording whether they mean anything."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewtag._common.arrays import Floats, unit
from fewtag._common.progress import Progress
from fewtag.core.task import Names, Operation
from fewtag.encoders.cached import CachedEncoder
from fewtag.labels.names import Vocabulary, label_key
from fewtag.tagging.broader_words import broader_pairs
from fewtag.tagging.phrases import is_fixed_phrase, parse_phrase

PROMPT = "a photo of a {}."
NAME_PRIOR = 0.9
# Words that only number things: "type B" says no more than "B".
_FILLERS = re.compile(
    r"(type|class|label|category|group|kind|tag|item|code|variant|sku|id|no|nr)s?"
)


def is_wording(text: str) -> bool:
    """Return False for codes such as `K0417`, `007` and `type B`."""
    leaf = text.rpartition("|")[2].lower()
    for word in re.split(r"[\W_]+", leaf):
        is_single_letter = len(word) < 2 and word.isascii()
        if not (is_single_letter or re.search(r"\d", word) or _FILLERS.fullmatch(word)):
            return True
    return False


def wording(name: str) -> str:
    """Return what the encoder reads. Of a path such as `Animals|Jaguar`, the last two levels."""
    text = name.replace("_", " ").replace('"', "").lower()
    levels = [level.strip() for level in text.split("|") if level.strip()] or [""]
    if len(levels) > 1 and is_wording(levels[-2]):
        return f"{levels[-1]} ({levels[-2]})"
    return levels[-1]


def read_plain_names(texts: Sequence[str], encoder: CachedEncoder, progress: Progress) -> Names:
    """Return each text as one thing. Codes are not encoded at all, and have a prior of 0."""
    is_worded = np.array([is_wording(text) for text in texts], bool)
    prompts = [PROMPT.format(wording(text)) for text in texts if is_wording(text)]
    vectors = np.zeros((len(texts), encoder.main.dim), np.float32)
    vectors[is_worded] = unit(encoder.texts(prompts, progress))
    return Names(vectors, np.where(is_worded, NAME_PRIOR, 0).astype(np.float32))


def read_names(vocabulary: Vocabulary, encoder: CachedEncoder, progress: Progress) -> Names:
    """Return the names, with the operations that they spell and the parents that they have."""

    def embed(texts: Sequence[str]) -> Floats:
        return unit(encoder.texts([PROMPT.format(text) for text in texts], progress))

    texts = vocabulary.texts()
    # A part that is a label too, by its name or by its description, shares that label's column.
    columns = {wording(text): column for column, text in enumerate(texts)}
    columns |= {wording(name): column for column, name in enumerate(vocabulary.names)}
    part_texts: list[str] = []
    operations = []
    for label, name in enumerate(vocabulary.names):
        phrase = parse_phrase(texts[label], is_description=name in vocabulary.descriptions)
        if phrase is None or not all(part in columns or is_wording(part) for part in phrase.parts):
            continue
        has_labels_as_parts = all(part in columns for part in phrase.parts)
        if any(columns.get(part) == label for part in phrase.parts):
            continue
        if not (phrase.is_forced or has_labels_as_parts) and is_fixed_phrase(phrase, embed):
            continue
        for part in phrase.parts:
            if part not in columns:
                columns[part] = len(texts) + len(part_texts)
                part_texts.append(part)
        parts = tuple(columns[part] for part in phrase.parts)
        reading = f"The label {name!r} is read as: {phrase.in_words()}."
        operations.append(Operation(label, parts, phrase.negated, phrase.needs_all, reading))

    return replace(
        read_plain_names(texts, encoder, progress),
        operations=operations,
        parts=read_plain_names(part_texts, encoder, progress) if part_texts else None,
        parents=_parents(vocabulary.names),
        likely_parents=broader_pairs([wording(text) for text in texts]),
    )


def _parents(names: Sequence[str]) -> list[tuple[int, int]]:
    """Return each pair of a label such as `Animals|Dog` and a label above it in the tree."""
    paths = [tuple(label_key(level) for level in name.split("|")) for name in names]
    columns = {path: column for column, path in enumerate(paths)}
    pairs = []
    for child, path in enumerate(paths):
        for depth in range(1, len(path)):
            if path[:depth] in columns:
                pairs.append((child, columns[path[:depth]]))
    return pairs
