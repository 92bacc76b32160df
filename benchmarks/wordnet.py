"""Reading the nouns of WordNet 3.0, as in Debian's `wordnet-base`."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

# WordNet's files of animals, artefacts, body parts, food, natural objects, plants and substances.
_VISIBLE_FILES = {"05", "06", "08", "13", "17", "20", "27"}
_COLOURS = {"chromatic_color", "achromatic_color"}
_NOUN = "1"
_VERB_OR_ADVERB = "24"


@dataclass(frozen=True)
class Sense:
    """One meaning. words: those that have it. broader: the offsets of the meanings just above."""

    file: str
    words: list[str]
    broader: list[str]


class WordNet:
    """senses: by offset. offsets: each noun's senses, the commonest first."""

    def __init__(self, folder: Path) -> None:
        self.senses = {}
        for fields in _records(folder / "data.noun"):
            word_count = int(fields[3], 16)
            words = fields[4 : 4 + 2 * word_count : 2]
            pointers = fields[: fields.index("|")]
            broader = [pointers[place + 1] for place, mark in enumerate(pointers) if mark == "@"]
            self.senses[fields[0]] = Sense(fields[1], words, broader)

        self.offsets = {}
        for word, _, sense_count, *rest in _records(folder / "index.noun"):
            self.offsets[word] = rest[-int(sense_count) :]

        self.adjectives = {fields[0] for fields in _records(folder / "index.adj")}

        # How often WordNet's sample of texts uses each word.
        self.uses_by_sense: Counter[tuple[str, int]] = Counter()
        self.uses_as_verb_or_adverb: Counter[str] = Counter()
        for key, number, count in _records(folder / "cntlist.rev"):
            word, _, kind = key.partition("%")
            if kind[0] == _NOUN:
                self.uses_by_sense[word, int(number)] += int(count)
            elif kind[0] in _VERB_OR_ADVERB:
                self.uses_as_verb_or_adverb[word] += int(count)

    def above(self, offset: str) -> set[str]:
        """Return the offsets of all broader senses."""
        found = set(self.senses[offset].broader)
        for broader in self.senses[offset].broader:
            found |= self.above(broader)
        return found

    def is_visible(self, word: str, offset: str) -> bool:
        """Return whether this sense of the word is a thing or a colour, and no proper name."""
        sense = self.senses[offset]
        if word not in sense.words:
            return False
        headwords = {self.senses[other].words[0] for other in {offset} | self.above(offset)}
        return sense.file in _VISIBLE_FILES or bool(headwords & _COLOURS)


def _records(path: Path) -> list[list[str]]:
    """Return each line's fields. The licence's lines are indented."""
    return [line.split() for line in path.read_text().splitlines() if not line.startswith(" ")]
