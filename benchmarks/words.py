"""List common English words for things and colours, commonest first. Needs `wordfreq`.

    python benchmarks/words.py /usr/share/wordnet words.txt --ship

The folder holds WordNet 3.0, as in Debian's `wordnet-base`. A word ranks by its frequency, times
the share of its uses that mean something one can see. `--ship` embeds the words with the default
encoder, as the default method's concept bank.
"""

import argparse
from pathlib import Path

from wordfreq import word_frequency
from wordnet import WordNet

from fewtag.regions import method
from fewtag.regions.concepts import ConceptBank
from fewtag.tagging.model import open_model
from fewtag.tagging.naming import PROMPT

WORDS = 4_500
LEAST_VISIBLE_SHARE = 0.1
# Phrases are far rarer than the frequencies of their words suggest.
PHRASE_DISCOUNT = 0.02


def visible_share(word: str, wordnet: WordNet) -> float:
    """Return the share of the word's uses that mean something one can see."""
    visible_uses = 0.0
    all_uses = 0.0
    for number, offset in enumerate(wordnet.offsets[word], 1):
        # The sample of texts is small, so each sense also gets a share by its rank.
        uses = wordnet.uses_by_sense[word, number] + 1 / number
        all_uses += uses
        if wordnet.is_visible(word, offset):
            visible_uses += uses
    return visible_uses / (all_uses + wordnet.uses_as_verb_or_adverb[word])


def ranked_words(wordnet: WordNet) -> list[str]:
    """Return the words of the concept bank."""
    weights = {}
    for word in wordnet.offsets:
        share = visible_share(word, wordnet)
        is_spelled_out = len(word) > 2 and word.replace("_", "").replace("-", "").isalpha()
        if share <= LEAST_VISIBLE_SHARE or not is_spelled_out:
            continue
        text = word.replace("_", " ")
        weights[text] = word_frequency(text, "en") * share
        if not word.isalpha():
            is_attested = wordnet.uses_by_sense[word, 1] > 0
            weights[text] *= PHRASE_DISCOUNT if is_attested else 0
    return sorted(weights, key=lambda text: (-weights[text], text))[:WORDS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wordnet", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--ship", action="store_true")
    arguments = parser.parse_args()
    ranked = ranked_words(WordNet(arguments.wordnet))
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
