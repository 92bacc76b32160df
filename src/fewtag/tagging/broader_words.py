"""Which English names are broader than others, as `animal` is than `dog`.

The table comes from WordNet 3.0, by `benchmarks/broader_words.py`.
"""

import functools
import json
from collections.abc import Sequence
from importlib.resources import files

_IRREGULAR_PLURALS = {"people": "person", "men": "man", "women": "woman", "children": "child"}
_PLURAL_ENDINGS = {"s": "", "es": "", "ies": "y"}


def broader_pairs(texts: Sequence[str]) -> list[tuple[int, int]]:
    """Return each pair of a text's place and that of a broader text. They are in lower case."""
    singulars = [_singular(text) for text in texts]
    pairs = []
    for parent, broader in enumerate(singulars):
        narrower_words = _narrower_words().get(broader, set())
        for child, word in enumerate(singulars):
            if word in narrower_words:
                pairs.append((child, parent))
    return pairs


def _singular(text: str) -> str:
    """Return the known word of which `text` is the plural, or else `text`."""
    if text in _known_words():
        return text
    for plural, singular in _PLURAL_ENDINGS.items():
        word = text.removesuffix(plural) + singular
        if text.endswith(plural) and word in _known_words():
            return word
    return _IRREGULAR_PLURALS.get(text, text)


@functools.cache
def _narrower_words() -> dict[str, set[str]]:
    table = json.loads(files(__package__).joinpath("broader_words.json").read_bytes())
    return {broader: set(words.split()) for broader, words in table["narrower"].items()}


@functools.cache
def _known_words() -> set[str]:
    return set(_narrower_words()).union(*_narrower_words().values())
