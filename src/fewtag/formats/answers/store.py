"""The labels and answers of a review, as its edits leave them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar, cast

import numpy as np

from fewtag._common.errors import FewtagError
from fewtag.formats.answers.edits import Cut, Edit, Grouping, Name, Place, Said, cell_of
from fewtag.formats.text import reference_to
from fewtag.labels.groups import LabelGroup
from fewtag.labels.names import Vocabulary
from fewtag.labels.table import Answer, LabelTable, Row

AnyEdit = TypeVar("AnyEdit", bound=Edit)


@dataclass(frozen=True)
class AnswerStore:
    """Never changed, so any thread may read it. `path` is the answers file, resolved."""

    path: Path
    cells: Mapping[Edit, Edit] = field(default_factory=dict)
    by_label: Mapping[int, Mapping[str, Said]] = field(default_factory=dict)

    def after(self, edits: Iterable[Edit]) -> "AnswerStore":
        cells, changed = dict(self.cells), dict[int, dict[str, Said]]()
        for edit in edits:
            if not isinstance(edit, Said):
                cells[cell_of(edit)] = edit
                continue
            if edit.label not in changed:
                changed[edit.label] = dict(self.said(edit.label))
            # Taken out first, so that a label's answers stay in the order given.
            changed[edit.label].pop(edit.picture, None)
            if edit.answer != "unknown" or edit.skipped:
                changed[edit.label][edit.picture] = edit
        return AnswerStore(self.path, cells, {**self.by_label, **changed})

    def get(self, cell: AnyEdit) -> AnyEdit:
        """What an empty `cell`, such as `Cut(label)`, holds."""
        if isinstance(cell, Said):
            return cast(AnyEdit, self.said(cell.label).get(cell.picture, cell))
        return cast(AnyEdit, self.cells.get(cell, cell))

    def said(self, label: int) -> Mapping[str, Said]:
        return self.by_label.get(label, {})

    def place(self, of: str) -> Path | None:
        path = self.get(Place(of)).path
        return self.path.parent / path if path else None

    def noting(self, of: str, path: Path) -> list[Place]:
        """The edit that says where something is, unless that is known."""
        place = Place(of, reference_to(path, self.path.parent))
        return [] if self.get(Place(of)) == place else [place]

    @cached_property
    def written(self) -> dict[int, str]:
        """Each label's name, with any description."""
        named = (one for one in self.cells.values() if isinstance(one, Name) and one.written)
        return dict(sorted((one.label, one.written) for one in named))

    @cached_property
    def names(self) -> dict[int, str]:
        return {label: Vocabulary([text]).names[0] for label, text in self.written.items()}

    @cached_property
    def next_label(self) -> int:
        """A number that no label has ever had."""
        return 1 + max((one.label for one in self.cells if isinstance(one, Name)), default=0)

    @cached_property
    def groupings(self) -> list[Grouping]:
        """The groups that still have two labels."""
        groups = (one for one in self.cells.values() if isinstance(one, Grouping))
        return [left for one in groups if (left := one.among(self.written)).labels]

    @cached_property
    def pictures(self) -> list[str]:
        """Those with an answer for a label that has not been removed."""
        every = (one for label in self.written for one in self.said(label).values())
        return list(dict.fromkeys(one.picture for one in every if one.answer != "unknown"))

    def table(self, paths: Mapping[str, Path], only: Iterable[int] | None = None) -> LabelTable:
        """A row for each of the pictures in `paths`, and a column for each label or `only`'s."""
        names = {label: self.names[label] for label in (self.names if only is None else only)}
        rows = {picture: at for at, picture in enumerate(paths)}
        answers = np.zeros((len(rows), len(names)), np.uint8)
        boxes: dict[str, list[tuple[str, tuple[float, float, float, float]]]] = {}
        for column, (label, name) in enumerate(names.items()):
            for picture, said in self.said(label).items():
                if picture in rows:
                    answers[rows[picture], column] = said.value
                    if said.value == Answer.YES and said.boxes:
                        boxes.setdefault(picture, []).extend((name, box) for box in said.boxes)
        table = LabelTable(
            [
                Row(path, str(self.path), str(path), boxes=tuple(boxes.get(key, ())), digest=key)
                for key, path in paths.items()
            ],
            Vocabulary(self.written[label] for label in names),
            answers,
        )
        if len(table.labels) < len(names):
            raise FewtagError(f"{self.path} is damaged: two of its labels have one name.")
        groups = {
            one.group: LabelGroup([names[label] for label in one.labels], one.required)
            for one in (whole.among(names) for whole in self.groupings)
            if one.labels
        }
        cuts = {name: self.get(Cut(label)).cut for label, name in names.items()}
        moved = {name: cut for name, cut in cuts.items() if cut is not None}
        return replace(table, groups=groups, cuts=moved)
