"""A tagger's file."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import fewtag
from fewtag._common.arrays import Arrays, Floats, nest, unnest
from fewtag._common.storage import Format, array_to_digests, digests_to_array
from fewtag.core.checks import Check
from fewtag.encoders.features import Features, Layout
from fewtag.encoders.views import Pictures, View
from fewtag.labels.groups import resolve_groups
from fewtag.labels.names import Vocabulary
from fewtag.labels.results import Box
from fewtag.labels.table import LabelTable, Row
from fewtag.tagging.decision import Rules
from fewtag.tagging.migrations import upgrade_tagger
from fewtag.tagging.model import Model
from fewtag.tagging.registry import MethodLike, method_class
from fewtag.tagging.scorers import ModelPart, Scorers
from fewtag.tagging.support import Kept, SupportSet

TAGGER = Format("tagger", version=3, made_by="fewtag fit", checked_from=3)


@dataclass(frozen=True)
class Contents:
    """All of a tagger but its encoder. The first releases recorded no `date` or `release`."""

    model: Model
    scorers: Scorers
    rules: Rules
    support: SupportSet
    detail: int | None = None
    date: str | None = field(default_factory=lambda: datetime.now(UTC).date().isoformat())
    release: str | None = field(default_factory=lambda: fewtag.__version__)

    @cached_property
    def cuts(self) -> Floats:
        """(labels,): the score from which each label is given."""
        return self.rules.cuts_from(self.scorers.cuts)

    def settled(self) -> "Contents":
        """With no more need of any picture's file."""
        return replace(self, support=self.support.kept(self.scorers.views))

    @classmethod
    def read(cls, path: Path, method: MethodLike | None = None) -> "Contents":
        """A file of any version. `method` is the one that the user names, if any."""
        kind = None if method is None else method_class(method)
        with TAGGER.open(path) as (header, arrays):
            return cls._unpack(*upgrade_tagger(header, arrays), kind)

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        header, arrays = self.model.pack()
        support = self.support.kept(self.scorers.views)
        header |= {
            "labels": self.rules.vocabulary.names,
            "descriptions": self.rules.vocabulary.descriptions,
            "cuts": self.rules.cuts,
            "groups": self.rules.groups_where(required=True),
            "at_most_one": self.rules.groups_where(required=False),
            "detail": self.detail,
            "date": self.date,
            "release": self.release,
            "scorers": [
                {"columns": part.columns, "checks": [asdict(one) for one in part.model.checks]}
                for part in self.scorers.parts
            ],
            "marks": support.marks(),
            "views": list(support.examples.held) if isinstance(support.examples, Kept) else [],
        }
        for number, part in enumerate(self.scorers.parts):
            arrays |= nest(f"scorers.{number}", part.model.state())
        arrays["given.digests"] = digests_to_array(support.digests)
        arrays["given.answers"] = support.table.answers
        for name, pictures in (("examples", support.examples), ("folder", support.folder)):
            arrays |= nest(name, _packed(pictures, header["views"])) if pictures is not None else {}
        return header, arrays

    @classmethod
    def _unpack(
        cls, header: Mapping[str, Any], arrays: Arrays, method: MethodLike | None
    ) -> "Contents":
        model, vocabulary = Model.unpack(header, arrays, method), Vocabulary(header["labels"])
        vocabulary.descriptions = header["descriptions"]
        parts = [
            ModelPart(
                model.method.restore(
                    unnest(f"scorers.{number}", arrays), [Check(**one) for one in part["checks"]]
                ),
                part["columns"],
            )
            for number, part in enumerate(header["scorers"])
        ]
        groups = resolve_groups(header["groups"], vocabulary, header["at_most_one"])
        views = [View(encoder, tuple(frame)) for encoder, frame in header["views"]]
        support = SupportSet(
            _table(vocabulary, header, arrays),
            array_to_digests(arrays["given.digests"]),
            *(_unpacked(unnest(name, arrays), views) for name in ("examples", "folder") if views),
        )
        return cls(
            model,
            Scorers(parts, vocabulary.names),
            Rules(vocabulary, groups).with_cuts(header["cuts"]),
            support,
            *(header[key] for key in ("detail", "date", "release")),
        )


def _table(vocabulary: Vocabulary, header: Mapping[str, Any], arrays: Arrays) -> LabelTable:
    answers = arrays["given.answers"].reshape(len(arrays["given.digests"]), len(vocabulary.names))
    boxes: list[list[tuple[str, Box]]] = [[] for _ in answers]
    for example, label, box in header["marks"]:
        boxes[example].append((vocabulary.names[label], tuple(box)))
    names = [f"example {number + 1} of the tagger" for number in range(len(answers))]
    rows = [
        Row(Path(f"<{name}>"), name.capitalize(), name, boxes=tuple(own))
        for name, own in zip(names, boxes, strict=True)
    ]
    return LabelTable(rows, vocabulary, np.array(answers))


def _packed(pictures: Pictures, views: list[View]) -> Arrays:
    arrays: Arrays = {"sizes": pictures.sizes().astype(np.int64)}
    for number, one in enumerate(pictures.views(views)):
        layout = {"boxes": one.layout.boxes, "scales": one.layout.scales.astype(np.int64)}
        arrays |= nest(str(number), {"whole": one.whole, "regions": one.regions, **layout})
    return arrays


def _unpacked(arrays: Arrays, views: list[View]) -> Kept:
    held = {}
    for number, view in enumerate(views):
        own = unnest(str(number), arrays)
        held[view] = Features(own["whole"], own["regions"], Layout(own["boxes"], own["scales"]))
    return Kept(held, arrays["sizes"])
