"""Writing what the page shows: the tags, or the tagger."""

import os
from pathlib import Path

from fewtag._common.errors import FewtagError, listing
from fewtag.formats.destination import SUFFIXES, Destination
from fewtag.formats.tools.label_studio import config_path
from fewtag.review.finding import ENDING
from fewtag.review.ranking import Ranking
from fewtag.tagging.tagger import Tagger

_SIDECAR_KINDS = ("xmp", "txt")


def write_export(ranking: Ranking, kind: str, missing_examples: int) -> str:
    """Write the "tagger", or the tags in a format, beside the answers. Return what was done."""
    if ranking.contents is None:
        raise FewtagError("No label can be learned yet. Say yes to a picture first.")
    tagger = Tagger(ranking.contents, ranking.gallery.encoder)
    path = _free_name(ranking.store.path, kind)
    message = f"Wrote {path}"
    if kind == "tagger":
        tagger.save(path)
    else:
        destination = Destination.choose(None if kind in _SIDECAR_KINDS else path, kind)
        message = str(destination.write(tagger.labels, ranking.results()) or message)

    names = ranking.store.names
    unlearned = [name for label, name in names.items() if label not in ranking.columns]
    if unlearned:
        message += f" (It lacks {listing(unlearned)}, which no picture shows yet.)"
    if missing_examples:
        message += (
            f" (Answered pictures that are not here taught it nothing: {missing_examples:,}.)"
        )
    return message


def _free_name(answers: Path, kind: str) -> Path:
    stem = answers.name.removesuffix(ENDING).removesuffix(answers.suffix)
    suffix = ".fewtag"
    if kind != "tagger":
        stem += "-tags"
        suffix = SUFFIXES.get(kind) or ""

    path = answers.with_name(stem + suffix)
    number = 1
    while os.path.lexists(path) or (kind == "label-studio" and config_path(path).exists()):
        number += 1
        path = answers.with_name(f"{stem}-{number}{suffix}")
    return path
