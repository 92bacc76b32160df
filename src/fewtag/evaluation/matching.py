"""Finding each result's picture in the truth: by its path, by its ending, or by its content."""

import functools
import os
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewtag._common.arrays import Mask
from fewtag._common.errors import ImageError
from fewtag.formats.locate import only_match
from fewtag.formats.path_index import PathIndex
from fewtag.images.content import content_digest
from fewtag.images.find import stand_in
from fewtag.labels.table import LabelTable

_SAMPLED_BYTES = 4096
_Files = dict[int, Path]


def true_answers(images: Sequence[str], truth: LabelTable) -> tuple[Mask, NDArray[np.uint8]]:
    """Return which images the truth lists (images,), and its answers (images, its labels)."""
    is_listed = np.zeros(len(images), bool)
    answers = np.zeros((len(images), len(truth.labels)), np.uint8)
    # In a folder per label, a picture's labels are spread over its copies.
    if truth.format != "folders":
        truth_paths = _resolved([str(row.image) for row in truth.rows])
        truth = truth.merged(truth_paths)
        truth_numbers = _match_by_path(_resolved(images), list(dict.fromkeys(truth_paths)), truth)
        is_listed[list(truth_numbers)] = True
        answers[list(truth_numbers)] = truth.answers[list(truth_numbers.values())]
        unmatched = np.setdiff1d(np.arange(len(truth.rows)), list(truth_numbers.values()))
        truth = truth.select(unmatched)

    if truth.rows:
        files = {number: Path(images[number]) for number in np.flatnonzero(~is_listed).tolist()}
        for number, row_answers in _match_by_content(files, truth).items():
            is_listed[number] = True
            answers[number] = row_answers
    return is_listed, answers


def _resolved(paths: Sequence[str]) -> list[str]:
    """Return absolute paths without links to folders. Each folder is resolved only once."""

    @functools.cache
    def prefix_of(folder: str) -> str:
        return os.path.realpath(folder).removesuffix(os.sep) + os.sep

    resolved = []
    for path in paths:
        folder, name = os.path.split(path)
        resolved.append(prefix_of(folder) + name)
    return resolved


def _match_by_path(paths: list[str], truth_paths: list[str], truth: LabelTable) -> dict[int, int]:
    """Return the truth's row for each image with the same path, or the one that ends alike."""
    truth_number_of_path = {path: number for number, path in enumerate(truth_paths)}

    result_paths = set(paths)
    index = None
    for number, truth_path in enumerate(truth_paths):
        # A file that is where the truth says is that file, and no namesake elsewhere.
        if truth_path in result_paths or os.path.lexists(truth_path):
            continue
        index = index or PathIndex(paths)
        path = only_match(truth.rows[number], index)
        if path:
            truth_number_of_path.setdefault(str(path), number)

    truth_numbers = {}
    for number, path_text in enumerate(paths):
        if path_text in truth_number_of_path:
            truth_numbers[number] = truth_number_of_path[path_text]
    return truth_numbers


def _match_by_content(files: _Files, truth: LabelTable) -> dict[int, NDArray[np.uint8]]:
    """Return the true answers for each file that is a copy of one of the truth's pictures.

    Cheap signs come first, so that only likely copies are read whole.
    """
    truth_files = {number: row.image for number, row in enumerate(truth.rows)}
    for sign in (_size, _middle_bytes, content_digest):
        truth_signs = _signs(truth_files, sign) if files else {}
        signs = _signs(files, sign) if truth_signs else {}
        shared = set(signs.values()) & set(truth_signs.values())
        files = {number: files[number] for number in signs if signs[number] in shared}
        truth_files = {
            number: truth_files[number] for number in truth_signs if truth_signs[number] in shared
        }

    digests = [truth_signs[number] for number in truth_files]
    pictures = truth.select(list(truth_files)).merged(digests, strict=False)
    answers_of_digest = dict(zip(dict.fromkeys(digests), pictures.answers, strict=True))
    return {number: answers_of_digest[signs[number]] for number in files}


def _signs(files: _Files, sign: Callable[[Path], Hashable]) -> dict[int, Hashable]:
    """Return the sign of each file that can be read."""
    signs = {}
    for number, file in files.items():
        try:
            signs[number] = sign(stand_in(file))
        except (OSError, ImageError):
            continue
    return signs


def _size(file: Path) -> int:
    if not file.is_file():
        raise ImageError("it is not a file")
    return file.stat().st_size


def _middle_bytes(file: Path) -> int:
    """Return a hash of a file's middle. Uncompressed pictures from one camera have one size."""
    with file.open("rb") as stream:
        stream.seek(_size(file) // 2)
        return hash(stream.read(_SAMPLED_BYTES))
