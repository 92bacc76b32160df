"""Reading English names such as `no zebra` or `cat or dog` as operations on simpler names."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fewtag._common.arrays import Floats, unit

_JOINER = re.compile(r"\s+(or|nor|and|&|with|without|but)\s+|\s*(/)\s*", re.IGNORECASE)
_NEGATION = re.compile(r"(no|not|without|neither)\s+", re.IGNORECASE)
_ARTICLE = re.compile(r"^(an?|the|any)\s+")
_IN_CAPITALS = re.compile(r"\b(NOT?|OR|AND|WITH|WITHOUT)\b")
_MOST_WORDS_IN_A_PART = 3
# Cosines between texts, less what all texts share. They were chosen with the default encoder.
_SAME_WHEN_SWAPPED = {"and": 0.915, "&": 0.915, "or": 0.85, "/": 0.8}
_SAME_AS_ITS_SIGN = 0.85
_UNRELATED_WORDS = ("tree", "spoon", "fish", "engine", "cloth", "stone", "bread", "tower")


@dataclass(frozen=True)
class Phrase:
    """text: as written, in lower case. joiners: the words between its parts.

    needs_all: whether all parts must hold, or any one. is_forced: whether it was marked as an
    operation by capitals, as in `black AND white`.
    """

    text: str
    parts: tuple[str, ...]
    negated: tuple[bool, ...]
    joiners: tuple[str, ...]
    needs_all: bool
    is_forced: bool

    def in_words(self) -> str:
        """Return the reading, with its operations in capitals."""
        terms = []
        for part, is_negated in zip(self.parts, self.negated, strict=True):
            terms.append(f"NOT {part}" if is_negated else part)
        return (" AND " if self.needs_all else " OR ").join(terms)


def parse_phrase(text: str, is_description: bool) -> Phrase | None:
    """Return the operation that `text` may spell, or None if it is one thing by its form.

    That is so for a text in quotes, for one that mixes `and` with `or`, and for long parts.
    """
    text = text.rpartition("|")[2].replace("_", " ").strip()
    if text.startswith('"') and text.endswith('"'):
        return None
    is_forced = bool(_IN_CAPITALS.search(text)) and not text.isupper()
    text = text.lower()
    pieces = [piece for piece in _JOINER.split(text) if piece is not None]
    joiners = tuple(pieces[1::2])

    parts = []
    negated: list[bool] = []
    for joiner, term in zip(("", *joiners), pieces[::2], strict=True):
        negation = _NEGATION.match(term)
        is_negated = bool(negation) or joiner in ("without", "nor")
        # In "no cats or dogs", the "no" reaches over the "or".
        if joiner in ("or", "/") and negated[-1]:
            is_negated = True
        negated.append(is_negated)
        parts.append(_ARTICLE.sub("", term[negation.end() :] if negation else term))

    lengths = [len(part.split()) for part in parts]
    if (not joiners and not negated[0]) or min(lengths) == 0:
        return None
    # A description such as "lid with a scratch" says what one thing looks like.
    describes_a_thing = is_description and "with" in joiners
    if not is_forced and (max(lengths) > _MOST_WORDS_IN_A_PART or describes_a_thing):
        return None
    unions = []
    for joiner, is_negated in zip(joiners, negated[1:], strict=True):
        unions.append(joiner in ("or", "/") and not is_negated)
    if any(unions) and not all(unions):
        return None
    return Phrase(text, tuple(parts), tuple(negated), joiners, not any(unions), is_forced)


def is_fixed_phrase(phrase: Phrase, embed: Callable[[Sequence[str]], Floats]) -> bool:
    """Return whether the encoder knows the phrase as one thing. `embed` gives (texts, dim).

    "cat or dog" means the same when its parts are swapped, and "black and white" does not.
    "no entry" means the same as its sign, and "no zebra" does not.
    """

    def cosine_to(rewording: str) -> float:
        vectors = embed([phrase.text, rewording, *_UNRELATED_WORDS])
        original, reworded = unit(vectors[:2] - vectors[2:].mean(0))
        return float(original @ reworded)

    if len(phrase.parts) == 1:
        return cosine_to(f"{phrase.text} sign") >= _SAME_AS_ITS_SIGN
    joiner = phrase.joiners[0]
    if len(phrase.parts) > 2 or any(phrase.negated) or joiner not in _SAME_WHEN_SWAPPED:
        return False
    separator = joiner if joiner == "/" else f" {joiner} "
    return cosine_to(separator.join(reversed(phrase.parts))) < _SAME_WHEN_SWAPPED[joiner]
