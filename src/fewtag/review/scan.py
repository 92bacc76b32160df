"""Looking through a review's folder: which files it has, and which pictures they hold."""

from functools import cached_property
from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag._common.files import real
from fewtag._common.progress import Progress, silent
from fewtag.encoders.cache import Cache
from fewtag.encoders.digests import hashed
from fewtag.formats.answers.edits import FILE_KEY
from fewtag.images.collection import collect

MAX_IMAGES = 200_000


class FolderScan:
    """The folder at one moment.

    files: in order of name. Each is in `errors`, or else in both `keys` and `file_digests`.
    keys: the digest of each file's pixels. file_digests: the SHA-256 of each file.
    """

    def __init__(self, folder: Path, progress: Progress = silent) -> None:
        self.folder = real(folder)
        self.files = list(collect(self.folder).files())
        if len(self.files) > MAX_IMAGES:
            raise FewtagError(
                f"A review takes up to {MAX_IMAGES:,} pictures. Give a part of the folder."
            )

        cache = Cache()
        file_digests = dict(hashed(self.files, cache, progress))
        pixel_digests = dict(hashed(self.files, cache, progress, pixels=True))
        self.keys: dict[Path, str] = {}
        self.file_digests: dict[Path, str] = {}
        self.errors: dict[Path, str] = {}
        for path in self.files:
            file_digest = file_digests[path]
            key = pixel_digests[path]
            if not isinstance(file_digest, str):
                self.errors[path] = str(file_digest)
            elif not isinstance(key, str):
                self.errors[path] = str(key)
            else:
                self.file_digests[path] = file_digest
                self.keys[path] = key
        if not self.keys:
            raise FewtagError(f"No picture in {folder} can be read.")

    @cached_property
    def paths(self) -> dict[str, Path]:
        """Return the first file of each picture, by its key.

        They are in order of the files' digests, as in the sample of a folder that `fit` takes.
        """
        first_paths: dict[str, Path] = {}
        for path, key in self.keys.items():
            first_paths.setdefault(key, path)
        ordered = sorted(first_paths.values(), key=self.file_digests.__getitem__)
        return {self.keys[path]: path for path in ordered}

    @cached_property
    def keys_by_file_key(self) -> dict[str, str]:
        """Return each picture's key, by the key that it has while only its file is known."""
        return {FILE_KEY + self.file_digests[path]: key for path, key in self.keys.items()}

    def has(self, picture: str) -> bool:
        """Return whether the folder has the picture with this key, of either kind."""
        return picture in self.paths or picture in self.keys_by_file_key
