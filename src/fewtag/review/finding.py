"""Finding a folder's earlier review, and saying which others were passed over."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from platformdirs import user_state_path

from fewtag._common.errors import FewtagError
from fewtag._common.files import real
from fewtag.encoders.cache import cache_key
from fewtag.formats.answers.edits import FOLDER, AnswerEdit
from fewtag.formats.answers.log import AnswerLog, is_answers
from fewtag.formats.answers.migrations import is_known_by_path
from fewtag.review.places import still_in_place
from fewtag.review.scan import FolderScan

ENDING = "-answers.jsonl"


class EarlierReview:
    """An answers file, and how it relates to the folder in `scan`."""

    def __init__(self, log: AnswerLog, scan: FolderScan) -> None:
        self._log = log
        self._scan = scan
        self._store = log.store()
        self.path = log.path
        self.folder = self._store.place(FOLDER)

    @cached_property
    def has_work(self) -> bool:
        """Return whether anyone has answered on its page. Imported answers can be had again."""
        for change in self._log.changes:
            if not change.imported and any(isinstance(edit, AnswerEdit) for edit in change.edits):
                return True
        return False

    @cached_property
    def answered_here(self) -> int:
        """Return how many of its answered pictures are in the scanned folder."""
        return sum(map(self._scan.has, self._store.answered_pictures))

    @property
    def has_this_path(self) -> bool:
        """Return whether its folder had the path that the scanned one has."""
        return self.folder is not None and real(self.folder) == self._scan.folder

    @property
    def is_of_this_folder(self) -> bool:
        """Return whether it was made here, and not for a folder that this one has replaced."""
        places = self._places_in_its_folder
        return self.has_this_path and (not places or any(map(self._scan.has, places)))

    @cached_property
    def has_moved_here(self) -> bool:
        """Return whether more of its pictures have moved here than have stayed where they were.

        So a copy of its folder is another folder, and so is one that only took a few pictures.
        """
        places = self._places_in_its_folder
        here = set(filter(self._scan.has, places))
        if self.has_this_path or not here:
            return False
        stayed = still_in_place(places)
        return len(here - stayed) > len(stayed)

    @cached_property
    def _places_in_its_folder(self) -> dict[str, Path]:
        places = {}
        for picture, place in self._store.picture_places.items():
            if self.folder and place.is_relative_to(self.folder) and not is_known_by_path(picture):
                places[picture] = place
        return places


def find_review(scan: FolderScan) -> tuple[Path, list[str]]:
    """Return the answers file for a folder, with a sentence on each that was passed over.

    It is the review of this folder, or of the one that its pictures came from, or a new file.
    """
    reviews = _earlier_reviews(scan)
    # A file that somebody gave another name is theirs to name again.
    automatic = [review for review in reviews if review.path.name.endswith(ENDING)]
    fitting = [review for review in automatic if review.is_of_this_folder]
    fitting += [review for review in automatic if review.has_moved_here]
    with_work = [review for review in fitting if review.has_work]
    chosen = next(iter(with_work or fitting), None)

    notices = []
    for review in reviews:
        if review is chosen or not review.has_work:
            continue
        # Once a folder has work of its own, the reviews of its copies are no longer news.
        if not with_work or review.is_of_this_folder or review.has_moved_here:
            notices += _passed_over(review, scan)
    return (chosen.path if chosen else _free_name(scan.folder)), notices


def remember(answers: Path) -> None:
    """Note an answers file, so that `find_review` comes upon it from any working folder."""
    with suppress(OSError):
        _notes_folder().mkdir(parents=True, exist_ok=True)
        note = _notes_folder() / cache_key(str(answers)).hex()
        note.write_bytes(os.fsencode(answers))


def _passed_over(review: EarlierReview, scan: FolderScan) -> list[str]:
    if review.answered_here:
        reason = f"has answers for {review.answered_here:,} of these pictures"
    elif review.has_this_path:
        reason = "has answers for pictures that this folder no longer has"
    elif review.path.name == scan.folder.name + ENDING:
        reason = "is the review of another folder of this name"
    else:
        return []
    return [f"{review.path} {reason}, and is not used. To go on with it, name it with --answers."]


def _earlier_reviews(scan: FolderScan) -> list[EarlierReview]:
    reviews = []
    for path in dict.fromkeys(map(real, _candidates(scan.folder))):
        try:
            if path.is_file() and is_answers(path):
                reviews.append(EarlierReview(AnswerLog.read(path), scan))
        except (FewtagError, OSError):
            # Starting afresh beside the folder's own file would look like the loss of every answer.
            if path.name == scan.folder.name + ENDING:
                raise
    return reviews


def _candidates(folder: Path) -> list[Path]:
    paths = []
    for nearby in (Path.cwd(), *folder.parents[:2]):
        with suppress(OSError):
            paths += sorted(nearby.glob(f"*{ENDING}"))
    with suppress(OSError):
        for note in sorted(_notes_folder().iterdir()):
            paths.append(Path(os.fsdecode(note.read_bytes())))
    return paths


def _free_name(folder: Path) -> Path:
    path = Path(folder.name + ENDING)
    number = 1
    while os.path.lexists(path):
        number += 1
        path = Path(f"{folder.name}-{number}{ENDING}")
    return path


def _notes_folder() -> Path:
    return user_state_path("fewtag") / "reviews"
