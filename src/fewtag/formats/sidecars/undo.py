"""Taking back all that fewtag wrote into sidecars."""

from collections import defaultdict
from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag._common.files import real
from fewtag.formats.sidecars import moves
from fewtag.formats.sidecars.changes import Changes
from fewtag.formats.sidecars.finder import Finder
from fewtag.formats.sidecars.journal import JOURNAL, Journal
from fewtag.formats.sidecars.layers import LayeredSidecar
from fewtag.formats.sidecars.ownership import SidecarFile
from fewtag.formats.sidecars.record import KINDS, Kind, Layer
from fewtag.images.find import walk_images


def undo(root: Path, dry_run: bool) -> Changes:
    """Remove fewtag's tags below `root`, and its files if they hold nothing else."""
    if not root.is_dir():
        raise FewtagError(f"{root} is not a folder. Give the folder of the pictures.")
    images_by_folder = defaultdict(list)
    for image in walk_images(root):
        images_by_folder[image.parent].append(image)
    # A journal may have outlived its pictures.
    walked = set(map(real, images_by_folder))
    for path in root.rglob(JOURNAL):
        if real(path.parent) not in walked:
            images_by_folder[path.parent] = []

    changes = Changes(dry_run, is_undo=True)
    for folder, images in sorted(images_by_folder.items()):
        journal = Journal(folder)
        with journal.locked():
            _undo_folder(journal, images, changes)
    return changes


def _undo_folder(journal: Journal, images: list[Path], changes: Changes) -> None:
    unfinished = set()
    for path, (kind, shot) in _sidecars_in(journal, images).items():
        unfinished.add(path.name)
        with changes.skipping():
            _take_back(SidecarFile(kind, path, shot, journal), changes)
            unfinished.remove(path.name)
    if journal.path.exists() and not changes.dry_run:
        journal.rewrite([record for record in journal.records() if record.sidecar in unfinished])


def _sidecars_in(journal: Journal, images: list[Path]) -> dict[Path, tuple[Kind, list[Path]]]:
    """Return each sidecar's kind and pictures. An imported one comes before its source."""
    sidecars: dict[Path, tuple[Kind, list[Path]]] = {}
    for kind in KINDS:
        finder = Finder(KINDS[kind])
        for image in images:
            for path in finder.of_shot(image):
                sidecars.setdefault(path, (kind, finder.shot(image)))
    for record in reversed(journal.records()):
        image = journal.folder / Path(record.image).name
        sidecars.setdefault(journal.folder / record.sidecar, (record.kind, [image]))
    return sidecars


def _take_back(file: SidecarFile, changes: Changes) -> None:
    if file.data is None or file.claim is None:
        return
    sidecar = LayeredSidecar(file)
    if sidecar.theirs != file.data:
        changes.apply(sidecar, Layer())
    elif not changes.dry_run:
        moves.forget(file.claim.record)
    changes.unproven += len(sidecar.layer.unproven)
