"""Write the shipped table of broader words, such as `animal` for `dog`. Needs `wordfreq`.

    python benchmarks/broader_words.py /usr/share/wordnet

A wrong entry would give wrong tags, so any doubt leaves it out. `chicken` is neither `food` nor
`animal`, as both meanings are common.
"""

import argparse
import json
from pathlib import Path

from wordfreq import word_frequency
from wordnet import WordNet

from fewtag._common.arrays import unit
from fewtag.tagging import broader_words
from fewtag.tagging.model import open_model
from fewtag.tagging.naming import PROMPT

RAREST_WORD = 1e-6
RAREST_WORD_FOR_PEOPLE = 1e-4
RARE_MEANING = 0.1
RAREST_BROADER_WORD = 2e-6
HUMANKIND = {"humans", "humankind", "mankind", "humanity"}
PEOPLE_FILE = "18"
# Nobody means these as the sum of their other labels.
_VAGUE_WORDS = (
    "entity,object,whole,thing,matter,part,piece,portion,organism,being,individual,mortal,"
    "somebody,someone,artifact,instrumentation,relation,substance,material,stuff,solid,cognition,"
    "knowledge,belief,group,grouping,location,region,surface"
)
TOO_BROAD = set(_VAGUE_WORDS.split(","))
# WordNet predates some meanings, such as the computer's mouse. The encoder knows what photos mean.
LEAST_COSINE = 0.3


def pictured_senses(word: str, wordnet: WordNet) -> dict[int, str]:
    """Return the offsets of the word's senses that a picture can show, by their number."""
    is_common = word_frequency(word, "en") >= RAREST_WORD_FOR_PEOPLE
    senses = {}
    for number, offset in enumerate(wordnet.offsets[word], 1):
        is_person = is_common and number == 1 and wordnet.senses[offset].file == PEOPLE_FILE
        if wordnet.is_visible(word, offset) or (is_person and word in wordnet.senses[offset].words):
            senses[number] = offset
    return senses


def words_above(offset: str, wordnet: WordNet) -> set[str]:
    """Return the common words whose first meaning is broader than this sense."""
    words = set()
    for broader in wordnet.above(offset):
        for word in wordnet.senses[broader].words:
            is_first_meaning = wordnet.offsets[word.lower()][0] == broader
            if is_first_meaning and word.isalpha():
                words.add(word)
    return {word for word in words if word_frequency(word, "en") >= RAREST_BROADER_WORD} - TOO_BROAD


def candidates(wordnet: WordNet) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """Return the pairs that hold in every meaning, and those that hold in every common one."""
    certain = []
    doubtful = []
    for word in wordnet.offsets:
        senses = pictured_senses(word, wordnet)
        if 1 not in senses or not word.isalpha() or word_frequency(word, "en") < RAREST_WORD:
            continue
        # To WordNet, `male` and `humans` are animals, and `electric` is a vehicle.
        if word in wordnet.adjectives or word in HUMANKIND:
            continue
        above = {number: words_above(offset, wordnet) for number, offset in senses.items()}
        for broader in sorted(above[1] - {word}):
            exceptions = [number for number in senses if broader not in above[number]]
            other_uses = sum(wordnet.uses_by_sense[word, number] for number in exceptions)
            if not exceptions:
                certain.append((word, broader))
            elif other_uses <= RARE_MEANING * wordnet.uses_by_sense[word, 1]:
                doubtful.append((word, broader))
    return certain, doubtful


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wordnet", type=Path)
    folder = parser.parse_args().wordnet
    pairs, doubtful = candidates(WordNet(folder))

    model, encoder = open_model(None, None, None, "auto", count=False)
    words = sorted({word for pair in doubtful for word in pair})
    vectors = unit(encoder.texts([PROMPT.format(word) for word in words]))
    directions = dict(zip(words, unit(vectors - model.method.bank.mean), strict=True))
    for word, broader in doubtful:
        if directions[word] @ directions[broader] >= LEAST_COSINE:
            pairs.append((word, broader))

    narrower_words: dict[str, list[str]] = {}
    for word, broader in sorted(pairs):
        narrower_words.setdefault(broader, []).append(word)
    # WordNet's licence asks to go with every copy.
    lines = (folder / "data.noun").read_text().splitlines()
    licence = [line.strip().partition(" ")[2] for line in lines if line.startswith(" ")]
    table = {broader: " ".join(narrower_words[broader]) for broader in sorted(narrower_words)}
    text = json.dumps({"licence": licence, "narrower": table}, indent=0)
    Path(broader_words.__file__).with_suffix(".json").write_text(text + "\n")


if __name__ == "__main__":
    main()
