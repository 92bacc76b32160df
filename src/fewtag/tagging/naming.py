"""Turning label names into vectors, and judging from the wording whether they mean anything."""

import re

import numpy as np

from fewtag._common.arrays import unit
from fewtag._common.progress import Progress
from fewtag.core.task import Names
from fewtag.encoders.cached import CachedEncoder
from fewtag.labels.names import Vocabulary

PROMPT = "a photo of a {}."
# Words that only number things: "type B" says no more than "B".
_FILLERS = re.compile(
    r"(type|class|label|category|group|kind|tag|item|code|variant|sku|id|no|nr)s?"
)
NAME_PRIOR = 0.9


def is_wording(text: str) -> bool:
    """False for codes such as `K0417`, `007` and `type B`."""
    tokens = re.split(r"[\W_]+", text.rpartition("|")[2].lower())
    words = [token for token in tokens if token and not re.search(r"\d", token)]
    return any(
        (len(word) > 1 or not word.isascii()) and not _FILLERS.fullmatch(word) for word in words
    )


def wording(name: str) -> str:
    """What the encoder reads. Of a path such as `Animals|Jaguar`, that is the last two levels."""
    levels = [level.strip() for level in name.replace("_", " ").lower().split("|") if level.strip()]
    *context, leaf = levels[-2:] or [""]
    return f"{leaf} ({context[0]})" if context and is_wording(context[0]) else leaf


def read_names(vocabulary: Vocabulary, encoder: CachedEncoder, progress: Progress) -> Names:
    """Codes are not encoded at all, and have a prior of 0."""
    texts = vocabulary.texts()
    worded = np.array([is_wording(text) for text in texts], bool)
    prompts = [PROMPT.format(wording(text)) for text in texts if is_wording(text)]
    vectors = np.zeros((len(texts), encoder.main.dim), np.float32)
    vectors[worded] = unit(encoder.texts(prompts, progress))
    return Names(vectors, (worded * NAME_PRIOR).astype(np.float32))
