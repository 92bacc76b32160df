"""Keeping track of where the pictures of a review are."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from fewtag.encoders.cache import Cache
from fewtag.encoders.digests import hashed
from fewtag.formats.answers.edits import FILE_KEY, FOLDER, Edit, PixelsEdit
from fewtag.formats.answers.migrations import returned_pictures
from fewtag.formats.answers.store import AnswerStore
from fewtag.review.history import History
from fewtag.review.scan import FolderScan

# The places of so many pictures are noted, answered or not, to know the folder under another name.
_FEWEST_NOTED = 10


def follow_pictures(history: History, scan: FolderScan) -> dict[str, Path]:
    """Note what has turned up or moved, and return the answered pictures outside the folder."""
    history.make(returned_pictures(history.store))
    file_keys = {**_file_keys_in_place(history.store), **scan.keys_by_file_key}
    history.make(identify(history.store, file_keys))

    store = history.store
    in_place = still_in_place(store.picture_places)
    edits: list[Edit] = [*store.edits_to_place(FOLDER, scan.folder)]
    for picture in store.picture_places:
        if picture in scan.paths and picture not in in_place:
            edits += store.edits_to_place(picture, scan.paths[picture])
    for picture in islice(scan.paths, _FEWEST_NOTED):
        if picture not in store.picture_places:
            edits += store.edits_to_place(picture, scan.paths[picture])
    history.make(edits)

    # A removed label may be brought back, so its examples are needed too.
    examples = set(store.answered_pictures).union(*store.answers_by_label.values())
    outside = sorted((examples & in_place) - scan.paths.keys())
    return {picture: store.picture_places[picture] for picture in outside}


def identify(store: AnswerStore, keys_by_file_key: Mapping[str, str]) -> list[PixelsEdit]:
    """Return the edits that give their pixels to pictures that were known only by their files."""
    file_keys = sorted(store.mentioned_pictures & keys_by_file_key.keys())
    return [PixelsEdit(file_key, keys_by_file_key[file_key]) for file_key in file_keys]


def still_in_place(places: Mapping[str, Path]) -> set[str]:
    """Return the pictures that their places still hold."""
    by_file = [path for picture, path in places.items() if picture.startswith(FILE_KEY)]
    file_digests = dict(hashed(by_file, Cache()))
    pixel_digests = dict(hashed(list(places.values()), Cache(), pixels=True))
    in_place = set()
    for picture, path in places.items():
        if picture.removeprefix(FILE_KEY) in (pixel_digests[path], file_digests.get(path)):
            in_place.add(picture)
    return in_place


def _file_keys_in_place(store: AnswerStore) -> dict[str, str]:
    """Return the key of each picture that is known only by its file, and is still in its place."""
    places = {key: path for key, path in store.picture_places.items() if key.startswith(FILE_KEY)}
    pixel_digests = dict(hashed(list(places.values()), Cache(), pixels=True))
    keys = {}
    for file_key in still_in_place(places):
        key = pixel_digests[places[file_key]]
        if isinstance(key, str):
            keys[file_key] = key
    return keys
