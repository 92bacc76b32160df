"""Writing what the page shows: the tags, or the tagger."""

import os
from itertools import count
from pathlib import Path

from fewtag._common.errors import FewtagError, listing
from fewtag.formats.destination import SUFFIXES, Destination
from fewtag.formats.tools.label_studio import config_path
from fewtag.review.places import ENDING
from fewtag.review.ranking import Ranking
from fewtag.tagging.tagger import Tagger


def export(ranking: Ranking, kind: str) -> str:
    """`kind` is "tagger" or a format. It goes beside the answers. Says what it did."""
    tagger, store = ranking.tagger, ranking.store
    if tagger is None:
        raise FewtagError("No label can be learned yet. Say yes to a picture first.")
    out = _free_name(store.path, kind)
    message = f"Wrote {out}"
    if kind == "tagger":
        Tagger(tagger.contents.settled(), tagger.encoder).save(out)
    else:
        destination = Destination.choose(None if kind in ("xmp", "txt") else out, kind)
        message = str(destination.write(tagger.labels, ranking.results()) or message)
    idle = [name for label, name in store.names.items() if label not in ranking.columns]
    return f"{message} (It lacks {listing(idle)}, which no picture shows yet.)" if idle else message


def _free_name(answers: Path, kind: str) -> Path:
    stem = answers.name.removesuffix(ENDING).removesuffix(answers.suffix)
    stem, suffix = (stem, ".fewtag") if kind == "tagger" else (f"{stem}-tags", SUFFIXES.get(kind))
    names = (f"{stem}{f'-{number}' * (number > 1)}{suffix or ''}" for number in count(1))
    return next(
        path
        for path in map(answers.with_name, names)
        if not os.path.lexists(path) and not (kind == "label-studio" and config_path(path).exists())
    )
