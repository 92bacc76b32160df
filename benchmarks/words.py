"""List common English words for things and colours, commonest first. Needs `wordfreq`.

    python benchmarks/words.py /usr/share/wordnet words.txt --ship

The folder holds WordNet 3.0, as in Debian's `wordnet-base`. A word ranks by its frequency, times
the share of its uses that mean something one can see. `--ship` embeds the words with the default
encoder, as the default method's concept bank.
"""

import argparse
from collections import Counter
from pathlib import Path

from wordfreq import word_frequency

from fewtag.regions import method
from fewtag.regions.concepts import ConceptBank
from fewtag.tagging.model import open_model
from fewtag.tagging.naming import PROMPT

# WordNet's files of animals, artefacts, body parts, food, natural objects, plants and substances.
VISIBLE = {"05", "06", "08", "13", "17", "20", "27"}
COLOURS = ("chromatic_color", "achromatic_color")
WORDS = 4_500
# Phrases are far rarer than the frequencies of their words suggest.
PHRASE_DISCOUNT = 0.02


def records(path: Path) -> list[list[str]]:
    return [line.split() for line in path.read_text().splitlines() if not line.startswith(" ")]


def visible_senses(folder: Path) -> dict[str, set[str]]:
    """By synset offset, its words that are not proper names."""
    synsets = {fields[0]: fields for fields in records(folder / "data.noun")}
    chosen = {offset for offset, fields in synsets.items() if fields[1] in VISIBLE}
    level = [offset for offset, fields in synsets.items() if fields[4] in COLOURS]
    while level:
        chosen.update(level)
        pointers = (synsets[offset][: synsets[offset].index("|")] for offset in level)
        level = [one[at + 1] for one in pointers for at, mark in enumerate(one) if mark == "~"]
    return {one: set(synsets[one][4 : 4 + 2 * int(synsets[one][3], 16) : 2]) for one in chosen}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wordnet", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--ship", action="store_true")
    arguments = parser.parse_args()
    visible, uses = visible_senses(arguments.wordnet), Counter()
    for key, sense, count in records(arguments.wordnet / "cntlist.rev"):
        word, _, kind = key.partition("%")
        uses[word, "other" if kind[0] in "24" else kind[0] == "1" and int(sense)] += int(count)
    weights = {}
    for word, _, senses, *rest in records(arguments.wordnet / "index.noun"):
        offsets = rest[-int(senses) :]
        counts = [uses[word, sense] + 1 / sense for sense in range(1, len(offsets) + 1)]
        seen = sum(
            n for n, one in zip(counts, offsets, strict=True) if word in visible.get(one, ())
        )
        share = seen / (sum(counts) + uses[word, "other"])
        if share > 0.1 and len(word) > 2 and word.replace("_", "").replace("-", "").isalpha():
            text, attested = word.replace("_", " "), uses[word, 1] > 0
            discount = 1 if word.isalpha() else PHRASE_DISCOUNT * attested
            weights[text] = word_frequency(text, "en") * share * discount
    ranked = sorted(weights, key=lambda text: (-weights[text], text))[:WORDS]
    arguments.out.write_text("\n".join(ranked) + "\n")
    if arguments.ship:
        model, encoder = open_model(None, None, None, "auto", count=False)
        bank = ConceptBank.of(encoder.texts([PROMPT.format(word) for word in ranked]))
        method.CONCEPT_BANK.save(
            Path(method.__file__).with_name("concepts.safetensors"),
            {"encoder": model.design.encoder.fingerprint},
            {"words": bank.words, "mean": bank.mean},
        )


if __name__ == "__main__":
    main()
