"""Making changes, undoing and redoing them. Each is one more line of the log."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

from fewtag._common.errors import FewtagError
from fewtag.formats.answers.edits import Change, Edit, Name, Place, cell_of
from fewtag.formats.answers.log import AnswerLog
from fewtag.formats.answers.store import AnswerStore
from fewtag.review.actions import check, free_name

Direction = Literal["undo", "redo"]
_EARLIER = ""
"""Stands for the tabs of earlier runs. Any tab may take their changes back, after its own."""


class History:
    """A tab undoes its own changes, and of those only the cells that nothing has set since."""

    def __init__(self, log: AnswerLog) -> None:
        self._log, self.store = log, AnswerStore(log.path)
        self._writers: dict[Edit, int] = {}
        self._before: dict[int, dict[Edit, tuple[Edit, int]]] = {}
        """By change and cell: what the cell held, and which change had set that."""
        self._stacks: dict[Direction, dict[str, list[int]]] = {
            "undo": defaultdict(list),
            "redo": defaultdict(list),
        }
        held: dict[Edit, Edit] = {}
        for change in log.changes:
            self._note(change, [held.get(cell_of(one), cell_of(one)) for one in change.edits])
            held |= {cell_of(one): one for one in change.edits}
        self.store = log.store()

    def do(self, edits: Sequence[Edit], did: str = "", tab: str = _EARLIER) -> None:
        """Without `did`, it is bookkeeping that cannot be undone."""
        own = self._stacks["undo"][tab][-1:]
        # The second click of a double click must not need an undo of its own.
        if not all(
            self.store.get(cell_of(one)) == one and self._writers.get(cell_of(one)) in own
            for one in edits
        ):
            check(self.store.after(edits))
            self._append(edits, tab, did)

    def next(self, direction: Direction, tab: str) -> Change | None:
        stack = self._stack(direction, tab)
        return self._log.changes[stack[-1] - 1] if stack else None

    def travel(self, direction: Direction, tab: str) -> tuple[str, Sequence[Edit]]:
        """Says what it did, with the edits. A change that later work rests on is passed over."""
        if (change := self.next(direction, tab)) is None:
            return f"There is nothing to {direction}.", []
        number, before = change.number, self._before[change.number]
        if direction == "undo":
            edits = [old for cell, (old, _) in before.items() if self._writers[cell] == number]
        else:
            made = {cell_of(one): one for one in change.edits}
            edits = [made[cell] for cell, (_, was) in before.items() if self._writers[cell] == was]
        try:
            edits = self._possible(edits, number)
        except FewtagError as error:
            self._stack(direction, tab).pop()
            return f"Cannot {direction} {change.did}: {error}", []
        self._append(edits, tab, change.did, (direction, number))
        rest = ", except where it has been changed since" * (len(edits) < len(before))
        return f"{direction.title()[:2]}did {change.did}{rest}.", edits

    def _stack(self, direction: Direction, tab: str) -> list[int]:
        return self._stacks[direction].get(tab) or self._stacks[direction][_EARLIER]

    def _possible(self, edits: list[Edit], number: int) -> list[Edit]:
        if not edits:
            raise FewtagError("it has been changed since.")
        removed = {one.label for one in edits if isinstance(one, Name) and not one.written}
        if removed and any(
            writer > number and getattr(cell, "label", None) in removed
            for cell, writer in self._writers.items()
        ):
            raise FewtagError("that would erase later work on it.")
        edits = [free_name(self.store, one) if isinstance(one, Name) else one for one in edits]
        check(self.store.after(edits))
        return edits

    def _append(
        self, edits: Sequence[Edit], tab: str, did: str, of: tuple[Direction, int] | None = None
    ) -> None:
        time = datetime.now(UTC).isoformat(timespec="seconds")
        undoes, redoes = (of[1] if of and of[0] == one else None for one in ("undo", "redo"))
        change = Change(len(self._log.changes) + 1, tuple(edits), time, did, undoes, redoes)
        self._log.append(change)
        self._note(change, [self.store.get(cell_of(one)) for one in edits], tab)
        self.store = self.store.after(edits)

    def _note(self, change: Change, held: Sequence[Edit], tab: str = _EARLIER) -> None:
        """`held` is what the cell of each edit had before."""
        cells: dict[Edit, Edit] = {cell_of(old): old for old in held if not isinstance(old, Place)}
        done, undone = self._stacks["undo"], self._stacks["redo"]
        if number := change.undoes or change.redoes:
            source, target = (done, undone) if change.undoes else (undone, done)
            for stack in source.values():
                if number in stack:
                    stack.remove(number)
            if before := self._before.get(number, {}):
                target[tab].append(number)
            for cell in cells.keys() & before.keys():
                self._writers[cell] = before[cell][1] if change.undoes else number
            return
        if change.did:
            found = {cell: (old, self._writers.get(cell, 0)) for cell, old in cells.items()}
            self._before[change.number] = found
            done[tab].append(change.number)
            undone[tab], undone[_EARLIER] = [], []
        self._writers |= dict.fromkeys(cells, change.number)
