"""The output of `--to links`: a folder per label, with a link to each picture that has it.

Where the system allows no symbolic links, as Windows does not for ordinary accounts, they are
hard links, or else copies. A hidden manifest lists such files, and the links that are guesses.
"""

import filecmp
import hashlib
import json
import logging
import os
import re
import shutil
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from fewtag._common import outputs, receipts
from fewtag._common.errors import FewtagError
from fewtag._common.files import real
from fewtag.images.find import LINKS_MARKER, is_clutter
from fewtag.images.packed import is_packed
from fewtag.labels.results import Result

log = logging.getLogger(__name__)
_VERSION = 1
_NOT_IN_NAMES = re.compile(r'[<>:"/\\|?*]|\.$' if os.name == "nt" else r"[/\\]")
_LONGEST_NAME = 255
# What file managers leave in any folder that is looked at.
_VIEW_SETTINGS = frozenset({".DS_Store", "Thumbs.db", "desktop.ini", ".directory"})


@dataclass(frozen=True)
class Link:
    """One link that fewtag made: the file `label/name`, which stands for the picture `target`."""

    label: str
    name: str
    target: str
    size: int
    is_guess: bool


class Manifest:
    """The links that fewtag made in a folder. There are none if it has no manifest."""

    def __init__(self, root: Path) -> None:
        self.links = _read_links(root / LINKS_MARKER)
        self._by_place = {root / link.label / link.name: link for link in self.links}
        self._by_size = defaultdict(list)
        for link in self.links:
            self._by_size[link.size].append(link)

    def original_of(self, path: Path) -> Path | None:
        """Return the picture that `path` links to or is a copy of, wherever it was moved."""
        if path.is_symlink():
            return real(path)
        if not self.links or not path.is_file():
            return None
        candidates = self._by_size[path.stat().st_size]
        if path in self._by_place:
            candidates = [self._by_place[path], *candidates]
        for link in candidates:
            original = Path(link.target)
            if original.is_file() and filecmp.cmp(path, original, shallow=False):
                return original
        return None


class LinkFolder:
    """A folder of links that may be written, by the rule of `Output`.

    Not even `force` replaces a folder that holds any other file, or the last copy of a picture.
    """

    def __init__(self, path: Path, force: bool = False, inputs: Iterable[Path | None] = ()) -> None:
        self.path = path
        self._force = force
        outputs.check_place(path, "--out")
        if any(source and real(source).is_relative_to(real(path)) for source in inputs):
            raise FewtagError(f"{path} holds an input of this command. Give --out another name.")
        objection = self._objection()
        if objection:
            raise FewtagError(objection)

    def write(self, labels: Sequence[str], results: Iterable[Result]) -> None:
        """Make the new folder out of sight, and then put it in the place of the old one."""
        _check_labels(labels)
        # Samba keeps a folder hidden that was made under a dot name, so only the parent has one.
        workspace = real(self.path).with_name(f".fewtag-{uuid.uuid4().hex}.partial")
        new_folder = workspace / "new"
        try:
            new_folder.mkdir(parents=True)
            _fill(new_folder, results)
            digest = _tree_digest(new_folder)
            target = self.path
            obstacle = self._try_to_replace(new_folder)
            if obstacle:
                target = outputs.spare_name(self.path)
                new_folder.rename(target)
            receipts.record(target, digest)
        finally:
            shutil.rmtree(workspace, ignore_errors=True)
        if obstacle:
            raise outputs.written_elsewhere(self.path, obstacle, target)

    def _try_to_replace(self, new_folder: Path) -> str | None:
        """Move `new_folder` into place, or else return what is in the way."""
        if self._objection():
            return outputs.CHANGED_MEANWHILE
        place = real(self.path)
        # The old folder waits under a visible name, where a person would find it after a kill.
        old_folder = outputs.spare_name(self.path)
        try:
            if place.exists():
                place.rename(old_folder)
            new_folder.rename(place)
        except OSError as error:
            if not outputs.is_in_use(error):
                raise
            return outputs.IN_USE
        finally:
            if place.exists():
                shutil.rmtree(old_folder, ignore_errors=True)
            elif old_folder.exists():
                old_folder.rename(place)
        return None

    def _objection(self) -> str | None:
        """Return why the folder must not be replaced now, or None if it may be."""
        path = self.path
        if not path.exists():
            return None
        if not path.is_dir() or not _holds_only_links(path):
            return f"{path} is not an empty folder, nor a folder of links. Give --out a new one."
        if self._force or not any(_tree(path)) or _tree_digest(path) in receipts.recorded(path):
            return None
        return (
            f"{path} is not as fewtag wrote it. "
            "Give --out a new folder, or add --force to replace its links."
        )


def _check_labels(labels: Sequence[str]) -> None:
    for label in labels:
        if is_clutter(label) or _NOT_IN_NAMES.search(label) or len(label.encode()) > _LONGEST_NAME:
            raise FewtagError(f"The label {label!r} cannot be a folder's name. Rename it.")


def _fill(root: Path, results: Iterable[Result]) -> None:
    """Make the links in the empty folder `root`, and their manifest if one is needed."""
    links = []
    kinds = set()
    namesakes: Counter[Path] = Counter()
    for result in results:
        if not result.labels:
            continue
        if is_packed(result.image):
            raise FewtagError(
                f"{result.image} is no file that a link could lead to. Write a table."
            )
        target = real(result.image)
        size = target.stat().st_size if target.exists() else 0
        for label in result.labels:
            (root / label).mkdir(exist_ok=True)
            path = _free_name(root / label / result.image.name, namesakes)
            kinds.add(_make_link(path, target))
            is_guess = label not in result.answered
            links.append(Link(label, path.name, str(target), size, is_guess))
    substitutes = sorted(kinds - {"symbolic links"})
    if substitutes:
        log.warning("Symbolic links are not allowed here. Made %s.", " and ".join(substitutes))
    if substitutes or any(link.is_guess for link in links):
        manifest = {"version": _VERSION, "links": msgspec.to_builtins(links)}
        (root / LINKS_MARKER).write_text(json.dumps(manifest), encoding="ascii")


def _free_name(wanted: Path, namesakes: Counter[Path]) -> Path:
    """Return `wanted`, or else a name such as `a (2).jpg`. `namesakes` counts those given out."""
    path = wanted
    while os.path.lexists(path):
        namesakes[wanted] += 1
        path = wanted.with_stem(f"{wanted.stem} ({namesakes[wanted] + 1})")
    return path


def _make_link(path: Path, target: Path) -> str:
    """Make `path` stand for `target` in the cheapest way that works, and return that way's name."""
    try:
        path.symlink_to(target)
        return "symbolic links"
    except OSError:
        pass
    try:
        path.hardlink_to(target)
        return "hard links"
    except OSError:
        shutil.copyfile(target, path)
        return "copies"


def _read_links(manifest: Path) -> list[Link]:
    if not manifest.is_file():
        return []
    try:
        fields = json.loads(manifest.read_bytes())
        if fields["version"] > _VERSION:
            raise FewtagError(f"{manifest} was written by a later release. Upgrade fewtag.")
        return msgspec.convert(fields["links"], list[Link])
    except (KeyError, RecursionError, TypeError, ValueError) as error:
        raise FewtagError(
            f"{manifest} is damaged. If you delete it, every link counts as yours."
        ) from error


def _holds_only_links(root: Path) -> bool:
    manifest = Manifest(root)
    return all(path.is_dir() or manifest.original_of(path) for path in _tree(root))


def _tree(folder: Path) -> Iterator[Path]:
    """Yield all that a person would see in `folder` and below it, without following links."""
    for path in sorted(folder.iterdir()):
        if path.name in _VIEW_SETTINGS or path.name == LINKS_MARKER:
            continue
        yield path
        if path.is_dir() and not path.is_symlink():
            yield from _tree(path)


def _tree_digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in _tree(folder):
        target = path.readlink() if path.is_symlink() else ""
        digest.update(os.fsencode(f"{path.relative_to(folder)}\0{target}\0"))
    return digest.hexdigest()
