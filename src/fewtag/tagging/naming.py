"""Turning label names into vectors, and judging from the wording whether they mean anything."""

import re

import torch
from torch.nn.functional import normalize

from fewtag._common.progress import Progress
from fewtag.core.method import Names
from fewtag.encoders.cached import CachedEncoder
from fewtag.labels.names import Vocabulary

PROMPT = "a photo of a {}."
# Words that only number things: "type B" says no more than "B".
_FILLERS = re.compile(
    r"(type|class|label|category|group|kind|tag|item|code|variant|sku|id|no|nr)s?"
)
_BELIEF_IN_WORDS = 0.9


def is_wording(text: str) -> bool:
    """False for codes such as `K0417`, `007` and `type B`."""
    tokens = re.split(r"[\W_]+", text.casefold())
    words = [token for token in tokens if token and not re.search(r"\d", token)]
    return any(
        (len(word) > 1 or not word.isascii()) and not _FILLERS.fullmatch(word) for word in words
    )


def read_names(vocabulary: Vocabulary, encoder: CachedEncoder, progress: Progress) -> Names:
    """Codes are not encoded at all, and get no belief."""
    texts = [text.replace("_", " ").casefold() for text in vocabulary.texts()]
    worded = torch.tensor([is_wording(text) for text in texts], dtype=torch.bool)
    prompts = [PROMPT.format(text) for text in texts if is_wording(text)]
    vectors = torch.zeros(len(texts), encoder.encoder.dim)
    vectors[worded] = normalize(encoder.texts(prompts, progress), dim=-1)
    return Names(vectors, worded * _BELIEF_IN_WORDS)
