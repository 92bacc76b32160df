"""The labels and answers of a review, as its edits leave them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar, cast

import numpy as np

from fewtag._common.errors import FewtagError
from fewtag.formats.answers.edits import (
    FILE_KEY,
    FOLDER,
    TAGGER,
    AnswerEdit,
    AskedEdit,
    AuditEdit,
    Corners,
    CutEdit,
    Edit,
    GroupEdit,
    InspectionEdit,
    LabelEdit,
    PixelsEdit,
    PlaceEdit,
    ShareEdit,
    UnlabelledEdit,
    cell_of,
)
from fewtag.formats.references import reference_to
from fewtag.labels.names import Vocabulary
from fewtag.labels.table import LabelGroup, LabelTable, Row

SomeEdit = TypeVar("SomeEdit", bound=Edit)


@dataclass(frozen=True)
class AnswerStore:
    """The state of a review. It never changes, so any thread may read it.

    path: the answers file. cells: the latest edit of each cell, but for the answers.
    last_written: the name that each label has, or had before it was removed.
    """

    path: Path
    cells: Mapping[Edit, Edit] = field(default_factory=dict)
    answers_by_label: Mapping[int, Mapping[str, AnswerEdit]] = field(default_factory=dict)
    last_written: Mapping[int, str] = field(default_factory=dict)

    def after(self, edits: Iterable[Edit]) -> "AnswerStore":
        """Return the store with these edits made."""
        cells = dict(self.cells)
        last_written = dict(self.last_written)
        changed_answers: dict[int, dict[str, AnswerEdit]] = {}
        for edit in edits:
            if isinstance(edit, LabelEdit) and edit.written:
                last_written[edit.label] = edit.written
            if not isinstance(edit, AnswerEdit):
                cells[cell_of(edit)] = edit
                continue
            if edit.label not in changed_answers:
                changed_answers[edit.label] = dict(self.answers(edit.label))
            answers = changed_answers[edit.label]
            # Taken out first, so that a label's answers stay in the order given.
            answers.pop(edit.picture, None)
            if edit.answer != "unknown" or edit.skipped:
                answers[edit.picture] = edit
        answers_by_label = {**self.answers_by_label, **changed_answers}
        return AnswerStore(self.path, cells, answers_by_label, last_written)

    def get(self, cell: SomeEdit) -> SomeEdit:
        """Return what a cell holds. It is named by its empty edit, such as `CutEdit(label)`."""
        if isinstance(cell, AnswerEdit):
            return cast(SomeEdit, self.answers(cell.label).get(cell.picture, cell))
        return cast(SomeEdit, self.cells.get(cell, cell))

    def every(self, kind: type[SomeEdit]) -> list[SomeEdit]:
        """Return what all cells of one kind hold. For answers, see `answers`."""
        return [edit for edit in self.cells.values() if isinstance(edit, kind)]

    def answers(self, label: int) -> Mapping[str, AnswerEdit]:
        """Return a label's answers and skips by picture, the oldest first."""
        return self.answers_by_label.get(label, {})

    def answer(self, label: int, picture: str) -> AnswerEdit:
        """Return one answer, which may be unknown."""
        return self.get(AnswerEdit(label, picture))

    def place(self, of: str) -> Path | None:
        """Return where a picture, the `FOLDER` or the `TAGGER` was last seen."""
        path = self.get(PlaceEdit(of)).path
        return self.path.parent / path if path else None

    def edits_to_place(self, of: str, path: Path) -> list[PlaceEdit]:
        """Return the edit that says where something is, or none if that is known."""
        edit = PlaceEdit(of, reference_to(path, self.path.parent))
        return [] if self.get(PlaceEdit(of)) == edit else [edit]

    def key_of_file(self, file_digest: str) -> str:
        """Return the key of the picture whose file has, or once had, this SHA-256."""
        key = FILE_KEY + file_digest
        return self.get(PixelsEdit(key)).pixels or key

    def group_of(self, label: int) -> GroupEdit | None:
        """Return the group that a label is in."""
        for group in self.groups:
            if label in group.labels:
                return group
        return None

    def moved_cut(self, label: int) -> float | None:
        """Return the cut that a person has set, if it applies.

        Where exactly one label of a group applies, the best one wins, and a cut for it alone
        would leave pictures with none. Only a cut for the whole group asks for that.
        """
        cut = self.get(CutEdit(label)).cut
        group = self.group_of(label)
        if group and group.required:
            for member in group.labels:
                if self.get(CutEdit(member)).cut != cut:
                    return None
        return cut

    def cut_share(self, label: int) -> float | None:
        """Return the share of the folder that a label's moved cut lets pass, if that is known."""
        cut = self.moved_cut(label)
        return None if cut is None else self.get(ShareEdit(label, cut)).share

    @cached_property
    def written(self) -> dict[int, str]:
        """Return each label's name, with any description. Removed labels are left out."""
        written = {edit.label: edit.written for edit in self.every(LabelEdit) if edit.written}
        return dict(sorted(written.items()))

    @cached_property
    def names(self) -> dict[int, str]:
        """Return each label's bare name."""
        return {label: bare_name(written) for label, written in self.written.items()}

    @cached_property
    def next_label(self) -> int:
        """Return a number that no label has ever had."""
        return 1 + max((edit.label for edit in self.every(LabelEdit)), default=0)

    @cached_property
    def groups(self) -> list[GroupEdit]:
        """Return the groups that still have two labels."""
        groups = [group.among(self.written) for group in self.every(GroupEdit)]
        return [group for group in groups if group.labels]

    @cached_property
    def answered_pictures(self) -> list[str]:
        """Return the examples: pictures with an answer for a label that has not been removed."""
        pictures = []
        for label in self.written:
            for edit in self.answers(label).values():
                if edit.answer != "unknown":
                    pictures.append(edit.picture)
        pictures += [edit.picture for edit in self.every(UnlabelledEdit) if edit.unlabelled]
        return list(dict.fromkeys(pictures))

    @cached_property
    def picture_places(self) -> dict[str, Path]:
        """Return where each picture was last seen."""
        places = {}
        for edit in self.every(PlaceEdit):
            if edit.path and edit.of not in (FOLDER, TAGGER):
                places[edit.of] = self.path.parent / edit.path
        return places

    @cached_property
    def mentioned_pictures(self) -> set[str]:
        """Return every picture that an answer, a place or an audit names."""
        pictures = set(self.picture_places)
        for answers in self.answers_by_label.values():
            pictures.update(answers)
        for audit in self.every(AuditEdit):
            pictures.update(*audit.drawn)
        return pictures

    def table(self, paths: Mapping[str, Path], labels: Iterable[int] | None = None) -> LabelTable:
        """Return a row for each picture in `paths`, and a column for each of `labels`, or all."""
        chosen = self.names if labels is None else labels
        names = {label: self.names[label] for label in chosen}
        vocabulary = Vocabulary(self.written[label] for label in names)
        if len(vocabulary.names) < len(names):
            raise FewtagError(f"{self.path} is damaged: two of its labels have one name.")

        row_of = {picture: row for row, picture in enumerate(paths)}
        answers = np.zeros((len(paths), len(names)), np.uint8)
        boxes: dict[str, list[tuple[str, Corners]]] = defaultdict(list)
        for column, (label, name) in enumerate(names.items()):
            for picture, edit in self.answers(label).items():
                if picture in row_of:
                    answers[row_of[picture], column] = edit.value
                    for box in edit.boxes:
                        boxes[picture].append((name, box))

        asked: dict[str, set[str]] = defaultdict(set)
        for question in self.every(AskedEdit):
            is_answered = self.answer(question.label, question.picture).is_firm
            if question.asked and question.label in names and is_answered:
                asked[question.picture].add(names[question.label])

        rows = []
        for picture, path in paths.items():
            row = Row(
                path,
                origin=str(self.path),
                reference=str(path),
                boxes=tuple(boxes[picture]),
                digest=picture.removeprefix(FILE_KEY),
                asked=frozenset(asked[picture]),
                unlabelled=self.get(UnlabelledEdit(picture)).unlabelled,
            )
            rows.append(row)
        inspection = self.get(InspectionEdit())
        table = LabelTable(
            rows,
            vocabulary,
            answers,
            groups=self._label_groups(names),
            unusual=None if inspection.unusual is None else names.get(inspection.unusual),
            false_rejects=inspection.false_rejects,
        )
        for label, name in names.items():
            cut = self.moved_cut(label)
            share = self.cut_share(label)
            if cut is not None:
                table.cuts[name] = cut
            if share is not None:
                table.cut_shares[name] = share
        return table

    def _label_groups(self, names: Mapping[int, str]) -> dict[str, LabelGroup]:
        groups = {}
        for whole_group in self.groups:
            group = whole_group.among(names)
            if group.labels:
                members = [names[label] for label in group.labels]
                groups[group.group] = LabelGroup(members, group.required)
        return groups


def bare_name(written: str) -> str:
    """Return a label's name without its description."""
    return Vocabulary([written]).names[0]
