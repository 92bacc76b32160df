"""Making changes, undoing and redoing them. Each is one more line of the log."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from fewtag._common.errors import FewtagError
from fewtag.formats.answers.edits import (
    AskedEdit,
    Change,
    Edit,
    ImportEdit,
    LabelEdit,
    PixelsEdit,
    PlaceEdit,
    ShareEdit,
    cell_of,
)
from fewtag.formats.answers.log import AnswerLog
from fewtag.review.actions import with_free_name
from fewtag.review.validity import check_store

Direction = Literal["undo", "redo"]
_EARLIER_RUNS = ""
"""Stands for the tabs of earlier runs. Any tab may take their changes back, after its own."""
_NO_CHANGE = 0
# These note facts, which an undo does not alter.
_NEVER_UNDONE = (AskedEdit, PixelsEdit, PlaceEdit, ShareEdit)


class _Overwritten(NamedTuple):
    """What a cell held before a change, and the number of the change that had set that."""

    edit: Edit
    writer: int


class History:
    """A tab undoes its own changes, and of those only the cells that nothing has set since."""

    def __init__(self, log: AnswerLog) -> None:
        self._log = log
        self._tab_of_change: dict[int, str] = {}
        self._replay()

    @property
    def changes(self) -> Sequence[Change]:
        """Return all changes so far, the oldest first."""
        return self._log.changes

    def make(self, edits: Sequence[Edit], description: str = "", tab: str = _EARLIER_RUNS) -> None:
        """Save a change. One without a description is bookkeeping, which cannot be undone."""
        if not edits or self._repeats_last_change(edits, tab):
            return
        if _undoable_cells(edits):
            check_store(self.store.after(edits))
        self._append(edits, description, tab)

    def next_change(self, direction: Direction, tab: str) -> Change | None:
        """Return the change that this tab would undo or redo next."""
        stack = self._stack(direction, tab)
        return self.changes[stack[-1] - 1] if stack else None

    def step(self, direction: Direction, tab: str) -> tuple[str, Sequence[Edit]]:
        """Undo or redo, and return a message with the edits made.

        A change that later work rests on is passed over.
        """
        change = self.next_change(direction, tab)
        if change is None:
            return f"There is nothing to {direction}.", []
        try:
            edits = self._edits_to(direction, change)
        except FewtagError as error:
            self._stack(direction, tab).pop()
            return f"Cannot {direction} {change.did}: {error}", []

        if direction == "undo":
            self._append(edits, change.did, tab, undoes=change.number)
            message = f"Undid {change.did}"
        else:
            self._append(edits, change.did, tab, redoes=change.number)
            message = f"Redid {change.did}"
        if len(edits) < len(self._overwritten[change.number]):
            message += ", except where it has been changed since"
        return f"{message}.", edits

    def import_that_set(self, cell: Edit) -> ImportEdit | None:
        """Return the import that last set a cell, unless something else has set it since."""
        writer = self._writers.get(cell)
        imported = self.changes[writer - 1].imported if writer else None
        return self.store.get(ImportEdit(imported.digest)) if imported else None

    def was_set_on_the_page(self, cell: Edit) -> bool:
        """Return whether a person last set a cell, or emptied it."""
        return bool(self._writers.get(cell)) and self.import_that_set(cell) is None

    def _replay(self) -> None:
        # By cell, the number of the change that last set it. An undo restores the one before.
        self._writers: dict[Edit, int] = {}
        # By the number of a change, and then by cell.
        self._overwritten: dict[int, dict[Edit, _Overwritten]] = {}
        # By tab, the numbers of changes.
        self._undo_stacks: dict[str, list[int]] = defaultdict(list)
        self._redo_stacks: dict[str, list[int]] = defaultdict(list)

        contents: dict[Edit, Edit] = {}
        for change in self.changes:
            cells = _undoable_cells(change.edits)
            self._track(change, {cell: contents.get(cell, cell) for cell in cells})
            contents.update(cells)
        self.store = self._log.store()

    def _repeats_last_change(self, edits: Sequence[Edit], tab: str) -> bool:
        """Return whether this is the second click of a double click, which needs no undo."""
        last_change = self._undo_stacks[tab][-1:]
        for edit in edits:
            cell = cell_of(edit)
            is_own = self._writers.get(cell) in last_change or isinstance(edit, _NEVER_UNDONE)
            if self.store.get(cell) != edit or not is_own:
                return False
        return True

    def _stack(self, direction: Direction, tab: str) -> list[int]:
        stacks = self._undo_stacks if direction == "undo" else self._redo_stacks
        return stacks.get(tab) or stacks[_EARLIER_RUNS]

    def _edits_to(self, direction: Direction, change: Change) -> list[Edit]:
        """Return the edits that undo or redo a change, or raise an error that says why none do."""
        made = _undoable_cells(change.edits)
        edits = []
        for cell, before in self._overwritten[change.number].items():
            if direction == "undo" and self._writers[cell] == change.number:
                edits.append(before.edit)
            if direction == "redo" and self._writers[cell] == before.writer:
                edits.append(made[cell])
        if not edits:
            raise FewtagError("it has been changed since.")

        for position, edit in enumerate(edits):
            if isinstance(edit, LabelEdit):
                if not edit.written and self._has_work_after(change, edit.label):
                    raise FewtagError("that would erase later work on it.")
                edits[position] = with_free_name(self.store, edit)
        check_store(self.store.after(edits))
        return edits

    def _has_work_after(self, change: Change, label: int) -> bool:
        for cell, writer in self._writers.items():
            if writer > change.number and getattr(cell, "label", None) == label:
                return True
        return False

    def _append(
        self,
        edits: Sequence[Edit],
        description: str,
        tab: str,
        undoes: int | None = None,
        redoes: int | None = None,
    ) -> None:
        time = datetime.now(UTC).isoformat(timespec="seconds")
        change = Change(len(self.changes) + 1, tuple(edits), time, description, undoes, redoes)
        self._log.append(change)
        self._tab_of_change[change.number] = tab
        if any(isinstance(edit, PixelsEdit) for edit in edits):
            # The log now reads its earlier changes with the pictures' new keys.
            self._replay()
        else:
            self._track(change, {cell: self.store.get(cell) for cell in _undoable_cells(edits)})
            self.store = self.store.after(edits)

    def _track(self, change: Change, before: dict[Edit, Edit]) -> None:
        """Note who set which cell, and what can be undone. `before` has what the cells held."""
        tab = self._tab_of_change.get(change.number, _EARLIER_RUNS)
        if change.undoes:
            self._move(change.undoes, self._undo_stacks, self._redo_stacks[tab])
            for cell, overwritten in self._overwritten.get(change.undoes, {}).items():
                if cell in before:
                    self._writers[cell] = overwritten.writer
            return
        if change.redoes:
            self._move(change.redoes, self._redo_stacks, self._undo_stacks[tab])
            self._writers.update(dict.fromkeys(before, change.redoes))
            return

        if change.did:
            self._overwritten[change.number] = {
                cell: _Overwritten(edit, self._writers.get(cell, _NO_CHANGE))
                for cell, edit in before.items()
            }
            self._undo_stacks[tab].append(change.number)
            self._redo_stacks[tab].clear()
            self._redo_stacks[_EARLIER_RUNS].clear()
        self._writers.update(dict.fromkeys(before, change.number))

    def _move(self, number: int, stacks: dict[str, list[int]], target: list[int]) -> None:
        for stack in stacks.values():
            if number in stack:
                stack.remove(number)
        if number in self._overwritten:
            target.append(number)


def _undoable_cells(edits: Sequence[Edit]) -> dict[Edit, Edit]:
    """Return, by cell, the edits that an undo would take back."""
    return {cell_of(edit): edit for edit in edits if not isinstance(edit, _NEVER_UNDONE)}
