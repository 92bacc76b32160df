"""Reading and writing a tagger's file. `docs/contributing/taggers.md` lists its fields."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from fewtag._common.arrays import Arrays, nest, unnest
from fewtag._common.files import state_file
from fewtag._common.outputs import Output
from fewtag._common.storage import Format, array_to_digests, digests_to_array
from fewtag.core.checks import Check
from fewtag.encoders.features import Features, Layout
from fewtag.encoders.views import Pictures, View
from fewtag.labels.groups import resolve_groups
from fewtag.labels.names import Vocabulary
from fewtag.labels.results import Box
from fewtag.labels.table import LabelTable, Row
from fewtag.tagging.contents import Contents, EncodedExamples
from fewtag.tagging.long_pictures import PartShape
from fewtag.tagging.migrations import upgrade_tagger
from fewtag.tagging.model import Model
from fewtag.tagging.pictures import StoredPictures
from fewtag.tagging.registry import MethodLike, method_class
from fewtag.tagging.rules import Rules
from fewtag.tagging.scorers import ModelPart, Scorers

TAGGER = Format("tagger", version=4, made_by="fewtag fit", checked_from=3)


def read_tagger(path: Path, method: MethodLike | None = None) -> Contents:
    """Return the contents of a tagger of any version. `method` is the one that the user names."""
    # First, so that a misspelt method is not taken for a damaged file.
    named_class = None if method is None else method_class(method)
    with TAGGER.open(path) as (header, arrays):
        header, arrays = upgrade_tagger(header, arrays)
        model = Model.unpack(header, arrays, named_class)
        rules = _read_rules(header)
        views = [View(encoder, tuple(frame)) for encoder, frame in header["views"]]
        examples = EncodedExamples(
            _read_table(rules.vocabulary, header, arrays),
            array_to_digests(arrays["given.digests"]),
            _read_pictures(unnest("examples", arrays), views),
        )
        parts = _read_parts(model, header, arrays)
        return Contents(
            model,
            Scorers(parts, rules.vocabulary.names, PartShape(*header["picture_shape"])),
            rules,
            examples,
            _read_pictures(unnest("folder", arrays), views),
            header["doubt_from"],
            header["date"],
            header["release"],
        )


def write_tagger(contents: Contents, output: Output) -> None:
    """Write the contents in this release's version."""
    contents = contents.without_files()
    rules = contents.rules
    examples = contents.examples
    views = list(examples.pictures.held) if isinstance(examples.pictures, StoredPictures) else []
    header, arrays = contents.model.pack()
    header |= {
        "labels": rules.vocabulary.names,
        "descriptions": rules.vocabulary.descriptions,
        "cuts": rules.cuts,
        "groups": rules.groups_where(required=True),
        "at_most_one": rules.groups_where(required=False),
        "detail": rules.detail,
        "unusual": rules.unusual,
        "false_rejects": rules.false_rejects,
        "doubt_from": contents.doubt_from,
        "date": contents.date,
        "release": contents.release,
        "picture_shape": contents.scorers.picture_shape,
        "scorers": [],
        "marks": examples.marks(),
        "views": views,
    }
    for number, part in enumerate(contents.scorers.parts):
        checks = [asdict(check) for check in part.model.checks]
        header["scorers"].append({"columns": part.columns, "checks": checks})
        arrays |= nest(f"scorers.{number}", part.model.state())
    arrays["given.digests"] = digests_to_array(examples.digests)
    arrays["given.answers"] = examples.table.answers
    arrays["given.asked"] = examples.table.asked
    arrays["given.unlabelled"] = np.array([row.unlabelled for row in examples.table.rows], bool)
    arrays |= nest("examples", _picture_arrays(examples.pictures, views))
    arrays |= nest("folder", _picture_arrays(contents.folder, views))
    TAGGER.save(output, header, arrays)


@contextmanager
def tagger_output(
    path: Path, force: bool, inputs: Iterable[Path | None], source: Path | None
) -> Iterator[Output]:
    """Yield the place for a tagger that is made from the one at `source`. Read that inside.

    Changes to one tagger in place take turns, so that each builds on the one before. If another
    program replaces it meanwhile, the new one is kept under another name.
    """
    output = TAGGER.output(path, force, inputs)
    if source is None or not (source.is_file() and path.is_file() and path.samefile(source)):
        yield output
        return
    from filelock import FileLock

    with ExitStack() as stack:
        with suppress(OSError):  # A read-only home must not stop a run.
            lock = state_file("locks", path)
            lock.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(lock))
        digest = _file_digest(path)
        yield Output(path, force, is_own=lambda current: _file_digest(current) == digest)


def _file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _read_rules(header: Mapping[str, Any]) -> Rules:
    vocabulary = Vocabulary(header["labels"])
    vocabulary.descriptions = header["descriptions"]
    rules = Rules(
        vocabulary,
        resolve_groups(header["groups"], vocabulary, header["at_most_one"]),
        detail=header["detail"],
        unusual=header["unusual"],
        false_rejects=header["false_rejects"],
    )
    return rules.with_cuts(header["cuts"])


def _read_parts(model: Model, header: Mapping[str, Any], arrays: Arrays) -> list[ModelPart]:
    parts = []
    for number, part in enumerate(header["scorers"]):
        checks = [Check.from_json(fields) for fields in part["checks"]]
        fitted = model.method.restore(unnest(f"scorers.{number}", arrays), checks)
        parts.append(ModelPart(fitted, part["columns"]))
    return parts


def _read_table(vocabulary: Vocabulary, header: Mapping[str, Any], arrays: Arrays) -> LabelTable:
    labels = vocabulary.names
    count = len(arrays["given.digests"])
    boxes: list[list[tuple[str, Box]]] = [[] for _ in range(count)]
    for example, column, box in header["marks"]:
        boxes[example].append((labels[column], tuple(box)))
    rows = []
    for number in range(count):
        name = f"example {number + 1} of the tagger"
        asked_columns = np.flatnonzero(arrays["given.asked"][number])
        row = Row(
            Path(f"<{name}>"),
            origin=name.capitalize(),
            reference=name,
            boxes=tuple(boxes[number]),
            asked=frozenset(labels[column] for column in asked_columns),
            unlabelled=bool(arrays["given.unlabelled"][number]),
        )
        rows.append(row)
    answers = arrays["given.answers"].reshape(count, len(labels))
    return LabelTable(rows, vocabulary, np.array(answers))


def _picture_arrays(pictures: Pictures | None, views: list[View]) -> Arrays:
    if pictures is None:
        return {}
    arrays: Arrays = {"sizes": pictures.sizes().astype(np.int64)}
    for number, features in enumerate(pictures.views(views)):
        arrays[f"{number}.whole"] = features.whole
        arrays[f"{number}.regions"] = features.regions
        arrays[f"{number}.boxes"] = features.layout.boxes
        arrays[f"{number}.scales"] = features.layout.scales.astype(np.int64)
    return arrays


def _read_pictures(arrays: Arrays, views: list[View]) -> StoredPictures | None:
    if not views:
        return None
    features = {}
    for number, view in enumerate(views):
        layout = Layout(arrays[f"{number}.boxes"], arrays[f"{number}.scales"])
        features[view] = Features(arrays[f"{number}.whole"], arrays[f"{number}.regions"], layout)
    return StoredPictures(features, arrays["sizes"])
