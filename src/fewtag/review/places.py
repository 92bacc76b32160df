"""Finding a folder's earlier review, and the pictures that a review has answers for."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from msgspec.structs import replace
from platformdirs import user_state_path

from fewtag._common.errors import FewtagError
from fewtag._common.files import real
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.digests import hashed
from fewtag.formats.answers.edits import UNSEEN, Audit, Edit, Place, Said
from fewtag.formats.answers.log import AnswerLog, is_answers
from fewtag.formats.answers.store import AnswerStore
from fewtag.labels.table import Answer
from fewtag.review.gallery import Listing

FOLDER, TAGGER = "folder", "tagger"
ENDING = "-answers.jsonl"


def answers_for(listing: Listing) -> Path:
    """The review of this folder, or else of the folder that these pictures came from.

    Without either, a free name in the working folder.
    """
    folder, stores = listing.folder, []
    for path in dict.fromkeys(map(real, _candidates(folder))):
        try:
            if path.is_file() and is_answers(path):
                stores.append(AnswerLog.read(path).store())
        except (FewtagError, OSError):
            # Starting afresh beside it would look like the loss of every answer.
            if path.name == folder.name + ENDING:
                raise
    for belongs in (_is_of, _has_moved_to):
        for store in stores:
            if belongs(store, listing):
                return store.path
    names = (f"{folder.name}{f'-{number}' * (number > 1)}{ENDING}" for number in count(1))
    return next(Path(name) for name in names if not os.path.lexists(name))


def remember(answers: Path) -> None:
    """So that `answers_for` finds it from any working folder."""
    with suppress(OSError):
        _notes().mkdir(parents=True, exist_ok=True)
        (_notes() / cache_key(str(answers)).hex()).write_bytes(os.fsencode(answers))


def _notes() -> Path:
    return user_state_path("fewtag") / "reviews"


def _candidates(folder: Path) -> Iterator[Path]:
    for near in (Path.cwd(), *folder.parents[:2]):
        with suppress(OSError):
            yield from sorted(near.glob(f"*{ENDING}"))
    with suppress(OSError):
        yield from (Path(os.fsdecode(note.read_bytes())) for note in sorted(_notes().iterdir()))


def _is_of(store: AnswerStore, listing: Listing) -> bool:
    if noted := store.place(FOLDER):
        return real(noted) == listing.folder
    # Version 1 did not note its folder. It had its name, which another folder may have too.
    places = [place for picture in store.pictures if (place := store.place(picture))]
    named = {one for place in places for one in place.parents if one.name == listing.folder.name}
    if store.path.name != listing.folder.name + ENDING:
        return False
    is_here = store.path.parent == Path.cwd()
    return listing.folder in named or (is_here and not any(map(Path.exists, named)))


def _has_moved_to(store: AnswerStore, listing: Listing) -> bool:
    """A copy of a folder is another folder, and so is one that only took in a few pictures."""
    if (folder := store.place(FOLDER)) is None:
        return False
    places = {one: place for one in store.pictures if (place := store.place(one))}
    places = {one: place for one, place in places.items() if place.is_relative_to(folder)}
    here = places.keys() & listing.digests.values()
    left = {one for one, place in places.items() if not place.exists()}
    return len(here & left) > len(places.keys() - left)


def whereabouts(store: AnswerStore, listing: Listing) -> tuple[dict[str, Path], list[Edit]]:
    """The known pictures that lie outside the folder, and edits that note what has moved."""
    noted = [one.of for one in store.cells if isinstance(one, Place)]
    places = {of: path for of in noted if of not in (FOLDER, TAGGER) and (path := store.place(of))}
    contents = dict(hashed(list(places.values()), Cache()))
    inside = {digest: path for path, digest in reversed(listing.digests.items())}
    edits: list[Edit] = [*store.noting(FOLDER, listing.folder)]
    found, seen = {}, {}
    for picture, place in places.items():
        content = contents[place]
        if isinstance(content, str) and (content == picture or picture.startswith(UNSEEN)):
            found[content] = place
            if content != picture:
                seen[picture] = content
                edits += [Place(picture), *store.noting(content, place)]
        elif picture in inside:
            edits += store.noting(picture, inside[picture])
    outside = {picture: place for picture, place in found.items() if picture not in inside}
    return outside, [*edits, *(_rekeyed(store, seen) if seen else ())]


def _rekeyed(store: AnswerStore, digests: dict[str, str]) -> Iterator[Edit]:
    """Answers of version 1 whose pictures have come back go by their content from now on."""
    for label, answers in store.by_label.items():
        for picture in answers.keys() & digests.keys():
            yield Said(label, picture)
            if store.get(Said(label, digests[picture])).value < Answer.NO:
                yield replace(answers[picture], picture=digests[picture])
    for audit in store.cells.values():
        if isinstance(audit, Audit) and audit.drawn:
            drawn = tuple(tuple(digests.get(one, one) for one in part) for part in audit.drawn)
            yield replace(audit, drawn=drawn)
